//! `spec.patches`: edits to rendered objects, written as for Kustomize and Flux.

mod merge;
mod target;

use std::path::PathBuf;

use json_patch::PatchOperation;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::target::{NamePattern, SelectorText, Target};
use crate::apis::Apis;
use crate::diagnostic::{Diagnostic, Place, did_you_mean};
use crate::json::Lenient;
use crate::object::{Object, ObjectId};
use crate::{limits, yaml};

const SHAPES: &str = "write part of an object, or a list like `[{op: replace, path: /spec/replicas, value: 2}]`";

/// One entry of `patches`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Patch {
    #[serde(flatten)]
    pub body: Body,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<Target>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Body {
    /// The patch itself, or a string that holds it.
    Patch(Value),
    Path(PathBuf),
}

/// One document of a patch, with the objects that it is for.
#[derive(Clone, Debug, Serialize)]
pub struct Edit {
    target: Target,
    change: Change,
}

#[derive(Clone, Debug, Serialize)]
enum Change {
    /// Has no `apiVersion`, `kind`, name or namespace: beside a target they only hold a place.
    Merge(Map<String, Value>),
    Json(Vec<PatchOperation>),
}

/// Reads a patch file. No error quotes a value, since the file may have been decrypted.
pub fn read(file: &str, bytes: &[u8], target: Option<&Target>) -> Result<Vec<Edit>, Diagnostic> {
    let edit = |document: yaml::Document| Edit::new(document.value, target).map_err(|it| it.at(document.place));
    let edits: Vec<_> = yaml::read(file, bytes).map(|document| edit(document?)).collect::<Result<_, _>>()?;
    match edits.is_empty() {
        true => Err(Diagnostic::new("the patch is empty").at(Place::file(file)).hint(SHAPES)),
        false => Ok(edits),
    }
}

/// Reads the value of a `patch` field. The error is for the caller to place.
pub fn read_inline(patch: &Value, target: Option<&Target>) -> Result<Vec<Edit>, Diagnostic> {
    let Value::String(text) = patch else { return Ok(vec![Edit::new(patch.clone(), target)?]) };
    read("", text.as_bytes(), target).map_err(|problem| match problem.place.and_then(|place| place.line) {
        Some(line) => Diagnostic { place: None, message: format!("{} (its line {line})", problem.message), ..problem },
        None => Diagnostic { place: None, ..problem },
    })
}

impl Edit {
    fn new(document: Value, target: Option<&Target>) -> Result<Self, Diagnostic> {
        let add_target = "add one, like `target: {kind: Deployment, name: web}`";
        match (document, target) {
            (Value::Array(_), None) => Err(Diagnostic::new("a JSON patch needs a `target`").hint(add_target)),
            (Value::Array(items), Some(target)) => {
                let operations = items.into_iter().enumerate().map(operation).collect::<Result<_, _>>()?;
                Ok(Self { target: target.clone(), change: Change::Json(operations) })
            }
            (Value::Object(mut fields), target) => {
                let own = take_identity(&mut fields);
                let target = target.cloned().or_else(|| Target::of_object(&own)).ok_or_else(|| {
                    Diagnostic::new("the patch has no `target`, and no `kind` and `metadata.name` of its own")
                        .hint(add_target)
                })?;
                Ok(Self { target, change: Change::Merge(fields) })
            }
            _ => Err(Diagnostic::new("the patch is neither a map nor a list").hint(SHAPES)),
        }
    }

    /// Edits the objects that match. `namespace` is that of those that name none.
    pub fn apply(&self, placed: &mut Vec<(Object, Place)>, namespace: &str) -> Result<(), PatchError> {
        let built_in = Apis::built_in();
        let mut results = Vec::new();
        for (index, (object, _)) in placed.iter().enumerate() {
            let namespace = object.id().namespace.as_deref().unwrap_or(namespace).to_owned();
            let id = built_in.canonical(&ObjectId { namespace: Some(namespace), ..object.id().clone() });
            if self.target.matches(object, id.namespace.as_deref()) {
                let failed = |problem: Diagnostic| {
                    let message = format!("the patch does not apply to {id}: {}", problem.message);
                    PatchError::Failed(Diagnostic { message, ..problem })
                };
                results.push((index, self.change.applied_to(object).map_err(failed)?));
            }
        }
        if results.is_empty() {
            return Err(PatchError::NoMatch(self.no_match(placed)));
        }
        for (index, result) in results.into_iter().rev() {
            match result {
                Some(object) => placed[index].0 = object,
                None => drop(placed.remove(index)),
            }
        }
        Ok(())
    }

