//! Which clusters get an add-on, and with which template and config.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use super::configs::Configs;
use super::fleet::Fleet;
use super::{ADDON, CLUSTER, Definition, Hub, placement, rollout};
use crate::import::{Field, Record};
use crate::selector::Selector;

/// The names of an AddOnTemplate and of a DeploymentConfig.
#[derive(Clone, Default)]
pub(super) struct Choice {
    pub(super) template: Option<String>,
    pub(super) config: Option<String>,
}

#[derive(Default)]
pub(super) struct Targets {
    /// A cluster gets it if any of them matches.
    pub(super) selectors: Vec<Selector>,
    /// Those that they match now.
    pub(super) clusters: BTreeMap<String, Choice>,
    /// For a cluster that is not among the files.
    pub(super) usual: Choice,
    /// Whether a cluster that stops matching loses it.
    pub(super) prunes: bool,
    pub(super) rollout: Option<(Map<String, Value>, Field)>,
}

impl Choice {
    /// What the first reference of each kind names, in place of what this has. Configs do not merge.
    fn under(&self, references: &[Field], hub: &Hub, configs: &Configs) -> Self {
        let mut own = Self::default();
        for reference in references {
            // A supported config has its default's name one level down.
            let named = reference.get("defaultConfig").unwrap_or_else(|| reference.clone());
            let [group, resource] = ["group", "resource"].map(|key| reference.text_at(key).unwrap_or_default());
            let [namespace, name] = ["namespace", "name"].map(|key| named.text_at(key).unwrap_or_default());
            let (slot, found) = match (&*group, &*resource) {
                _ if name.is_empty() => continue,
                (ADDON, "addontemplates") => {
                    (&mut own.template, hub.has(ADDON, "AddOnTemplate", &name).then_some(&*name))
                }
                (ADDON, "addondeploymentconfigs") => (&mut own.config, configs.name_of(&namespace, &name)),
                _ => {
                    let hint = "only the add-on's manager knows what it means; set `values` to match";
                    reference.note(format!("names one of `{resource}`, which is not carried over"), hint);
                    continue;
                }
            };
            match found {
                Some(_) if slot.is_some() => reference.note("is left out", "as in OCM, the first of its kind counts"),
                Some(found) => *slot = Some(found.to_owned()),
                None => reference.note(
                    format!("is left out, since `{name}` is not among the files"),
                    format!("give the output of `kubectl get {resource} -A -o yaml` too"),
                ),
            }
        }
        Self {
            template: own.template.or_else(|| self.template.clone()),
            config: own.config.or_else(|| self.config.clone()),
        }
    }
}

impl Targets {
    pub(super) fn read(definition: &Definition, hub: &Hub, fleet: &Fleet, configs: &Configs) -> Self {
        let list = |path| definition.management.map(|it| it.items_at(path)).unwrap_or_default();
        let defaults = [list("spec.supportedConfigs"), list("spec.defaultConfigs")].concat();
        let default = Choice::default().under(&defaults, hub, configs);
        let strategy = definition.management.and_then(|it| it.get("spec.installStrategy.type"));
        let prunes = strategy.and_then(|it| it.word(&["Manual", "Placements"])) == Some("Placements");
        let installed: BTreeSet<_> = definition.installed.keys().cloned().collect();
        let mut targets = Self { usual: default.clone(), prunes, ..Self::default() };
        if prunes {
            for (index, entry) in list("spec.installStrategy.placements").iter().enumerate() {
                let choice = default.under(&entry.items_at("configs"), hub, configs);
                let selectors = targets.placement(entry, hub, &installed);
                // A cluster in several placements belongs to the last.
                targets.clusters.extend(fleet.selected_by(&selectors).map(|name| (name.clone(), choice.clone())));
                targets.selectors.extend(selectors);
                if index == 0 {
                    targets.usual = choice;
                }
            }
        } else {
            targets.clusters = installed.iter().map(|name| (name.clone(), default.clone())).collect();
            targets.selectors = vec![placement::by_name(installed)];
        }
        for (cluster, record) in &definition.installed {
            match targets.clusters.get_mut(cluster) {
                Some(choice) => *choice = choice.under(&record.items_at("spec.configs"), hub, configs),
                None => record.note_as(
                    format!("{} is left out, since no placement of that add-on selects {cluster}", record.title()),
                    "change the cluster's labels, or the Addon's `clusters.selector`",
                ),
            }
        }
        targets
    }

    fn placement(&mut self, entry: &Field, hub: &Hub, installed: &BTreeSet<String>) -> Vec<Selector> {
        let [namespace, name] = ["namespace", "name"].map(|key| entry.text_at(key).unwrap_or_default());
        let placement = hub.find(CLUSTER, "Placement", &namespace, &name);
        if placement.is_none() {
            let what = format!("names the Placement `{name}`, which is not among the files");
            entry.remark(what, "give it too: until then, the clusters with a ManagedClusterAddOn are listed by name");
        }
        self.pace(entry, placement);
        placement.and_then(|it| placement::selectors(it, hub)).unwrap_or_else(|| {
            let decided = placement.and_then(|it| placement::decisions(it, hub));
            vec![placement::by_name(decided.unwrap_or_else(|| installed.clone()))]
        })
    }

    fn pace(&mut self, entry: &Field, placement: Option<&Record>) {
        let Some(strategy) = entry.get("rolloutStrategy") else { return };
        let rollout = rollout::read(&strategy, placement);
        match &self.rollout {
            _ if rollout.is_empty() => {}
            None => self.rollout = Some((rollout, strategy)),
            Some((first, _)) if *first == rollout => {}
            Some(_) => strategy.note(
                "is left out, since an add-on has one rollout and an earlier placement gives it",
                "add a stage for these clusters to the Addon's `clusters.rollout`",
            ),
        }
    }
}
