//! Building a validator that reads no file and no URL.

use std::collections::BTreeMap;
use std::error::Error;

use jsonschema::error::ValidationErrorKind;
use jsonschema::{Draft, PatternOptions, PatternSyntax, Registry, Retrieve, Uri, ValidationError};
use regex::Regex;
use serde_json::{Value, json};

use super::outline::{Outline, Part, Reach};
use super::path::Path;
use super::{Flaw, Schema, pattern};

/// As in Helm, so that a schema can refer to itself by its file's name.
pub(super) const BASE_URI: &str = "file:///values.schema.json";
/// What a reference to another document is turned into.
const ANYTHING: &str = "urn:fitout:anything";
const WRAPPER: &str = "urn:fitout:values";
const BACKTRACKING: usize = 100_000;

/// Answers for every other document, without reading it, that anything goes.
struct NoDocuments;

impl Retrieve for NoDocuments {
    fn retrieve(&self, _: &Uri<String>) -> Result<Value, Box<dyn Error + Send + Sync>> {
        Ok(Value::Bool(true))
    }
}

impl Schema {
    /// A catalog entry's `configurationSchema`, which must be whole in itself.
    pub fn of_entry(schema: &Value) -> Result<Self, Flaw> {
        let draft = draft_of(schema).ok_or_else(|| {
            Flaw::new(Path::default().key("$schema"), "it names none of the drafts 4, 6, 7, 2019-09 and 2020-12")
        })?;
        let outline = Outline::of(schema, draft, true)?;
        if let Some(path) = external(&outline).next() {
            return Err(Flaw::new(path, "it refers to another file or a URL, and those are never read"));
        }
        let options = options(draft).with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(BACKTRACKING));
        let validator = options.build(schema).map_err(|error| flaw(&error, schema))?;
        Ok(Self { validator, outline, patterns: BTreeMap::new(), unchecked: Vec::new() })
    }

    /// A chart's `values.schema.json`. What it leaves to other documents goes unchecked.
    pub fn of_chart(mut schema: Value) -> Result<Self, Flaw> {
        let Some(draft) = draft_of(&schema) else {
            return Ok(Self { unchecked: vec![Path::default().key("$schema")], ..Self::of_chart(true.into())? });
        };
        jsonschema::meta::validate(&without_patterns(&schema)).map_err(|error| flaw(&error, &schema))?;
        let outline = Outline::of(&schema, draft, false)?;
        let (incomplete, mut patterns) = (outline.incomplete(), BTreeMap::new());
        // From the inside out, since a pattern can be a key on the way to another.
        let mut parts: Vec<_> = outline.parts.iter().collect();
        parts.sort_by_key(|part| std::cmp::Reverse(part.path.steps().len()));
        for part in parts {
            if let Some(Value::Object(keywords)) = schema.pointer_mut(&part.path.pointer()) {
                undecidable(part, &incomplete).for_each(|keyword| _ = keywords.remove(keyword));
                keywords.extend(part.external.iter().map(|keyword| ((*keyword).to_owned(), ANYTHING.into())));
                if let Some(Value::String(written)) = keywords.get_mut("pattern") {
                    let translated = translate(written, || part.path.key("pattern"))?;
                    patterns.insert(translated.clone(), std::mem::replace(written, translated));
                }
                if let Some(Value::Object(by_pattern)) = keywords.get_mut("patternProperties") {
                    for (key, subschema) in std::mem::take(by_pattern) {
                        by_pattern.insert(translate(&key, || part.path.key("patternProperties").key(&key))?, subschema);
                    }
                }
            }
        }
        let options = options(draft).with_pattern_options(PatternOptions::regex().syntax(PatternSyntax::Engine));
        // Behind a reference, it is not held against its draft again, which wants ECMAScript's patterns.
        let registry = registry(&schema, draft)?;
        let validator = options.with_base_uri(WRAPPER).with_registry(&registry).build(&json!({"$ref": BASE_URI}));
        let validator = validator.map_err(|error| flaw(&error, &schema))?;
        Ok(Self { validator, unchecked: external(&outline).collect(), outline, patterns })
    }
}

pub(super) fn registry(schema: &Value, draft: Draft) -> Result<Registry<'_>, Flaw> {
    let registry = Registry::new().retriever(NoDocuments).draft(draft).add(BASE_URI, draft.create_resource_ref(schema));
    registry.and_then(|registry| registry.prepare()).map_err(|error| Flaw::new(Path::default(), error.to_string()))
}

fn translate(written: &str, path: impl Fn() -> Path) -> Result<String, Flaw> {
    let translated = pattern::from_go(written);
    match Regex::new(&translated) {
        Ok(_) => Ok(translated),
        Err(_) => Err(Flaw::new(path(), format!("{} is not a pattern that Helm takes", Value::from(written)))),
    }
}

/// A copy whose patterns are valid in any syntax.
fn without_patterns(schema: &Value) -> Value {
    let member = |(key, value): (&String, &Value)| match (key.as_str(), without_patterns(value)) {
        ("pattern", Value::String(_)) => (key.clone(), Value::from("")),
        ("patternProperties", Value::Object(all)) => {
            (key.clone(), all.into_iter().map(|(pattern, subschema)| (hex::encode(pattern), subschema)).collect())
        }
        (_, value) => (key.clone(), value),
    };
    match schema {
        Value::Object(map) => map.iter().map(member).collect(),
        Value::Array(items) => items.iter().map(without_patterns).collect(),
        scalar => scalar.clone(),
    }
}

fn draft_of(schema: &Value) -> Option<Draft> {
    Some(Draft::Draft202012.detect(schema)).filter(|draft| *draft != Draft::Unknown)
}

/// As in Helm, `format` counts up to draft 7, and `content*` never does.
fn options(draft: Draft) -> jsonschema::ValidationOptions<'static> {
    jsonschema::options()
        .with_retriever(NoDocuments)
        .with_base_uri(BASE_URI)
        .with_draft(draft)
        .should_validate_formats(draft < Draft::Draft201909)
        .without_content_media_type_support("application/json")
        .without_content_encoding_support("base64")
}

fn external(outline: &Outline) -> impl Iterator<Item = Path> {
    outline.parts.iter().flat_map(|part| part.external.iter().map(|keyword| part.path.key(keyword)))
}

/// The keywords that could fail just because an unread document lets everything pass.
fn undecidable(part: &Part, incomplete: &[bool]) -> impl Iterator<Item = &'static str> {
    let mut keywords = Vec::new();
    for link in part.links.iter().filter(|link| incomplete[link.part]) {
        keywords.extend(["not", "oneOf", "if"].into_iter().filter(|keyword| *keyword == link.keyword));
        keywords.extend((link.keyword == "contains").then_some("maxContains"));
    }
    if !part.external.is_empty() || part.links.iter().any(|link| link.reach == Reach::Same && incomplete[link.part]) {
        keywords.extend(["unevaluatedProperties", "unevaluatedItems"]);
    }
    keywords.into_iter()
}

/// A schema is no secret, and so may be quoted.
fn flaw(error: &ValidationError<'_>, schema: &Value) -> Flaw {
    // The draft's alternative that got furthest into the schema is the one that was meant.
    if let ValidationErrorKind::AnyOf { context } = error.kind()
        && let Some(cause) = context.iter().flatten().rev().max_by_key(|cause| cause.instance_path().as_str().len())
    {
        return flaw(cause, schema);
    }
    let is_long = error.instance().is_object() || error.instance().is_array();
    let problem = if is_long { error.masked_with("it").to_string() } else { error.to_string() };
    Flaw::new(Path::from_pointer(error.instance_path().as_str(), schema), problem)
}
