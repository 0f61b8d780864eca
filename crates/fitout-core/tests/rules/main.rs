//! The rules of order and health, on values alone.

#![allow(clippy::unwrap_used)]

mod claims;
mod graph;
mod health;
mod impact;
mod inferred;
mod inventory;
mod properties;
mod removal;
mod steps;
mod survey;

use fitout_core::addon::{Addon, AddonName};
use fitout_core::apis::Apis;
use fitout_core::bundle::Bundle;
use fitout_core::diagnostic::Diagnostic;
use fitout_core::graph::Profile;
use fitout_core::{document, manifest};

fn name(text: &str) -> AddonName {
    text.parse().unwrap()
}

/// `spec` is the inside of a flow map.
fn addon(name: &str, spec: &str) -> Addon {
    let head = format!("apiVersion: fitout.dev/v1alpha1\nkind: Addon\nmetadata: {{name: {name}}}");
    let text = format!("{head}\nspec: {{source: {{manifests: {{path: x}}}}, namespace: ns, {spec}}}");
    let mut contents = document::read("f", text.as_bytes());
    assert_eq!(contents.problems, []);
    contents.addons.remove(0).literal.unwrap()
}

fn profile(name: &str, spec: &str) -> Profile {
    Profile::new(&addon(name, spec), None)
}

/// `kind` is `apiVersion/Kind`, and `metadata` the inside of a flow map.
fn object(kind: &str, name: &str, metadata: &str) -> String {
    let (api_version, kind) = kind.rsplit_once('/').unwrap();
    format!("apiVersion: {api_version}\nkind: {kind}\nmetadata: {{name: {name}, {metadata}}}\n")
}

fn annotated(name: &str, annotations: &str) -> String {
    object("v1/ConfigMap", name, &format!("annotations: {{{annotations}}}"))
}

fn bundle(owner: &str, objects: &[String]) -> Result<Bundle, Vec<Diagnostic>> {
    let placed = manifest::read("f", objects.join("---\n").as_bytes()).unwrap();
    Bundle::new(&addon(owner, ""), &placed, &Apis::built_in())
}
