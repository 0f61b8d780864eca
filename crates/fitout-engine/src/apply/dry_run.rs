//! Assessing an object by asking the server what applying it would do.

use fitout_core::addon::OnImmutableChange;
use fitout_core::apis::{self, Resource};
use fitout_core::bundle::Item;
use fitout_core::conflict::{self, Conflict, Mode, Settlement};
use fitout_core::diff::{self, Change};
use fitout_core::fields::FieldSet;
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::object::ObjectId;
use fitout_core::record::{Entry, Role};
use fitout_core::{adoption, marks, workload};
use serde_json::Value;

use super::assess::{Action, Assessment, Assessor};
use super::crd_guard;
use crate::adopt;
use crate::cluster::{Call, ClusterError, Live, View, call, decode, found};
use crate::worker::{identity, request_body};

impl Assessor<'_> {
    pub(super) async fn by_dry_run(&self, resource: &Resource, item: &Item) -> Result<Assessment, ClusterError> {
        let (session, id) = (&self.run.session, item.id());
        let there = session.at(id)?;
        let path = call::path(resource, id);
        let _turn = there.cluster.turn_to_parse(item.object.json().len()).await;
        let Some(json) = found(there.cluster.send(Call::get(&path)).await)? else {
            let has_run =
                item.transient && self.is_repair && self.entry(item).is_some_and(|it| it.role == Role::Current);
            return Ok(Assessment::new(if has_run { Action::Keep } else { Action::Create }, None));
        };
        let (mut live, seen) = (decode::<Value>(&json)?, Live::parse(&json, View::for_health(&id.kind))?);
        let is_foreign = !marks::is_marked(&live);
        let assessed = |action| Assessment { is_foreign, ..Assessment::new(action, Some(seen.clone())) };
        if let Some(issue) = self.objection(item, &live, is_foreign).await? {
            return Ok(assessed(Action::Refuse(issue)));
        }
        if seen.identity().deletion_timestamp.is_some() {
            let action =
                if id.kind.is_namespace() { Action::Create } else { Action::Replace("it is being deleted".to_owned()) };
            return Ok(assessed(action));
        }
        if marks::has_digest(&live, &item.digest) && self.must_rerun(item, &live) {
            return Ok(assessed(Action::Replace("it failed".to_owned())));
        }
        let dry_run =
            async |body: String| there.cluster.json::<Value>(Call::apply(path.clone(), body, true).dry_run()).await;
        if live["metadata"]["managedFields"].is_null() {
            // The server works out who owns the fields of such an object when it is first applied.
            live = dry_run(identity(resource, id).to_string()).await?;
        }
        let attempt =
            async |settlement: &Settlement| dry_run(request_body(session, resource, item, settlement).await?).await;
        let (mut policy, mut foreseen) = (self.policy(item), Settlement::default());
        let mut forced = attempt(&foreseen).await;
        if matches!(forced, Err(ClusterError::Immutable(_) | ClusterError::Invalid(_) | ClusterError::Denied(_))) {
            foreseen = policy.foresee(&live, &item.object.body());
            if !foreseen.amendments.is_empty() {
                forced = attempt(&foreseen).await;
            }
        }
        let forced = match forced {
            Ok(forced) => forced,
            Err(error) => return self.refused(resource, item, error, &live, foreseen.conflicts, assessed).await,
        };
        let is_rescaled = conflict::replicas().get(&live) != conflict::replicas().get(&forced);
        policy.autoscaled = is_rescaled && there.is_autoscaled(id).await?;
        let mut settlement = policy.settle(&live, &forced);
        settlement.include(foreseen);
        let mut after = match settlement.amendments.is_empty() {
            true => forced,
            false => attempt(&settlement).await?,
        };
        let (mut changes, mut drift) = Default::default();
        if self.run.explains {
            if is_foreign && !id.kind.is_namespace() {
                after = self.once_inherited(id, &path, after).await;
            }
            changes = self.changes(item, live.clone(), after.clone());
            if let Some(entry) = self.entry(item) {
                drift = there.drift(policy, id, &entry.fields.unpack(), &live).await?;
            }
        }
        Ok(Assessment {
            settlement,
            changes,
            drift,
            ..assessed(if is_same(live, after) { Action::Keep } else { Action::Update })
        })
    }

    /// Has the server check an object that is to be created. Only a verdict on a built-in kind is final,
    /// so only a plan asks about the others, and about those whose namespace is new, where nothing can break.
    pub(super) async fn try_creating(
        &self,
        resource: &Resource,
        item: &Item,
        creation: Assessment,
    ) -> Result<Assessment, ClusterError> {
        let (session, id) = (&self.run.session, item.id());
        let is_final = apis::is_built_in(&id.kind.group);
        let is_homeless = session.is_homeless(id).await?;
        if !self.run.explains && (is_homeless || !is_final || marks::is_shareable(&id.kind)) {
            return Ok(creation);
        }
        let body = request_body(session, resource, item, &Settlement::default()).await?;
        let call = match is_homeless {
            false => Call::apply(call::path(resource, id), body, false),
            // Whether an object is valid does not depend on where it is.
            true => {
                let mut body: Value = decode(body.as_bytes())?;
                body["metadata"]["namespace"] = "default".into();
                Call::create(call::collection(resource, Some("default")), &body).query("fieldValidation", "Strict")
            }
        };
        match session.at(id)?.cluster.send(call.dry_run().metadata_only()).await {
            Err(ClusterError::Conflict(_)) if is_homeless => Ok(creation),
            Err(error) if is_homeless && !matches!(error, ClusterError::Invalid(_)) => {
                Ok(Assessment { unchecked: Some("its namespace does not exist yet".to_owned()), ..creation })
            }
            Ok(_) => Ok(creation),
            // What an object that is replaced earlier holds, such as a node port, will be free.
            Err(ClusterError::Invalid(message)) if is_final && !message.contains("already allocated") => {
                Err(ClusterError::Invalid(message))
            }
            Err(error) => Ok(Assessment {
                unchecked: Some(format!("as things stand, the server refuses it: {error}")),
                ..creation
            }),
        }
    }

    pub(super) fn changes(&self, item: &Item, before: Value, after: Value) -> Vec<Change> {
        diff::changes(&item.id().kind, before, after, &self.run.session.events.redactor())
    }

    /// The object without the fields that adoption frees, and with the server's defaults put back.
    async fn once_inherited(&self, id: &ObjectId, path: &str, applied: Value) -> Value {
        let mut bare = applied.clone();
        adoption::drop_stranded(&id.kind, &mut bare);
        bare["metadata"]["resourceVersion"].take();
        let replace = async |object: &Value| {
            self.run.session.at(id)?.cluster.json(Call::replace(path.to_owned(), object).dry_run()).await
        };
        match replace(&bare).await {
            Ok(defaulted) => defaulted,
            // Custom resources cannot be replaced without a version.
            Err(_) => {
                bare["metadata"]["resourceVersion"] = applied["metadata"]["resourceVersion"].clone();
                replace(&bare).await.unwrap_or(applied)
            }
        }
    }

    /// Why the live object must not be touched at all.
    async fn objection(&self, item: &Item, live: &Value, is_foreign: bool) -> Result<Option<Issue>, ClusterError> {
        let (id, addon) = (item.id(), &self.prepared.candidate.snapshot.addon);
        let other = marks::owner(live).filter(|owner| *owner != addon.name().as_str());
        if let Some(owner) = other.filter(|owner| self.run.set.claims().is_claimed_by(id, owner)) {
            let message = format!("it belongs to the add-on {owner}");
            return Ok(Some(Issue::about(id, IssueCode::ConfigurationConflict, message)));
        }
        // A namespace is shared with whoever else has a use for it.
        if is_foreign
            && !id.kind.is_namespace()
            && let Some(issue) = adopt::objection(&self.run.session, addon, self.state.is_adopting, id, live).await?
        {
            return Ok(Some(issue));
        }
        match id.kind.is_crd() {
            true => crd_guard::objection(self.run, id, live, &item.object.body()).await,
            false => Ok(None),
        }
    }

    /// What a refused dry run means, given the `edits` that others seem to have made.
    async fn refused(
        &self,
        resource: &Resource,
        item: &Item,
        error: ClusterError,
        live: &Value,
        edits: Vec<Conflict>,
        assessed: impl Fn(Action) -> Assessment,
    ) -> Result<Assessment, ClusterError> {
        let id = item.id();
        let replaces =
            self.prepared.candidate.snapshot.addon.spec.on_immutable_change == Some(OnImmutableChange::Replace);
        let loses_claims = live["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete"
            && !workload::takes_over_pods(&id.kind, live, &item.object.body());
        let action = match &error {
            // A CRD, a policy or a permission that comes earlier in this run may make it acceptable.
            ClusterError::Invalid(_) if !apis::is_built_in(&id.kind.group) => Action::Postpone(error.to_string()),
            ClusterError::Denied(_) | ClusterError::NotFound(_) => Action::Postpone(error.to_string()),
            // An edit may be the cause, as when a claim was enlarged, and would not outlive a replacement.
            ClusterError::Immutable(_) | ClusterError::Invalid(_) if self.mode == Mode::None && !edits.is_empty() => {
                let settlement = Settlement { conflicts: edits, ..Settlement::default() };
                return Ok(Assessment { settlement, ..assessed(Action::Refuse(error.about(id))) });
            }
            ClusterError::Immutable(_) if Entry::of(item, Role::Current).is_protected(id) || loses_claims => {
                let hint = "deleting it could lose data, so Fitout does not: undo the change, or delete it yourself";
                Action::Refuse(error.about(id).hint(hint.to_owned()))
            }
            ClusterError::Immutable(_) if replaces => match edits.first().filter(|_| self.mode == Mode::Preserve) {
                Some(Conflict { path, manager, .. }) => {
                    let hint = format!(
                        "replacing it would lose what {manager} set in {path}; `resolveConflicts: Overwrite` allows that"
                    );
                    Action::Refuse(error.about(id).hint(hint))
                }
                None => {
                    let changes = self.replacement(resource, item, live).await?;
                    let settlement = Settlement { conflicts: edits, ..Settlement::default() };
                    return Ok(Assessment { changes, settlement, ..assessed(Action::Replace(error.to_string())) });
                }
            },
            _ => return Err(error),
        };
        Ok(assessed(action))
    }

    /// Nothing is deleted for a successor that the server would refuse. It checks a new object in full
    /// before it finds that the name is taken.
    async fn replacement(&self, resource: &Resource, item: &Item, live: &Value) -> Result<Vec<Change>, ClusterError> {
        let (session, body) = (&self.run.session, item.object.body());
        let create = Call::create(call::collection(resource, item.id().namespace.as_deref()), &body).dry_run();
        match session.at(item.id())?.cluster.send(create).await {
            // What the old object holds, such as a node port, is free once it is gone.
            Err(ClusterError::Invalid(message)) if message.contains("already allocated") => {}
            Ok(_) | Err(ClusterError::Conflict(_)) => {}
            Err(error) => return Err(error),
        }
        let mut changes = if self.run.explains { self.changes(item, live.clone(), body) } else { Vec::new() };
        // Without a dry run's result, what is missing from ours cannot be told from a default.
        changes.retain(|change| change.after.is_some());
        Ok(changes)
    }
}

/// Whether a write would change neither a value nor what we own.
fn is_same(mut live: Value, mut after: Value) -> bool {
    let owns_the_same = FieldSet::ours(&live) == FieldSet::ours(&after);
    for object in [&mut live, &mut after] {
        // The status and the bookkeeping move on between the read and the dry run.
        object["status"].take();
        for field in ["managedFields", "resourceVersion", "generation"] {
            object["metadata"][field].take();
        }
    }
    owns_the_same && live == after
}
