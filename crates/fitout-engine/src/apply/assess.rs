//! Deciding, without a write, what applying one object would take.

use fitout_core::addon::OnImmutableChange;
use fitout_core::apis::{self, Resource};
use fitout_core::bundle::Item;
use fitout_core::conflict::{self, Conflict, Mode, Policy, Settlement};
use fitout_core::fields::FieldSet;
use fitout_core::health::{self, Health};
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::marks;
use fitout_core::record::{Entry, Role, State};
use serde_json::{Value, json};

use super::Run;
use crate::cluster::{Call, ClusterError, Live, View, call, decode, found};
use crate::prepare::Prepared;
use crate::worker::{Failure, request_body};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Action {
    Keep,
    Create,
    Update,
    /// Delete and create, for this reason.
    Replace(String),
    /// The server cannot judge it before earlier objects are in, for this reason.
    Postpone(String),
}

pub(crate) struct Assessment {
    pub action: Action,
    pub live: Option<Live>,
    pub settlement: Settlement,
    /// Whether it exists and Fitout has never applied it.
    pub is_foreign: bool,
}

pub(crate) struct Assessor<'a> {
    pub run: &'a Run,
    pub prepared: &'a Prepared,
    pub state: &'a State,
    pub mode: Mode,
    /// Whether the revision is in place already, so that a Job that has cleaned itself up stays away.
    pub is_repair: bool,
}

impl Assessment {
    fn new(action: Action, live: Option<Live>) -> Self {
        Self { action, live, settlement: Settlement::default(), is_foreign: false }
    }
}

