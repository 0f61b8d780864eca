//! Open Cluster Management: managed clusters, add-ons, their templates and configs, and placements.

mod addon;
mod configs;
mod fleet;
mod placement;
mod rollout;
mod targets;
mod template;
mod variables;

use std::collections::BTreeMap;

use self::configs::Configs;
use self::fleet::Fleet;
use super::{File, Import, Outcome, Record, Tool};

const ADDON: &str = "addon.open-cluster-management.io";
const CLUSTER: &str = "cluster.open-cluster-management.io";
/// Where an add-on is installed unless something says otherwise.
const AGENT_NAMESPACE: &str = "open-cluster-management-agent-addon";

pub fn import(files: &[File]) -> Outcome {
    let mut import = Import::new(Tool::Ocm);
    let records = import.read_plain(files)?;
    let hub = Hub::of(&records);
    let (mut fleet, mut configs) = (Fleet::read(&hub), Configs::read(&hub));
    let mut addons = BTreeMap::<_, Definition>::new();
    for record in hub.all(ADDON, "ClusterManagementAddOn") {
        addons.entry(record.name()).or_default().management = Some(record);
    }
    for record in hub.all(ADDON, "ManagedClusterAddOn") {
        if let Some(cluster) = fleet.cluster_of(record) {
            addons.entry(record.name()).or_default().installed.insert(cluster, record);
        }
    }
    for (name, definition) in &addons {
        if let Some(document) = name.as_ref().and_then(|it| addon::read(it, definition, &hub, &mut fleet, &mut configs))
        {
            import.add_with_variables(document);
        }
    }
    fleet.into_documents().chain(configs.into_documents()).for_each(|document| import.add(document));
    import.finish()
}

/// The objects of one add-on.
#[derive(Default)]
struct Definition<'a> {
    /// Its ClusterManagementAddOn.
    management: Option<&'a Record>,
    /// Its ManagedClusterAddOns, by cluster.
    installed: BTreeMap<String, &'a Record>,
}

/// The objects of OCM's hub, by group and kind, and then by namespace and name.
struct Hub<'a>(BTreeMap<Pair<'a>, BTreeMap<Pair<'a>, &'a Record>>);

type Pair<'a> = (&'a str, &'a str);

impl<'a> Hub<'a> {
    fn of(records: &'a [Record]) -> Self {
        const CLUSTER_WIDE: [&str; 4] =
            ["AddOnTemplate", "ClusterManagementAddOn", "ManagedCluster", "ManagedClusterSet"];
        let mut kinds = BTreeMap::<_, BTreeMap<_, &Record>>::new();
        for record in records.iter().filter(|record| [ADDON, CLUSTER].contains(&record.group())) {
            let (namespace, name) = record.id();
            let id = (if CLUSTER_WIDE.contains(&record.kind()) { "" } else { namespace }, name);
            if let Some(first) = kinds.entry((record.group(), record.kind())).or_default().insert(id, record) {
                record.error(format!("repeats {}, from {}", record.title(), first.place()), "give only one of them");
            }
        }
        Self(kinds)
    }

    fn all(&self, group: &'a str, kind: &'a str) -> impl Iterator<Item = &'a Record> {
        self.0.get(&(group, kind)).into_iter().flat_map(|objects| objects.values().copied())
    }

    fn within(&self, group: &'a str, kind: &'a str, namespace: &'a str) -> impl Iterator<Item = &'a Record> {
        let from_there = self.0.get(&(group, kind)).into_iter().flat_map(move |all| all.range((namespace, "")..));
        from_there.take_while(move |(id, _)| id.0 == namespace).map(|(_, record)| *record)
    }

    /// Whether there is a cluster-wide object of this name.
    fn has(&self, group: &str, kind: &str, name: &str) -> bool {
        self.0.get(&(group, kind)).is_some_and(|objects| objects.contains_key(&("", name)))
    }

    /// One object, whose name is then taken.
    fn find(&self, group: &str, kind: &str, namespace: &str, name: &str) -> Option<&'a Record> {
        let record: &'a Record = self.0.get(&(group, kind))?.get(&(namespace, name))?;
        record.take_id();
        Some(record)
    }
}
