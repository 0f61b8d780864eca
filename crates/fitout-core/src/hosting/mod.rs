//! Hosted mode: an add-on's pods run on a hosting cluster, and the rest of it stays on the managed one.

mod borrowing;
mod place;
mod uses;
mod wiring;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub use self::place::place;
use crate::addon::{Addon, AddonName, is_dns_label};
use crate::diagnostic::Diagnostic;
use crate::document::Document;
use crate::site::{Cluster, Site, other_names};

/// What the keys of Open Cluster Management's annotations have in common.
pub const OCM: &str = "open-cluster-management.io/";
/// An object's annotation or label: `managed`, `hosting` or `none`.
pub const LOCATION: &str = "addon.open-cluster-management.io/hosted-manifest-location";
/// A Cluster's label: `true` on the hub's own.
pub const LOCAL_CLUSTER: &str = "local-cluster";
/// A Cluster's annotation.
pub const HOSTING_CLUSTER: &str = "import.open-cluster-management.io/hosting-cluster-name";
const MULTICLUSTER_HUB: &str = "addon.open-cluster-management.io/on-multicluster-hub";
const SWITCHES: [(&str, &str); 2] = [
    ("addon.open-cluster-management.io/enable-hosted-mode-addons", "true"),
    ("import.open-cluster-management.io/klusterlet-deploy-mode", "Hosted"),
];
/// The top-level values that only a chart for Open Cluster Management would name.
pub const CHART_FACTS: [&str; 6] = [
    "onHubCluster",
    "onMulticlusterHub",
    "installMode",
    "addonInstallNamespace",
    "managedKubeConfigSecret",
    "hubKubeConfigSecret",
];

/// What its Cluster tells an add-on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Setting {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<Host>,
    /// The API server's address in the kubeconfigs that Fitout issues, if that is not the one it uses itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub on_hub_cluster: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub on_multicluster_hub: bool,
}

/// A hosting cluster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Host {
    /// That of its Cluster.
    pub name: String,
    /// Where the pods run.
    pub namespace: String,
    /// The kubeconfig context by which the command line reaches it, if that is not its name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    /// In a record, the UID of its `kube-system`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
}

impl Setting {
    pub fn of(site: Site, may_be_hosted: bool) -> Result<Self, Diagnostic> {
        let Some(cluster) = site.cluster else { return Ok(Self::default()) };
        Ok(Self {
            host: cluster
                .hosting_cluster()
                .filter(|_| may_be_hosted)
                .map(|name| Host::of(cluster, name, site))
                .transpose()?,
            server: cluster.spec.server.clone(),
            on_hub_cluster: cluster.labels.get(LOCAL_CLUSTER).is_some_and(|it| it == "true"),
            on_multicluster_hub: cluster.annotation(MULTICLUSTER_HUB).is_some_and(|it| it.eq_ignore_ascii_case("true")),
        })
    }

    pub fn is_plain(&self) -> bool {
        *self == Self::default()
    }

    pub fn host_name(&self) -> Option<&str> {
        self.host.as_ref().map(|host| host.name.as_str())
    }
}

impl Host {
    fn of(cluster: &Document<Cluster>, name: &str, site: Site) -> Result<Self, Diagnostic> {
        let refuse = |message: String, hint: String| {
            Err(Diagnostic::new(message).at(cluster.annotation_place(HOSTING_CLUSTER)).hint(hint))
        };
        let (own, namespace) = (&cluster.name, format!("klusterlet-{}", cluster.name));
        match site.clusters.get(name) {
            None => refuse(
                format!("the hosting cluster of {own} is `{name}`, and there is no Cluster of that name"),
                other_names(name, site.clusters.keys().filter(|it| *it != own), "add a Cluster for it"),
            ),
            Some(_) if name == own => refuse(format!("{own} cannot host itself"), "name another Cluster".to_owned()),
            Some(_) if !is_dns_label(&namespace) => refuse(
                format!("{own} cannot be hosted, since `{namespace}` cannot name a namespace"),
                "give the Cluster a name of up to 52 characters, with no dot".to_owned(),
            ),
            Some(host) => Ok(Self { name: name.to_owned(), namespace, context: host.spec.context.clone(), id: None }),
        }
    }
}

impl Document<Cluster> {
    /// The Cluster that hosts this one's add-ons, if all three annotations say so.
    pub fn hosting_cluster(&self) -> Option<&str> {
        let is_on = SWITCHES.iter().all(|(key, value)| self.annotation(key) == Some(value));
        self.annotation(HOSTING_CLUSTER).filter(|name| is_on && !name.is_empty())
    }

    /// Why it is not hosted, if it seems meant to be.
    pub fn why_not_hosted(&self) -> Option<String> {
        let is_meant = self.annotation(SWITCHES[0].0).is_some_and(|it| it.eq_ignore_ascii_case("true"));
        let wrong = SWITCHES.iter().find(|(key, value)| self.annotation(key) != Some(value));
        let lack = wrong.map_or(format!("`{HOSTING_CLUSTER}`"), |(key, value)| format!("`{key}: \"{value}\"`"));
        (is_meant && self.hosting_cluster().is_none())
            .then(|| format!("is not hosted, since the Cluster {} lacks the annotation {lack}", self.name))
    }
}

/// The Secret with which an add-on's hosted pods reach the managed cluster.
pub(crate) fn managed_kubeconfig(addon: &AddonName) -> String {
    format!("{addon}-managed-kubeconfig")
}

/// The Secret with which an add-on's pods reach the hub.
pub(crate) fn hub_kubeconfig(addon: &AddonName) -> String {
    format!("{addon}-hub-kubeconfig")
}

/// The values of [`CHART_FACTS`], and `clusterName`.
pub fn chart_facts(addon: &Addon, cluster: Option<&str>) -> Map<String, Value> {
    let setting = &addon.setting;
    let values = [
        json!(setting.on_hub_cluster),
        json!(setting.on_multicluster_hub),
        json!(if setting.host.is_some() { "Hosted" } else { "Default" }),
        json!(addon.namespace()),
        json!(managed_kubeconfig(addon.name())),
        json!(hub_kubeconfig(addon.name())),
    ];
    let facts = CHART_FACTS.into_iter().zip(values).chain(cluster.map(|name| ("clusterName", name.into())));
    facts.map(|(key, value)| (key.to_owned(), value)).collect()
}
