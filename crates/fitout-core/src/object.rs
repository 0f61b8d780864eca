//! Kubernetes objects and the names that identify them.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

/// A kind, whatever its version. The core group is empty.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct GroupKind {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub group: String,
    pub kind: String,
}

impl GroupKind {
    pub fn new(group: &str, kind: &str) -> Self {
        Self { group: group.to_owned(), kind: kind.to_owned() }
    }

    pub fn of(api_version: &str, kind: &str) -> Self {
        Self::new(api_version.split_once('/').map_or("", |(group, _)| group), kind)
    }

    /// For matching on: `("apps", "Deployment")`.
    pub fn parts(&self) -> (&str, &str) {
        (&self.group, &self.kind)
    }

    pub fn is_crd(&self) -> bool {
        self.parts() == ("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    pub fn is_namespace(&self) -> bool {
        self.parts() == ("", "Namespace")
    }
}

impl fmt::Display for GroupKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.parts() {
            ("", kind) => f.write_str(kind),
            (group, kind) => write!(f, "{kind}.{group}"),
        }
    }
}

/// What makes two objects the same object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ObjectId {
    #[serde(flatten)]
    pub kind: GroupKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub name: String,
    /// The hosting cluster that it is on, if it is on one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
}

impl ObjectId {
    pub fn new(kind: GroupKind, namespace: Option<&str>, name: &str) -> Self {
        Self { kind, namespace: namespace.map(str::to_owned), name: name.to_owned(), host: None }
    }

    pub fn of_namespace(name: &str) -> Self {
        Self::new(GroupKind::new("", "Namespace"), None, name)
    }

    /// The Namespace that it is in.
    pub fn home(&self) -> Option<Self> {
        Some(Self { host: self.host.clone(), ..Self::of_namespace(self.namespace.as_ref()?) })
    }

    pub fn of_crd(name: &str) -> Self {
        Self::new(GroupKind::new("apiextensions.k8s.io", "CustomResourceDefinition"), None, name)
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", self.kind.kind)?;
        self.namespace.iter().try_for_each(|namespace| write!(f, "{namespace}/"))?;
        f.write_str(&self.name)?;
        self.host.iter().try_for_each(|host| write!(f, " on {host}"))
    }
}

/// An API as Helm's capabilities name it: `group/version`, or `group/version/Kind`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct ApiName {
    pub api_version: String,
    pub kind: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("an API is written `group/version` or `group/version/Kind`, such as `cert-manager.io/v1/Certificate`")]
pub struct InvalidApiName;

impl ApiName {
    pub fn group_kind(&self) -> Option<GroupKind> {
        self.kind.as_ref().map(|kind| GroupKind::of(&self.api_version, kind))
    }
}

impl std::str::FromStr for ApiName {
    type Err = InvalidApiName;

    fn from_str(text: &str) -> Result<Self, InvalidApiName> {
        let (api_version, kind) = match text.rsplit_once('/') {
            Some((front, last)) if last.starts_with(|c: char| c.is_ascii_uppercase()) => (front, Some(last)),
            _ => (text, None),
        };
        let core = api_version == "v1";
        let valid = (core || api_version.contains('/'))
            && is_api_version(api_version)
            && kind.is_none_or(|kind| kind.bytes().all(|byte| byte.is_ascii_alphanumeric()));
        valid.then(|| Self { api_version: api_version.to_owned(), kind: kind.map(str::to_owned) }).ok_or(InvalidApiName)
    }
}

crate::written_as_text!(ApiName);

impl fmt::Display for ApiName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.api_version)?;
        self.kind.iter().try_for_each(|kind| write!(f, "/{kind}"))
    }
}

fn is_api_version(text: &str) -> bool {
    let is_name = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
    };
    text.splitn(2, '/').all(is_name)
}

/// Whether `text` can stand as one segment of a request's path, which every name must.
fn is_path_segment(text: &str) -> bool {
    !matches!(text, "" | "." | "..") && !text.contains(['/', '%'])
}

