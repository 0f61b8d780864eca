//! ManagedClusters as Clusters.

use std::collections::BTreeMap;

use serde_json::json;

use super::{CLUSTER, Hub};
use crate::document::Kind;
use crate::fleet::KLUSTERLET_CONFIG;
use crate::hosting::HOSTING_CLUSTER;
use crate::import::{Document, Record};
use crate::selector::{Labels, Selector};
use crate::site::NAME_LABEL;

pub(super) struct Fleet {
    members: BTreeMap<String, Member>,
    /// Whether any cluster names one that hosts it.
    pub(super) has_hosted: bool,
}

struct Member {
    document: Document,
    /// As selectors see them, with its name among them.
    labels: Labels,
}

impl Fleet {
    pub(super) fn read(hub: &Hub) -> Self {
        let mut fleet = Self { members: BTreeMap::new(), has_hosted: false };
        hub.all(CLUSTER, "ManagedCluster").filter_map(cluster).for_each(|document| fleet.add(document));
        for field in hub.all(CLUSTER, "ManagedCluster").filter_map(|record| record.annotation(HOSTING_CLUSTER)) {
            fleet.has_hosted = true;
            if let Some(host) = field.text().filter(|host| !host.is_empty() && !fleet.members.contains_key(host)) {
                field.note(format!("names `{host}`, which is not among the files"), "give that ManagedCluster too");
            }
        }
        fleet
    }

    fn add(&mut self, mut document: Document) {
        // A klusterlet dials out, so the hub may have no way to reach the cluster.
        document.spec.entry("agent").or_insert(json!({}));
        let mut labels = document.labels.clone();
        labels.insert(NAME_LABEL.to_owned(), document.name.clone());
        self.members.insert(document.name.clone(), Member { document, labels });
    }

    /// The cluster of a ManagedClusterAddOn, which becomes a member if it is none.
    pub(super) fn cluster_of(&mut self, addon: &Record) -> Option<String> {
        let field = addon.required("metadata.namespace", "prod")?;
        let name = field.text()?;
        if !self.members.contains_key(&name) {
            field.note(format!("becomes a Cluster `{name}` with no labels"), "give that ManagedCluster too");
            self.add(Document::new(Kind::Cluster, &name, addon.place()));
        }
        Some(name)
    }

    pub(super) fn selected_by(&self, selectors: &[Selector]) -> impl Iterator<Item = &String> {
        let is_selected = |member: &Member| selectors.iter().any(|selector| selector.matches(&member.labels));
        self.members.iter().filter(move |(_, member)| is_selected(member)).map(|(name, _)| name)
    }

    pub(super) fn is_hosted_on(&self, cluster: &str, host: &str) -> bool {
        let named = self.members.get(cluster).and_then(|member| member.document.annotations.get(HOSTING_CLUSTER));
        named.is_some_and(|named| named == host)
    }

    pub(super) fn set_variable(&mut self, cluster: &str, name: &str, value: &str) {
        if let Some(member) = self.members.get_mut(cluster) {
            member.document.set(&format!("vars.{name}"), value);
        }
    }

    pub(super) fn into_documents(self) -> impl Iterator<Item = Document> {
        self.members.into_values().map(|member| member.document)
    }
}

fn cluster(record: &Record) -> Option<Document> {
    let mut document = Document::new(Kind::Cluster, record.name()?, record.place());
    document.labels = record.own_labels();
    for (key, field) in record.annotations() {
        match key.as_str() {
            KLUSTERLET_CONFIG => {
                field.note("is not carried over", "write a DeploymentConfig for the agent, and name it there")
            }
            "open-cluster-management.io/image-registries" => {
                field.note("is not carried over", "put its rules in a DeploymentConfig, as the Cluster's `configRef`");
            }
            _ => document.annotations.extend(field.text().map(|text| (key, text))),
        }
    }
    if let Some(field) = record.get("spec.leaseDurationSeconds") {
        document.set_from("agent.heartbeat", field.text().filter(|it| it != "0").map(|it| it + "s"), &field);
    }
    let is_accepted = record.get("spec.hubAcceptsClient").and_then(|it| it.boolean()) == Some(true);
    document.set("suspend", (!is_accepted).then_some(true));
    for taint in record.items_at("spec.taints") {
        taint.note("is not carried over, so selectors match this cluster", "change its labels, or set `suspend: true`");
    }
    Some(document)
}
