//! `fitout push`: from documents and the files that they name to objects that need nothing else.

mod catalog;
mod check;
mod files;
mod rehearse;
mod send;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use fitout_core::diagnostic::{Diagnostic, Place};
use fitout_core::digest::Digest;
use fitout_core::document::{self, Placement, Template, Written};
use fitout_core::fleet::{HUB_NAMESPACE, OWN_CLUSTER};
use fitout_core::lock::{AddonPins, Lock};
use fitout_core::selector::Labels;
use fitout_engine::Workshop;
use fitout_engine::load::Documents;
use serde_json::{Value, json};

use self::files::Packer;
pub use self::rehearse::{Action, Change, Rehearsal};
use super::{Holdings, STACK, name_of};
use crate::Error;
use crate::api::Kind;
use crate::blobs::Shelf;

#[derive(Clone, Debug, Default)]
pub struct PushOptions {
    pub stack: Option<String>,
    /// Remove the stack's objects that have left the files.
    pub prune: bool,
    /// Take add-ons from the command line, and from other stacks.
    pub take_over: bool,
    /// For the Addons that name no cluster.
    pub target: Option<Target>,
    pub lock_file: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub enum Target {
    Cluster(String),
    Selector(Labels),
}

/// All that a push sends.
pub struct Parcel {
    namespace: String,
    /// In the order in which they are written.
    items: Vec<Item>,
    pub(super) archives: BTreeMap<Digest, Vec<u8>>,
    pub notes: Vec<String>,
}

struct Item {
    kind: Kind,
    body: Value,
    written: Written,
}

/// Where the objects are going.
struct Destination<'a> {
    namespace: &'a str,
    options: &'a PushOptions,
    /// What is there. Absent if they are only printed.
    holdings: Option<&'a Holdings>,
    /// Whether the files themselves have Cluster documents.
    has_clusters: bool,
}

impl Item {
    fn name(&self) -> &str {
        name_of(&self.body)
    }

    fn place(&self) -> Place {
        self.written.place("metadata.name")
    }
}

impl Parcel {
    /// The namespace that `-n` or else the documents name.
    pub fn namespace(documents: &Documents, given: Option<&str>) -> Result<String, Error> {
        if !documents.problems.is_empty() {
            return Err(invalid(documents.problems.clone()));
        }
        let addons = documents.templates().map(|it| &it.written);
        let all = addons.chain(documents.configs.values().map(|it| &it.written));
        let mut chosen = given.map(str::to_owned);
        for written in all.chain(documents.clusters.values().map(|it| &it.written)) {
            let Some(own) = written.namespace() else { continue };
            let chosen = chosen.get_or_insert_with(|| own.to_owned());
            if chosen != own || !fitout_core::addon::is_dns_label(own) {
                let problem =
                    Diagnostic::new(format!("it cannot go to the namespace `{own}`, in a push to `{chosen}`"));
                let hint = "leave out `metadata.namespace`; an add-on is installed in its `spec.namespace`";
                return Err(problem.at(written.place("metadata.namespace")).hint(hint).into());
            }
        }
        Ok(chosen.unwrap_or_else(|| HUB_NAMESPACE.to_owned()))
    }

    /// For printing: no hub is asked, and nothing is decrypted.
    pub async fn offline(
        workshop: &Workshop,
        documents: &Documents,
        namespace: &str,
        options: &PushOptions,
    ) -> Result<Self, Error> {
        let to = Destination { namespace, options, holdings: None, has_clusters: !documents.clusters.is_empty() };
        Self::build(workshop, documents, to.settings(documents), &to).await
    }

    /// The archives come first, and the Addons last.
    pub fn objects(&self) -> Vec<Value> {
        let secrets = self.archives.values().flat_map(|bytes| Shelf::Files.secrets(bytes, &Labels::new()));
        let secrets = secrets.map(|mut secret| {
            secret.metadata.namespace = Some(self.namespace.clone());
            json!(secret)
        });
        secrets.chain(self.items.iter().map(|item| item.body.clone())).collect()
    }

    async fn build(
        workshop: &Workshop,
        documents: &Documents,
        mut items: Vec<Item>,
        to: &Destination<'_>,
    ) -> Result<Self, Error> {
        let lock = read_lock(to.options)?;
        let mut problems = check::repeated_names(documents);
        let addons = documents.templates().map(|template| to.addon(template, &lock));
        let mut addons: Vec<_> = addons.filter_map(|addon| addon.map_err(|it| problems.push(it)).ok()).collect();
        if !problems.is_empty() {
            return Err(invalid(problems));
        }
        let mut notes = Vec::new();
        let uses = check::bind(documents, &addons, to, &mut notes).map_err(invalid)?;
        let offers = catalog::offers(workshop, documents, &addons, &uses, &lock, to).await?;
        let mut entries = catalog::items(&offers, to);

        let mut packer = Packer::new(workshop, to.holdings.is_some());
        for (item, offer) in entries.iter().zip(&offers) {
            packer.want(item, &offer.base, offer.shelf.root.as_deref(), &BTreeSet::new());
        }
        for (item, (template, base)) in addons.iter().zip(documents.addons()) {
            packer.want(item, base, None, &uses.get(&template.name).map(|it| it.paths.clone()).unwrap_or_default());
        }
        let archives = packer.pack(entries.iter_mut().chain(&mut addons), &mut notes).await?;
        addons.iter_mut().for_each(|addon| shield_nulls(&mut addon.body["spec"]));
        items.extend(entries.into_iter().chain(addons));
        if items.is_empty() {
            let hint = "push takes documents of the kinds Addon, AddonVersion, Cluster and DeploymentConfig";
            return Err(Diagnostic::new("there is nothing to push").hint(hint).into());
        }
        Ok(Self { namespace: to.namespace.to_owned(), items, archives, notes })
    }
}

