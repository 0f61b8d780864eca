//! Deciding, without a write, what an add-on in EKS needs. `apply` and `plan` share it.

use std::collections::BTreeSet;

use fitout_core::addon::ResolveConflicts;
use fitout_core::eks::{self, Difference, EksError, Live, Managed, PodRole, PodRoles, Wanted};
use fitout_core::identity::{self, RoleRef};
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::object::ObjectId;
use fitout_core::plan::{ObjectAction, ObjectPlan};
use fitout_core::record::{Snapshot, State, Status};
use fitout_core::redact::Redactor;

use super::Reached;
use crate::apply::ApplyOptions;
use crate::cluster::call;
use crate::session::Session;
use crate::worker::role_collection;

pub(crate) struct Assessment {
    pub(super) eks: Reached,
    pub(super) wanted: Wanted,
    pub(super) live: Option<Live>,
    pub(super) modes: ResolveConflicts,
    pub(super) adopts: bool,
    pub(super) token: Option<String>,
    /// The ACK Roles whose ARN is not known yet.
    pub(super) open_roles: Vec<ObjectId>,
    has_secrets: bool,
    pod_roles: PodRoles,
    difference: Difference,
    recorded: Option<Managed>,
}

impl Assessment {
    /// `None` for any other add-on, and in a rehearsal.
    pub(crate) async fn of(
        session: &Session,
        snapshot: &Snapshot,
        state: &State,
        options: &ApplyOptions,
    ) -> Result<Option<Self>, Issue> {
        let (addon, spec, recorded) = (&snapshot.addon, &snapshot.addon.spec, state.eks.clone());
        let settings = snapshot.rendering.eks.as_ref().filter(|_| !session.is_sandbox());
        let (Some(source), Some(settings)) = (addon.eks(), settings) else { return Ok(None) };
        let unresolved = || Issue::new(IssueCode::InternalFailure, "its revision has no version of the EKS add-on");
        let version = settings.version.clone().ok_or_else(unresolved)?;
        let failed = |error: EksError| error.issue();
        let eks = session.eks(recorded.as_ref().map(|it| &it.location)).await.map_err(failed)?;
        let live = eks.api.addon(&source.name).await.map_err(failed)?;
        let has_pod_roles = spec.pod_identity_associations.is_some() || recorded.iter().any(|it| it.has_pod_roles);
        let pod_roles = match live.as_ref().filter(|_| has_pod_roles) {
            Some(live) => eks.api.pod_roles(live).await.map_err(failed)?,
            None => PodRoles::new(),
        };

        let mut open_roles = Vec::new();
        // While a Role is away, the pods keep what they have.
        let mut stand_in = |reference: &RoleRef, had: Option<&String>| {
            let id = reference.id(addon.namespace());
            open_roles.extend(had.is_none().then(|| id.clone()));
            had.cloned().unwrap_or_else(|| format!("(the ARN of {id})"))
        };
        let role = snapshot.rendering.configured.role.as_ref().map(ToString::to_string).or_else(|| {
            Some(stand_in(spec.service_account_role_ref.as_ref()?, live.as_ref().and_then(|it| it.role.as_ref())))
        });
        let mut wanted_roles = PodRoles::new();
        for association in spec.pod_identity_associations.iter().flatten() {
            let account = &association.service_account;
            let arn = match &association.role {
                PodRole::Arn(arn) => arn.to_string(),
                PodRole::Ref(reference) => {
                    let id = reference.id(addon.namespace());
                    let path = call::member(&role_collection(&id), &id.name);
                    let role = session.home.cluster.get(path).await.map_err(|error| error.about(&id))?;
                    let arn = role.as_ref().and_then(identity::arn_of).map(|arn| arn.to_string());
                    arn.unwrap_or_else(|| stand_in(reference, pod_roles.get(account)))
                }
            };
            wanted_roles.insert(account.clone(), arn);
        }
        let wanted = Wanted {
            name: source.name.clone(),
            version,
            namespace: spec.namespace.clone(),
            values: settings.values.clone(),
            role,
            pod_roles: has_pod_roles.then_some(wanted_roles),
            tags: spec.tags.clone(),
        };
        let own_tags = recorded.as_ref().map_or_else(BTreeSet::new, |it| it.tag_keys.clone());
        let given = options.resolve_conflicts.map(|mode| ResolveConflicts { on_create: mode, on_update: mode });
        Ok(Some(Self {
            difference: live.as_ref().map(|live| wanted.difference(live, &pod_roles, &own_tags)).unwrap_or_default(),
            modes: given.or(spec.resolve_conflicts).unwrap_or_default(),
            adopts: options.adopt || spec.adopt,
            token: spec.client_request_token.clone(),
            has_secrets: !snapshot.rendering.secrets.is_empty(),
            eks,
            wanted,
            live,
            open_roles,
            pod_roles,
            recorded,
        }))
    }

