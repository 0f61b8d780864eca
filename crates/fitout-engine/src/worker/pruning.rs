//! Deleting recorded objects that are no longer wanted, with a safeguard for each kind of data.

use std::collections::BTreeMap;

use fitout_core::addon::AddonName;
use fitout_core::adoption::is_only_helms;
use fitout_core::apis::{Apis, Resource, Scope};
use fitout_core::bundle::is_marked_keep;
use fitout_core::claims::Claims;
use fitout_core::json::Lenient;
use fitout_core::marks;
use fitout_core::object::{GroupKind, ObjectId};
use fitout_core::plan::{ObjectAction, ObjectPlan};
use fitout_core::record::{Entry, Inventory, Role, removal_batches};
use fitout_core::words::counted;
use futures::future::join_all;
use serde_json::Value;

use super::{Failure, Worker};
use crate::cluster::{ClusterError, Live, Query, View, call, found};
use crate::event::Activity;

/// What becomes of a recorded object that its add-on no longer wants.
enum Fate {
    Delete {
        resource: Resource,
        uid: String,
    },
    /// It holds data, or is marked keep: only `--purge` deletes it.
    Protect,
    /// Not even `--purge` deletes it, for this reason.
    Spare(String),
    /// Another add-on wants it, and has not applied it yet.
    Hand,
    /// It is gone, or somebody else's.
    Forget,
}

pub(crate) struct Pruner<'a> {
    worker: &'a Worker,
    purge: bool,
    /// The other add-on that wants an object, for each that has one.
    heirs: BTreeMap<ObjectId, AddonName>,
    /// Kinds whose CRD even a purge must spare.
    in_use: BTreeMap<GroupKind, AddonName>,
}

impl<'a> Pruner<'a> {
    pub(crate) fn new(worker: &'a Worker, purge: bool, claims: &Claims, inventory: &Inventory) -> Self {
        let heirs = inventory.0.iter();
        let heirs = heirs.filter_map(|(id, it)| Some((id.clone(), claims.heir(id, it, &worker.addon)?.clone())));
        let purges_crds = purge && inventory.0.keys().any(|id| id.kind.is_crd());
        let in_use = if purges_crds { claims.kinds_of_others(&worker.addon) } else { BTreeMap::new() };
        Self { worker, purge, heirs: heirs.collect(), in_use }
    }

    /// Prunes the entries that are `due`, and updates `inventory` as it goes.
    pub(crate) async fn prune(
        &self,
        inventory: &mut Inventory,
        due: impl Fn(&ObjectId, &Entry) -> bool,
    ) -> Result<(), Failure> {
        let listed = inventory.clone();
        for batch in removal_batches(listed.0.iter().filter(|(id, entry)| due(id, entry))) {
            self.worker.announce(Activity::Deleting(batch.len()));
            // All at once, since one's finalizer may wait for another's deletion.
            let fates = join_all(batch.iter().map(|id| self.settle(id, &listed.0[*id])).collect::<Vec<_>>()).await;
            let settled = batch.into_iter().zip(fates).map(|(id, fate)| {
                fate.map(|fate| match fate {
                    Fate::Delete { .. } | Fate::Forget => inventory.0.remove(id),
                    Fate::Spare(_) if id.kind.is_namespace() && self.heirs.contains_key(id) => inventory.0.remove(id),
                    Fate::Protect | Fate::Spare(_) => {
                        inventory.0.insert(id.clone(), Entry { role: Role::Kept, ..listed.0[id].clone() })
                    }
                    Fate::Hand => None,
                })
            });
            Failure::gather(settled)?;
        }
        Ok(())
    }

    /// What `prune` would do.
    pub(crate) async fn describe(
        &self,
        inventory: &Inventory,
        due: impl Fn(&ObjectId, &Entry) -> bool,
    ) -> Result<Vec<ObjectPlan>, Failure> {
        let describe = async |id: &ObjectId| {
            Ok(match self.fate(id, &inventory.0[id]).await? {
                Fate::Delete { .. } if id.kind.is_namespace() => {
                    Some(ObjectPlan::new(ObjectAction::Prune, id, "if nothing else is in it".to_owned()))
                }
                Fate::Delete { .. } => Some(ObjectPlan::new(ObjectAction::Prune, id, self.instances(id).await?)),
                Fate::Protect => Some(ObjectPlan::new(ObjectAction::Keep, id, "only --purge deletes it".to_owned())),
                Fate::Spare(reason) => Some(ObjectPlan::new(ObjectAction::Keep, id, reason)),
                Fate::Hand | Fate::Forget => None,
            })
        };
        let ids = removal_batches(inventory.0.iter().filter(|(id, entry)| due(id, entry))).into_iter().flatten();
        Ok(Failure::gather(join_all(ids.map(describe).collect::<Vec<_>>()).await)?.into_iter().flatten().collect())
    }

