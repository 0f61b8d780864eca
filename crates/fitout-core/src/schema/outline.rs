//! Which subschema applies to which part of a value, with every reference followed.
//!
//! The validator keeps this to itself. We need it to place a bad reference, to bound the work before it
//! starts, and to suggest keys.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jsonschema::{Draft, ReferencingError};
use serde_json::Value;

use super::Flaw;
use super::compile::{BASE_URI, registry};
use super::path::{Path, Step};

const REFERENCES: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];

/// The first part is the whole schema.
pub(super) struct Outline {
    pub(super) parts: Vec<Part>,
}

pub(super) struct Part {
    /// Where it is in the schema.
    pub(super) path: Path,
    pub(super) properties: BTreeMap<String, usize>,
    pub(super) links: Vec<Link>,
    /// The keywords whose references lead to another document.
    pub(super) external: Vec<&'static str>,
    /// Whether it has `unevaluated*`, for which its other subschemas are run again.
    pub(super) looks_back: bool,
}

pub(super) struct Link {
    pub(super) keyword: &'static str,
    pub(super) reach: Reach,
    pub(super) part: usize,
}

/// What a subschema may be applied to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    Same,
    Members,
    /// The members that `properties` does not name.
    OtherMembers,
    Names,
    Items,
    /// A definition, which only a reference applies.
    Nothing,
}

/// Keywords that hold a subschema or a list of them.
const HOLDERS: [(&str, Reach); 15] = [
    ("allOf", Reach::Same),
    ("anyOf", Reach::Same),
    ("oneOf", Reach::Same),
    ("not", Reach::Same),
    ("if", Reach::Same),
    ("then", Reach::Same),
    ("else", Reach::Same),
    ("additionalProperties", Reach::OtherMembers),
    ("unevaluatedProperties", Reach::OtherMembers),
    ("propertyNames", Reach::Names),
    ("items", Reach::Items),
    ("prefixItems", Reach::Items),
    ("additionalItems", Reach::Items),
    ("unevaluatedItems", Reach::Items),
    ("contains", Reach::Items),
];
/// Keywords that hold a map of subschemas.
const MAPS: [(&str, Reach); 6] = [
    ("properties", Reach::Members),
    ("patternProperties", Reach::Members),
    ("dependencies", Reach::Same),
    ("dependentSchemas", Reach::Same),
    ("definitions", Reach::Nothing),
    ("$defs", Reach::Nothing),
];

impl Outline {
    /// With `definitions`, it also covers those that nothing refers to.
    pub(super) fn of(schema: &Value, draft: Draft, definitions: bool) -> Result<Self, Flaw> {
        let whole = |error: ReferencingError| Flaw::new(Path::default(), error.to_string());
        let registry = registry(schema, draft)?;
        let top = registry.resolver(jsonschema::uri::from_str(BASE_URI).map_err(whole)?);
        let index = Index::of(schema);

        let mut found = vec![(schema, top.lookup("#").map_err(whole)?.into_inner().1)];
        let mut numbers = HashMap::from([(address(schema), 0)]);
        let mut parts = Vec::new();
        while let Some((value, resolver)) = found.get(parts.len()).cloned() {
            let mut part = Part::new(index.path(value), value);
            let mut below = Vec::new();
            for (keyword, reference) in REFERENCES.iter().filter_map(|&it| Some((it, value[it].as_str()?))) {
                let document = reference.split('#').next().unwrap_or_default();
                if !document.is_empty() && !resolver.lookup(document).is_ok_and(|it| index.holds(it.contents())) {
                    part.external.push(keyword);
                    continue;
                }
                let nowhere = |_| Flaw::new(part.path.key(keyword), format!("`{reference}` leads nowhere"));
                let mut targets = vec![resolver.lookup(reference).map_err(nowhere)?];
                for anchored in index.anchored.iter().filter(|it| may_stand_in(it, keyword, reference)) {
                    targets.extend(top.lookup(&format!("#{}", index.path(anchored).pointer().replace('%', "%25"))));
                }
                targets.sort_by_key(|target| address(target.contents()));
                targets.dedup_by_key(|target| address(target.contents()));
                below.extend(
                    targets.into_iter().map(|it| (keyword, Reach::Same, None, it.contents(), it.into_inner().1)),
                );
            }
            // Before 2019-09, a reference hides the keywords beside it.
            let is_hidden = value["$ref"].is_string() && draft < Draft::Draft201909;
            for (keyword, reach, name, child) in subschemas(value) {
                if if reach == Reach::Nothing { definitions } else { !is_hidden } {
                    let resolver = resolver.in_subresource(draft.create_resource_ref(child));
                    let resolver = resolver.map_err(|error| Flaw::new(index.path(child), error.to_string()))?;
                    below.push((keyword, reach, name, child, resolver));
                }
            }
            for (keyword, reach, name, child, resolver) in below {
                let number = *numbers.entry(address(child)).or_insert_with(|| {
                    found.push((child, resolver));
                    found.len() - 1
                });
                match name.filter(|_| keyword == "properties") {
                    Some(name) => _ = part.properties.insert(name.to_owned(), number),
                    None => part.links.push(Link { keyword, reach, part: number }),
                }
            }
            parts.push(part);
        }
        Ok(Self { parts })
    }

