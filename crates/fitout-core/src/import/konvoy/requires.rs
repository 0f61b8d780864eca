//! Requirements by label, in the plainest form that selects the same add-ons.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::addon::{Draft, State};
use crate::import::Field;
use crate::import::selector;
use crate::selector::Selector;
use crate::version::Version;

pub(super) const PROVIDES: &str = "kubeaddons.mesosphere.io/provides";
const NAME: &str = "kubeaddons.mesosphere.io/name";
const NEEDS_STORAGE: &str = "kubeaddons.mesosphere.io/hack-requires-defaultstorageclass";

pub(super) fn connect(drafts: &mut [Draft]) {
    let index = Index::of(drafts);
    let all: Vec<_> = drafts.iter().map(|draft| index.requirements(draft)).collect();
    drafts.iter_mut().zip(all).for_each(|(draft, requirements)| draft.document.set("requires", requirements));
}

struct Index<'a> {
    drafts: &'a [Draft<'a>],
    by_label: HashMap<(&'a str, &'a str), Vec<&'a Draft<'a>>>,
    /// The names that select other add-ons as a label than as `metadata.name`.
    misleading: HashSet<&'a str>,
}

impl<'a> Index<'a> {
    fn of(drafts: &'a [Draft<'a>]) -> Self {
        let (mut by_label, mut misleading) = (HashMap::<_, Vec<_>>::new(), HashSet::new());
        for draft in drafts {
            let (name, labels) = (&draft.document.name, &draft.document.labels);
            labels.iter().for_each(|(key, value)| by_label.entry((&**key, &**value)).or_default().push(draft));
            if labels.get(NAME) != Some(name) {
                misleading.extend(labels.get(NAME).into_iter().chain([name]).map(String::as_str));
            }
        }
        Self { drafts, by_label, misleading }
    }

    fn requirements(&self, draft: &Draft) -> Vec<Value> {
        let entries = draft.record.items_at("spec.requires");
        let addons = entries.iter().filter_map(|entry| self.requirement(entry, draft.state));
        let version = draft.record.get("spec.kubernetes.minSupportedVersion").and_then(|it| at_least(&it));
        let needs_storage = draft.document.labels.get(NEEDS_STORAGE).is_some_and(|it| it.eq_ignore_ascii_case("true"));
        let facts =
            [version.map(|it| json!({"version": it})), needs_storage.then(|| json!({"defaultStorageClass": true}))];
        addons.chain(facts.into_iter().flatten().map(|fact| json!({"cluster": fact}))).collect()
    }

    fn requirement(&self, entry: &Field, own: State) -> Option<Value> {
        let selector = selector::read(entry);
        if selector == Selector::default() {
            entry.note("selects by no label, and is left out", "give it `matchLabels`");
            return None;
        }
        let only = selector.match_labels.first_key_value().map(|(key, value)| (&**key, &**value));
        let mut requirement = match only.filter(|_| selector.match_labels.len() + selector.match_expressions.len() == 1)
        {
            Some((NAME, name)) if !self.misleading.contains(name) => json!({"name": name}),
            Some((PROVIDES, capability)) => json!({"provides": capability}),
            _ => json!(selector),
        };
        match self.best_match(&selector) {
            Some(State::Stranded) => {
                let hint = "remove `optional` once that add-on has a source";
                entry.remark(format!("becomes optional, since the add-on with {selector} is disabled"), hint);
                requirement["optional"] = true.into();
            }
            Some(State::Off) | None if own == State::On => entry.remark(
                format!("needs an add-on with {selector}, and no enabled one has that"),
                "import or enable one: until then, `fitout check` refuses the files",
            ),
            _ => {}
        }
        Some(requirement)
    }

    fn best_match(&self, selector: &Selector) -> Option<State> {
        let labels = selector.match_labels.iter().map(|(key, value)| (&**key, &**value));
        let state = |draft: &Draft| selector.matches(&draft.document.labels).then_some(draft.state);
        match labels.map(|label| self.by_label.get(&label).map_or(&[][..], Vec::as_slice)).min_by_key(|it| it.len()) {
            Some(fewest) => fewest.iter().copied().filter_map(state).max(),
            None => self.drafts.iter().filter_map(state).max(),
        }
    }
}

fn at_least(field: &Field) -> Option<String> {
    let text = field.text().filter(|text| !text.is_empty())?;
    let checked = text.parse::<Version>().map_err(|rule| field.error("is not valid", rule.to_string()));
    checked.ok().map(|_| format!(">={}", text.trim_start_matches('v')))
}
