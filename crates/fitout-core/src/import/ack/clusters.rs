//! A `Cluster` for each EKS cluster that the Addons name.

use std::collections::HashMap;

use serde_json::json;

use super::{Context, EKS, PREFIX, Reference, annotation};
use crate::diagnostic::Diagnostic;
use crate::document::Kind;
use crate::import::text::FirstCome;
use crate::import::{Document, Field, Record};

#[derive(Default)]
pub(super) struct Clusters {
    pub(super) documents: Vec<Document>,
    /// What is known of the place of each of the documents, and its index.
    known: HashMap<Identity, Vec<(Whereabouts, usize)>>,
    names: FirstCome,
    /// Each Addon, with its cluster and what it says of the place itself.
    claims: Vec<(Record, Identity, usize, Whereabouts)>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Identity {
    /// Its name in EKS.
    Name(String),
    /// The namespace and name of a Cluster of ACK that is not among the files.
    Reference(String, String),
}

#[derive(Clone)]
struct Whereabouts {
    region: Option<String>,
    account: Option<String>,
}

/// The name of the Cluster for `addon`. `adopted` is the name in EKS that its `adoption-fields` give.
pub(super) fn of(addon: &Record, adopted: Option<String>, context: &mut Context) -> Option<String> {
    let identity = match (addon.get("spec.clusterName"), addon.get("spec.clusterRef"), adopted) {
        (Some(name), None, _) => Identity::Name(name.text()?),
        (None, Some(reference), _) => referred(&reference, addon, context)?,
        (None, None, Some(name)) => Identity::Name(name),
        _ => {
            addon.error("must have one of `spec.clusterName` and `spec.clusterRef`", "an add-on is on one cluster");
            return None;
        }
    };
    let setting = |name: &str| annotation(addon, name).or_else(|| context.inherited(addon, &format!("{PREFIX}{name}")));
    let written = [setting("region"), setting("default-region")].map(|field| field?.text());
    // Where the add-on is counts for more than where a new one would go.
    let observed = |key: &str| addon.peek(&format!("status.ackResourceMetadata.{key}")).map(str::to_owned);
    let region = observed("region").into_iter().chain(written.into_iter().flatten()).find(|it| !it.is_empty());
    let roles = [setting("owner-account-id"), setting("team-id")];
    for field in roles.iter().flatten() {
        field.note("is not carried over: ACK's ConfigMap has its role", "set that role in the Cluster's `eks.roleARN`");
    }
    if let Some(field) = setting("endpoint-url") {
        field.note("is not carried over", "set AWS_ENDPOINT_URL where Fitout runs");
    }
    let account = observed("ownerAccountID").or_else(|| roles.iter().flatten().find_map(Field::text));
    Some(context.clusters.name(identity, Whereabouts { region, account }, addon))
}

fn referred(field: &Field, addon: &Record, context: &Context) -> Option<Identity> {
    let reference = Reference::read(field, addon)?;
    if let Some(cluster) = context.find(EKS, "Cluster", &reference) {
        cluster
            .note(format!("stays with ACK: only the name of {} is used", cluster.title()), "Fitout creates no cluster");
        return cluster.required("spec.name", "prod")?.text().map(Identity::Name);
    }
    let hint = "push to a hub's namespace that has that Cluster, or give it too so that its name is written out";
    field.remark("becomes `eks.ref`, which only a hub follows", hint);
    Some(Identity::Reference(reference.namespace, reference.name))
}

impl Clusters {
    /// Names the Addons that got a region or an account from another, which may be on a cluster of the same name.
    pub(super) fn notes(&self) -> Vec<Diagnostic> {
        let note = |(addon, identity, index, own): &(Record, Identity, usize, Whereabouts)| {
            let (known, _) = self.known.get(identity)?.iter().find(|(_, it)| it == index)?;
            let (what, key, taken) = match (&known.region, &known.account) {
                (Some(region), _) if own.region.is_none() => ("region", "region", region.as_str()),
                (_, Some(_)) if own.account.is_none() => ("account", "owner-account-id", "another Addon's account"),
                _ => return None,
            };
            let cluster = &self.documents.get(*index)?.name;
            let message =
                format!("{} names no {what}, and is taken to be on the Cluster `{cluster}` in {taken}", addon.title());
            let hint = format!("if it is on another of that name, annotate it with `{PREFIX}{key}`, and import again");
            Some(Diagnostic::new(message).at(addon.place()).hint(hint))
        };
        self.claims.iter().filter_map(note).collect()
    }

    /// An add-on that says less of its cluster's place than another is taken to be in the same place.
    fn name(&mut self, identity: Identity, place: Whereabouts, addon: &Record) -> String {
        let fits = |a: &Option<String>, b: &Option<String>| a.is_none() || b.is_none() || a == b;
        let alike = self.known.entry(identity.clone()).or_default();
        let same =
            alike.iter_mut().find(|(it, _)| fits(&it.region, &place.region) && fits(&it.account, &place.account));
        let claimed = same.as_ref().map_or(self.documents.len(), |(_, index)| *index);
        self.claims.push((addon.clone(), identity.clone(), claimed, place.clone()));
        if let Some((known, index)) = same {
            self.documents[*index].set("eks.region", place.region.clone());
            known.region = known.region.take().or(place.region);
            known.account = known.account.take().or(place.account);
            return self.documents[*index].name.clone();
        }
        let (name, eks) = match &identity {
            Identity::Name(name) => (name, json!({"name": name})),
            Identity::Reference(_, name) => (name, json!({"ref": {"from": {"name": name}}})),
        };
        let name = self.names.claim(name, place.region.as_deref().unwrap_or(addon.id().0));
        let origin = addon.get("spec.clusterName").map_or_else(|| addon.place(), |field| field.place());
        let mut document = Document::new(Kind::Cluster, &name, origin);
        document.set("eks", eks);
        document.set("eks.region", place.region.clone());
        alike.push((place, self.documents.len()));
        self.documents.push(document);
        name
    }
}
