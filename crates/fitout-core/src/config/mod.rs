//! `DeploymentConfig`: what a site asks of every add-on, whether or not its chart has a value for it.

mod edit;
pub mod images;
mod pods;
mod proxy;
mod pull_secret;
mod resources;
mod transform;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub(crate) use self::edit::{map_at, put_named};
use self::images::{Image, Registry};
pub use self::proxy::{CaBundle, Proxy, ProxyUrl};
pub(crate) use self::pull_secret::origin_of;
pub use self::pull_secret::{CopyAction, PullSecret, SecretCopy};
pub use self::resources::{ContainerId, ContainerResources, Quantity, Requirements, Resources};
pub use self::transform::Configured;
pub(crate) use self::transform::replace;
use crate::selector::Labels;
use crate::site::Vars;

/// Settings that are applied to every pod template after rendering.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    /// The namespace to install in, in place of the add-on's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub install_namespace: Option<String>,
    /// Node labels that pods must run on, added to their own. DaemonSets are skipped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<Labels>,
    /// Give DaemonSets the `nodeSelector` too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_selector_on_daemon_sets: Option<bool>,
    /// Taints that pods tolerate, besides their own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tolerations: Option<Vec<Toleration>>,
    /// Mirrors to pull images from. The most specific `source` wins.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub registries: Option<Vec<Registry>>,
    /// Images to use in place of others, by name. One without a tag or digest keeps those of the original.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<BTreeMap<String, String>>")]
    pub image_overrides: Option<BTreeMap<Image, Image>>,
    /// The pull policy of every container.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image_pull_policy: Option<PullPolicy>,
    /// A Secret that every pod pulls with. It is copied to each namespace that needs it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image_pull_secret: Option<PullSecret>,
    /// The HTTP proxy of every container.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proxy: Option<Proxy>,
    /// Requests and limits in place of the containers' own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resources: Option<Resources>,
    /// What `${vars.NAME}` stands for in an Addon, unless its Cluster says otherwise.
    #[serde(default, skip_serializing_if = "Vars::is_empty")]
    pub vars: Vars,
}

/// When a node pulls an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PullPolicy {
    Always,
    IfNotPresent,
    Never,
}

/// A toleration, as in a pod.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Toleration {
    /// The taint's key. Leave it out, with `operator: Exists`, to tolerate every taint.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// Whether the taint must have `value` (the default), or may have any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operator: Option<TolerationOperator>,
    /// The taint's value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// The taint's effect. Leave it out for any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effect: Option<TaintEffect>,
    /// How long a pod stays on a node after it gets a `NoExecute` taint.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub toleration_seconds: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum TolerationOperator {
    Equal,
    Exists,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum TaintEffect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

impl Config {
    /// A field that is not set overrides nothing. `vars` and `proxy` are merged key by key.
    #[must_use]
    pub fn over(self, beneath: &Self) -> Self {
        let beneath = beneath.clone();
        Self {
            install_namespace: self.install_namespace.or(beneath.install_namespace),
            node_selector: self.node_selector.or(beneath.node_selector),
            node_selector_on_daemon_sets: self.node_selector_on_daemon_sets.or(beneath.node_selector_on_daemon_sets),
            tolerations: self.tolerations.or(beneath.tolerations),
            registries: self.registries.or(beneath.registries),
            image_overrides: self.image_overrides.or(beneath.image_overrides),
            image_pull_policy: self.image_pull_policy.or(beneath.image_pull_policy),
            image_pull_secret: self.image_pull_secret.or(beneath.image_pull_secret),
            proxy: match (self.proxy, beneath.proxy) {
                (Some(upper), Some(lower)) => Some(upper.over(lower)),
                (upper, lower) => upper.or(lower),
            },
            resources: self.resources.or(beneath.resources),
            vars: beneath.vars.into_iter().chain(self.vars).collect(),
        }
    }

    /// The part that acts on rendered objects, if there is any. The rest acts through the Addon.
    pub fn for_objects(&self) -> Option<Self> {
        Some(Self { install_namespace: None, vars: Vars::new(), ..self.clone() })
            .filter(|config| *config != Self::default())
    }

    /// What Open Cluster Management gives charts beneath `global`, as far as it is set.
    pub fn chart_values(&self) -> Map<String, Value> {
        let values = [
            ("imageOverrides", json!(self.image_overrides)),
            ("imagePullPolicy", json!(self.image_pull_policy)),
            ("imagePullSecret", json!(self.image_pull_secret.as_ref().map(PullSecret::name))),
            ("nodeSelector", json!(self.node_selector)),
            ("proxyConfig", json!(self.active_proxy().map(Proxy::chart_values))),
            ("resourceRequirements", json!(self.resources.as_ref().map(Resources::chart_values))),
        ];
        let is_set = |value: &Value| !value.is_null() && *value != json!({}) && *value != json!([]);
        values.into_iter().filter(|(_, value)| is_set(value)).map(|(key, value)| (key.to_owned(), value)).collect()
    }

    /// The proxy, unless it names no server.
    pub fn active_proxy(&self) -> Option<&Proxy> {
        self.proxy.as_ref().filter(|proxy| proxy.has_server())
    }
}

/// Has serde and editors see a type as the string that `FromStr` reads and `as_str` gives.
macro_rules! serde_as_str {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                <String as serde::Deserialize>::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                <String as schemars::JsonSchema>::json_schema(generator)
            }
        }
    };
}
use serde_as_str;
