//! Chart values, read and merged as Helm reads and merges its `-f` files.

use serde_json::map::Entry;
use serde_json::{Map, Value};

use crate::diagnostic::Diagnostic;
use crate::yaml::Stream;

/// Maps merge key by key, and anything else replaces what was there. A null is kept, since it tells
/// Helm to drop the chart's default.
pub fn merge(base: &mut Map<String, Value>, overlay: Map<String, Value>) {
    for (key, value) in overlay {
        match base.entry(key) {
            Entry::Vacant(slot) => {
                slot.insert(value);
            }
            Entry::Occupied(slot) => match (slot.into_mut(), value) {
                (Value::Object(base), Value::Object(overlay)) => merge(base, overlay),
                (old, new) => *old = new,
            },
        }
    }
}

/// Reads a values file. It may be empty, and its documents are merged in order.
pub fn read(file: &str, bytes: &[u8]) -> Result<Map<String, Value>, Diagnostic> {
    let file = file.into();
    let mut values = Map::new();
    for node in Stream::new(&file, bytes) {
        let node = node?;
        let more = node.to_map().ok_or_else(|| {
            Diagnostic::new(format!("values must be a map, but this is {}", node.describe()))
                .at(node.at.in_file(&file))
                .hint("write them as `key: value`, with a space after the colon")
        })?;
        merge(&mut values, more);
    }
    Ok(values)
}
