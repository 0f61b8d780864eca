//! Which cluster each of an add-on's objects goes to.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::borrowing::{Borrowed, is_filled};
use super::uses::{Uses, beside};
use super::wiring::{Workload, wire};
use super::{Host, LOCATION};
use crate::addon::Addon;
use crate::config::{map_at, replace};
use crate::diagnostic::{Diagnostic, Place};
use crate::json::Lenient;
use crate::object::{Object, ObjectId};
use crate::{marks, workload};

type Placed = Vec<(Object, Place)>;

#[derive(Clone, Copy, PartialEq)]
enum Location {
    Managed,
    Hosting,
    Nowhere,
}

/// One rendered object, under the id that it would have on the managed cluster.
struct Part {
    id: ObjectId,
    object: Object,
    place: Place,
    asked: Option<Location>,
}

/// The objects as they are sent. Those for the hosting cluster say so in [`marks::HOST`].
pub fn place(addon: &Addon, mut rendered: Placed) -> Result<Placed, Vec<Diagnostic>> {
    // Only the Cluster decides where objects go, whatever a copy of a live one says.
    for (object, _) in rendered.iter_mut().filter(|(object, _)| object.id().host.is_some()) {
        let mut body = object.body();
        body["metadata"]["annotations"].as_object_mut().map(|all| all.remove(marks::HOST));
        replace(object, &body);
    }
    let Some(host) = &addon.setting.host else { return Ok(rendered) };
    let (workloads, others) = read(addon, rendered)?.into_iter().partition(|it| workload::runs_pods(&it.id.kind));
    let (workloads, others): (Vec<_>, Vec<_>) = (workloads, others);

    let (mut hosted, mut managed, mut pods, mut placed) = (Uses::default(), Uses::default(), Vec::new(), Placed::new());
    let secrets = others.iter().filter(|it| crate::redact::is_secret(&it.id.kind));
    let filled =
        secrets.filter(|it| it.asked.map_or_else(|| is_filled(&it.object), |asked| asked == Location::Hosting));
    let (filled, mut borrowed) = (filled.map(|it| it.id.clone()).collect(), Borrowed::default());
    for Part { id, object, place, asked } in workloads {
        if asked.map_or(id.kind.kind == "DaemonSet", |asked| asked == Location::Managed) {
            managed.add(&id, &object.body());
            placed.push((object, place));
            continue;
        }
        let mut workload = Workload { id, object, place };
        // One that asks to be hosted knows where its Secrets are.
        if asked.is_none() {
            borrowed.add(addon, &mut workload, &filled);
        }
        hosted.add(&workload.id, &workload.object.body());
        pods.push(workload);
    }
    let accounts = others.iter().filter(|it| it.id.kind.parts() == ("", "ServiceAccount"));
    let wired = wire(addon, host, pods, &accounts.map(|it| (&it.id, &it.object)).collect());
    placed.extend(
        wired.objects.into_iter().chain(borrowed.secrets()).map(|(object, place)| (on_host(object, host), place)),
    );

    let called: BTreeSet<_> = others.iter().flat_map(services_called).collect();
    for Part { id, object, place, asked } in others {
        let is_hosted = asked.map_or_else(|| hosted.include(&id, || object.body()), |it| it == Location::Hosting);
        let is_needed_here = || {
            wired.accounts.contains(&id)
                || (asked.is_none() && id.kind.kind == "ServiceAccount")
                || (asked.is_none() && managed.include(&id, || object.body()))
        };
        if !is_hosted || is_needed_here() {
            placed.push((object.clone(), place.clone()));
        } else if called.contains(&id) {
            placed.push((signpost(&object, host), place.clone()));
        }
        placed.extend(is_hosted.then(|| (on_host(object, host), place)));
    }
    Ok(placed)
}

fn read(addon: &Addon, rendered: Placed) -> Result<Vec<Part>, Vec<Diagnostic>> {
    let (mut parts, mut problems) = (Vec::new(), Vec::new());
    for (object, place) in rendered {
        let namespace = Some(object.id().namespace.as_deref().unwrap_or(addon.namespace()).to_owned());
        let id = ObjectId { namespace, ..object.id().clone() };
        match location(&object) {
            Ok(Some(Location::Nowhere)) => {}
            Ok(asked) => parts.push(Part { id, object, place, asked }),
            Err(problem) => problems
                .push(Diagnostic { message: format!("{}: {}", object.id(), problem.message), ..problem }.at(place)),
        }
    }
    if problems.is_empty() { Ok(parts) } else { Err(problems) }
}

fn location(object: &Object) -> Result<Option<Location>, Diagnostic> {
    Ok(Some(match object.annotation_or_label(LOCATION).as_deref() {
        None => return Ok(None),
        Some("managed") => Location::Managed,
        Some("hosting") if object.id().kind.is_namespace() => {
            let problem = Diagnostic::new("a Namespace cannot go to the hosting cluster");
            return Err(problem.hint("write `managed` or `none`; Fitout creates the one for the pods"));
        }
        Some("hosting") => Location::Hosting,
        Some("none") => Location::Nowhere,
        Some(other) => {
            let problem = Diagnostic::new(format!("`{LOCATION}` cannot be `{other}`"));
            return Err(problem.hint("write `managed`, `hosting` or `none`"));
        }
    }))
}

fn on_host(mut object: Object, host: &Host) -> Object {
    let mut body = object.body();
    body["metadata"]["namespace"] = host.namespace.as_str().into();
    let annotations = body["metadata"].as_object_mut().and_then(|metadata| {
        // It may be a list or a string, which the server would refuse on either cluster.
        metadata.retain(|key, value| key != "annotations" || value.is_object());
        map_at(metadata, &["annotations"])
    });
    annotations.map(|all| all.insert(marks::HOST.to_owned(), host.name.as_str().into()));
    replace(&mut object, &body);
    object
}

/// The Services that the API server calls because of this object.
fn services_called(Part { id, object, .. }: &Part) -> Vec<ObjectId> {
    let references: Vec<Value> = match id.kind.group.as_str() {
        "admissionregistration.k8s.io" => {
            object.body()["webhooks"].items().iter().map(|it| it["clientConfig"]["service"].clone()).collect()
        }
        "apiregistration.k8s.io" => vec![object.body()["spec"]["service"].clone()],
        "apiextensions.k8s.io" if object.json().contains("\"conversionReviewVersions\"") => {
            vec![object.body()["spec"]["conversion"]["webhook"]["clientConfig"]["service"].clone()]
        }
        _ => Vec::new(),
    };
    let service = |it: &Value| ObjectId {
        namespace: Some(it["namespace"].text().to_owned()),
        ..beside(id, "Service", it["name"].text())
    };
    references.iter().map(service).collect()
}

/// Stands in for a hosted Service, for an API server that itself runs on the hosting cluster.
fn signpost(service: &Object, host: &Host) -> Object {
    let (mut signpost, mut body) = (service.clone(), service.body());
    let name = format!("{}.{}.svc", service.name(), host.namespace);
    body["spec"] = json!({"type": "ExternalName", "externalName": name});
    replace(&mut signpost, &body);
    signpost
}
