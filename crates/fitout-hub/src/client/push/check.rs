//! Binding the Addons to the clusters that they will reach, to find now what the hub would find later.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use fitout_core::addon::AddonName;
use fitout_core::diagnostic::Diagnostic;
use fitout_core::document::{self, Document};
use fitout_core::graph::{Graph, Profile};
use fitout_core::json::Lenient;
use fitout_core::lock::request_of;
use fitout_core::patch::Body;
use fitout_core::selector::Selector;
use fitout_core::site::{Cluster, other_names};
use fitout_core::source::Content;
use fitout_engine::assumed_kubernetes;
use fitout_engine::load::{Documents, Input};
use serde_json::Value;

use super::files::Role;
use super::{Destination, Item};
use crate::client::{as_document, part};

/// What an Addon comes to on the clusters that are known.
#[derive(Default)]
pub(super) struct Uses {
    pub paths: BTreeSet<(Role, PathBuf)>,
    pub entries: BTreeSet<AddonName>,
    /// As in the lock file.
    pub requests: BTreeSet<String>,
}

/// Files may have two Addons of one name for different clusters, but a namespace cannot.
pub(super) fn repeated_names(documents: &Documents) -> Vec<Diagnostic> {
    let mut places = BTreeMap::new();
    let repeated = documents.templates().filter_map(|template| {
        let place = template.written.place("metadata.name");
        let first = places.insert(&template.name, place.clone())?;
        let problem = Diagnostic::new(format!("there is already an add-on named `{}`, at {first}", template.name));
        Some(
            problem
                .at(place)
                .hint("a hub holds one Addon of a name: rename one, or join them with `clusters.overrides`"),
        )
    });
    repeated.collect()
}

/// Adds the hub's Clusters and configs to those of the files, which get the fields that others have set there.
pub(super) fn learn<'a>(documents: &mut Documents, settings: impl Iterator<Item = &'a Value>) {
    fn merge<T>(known: &mut BTreeMap<String, Document<T>>, mut live: Document<T>) {
        if let Some(own) = known.remove(&live.name) {
            live.written = own.written;
        }
        known.insert(live.name.clone(), live);
    }
    for object in settings {
        let title = format!("<{} {} on the hub>", object["kind"].text(), object["metadata"]["name"].text());
        let contents = document::read(&title, &as_document(object));
        contents.clusters.into_iter().for_each(|cluster| merge(&mut documents.clusters, cluster));
        contents.configs.into_iter().for_each(|config| merge(&mut documents.configs, config));
    }
}

enum Reach<'a> {
    Named(&'a str),
    Selected(Selector),
}

impl<'a> Reach<'a> {
    fn of(spec: &'a Value, own: Option<&'a str>) -> Self {
        match spec["clusterName"].as_str().or(spec["clusterRef"]["from"]["name"].as_str()) {
            Some(name) => Self::Named(name),
            None if spec["clusters"].is_null() => Self::Named(own.unwrap_or_default()),
            None => Self::Selected(part(&spec["clusters"]["selector"])),
        }
    }

    fn covers(&self, cluster: &Document<Cluster>, own: Option<&str>) -> bool {
        match self {
            Self::Named(name) => *name == cluster.name,
            Self::Selected(selector) => Some(cluster.name.as_str()) != own && cluster.is_selected_by(selector),
        }
    }
}

