//! The reader of a `DeploymentConfig`'s spec.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::str::FromStr;

use super::field::{Field, boolean, checked, list, parsed, text, word};
use super::record::record;
use super::{names, site};
use crate::config::images::{Image, Registry};
use crate::config::{
    Config, ContainerResources, Proxy, PullPolicy, PullSecret, Quantity, Requirements, Resources, TaintEffect,
    Toleration, TolerationOperator,
};

pub(super) fn spec(field: &Field) -> Option<Config> {
    const POLICIES: [(&str, PullPolicy); 3] =
        [("Always", PullPolicy::Always), ("IfNotPresent", PullPolicy::IfNotPresent), ("Never", PullPolicy::Never)];
    record(field, "{registries: [{source: docker.io, mirror: registry.example.com/docker}]}", |fields| {
        Some(Config {
            install_namespace: fields.optional("installNamespace", names::namespace),
            node_selector: fields.optional("nodeSelector", names::labels),
            node_selector_on_daemon_sets: fields.optional("nodeSelectorOnDaemonSets", boolean),
            tolerations: fields.optional("tolerations", list(toleration)),
            registries: fields.optional("registries", registries),
            image_overrides: fields.optional("imageOverrides", image_overrides),
            image_pull_policy: fields.optional("imagePullPolicy", |field| word(field, &POLICIES)),
            image_pull_secret: fields.optional("imagePullSecret", pull_secret),
            proxy: fields.optional("proxy", proxy),
            resources: fields.optional("resources", resources),
            vars: fields.optional("vars", site::vars).unwrap_or_default(),
        })
    })
}

fn is_empty(field: &Field) -> bool {
    field.node.text() == Some("")
}

/// As `parsed`, for a type in which the empty string means something.
fn parsed_or_empty<T: FromStr<Err: Display>>(field: &Field) -> Option<T> {
    if is_empty(field) { "".parse().ok() } else { parsed(field) }
}

/// In Kubernetes an empty string is the same as none.
fn unless_empty<T>(read: impl Fn(&Field) -> Option<T>) -> impl Fn(&Field) -> Option<T> {
    move |field| if is_empty(field) { None } else { read(field) }
}

fn toleration(field: &Field) -> Option<Toleration> {
    const OPERATORS: [(&str, TolerationOperator); 2] =
        [("Equal", TolerationOperator::Equal), ("Exists", TolerationOperator::Exists)];
    const EFFECTS: [(&str, TaintEffect); 3] = [
        ("NoSchedule", TaintEffect::NoSchedule),
        ("PreferNoSchedule", TaintEffect::PreferNoSchedule),
        ("NoExecute", TaintEffect::NoExecute),
    ];
    let seconds = |field: &Field| text(field)?.parse().ok().or_else(|| field.mismatch("a whole number", "like `300`"));
    let toleration = record(field, "{key: dedicated, value: infra, effect: NoSchedule}", |fields| {
        Some(Toleration {
            key: fields.optional("key", unless_empty(names::label_key)),
            operator: fields.optional("operator", unless_empty(|field| word(field, &OPERATORS))),
            value: fields.optional("value", unless_empty(names::label_value)),
            effect: fields.optional("effect", unless_empty(|field| word(field, &EFFECTS))),
            toleration_seconds: fields.optional("tolerationSeconds", seconds),
        })
    })?;
    // By what is written, so that a field with an error of its own is not reported twice.
    let written = |key| field.node.get(key).and_then(|node| node.text()).filter(|text| !text.is_empty());
    match (written("key"), written("operator"), written("value")) {
        (None, None | Some("Equal"), _) => {
            field.fail("has no `key`", "name the taint, or tolerate every one with `operator: Exists`")
        }
        (_, Some("Exists"), Some(_)) => field.fail("has both `operator: Exists` and a `value`", "remove one of them"),
        _ if toleration.toleration_seconds.is_some() && written("effect") != Some("NoExecute") => {
            field.fail("has `tolerationSeconds`, which only evictions heed", "add `effect: NoExecute`")
        }
        _ => Some(toleration),
    }
}

fn registries(field: &Field) -> Option<Vec<Registry>> {
    let registries = list(registry)(field)?;
    let mut seen = HashMap::new();
    for (index, (registry, node)) in registries.iter().zip(field.node.items().unwrap_or_default()).enumerate() {
        if let Some(line) = seen.insert(registry.source.canonical(), node.at.line) {
            let hint = format!("the rule on line {line} is for the same images: keep one");
            field.child(index, node.at, node).fail::<()>("repeats a source", hint);
        }
    }
    Some(registries)
}

