//! Names for add-ons, which unlike releases are unique across namespaces.

use std::collections::{HashMap, HashSet};

use crate::addon::is_dns_label;
use crate::import::text::label;

/// Of a name that has to be made up. It leaves room for a number.
const LONGEST: usize = 57;

#[derive(Default)]
pub(in crate::import) struct Names {
    claims: HashMap<String, usize>,
    given: HashSet<String>,
}

impl Names {
    /// `all` are the names that will be asked for.
    pub(in crate::import) fn among<'a>(all: impl IntoIterator<Item = &'a str>) -> Self {
        let mut names = Self::default();
        all.into_iter().for_each(|name| *names.claims.entry(name.to_owned()).or_default() += 1);
        names
    }

    /// `name` itself, unless several have it.
    pub(in crate::import) fn give(&mut self, name: &str, namespace: &str) -> String {
        let is_shared = self.claims.get(name).is_some_and(|count| *count > 1);
        let wanted = if is_shared { format!("{namespace}-{name}") } else { name.to_owned() };
        let length = if is_shared || !is_dns_label(name) { LONGEST } else { name.len() };
        let stem = label(&wanted, length);
        let is_free = |it: &String| !self.given.contains(it) && (it == name || !self.claims.contains_key(it));
        let mut candidates = std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}-{number}")));
        let free = candidates.find(is_free).unwrap_or_default();
        self.given.insert(free.clone());
        free
    }
}
