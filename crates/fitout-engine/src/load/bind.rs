//! From the documents to the add-ons of one cluster.

use std::collections::{BTreeMap, BTreeSet};

use fitout_core::addon::AddonName;
use fitout_core::diagnostic::{Diagnostic, Place};
use fitout_core::document::{Absence, Binding, Document, Flaw, Placement, Template};
use fitout_core::site::{Cluster, Site, other_names};
use fitout_core::version::Version;

use super::input::{Input, ValuesFiles, prepare};
use super::{Documents, repeated};
use crate::event::Events;
use crate::resolve::LockChange;

/// The add-ons of one cluster, beside those that have an error.
#[derive(Debug, Default)]
pub struct Loaded {
    /// In the order of the arguments, then by path. Their names are distinct.
    pub inputs: Vec<Input>,
    pub absent: BTreeMap<AddonName, Absence>,
    pub problems: Vec<Diagnostic>,
    /// The add-ons that are not in `inputs` because of a problem.
    pub unreadable: BTreeSet<String>,
    /// Those of `problems` that are about one add-on.
    pub failures: BTreeMap<AddonName, Vec<Diagnostic>>,
    /// Something could not be read far enough to tell its name, so any requirement might be on it.
    pub incomplete: bool,
    /// These add-ons' pins, for the lock file.
    pub lock_change: Option<LockChange>,
    pub(crate) notes: Vec<(AddonName, String)>,
}

impl Documents {
    /// Applies selectors, overrides and variables, and reads the files that the add-ons then name.
    pub fn bind(&self, cluster: Option<&Document<Cluster>>, kubernetes: &Version) -> Loaded {
        let site = Site { cluster, clusters: &self.clusters, configs: &self.configs, kubernetes };
        let unreadable = self.flaws.iter().filter_map(|flaw| match flaw {
            Flaw::Addon(name) => Some(name.clone()),
            _ => None,
        });
        let mut loaded = Loaded {
            problems: self.problems.clone(),
            unreadable: unreadable.collect(),
            incomplete: self.flaws.contains(&Flaw::Unknown),
            ..Loaded::default()
        };
        if !self.is_on_hub {
            loaded.problems.extend(self.check_clusters(site).filter(|_| self.has_sound_settings()));
            loaded.notes = self.idle_selectors();
        }
        let (mut first_places, mut values_files) = (BTreeMap::<&AddonName, Place>::new(), ValuesFiles::new());
        for (template, file) in &self.addons {
            let (name, place) = (&template.name, template.written.place("metadata.name"));
            let prepared = match (self.bind_one(template, site), first_places.get(name)) {
                (Ok(Binding::Absent(absence)), _) => {
                    loaded.absent.insert(name.clone(), absence);
                    continue;
                }
                (Ok(Binding::Wanted(_)), Some(first)) => {
                    loaded.problems.push(repeated("add-on", name.as_str(), first, place));
                    continue;
                }
                (Ok(Binding::Wanted(bound)), None) => prepare(*bound, file, &mut values_files),
                // What it lacks may be in a document that could not be read.
                (Err(problems), _) => Err(if self.has_sound_settings() { problems } else { Vec::new() }),
            };
            match prepared {
                Ok(input) => loaded.inputs.push(Input { cluster: cluster.map(|it| it.name.clone()), ..input }),
                Err(problems) => loaded.give_up(name, problems),
            }
            first_places.entry(name).or_insert(place);
        }
        let first = loaded.inputs.first().map(|input| input.declared.addon.name().clone());
        loaded.notes.extend(first.zip(cluster.and_then(Document::why_not_hosted)));
        loaded.absent.retain(|name, _| !first_places.contains_key(name));
        // A values file that several add-ons share has its error once.
        let mut seen = BTreeSet::new();
        loaded.problems.retain(|problem| seen.insert(problem.clone()));
        loaded
    }

    /// On a hub, an Addon that names no cluster is for the hub's own, which no selector matches.
    fn bind_one(&self, template: &Template, site: Site) -> Result<Binding, Vec<Diagnostic>> {
        let is_own = site.cluster.map(|cluster| &cluster.name) == self.own_cluster.as_ref();
        match (template.placement(), is_own) {
            (Placement::None, false) | (Placement::Selector, true) if self.is_on_hub => {
                Ok(Binding::Absent(Absence::Unselected))
            }
            _ => template.bind(site),
        }
    }

    fn check_clusters(&self, site: Site) -> impl Iterator<Item = Diagnostic> {
        let configured = self.clusters.values().filter_map(|it| Some((it, it.spec.config_ref.as_ref()?)));
        let place = |cluster: &Document<Cluster>| cluster.written.place("spec.configRef");
        let unpicked = configured.clone().next().filter(|_| site.cluster.is_none()).map(|(cluster, _)| {
            Diagnostic::new("the add-ons' config depends on the cluster, and none is picked")
                .at(place(cluster))
                .hint(site.pick_one())
        });
        let unknown = configured.filter(|(_, name)| !self.configs.contains_key(*name)).map(move |(cluster, name)| {
            let hint =
                other_names(name, self.configs.keys(), "add a document of `kind: DeploymentConfig` to the files");
            Diagnostic::new(format!("there is no DeploymentConfig named `{name}`")).at(place(cluster)).hint(hint)
        });
        unknown.chain(unpicked)
    }

    /// A mistyped label would otherwise drop an add-on or an override in silence.
    fn idle_selectors(&self) -> Vec<(AddonName, String)> {
        let selectors = self.templates().flat_map(|it| it.selectors().map(move |selector| (&it.name, selector)));
        let is_idle =
            |selector| !self.clusters.is_empty() && !self.clusters.values().any(|it| it.is_selected_by(selector));
        let selectors: Vec<_> = selectors.collect();
        let idle = selectors.iter().filter(|(_, (selector, _))| is_idle(selector));
        idle.map(|(name, (selector, place))| ((*name).clone(), format!("{place}: no Cluster matches `{selector}`")))
            .collect()
    }
}

impl Loaded {
    pub fn of(inputs: Vec<Input>) -> Self {
        Self { inputs, ..Self::default() }
    }

    /// Puts new pins in the lock file. A folder that cannot be written to does not stop the run.
    pub(crate) fn save_pins(&self, events: &Events) {
        let Some(change) = &self.lock_change else { return };
        match change.add() {
            Ok(false) => {}
            Ok(true) => {
                events.note(None, format!("pinned the versions in {}; commit that file", change.file.display()))
            }
            Err(error) => events.note(None, format!("the versions are not pinned: {error}")),
        }
    }

    pub(crate) fn give_up(&mut self, name: &AddonName, problems: impl IntoIterator<Item = Diagnostic>) {
        let problems = Vec::from_iter(problems);
        self.problems.extend(problems.clone());
        self.failures.insert(name.clone(), problems);
        self.unreadable.insert(name.to_string());
    }
}
