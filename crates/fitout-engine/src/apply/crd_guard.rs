//! Refusing a change to a CRD that would cost its objects their data.

use fitout_core::crd::{dropped_versions, losses};
use fitout_core::fields::FieldSet;
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::json::Lenient;
use fitout_core::marks;
use fitout_core::object::{GroupKind, ObjectId};
use fitout_core::record::{Role, State};
use fitout_core::words::counted;
use serde_json::Value;

use super::Run;
use crate::cluster::{ClusterError, Live, Query, View};

pub(super) async fn objection(
    run: &Run,
    id: &ObjectId,
    live: &Value,
    new: &Value,
) -> Result<Option<Issue>, ClusterError> {
    let (group, plural) = (live["spec"]["group"].text(), live["spec"]["names"]["plural"].text());
    let kind = GroupKind::new(group, live["spec"]["names"]["kind"].text());
    let list = async |version: &str, view| {
        Query::new(format!("/apis/{group}/{version}/{plural}"), view).list(&run.session.at(id)?.cluster).await
    };
    let refuse = |message: String, hint: &str| {
        Issue::about(id, IssueCode::UnsupportedAddonModification, message).hint(hint.to_owned())
    };

    if let Some(version) = dropped_versions(live, new).first() {
        let served = live["spec"]["versions"].items().iter().find(|version| version["served"] == true);
        let count = match served {
            Some(served) => list(served["name"].text(), View::Metadata).await?.iter().count(),
            None => 0,
        };
        let hint =
            "keep that version until every object has been written again and it is out of `status.storedVersions`";
        return Ok(Some(refuse(
            format!("it drops the stored version {version}, with {} at risk", counted(count, "object")),
            hint,
        )));
    }
    for loss in losses(live, new).into_iter().filter(|_| !run.options.accept_data_loss) {
        let (version, mut at_risk, mut used) = (loss.version, 0, Vec::new());
        for object in list(version, View::Whole).await?.iter() {
            let lost = loss.fields_of(&after_this_run(run, &kind, object));
            at_risk += usize::from(!lost.is_empty());
            used.extend(lost);
        }
        used.sort();
        used.dedup();
        if at_risk > 0 {
            let message =
                format!("it drops {} from {version}, with {} at risk", used.join(", "), counted(at_risk, "object"));
            return Ok(Some(refuse(message, "move the data out of those fields first, or pass --accept-data-loss")));
        }
    }
    Ok(None)
}

/// The live object less the fields that Fitout applied, if this run applies or prunes it: those are
/// in the files, where the user has changed them along with the CRD.
fn after_this_run(run: &Run, kind: &GroupKind, object: &Live) -> Value {
    let (identity, mut body) = (object.identity(), object.value());
    let id = ObjectId::new(kind.clone(), identity.namespace.as_deref(), &identity.name);
    let Some(owner) = marks::owner(&body).and_then(|owner| run.set.addons.get(owner)) else { return body };
    let Some(item) = owner.bundle.items.iter().find(|item| *item.id() == id) else {
        let is_listed = |state: &State| state.inventory.0.get(&id).is_some_and(|it| it.role != Role::Kept && !it.keep);
        return if run.states.get(owner.candidate.name()).is_some_and(is_listed) { Value::Null } else { body };
    };
    let wanted = item.object.body();
    for leaf in FieldSet::ours(&body).leaves() {
        match leaf.prefixes().find(|path| path.get(&wanted).is_none()) {
            Some(dropped) => dropped.put(&mut body, None),
            None => leaf.put(&mut body, leaf.get(&wanted).cloned()),
        }
    }
    body
}
