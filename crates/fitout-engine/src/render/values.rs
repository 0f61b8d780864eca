//! A chart's values, gathered from files, from the cluster and from the Addon.

use std::collections::BTreeSet;

use fitout_core::diagnostic::{Diagnostic, did_you_mean};
use fitout_core::object::ObjectId;
use fitout_core::values_from::{Holder, Layer, ValuesFrom};
use fitout_core::{redact, values};
use futures::future::try_join_all;
use serde_json::{Map, Value};

use super::secrets::Secrets;
use super::{Job, RenderError, Target};
use crate::cluster::call;
use crate::load::ValuesLayer;

/// Reads `valuesFrom`, or notes that there is no cluster to read it from.
pub(super) async fn from_cluster(
    job: &Job,
    target: &Target,
    secrets: &mut Secrets<'_>,
) -> Result<Vec<Layer>, RenderError> {
    let (declared, addon) = (&job.input.declared, &job.input.declared.addon);
    let wanted: Vec<_> = job.values_from().iter().map(|from| (from, from.id(addon.namespace()))).collect();
    let Some(cluster) = &target.cluster else {
        for (_, id) in wanted {
            let note = format!("goes without the values in {id}, as there is no cluster to read them from");
            secrets.workshop.note_once(addon.name(), note);
        }
        return Ok(Vec::new());
    };
    let holders = try_join_all(wanted.iter().map(|(from, id)| cluster.get(path(from, id)))).await?;
    let mut layers = Vec::new();
    for (index, ((from, id), live)) in wanted.iter().zip(&holders).enumerate() {
        let place = declared.place(&format!("spec.valuesFrom.{index}"));
        let layer = live.as_ref().map_or(Ok(None), |live| from.read(id, live)).map_err(|it| it.at(place.clone()))?;
        match layer {
            Some(layer) => {
                if from.kind == Holder::Secret {
                    let mut found = BTreeSet::new();
                    layer.values().into_iter().for_each(|value| redact::collect(value, &mut found));
                    secrets.add(found);
                }
                layers.push(layer);
            }
            None if from.optional => {}
            None => return Err(RenderError::Premature(missing(from, id, live.as_ref()).at(place))),
        }
    }
    Ok(layers)
}

fn path(from: &ValuesFrom, id: &ObjectId) -> String {
    let namespace = call::member("/api/v1/namespaces", id.namespace.as_deref().unwrap_or_default());
    let plural = if from.kind == Holder::Secret { "secrets" } else { "configmaps" };
    call::member(&format!("{namespace}/{plural}"), &id.name)
}

fn missing(from: &ValuesFrom, id: &ObjectId, live: Option<&Value>) -> Diagnostic {
    let Some(live) = live else {
        return Diagnostic::new(format!("{id}, which holds values, does not exist"))
            .hint("create it, require the add-on that does, or set `optional: true`");
    };
    let keys = ["data", "binaryData"].iter().filter_map(|field| live[field].as_object()).flat_map(Map::keys);
    let keys: Vec<_> = keys.map(String::as_str).collect();
    let listing = || match keys[..] {
        [] => "it has no keys at all".to_owned(),
        _ => format!("set `key` to one of `{}`", keys.join("`, `")),
    };
    Diagnostic::new(format!("{id} has no key `{}`", from.key()))
        .hint(did_you_mean(from.key(), keys.iter().copied()).unwrap_or_else(listing))
}

pub(super) async fn merged(
    job: &Job,
    mut from_cluster: Vec<Layer>,
    secrets: &mut Secrets<'_>,
) -> Result<Map<String, Value>, RenderError> {
    let mut merged = Map::new();
    for layer in &job.input.values {
        match layer {
            ValuesLayer::Entry(defaults) => values::merge(&mut merged, defaults.values.clone()),
            ValuesLayer::User(stored) => {
                values::merge(&mut merged, secrets.open(stored, values::Layer::read).await?.values)
            }
            ValuesLayer::FromCluster => from_cluster.drain(..).for_each(|layer| layer.add_to(&mut merged)),
        }
    }
    Ok(merged)
}
