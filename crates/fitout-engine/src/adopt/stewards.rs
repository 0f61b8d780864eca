//! Refusing objects that another tool would go on managing.

use fitout_core::addon::Addon;
use fitout_core::adoption::{Steward, stewards};
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::object::{GroupKind, ObjectId};
use serde_json::Value;

use super::release;
use crate::cluster::{ClusterError, Live, View, call, permitted};
use crate::session::Session;

/// Why `addon` must not take the live object. A tool counts as active unless the cluster shows that
/// it has stopped: Flux and Argo CD often run elsewhere.
pub(crate) async fn objection(
    session: &Session,
    addon: &Addon,
    is_adopting: bool,
    id: &ObjectId,
    live: &Value,
) -> Result<Option<Issue>, ClusterError> {
    for steward in stewards(live) {
        let (message, hint) = match &steward {
            Steward::Helm { release, namespace } => {
                let is_namesake = (release.as_str(), namespace.as_str()) == (addon.release_name(), addon.namespace());
                if (is_namesake && is_adopting)
                    || permitted(release::records(session, release, namespace).await)?.is_some_and(|all| all.is_empty())
                {
                    continue;
                }
                let rename = if is_namesake {
                    String::new()
                } else {
                    format!("`name: {release}`, `namespace: {namespace}` and ")
                };
                (
                    format!("it belongs to the Helm release {namespace}/{release}"),
                    format!("to take that release over, set {rename}`adopt: true`"),
                )
            }
            Steward::Flux { group, kind, name, namespace } => {
                let is_active = |owner: &Live| {
                    owner.identity().name == *name
                        && owner.identity().namespace.as_ref() == Some(namespace)
                        && owner.value()["spec"]["suspend"] != true
                };
                if any(session, &GroupKind::new(group, kind), is_active).await? == Some(false) {
                    continue;
                }
                let hint =
                    format!("suspend that {kind}; if Flux is gone, remove the label {group}/name from the object");
                (format!("Flux reconciles it, through the {kind} {namespace}/{name}"), hint)
            }
            Steward::Argo { application } => {
                // An Application outside Argo CD's own namespace is tracked as `namespace_name`.
                let is_active = |owner: &Live| application.rsplit('_').next() == Some(&owner.identity().name);
                if any(session, &GroupKind::new("argoproj.io", "Application"), is_active).await? == Some(false) {
                    continue;
                }
                let hint = "delete that Application without cascading; if Argo CD is gone, remove its tracking mark from the object";
                (format!("Argo CD reconciles it, through the Application {application}"), hint.to_owned())
            }
        };
        return Ok(Some(Issue::about(id, IssueCode::ConfigurationConflict, message).hint(hint)));
    }
    Ok(None)
}

/// Whether any object of the kind is a match, where this cluster can tell.
async fn any(
    session: &Session,
    kind: &GroupKind,
    is_match: impl Fn(&Live) -> bool,
) -> Result<Option<bool>, ClusterError> {
    let Some(collection) =
        session.home.discovery.apis().preferred(kind).map(|resource| call::collection(resource, None))
    else {
        return Ok(None);
    };
    let store = session.home.stores.all(collection, View::Whole).await?;
    Ok(store.map(|store| store.read(|listing| listing.iter().any(is_match))))
}
