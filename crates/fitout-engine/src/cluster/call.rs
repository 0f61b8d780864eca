//! Requests to the API server, as values.

use fitout_core::apis::{Resource, Scope};
use fitout_core::marks::FIELD_MANAGER;
use fitout_core::object::ObjectId;
use http::Method;
use http::header::{ACCEPT, CONTENT_TYPE, USER_AGENT};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
const JSON: &str = "application/json";

#[derive(Clone)]
pub(crate) struct Call {
    method: Method,
    uri: String,
    accept: &'static str,
    content_type: &'static str,
    body: bytes::Bytes,
    /// Whether only the holder of the lock may send it.
    pub needs_lock: bool,
    /// Whether it skips the queue of requests.
    pub is_urgent: bool,
}

pub(crate) fn collection(resource: &Resource, namespace: Option<&str>) -> String {
    let root = if resource.kind.group.is_empty() { "api" } else { "apis" };
    let within = namespace.filter(|_| resource.scope == Scope::Namespaced);
    let within = within.map(|name| format!("/namespaces/{}", utf8_percent_encode(name, RESERVED))).unwrap_or_default();
    format!("/{root}/{}{within}/{}", resource.api_version, utf8_percent_encode(&resource.plural, RESERVED))
}

pub(crate) fn path(resource: &Resource, id: &ObjectId) -> String {
    member(&collection(resource, id.namespace.as_deref()), &id.name)
}

/// The collection `plural` of `api`, such as `/api/v1`, in the namespace of `id`.
pub(crate) fn beside(api: &str, plural: &str, id: &ObjectId) -> String {
    format!("{}/{plural}", member(&format!("{api}/namespaces"), id.namespace.as_deref().unwrap_or_default()))
}

pub(crate) fn secret(id: &ObjectId) -> String {
    member(&beside("/api/v1", "secrets", id), &id.name)
}

pub(crate) fn member(collection: &str, name: &str) -> String {
    format!("{collection}/{}", utf8_percent_encode(name, RESERVED))
}

impl Call {
    fn new(method: Method, path: String, content_type: &'static str, body: String) -> Self {
        Self {
            needs_lock: method != Method::GET,
            is_urgent: false,
            method,
            uri: path,
            accept: JSON,
            content_type,
            body: body.into(),
        }
    }

    fn write(method: Method, path: String, content_type: &'static str, body: String) -> Self {
        Self::new(method, path, content_type, body).query("fieldManager", FIELD_MANAGER)
    }

    pub(crate) fn get(path: impl Into<String>) -> Self {
        Self::new(Method::GET, path.into(), JSON, String::new())
    }

    pub(crate) fn create(collection: String, object: &Value) -> Self {
        Self::write(Method::POST, collection, JSON, object.to_string())
    }

    pub(crate) fn replace(path: String, object: &Value) -> Self {
        Self::write(Method::PUT, path, JSON, object.to_string())
    }

    pub(crate) fn apply(path: String, json: String, force: bool) -> Self {
        Self::apply_as(FIELD_MANAGER, path, json, force)
    }

    pub(crate) fn apply_as(manager: &str, path: String, json: String, force: bool) -> Self {
        Self::new(Method::PATCH, path, "application/apply-patch+yaml", yaml_safe(json))
            .query("fieldManager", manager)
            .query("force", &force.to_string())
    }

    pub(crate) fn merge_patch(path: String, patch: &Value) -> Self {
        Self::write(Method::PATCH, path, "application/merge-patch+json", patch.to_string())
    }

    pub(crate) fn delete(path: String, options: &Value) -> Self {
        Self::new(Method::DELETE, path, JSON, options.to_string())
    }

    /// Adds a parameter, unless its value is empty.
    pub(crate) fn query(mut self, key: &str, value: &str) -> Self {
        if !value.is_empty() {
            let separator = if self.uri.contains('?') { '&' } else { '?' };
            self.uri = format!("{}{separator}{key}={}", self.uri, utf8_percent_encode(value, RESERVED));
        }
        self
    }

    pub(crate) fn accept(self, accept: &'static str) -> Self {
        Self { accept, ..self }
    }

    /// Asks for no more of one object than its metadata.
    pub(crate) fn metadata_only(self) -> Self {
        self.accept("application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json")
    }

    pub(crate) fn dry_run(self) -> Self {
        Self { needs_lock: false, ..self.query("dryRun", "All") }
    }

    /// For the calls that take, renew and release the lock.
    pub(crate) fn for_lock(self) -> Self {
        Self { needs_lock: false, is_urgent: true, ..self }
    }

    /// How many places it takes in the queue. The server gives up on an apply after 34 s, which large CRDs
    /// exceed if many of them share its processors.
    pub(super) fn weight(&self) -> u32 {
        const BYTES_A_PLACE: usize = 32 << 10;
        (1 + self.body.len() / BYTES_A_PLACE).min(super::CONCURRENT_REQUESTS / 2) as u32
    }

    pub(super) fn request(&self) -> http::Result<http::Request<kube::client::Body>> {
        http::Request::builder()
            .method(&self.method)
            .uri(&self.uri)
            .header(ACCEPT, self.accept)
            .header(CONTENT_TYPE, self.content_type)
            .header(USER_AGENT, concat!("fitout/", env!("CARGO_PKG_VERSION")))
            .body(self.body.clone().into())
    }
}

/// The server reads an apply request as YAML, which refuses or folds some characters that JSON takes.
fn yaml_safe(json: String) -> String {
    let is_unsafe =
        |c: char| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    if !json.contains(is_unsafe) {
        return json;
    }
    json.chars().map(|c| if is_unsafe(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() }).collect()
}
