//! One Addon's turn in a pass: who is to have it, one step of its rollout, and the writes that follow.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use fitout_core::addon::{AddonName, DeletionPolicy};
use fitout_core::document::Absence;
use fitout_core::fleet::{
    AGENT, Assignment, DISABLE_AUTO_IMPORT, FINALIZER, Goal, Hindrance, Installation, InstallationSpec,
    InstallationStatus, Member, ORDER, OnBreach, Order, Outcome, PAUSED, Progress, Rollout, step,
};
use fitout_core::issue::Issue;
use fitout_core::marks;
use fitout_core::record::Status;
use fitout_core::site::NAME_LABEL;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::Api;
use serde_json::json;

use super::desire::{Desire, Desires, Revision};
use super::reading::KnownAddon;
use super::{status, storage};
use crate::Error;
use crate::api::Kind;
use crate::cache::Object;
use crate::hub::{AddonObject, ClusterObject, Hub};

const LONGEST_LABEL: usize = 63;
/// How long the workers get to report what happened while no hub was looking.
const CATCHING_UP: SignedDuration = SignedDuration::from_secs(30);

pub(super) struct Pass<'a> {
    pub hub: &'a Hub,
    pub known: &'a KnownAddon,
    pub object: Arc<AddonObject>,
    pub clusters: &'a BTreeMap<String, Arc<ClusterObject>>,
    pub desires: &'a Desires,
    /// Since when this process has been the planner.
    pub since: Timestamp,
    /// Any other is newer than what this pass has read, and is left to the next.
    pub orders: &'a BTreeSet<String>,
    /// By cluster.
    pub installations: BTreeMap<String, Arc<Object<Installation>>>,
}

/// One cluster's part in the Addon.
pub(super) struct Seat<'a> {
    pub cluster: &'a ClusterObject,
    pub installation: Option<&'a Object<Installation>>,
    pub role: Role<'a>,
}

