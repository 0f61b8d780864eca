//! Making sure of the Secrets that add-ons are to be given, before the run's first write.

use std::collections::BTreeSet;

use fitout_core::component::needed_secrets;
use fitout_core::diagnostic::{Cause, Diagnostic, did_you_mean};
use fitout_core::grant::Grant;
use fitout_core::graph::Need;
use fitout_core::json::Lenient;
use fitout_core::object::ObjectId;
use fitout_core::source::Content;
use futures::future::try_join_all;
use serde_json::{Map, Value};

use super::{Prepared, Set};
use crate::cluster::{ClusterError, call};
use crate::issuer::certificate;
use crate::load::Loaded;
use crate::session::Session;

/// For a session with no hub. What comes from one is only being planned.
pub(super) fn need_a_hub(loaded: &Loaded, set: &Set) -> Vec<Diagnostic> {
    let declared = loaded.inputs.iter().filter(|input| input.sealed.is_none()).map(|input| &input.declared);
    let asking = declared.filter(|it| it.addon.spec.hub_access && set.addons.contains_key(it.addon.name()));
    let problem = Diagnostic::new("only a hub can give an add-on `hubAccess`");
    let problem = problem.hint("send the Addon there with `fitout push`, or rehearse it with --sandbox");
    asking.map(|it| problem.clone().at(it.place("spec.hubAccess")).about(it.addon.name())).collect()
}

/// Those that components take from their callers.
pub(super) async fn check(session: &Session, set: &Set) -> Result<Vec<Diagnostic>, ClusterError> {
    let is_component =
        |it: &&Prepared| matches!(it.candidate.snapshot.addon.spec.source.content, Content::Component(_));
    let components = set.addons.values().map(AsRef::as_ref).filter(is_component);
    let needs = components.flat_map(|it| needed_secrets(&it.bundle).into_iter().map(move |need| (it, need)));
    let checks: Vec<_> = needs.map(|(prepared, (id, keys))| check_one(session, set, prepared, id, keys)).collect();
    Ok(try_join_all(checks).await?.concat())
}

async fn check_one(
    session: &Session,
    set: &Set,
    prepared: &Prepared,
    id: ObjectId,
    keys: BTreeSet<String>,
) -> Result<Vec<Diagnostic>, ClusterError> {
    let (name, there) = (prepared.candidate.name(), session.at(&id)?);
    let holder = set.claims().owner(&id).and_then(|owner| set.addons.get(owner));
    let coming = holder.and_then(|it| it.bundle.all_items().find(|item| *item.id() == id && item.grant.is_none()));
    // One that comes empty is filled by somebody else.
    let secret = match coming.map(|item| item.object.body()).filter(|body| body["data"].is_object()) {
        Some(body) => Some(body),
        None => there.cluster.get(call::secret(&id)).await?,
    };
    let may_create =
        |need: &Need| matches!(need, Need::Addon { any_of, .. } if any_of.iter().any(|it| set.addons.contains_key(it)));
    let may_come = holder.is_some() || set.graph.needs.get(name).into_iter().flatten().any(may_create);
    let problems = match &secret {
        Some(secret) => faults(prepared, &id, &keys, secret),
        None if may_come || there.is_sandbox => Vec::new(),
        None => {
            let keys = Vec::from_iter(keys).join("`, `");
            let hint = format!(
                "create it with `{keys}`, name another under `secrets` in the values, or require the add-on that makes it"
            );
            vec![Diagnostic::new(format!("{name} needs the {id}, which does not exist")).hint(hint)]
        }
    };
    let place =
        |problem: Diagnostic| problem.at(prepared.candidate.place.clone()).about(name).because(Cause::Dependency);
    Ok(problems.into_iter().map(place).collect())
}

fn faults(prepared: &Prepared, id: &ObjectId, keys: &BTreeSet<String>, secret: &Value) -> Vec<Diagnostic> {
    let name = prepared.candidate.name();
    let present = || secret["data"].as_object().into_iter().flat_map(Map::keys).map(String::as_str);
    let lack = |key: &String| {
        let others = present().filter(|it| !keys.contains(*it));
        let hint =
            did_you_mean(key, others).unwrap_or("add it, or name another key under `secrets` in the values".into());
        Diagnostic::new(format!("{name} needs the key `{key}` of the {id}, which is missing or empty")).hint(hint)
    };
    let lacking: Vec<_> = keys.iter().filter(|key| secret["data"][key].text().is_empty()).map(lack).collect();
    if !lacking.is_empty() {
        return lacking;
    }
    let flaws = prepared.bundle.all_items().filter_map(|item| match &item.grant {
        Some(Grant::Certificate(serving)) if serving.ca_beside(item.id()) == *id => certificate::flaw(secret, serving),
        _ => None,
    });
    let hint = "put a CA's certificate and private key in it";
    flaws.map(|flaw| Diagnostic::new(format!("{name} cannot sign with the {id}, since {flaw}")).hint(hint)).collect()
}