fn registry(field: &Field) -> Option<Registry> {
    record(field, "{source: quay.io, mirror: registry.example.com/quay}", |fields| {
        let source = fields.optional("source", parsed_or_empty);
        let mirror = fields.required("mirror", "registry.example.com/quay", parsed);
        Some(Registry { source: source.or_else(|| (!fields.has("source")).then(Default::default))?, mirror: mirror? })
    })
}

fn image_overrides(field: &Field) -> Option<BTreeMap<Image, Image>> {
    let mut seen = HashMap::new();
    let entries = field.entries("write it like `{coredns/coredns: 'registry.example.com/coredns:1.13.1'}`")?;
    let overrides = entries.iter().map(|entry| {
        let key = &*entry.key.text;
        let complain = |problem: &str, hint: String| {
            field.notes.report(entry.at, format!("the key `{key}` in {} {problem}", field.subject()), hint);
        };
        let image = key.parse::<Image>().map_err(|rule| complain("is not valid", rule.to_string())).ok();
        let earlier = image.as_ref().and_then(|image| seen.insert(image.canonical(), key));
        if let Some(earlier) = earlier.filter(|earlier| *earlier != key) {
            complain("repeats an image", format!("`{earlier}` is the same one: keep one"));
        }
        image.zip(parsed(&field.child(key, entry.at, &entry.value)))
    });
    overrides.collect::<Vec<_>>().into_iter().collect()
}

fn pull_secret(field: &Field) -> Option<PullSecret> {
    if field.node.text().is_some() {
        return names::object_name(field).map(PullSecret::Name);
    }
    record(field, "{name: mirror-login, namespace: fitout-system}", |fields| {
        let name = fields.required("name", "mirror-login", names::object_name);
        Some(PullSecret::Placed { namespace: fields.optional("namespace", names::namespace), name: name? })
    })
}

fn proxy(field: &Field) -> Option<Proxy> {
    let is_list = |text: &str| text.split(',').all(|entry| !entry.trim().contains(|c: char| c.is_whitespace()));
    let no_proxy = |field: &Field| match field.node.text() {
        Some("") => Some(String::new()),
        Some(_) => checked(field, is_list, "put commas between the entries"),
        None => field.mismatch("a string", "write one line, like `.svc,.cluster.local,10.96.0.0/12`"),
    };
    record(field, "{httpsProxy: 'http://proxy.example.com:3128', noProxy: '.svc,10.96.0.0/12'}", |fields| {
        Some(Proxy {
            http_proxy: fields.optional("httpProxy", parsed_or_empty),
            https_proxy: fields.optional("httpsProxy", parsed_or_empty),
            no_proxy: fields.optional("noProxy", no_proxy),
            ca_bundle: fields.optional("caBundle", parsed_or_empty),
        })
    })
}

fn resources(field: &Field) -> Option<Resources> {
    match field.node.items() {
        Some(_) => list(container_resources)(field).map(Resources::Each),
        None => requirements(field).map(Resources::All),
    }
}

fn container_resources(field: &Field) -> Option<ContainerResources> {
    record(field, "{containerID: 'deployments:web:*', resources: {limits: {memory: 1Gi}}}", |fields| {
        let container_id = fields.required("containerID", "'deployments:web:*'", parsed);
        let resources = fields.required("resources", "{limits: {memory: 1Gi}}", requirements);
        Some(ContainerResources { container_id: container_id?, resources: resources? })
    })
}

fn requirements(field: &Field) -> Option<Requirements> {
    let requirements = record(field, "{requests: {cpu: 100m}, limits: {memory: 1Gi}}", |fields| {
        let requests = fields.optional("requests", quantities).unwrap_or_default();
        let limits = fields.optional("limits", quantities).unwrap_or_default();
        fields.require_any("add one, like `limits: {memory: 1Gi}`");
        Some(Requirements { requests, limits })
    })?;
    match requirements.beyond_limit() {
        Some(name) => field.fail(format!("requests more `{name}` than its limit"), "raise the limit, or request less"),
        None => Some(requirements),
    }
}

fn quantities(field: &Field) -> Option<BTreeMap<String, Quantity>> {
    let quantities = field.entries("write it like `{cpu: 100m, memory: 64Mi}`")?.iter().map(|entry| {
        let name = &*entry.key.text;
        if !(matches!(name, "cpu" | "memory" | "ephemeral-storage")
            || name.starts_with("hugepages-")
            || name.contains('/'))
        {
            let hint = "write `cpu`, `memory`, `ephemeral-storage`, `hugepages-SIZE` or a name like `example.com/gpu`";
            field.notes.report(entry.at, format!("unknown resource `{name}` in {}", field.subject()), hint);
        }
        Some((name.to_owned(), parsed(&field.child(name, entry.at, &entry.value))?))
    });
    quantities.collect::<Vec<_>>().into_iter().collect()
}
