//! `valuesRemap`: chart values that are copied from the cluster-wide ones.

use serde_json::{Map, Value};

use super::HOME;
use crate::import::{Field, Record};
use crate::values_from::{Layer, ValuePath};

const CONFIG_MAP: &str = "kubeaddons-remap-values";

pub(super) fn cluster_values(records: &[Record]) -> Option<Value> {
    let record = records.iter().rfind(|record| record.is("", "ConfigMap") && record.id().1 == CONFIG_MAP)?;
    record.take();
    Some(record.get("data.values").and_then(|it| it.values()).unwrap_or_default().into())
}

/// A source that is there overrides `values`, and one that is not changes nothing.
pub(super) fn apply(remap: &Field, cluster_values: Option<&Value>, values: &mut Map<String, Value>) {
    let pairs = remap.entries();
    let Some(cluster_values) = cluster_values else {
        if !pairs.is_empty() {
            let hint = format!("give the output of `kubectl -n {HOME} get configmap {CONFIG_MAP} -o yaml` too");
            remap.note("is not applied, for want of the cluster-wide values", hint);
        }
        return;
    };
    for (destination, source) in pairs {
        let Some(path) = source.text() else { continue };
        let found = keys(&path).iter().try_fold(cluster_values, |value, key| value.get(key));
        match (destination.parse::<ValuePath>(), found.filter(|value| !value.is_null())) {
            (Ok(destination), Some(value)) => Layer::Set(destination, value.clone()).add_to(values),
            (Ok(_), None) => {}
            (Err(rule), _) => source.error("has a key that is no path", rule.to_string()),
        }
    }
}

/// `\.` is a dot within a key.
fn keys(path: &str) -> Vec<String> {
    let mut keys = Vec::<String>::new();
    for part in path.split('.') {
        match keys.last_mut().filter(|key| key.ends_with('\\')) {
            Some(key) => key.replace_range(key.len() - 1.., &format!(".{part}")),
            None => keys.push(part.to_owned()),
        }
    }
    keys
}
