//! Holding sources to their pins, and pinning those that have none.

use std::collections::BTreeMap;

use fitout_core::addon::AddonName;
use fitout_core::diagnostic::Diagnostic;
use fitout_core::lock::{FILE_NAME, Pin, Pins};
use fitout_core::source::{Chart, Content};
use fitout_sources::Fetched;

use super::{LockChange, ResolveOptions};
use crate::error::Error;
use crate::load::{Input, Loaded, label};
use crate::pull::fetch_each;
use crate::render::Workshop;

/// Leaves every floating source exact, and its pin in `pins`. One that cannot be fetched stays as it is,
/// and `prepare` says why if the run needs it.
pub(super) async fn settle(
    workshop: &Workshop,
    options: &ResolveOptions,
    loaded: &mut Loaded,
    requests: &BTreeMap<AddonName, String>,
    pins: &mut Pins,
) {
    let (mut unpinned, mut changed) = (Vec::new(), Vec::new());
    for input in &mut loaded.inputs {
        let name = input.declared.addon.name().clone();
        let Some(request) = requests.get(&name).filter(|_| !loaded.unreadable.contains(name.as_str())) else {
            continue;
        };
        let entry = input.entry.as_ref().map(|(digest, shelf)| (digest.as_str(), shelf.is_own));
        match pins.addons.get(name.as_str()) {
            Some(pin) if pin.entry.as_deref() == entry.map(|(digest, _)| digest) => input.hold_to(pin),
            // An edit of the user's own entry is a request.
            Some(pin) if entry.is_some_and(|(_, is_own)| !is_own) => {
                let message =
                    format!("the catalog's entry for {name} {} has changed since {FILE_NAME} pinned it", pin.summary());
                let hint = format!("if that is expected, accept it with --update={name}");
                changed.push((name, Diagnostic::new(message).at(input.declared.place("spec.source")).hint(hint)));
            }
            _ => {
                input.is_updated = options.moves(&name);
                unpinned.push((input, request));
            }
        }
    }
    unpinned.retain(|_| !options.pins_nothing);
    let results = fetch_each(workshop, unpinned.iter().map(|(input, _)| &**input).collect::<Vec<_>>()).await;
    for ((input, request), fetched) in unpinned.into_iter().zip(results) {
        let name = input.declared.addon.name().to_string();
        pins.addons.remove(&name);
        let Ok(fetched) = fetched else { continue };
        let pin = pin(input, request, &fetched);
        pin.fix(&mut input.declared.addon.spec.source);
        pins.addons.insert(name, pin);
        input.fetched = Some(fetched);
    }
    changed.into_iter().for_each(|(name, problem)| loaded.give_up(&name, [problem]));
}

impl Input {
    pub fn hold_to(&mut self, pin: &Pin) {
        pin.fix(&mut self.declared.addon.spec.source);
        self.pinned_digest = Some(pin.digest.clone());
    }

    /// Finds what its source comes to now.
    pub async fn pin(&self, workshop: &Workshop, request: &str) -> Result<Pin, Error> {
        Ok(pin(self, request, &self.fetch(workshop).await?))
    }
}

fn pin(input: &Input, request: &str, fetched: &Fetched) -> Pin {
    let addon = &input.declared.addon;
    let chart_version = match (&addon.spec.source.content, &fetched.content) {
        (Content::Chart(Chart::Repository { .. }), fitout_sources::Content::Chart(chart)) => chart.version.parse().ok(),
        _ => None,
    };
    Pin {
        request: request.to_owned(),
        version: addon.origin.as_ref().map(|origin| origin.version.clone()),
        entry: input.entry.as_ref().map(|(digest, _)| digest.as_str().to_owned()),
        chart_version,
        commit: fetched.commit.clone(),
        digest: format!("sha256:{}", fetched.digest),
    }
}

/// Works out what the lock file lacks, which under `--locked` is an error.
pub(super) fn compare(loaded: &mut Loaded, options: &ResolveOptions, recorded: &Pins, pins: Pins) {
    let (file, before) = (options.lock_file.as_deref().map_or(FILE_NAME.to_owned(), label), loaded.problems.len());
    let refusal = |what: String| {
        Diagnostic::new(format!("{file} does not pin {what}, and --locked is set"))
            .hint("run `fitout lock`, and commit the file")
    };
    for input in &loaded.inputs {
        let name = input.declared.addon.name();
        let (old, new) = (recorded.addons.get(name.as_str()), pins.addons.get(name.as_str()));
        let Some(new) = new.filter(|new| old != Some(new)) else { continue };
        if options.locked {
            loaded.problems.push(refusal(format!("what {name} asks for")).at(input.declared.place("spec.source")));
        } else if options.notes_unpinned && old.is_none() && new.version.is_some() {
            let note =
                format!("is not pinned, so {} was chosen for this cluster; yours may run another", new.summary());
            loaded.notes.push((name.clone(), note));
        } else if let Some(old) = old.filter(|old| old.summary() != new.summary()) {
            loaded.notes.push((name.clone(), format!("moves from {} to {}", old.summary(), new.summary())));
        }
    }
    if options.locked && loaded.problems.len() == before {
        let moved = pins.catalogs.iter().filter(|(name, pin)| recorded.catalogs.get(*name) != Some(pin));
        loaded.problems.extend(moved.map(|(name, _)| refusal(format!("the catalog {name} as it is written now"))));
    }
    let file = options.lock_file.clone().filter(|_| !options.locked);
    loaded.lock_change = file.map(|file| LockChange { file, cluster: options.cluster.clone(), pins });
}
