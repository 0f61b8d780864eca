//! Flux's HelmReleases and Kustomizations, with their sources.
//!
//! Most of them are written in kustomizations, which other Kustomizations name. So a [`Tree`] says what
//! to build next, as Flux would, and is converted once nothing is left.

mod common;
mod helm_release;
mod kustomization;
mod marks;
mod order;
mod sources;
mod substitute;
mod tree;

use std::collections::BTreeMap;

use self::order::Order;
pub use self::tree::{Build, Built, Layout, Tree};
use self::tree::{Id, Object};
use super::release::{Converted, Disk, Names, Outcome, copy_labels};
use super::{Document, Field};
use crate::diagnostic::Diagnostic;
use crate::words::counted;

const HELM_RELEASE: &str = "HelmRelease";
const KUSTOMIZATION: &str = "Kustomization";

impl Tree {
    pub fn convert(mut self, disk: &dyn Disk) -> Outcome {
        let (mut addons, mut configs, mut withheld) = (BTreeMap::new(), Vec::new(), Vec::new());
        if self.of_kind(HELM_RELEASE).chain(self.of_kind(KUSTOMIZATION)).next().is_none() {
            self.import.lacks("HelmRelease or Kustomization", "give them together with their sources");
        }
        for (object, name) in self.named() {
            let mut addon = if object.id.kind == HELM_RELEASE {
                let (addon, secrets) = helm_release::convert(&self, object, &name);
                match self.sent_away_by(object) {
                    // Its running release is not on the cluster at hand.
                    Some(_) => secrets.iter().for_each(|secrets| self.import.note(secrets.note())),
                    None => withheld.extend(secrets),
                }
                addon
            } else {
                kustomization::convert(&self, object, &name, disk)
            };
            copy_labels(&mut addon, object.record.get("metadata.labels"), |key| key.contains("fluxcd.io/"));
            configs.extend(common::convert(&self, object, &mut addon));
            addons.insert(object.id.clone(), addon);
        }
        let order = Order::new(&self, &addons);
        let requirements: Vec<_> = addons.keys().map(|id| order.requirements(id)).collect();
        for container in self.of_kind(KUSTOMIZATION).filter(|it| !addons.contains_key(&it.id)) {
            kustomization::dissolve(&self, container);
        }
        self.note_intervals();
        addons.values_mut().zip(requirements).for_each(|(addon, requires)| addon.set("requires", requires));
        addons.into_values().chain(configs).for_each(|document: Document| self.import.add(document));
        withheld.iter_mut().for_each(|it| it.origin = self.derived.place(&it.origin));
        Ok(Converted { imported: self.derived.relocate(self.import.finish())?, withheld })
    }

    /// What becomes an add-on, with its name. A Kustomization often has that of the release in it.
    fn named(&self) -> Vec<(&Object, String)> {
        let releases: Vec<_> = self.of_kind(HELM_RELEASE).map(|it| (it, it.id.name.clone())).collect();
        let taken: std::collections::HashSet<_> = releases.iter().map(|(it, _)| &it.id.name).collect();
        let own_name = |id: &Id| if taken.contains(&id.name) { format!("{}-config", id.name) } else { id.name.clone() };
        let with_objects = self.of_kind(KUSTOMIZATION).filter(|it| self.has_objects(&it.id));
        let all: Vec<_> = releases.iter().cloned().chain(with_objects.map(|it| (it, own_name(&it.id)))).collect();
        let mut names = Names::among(all.iter().map(|(_, name)| name.as_str()));
        all.iter().map(|(object, name)| (*object, names.give(name, &object.id.namespace))).collect()
    }

    /// Every object has one, so one note does for all.
    fn note_intervals(&self) {
        let used = self.objects.values().filter(|object| !object.record.is_untouched());
        let paths = ["spec.interval", "spec.retryInterval", "spec.chart.spec.interval"];
        let fields: Vec<_> = used.flat_map(|object| paths.iter().filter_map(|path| object.record.get(path))).collect();
        fields.iter().for_each(Field::take);
        if let Some(first) = fields.first() {
            let message = format!("intervals are not carried over ({} in all)", counted(fields.len(), "field"));
            let hint = "`fitout apply` works when it is run, and a hub watches";
            self.import.note(Diagnostic::new(message).at(self.derived.place(&first.place())).hint(hint));
        }
    }
}