    async fn fate(&self, id: &ObjectId, entry: &Entry) -> Result<Fate, Failure> {
        let (worker, heir) = (self.worker, self.heirs.get(id));
        let is_hidden = id.kind.is_namespace() && worker.at(id)?.has_namespace(&id.name).await?.is_none();
        let is_shared = marks::is_shareable(&id.kind) || entry.copy_of.is_some();
        if is_hidden || (heir.is_some() && is_shared && !(self.purge && id.kind.is_namespace())) {
            return Ok(Fate::Forget);
        }
        let Some((resource, live)) = worker.find(id).await? else { return Ok(Fate::Forget) };
        let is_ours = worker.owns(id, &live)
            || (entry.copy_of.is_some() && marks::is_copy(&live))
            || (!id.kind.is_namespace()
                && entry.helm_release.as_ref().is_some_and(|release| is_only_helms(&live, release)));
        // A mark that somebody put on the live object counts too.
        let is_protected =
            entry.is_protected(id) || is_marked_keep(|key| live["metadata"]["annotations"][key].as_str());
        Ok(match heir {
            Some(heir) if id.kind.is_namespace() => Fate::Spare(format!("{heir} uses it")),
            _ if !is_ours && id.kind.is_namespace() && (self.purge || entry.claim.is_some()) => {
                Fate::Spare("it was there before".to_owned())
            }
            _ if !is_ours => Fate::Forget,
            Some(_) => Fate::Hand,
            None if is_protected && !self.purge => Fate::Protect,
            None if let Some(user) = self.defined_by(id).and_then(|it| self.in_use.get(&it.kind)) => {
                Fate::Spare(format!("{user} has objects of its kind"))
            }
            None => Fate::Delete { resource, uid: live["metadata"]["uid"].text().to_owned() },
        })
    }

    async fn settle(&self, id: &ObjectId, entry: &Entry) -> Result<Fate, Failure> {
        let worker = self.worker;
        let mut fate = self.fate(id, entry).await?;
        if let (Fate::Delete { .. }, true) = (&fate, id.kind.is_namespace())
            && let Some(reason) = self.occupant(id).await?
        {
            fate = Fate::Spare(reason);
        }
        match &fate {
            Fate::Delete { resource, uid } => {
                let instances = self.instances(id).await?;
                worker.delete(resource, id, uid).await.map_err(|error| error.about(id))?;
                worker.tally().deleted += 1;
                instances.into_iter().for_each(|instances| worker.note(format!("{id} was deleted {instances}")));
            }
            Fate::Protect => worker.tally().kept.push(id.to_string()),
            Fate::Spare(reason) => worker.note(format!("{id} was kept: {reason}")),
            Fate::Hand | Fate::Forget => {}
        }
        Ok(fate)
    }

    fn defined_by(&self, id: &ObjectId) -> Option<Resource> {
        let (plural, group) = id.name.split_once('.').filter(|_| id.kind.is_crd())?;
        self.worker
            .at(id)
            .ok()?
            .discovery
            .apis()
            .resources()
            .find(|it| it.plural == plural && it.kind.group == group)
            .cloned()
    }

    /// "with its 3 objects", for a CRD that has any.
    async fn instances(&self, id: &ObjectId) -> Result<Option<String>, ClusterError> {
        let Some(resource) = self.defined_by(id) else { return Ok(None) };
        let listing = found(
            Query::new(call::collection(&resource, None), View::Metadata).list(&self.worker.at(id)?.cluster).await,
        )?;
        let count = listing.map_or(0, |listing| listing.iter().count());
        Ok((count > 0).then(|| format!("with its {}", counted(count, "object"))))
    }

    /// Why a namespace that Fitout created must stay all the same.
    async fn occupant(&self, id: &ObjectId) -> Result<Option<String>, ClusterError> {
        let (there, namespace) = (self.worker.at(id)?, id.name.as_str());
        if namespace == self.worker.session.records.namespace {
            return Ok(Some("it holds Fitout's records".to_owned()));
        }
        let apis = there.discovery.refresh().await?;
        if let Some(api) = apis.unavailable().first().filter(|_| !there.is_sandbox) {
            return Ok(Some(format!("the API {api} does not answer, so it may hold objects")));
        }
        let is_lasting = |resource: &&Resource| {
            resource.scope == Scope::Namespaced
                && apis.preferred(&resource.kind) == Some(resource)
                && !matches!(resource.kind.kind.as_str(), "Endpoints" | "Event" | "Lease" | "PodMetrics")
        };
        let look = async |resource: &Resource| {
            match Query::new(call::collection(resource, Some(namespace)), View::Metadata).list(&there.cluster).await {
                Ok(listing) => {
                    Ok(listing.iter().find(|live| !is_incidental(&apis, &resource.kind.kind, live)).map(|live| {
                        format!("it holds {} {}, which is not this add-on's", resource.kind.kind, live.identity().name)
                    }))
                }
                // Some kinds can only be created.
                Err(ClusterError::Invalid(_) | ClusterError::NotFound(_)) => Ok(None),
                Err(error) => Err(error),
            }
        };
        let found =
            futures::future::try_join_all(apis.resources().filter(is_lasting).map(look).collect::<Vec<_>>()).await?;
        Ok(found.into_iter().flatten().next())
    }
}

/// Whether Kubernetes put the object there, or it goes with another in the namespace.
fn is_incidental(apis: &Apis, kind: &str, live: &Live) -> bool {
    let metadata: &Value = &live.value()["metadata"];
    let is_inside = |owner: &Value| {
        let kind = GroupKind::of(owner["apiVersion"].text(), owner["kind"].text());
        apis.preferred(&kind).is_none_or(|resource| resource.scope == Scope::Namespaced)
    };
    matches!((kind, live.identity().name.as_str()), ("ServiceAccount", "default") | ("ConfigMap", "kube-root-ca.crt"))
        || metadata["deletionTimestamp"].is_string()
        || metadata["ownerReferences"].items().iter().any(is_inside)
}