impl Destination<'_> {
    fn item(&self, kind: Kind, read_as: document::Kind, written: &Written) -> Item {
        let mut body = written.to_object(read_as);
        body["metadata"]["namespace"] = self.namespace.into();
        let mut item = Item { kind, body, written: written.clone() };
        self.mark(&mut item);
        item
    }

    /// What several stacks share stays with the first.
    fn mark(&self, item: &mut Item) {
        let live = self.holdings.and_then(|holdings| holdings.of(item.kind).get(item.name()));
        let kept = live.and_then(|live| super::annotation(live, STACK)).filter(|_| !self.options.take_over);
        if let Some(stack) = kept.or(self.options.stack.as_deref()) {
            let annotations = &mut item.body["metadata"]["annotations"];
            *annotations = annotations.as_object().cloned().unwrap_or_default().into();
            annotations[STACK] = stack.into();
        }
    }

    fn settings(&self, documents: &Documents) -> Vec<Item> {
        let config = |written| self.item(Kind::DeploymentConfig, document::Kind::DeploymentConfig, written);
        let cluster = |written| self.item(Kind::Cluster, document::Kind::Cluster, written);
        let configs = documents.configs.values().map(|it| config(&it.written));
        configs.chain(documents.clusters.values().map(|it| cluster(&it.written))).collect()
    }

    fn addon(&self, template: &Template, lock: &Lock) -> Result<Item, Diagnostic> {
        let (name, mut item) = (&template.name, self.item(Kind::Addon, document::Kind::Addon, &template.written));
        let place = item.place();
        let spec = &mut item.body["spec"];
        match (&self.options.target, template.placement()) {
            (_, Placement::Name | Placement::Selector) => {}
            (Some(Target::Cluster(cluster)), _) if Some(cluster.as_str()) == self.own_cluster() => {}
            (Some(Target::Cluster(cluster)), _) => spec["clusterName"] = cluster.as_str().into(),
            (Some(Target::Selector(labels)), _) => spec["clusters"] = json!({"selector": {"matchLabels": labels}}),
            (None, _) if self.has_clusters => spec["clusters"] = json!({}),
            (None, _) if self.own_cluster().is_some() => {}
            (None, _) => {
                let message = format!("{name} names no cluster, and only {HUB_NAMESPACE} may use the hub's own");
                let hint = "pass --cluster or --selector, or give it `clusters: {}` for every Cluster of the namespace";
                return Err(Diagnostic::new(message).at(place).hint(hint));
            }
        }
        if self.options.take_over {
            spec["takeOver"] = true.into();
        }
        let pins = pins_of(lock, name.as_str());
        if pins != AddonPins::default() {
            spec["pins"] = json!(pins);
        }
        Ok(item)
    }

    fn own_cluster(&self) -> Option<&'static str> {
        (self.namespace == HUB_NAMESPACE).then_some(OWN_CLUSTER)
    }
}

fn pins_of(lock: &Lock, addon: &str) -> AddonPins {
    let clusters =
        lock.clusters.iter().filter_map(|(name, pins)| Some((name.clone(), pins.addons.get(addon)?.clone())));
    AddonPins { default: lock.plain.addons.get(addon).cloned(), clusters: clusters.collect() }
}

fn read_lock(options: &PushOptions) -> Result<Lock, Error> {
    match options.lock_file.as_ref().filter(|file| file.exists()) {
        Some(file) => document::read_lock(&file.display().to_string(), &fs_err::read(file)?).map_err(invalid),
        None => Ok(Lock::default()),
    }
}

/// A null takes away a chart's default, but `kubectl apply` and merge patches drop it. In a string it is safe.
fn shield_nulls(spec: &mut Value) {
    fn has_null(value: &Value) -> bool {
        match value {
            Value::Object(fields) => fields.values().any(has_null),
            Value::Array(items) => items.iter().any(has_null),
            other => other.is_null(),
        }
    }
    let Some(fields) = spec.as_object_mut() else { return };
    for key in ["values", "configurationValues"] {
        if let Some(values) = fields.get(key).filter(|values| has_null(values)).map(Value::to_string) {
            fields.remove(key);
            fields.insert("configurationValues".to_owned(), values.into());
        }
    }
}

fn invalid(problems: Vec<Diagnostic>) -> Error {
    let mut seen = BTreeSet::new();
    fitout_engine::Error::Invalid(problems.into_iter().filter(|problem| seen.insert(problem.clone())).collect()).into()
}
