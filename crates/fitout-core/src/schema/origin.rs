//! Tracing a merged value back to the layer that set it.

use serde_json::{Map, Value};

use super::path::{Path, Step};

/// One of the layers that values are merged from.
pub struct Origin<'a> {
    pub values: &'a Map<String, Value>,
    /// It sets one value, as `helm --set` does, and so leaves the other items of a list alone.
    pub is_single: bool,
}

#[derive(Debug, PartialEq)]
pub struct Trace {
    /// An index into the layers.
    pub layer: usize,
    /// As much of the path as that layer has.
    pub path: Path,
    /// Whether that is the value itself, and not just a map around it.
    pub is_exact: bool,
}

/// The last layer that set `path`, or else the one that has its nearest parent.
pub fn trace(layers: &[Origin<'_>], path: &Path) -> Option<Trace> {
    let steps = path.steps();
    // A subchart's globals may be those of any chart above it, and the top one's win.
    let global = steps.iter().position(|step| matches!(step, Step::Key(key) if key == "global")).unwrap_or(0);
    let mut handed_down = (0..global).filter_map(|kept| nearest(layers, &[&steps[..kept], &steps[global..]].concat()));
    handed_down.find(|trace| trace.is_exact).or_else(|| nearest(layers, steps))
}

fn nearest(layers: &[Origin<'_>], steps: &[Step]) -> Option<Trace> {
    let (Step::Key(first), rest) = steps.split_first()? else { return None };
    let mut best: Option<(usize, usize)> = None;
    for (index, layer) in layers.iter().enumerate().rev() {
        let Some(top) = layer.values.get(first) else { continue };
        let mut way = vec![top];
        for step in rest {
            let Some(next) = way.last().and_then(|value| step.of(value)) else { break };
            way.push(next);
        }
        // The nulls before a single item only stand in for the other items.
        if layer.is_single && way.last().is_some_and(|value| value.is_null()) {
            way.pop();
        }
        if best.is_none_or(|(depth, _)| way.len() > depth) {
            best = Some((way.len(), index));
        }
        // Anything but a map replaces what earlier layers had there.
        if way.iter().any(|value| !(value.is_object() || layer.is_single && value.is_array())) {
            break;
        }
    }
    best.map(|(depth, layer)| Trace {
        layer,
        path: steps[..depth].iter().cloned().collect(),
        is_exact: depth == steps.len(),
    })
}
