//! The places in an object where images are named.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::name::{self, Image};
use super::text::{Hosts, Label, Usage, Visitor};
use crate::json::Lenient;
use crate::object::{GroupKind, Object};
use crate::{apis, workload};

/// Istio's injector replaces this, and only this, with its proxy.
const PLACEHOLDER: &str = "auto";

/// CRDs, which are most of the bytes, only describe images. Secrets are not ours to read.
pub(crate) fn may_hold_images(object: &Object) -> bool {
    let kind = &object.id().kind;
    workload::runs_pods(kind)
        || matches!(kind.parts(), ("", "ConfigMap" | "PodTemplate"))
        || !apis::is_built_in(&kind.group)
}

pub(crate) struct Finder(Hosts);

impl Finder {
    /// Whatever the containers in `bodies` are pulled from is a registry, as `hosts` are.
    pub(crate) fn new<'a, 'b>(hosts: impl Iterator<Item = &'a str>, bodies: impl Iterator<Item = &'b Value>) -> Self {
        let mut hosts = hosts.map(name::canonical_host).collect();
        bodies.for_each(|body| collect_hosts(body, &mut hosts));
        Self(Hosts(hosts))
    }

    pub(crate) fn rewrite(&self, kind: &GroupKind, body: &mut Value, visit: &mut Visitor) {
        let is_content = |key: &str| match kind.parts() {
            ("", "ConfigMap") => key == "data",
            _ => !matches!(key, "apiVersion" | "kind" | "status"),
        };
        for (key, value) in body.as_object_mut().into_iter().flatten().filter(|(key, _)| is_content(key)) {
            self.in_value(key, Label::Other, value, visit);
        }
    }

    /// `value` is at `key`, or an item of the list there.
    fn in_value(&self, key: &str, label: Label, value: &mut Value, visit: &mut Visitor) {
        match value {
            // Labels cannot hold an image, and annotations are prose unless they ask for one.
            Value::Object(metadata) if key == "metadata" => {
                let annotations = metadata.get_mut("annotations").and_then(Value::as_object_mut).into_iter().flatten();
                for (key, value) in annotations.filter(|(key, _)| Label::of(key) == Label::Image) {
                    self.in_value(key, Label::Image, value, visit);
                }
            }
            Value::Object(fields) => self.in_map(key, fields, visit),
            Value::Array(items) => {
                let mut flag = None;
                for item in items {
                    let this = item.as_str().filter(|it| it.starts_with('-') && !it.contains('=')).map(Label::of);
                    self.in_value(key, flag.unwrap_or(label), item, visit);
                    flag = this;
                }
            }
            Value::String(text) => {
                if let Some(rewritten) = self.0.rewrite(text, label, visit) {
                    *text = rewritten;
                }
            }
            _ => {}
        }
    }

    fn in_map(&self, parent: &str, fields: &mut Map<String, Value>, visit: &mut Visitor) {
        let is_done = in_parts(Label::of(parent), fields, visit).is_some();
        let has =
            |key: &str| fields.get(key).is_some_and(|value| !value.text().is_empty() && !value.text().contains("://"));
        let (has_image, is_split) = (has("image"), has("registry") || has("repository") || has("hub"));
        let is_container = parent.ends_with("ontainers") || parent == "container";
        let name = fields.get("name").map(|name| Label::of(name.text()));
        for (key, value) in fields {
            let label = match (key.as_str(), Label::of(key)) {
                ("description", _) => continue,
                ("registry" | "repository" | "image", _) if is_done && value.is_string() => continue,
                ("image", _) if value.is_string() && is_split && name::host(value.text()).is_none() => continue,
                ("image", _) | ("reference", _) if value.is_string() && (is_container || parent == "image") => {
                    let image = value.text().parse::<Image>().ok().filter(|it| it.as_str() != PLACEHOLDER);
                    if let Some(image) = image {
                        visit(&image, Usage::Whole).into_iter().for_each(|moved| *value = moved.into());
                        continue;
                    }
                    Label::Image
                }
                ("value", _) => name.unwrap_or(Label::Other),
                (_, Label::Repository) if has_image => Label::Folder,
                (_, label) => label,
            };
            self.in_value(key, label, value, visit);
        }
    }
}

/// Visits `{registry: quay.io, repository: team/app, tag: v1}` as the one name that it is. `None` for any
/// other map. `label` is that of the map's own key.
fn in_parts(label: Label, fields: &mut Map<String, Value>, visit: &mut Visitor) -> Option<()> {
    let text = |key: &str| fields.get(key)?.as_str().filter(|text| !text.is_empty());
    let (key, path) = match (text("repository"), text("image")) {
        (Some(path), None) => ("repository", path),
        (None, Some(path)) => ("image", path),
        _ => return None,
    };
    let (registry, tag_key) = (text("registry"), ["tag", "version"].into_iter().find(|key| fields.contains_key(*key)));
    let name = registry.map_or(path.to_owned(), |registry| format!("{registry}/{path}")).parse::<Image>().ok()?;
    let is_image = match registry {
        Some(_) => name.host().is_some() && name::host(path).is_none(),
        // Git has repositories and tags too, and a bare name may get its registry from elsewhere.
        None if tag_key.is_none() || text("hub").is_some() => false,
        None => label == Label::Image || (key == "image" && path.contains('/')),
    };
    let tagged = tag_key.and_then(|key| format!("{}:{}", name.as_str(), text(key)?).parse::<Image>().ok());
    let (image, usage) = match tagged {
        _ if !is_image => return None,
        _ if !name.version().is_empty() => (name, Usage::Whole),
        Some(tagged) => (tagged, Usage::Whole),
        None => (name, Usage::Name),
    };
    let Some(moved) = visit(&image, usage).and_then(|moved| moved.parse::<Image>().ok()) else { return Some(()) };
    let tag_key = tag_key.filter(|_| usage == Usage::Whole && !path.ends_with(image.version()));
    let name = if tag_key.is_some() { moved.name() } else { moved.as_str() };
    let mut parts = vec![(key, name.to_owned())];
    if registry.is_some() {
        let same_path = name.strip_suffix(path).and_then(|front| front.strip_suffix('/')).zip(Some(path));
        let (registry, path) = same_path.or_else(|| name.split_once('/')).unwrap_or((name::DOCKER_HUB, name));
        parts = vec![("registry", registry.to_owned()), (key, path.to_owned())];
    }
    // Whoever joins the parts writes a `:`, so a digest needs a tag before it.
    let tag = moved
        .version()
        .strip_prefix(':')
        .map_or_else(|| format!("{}{}", image.tag().unwrap_or_default(), moved.version()), str::to_owned);
    parts.extend(tag_key.zip(Some(tag)));
    fields.extend(parts.into_iter().map(|(key, text)| (key.to_owned(), text.into())));
    Some(())
}

fn collect_hosts(value: &Value, hosts: &mut HashSet<String>) {
    match value {
        Value::Object(fields) => {
            hosts.extend(name::host(value["image"].text()).map(name::canonical_host));
            fields.values().for_each(|value| collect_hosts(value, hosts));
        }
        Value::Array(items) => items.iter().for_each(|item| collect_hosts(item, hosts)),
        _ => {}
    }
}
