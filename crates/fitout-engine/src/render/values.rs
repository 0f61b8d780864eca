//! A chart's values, gathered from files, from the cluster and from the Addon.

use std::collections::BTreeSet;

use fitout_core::diagnostic::{Diagnostic, Place, did_you_mean};
use fitout_core::object::ObjectId;
use fitout_core::values_from::{Holder, Layer, ValuesFrom};
use fitout_core::{redact, values};
use futures::future::try_join_all;
use serde_json::{Map, Value};

use super::secrets::Secrets;
use super::{Job, RenderError, Target, schemas};
use crate::cluster::call;
use crate::load::{Stored, ValuesLayer};

/// Reads `valuesFrom`, or notes that there is no cluster to read it from.
pub(super) async fn from_cluster(
    job: &Job,
    target: &Target,
    secrets: &mut Secrets<'_>,
) -> Result<Vec<Layer>, RenderError> {
    let (declared, addon) = (&job.input.declared, &job.input.declared.addon);
    let id = |from: &ValuesFrom| match from.id(addon.namespace()) {
        id if from.is_on_hub() => ObjectId { namespace: None, ..id },
        id => id,
    };
    let wanted: Vec<_> = job.values_from().iter().map(|from| (from, id(from))).collect();
    let sealed = job.input.sealed.as_ref();
    secrets.add(sealed.map(|sealed| sealed.secrets.clone()).unwrap_or_default());
    if let Some(index) =
        wanted.iter().position(|(from, _)| from.is_on_hub()).filter(|_| sealed.is_none() && target.cluster.is_some())
    {
        let problem =
            Diagnostic::new("only a hub can read values `from: hub`").hint("send the Addon there with `fitout push`");
        return Err(problem.at(declared.place(&format!("spec.valuesFrom.{index}"))).into());
    }
    let Some(cluster) = &target.cluster else {
        for (_, id) in wanted {
            let note = format!("goes without the values in {id}, as there is no cluster to read them from");
            secrets.workshop.note_once(addon.name(), note);
        }
        return Ok(Vec::new());
    };
    let holders = wanted.iter().map(|(from, id)| async move {
        match sealed.filter(|_| from.is_on_hub()) {
            Some(sealed) => Ok(sealed.hub_values.get(&from.hub_key()).cloned()),
            None => cluster.get(path(from, id)).await,
        }
    });
    let holders = try_join_all(holders.collect::<Vec<_>>()).await?;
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
                let mut all = BTreeSet::new();
                layer.values().into_iter().for_each(|value| redact::collect_all(value, &mut all));
                // Every message about the add-on has these.
                all.retain(|value| {
                    ![addon.name().as_str(), addon.release_name(), addon.namespace()].contains(&&**value)
                });
                secrets.borrow(all);
                layers.push(layer);
            }
            None if from.optional => {}
            None => return Err(RenderError::Premature(missing(from, id, live.as_ref()).at(place))),
        }
    }
    Ok(layers)
}

fn path(from: &ValuesFrom, id: &ObjectId) -> String {
    let plural = if from.kind == Holder::Secret { "secrets" } else { "configmaps" };
    call::member(&call::beside("/api/v1", plural, id), &id.name)
}

fn missing(from: &ValuesFrom, id: &ObjectId, live: Option<&Value>) -> Diagnostic {
    let Some(live) = live else {
        if from.is_on_hub() {
            return Diagnostic::new(format!("{id}, which holds values, does not exist on the hub"))
                .hint("create it in the Addon's own namespace, or set `optional: true`");
        }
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

/// The layers of an add-on's values, in the order in which they are merged.
pub(super) struct Layers {
    pub(super) all: Vec<Given>,
}

pub(super) struct Given {
    pub(super) layer: Layer,
    pub(super) from: Source,
    /// Whether it wins over `valuesFrom`.
    pub(super) is_after_cluster: bool,
}

pub(super) enum Source {
    /// The defaults of the catalog entry.
    Entry(values::Layer),
    /// Only its places are read, so for an encrypted file it is the ciphertext.
    User(values::Layer),
    /// A `valuesFrom` entry.
    Cluster(Place),
}

impl Layers {
    /// What the user gave.
    pub(super) fn given(&self) -> Map<String, Value> {
        self.merge(Map::new(), false)
    }

    /// What Helm is given: the entry's defaults, then `facts` and `globals`, then the user's values.
    pub(super) fn with(&self, facts: &Map<String, Value>, globals: &Map<String, Value>) -> Map<String, Value> {
        let mut beneath = self.merge(Map::new(), true);
        values::merge(&mut beneath, facts.clone());
        if !globals.is_empty() {
            values::merge(&mut beneath, Map::from_iter([("global".to_owned(), globals.clone().into())]));
        }
        self.merge(beneath, false)
    }

    fn merge(&self, mut merged: Map<String, Value>, of_entry: bool) -> Map<String, Value> {
        let chosen = self.all.iter().filter(|given| matches!(given.from, Source::Entry(_)) == of_entry);
        chosen.for_each(|given| given.layer.clone().add_to(&mut merged));
        merged
    }
}

pub(super) async fn merged(
    job: &Job,
    mut from_cluster: Vec<Layer>,
    secrets: &mut Secrets<'_>,
) -> Result<Layers, RenderError> {
    let declared = &job.input.declared;
    // Once an optional one is missing, the others' positions are not known.
    let is_whole = from_cluster.len() == declared.addon.spec.values_from.len();
    let place = |at| declared.place(&if is_whole { format!("spec.valuesFrom.{at}") } else { "spec.valuesFrom".into() });
    let (mut all, mut is_after_cluster) = (Vec::new(), false);
    for layer in &job.input.values {
        match layer {
            ValuesLayer::Entry(defaults) => {
                all.push(Given {
                    layer: Layer::Merge(defaults.values.clone()),
                    from: Source::Entry(defaults.clone()),
                    is_after_cluster,
                });
            }
            ValuesLayer::User(stored) => {
                let mut written = secrets.open(stored, values::Layer::read).await?;
                let layer = Layer::Merge(std::mem::take(&mut written.values));
                if let Stored::Encrypted(file) = stored {
                    written = values::Layer::read(&file.file, file.text.as_bytes())?;
                }
                all.push(Given { layer, from: Source::User(written), is_after_cluster });
            }
            ValuesLayer::FromCluster => {
                let layers = from_cluster.drain(..).enumerate();
                all.extend(layers.map(|(at, layer)| Given {
                    layer,
                    from: Source::Cluster(place(at)),
                    is_after_cluster,
                }));
                is_after_cluster = true;
            }
        }
    }
    Ok(Layers { all })
}

/// Only charts and components use values, but those of any source must meet its catalog entry's schema.
pub(super) async fn check_unused(job: &Job, secrets: &mut Secrets<'_>) -> Result<(), RenderError> {
    if !job.uses_values() && job.input.schema.is_some() {
        let layers = merged(job, Vec::new(), secrets).await?;
        schemas::check_unused(secrets.workshop, job, layers).await?;
    }
    Ok(())
}
