//! Which requests an admission webhook intercepts, by the API server's rules.

use serde::{Deserialize, Serialize};

use crate::json::Lenient;
use crate::object::{Object, ObjectId};
use crate::selector::{Labels, Selector};

/// A webhook that can change or stop a write. One that only validates and fails open can do neither
/// while it is down, so nothing waits for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Webhook {
    pub configuration: String,
    pub name: String,
    pub mutates: bool,
    pub fails_open: bool,
    /// Whether it has `matchConditions`. They are taken to hold, since they can read the user and the live
    /// object, and a needless wait does less harm than a missed sidecar.
    pub is_conditional: bool,
    pub(super) rules: Vec<Rule>,
    namespace_selector: Selector,
    object_selector: Selector,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Rule {
    pub api_groups: Vec<String>,
    api_versions: Vec<String>,
    operations: Vec<String>,
    resources: Vec<String>,
    scope: Option<String>,
}

/// A write that an add-on causes.
pub struct Subject<'a> {
    /// The object itself, or the workload whose pods are meant.
    pub id: &'a ObjectId,
    pub is_pods: bool,
    pub(super) group: &'a str,
    /// Unknown for an object that is only on record.
    pub(super) version: Option<&'a str>,
    pub(super) plural: String,
    pub(super) labels: Labels,
}

impl Webhook {
    /// A malformed one is left out: the API server will say what is wrong with it.
    pub(super) fn all_in(configuration: &Object) -> Vec<Self> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Scope {
            rules: Vec<Rule>,
            namespace_selector: Selector,
            object_selector: Selector,
        }
        let (mutates, body) = (configuration.kind() == "MutatingWebhookConfiguration", configuration.body());
        let webhooks = body["webhooks"].items().iter().filter_map(|webhook| {
            let Scope { mut rules, namespace_selector, object_selector } = Scope::deserialize(webhook).ok()?;
            // By default, a request in another version is converted for the webhook.
            if webhook["matchPolicy"] != "Exact" {
                rules.iter_mut().for_each(|rule| rule.api_versions = vec!["*".to_owned()]);
            }
            Some(Self {
                configuration: configuration.name().to_owned(),
                name: webhook["name"].text().to_owned(),
                mutates,
                fails_open: webhook["failurePolicy"] == "Ignore",
                is_conditional: !webhook["matchConditions"].items().is_empty(),
                rules,
                namespace_selector,
                object_selector,
            })
        });
        webhooks.filter(|webhook| webhook.mutates || !webhook.fails_open).collect()
    }

    /// `namespace` has the labels of the subject's namespace, or of the Namespace that it is.
    pub(super) fn intercepts(&self, subject: &Subject, namespace: Option<&Labels>) -> bool {
        self.rules.iter().any(|rule| rule.covers(subject))
            && namespace.is_none_or(|labels| self.namespace_selector.matches(labels))
            && self.object_selector.matches(&subject.labels)
    }

    /// One that is only told of updates may not cope with a request that has no old object.
    pub fn sees_creation_of(&self, subject: &Subject) -> bool {
        let creates = |rule: &&Rule| rule.operations.iter().any(|it| it == "*" || it == "CREATE");
        self.rules.iter().filter(creates).any(|rule| rule.covers(subject))
    }

    pub fn selects_namespaces(&self) -> bool {
        self.namespace_selector != Selector::default()
    }
}

impl Rule {
    fn covers(&self, subject: &Subject) -> bool {
        let has = |list: &[String], wanted: &str| list.iter().any(|entry| entry == "*" || entry == wanted);
        let is_resource = |entry: &String| {
            let resource = entry.strip_suffix("/*").unwrap_or(entry);
            resource == "*" || resource == subject.plural
        };
        let other_scope = if subject.id.namespace.is_some() { "Cluster" } else { "Namespaced" };
        // A workload's pods are replaced, never updated.
        (has(&self.operations, "CREATE") || (!subject.is_pods && has(&self.operations, "UPDATE")))
            && has(&self.api_groups, subject.group)
            && subject.version.is_none_or(|version| has(&self.api_versions, version))
            && self.resources.iter().any(is_resource)
            && self.scope.as_deref() != Some(other_scope)
    }
}
