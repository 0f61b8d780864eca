//! `DeploymentConfig` and identity, through the binary.

#![allow(clippy::unwrap_used)]

mod bad_input;
mod identity;
mod pull_secret;
mod settings;
#[path = "../support/mod.rs"]
mod support;

use support::Scene;

/// A Secret whose value differs each time that its chart is rendered.
const PASSWORD: &str =
    "apiVersion: v1\nkind: Secret\nmetadata: {name: password}\nstringData:\n  value: '{{ randAlphaNum 20 }}'\n";

/// Writes the DeploymentConfig `name`. `spec` holds the lines of its spec, which start on line 5.
fn configure(scene: &Scene, name: &str, spec: &str) {
    let spec: String = spec.lines().map(|line| format!("  {line}\n")).collect();
    let head = format!("apiVersion: fitout.dev/v1alpha1\nkind: DeploymentConfig\nmetadata: {{name: {name}}}");
    scene.write(&format!("config-{name}.yaml"), &format!("{head}\nspec:\n{spec}"));
}

#[track_caller]
fn assert_at_rest(scene: &Scene) {
    assert_eq!(scene.writes_during(|| drop(scene.fitout("apply .").ok())), [""; 0]);
}