/// `addons` are those of `documents`, in their order.
pub(super) fn bind(
    documents: &Documents,
    addons: &[Item],
    to: &Destination,
    notes: &mut Vec<String>,
) -> Result<BTreeMap<AddonName, Uses>, Vec<Diagnostic>> {
    let own = to.own_cluster();
    let reaches = documents.templates().zip(addons).map(|(it, item)| (&it.name, Reach::of(&item.body["spec"], own)));
    let reaches: BTreeMap<_, _> = reaches.collect();
    let (mut uses, mut problems) = (BTreeMap::<_, Uses>::new(), Vec::new());
    for (template, item) in documents.templates().zip(addons).filter(|_| to.holdings.is_some()) {
        let reached = || documents.clusters.values().filter(|cluster| reaches[&template.name].covers(cluster, own));
        for (index, stage) in item.body["spec"]["clusters"]["rollout"]["stages"].items().iter().enumerate() {
            let selector: Selector = part(&stage["selector"]);
            if reached().next().is_some() && !reached().any(|cluster| cluster.is_selected_by(&selector)) {
                let place = item.written.place(&format!("spec.clusters.rollout.stages.{index}.selector"));
                let name = stage["name"].as_str().map_or_else(|| selector.to_string(), str::to_owned);
                notes.push(format!("{place}: the stage `{name}` has no cluster, so it holds nothing back"));
            }
        }
        match &reaches[&template.name] {
            reach if documents.clusters.values().any(|cluster| reach.covers(cluster, own)) => {}
            Reach::Selected(_) => notes.push(format!("{}: no Cluster in {} matches it yet", item.name(), to.namespace)),
            Reach::Named(name) => problems.push(
                Diagnostic::new(format!("there is no Cluster named `{name}` in the namespace {}", to.namespace))
                    .at(item.body["spec"]
                        .get("clusterName")
                        .map_or(item.place(), |_| item.written.place("spec.clusterName")))
                    .hint(other_names(name, documents.clusters.keys(), "register it with `fitout cluster add`")),
            ),
        }
    }
    for cluster in documents.clusters.values() {
        let is_reached = |name: &AddonName| reaches.get(name).is_some_and(|reach| reach.covers(cluster, own));
        if !reaches.keys().any(|name| is_reached(name)) {
            continue;
        }
        if let Some(config) = cluster.spec.config_ref.as_ref().filter(|name| !documents.configs.contains_key(*name)) {
            let hint = other_names(config, documents.configs.keys(), "add a document of `kind: DeploymentConfig`");
            let problem = Diagnostic::new(format!("there is no DeploymentConfig named `{config}`")).hint(hint);
            problems.push(problem.at(cluster.written.place("spec.configRef")));
        }
        let status =
            to.holdings.and_then(|it| it.of(crate::api::Kind::Cluster).get(&cluster.name)).map(|it| &it["status"]);
        let version = status.and_then(|status| status["version"].text().parse().ok());
        let mut loaded = documents.bind(Some(cluster), &version.unwrap_or_else(assumed_kubernetes));
        loaded.inputs.retain(|input| is_reached(input.declared.addon.name()));
        problems.extend(loaded.failures.into_iter().filter(|(name, _)| is_reached(name)).flat_map(|(_, found)| found));
        problems.extend(cycles(&loaded.inputs));
        loaded.inputs.iter().for_each(|input| uses.entry(input.declared.addon.name().clone()).or_default().add(input));
    }
    if problems.is_empty() { Ok(uses) } else { Err(problems) }
}

/// An unmet requirement is no error here, since the cluster may have what meets it.
fn cycles(inputs: &[Input]) -> Vec<Diagnostic> {
    let profiles: Vec<_> = inputs.iter().map(|input| Profile::new(&input.declared.addon, None)).collect();
    let cycles = Graph::resolve(&profiles, &[], None).1.into_iter().filter(|unmet| unmet.is_cycle);
    let placed = cycles.map(|unmet| {
        let input = inputs.iter().find(|input| *input.declared.addon.name() == unmet.addon);
        unmet.problem.at(input.map(|input| input.declared.place(&format!("spec.requires.{}", unmet.entry))))
    });
    placed.collect()
}

impl Uses {
    fn add(&mut self, input: &Input) {
        let spec = &input.declared.addon.spec;
        let source = spec.source.local_path();
        self.paths.extend(source.map(|path| (Role::Source, path.clone())));
        self.paths.extend(spec.values_files.iter().map(|path| (Role::Values, path.clone())));
        self.paths.extend(spec.patches.iter().filter_map(|patch| match &patch.body {
            Body::Path(path) => Some((Role::Patch, path.clone())),
            Body::Patch(_) => None,
        }));
        self.requests.extend(request_of(&spec.source));
        if let Content::Catalog { name, .. } = &spec.source.content {
            self.entries.insert(name.clone());
        }
    }
}
