//! Chart values, read and merged as Helm reads and merges its `-f` files.

use serde::Serialize;
use serde_json::map::Entry;
use serde_json::{Map, Value};

use crate::diagnostic::{Diagnostic, Place};
use crate::document::Written;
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

/// Values that still know where they were written.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(transparent)]
pub struct Layer {
    pub values: Map<String, Value>,
    /// The documents that they were merged from.
    #[serde(skip)]
    written: Vec<Written>,
}

impl Layer {
    /// Reads a values file. It may be empty, and its documents are merged in order.
    pub fn read(file: &str, bytes: &[u8]) -> Result<Self, Diagnostic> {
        let (file, mut layer) = (file.into(), Self::default());
        for node in Stream::new(&file, bytes) {
            let node = node?;
            let more = node.to_map().ok_or_else(|| {
                Diagnostic::new(format!("values must be a map, but this is {}", node.describe()))
                    .at(node.at.in_file(&file))
                    .hint("write them as `key: value`, with a space after the colon")
            })?;
            merge(&mut layer.values, more);
            layer.written.push(Written::new(&file, &node));
        }
        Ok(layer)
    }

    pub fn of(values: Map<String, Value>) -> Self {
        Self { values, written: Vec::new() }
    }

    pub(crate) fn written(written: Written) -> Self {
        Self { values: written.node.to_map().unwrap_or_default(), written: vec![written] }
    }

    /// How many of the path's keys and list indexes it has, and where the last of those is.
    pub fn place(&self, path: &[impl AsRef<str>]) -> Option<(usize, Place)> {
        let found = self.written.iter().map(|written| written.nearest(path.iter().map(AsRef::as_ref)));
        found.max_by_key(|(depth, _)| *depth).map(|(depth, written)| (depth, written.here()))
    }
}

pub fn read(file: &str, bytes: &[u8]) -> Result<Map<String, Value>, Diagnostic> {
    Layer::read(file, bytes).map(|layer| layer.values)
}