    pub(super) fn id(&self) -> ObjectId {
        eks::id(&self.wanted.name)
    }

    pub(super) fn intended(&self) -> Managed {
        Managed::intended(&self.eks.location, &self.wanted, self.has_secrets)
    }

    /// Whether somebody else has installed it.
    pub(crate) fn is_foreign(&self) -> bool {
        let is_ours = |live: &Live| self.recorded.iter().any(|it| it.is_of(live));
        self.live.iter().any(|live| live.status != Status::Deleting && !is_ours(live))
    }

    /// What stands in the way of the first write.
    pub(crate) fn objection(&self) -> Option<Issue> {
        if self.is_foreign() && !self.adopts {
            return Some(self.exists_already());
        }
        let there = self.live.as_ref().filter(|live| live.status != Status::Deleting)?.namespace.as_ref()?;
        self.wanted.namespace.as_ref().filter(|wanted| *wanted != there).map(|wanted| {
            let message = format!("it is in the namespace {there}, and EKS cannot move it to {wanted}");
            Issue::about(&self.id(), IssueCode::UnsupportedAddonModification, message)
                .hint("leave out `namespace`, or delete the add-on first".to_owned())
        })
    }

    pub(super) fn exists_already(&self) -> Issue {
        Issue::about(&self.id(), IssueCode::ConfigurationConflict, "it exists already, and Fitout did not create it")
            .hint("take it over with `adopt: true` or --adopt".to_owned())
    }

    /// Whether neither EKS nor the record needs a write.
    pub(crate) fn is_in_place(&self) -> bool {
        // Who asks is no change of the add-on.
        let is_recorded = |live: &Live| {
            let mut now = self.intended().found_as(live);
            now.location.role = self.recorded.as_ref().and_then(|it| it.location.role.clone());
            self.recorded == Some(now)
        };
        let is_leaving = |live: &Live| matches!(live.status, Status::Deleting | Status::DeleteFailed);
        self.difference.is_none() && self.live.iter().any(|it| !it.has_failed() && !is_leaving(it) && is_recorded(it))
    }

    pub(crate) fn is_healthy(&self) -> bool {
        self.live.iter().any(|live| live.status == Status::Active)
    }

    pub(crate) fn describe(&self, redactor: &Redactor) -> Option<ObjectPlan> {
        let live = self.live.as_ref().filter(|live| live.status != Status::Deleting);
        let (action, reason) = match live {
            None => {
                (ObjectAction::Create, self.recorded.as_ref().and_then(|it| it.arn.as_ref()).map(|_| "it was deleted"))
            }
            Some(_) if self.is_foreign() => (ObjectAction::Adopt, None),
            Some(live) if live.has_failed() => (ObjectAction::Update, Some("it has failed, and is tried again")),
            Some(live) if live.status == Status::DeleteFailed => {
                (ObjectAction::Update, Some("its deletion has failed"))
            }
            Some(_) if self.difference.is_none() => return None,
            Some(_) => (ObjectAction::Update, None),
        };
        let changes = self.wanted.changes(live.map(|live| (live, &self.pod_roles, &self.difference)), redactor);
        Some(ObjectPlan { changes, ..ObjectPlan::new(action, &self.id(), reason.map(str::to_owned)) })
    }
}
