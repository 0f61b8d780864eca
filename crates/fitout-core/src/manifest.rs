//! Files of Kubernetes objects, read as `kubectl apply -f` reads them.

use std::sync::Arc;

use serde_json::Value;

use crate::bundle::{ARGO_HOOK, HELM_HOOK};
use crate::diagnostic::{Diagnostic, Place};
use crate::object::{InvalidObject, Object};
use crate::yaml::{Node, Stream};

const HOOK_ANNOTATIONS: [&str; 2] = [HELM_HOOK, ARGO_HOOK];

/// The objects of a file in their order, with lists expanded; or every error in it.
pub fn read(file: &str, bytes: &[u8]) -> Result<Vec<(Object, Place)>, Vec<Diagnostic>> {
    let mut found = Found::default();
    found.file(&file.into(), bytes);
    found.finish()
}

/// Reads what `helm template` printed. Each place names the template, and has no line, since the
/// output's lines are not the template's.
pub fn read_rendered(bytes: &[u8]) -> Result<Vec<(Object, Place)>, Vec<Diagnostic>> {
    let mut found = Found::default();
    let mut template: Arc<str> = "Helm's output".into();
    let (mut start, mut end, mut after_separator) = (0, 0, true);
    for line in bytes.split_inclusive(|byte| *byte == b'\n') {
        if after_separator && let Some(name) = line.strip_prefix(b"# Source: ") {
            found.file(&template, &bytes[start..end]);
            template = String::from_utf8_lossy(name.trim_ascii()).into();
            start = end + line.len();
        }
        after_separator = line.trim_ascii_end() == b"---";
        end += line.len();
    }
    found.file(&template, &bytes[start..]);
    let places = found.problems.iter_mut().filter_map(|problem| problem.place.as_mut());
    for place in places.chain(found.objects.iter_mut().map(|(_, place)| place)) {
        (place.line, place.column) = (None, None);
    }
    found.finish()
}

#[derive(Default)]
struct Found {
    objects: Vec<(Object, Place)>,
    problems: Vec<Diagnostic>,
}

impl Found {
    fn file(&mut self, file: &Arc<str>, bytes: &[u8]) {
        for node in Stream::new(file, bytes) {
            match node {
                Ok(node) => self.document(file, &node, None),
                Err(problem) => self.problems.push(problem),
            }
        }
    }

    fn document(&mut self, file: &Arc<str>, node: &Node, list: Option<&Node>) {
        if let Some(members) = node.list_members() {
            return members.iter().for_each(|member| self.document(file, member, Some(node)));
        }
        let mut body = node.to_value();
        if let Some(list) = list {
            inherit_type(&mut body, list);
        }
        name_hook(&mut body);
        match Object::new(&body) {
            Ok(object) => self.objects.push((object, node.at.in_file(file))),
            Err(error) => self.problems.push(explain(&error, file, node)),
        }
    }

    fn finish(self) -> Result<Vec<(Object, Place)>, Vec<Diagnostic>> {
        if self.problems.is_empty() { Ok(self.objects) } else { Err(self.problems) }
    }
}

/// The API server leaves the type out of the members of a `RoleList`.
fn inherit_type(body: &mut Value, list: &Node) {
    let text = |key| list.get(key).and_then(Node::text);
    if body.is_object() && body["kind"].is_null() && body["apiVersion"].is_null() {
        body["kind"] = text("kind").and_then(|kind| kind.strip_suffix("List")).into();
        body["apiVersion"] = text("apiVersion").into();
    }
}

/// Server-side apply needs a name. A hook is replaced on each run, so a fixed one serves.
fn name_hook(body: &mut Value) {
    let metadata = &body["metadata"];
    if metadata["name"].is_null()
        && HOOK_ANNOTATIONS.iter().any(|key| metadata["annotations"][key].is_string())
        && let Some(prefix) = metadata["generateName"].as_str()
    {
        body["metadata"]["name"] = prefix.trim_end_matches(['-', '.']).into();
    }
}

fn explain(error: &InvalidObject, file: &Arc<str>, node: &Node) -> Diagnostic {
    let generated = node.get("metadata").is_some_and(|metadata| metadata.get("generateName").is_some());
    let (field, hint) = match error {
        InvalidObject::NotAMap => ("", "each document is one object, with `apiVersion`, `kind` and `metadata.name`"),
        InvalidObject::Missing("metadata.name") if generated => {
            ("metadata.generateName", "give it a `name`: only a Helm or Argo CD hook can do with `generateName`")
        }
        InvalidObject::Missing(field) => (
            *field,
            "every object needs `apiVersion`, `kind` and `metadata.name`; check the spelling and indentation, \
             and look for a stray `---` above",
        ),
        InvalidObject::Unstorable => ("", "rename the key that starts with `$serde_json::private`"),
        InvalidObject::NotText(field) => (field.as_str(), "put the value in quotes"),
        InvalidObject::Malformed { field: "apiVersion", .. } => ("apiVersion", "write it like `v1` or `apps/v1`"),
        InvalidObject::Malformed { field, .. } => (*field, "it cannot hold `/` or `%`, nor be `.` or `..`"),
    };
    // The third part is a label or annotation key, which may hold dots itself.
    let (mut node, mut at) = (node, node.at);
    for key in field.splitn(3, '.') {
        let Some(entry) = node.entry(key) else { break };
        (node, at) = (&entry.value, entry.at);
    }
    Diagnostic::new(error.to_string()).at(at.in_file(file)).hint(hint)
}
