//! The labels and annotations by which Fitout knows its objects.

use serde_json::Value;

use crate::addon::AddonName;
use crate::digest::Digest;
use crate::json::Lenient;
use crate::object::GroupKind;

pub const FIELD_MANAGER: &str = "fitout";
/// A label on every managed object, for lists and watches to select by.
pub const MANAGED: &str = "fitout.dev/managed";
/// A label that names the owner. Kinds that add-ons can share have none.
pub const ADDON: &str = "fitout.dev/addon";
/// An annotation with the digest of what was last applied.
pub const DIGEST: &str = "fitout.dev/digest";
/// The annotation in which `kubectl apply` keeps a copy of the object.
pub(crate) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// An annotation on a namespace that did not exist before Fitout needed it.
pub const CREATED: &str = "fitout.dev/created";
/// An annotation on a copy of the pull secret, with the source's `namespace/name`.
pub(crate) const COPY_OF: &str = "fitout.dev/copy-of";
/// An annotation on what goes to a hosting cluster, with the name of that.
pub const HOST: &str = "fitout.dev/host";

pub fn is_shareable(kind: &GroupKind) -> bool {
    kind.is_crd() || kind.is_namespace()
}

/// Marks `body`, whose `metadata` is a map, as belonging to `addon`.
pub(crate) fn stamp(body: &mut Value, addon: &AddonName) -> Digest {
    let shareable = is_shareable(&GroupKind::of(body["apiVersion"].text(), body["kind"].text()));
    let metadata = &mut body["metadata"];
    for field in ["labels", "annotations"] {
        if !metadata[field].is_object() {
            metadata[field] = Value::Object(serde_json::Map::new());
        }
    }
    metadata["labels"][MANAGED] = "true".into();
    if !shareable {
        metadata["labels"][ADDON] = addon.as_str().into();
    }
    // The namespace stays out of the digest: it is a guess until the kind's scope is known.
    let namespace = metadata.as_object_mut().and_then(|metadata| metadata.remove("namespace"));
    let digest = Digest::of(body);
    if let Some(namespace) = namespace {
        body["metadata"]["namespace"] = namespace;
    }
    body["metadata"]["annotations"][DIGEST] = digest.as_str().into();
    digest
}

pub fn owner(live: &Value) -> Option<&str> {
    live["metadata"]["labels"][ADDON].as_str()
}

/// Whether it is a copy of a pull secret that Fitout has not let go of.
pub fn is_copy(live: &Value) -> bool {
    is_marked(live) && owner(live).is_none() && live["metadata"]["annotations"][COPY_OF].is_string()
}

pub fn has_digest(live: &Value, digest: &Digest) -> bool {
    live["metadata"]["annotations"][DIGEST] == digest.as_str()
}

/// Whether Fitout has applied the object.
pub fn is_marked(live: &Value) -> bool {
    live["metadata"]["labels"][MANAGED].is_string() || live["metadata"]["annotations"][DIGEST].is_string()
}

pub(crate) fn is_mark(key: &str) -> bool {
    [MANAGED, ADDON, DIGEST].contains(&key)
}

/// Puts back the marks of `metadata`, which leaving all labels or annotations to others would lose.
pub(crate) fn restore(request: &mut Value, metadata: &Value) {
    for (section, key) in [("labels", MANAGED), ("labels", ADDON), ("annotations", DIGEST)] {
        if let Some(mark) = metadata[section].get(key) {
            request["metadata"][section][key] = mark.clone();
        }
    }
}

#[test]
fn a_custom_kind_named_namespace_has_an_owner() {
    let owner = |api_version| {
        let mut body = serde_json::json!({"apiVersion": api_version, "kind": "Namespace", "metadata": {}});
        stamp(&mut body, &"bus".parse().unwrap());
        body["metadata"]["labels"][ADDON].take()
    };
    assert_eq!([owner("v1"), owner("servicebus.azure.com/v1")], [Value::Null, "bus".into()]);
}
