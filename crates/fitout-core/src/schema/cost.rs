//! Bounds the validator's work beforehand, since it cannot be stopped once it runs.
//!
//! This takes every branch that the validator might, and only counts.

use serde_json::Value;

use super::Flaw;
use super::outline::{Outline, Reach};
use super::path::Path;

const STEPS: usize = 500_000;
const STEPS_PER_VALUE: usize = 200;
/// Four subschemas for each level of the deepest values.
const DEPTH: usize = 4 * crate::limits::NESTING;

struct Count<'a> {
    outline: &'a Outline,
    left: usize,
    /// The parts that are being applied, each with its value.
    open: Vec<(usize, &'a Value)>,
}

pub(super) fn check(outline: &Outline, values: &Value) -> Result<(), Flaw> {
    Count { outline, left: STEPS + STEPS_PER_VALUE * size(values), open: Vec::new() }.visit(0, values, false)
}

impl<'a> Count<'a> {
    fn visit(&mut self, at: usize, value: &'a Value, is_alternative: bool) -> Result<(), Flaw> {
        let part = &self.outline.parts[at];
        if self.open.iter().rev().take_while(|(_, it)| std::ptr::eq(*it, value)).any(|(open, _)| *open == at) {
            return Err(Flaw::new(part.path.clone(), "it refers to itself without end"));
        }
        if self.open.len() == DEPTH {
            return Err(Flaw::new(part.path.clone(), format!("its subschemas nest more than {DEPTH} deep")));
        }
        // The validator keeps a copy of the value for each alternative that fails.
        self.spend(part.links.len() + if is_alternative { size(value) } else { 1 + breadth(value) })?;
        self.open.push((at, value));
        for _ in 0..=usize::from(part.looks_back) {
            for (key, member) in value.as_object().into_iter().flatten() {
                part.properties.get(key).map_or(Ok(()), |named| self.visit(*named, member, is_alternative))?;
            }
            for link in &part.links {
                let is_alternative = is_alternative || matches!(link.keyword, "anyOf" | "oneOf");
                let mut visit = |value| self.visit(link.part, value, is_alternative);
                match (link.reach, value) {
                    (Reach::Same, _) => visit(value)?,
                    (Reach::Members, Value::Object(map)) => map.values().try_for_each(visit)?,
                    (Reach::Names, Value::Object(map)) => map.keys().try_for_each(|_| visit(&Value::Null))?,
                    (Reach::Items, Value::Array(items)) => items.iter().try_for_each(visit)?,
                    (Reach::OtherMembers, Value::Object(map)) => {
                        let mut others = map.iter().filter(|(key, _)| !part.properties.contains_key(*key));
                        others.try_for_each(|(_, member)| visit(member))?;
                    }
                    _ => {}
                }
            }
        }
        self.open.pop();
        Ok(())
    }

    fn spend(&mut self, steps: usize) -> Result<(), Flaw> {
        let path = || self.open.last().map_or_else(Path::default, |(at, _)| self.outline.parts[*at].path.clone());
        self.left = self.left.checked_sub(steps).ok_or_else(|| {
            Flaw::new(path(), "its references and alternatives multiply beyond the limit on the work of one check")
        })?;
        Ok(())
    }
}

fn size(value: &Value) -> usize {
    1 + match value {
        Value::Object(map) => map.iter().map(|(key, member)| key.len() / 64 + size(member)).sum(),
        Value::Array(items) => items.iter().map(size).sum(),
        scalar => breadth(scalar),
    }
}

fn breadth(value: &Value) -> usize {
    match value {
        Value::Object(map) => map.len(),
        Value::Array(items) => items.len(),
        Value::String(text) => text.len() / 64,
        _ => 0,
    }
}
