//! The webhooks of all add-ons, and whose writes they intercept.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::footprint::{Footprint, Pods};
use super::webhook::{Subject, Webhook};
use crate::addon::AddonName;
use crate::apis::{Apis, Resource};
use crate::bundle::Bundle;
use crate::marks;
use crate::object::{ApiName, Object, ObjectId};
use crate::record::{Inventory, Role};
use crate::selector::Labels;

const NAME_LABEL: &str = "kubernetes.io/metadata.name";

#[derive(Default)]
pub struct Admission {
    webhooks: Vec<(AddonName, Webhook)>,
    /// Places in `webhooks`, by the API groups that their rules name.
    by_group: BTreeMap<String, Vec<usize>>,
    /// The labels that namespaces have once every add-on is in.
    namespaces: BTreeMap<String, Labels>,
}

/// Another add-on's webhook, and a write that it intercepts.
pub struct Interception<'a> {
    pub provider: &'a AddonName,
    pub webhook: &'a Webhook,
    pub subject: &'a Subject<'a>,
}

impl Admission {
    /// Starts from the labels that namespaces have now.
    pub fn new(namespaces: BTreeMap<String, Labels>) -> Self {
        Self { namespaces, ..Self::default() }
    }

    pub fn add(&mut self, name: &AddonName, footprint: &Footprint, inventory: &Inventory) {
        for webhook in &footprint.webhooks {
            for group in webhook.rules.iter().flat_map(|rule| &rule.api_groups) {
                let places = self.by_group.entry(group.clone()).or_default();
                places.push(self.webhooks.len());
                places.dedup();
            }
            self.webhooks.push((name.clone(), webhook.clone()));
        }
        for (id, claim) in inventory.0.iter().filter_map(|(id, entry)| Some((id, entry.claim.as_ref()?))) {
            self.namespaces.entry(id.name.clone()).or_default().extend(claim.labels.clone());
        }
    }

    pub fn selects_namespaces(&self) -> bool {
        self.webhooks.iter().any(|(_, webhook)| webhook.selects_namespaces())
    }

    /// The writes that applying a bundle causes, pods first. With no webhook, none is of interest.
    pub fn subjects<'a>(&self, bundle: &'a Bundle, footprint: &'a Footprint, apis: &Apis) -> Vec<Subject<'a>> {
        let objects = bundle.all_items().map(|item| &item.object).filter(|it| self.may_intercept(it.id()));
        let objects = objects.map(|object| {
            let version = object.api_version().rsplit('/').next();
            Subject { version, ..subject(object.id(), apis, labels_of(object)) }
        });
        footprint.pods.iter().map(pods_subject).chain(objects).collect()
    }

    /// As `subjects`, from a record, which has the labels of pods alone.
    pub(crate) fn recorded_subjects<'a>(&self, inventory: &'a Inventory, footprint: &'a Footprint) -> Vec<Subject<'a>> {
        let (ids, apis) = (inventory.with_role(Role::Current).map(|(id, _)| id), Apis::default());
        let objects = ids.filter(|id| self.may_intercept(id)).map(|id| subject(id, &apis, managed()));
        footprint.pods.iter().map(pods_subject).chain(objects).collect()
    }

    /// The API server calls no webhook for the objects that configure admission.
    fn may_intercept(&self, id: &ObjectId) -> bool {
        id.host.is_none()
            && id.kind.group != "admissionregistration.k8s.io"
            && self.for_group(&id.kind.group).next().is_some()
    }

    fn for_group(&self, group: &str) -> impl Iterator<Item = &(AddonName, Webhook)> {
        [group, "*"].map(|group| self.by_group.get(group)).into_iter().flatten().flatten().map(|&at| &self.webhooks[at])
    }

    pub fn interceptions<'a>(&'a self, user: &AddonName, subjects: &'a [Subject<'a>]) -> Vec<Interception<'a>> {
        let mut found = Vec::new();
        for subject in subjects {
            let own_name = subject.id.kind.is_namespace().then_some(&subject.id.name);
            let namespace = subject.id.namespace.as_ref().or(own_name).map(|name| {
                let mut labels = self.namespaces.get(name).cloned().unwrap_or_default();
                labels.insert(NAME_LABEL.to_owned(), name.clone());
                labels
            });
            let others = self.for_group(subject.group).filter(|(provider, _)| provider != user);
            let matching = others.filter(|(_, webhook)| webhook.intercepts(subject, namespace.as_ref()));
            found.extend(matching.map(|(provider, webhook)| Interception { provider, webhook, subject }));
        }
        found
    }

    /// One interception for each provider: the first by a mutating webhook, or else the first.
    pub(crate) fn by_provider<'a>(&'a self, user: &AddonName, subjects: &'a [Subject<'a>]) -> Vec<Interception<'a>> {
        let mut found = self.interceptions(user, subjects);
        found.sort_by_key(|it| (it.provider, !it.webhook.mutates));
        found.dedup_by_key(|it| it.provider);
        found
    }
}

fn subject<'a>(id: &'a ObjectId, apis: &Apis, labels: Labels) -> Subject<'a> {
    let guess = || Resource::guess(&ApiName { api_version: "v1".to_owned(), kind: Some(id.kind.kind.clone()) });
    let plural = apis.preferred(&id.kind).cloned().or_else(guess).map(|it| it.plural).unwrap_or_default();
    Subject { id, is_pods: false, group: &id.kind.group, version: None, plural, labels }
}

fn pods_subject(pods: &Pods) -> Subject<'_> {
    let (plural, labels) = ("pods".to_owned(), pods.labels.clone());
    Subject { id: &pods.workload, is_pods: true, group: "", version: Some("v1"), plural, labels }
}

fn managed() -> Labels {
    Labels::from([(marks::MANAGED.to_owned(), "true".to_owned())])
}

/// A CRD is too big to read for its labels.
fn labels_of(object: &Object) -> Labels {
    #[derive(Deserialize)]
    struct Head {
        metadata: Metadata,
    }
    #[derive(Deserialize)]
    struct Metadata {
        labels: Labels,
    }
    let json = Some(object.json().as_bytes()).filter(|_| !object.id().kind.is_crd());
    json.and_then(|json| crate::json::parse_deep::<Head>(json).ok()).map_or_else(managed, |head| head.metadata.labels)
}
