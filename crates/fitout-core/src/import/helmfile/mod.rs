//! Helmfile's releases, from what `helmfile build` prints.
//!
//! Nothing is decrypted for it: the caller has Helmfile evaluate the files with stand-ins for their secrets,
//! and once more with other stand-ins. What differs between the two is made from a secret.

mod chart;
mod inputs;
mod layers;
mod release;
mod state;
mod template;

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

pub use self::inputs::{names_variable, note_commands, stand_ins};
use self::release::Release;
pub use self::state::State;
pub use self::template::{Template, Variant, defused, fetches_secrets};
use super::release::{Converted, Derived, Disk, Names, Outcome, Repository, is_enabled, requirement};
use super::{Document, File, Import, Tool};
use crate::diagnostic::{Diagnostic, Place};
use crate::json::Lenient;
use crate::yaml;

pub struct Options<'a> {
    /// Those that the files do not declare.
    pub repositories: &'a [Repository],
    pub disk: &'a dyn Disk,
    /// The environment variables that templates could read.
    pub variables: &'a [(String, String)],
}

/// What `files` are, if they are another tool's.
pub fn mistaken(files: &[File]) -> Option<Vec<Diagnostic>> {
    let mut import = Import::new(Tool::Helmfile);
    let is_foreign = files.iter().flat_map(|file| import.parse(file)).any(|record| record.tool().is_some());
    Import::new(Tool::Helmfile).read(files).err().filter(|_| is_foreign)
}

/// `twins` are the same states with the other stand-ins, or none if no secret was needed.
pub fn import(states: &[State], twins: Option<&[State]>, options: &Options) -> Outcome {
    let (mut import, mut derived) = (Import::new(Tool::Helmfile), Derived::default());
    let mut releases = Vec::new();
    for state in states {
        let file = options.disk.shown(&state.source);
        let text = options.disk.read(&state.source).and_then(Result::ok).unwrap_or_default();
        let text: std::rc::Rc<str> = String::from_utf8_lossy(&text).into();
        let lines = state::lines_of_names(&text);
        let settings = derived.file(yaml::to_string(&state.settings()), Place::file(&*file), "the Helmfile".to_owned());
        import.parse(&settings).iter().for_each(|settings| state::account_for(settings));
        for (index, body) in state.releases().iter().enumerate() {
            let name = body["name"].text();
            let place = Place { line: lines.get(name).copied(), ..Place::file(&*file) };
            let file = derived.file(yaml::to_string(body), place, format!("release `{name}`"));
            let records = import.parse(&file).into_iter();
            releases.extend(records.map(|record| Release { state, index, record, written: text.clone() }));
        }
    }
    let twins = twins.map(|twins| {
        let all = twins.iter().flat_map(|twin| (0..twin.releases().len()).map(move |index| (twin, index)));
        all.map(|(twin, index)| ((options.disk.shown(&twin.source), twin.id(index)), (twin, index))).collect()
    });
    note_contexts(&import, &releases);
    let mut names = Names::among(releases.iter().map(Release::name));
    let (mut addons, mut withheld) = (Vec::new(), Vec::new());
    for release in &releases {
        let name = names.give(release.name(), release.namespace());
        let (addon, secrets) = release.convert(&import, &name, twins.as_ref(), states, options);
        match release.state.is_wanted(release.index) {
            true => withheld.extend(secrets),
            // It has no running release to copy them from.
            false => secrets.iter().for_each(|secrets| import.note(secrets.note())),
        }
        addons.push(addon);
    }
    set_requirements(&releases, &mut addons);
    addons.into_iter().for_each(|addon| import.add(addon));
    withheld.iter_mut().for_each(|it| it.origin = derived.place(&it.origin));
    Ok(Converted { imported: derived.relocate(import.finish())?, withheld })
}

/// A need is `[[CONTEXT/]NAMESPACE/]NAME`.
fn set_requirements(releases: &[Release], addons: &mut [Document]) {
    let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
    for (release, addon) in releases.iter().zip(&*addons) {
        by_name.entry(release.name()).or_default().push((release, addon.name.clone(), is_enabled(addon)));
    }
    for (release, addon) in releases.iter().zip(addons) {
        let mut requires: Vec<Value> = Vec::new();
        for need in release.record.items_at("needs") {
            let Some(text) = need.text() else { continue };
            let mut parts = text.rsplitn(3, '/');
            let name = parts.next().unwrap_or_default();
            let namespace = parts.next().filter(|it| !it.is_empty()).unwrap_or(release.namespace());
            let context = parts.next().unwrap_or(release.context());
            let namesakes = by_name.get(name).into_iter().flatten().filter(|(it, ..)| it.namespace() == namespace);
            let entry = match namesakes.min_by_key(|(it, _, is_on)| (it.context() != context, !is_on)) {
                Some((_, name, is_on)) => requirement(name, *is_on),
                None => {
                    let hint = "it is optional in `requires`: import that release too, and remove `optional`";
                    need.note(format!("names `{text}`, which is not among the releases"), hint);
                    requirement(&Names::default().give(name, namespace), false)
                }
            };
            requires.extend((!requires.contains(&entry)).then_some(entry));
        }
        addon.set("requires", requires);
    }
}

fn note_contexts(import: &Import, releases: &[Release]) {
    let contexts: BTreeSet<_> = releases.iter().map(Release::context).collect();
    let mut seen = BTreeSet::new();
    for release in releases.iter().filter(|it| !it.context().is_empty()) {
        // With one context, once is enough.
        if seen.insert(release.context()) || contexts.len() > 1 {
            let hint = match contexts.len() {
                1 => format!("pass --context {} to `plan` and `apply`", release.context()),
                _ => "the releases are for several clusters: import each one's apart, with --selector".to_owned(),
            };
            let message = format!("its `kubeContext`, {}, is not carried over", release.context());
            import.note(Diagnostic::new(message).at(release.record.place()).hint(hint));
        }
    }
}
