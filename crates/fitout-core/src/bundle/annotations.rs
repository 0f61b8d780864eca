//! The ordering annotations of KOTS, Argo CD and cli-utils.

use std::fmt;

use serde_json::Value;

use super::hooks::words;
use crate::diagnostic::Diagnostic;
use crate::health::{LEADER_LEASE, lease_named};
use crate::object::{GroupKind, Object, ObjectId};

pub(super) const PHASE: &str = "kots.io/creation-phase";
pub(super) const WAVE: &str = "argocd.argoproj.io/sync-wave";
pub(super) const DEPENDS_ON: &str = "config.kubernetes.io/depends-on";

pub(super) fn number(object: &Object, key: &str) -> Result<Option<i64>, Diagnostic> {
    let parse = |text: &str| {
        text.trim().parse().map_err(|_| malformed(key, text).hint("write a whole number in quotes, such as \"-1\""))
    };
    object.annotation(key).map(parse).transpose()
}

/// `kots.io/exclude` decides alone where both it and `kots.io/when` are given.
pub(super) fn is_excluded(object: &Object) -> Result<bool, Diagnostic> {
    let flag = |key| match object.annotation(key) {
        None => Ok(None),
        Some("1" | "t" | "T" | "true" | "True" | "TRUE") => Ok(Some(true)),
        Some("0" | "f" | "F" | "false" | "False" | "FALSE") => Ok(Some(false)),
        Some(other) => Err(malformed(key, other).hint("write \"true\" or \"false\"")),
    };
    match flag("kots.io/exclude")? {
        Some(excluded) => Ok(excluded),
        None => Ok(flag("kots.io/when")? == Some(false)),
    }
}

/// One that could not be read would count for nothing.
pub(super) fn check_lease(object: &Object) -> Result<(), Diagnostic> {
    let wrong = object.annotation(LEADER_LEASE).filter(|text| lease_named(text).is_none());
    wrong.map_or(Ok(()), |text| Err(malformed(LEADER_LEASE, text).hint("write the Lease's `namespace/name`")))
}

/// Whether any tool's annotation asks that the object outlive its add-on.
pub fn is_marked_keep<'a>(annotation: impl Fn(&str) -> Option<&'a str>) -> bool {
    const MARKS: [(&str, &str); 6] = [
        ("helm.sh/resource-policy", "keep"),
        ("kots.io/keep", "true"),
        ("cli-utils.sigs.k8s.io/on-remove", "keep"),
        ("client.lifecycle.config.k8s.io/deletion", "detach"),
        ("argocd.argoproj.io/sync-options", "prune=false"),
        ("argocd.argoproj.io/sync-options", "delete=false"),
    ];
    annotation("addon.open-cluster-management.io/deletion-orphan").is_some()
        || MARKS.iter().any(|(key, mark)| words(annotation(key)).any(|word| word == *mark))
}

pub(super) fn depends_on(object: &Object) -> Result<Vec<ObjectId>, Diagnostic> {
    let reference = |text: &str| {
        let (group, namespace, kind, name) = match text.trim().split('/').collect::<Vec<_>>()[..] {
            [group, kind, name] => (group, None, kind, name),
            [group, "namespaces", namespace, kind, name] => (group, Some(namespace.to_owned()), kind, name),
            _ => {
                return Err(malformed(DEPENDS_ON, text).hint(
                    "write `group/Kind/name` or `group/namespaces/namespace/Kind/name`; the core group is empty",
                ));
            }
        };
        Ok(ObjectId { kind: GroupKind::new(group, kind), namespace, name: name.to_owned(), host: None })
    };
    object.annotation(DEPENDS_ON).into_iter().flat_map(|list| list.split(',')).map(reference).collect()
}

/// One `path=value` pair of `kots.io/wait-for-properties`.
#[derive(Clone, Debug, PartialEq)]
pub struct Property {
    path: String,
    pointer: String,
    value: String,
}

impl Property {
    pub fn holds(&self, live: &Value) -> bool {
        live.pointer(&self.pointer).is_some_and(|found| match found {
            Value::String(text) => *text == self.value,
            other => serde_json::from_str::<Value>(&self.value).is_ok_and(|wanted| wanted == *other),
        })
    }
}

impl fmt::Display for Property {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.path, self.value)
    }
}

pub(super) fn properties(object: &Object) -> Result<Vec<Property>, Diagnostic> {
    const KEY: &str = "kots.io/wait-for-properties";
    let property = |pair: &str| {
        let (path, value) = pair.trim().split_once('=').filter(|(_, value)| !value.is_empty())?;
        Some(Property { path: path.to_owned(), pointer: pointer(path)?, value: value.to_owned() })
    };
    let hint = "write `path=value` pairs, such as `.status.phase=Ready,.status.conditions[0].status=True`";
    let pairs = object.annotation(KEY).into_iter().flat_map(|list| list.split(','));
    pairs.map(|pair| property(pair).ok_or_else(|| malformed(KEY, pair).hint(hint))).collect()
}

/// Turns kubectl's `.a.b\.c[0]` into the JSON pointer `/a/b.c/0`.
fn pointer(path: &str) -> Option<String> {
    let mut pointer = String::new();
    for segment in path.strip_prefix('.')?.replace("\\.", "\0").split('.') {
        let mut parts = segment.split('[');
        let field = parts.next().filter(|field| !field.is_empty())?;
        pointer = format!("{pointer}/{}", field.replace('~', "~0").replace('/', "~1").replace('\0', "."));
        for index in parts {
            pointer = format!("{pointer}/{}", index.strip_suffix(']')?.parse::<usize>().ok()?);
        }
    }
    Some(pointer)
}

fn malformed(key: &str, value: &str) -> Diagnostic {
    Diagnostic::new(format!("the annotation `{key}` cannot be `{value}`"))
}
