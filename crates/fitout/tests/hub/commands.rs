//! The commands that people use with a hub.

mod clusters;
mod looking;
mod packing;
mod pushing;

use serde_json::Value;

const HEAD: &str = "apiVersion: fitout.dev/v1alpha1";
/// The Clusters that a test has labelled.
const SELECTED: &str = "clusters: {selector: {matchLabels: {$ID: 'yes'}}}";

fn cluster(name: &str, spec: &str) -> String {
    format!("{HEAD}\nkind: Cluster\nmetadata: {{name: {name}}}\nspec: {{{spec}}}\n")
}

/// The item of a list whose `key` is `value`, or null.
fn find<'a>(list: &'a Value, key: &str, value: &str) -> &'a Value {
    list.as_array().unwrap().iter().find(|item| item[key] == value).unwrap_or(&Value::Null)
}