pub(super) enum Role<'a> {
    Has(&'a Revision),
    /// It is to have the add-on, in a form that is not known.
    Undecided(&'a [Issue]),
    Loses,
    /// It keeps the add-on, which goes to the command line.
    Inherits,
    /// It keeps what it has, although it is no longer selected.
    Stays,
    /// It has nothing of the add-on, and needs no turn.
    Vacates,
}

impl Pass<'_> {
    /// Returns when its rollout next has something to do.
    pub(super) async fn run(mut self) -> Result<Option<Timestamp>, Error> {
        let (hub, known) = (self.hub, self.known);
        let has_finalizer = self.object.finalizers.iter().any(|it| it == FINALIZER);
        if !has_finalizer && !self.object.is_deleted {
            hub.set_finalizers(&self.object, [self.object.finalizers.clone(), vec![FINALIZER.to_owned()]].concat())
                .await?;
        }
        // Deleting a Cluster uninstalls nothing.
        for (_, orphan) in self
            .installations
            .extract_if(.., |name, it| {
                self.clusters.get(name).is_none_or(|cluster| cluster.uid != it.body.spec.cluster_uid)
            })
            .collect::<Vec<_>>()
        {
            hub.confirm_gone(&orphan).await?;
            storage::discard(hub, &orphan).await?;
        }
        if self.object.is_deleted && self.installations.is_empty() {
            let others: Vec<_> = self.object.finalizers.iter().filter(|it| *it != FINALIZER).cloned().collect();
            return if has_finalizer {
                hub.set_finalizers(&self.object, others).await.map(|()| None)
            } else {
                Ok(None)
            };
        }
        let retains = self.retains().await?;
        let seats: Vec<_> = self.clusters.values().filter_map(|cluster| self.seat(cluster, retains)).collect();
        let (acting, others): (Vec<_>, Vec<_>) =
            seats.iter().partition(|it| matches!(it.role, Role::Has(_) | Role::Undecided(_) | Role::Loses));
        let order = self.object.annotations.get(ORDER).filter(|order| {
            self.orders.contains(*order) && self.object.body.status.rollout.last_order.as_ref() != Some(order)
        });
        let is_held = !self.object.is_deleted && (known.controls.is_suspended || !known.issues.is_empty());
        // An order waits while nothing can be done. Any other value only asks to be acknowledged.
        let order = order.filter(|order| !is_held || order.parse::<Order>().is_err());
        let outcome = self.step(&acting, order);
        let writes = async {
            let Some(name) = &known.name else { return Ok(()) };
            self.carry_out(name, &acting, &outcome, is_held).await?;
            for seat in others {
                self.settle(name, seat).await?;
            }
            Ok::<_, Error>(())
        };
        let refusal = match writes.await {
            Err(error)
                if error.code().is_none_or(|code| matches!(code, 404 | 409)) && !matches!(error, Error::Engine(_)) =>
            {
                return Err(error);
            }
            result => result.err(),
        };
        let status = status::of(&self, &seats, &outcome, order.filter(|_| refusal.is_none()), refusal.as_ref());
        status::publish(hub, &self.object, status).await?;
        refusal.map_or(Ok(outcome.wake_at), Err)
    }

    /// Deleting a namespace or the CRD deletes every Addon, which nobody means as an order to empty the fleet.
    async fn retains(&self) -> Result<bool, Error> {
        let (object, client) = (&self.object, &self.hub.client);
        let is_asked = DeletionPolicy::is_retain(&object.body.spec);
        if is_asked || !object.is_deleted {
            return Ok(is_asked);
        }
        let (namespaces, crds) =
            (Api::<Namespace>::all(client.clone()), Api::<CustomResourceDefinition>::all(client.clone()));
        let (namespace, crd) =
            tokio::try_join!(namespaces.get_metadata(&object.namespace), crds.get_metadata("addons.fitout.dev"))?;
        Ok(self.known.controls.is_suspended
            || namespace.metadata.deletion_timestamp.or(crd.metadata.deletion_timestamp).is_some())
    }

    fn leaves_alone(&self, cluster: &ClusterObject) -> bool {
        self.object.name == AGENT && cluster.annotations.contains_key(DISABLE_AUTO_IMPORT)
    }

    fn seat<'a>(&'a self, cluster: &'a ClusterObject, retains: bool) -> Option<Seat<'a>> {
        let installation = self.installations.get(&cluster.name).map(Arc::as_ref);
        let has_had_turn =
            installation.is_some_and(|it| it.body.spec.assignment.goal.is_some() || it.body.status.owned);
        let leaves = match (has_had_turn, retains) {
            (false, _) => Role::Vacates,
            (true, true) => Role::Inherits,
            (true, false) => Role::Loses,
        };
        let role = match self.known.name.as_ref().and_then(|name| self.desires.of(name, &cluster.name)) {
            _ if self.object.is_deleted => leaves,
            _ if self.leaves_alone(cluster) && has_had_turn => Role::Stays,
            _ if self.leaves_alone(cluster) => Role::Vacates,
            Some(Desire::Revision(revision)) => Role::Has(revision),
            Some(Desire::Unknown(issues)) => Role::Undecided(issues),
            Some(Desire::Absent(Absence::Unselected)) if has_had_turn && !self.known.controls.prunes => {
                let has_nothing = |it: &InstallationStatus| {
                    !it.owned && matches!(it.status, Some(Status::Waiting | Status::CreateFailed))
                };
                if installation.is_some_and(|it| has_nothing(&it.body.status)) { Role::Vacates } else { Role::Stays }
            }
            Some(Desire::Absent(_)) => leaves,
            None if installation?.body.spec.unselected => Role::Stays,
            None => Role::Undecided(&[]),
        };
        (installation.is_some() || !matches!(role, Role::Vacates)).then_some(Seat { cluster, installation, role })
    }

    fn step(&self, acting: &[&Seat], order: Option<&String>) -> Outcome {
        static NO_STATUS: LazyLock<InstallationStatus> = LazyLock::new(InstallationStatus::default);
        let mut rollout: Option<Rollout> = self.known.controls.rollout.clone();
        // There is no way back to an Addon that is being deleted.
        rollout.iter_mut().filter(|_| self.object.is_deleted).for_each(|it| it.on_failure = Some(OnBreach::Pause));
        let (now, informed_at) = (Timestamp::now(), self.since + CATCHING_UP);
        let is_inherited = |seat: &&Seat| seat.assignment().assigned_at.is_some_and(|at| at < self.since);
        let deadline = rollout.as_mut().and_then(|rollout| rollout.deadline.as_mut());
        let deadline = deadline.filter(|_| now < informed_at && acting.iter().any(is_inherited));
        // A status from before an outage must not fail a revision that has turned healthy meanwhile.
        let review_at = deadline.map(|deadline| {
            deadline.0 = Duration::MAX;
            informed_at
        });
        let stages = rollout.as_ref().map_or(&[][..], |rollout| &rollout.stages);
        let member = |seat: &&'_ Seat<'_>| {
            let mut labels = seat.cluster.labels.clone();
            labels.insert(NAME_LABEL.to_owned(), seat.cluster.name.clone());
            (stages.iter().position(|stage| stage.selector.matches(&labels)).unwrap_or(stages.len()), seat.hindrance())
        };
        let members = acting.iter().zip(acting.iter().map(member)).map(|(seat, (stage, hindrance))| Member {
            cluster: &seat.cluster.name,
            stage,
            wanted: seat.wanted(),
            assignment: seat.assignment(),
            status: seat.installation.map_or(&NO_STATUS, |it| &it.body.status),
            hindrance,
        });
        let is_paused =
            self.object.annotations.get(PAUSED).is_some_and(|it| it == "true") || self.known.controls.is_suspended;
        let outcome =
            step(rollout.as_ref(), &members.collect::<Vec<_>>(), is_paused, order.and_then(|it| it.parse().ok()), now);
        Outcome { wake_at: outcome.wake_at.into_iter().chain(review_at).min(), ..outcome }
    }

    /// The changes go first, and in their order.
    async fn carry_out(
        &self,
        name: &AddonName,
        acting: &[&Seat<'_>],
        outcome: &Outcome,
        is_held: bool,
    ) -> Result<(), Error> {
        let (changes, finished) =
            if is_held { (&[][..], &[][..]) } else { (&outcome.changes[..], &outcome.finished[..]) };
        let (changed, finished): (BTreeSet<_>, BTreeSet<_>) =
            (changes.iter().map(|(index, _)| *index).collect(), finished.iter().copied().collect());
        let unchanged =
            (0..acting.len()).filter(|index| !changed.contains(index)).map(|index| (index, acting[index].assignment()));
        let mut kept = BTreeSet::new();
        for (index, assignment) in changes.iter().cloned().chain(unchanged).collect::<Vec<_>>() {
            let seat = acting[index];
            if let Role::Has(revision) = seat.role
                && assignment.goal.as_ref().and_then(Goal::digest) == Some(&revision.digest)
                && kept.insert(&revision.digest)
            {
                storage::keep(self.hub, &self.object.namespace, revision).await?;
            }
            match seat.installation.filter(|_| finished.contains(&index)) {
                Some(installation) => storage::discard(self.hub, installation).await?,
                None => self.write(name, seat, assignment).await?,
            }
        }
        Ok(())
    }

    /// For a cluster that takes no part in the rollout.
    async fn settle(&self, name: &AddonName, seat: &Seat<'_>) -> Result<(), Error> {
        let Some(installation) = seat.installation else { return Ok(()) };
        let is_handed_over = installation.body.status.progress_towards(Some(&Goal::Retain)) != Progress::Underway;
        match seat.role {
            // A cluster that cannot be told keeps the hub as its owner, and needs --take-over.
            Role::Inherits if !is_handed_over && seat.hindrance().is_none() => {
                self.write(name, seat, Assignment { goal: Some(Goal::Retain), ..seat.assignment() }).await
            }
            Role::Stays => {
                // A removal that has not happened yet is called off.
                let assignment = seat.assignment();
                let goal = assignment.goal.clone().filter(|goal| goal.digest().is_some()).or(assignment.stable.clone());
                let is_gone = installation.body.status.progress_towards(Some(&Goal::Delete)) == Progress::Reached;
                if is_gone {
                    storage::discard(self.hub, installation).await
                } else {
                    self.write(name, seat, Assignment { goal, ..assignment }).await
                }
            }
            _ => storage::discard(self.hub, installation).await,
        }
    }

    async fn write(&self, addon: &AddonName, seat: &Seat<'_>, assignment: Assignment) -> Result<(), Error> {
        let cluster = &seat.cluster.name;
        let spec = InstallationSpec {
            addon: addon.clone(),
            cluster: cluster.clone(),
            cluster_uid: seat.cluster.uid.clone(),
            assignment,
            suspend: (self.known.controls.is_suspended || self.leaves_alone(seat.cluster)) && !self.object.is_deleted,
            take_over: self.known.controls.takes_over,
            unselected: matches!(seat.role, Role::Stays),
        };
        if seat.installation.is_some_and(|known| known.body.spec == spec) {
            return Ok(());
        }
        let is_removal = |spec: &InstallationSpec| spec.assignment.goal == Some(Goal::Delete);
        if is_removal(&spec)
            && !self.object.is_deleted
            && !seat.installation.is_some_and(|it| is_removal(&it.body.spec))
        {
            self.hub.confirm(seat.cluster).await?;
        }
        if let Some(known) = seat.installation {
            return self.hub.set_spec(known, &spec).await;
        }
        let mut metadata = json!({"name": Installation::name(addon, cluster), "labels": {marks::ADDON: addon}});
        if cluster.len() <= LONGEST_LABEL {
            metadata["labels"][NAME_LABEL] = cluster.clone().into();
        }
        self.hub.create(Kind::Installation, &self.hub.installations, &self.object.namespace, metadata, spec).await
    }
}

impl Seat<'_> {
    pub(super) fn wanted(&self) -> Option<Goal> {
        match self.role {
            Role::Has(revision) => Some(Goal::Revision(revision.digest.clone())),
            Role::Loses => Some(Goal::Delete),
            Role::Inherits => Some(Goal::Retain),
            Role::Undecided(_) | Role::Stays | Role::Vacates => None,
        }
    }

    fn assignment(&self) -> Assignment {
        self.installation.map(|it| it.body.spec.assignment.clone()).unwrap_or_default()
    }

    pub(super) fn hindrance(&self) -> Option<Hindrance> {
        match () {
            () if self.cluster.body.spec["suspend"] == true => Some(Hindrance::Suspended),
            () if !self.cluster.body.status.is_ready() => Some(Hindrance::Unreachable),
            () => None,
        }
    }
}
