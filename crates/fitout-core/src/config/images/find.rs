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
        let is_done = in_halves(fields, visit).is_some();
        let has = |key: &str| fields.get(key).is_some_and(|value| !value.text().is_empty());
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

/// Visits `{registry: quay.io, repository: team/app}` as the one name that it is. `None` for any other map.
fn in_halves(fields: &mut Map<String, Value>, visit: &mut Visitor) -> Option<()> {
    let text = |key: &str| fields.get(key)?.as_str();
    let (key, path) = match (text("repository"), text("image")) {
        (Some(path), None) => ("repository", path),
        (None, Some(path)) => ("image", path),
        _ => return None,
    };
    let image = format!("{}/{path}", text("registry")?).parse::<Image>().ok();
    let image = image.filter(|image| image.host().is_some() && name::host(path).is_none())?;
    if let Some(moved) = visit(&image, Usage::Name) {
        let same_path = moved.strip_suffix(path).and_then(|front| front.strip_suffix('/')).zip(Some(path));
        let (registry, path) = same_path.or_else(|| moved.split_once('/')).unwrap_or((name::DOCKER_HUB, &moved));
        let halves = [("registry".to_owned(), registry.into()), (key.to_owned(), path.into())];
        fields.extend(halves);
    }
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