    fn no_match(&self, placed: &[(Object, Place)]) -> Diagnostic {
        let objects = || placed.iter().map(|(object, _)| object);
        let of_kind = objects().filter(|object| self.target.kind.as_ref().is_none_or(|it| it.matches(object.kind())));
        let names: Vec<_> = of_kind.map(Object::name).collect();
        let near = match (&self.target.kind, &self.target.name) {
            (Some(kind), _) if names.is_empty() => did_you_mean(kind.as_str(), objects().map(Object::kind)),
            (_, Some(name)) if !names.iter().any(|it| name.matches(it)) => did_you_mean(name.as_str(), names),
            _ => None,
        };
        Diagnostic::new(format!("the patch matches no object: it is for {}", self.target))
            .hint(near.unwrap_or_else(|| "without this patch, `fitout render` shows what there is".to_owned()))
    }
}

#[derive(Debug)]
pub enum PatchError {
    NoMatch(Diagnostic),
    Failed(Diagnostic),
}

impl Change {
    /// `None` if the patch deletes the object.
    fn applied_to(&self, object: &Object) -> Result<Option<Object>, Diagnostic> {
        let mut body = object.body();
        match self {
            Self::Json(operations) => run(operations, &mut body)?,
            Self::Merge(patch) => {
                let Value::Object(mut fields) = body else { return Ok(Some(object.clone())) };
                let identity = take_identity(&mut fields);
                let Some(mut merged) = merge::object(&object.id().kind, fields, patch)? else { return Ok(None) };
                crate::values::merge(&mut merged, identity);
                body = merged.into();
            }
        }
        let broken = |error| Diagnostic::new(format!("after it, {error}")).hint("correct the patch");
        Object::new(&body).map(Some).map_err(broken)
    }
}

fn run(operations: &[PatchOperation], body: &mut Value) -> Result<(), Diagnostic> {
    for (number, operation) in (1..).zip(operations) {
        json_patch::patch(body, std::slice::from_ref(operation)).map_err(|error| {
            Diagnostic::new(format!("operation {number} at `{}`: {}", error.path, error.kind))
                .hint("`add` needs the path's parent to exist, and the others the path itself; a `/` in a key is `~1`")
        })?;
        // The last item stands for the `-` that has just added it.
        let (path, placed) = (operation.path(), |path: &str| body.pointer(path));
        let value = placed(path.as_str()).or_else(|| placed(path.as_str().strip_suffix("/-")?)?.as_array()?.last());
        if value.is_some_and(|value| path.count() + depth(value) > limits::NESTING) {
            let message = format!("operation {number} nests it deeper than the limit of {}", limits::NESTING);
            return Err(Diagnostic::new(message).hint("correct the patch"));
        }
        // Each copy can double the object.
        if matches!(operation, PatchOperation::Copy(_)) && body.to_string().len() > limits::PATCHED_BYTES {
            let message =
                format!("operation {number} makes it larger than the limit of {} MiB", limits::PATCHED_BYTES >> 20);
            return Err(Diagnostic::new(message).hint("no API server would take it: copy less"));
        }
    }
    Ok(())
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// Moves what names an object into a map of the same shape.
pub(crate) fn take_identity(fields: &mut Map<String, Value>) -> Map<String, Value> {
    let take = |map: &mut Map<String, Value>, keys: [&str; 2]| -> Map<String, Value> {
        keys.into_iter().filter_map(|key| map.remove_entry(key)).collect()
    };
    let mut identity = take(fields, ["apiVersion", "kind"]);
    if let Some(Value::Object(metadata)) = fields.get_mut("metadata") {
        identity.insert("metadata".to_owned(), take(metadata, ["name", "namespace"]).into());
    }
    identity
}

fn operation((index, item): (usize, Value)) -> Result<PatchOperation, Diagnostic> {
    let hint = match item["op"].text() {
        "add" | "replace" | "test" => "it needs a `value`, and a `path` like `/spec/replicas`",
        "copy" | "move" => "it needs a `from` and a `path`, each like `/spec/replicas`",
        "remove" => "it needs a `path` like `/spec/replicas`",
        _ => "`op` is `add`, `remove`, `replace`, `move`, `copy` or `test`",
    };
    serde_json::from_value(item)
        .map_err(|_| Diagnostic::new(format!("operation {} of the JSON patch is not valid", index + 1)).hint(hint))
}