    /// For each part, whether a reference to another document is among all that it applies.
    pub(super) fn incomplete(&self) -> Vec<bool> {
        let mut users = vec![Vec::new(); self.parts.len()];
        for (user, part) in self.parts.iter().enumerate() {
            let used = part.links.iter().map(|link| &link.part).chain(part.properties.values());
            used.for_each(|used| users[*used].push(user));
        }
        let mut incomplete = vec![false; self.parts.len()];
        let mut next: Vec<_> = (0..self.parts.len()).filter(|at| !self.parts[*at].external.is_empty()).collect();
        while let Some(at) = next.pop() {
            if !std::mem::replace(&mut incomplete[at], true) {
                next.extend(&users[at]);
            }
        }
        incomplete
    }

    /// The keys that the schema names for the map at `path`.
    pub(super) fn keys_at(&self, path: &Path) -> BTreeSet<&str> {
        let parts = path.steps().iter().fold(self.with_same([0]), |parts, step| {
            self.with_same(parts.into_iter().flat_map(|at| self.parts[at].below(step)))
        });
        parts.into_iter().flat_map(|at| self.parts[at].properties.keys().map(String::as_str)).collect()
    }

    fn with_same(&self, parts: impl IntoIterator<Item = usize>) -> BTreeSet<usize> {
        let (mut next, mut all) = (Vec::from_iter(parts), BTreeSet::new());
        while let Some(at) = next.pop() {
            if all.insert(at) {
                next.extend(self.parts[at].links.iter().filter(|it| it.reach == Reach::Same).map(|it| it.part));
            }
        }
        all
    }
}

impl Part {
    fn new(path: Path, value: &Value) -> Self {
        let looks_back = ["unevaluatedProperties", "unevaluatedItems"].iter().any(|it| value.get(it).is_some());
        Self { path, properties: BTreeMap::new(), links: Vec::new(), external: Vec::new(), looks_back }
    }

    fn below(&self, step: &Step) -> Vec<usize> {
        let (named, wanted) = match step {
            Step::Key(key) => (self.properties.get(key), &[Reach::Members, Reach::OtherMembers][..]),
            Step::Index(_) => (None, &[Reach::Items][..]),
        };
        let others = self.links.iter().filter(|link| named.is_none() && wanted.contains(&link.reach));
        others.map(|link| link.part).chain(named.copied()).collect()
    }
}

fn subschemas(value: &Value) -> impl Iterator<Item = (&'static str, Reach, Option<&str>, &Value)> {
    let held = HOLDERS.into_iter().flat_map(move |(keyword, reach)| {
        let all = value[keyword].as_array().map_or(std::slice::from_ref(&value[keyword]), Vec::as_slice);
        all.iter().map(move |child| (keyword, reach, None, child))
    });
    let named = MAPS.into_iter().flat_map(move |(keyword, reach)| {
        let all = value[keyword].as_object().into_iter().flatten();
        all.map(move |(name, child)| (keyword, reach, Some(name.as_str()), child))
    });
    held.chain(named).filter(|(.., child)| child.is_object() || child.is_boolean())
}

/// Whether a dynamic reference can end at `anchored`, depending on the way that led to it.
fn may_stand_in(anchored: &Value, keyword: &str, reference: &str) -> bool {
    match keyword {
        "$dynamicRef" => reference.rsplit_once('#').is_some_and(|(_, name)| anchored["$dynamicAnchor"] == name),
        "$recursiveRef" => anchored["$recursiveAnchor"] == true,
        _ => false,
    }
}

/// Finds a value's place in the schema from its address, which is all that a resolver gives.
struct Index<'a> {
    parents: HashMap<usize, Option<(usize, Step)>>,
    anchored: Vec<&'a Value>,
}

impl<'a> Index<'a> {
    fn of(schema: &'a Value) -> Self {
        let mut index = Self { parents: HashMap::new(), anchored: Vec::new() };
        let mut next = vec![(schema, None)];
        while let Some((value, parent)) = next.pop() {
            index.parents.insert(address(value), parent);
            index
                .anchored
                .extend(["$dynamicAnchor", "$recursiveAnchor"].iter().find_map(|it| value.get(it).and(Some(value))));
            let members = value.as_object().into_iter().flatten().map(|(key, it)| (Step::Key(key.clone()), it));
            let items = value.as_array().into_iter().flatten().enumerate().map(|(at, it)| (Step::Index(at), it));
            next.extend(members.chain(items).map(|(step, child)| (child, Some((address(value), step)))));
        }
        index
    }

    fn holds(&self, value: &Value) -> bool {
        self.parents.contains_key(&address(value))
    }

    fn path(&self, value: &Value) -> Path {
        let parent = |at: usize| self.parents.get(&at)?.as_ref();
        let upwards: Vec<_> = std::iter::successors(parent(address(value)), |(at, _)| parent(*at)).collect();
        upwards.into_iter().rev().map(|(_, step)| step.clone()).collect()
    }
}

fn address(value: &Value) -> usize {
    std::ptr::from_ref(value).addr()
}
