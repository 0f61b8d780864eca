//! What a chart read from the cluster, so that it is rendered again when that changes.

use std::collections::{BTreeMap, BTreeSet};

use fitout_core::addon::AddonName;
use fitout_core::apis::Apis;
use fitout_core::digest::Digest;
use fitout_core::marks;
use fitout_core::object::ObjectId;
use futures::future::try_join_all;
use serde_json::Value;

use super::{Placed, Target};
use crate::cluster::{Cluster, ClusterError, call, permitted};

pub(super) type Lookups = BTreeMap<String, Option<Digest>>;

/// A chart's `tpl` can run a `lookup` that is in its values.
pub(super) fn may_be_in(values: &str) -> bool {
    values.contains("{{") && values.contains("lookup")
}

/// Covers an object or a list, less what changes by itself and what the add-on owns.
pub(super) fn digest(mut answer: Value, addon: &AddonName) -> Option<Digest> {
    let Some(Value::Array(mut items)) = answer.get_mut("items").map(Value::take) else {
        settle(&mut answer);
        return Some(Digest::of(&answer));
    };
    items.retain(|item| marks::owner(item) != Some(addon.as_str()));
    items.iter_mut().for_each(settle);
    (!items.is_empty()).then(|| Digest::of(&items))
}

fn settle(object: &mut Value) {
    let restless = [
        ("metadata", "resourceVersion"),
        ("metadata", "managedFields"),
        ("status", "conditions"),
        ("status", "images"),
    ];
    for (section, field) in restless {
        if let Some(Value::Object(section)) = object.get_mut(section) {
            section.remove(field);
        }
    }
}

/// Drops the chart's own objects and namespace, which differ between the first run and the second.
pub(super) fn not_owned(mut lookups: Lookups, namespace: &str, placed: &Placed, apis: &Apis) -> Lookups {
    let mut own = BTreeSet::from([call::member("/api/v1/namespaces", namespace)]);
    for (object, _) in placed {
        let id = object.id();
        let id = ObjectId { namespace: id.namespace.clone().or_else(|| Some(namespace.to_owned())), ..id.clone() };
        own.extend(apis.versions(&id.kind).iter().map(|resource| call::path(resource, &id)));
    }
    let plain = |path: &str| percent_encoding::percent_decode_str(path).decode_utf8_lossy().into_owned();
    let own: BTreeSet<_> = own.iter().map(|path| plain(path)).collect();
    lookups.retain(|path, _| !own.contains(&plain(path)));
    lookups
}

/// Whether a chart that calls `lookup` may have asked for something that is not there.
pub(super) fn found_nothing(target: &Target, lookups: &Lookups) -> bool {
    target.cluster.is_none() || lookups.values().any(Option::is_none)
}

pub(super) async fn are_unchanged(
    cluster: Option<&Cluster>,
    addon: &AddonName,
    lookups: &Lookups,
) -> Result<bool, ClusterError> {
    let Some(cluster) = cluster else { return Ok(lookups.is_empty()) };
    let checks = lookups.iter().map(|(path, before)| async move {
        let answer = permitted(cluster.get(path.clone()).await)?.flatten();
        Ok(answer.and_then(|answer| digest(answer, addon)) == *before)
    });
    Ok(try_join_all(checks).await?.into_iter().all(|is_same| is_same))
}