/// One Kubernetes object. The body stays compact JSON, a tenth of the size of a parsed CRD, and
/// clones share it.
#[derive(Clone, Debug)]
pub struct Object(Arc<Parts>);

#[derive(Debug)]
struct Parts {
    id: ObjectId,
    api_version: String,
    annotations: BTreeMap<String, String>,
    json: Box<RawValue>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum InvalidObject {
    #[error("the document is not a map, so it is no Kubernetes object")]
    NotAMap,
    #[error("the object has no `{0}`")]
    Missing(&'static str),
    #[error("`{0}` is not a string")]
    NotText(String),
    #[error("`{field}` cannot be `{value}`")]
    Malformed { field: &'static str, value: String },
    #[error("the object has a key that cannot be stored")]
    Unstorable,
}

impl Object {
    pub fn new(body: &Value) -> Result<Self, InvalidObject> {
        if !body.is_object() {
            return Err(InvalidObject::NotAMap);
        }
        let optional = |field: &'static str, valid: fn(&str) -> bool| match field
            .split('.')
            .fold(body, |value, key| &value[key])
        {
            Value::Null => Ok(None),
            Value::String(text) if text.is_empty() => Ok(None),
            Value::String(text) if valid(text) => Ok(Some(text.clone())),
            Value::String(text) => Err(InvalidObject::Malformed { field, value: text.clone() }),
            _ => Err(InvalidObject::NotText(field.to_owned())),
        };
        let required = |field, valid| optional(field, valid)?.ok_or(InvalidObject::Missing(field));
        let kind = required("kind", is_path_segment)?;
        let api_version = required("apiVersion", is_api_version)?;
        let id = ObjectId {
            kind: GroupKind::of(&api_version, &kind),
            namespace: optional("metadata.namespace", is_path_segment)?,
            name: required("metadata.name", is_path_segment)?,
            host: body["metadata"]["annotations"][crate::marks::HOST].as_str().map(str::to_owned),
        };
        text_map(body, "labels")?;
        let annotations = text_map(body, "annotations")?;
        let json = serde_json::value::to_raw_value(body).map_err(|_| InvalidObject::Unstorable)?;
        Ok(Self(Arc::new(Parts { id, api_version, annotations, json })))
    }

    pub fn id(&self) -> &ObjectId {
        &self.0.id
    }

    pub fn api_version(&self) -> &str {
        &self.0.api_version
    }

    pub fn api(&self) -> ApiName {
        ApiName { api_version: self.api_version().to_owned(), kind: Some(self.kind().to_owned()) }
    }

    pub fn kind(&self) -> &str {
        &self.0.id.kind.kind
    }

    pub fn name(&self) -> &str {
        &self.0.id.name
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.0.annotations.get(key).map(String::as_str)
    }

    /// Open Cluster Management's marks may be either.
    pub(crate) fn annotation_or_label(&self, key: &str) -> Option<String> {
        let label = || Some(self.body()["metadata"]["labels"][key].as_str()?.to_owned());
        self.annotation(key).map(str::to_owned).or_else(|| self.json().contains(key).then(label)?)
    }

    pub fn json(&self) -> &str {
        self.0.json.get()
    }

    /// Parses the body, so keep the result no longer than it is needed.
    pub fn body(&self) -> Value {
        crate::json::parse_deep(self.json().as_bytes()).expect("the body was serialised from a JSON value")
    }
}

fn text_map(body: &Value, field: &str) -> Result<BTreeMap<String, String>, InvalidObject> {
    let entries = body["metadata"][field].as_object().into_iter().flatten();
    entries
        .filter(|(_, value)| !value.is_null())
        .map(|(key, value)| match value {
            Value::String(text) => Ok((key.clone(), text.clone())),
            _ => Err(InvalidObject::NotText(format!("metadata.{field}.{key}"))),
        })
        .collect()
}

impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        self.json() == other.json()
    }
}

impl Serialize for Object {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.json.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(&Value::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
