//! One add-on, from all the objects that describe it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::configs::Configs;
use super::fleet::Fleet;
use super::targets::{Choice, Targets};
use super::template::Template;
use super::variables::{Meaning, Variables};
use super::{ADDON, AGENT_NAMESPACE, Definition, Hub, placement};
use crate::document::Kind;
use crate::import::{Document, Record, selector};
use crate::selector::{Operator, Selector};
use crate::site::NAME_LABEL;

pub(super) fn read(
    name: &str,
    definition: &Definition,
    hub: &Hub,
    fleet: &mut Fleet,
    configs: &mut Configs,
) -> Option<Document> {
    let record = definition.management.or(definition.installed.values().next().copied())?;
    let mut targets = Targets::read(definition, hub, fleet, configs);
    let template = pick_template(record, &mut targets).or_else(|| only_template(name, hub));
    let template = template.and_then(|it| hub.find(ADDON, "AddOnTemplate", "", &it)).map(Template::read);

    let mut document = Document::new(Kind::Addon, name, record.place());
    definition.management.inspect(|record| describe(&mut document, record));
    place(&mut document, definition, &targets, template.is_some());
    let is_hosted = is_hosted(definition, fleet);
    document.set("hosted", (template.is_some() && fleet.has_hosted && !is_hosted).then_some(false));
    // As OCM's work agent does.
    document.set("resolveConflicts", "Overwrite");
    let mut document = document.escaped();

    let mut site = Site { record, targets: &targets, fleet, configs };
    document.set("configRef", site.config().map(|it| it.to_string()));
    let home = template.as_ref().and_then(Template::namespace).unwrap_or(AGENT_NAMESPACE).to_owned();
    let namespace = site.namespace(definition, &home, template.is_some());
    document.set("namespace", namespace.as_ref().map_or(home.clone(), Meaning::to_string));
    let Some(template) = template else {
        record.remark(
            format!("names no AddOnTemplate, so `{name}` is disabled: its manifests are inside its manager"),
            "give it the manager's chart as its `source`, and enable it",
        );
        document.set("source.chart.path", format!("charts/{name}"));
        document.set("enabled", false);
        return Some(document);
    };
    let in_use = std::iter::once(&targets.usual).chain(targets.clusters.values());
    let variables = Variables {
        in_use: in_use.map(|choice| choice.config.as_deref()).collect(),
        namespace: namespace.clone().unwrap_or(Meaning::Text(home)),
        configs,
    };
    template.write(&mut document, namespace.is_some(), variables);
    Some(document)
}

fn describe(document: &mut Document, record: &Record) {
    document.labels = record.own_labels();
    // It says which of OCM's controllers installs the add-on.
    record.annotation(&format!("{ADDON}/lifecycle")).inspect(|it| it.take());
    for (from, to) in [("displayName", "fitout.dev/display-name"), ("description", "kubernetes.io/description")] {
        let text = record.get("spec.addOnMeta").and_then(|it| it.text_at(from));
        document.annotations.extend(text.filter(|it| !it.is_empty()).map(|text| (to.to_owned(), text)));
    }
}

/// An Addon has one source, so this is the template that most clusters have, and the others lose the add-on.
fn pick_template(record: &Record, targets: &mut Targets) -> Option<String> {
    let mut counts = BTreeMap::from([(targets.usual.template.clone(), 0_usize)]);
    targets.clusters.values().for_each(|choice| *counts.entry(choice.template.clone()).or_default() += 1);
    let (most, _) = counts.into_iter().max_by_key(|(name, count)| (*count, *name == targets.usual.template))?;
    let others = targets.clusters.extract_if(.., |_, choice| choice.template != most);
    let others: Vec<_> = others.map(|(cluster, _)| cluster).collect();
    if let Some(first) = others.first() {
        let more = if others.len() > 1 { format!(" and {} more", others.len() - 1) } else { String::new() };
        record.remark(
            format!("has another template on {first}{more} than on the rest, so the Addon is not for those clusters"),
            "give all one template, and import again; or take their names out of its `clusters`",
        );
        let rest = selector::of(NAME_LABEL, Operator::NotIn, others);
        targets.selectors = targets.selectors.drain(..).map(|it| selector::both(it, &rest)).collect();
    }
    most
}

/// For an add-on that names no template: the one that names it, if just one does.
fn only_template(addon: &str, hub: &Hub) -> Option<String> {
    let mut all = hub.all(ADDON, "AddOnTemplate").filter(|template| template.peek("spec.addonName") == Some(addon));
    all.next().filter(|_| all.next().is_none()).map(|template| template.id().1.to_owned())
}

