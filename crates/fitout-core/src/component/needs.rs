//! The Secrets that a component takes from its caller.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::bundle::Bundle;
use crate::grant::Grant;
use crate::json::Lenient;
use crate::object::{GroupKind, ObjectId};
use crate::workload;

/// Those that it signs with or mounts keys of, and does not have itself, each with the keys that it must hold.
pub fn needed_secrets(bundle: &Bundle) -> BTreeMap<ObjectId, BTreeSet<String>> {
    let mut needed = BTreeMap::<_, BTreeSet<_>>::new();
    for item in bundle.all_items() {
        if let Some(Grant::Certificate(serving)) = &item.grant {
            let keys = [serving.certificate.clone(), serving.private_key.clone()];
            needed.entry(serving.ca_beside(item.id())).or_default().extend(keys);
        }
        let Some(pointer) = workload::pod_spec_pointer(&item.id().kind) else { continue };
        let body = item.object.body();
        let volumes = body.pointer(pointer).unwrap_or(&Value::Null)["volumes"].items();
        for secret in volumes.iter().map(|volume| &volume["secret"]).filter(|secret| secret["optional"] != true) {
            let (kind, name) = (GroupKind::new("", "Secret"), secret["secretName"].text().to_owned());
            let id = ObjectId { kind, name, ..item.id().clone() };
            for file in secret["items"].items() {
                needed.entry(id.clone()).or_default().insert(file["key"].text().to_owned());
            }
        }
    }
    needed.retain(|id, _| bundle.all_items().all(|item| item.id() != id));
    needed
}
