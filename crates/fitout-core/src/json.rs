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

/// Parses JSON whose depth was limited elsewhere, by the YAML reader or the API server.
pub fn parse_deep<'a, T: Deserialize<'a>>(json: &'a [u8]) -> serde_json::Result<T> {
    let mut parser = serde_json::Deserializer::from_slice(json);
    parser.disable_recursion_limit();
    T::deserialize(&mut parser)
}
