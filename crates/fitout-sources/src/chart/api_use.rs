//! Which of the cluster's APIs can change what a chart renders, judged from its text and that of its values.

use std::collections::BTreeSet;

use super::scan::{actions, template_text, words};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NamedApis {
    /// Nothing reads `.Capabilities.APIVersions`.
    None,
    /// Each is `group/version`, `group/version/Kind` or `v1/Kind`.
    Some(BTreeSet<String>),
    /// Something reads the whole list, or asks for names that it puts together.
    All,
}

/// What some texts do with `.Capabilities.APIVersions`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ApiUse {
    manner: Manner,
    /// The names that follow a `Has` in quotes.
    literals: BTreeSet<String>,
    /// Every string that is shaped like a name, and so may reach a `Has` through a variable.
    mentioned: BTreeSet<String>,
}

/// From least to most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Manner {
    #[default]
    None,
    ByLiteral,
    ByVariable,
    Whole,
}

impl ApiUse {
    pub(super) fn of<'a>(files: impl Iterator<Item = (&'a str, &'a [u8])>) -> Self {
        files.filter_map(|(path, bytes)| template_text(path, bytes)).fold(Self::default(), |all, text| all.and(&text))
    }

    /// Adds a text, such as that of the values, which `tpl` may run or which may name an API.
    pub fn and(mut self, text: &str) -> Self {
        let may_ask = ["Capabilities", "APIVersions"].iter().any(|word| text.contains(word));
        for action in actions(if may_ask { text } else { "" }) {
            let literals = literals_in(action);
            self.manner = self.manner.max(if literals.is_some() { Manner::ByLiteral } else { manner_of(action) });
            self.literals.extend(literals.into_iter().flatten().map(str::to_owned));
        }
        self.mentioned.extend(api_names(text).map(str::to_owned));
        self
    }

    /// Adds values that cannot be read yet. They are taken to ask for what the chart mentions, if the chart asks at all.
    pub fn and_unknown(self) -> Self {
        Self { manner: if self.manner == Manner::ByLiteral { Manner::ByVariable } else { self.manner }, ..self }
    }

    pub fn named(self) -> NamedApis {
        match self.manner {
            Manner::None => NamedApis::None,
            Manner::ByLiteral => NamedApis::Some(self.literals),
            Manner::ByVariable => NamedApis::Some(self.mentioned),
            Manner::Whole => NamedApis::All,
        }
    }
}

/// `None` unless the action has `APIVersions.Has "name"`, and makes no other use of the capabilities' list.
fn literals_in(action: &str) -> Option<Vec<&str>> {
    let literals = action.split("APIVersions").skip(1).map(|rest| {
        let (literal, _) = rest.strip_prefix(".Has")?.trim_start().strip_prefix('"')?.split_once('"')?;
        is_api(literal).then_some(literal)
    });
    let passes_all_on = || words(action).any(|word| word.ends_with("Capabilities"));
    literals.collect::<Option<Vec<_>>>().filter(|literals| !literals.is_empty() && !passes_all_on())
}

fn manner_of(action: &str) -> Manner {
    let words: Vec<_> = words(action).collect();
    let any = |functions: &[&str]| words.iter().any(|word| functions.contains(word));
    // A name that is put together is in no string of the chart.
    let by_name = || if any(&["print", "printf", "join", "replace"]) { Manner::Whole } else { Manner::ByVariable };
    let of_word = |word: &&str| match word.rsplit('.').next() {
        _ if word.ends_with(".APIVersions.Has") => by_name(),
        Some("APIVersions") if any(&["has", "mustHas", ".Has"]) && !any(&["range"]) => by_name(),
        Some("APIVersions") => Manner::Whole,
        Some("Capabilities") if words.len() == 1 || any(&["toYaml", "toJson", "toPrettyJson"]) => Manner::Whole,
        _ => Manner::None,
    };
    words.iter().map(of_word).max().unwrap_or_default()
}

fn api_names(text: &str) -> impl Iterator<Item = &str> {
    let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '.' | '-' | '/');
    let lines = text.lines().filter(|line| line.contains("/v") || line.contains("v1/"));
    lines.flat_map(move |line| line.split(move |letter| !is_in_name(letter))).filter(|word| is_api(word))
}

fn is_api(word: &str) -> bool {
    let is_group =
        |group: &str| group.starts_with(|first: char| first.is_ascii_alphanumeric()) && group == group.to_lowercase();
    let is_kind = |kind: &str| kind.starts_with(|first: char| first.is_ascii_uppercase()) && !kind.contains(['.', '-']);
    match word.split('/').collect::<Vec<_>>()[..] {
        ["v1", kind] => is_kind(kind),
        [group, version] => is_group(group) && is_version(version),
        [group, version, kind] => is_group(group) && is_version(version) && is_kind(kind),
        _ => false,
    }
}

/// `v1` and `v2beta1`, and also the likes of `v1api20230101` that some operators serve.
fn is_version(version: &str) -> bool {
    version.strip_prefix('v').is_some_and(|rest| {
        rest.starts_with(|first: char| first.is_ascii_digit())
            && rest.chars().all(|letter| letter.is_ascii_digit() || letter.is_ascii_lowercase())
    })
}
