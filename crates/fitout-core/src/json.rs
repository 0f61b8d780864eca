//! Lenient reading of objects that have no Rust type: what is absent counts as empty.

use serde::Deserialize;
use serde_json::Value;

use crate::selector::Labels;

pub trait Lenient {
    fn text(&self) -> &str;
    fn count(&self) -> i64;
    fn items(&self) -> &[Value];
    fn text_map(&self) -> Labels;
}

impl Lenient for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn count(&self) -> i64 {
        self.as_i64().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn text_map(&self) -> Labels {
        let entries = self.as_object().into_iter().flatten();
        entries.map(|(key, value)| (key.clone(), value.text().to_owned())).collect()
    }
}

/// Parses JSON that may be deeper than serde's usual limit, though not so deep as to overflow the stack.
pub fn parse_deep<'a, T: Deserialize<'a>>(json: &'a [u8]) -> serde_json::Result<T> {
    let mut parser = serde_json::Deserializer::from_slice(json);
    match T::deserialize(&mut parser) {
        Err(_) if depth(json) <= 3 * crate::limits::NESTING => parser = serde_json::Deserializer::from_slice(json),
        result => return result,
    }
    parser.disable_recursion_limit();
    T::deserialize(&mut parser)
}

fn depth(json: &[u8]) -> usize {
    let (mut depth, mut deepest, mut in_text, mut bytes) = (0_usize, 0, false, json.iter());
    while let Some(byte) = bytes.next() {
        match (in_text, byte) {
            (true, b'\\') => _ = bytes.next(),
            (_, b'"') => in_text = !in_text,
            (false, b'[' | b'{') => depth += 1,
            (false, b']' | b'}') => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}
