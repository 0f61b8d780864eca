//! The things that an add-on can wait for, and how each is put in words.

use std::fmt;

use super::Interception;
use crate::addon::{AddonName, Requirement, Target};
use crate::object::{ApiName, ObjectId};

/// The capability of the add-on that gives pods their network.
pub const CNI: &str = "cni";

/// Something about the cluster that can come to hold during a run.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fact {
    /// Another add-on's CRD, Namespace or class is in place.
    Defined(ObjectId),
    Served(ApiName),
    DefaultStorageClass,
}

impl fmt::Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Defined(crd) if crd.kind.is_crd() => write!(f, "the CRD {}", crd.name),
            Self::Defined(id) => write!(f, "the {id}"),
            Self::Served(api) => write!(f, "the API {api}"),
            Self::DefaultStorageClass => f.write_str("a default StorageClass"),
        }
    }
}

/// Something that works only while its add-on runs.
#[derive(Clone, Debug, PartialEq)]
pub enum Service {
    Network,
    /// `subject` is one thing that it intercepts, in words.
    Webhook {
        name: String,
        mutates: bool,
        subject: String,
    },
}

impl Service {
    pub fn of(Interception { webhook, subject, .. }: &Interception) -> Self {
        let is_workload = subject.is_pods && subject.id.kind.kind != "Pod";
        let subject = format!("{}{}", if is_workload { "the pods of " } else { "" }, subject.id);
        Self::Webhook { name: webhook.name.clone(), mutates: webhook.mutates, subject }
    }

    pub fn reason(&self) -> String {
        match self {
            Self::Network => format!("has pods off the host network, which need `{CNI}`"),
            Self::Webhook { mutates: true, subject, .. } => format!("{self} mutates {subject}"),
            Self::Webhook { subject, .. } => format!("{self} must admit {subject}"),
        }
    }
}

impl fmt::Display for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Network => f.write_str("the pod network"),
            Self::Webhook { name, .. } => write!(f, "the webhook {name}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Need {
    /// One of these add-ons is ready.
    Addon { any_of: Vec<AddonName>, requirement: Requirement },
    /// A declared fact holds.
    Cluster { fact: Fact, optional: bool },
    /// A kind or object that the add-on uses, and that `provider` brings, is there.
    Inferred { fact: Fact, provider: AddonName },
    /// One of these add-ons, which run something that the add-on's objects depend on, is ready.
    Running { service: Service, any_of: Vec<AddonName> },
}

impl Need {
    /// A plain requirement of one add-on.
    pub(crate) fn on(name: AddonName) -> Self {
        let requirement = Requirement { target: Target::Name { name: name.clone() }, version: None, optional: false };
        Self::Addon { any_of: vec![name], requirement }
    }

    /// The add-ons that must get past their own needs first. A definition goes in ahead of those.
    pub fn awaited_addons(&self) -> &[AddonName] {
        match self {
            Self::Inferred { fact: Fact::Defined(_), .. } => &[],
            _ => self.addons(),
        }
    }

    pub fn addons(&self) -> &[AddonName] {
        match self {
            Self::Addon { any_of, .. } | Self::Running { any_of, .. } => any_of,
            Self::Inferred { provider, .. } => std::slice::from_ref(provider),
            Self::Cluster { .. } => &[],
        }
    }

    pub fn fact(&self) -> Option<&Fact> {
        match self {
            Self::Addon { .. } | Self::Running { .. } => None,
            Self::Cluster { fact, .. } | Self::Inferred { fact, .. } => Some(fact),
        }
    }

    pub fn is_inferred(&self) -> bool {
        matches!(self, Self::Inferred { .. } | Self::Running { .. })
    }

    /// Whether the add-on starts even if the need is not met.
    pub fn is_optional(&self) -> bool {
        match self {
            Self::Addon { requirement, .. } => requirement.optional,
            Self::Cluster { optional, .. } => *optional,
            // Every add-on in a namespace can write it, labels and all.
            Self::Inferred { fact: Fact::Defined(id), .. } => id.kind.is_namespace(),
            Self::Inferred { .. } | Self::Running { .. } => false,
        }
    }

    /// Why the need is an edge of the graph.
    pub fn reason(&self) -> String {
        let verb = if self.is_optional() { "optionally requires" } else { "requires" };
        match self {
            Self::Addon { requirement, .. } => format!("{verb} {requirement}"),
            Self::Cluster { fact, .. } => format!("{verb} {fact}"),
            Self::Inferred { fact, .. } => format!("uses {fact}"),
            Self::Running { service, .. } => service.reason(),
        }
    }
}

/// What is awaited: "cert-manager", "nginx or traefik", "a default StorageClass".
impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let addons = self.addons().iter().map(AddonName::as_str).collect::<Vec<_>>().join(" or ");
        match self {
            Self::Addon { .. } => f.write_str(&addons),
            Self::Cluster { fact, .. } => fact.fmt(f),
            Self::Inferred { fact, .. } => write!(f, "{fact} from {addons}"),
            Self::Running { service, .. } => write!(f, "{service} from {addons}"),
        }
    }
}
