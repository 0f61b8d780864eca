//! What one cluster makes of the records: its `cluster.yaml`, its provider and its cluster-wide values.

use std::collections::{BTreeMap, HashSet};

use serde_json::{Map, Value};

use super::{Options, Provider, remap};
use crate::import::{Field, Record};

const GROUP: &str = "konvoy.mesosphere.io";

pub(super) struct Setup<'a> {
    provider: Option<Provider>,
    /// The entries of every `addonsList`, by name, if there is a `cluster.yaml`.
    listed: Option<BTreeMap<String, Choice>>,
    pub(super) cluster_values: Option<Value>,
    pub(super) default_repo: Option<&'a str>,
}

/// Whether the cluster has an add-on, and the values that go over its record's.
#[derive(Clone)]
pub(super) struct Choice {
    pub(super) enabled: bool,
    pub(super) values: Map<String, Value>,
    /// Where it was made.
    entry: Option<Field>,
}

impl Choice {
    fn plain(enabled: bool) -> Self {
        Self { enabled, values: Map::new(), entry: None }
    }

    fn read(entry: &Field) -> Self {
        Self {
            enabled: entry.get("enabled").and_then(|it| it.boolean()).unwrap_or_default(),
            values: entry.get("values").and_then(|it| it.values()).unwrap_or_default(),
            entry: Some(entry.clone()),
        }
    }
}

impl<'a> Setup<'a> {
    pub(super) fn read(records: &[Record], options: &'a Options) -> Self {
        let provisioner = only(records, "ClusterProvisioner");
        let provider = provisioner.and_then(|it| it.get("spec.provider")?.word(&Provider::NAMES)).map(Provider);
        Self {
            provider: options.provider.or(provider),
            listed: only(records, "ClusterConfiguration").map(listed),
            cluster_values: remap::cluster_values(records),
            default_repo: options.default_repo.as_deref(),
        }
    }

    /// Whether anything says which add-ons the cluster has.
    pub(super) fn decides(&self) -> bool {
        self.provider.is_some() || self.listed.is_some()
    }

    pub(super) fn choice(&self, record: &Record) -> Choice {
        let default = self.default_choice(record);
        let Some(listed) = &self.listed else { return default };
        let Some(choice) = listed.get(record.id().1) else { return Choice { enabled: false, ..default } };
        // Konvoy copies a provider's values into cluster.yaml, so they count only as far as they are still there.
        if let Some(entry) = default.entry.filter(|_| choice.enabled && choice.values.is_empty())
            && let Some(values) = entry.get("values").filter(|_| !default.values.is_empty())
        {
            values.note("is not applied, since cluster.yaml lists the add-on without values", "copy them there");
        }
        choice.clone()
    }

    fn default_choice(&self, record: &Record) -> Choice {
        let entries = record.items_at("spec.cloudProvider");
        entries.iter().for_each(Field::take);
        match self.provider.filter(|_| !entries.is_empty()) {
            None => Choice::plain(true),
            Some(Provider(name)) => {
                let own = entries.iter().find(|entry| entry.text_at("name").is_some_and(|it| it == name));
                own.map_or(Choice::plain(false), Choice::read)
            }
        }
    }

    pub(super) fn note_missing(&self, records: &[&Record]) {
        let known: HashSet<_> = records.iter().map(|record| record.id().1).collect();
        for (name, choice) in self.listed.iter().flatten().filter(|(name, _)| !known.contains(name.as_str())) {
            if let Some(entry) = choice.entry.as_ref().filter(|_| choice.enabled || !choice.values.is_empty()) {
                let hint = "give a checkout of its `configRepository` at its `configVersion` too";
                entry.note(format!("is not imported, since no record is named `{name}`"), hint);
            }
        }
    }
}

fn only<'a>(records: &'a [Record], kind: &str) -> Option<&'a Record> {
    let mut all = records.iter().filter(|record| record.is(GROUP, kind));
    let first = all.next()?;
    for other in all {
        other.error(format!("is a second {kind}, after {}", first.place()), "import one cluster at a time");
    }
    first.take_id();
    Some(first)
}

fn listed(configuration: &Record) -> BTreeMap<String, Choice> {
    let mut listed = BTreeMap::<_, Choice>::new();
    for repository in configuration.items_at("spec.addons") {
        // They name the records, which are given beside this file.
        ["configRepository", "configVersion"].iter().filter_map(|key| repository.get(key)).for_each(|it| it.take());
        for entry in repository.items_at("addonsList") {
            entry.required("enabled", "true");
            let Some(name) = entry.required("name", "traefik").and_then(|name| name.text()) else { continue };
            let choice = Choice::read(&entry);
            match (listed.get(&name).map(|earlier| earlier.enabled), choice.enabled) {
                (Some(true), true) => entry.error(format!("enables `{name}` a second time"), "keep one entry"),
                (Some(true), false) => {}
                _ => drop(listed.insert(name, choice)),
            }
        }
    }
    listed
}
