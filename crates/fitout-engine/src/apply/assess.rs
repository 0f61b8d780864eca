//! Deciding, without a write, what applying one object would take.

use fitout_core::adoption::HELM;
use fitout_core::apis::{Resource, Scope};
use fitout_core::bundle::Item;
use fitout_core::conflict::{Drift, Mode, Policy, Settlement};
use fitout_core::diff::Change;
use fitout_core::health::{self, Health};
use fitout_core::issue::Issue;
use fitout_core::marks;
use fitout_core::record::{Entry, State};
use serde_json::Value;

use super::Run;
use crate::cluster::{ClusterError, Live};
use crate::prepare::Prepared;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Action {
    Keep,
    Create,
    Update,
    /// Delete and create, for this reason.
    Replace(String),
    /// The server cannot judge it before earlier objects are in, for this reason.
    Postpone(String),
    Refuse(Issue),
}

pub(crate) struct Assessment {
    pub action: Action,
    pub live: Option<Live>,
    pub settlement: Settlement,
    /// Whether it exists and Fitout has never applied it.
    pub is_foreign: bool,
    /// These two are worked out only for a plan.
    pub changes: Vec<Change>,
    pub drift: Vec<Drift>,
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
    pub(super) fn new(action: Action, live: Option<Live>) -> Self {
        let (settlement, changes, drift) = Default::default();
        Self { action, live, settlement, is_foreign: false, changes, drift }
    }
}

impl Assessor<'_> {
    pub(crate) async fn assess(&self, item: &Item) -> Assessment {
        let (apis, kind) = (self.run.session.discovery.apis(), &item.id().kind);
        let Some(resource) = apis.find(kind, item.object.api_version()) else {
            let may_exist = apis.preferred(kind).is_some() || apis.is_unavailable(&kind.group);
            let unserved = Action::Postpone(format!("{} is not served yet", item.object.api()));
            return Assessment::new(if may_exist { unserved } else { Action::Create }, None);
        };
        let assessment = match self.by_record(resource, item).await {
            Ok(None) => self.by_dry_run(resource, item).await,
            Ok(Some(known)) => Ok(known),
            Err(error) => Err(error),
        };
        assessment.unwrap_or_else(|error| match error {
            // The webhook that converts a CRD's objects may be what this run repairs.
            ClusterError::WebhookUnavailable(reason) if !kind.is_crd() => {
                Assessment::new(Action::Postpone(reason), None)
            }
            error => Assessment::new(Action::Refuse(error.about(item.id())), None),
        })
    }

    pub(super) fn entry(&self, item: &Item) -> Option<&Entry> {
        self.state.inventory.0.get(item.id())
    }

    pub(crate) fn policy(&self, item: &Item) -> Policy<'_> {
        let spec = &self.prepared.candidate.snapshot.addon.spec;
        let rules = spec.ignore_fields.iter().filter(|rule| rule.covers(item.id()));
        let predecessor = self.state.is_adopting.then_some(HELM);
        Policy {
            mode: self.mode,
            ignored: rules.flat_map(|rule| &rule.paths).collect(),
            autoscaled: false,
            predecessor,
        }
    }

    /// Settles the common cases from lists alone: in an unchanged object, we still own every field.
    async fn by_record(&self, resource: &Resource, item: &Item) -> Result<Option<Assessment>, ClusterError> {
        let (session, id, candidate) = (&self.run.session, item.id(), &self.prepared.candidate);
        let Some(entry) = self.entry(item) else {
            let Some(namespace) = id.namespace.as_deref().filter(|_| resource.scope == Scope::Namespaced) else {
                return Ok(None);
            };
            let is_new = session.has_namespace(namespace).await? == Some(false);
            return Ok(is_new.then(|| Assessment::new(Action::Create, None)));
        };
        let ignored_before = candidate.previous.as_ref().map(|previous| &previous.addon.spec.ignore_fields);
        if entry.fields.is_empty() || ignored_before != Some(&candidate.snapshot.addon.spec.ignore_fields) {
            return Ok(None);
        }
        let store = match session.stores.managed(resource, id.namespace.as_deref()).await {
            // A user may be allowed one object of a kind, and no list.
            Err(ClusterError::Forbidden(_)) => return Ok(None),
            store => store?,
        };
        let id = &session.discovery.apis().canonical(id);
        let Some(live) = store.read(|listing| listing.get(id).cloned()) else { return Ok(None) };
        let value = live.value();
        let is_as_applied = marks::has_digest(&value, &item.digest)
            && live.identity().deletion_timestamp.is_none()
            && !self.must_rerun(item, &value)
            && session.drift(self.policy(item), id, &entry.fields, &value).await?.is_empty();
        let settlement = Settlement { wanted: entry.fields.clone(), ..Settlement::default() };
        Ok(is_as_applied.then(|| Assessment { settlement, ..Assessment::new(Action::Keep, Some(live)) }))
    }

    /// A failed Job never tries again, so a run that retries its add-on needs a new one.
    pub(super) fn must_rerun(&self, item: &Item, live: &Value) -> bool {
        let kind = &item.id().kind;
        kind.parts() == ("batch", "Job") && !self.is_repair && matches!(health::judge(kind, live), Health::Failed(_))
    }

    /// What stands in the way of applying the object: a refusal, or conflicts that the mode leaves open.
    pub(crate) fn objections(&self, item: &Item, assessment: &Assessment) -> Vec<Issue> {
        if let Action::Refuse(issue) = &assessment.action {
            return vec![issue.clone()];
        }
        let conflicts = assessment.settlement.conflicts.iter().filter(|_| self.mode == Mode::None);
        let redactor = self.run.session.events.redactor();
        conflicts.map(|conflict| conflict.issue(item.id(), self.state.has_been_applied(), &redactor)).collect()
    }
}