/// Writes `clusters`.
fn place(document: &mut Document, definition: &Definition, targets: &Targets, has_source: bool) {
    let mut overrides = Vec::new();
    let selector = match &targets.selectors[..] {
        all if all.contains(&Selector::default()) => Selector::default(),
        [only] => only.clone(),
        // A selector has no "or", but overrides add up.
        several @ [_, _, ..] if has_source => {
            overrides.push(json!({"selector": {}, "enabled": false}));
            overrides.extend(several.iter().map(|selector| json!({"selector": selector, "enabled": true})));
            Selector::default()
        }
        _ => placement::by_name(targets.clusters.keys().cloned().collect()),
    };
    // A template reads no values, so there they are left over.
    for (cluster, record) in definition.installed.iter().filter(|_| !has_source) {
        if let Some(values) = record.annotation(&format!("{ADDON}/values")).and_then(|it| it.values()) {
            overrides.push(json!({"selector": {"matchLabels": {NAME_LABEL: cluster}}, "values": values}));
        }
    }
    // Even an empty one means every cluster, where none would mean the hub's own.
    document.spec.insert("clusters".to_owned(), json!({}));
    document.set("clusters.selector", json!(selector));
    document.set("clusters.overrides", overrides);
    document.set("clusters.prune", targets.prunes.then_some(true));
    if let Some((rollout, strategy)) = &targets.rollout {
        document.set_from("clusters.rollout", Value::from(rollout.clone()), strategy);
    }
}

/// In OCM each add-on asks to be hosted, and in Fitout a cluster asks for all.
fn is_hosted(definition: &Definition, fleet: &Fleet) -> bool {
    let mut is_hosted = false;
    for (cluster, record) in &definition.installed {
        let Some(field) = record.annotation(&format!("{ADDON}/hosting-cluster-name")) else { continue };
        is_hosted = true;
        if !field.text().is_some_and(|host| fleet.is_hosted_on(cluster, &host)) {
            field.note("is not carried over", format!("give the Cluster {cluster} the annotations of hosted mode"));
        }
    }
    is_hosted
}

/// The settings of one add-on that may differ between its clusters.
struct Site<'a> {
    record: &'a Record,
    targets: &'a Targets,
    fleet: &'a mut Fleet,
    configs: &'a mut Configs,
}

impl Site<'_> {
    fn config(&mut self) -> Option<Meaning> {
        let names = self.each(|_, choice| choice.config.clone());
        let origin = self.record.place();
        self.varying("config", names, |configs| configs.blank(origin.clone()))
    }

    /// `None` if the manifests keep their own everywhere. `home` is the one that they have.
    fn namespace(&mut self, definition: &Definition, home: &str, has_template: bool) -> Option<Meaning> {
        let names = self.each(|cluster, choice| {
            let own = cluster.and_then(|it| definition.installed.get(it)?.get("spec.installNamespace"));
            let own = own.and_then(|field| Some((field.text().filter(|it| !it.is_empty())?, field)));
            if let Some((_, field)) = own.as_ref().filter(|(name, _)| has_template && name != AGENT_NAMESPACE) {
                field.note("is not carried over", "OCM installs a template by `agentInstallNamespace` alone");
            }
            let configured = choice.config.as_ref().and_then(|it| self.configs.install_namespace(it));
            configured.map(str::to_owned).or(own.filter(|_| !has_template).map(|(name, _)| name))
        });
        self.varying("namespace", names, |_| home.to_owned())
    }

    fn each(&self, setting: impl Fn(Option<&str>, &Choice) -> Option<String>) -> Settings {
        let clusters = self.targets.clusters.iter().map(|(name, choice)| (name.clone(), setting(Some(name), choice)));
        Settings { usual: setting(None, &self.targets.usual), clusters: clusters.collect() }
    }

    /// The setting itself if it is the same everywhere, or else a variable that each Cluster may set.
    fn varying(&mut self, what: &str, all: Settings, mut unset: impl FnMut(&mut Configs) -> String) -> Option<Meaning> {
        let distinct: BTreeSet<_> = all.clusters.values().chain([&all.usual]).collect();
        if distinct.len() == 1 {
            return all.usual.map(Meaning::Text);
        }
        let variable = format!("{what}-{}", self.record.id().1);
        let usual = all.usual.unwrap_or_else(|| unset(self.configs));
        self.configs.set_default(&variable, &usual, self.record.place());
        for (cluster, value) in all.clusters {
            let value = value.unwrap_or_else(|| unset(self.configs));
            if value != usual {
                self.fleet.set_variable(&cluster, &variable, &value);
            }
        }
        self.record.remark(
            format!("has a {what} that differs between clusters, so their `vars` name it in `{variable}`"),
            format!("a Cluster without that variable gets `{usual}`"),
        );
        Some(Meaning::Variable(format!("vars.{variable}")))
    }
}

struct Settings {
    usual: Option<String>,
    clusters: BTreeMap<String, Option<String>>,
}