impl Assessor<'_> {
    pub(crate) async fn assess(&self, item: &Item) -> Result<Assessment, Failure> {
        let apis = self.run.session.discovery.apis();
        let Some(resource) = apis.find(&item.id().kind, item.object.api_version()) else {
            let may_exist = apis.preferred(&item.id().kind).is_some() || apis.is_unavailable(&item.id().kind.group);
            let action = if may_exist {
                Action::Postpone(format!("{} is not served yet", item.object.api()))
            } else {
                Action::Create
            };
            return Ok(Assessment::new(action, None));
        };
        let assessment = match self.by_record(resource, item).await {
            Ok(Some(known)) => Ok(Ok(known)),
            Ok(None) => self.by_dry_run(resource, item).await,
            Err(error) => Err(error),
        };
        match assessment {
            Ok(verdict) => Ok(verdict?),
            Err(error @ ClusterError::WebhookUnavailable(_)) => {
                Ok(Assessment::new(Action::Postpone(error.to_string()), None))
            }
            Err(error) => Err(error.about(item.id()).into()),
        }
    }

    /// As `assess`, from a fresh read: for an object that has changed since.
    pub(crate) async fn reassess(&self, resource: &Resource, item: &Item) -> Result<Assessment, Failure> {
        Ok(self.by_dry_run(resource, item).await.map_err(|error| error.about(item.id()))??)
    }

    fn entry(&self, item: &Item) -> Option<&Entry> {
        self.state.inventory.0.get(item.id())
    }

    pub(crate) fn policy(&self, item: &Item) -> Policy<'_> {
        let spec = &self.prepared.candidate.snapshot.addon.spec;
        let rules = spec.ignore_fields.iter().filter(|rule| rule.covers(item.id()));
        Policy {
            mode: self.mode,
            ignored: rules.flat_map(|rule| &rule.paths).collect(),
            autoscaled: false,
            predecessor: None,
        }
    }

    /// Settles the common cases from lists alone: in an unchanged object, we still own every field.
    async fn by_record(&self, resource: &Resource, item: &Item) -> Result<Option<Assessment>, ClusterError> {
        let (session, id) = (&self.run.session, item.id());
        let Some(wanted) = self.entry(item).map(|entry| &entry.fields).filter(|fields| !fields.is_empty()) else {
            let namespace = id.namespace.as_deref().filter(|_| resource.scope == apis::Scope::Namespaced);
            let Some(namespace) = namespace.filter(|_| self.entry(item).is_none()) else { return Ok(None) };
            let is_new = session.has_namespace(namespace).await? == Some(false);
            return Ok(is_new.then(|| Assessment::new(Action::Create, None)));
        };
        let candidate = &self.prepared.candidate;
        if candidate
            .previous
            .as_ref()
            .is_none_or(|it| it.addon.spec.ignore_fields != candidate.snapshot.addon.spec.ignore_fields)
        {
            return Ok(None);
        }
        let store = session.stores.managed(resource, id.namespace.as_deref()).await?;
        let id = &session.discovery.apis().canonical(id);
        let Some(live) = store.read(|listing| listing.get(id).cloned()) else { return Ok(None) };
        let value = live.value();
        if !marks::has_digest(&value, &item.digest)
            || live.identity().deletion_timestamp.is_some()
            || self.must_rerun(item, &value)
        {
            return Ok(None);
        }
        let mut drift = self.policy(item).drift(wanted, &value);
        if drift.iter().any(|drift| drift.path == conflict::replicas()) && session.is_autoscaled(id).await? {
            drift.retain(|drift| drift.path != conflict::replicas());
        }
        let settlement = Settlement { wanted: wanted.clone(), ..Settlement::default() };
        Ok(drift.is_empty().then(|| Assessment { settlement, ..Assessment::new(Action::Keep, Some(live)) }))
    }

    /// A failed Job never tries again, so a run that retries its add-on needs a new one.
    fn must_rerun(&self, item: &Item, live: &Value) -> bool {
        item.id().kind.parts() == ("batch", "Job")
            && !self.is_repair
            && matches!(health::judge(&item.id().kind, live), Health::Failed(_))
    }

    async fn by_dry_run(&self, resource: &Resource, item: &Item) -> Result<Result<Assessment, Issue>, ClusterError> {
        let (session, id) = (&self.run.session, item.id());
        let path = call::path(resource, id);
        let Some(json) = found(session.cluster.send(Call::get(&path)).await)? else {
            let is_done =
                item.transient && self.is_repair && self.entry(item).is_some_and(|entry| entry.role == Role::Current);
            return Ok(Ok(Assessment::new(if is_done { Action::Keep } else { Action::Create }, None)));
        };
        let (mut live, seen) = (decode::<Value>(&json)?, Live::parse(&json, View::for_health(&id.kind))?);
        if let Err(issue) = self.check_owner(item, &live) {
            return Ok(Err(issue));
        }
        if seen.identity().deletion_timestamp.is_some() {
            let action =
                if id.kind.is_namespace() { Action::Create } else { Action::Replace("it is being deleted".to_owned()) };
            return Ok(Ok(Assessment::new(action, Some(seen))));
        }
        if marks::has_digest(&live, &item.digest) && self.must_rerun(item, &live) {
            return Ok(Ok(Assessment::new(Action::Replace("it failed".to_owned()), Some(seen))));
        }
        let dry_run =
            async |body: String| session.cluster.json::<Value>(Call::apply(path.clone(), body, true).dry_run()).await;
        if live["metadata"]["managedFields"].is_null() {
            // The server works out who owns the fields of such an object when it is first applied.
            let identity =
                json!({"apiVersion": resource.api_version, "kind": id.kind.kind, "metadata": {"name": id.name}});
            live = dry_run(identity.to_string()).await?;
        }
        let forced = match dry_run(request_body(session, resource, item, &Settlement::default()).await?).await {
            Ok(forced) => forced,
            Err(error) => return self.refused(item, error, seen),
        };
        let mut policy = self.policy(item);
        let is_rescaled = conflict::replicas().get(&live) != conflict::replicas().get(&forced);
        policy.autoscaled = is_rescaled && session.is_autoscaled(id).await?;
        let settlement = policy.settle(&live, &forced);
        let after = match settlement.amendments.is_empty() {
            true => forced,
            false => dry_run(request_body(session, resource, item, &settlement).await?).await?,
        };
        let is_foreign = FieldSet::ours(&live).is_empty();
        let action = if is_same(live, after) { Action::Keep } else { Action::Update };
        Ok(Ok(Assessment { settlement, is_foreign, ..Assessment::new(action, Some(seen)) }))
    }

    /// What a refused dry run means.
    fn refused(&self, item: &Item, error: ClusterError, live: Live) -> Result<Result<Assessment, Issue>, ClusterError> {
        let id = item.id();
        let replaces =
            self.prepared.candidate.snapshot.addon.spec.on_immutable_change == Some(OnImmutableChange::Replace);
        let holds_data = Entry::of(item, Role::Current).is_protected(id) || id.kind.kind == "PersistentVolume";
        let action = match &error {
            ClusterError::Immutable(_) if holds_data => {
                let hint = "deleting it could lose data, so Fitout does not: undo the change, or delete it yourself";
                return Ok(Err(error.about(id).hint(hint.to_owned())));
            }
            ClusterError::Immutable(_) if replaces => Action::Replace(error.to_string()),
            // A CRD, a policy or a permission that comes earlier in this run may make it acceptable.
            ClusterError::Invalid(_) if !apis::is_built_in(&id.kind.group) => Action::Postpone(error.to_string()),
            ClusterError::Denied(_) | ClusterError::NotFound(_) => Action::Postpone(error.to_string()),
            _ => return Err(error),
        };
        Ok(Ok(Assessment::new(action, Some(live))))
    }

    /// Refuses an object that another add-on has put there since the records were read.
    fn check_owner(&self, item: &Item, live: &Value) -> Result<(), Issue> {
        let name = self.prepared.candidate.name();
        match marks::owner(live)
            .filter(|owner| *owner != name.as_str() && self.run.set.claims().is_claimed_by(item.id(), owner))
        {
            Some(owner) => Err(Issue::about(
                item.id(),
                IssueCode::ConfigurationConflict,
                format!("it belongs to the add-on {owner}"),
            )),
            None => Ok(()),
        }
    }

    /// The conflicts of an object that the mode does not settle.
    pub(crate) fn unsettled(&self, item: &Item, assessment: &Assessment) -> Vec<Issue> {
        let conflicts = assessment.settlement.conflicts.iter().filter(|_| self.mode == Mode::None);
        conflicts.map(|conflict: &Conflict| conflict.issue(item.id(), self.state.installed)).collect()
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
