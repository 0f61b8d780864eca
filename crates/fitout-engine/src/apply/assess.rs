//! Deciding, without a write, what applying one object would take.

use fitout_core::adoption::HELM;
use fitout_core::apis::{Apis, Resource, Scope};
use fitout_core::bundle::Item;
use fitout_core::conflict::{Drift, Mode, Policy, Settlement};
use fitout_core::diff::Change;
use fitout_core::health::{self, Health};
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::marks;
use fitout_core::record::{Entry, Role, State};
use serde_json::Value;

use super::Run;
use crate::cluster::{ClusterError, Live};
use crate::issuer;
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
    /// Why the server has not checked an object that is to be created.
    pub unchecked: Option<String>,
    /// Why a Secret is to get new credentials.
    pub renewal: Option<&'static str>,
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
    pub(super) fn is_only_renewed(&self) -> bool {
        self.action == Action::Keep && self.renewal.is_some()
    }

    pub(super) fn new(action: Action, live: Option<Live>) -> Self {
        let (settlement, changes, drift) = Default::default();
        Self { action, live, settlement, is_foreign: false, unchecked: None, renewal: None, changes, drift }
    }
}

impl Assessor<'_> {
    pub(crate) async fn assess(&self, item: &Item) -> Assessment {
        let (session, id) = (&self.run.session, item.id());
        let assess = async {
            let apis = session.at(id)?.discovery.apis();
            let (assessment, renewal) = tokio::join!(self.assess_body(item, &apis), issuer::renewal(session, item));
            Ok::<_, ClusterError>(Assessment { renewal: renewal?, ..assessment })
        };
        assess.await.unwrap_or_else(|error| Assessment::new(Action::Refuse(error.about(id)), None))
    }

    async fn assess_body(&self, item: &Item, apis: &Apis) -> Assessment {
        let kind = &item.id().kind;
        let Some(resource) = apis.find(kind, item.object.api_version()) else {
            let may_exist = apis.preferred(kind).is_some() || apis.is_unavailable(&kind.group);
            let unserved = Action::Postpone(format!("{} is not served yet", item.object.api()));
            let action = if may_exist { unserved } else { Action::Create };
            return Assessment {
                unchecked: Some("its kind is not served yet".to_owned()),
                ..Assessment::new(action, None)
            };
        };
        let assessment = match self.by_record(resource, item).await {
            Ok(None) => self.by_dry_run(resource, item).await,
            Ok(Some(known)) => Ok(known),
            Err(error) => Err(error),
        };
        let assessment = match assessment {
            Ok(assessment) if assessment.action == Action::Create => {
                self.try_creating(resource, item, assessment).await
            }
            Ok(assessment) => Ok(self.unless_managed_elsewhere(item, assessment)),
            error => error,
        };
        assessment.unwrap_or_else(|error| match error {
            // The webhook that converts a CRD's objects may be what this run repairs.
            ClusterError::WebhookUnavailable(reason) if !kind.is_crd() => {
                Assessment::new(Action::Postpone(reason), None)
            }
            error => Assessment::new(Action::Refuse(error.about(item.id())), None),
        })
    }

    /// Refuses what has the marks of an add-on that no record here accounts for. Every installation has
    /// the same field manager, so there would be no conflict to tell.
    fn unless_managed_elsewhere(&self, item: &Item, assessment: Assessment) -> Assessment {
        let (run, id) = (self.run, item.id());
        let Some(owner) = assessment.live.as_ref().and_then(|live| live.label(marks::ADDON)) else {
            return assessment;
        };
        let is_known =
            self.entry(item).is_some() || run.record_of(&owner).is_some_and(|state| state.inventory.0.contains_key(id));
        // What a deletion has kept is there to be picked up again.
        if is_known || run.options.take_over || Entry::of(item, Role::Current).is_protected(id) {
            return assessment;
        }
        let message =
            format!("it belongs to an add-on {owner} that has no record in {}", run.session.records.namespace);
        let hint = "pass the --state-namespace that it was installed with, or --take-over".to_owned();
        Assessment {
            action: Action::Refuse(Issue::about(id, IssueCode::ConfigurationConflict, message).hint(hint)),
            ..assessment
        }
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
        // What is still in a namespace that is being deleted is as good as gone.
        if resource.scope == Scope::Namespaced && session.is_homeless(id).await? {
            return Ok(Some(Assessment::new(Action::Create, None)));
        }
        let Some(entry) = self.entry(item) else { return Ok(None) };
        let ignored_before = candidate.previous.as_ref().map(|previous| &previous.addon.spec.ignore_fields);
        if entry.fields.is_empty() || ignored_before != Some(&candidate.snapshot.addon.spec.ignore_fields) {
            return Ok(None);
        }
        let there = session.at(id)?;
        let store = match there.stores.managed(resource, id.namespace.as_deref()).await {
            // A user may be allowed one object of a kind, and no list.
            Err(ClusterError::Forbidden(_)) => return Ok(None),
            store => store?,
        };
        let id = &there.discovery.apis().canonical(id);
        let Some(live) = store.read(|listing| listing.get(id).cloned()) else { return Ok(None) };
        let (value, wanted) = (live.value(), entry.fields.unpack());
        let is_as_applied = marks::has_digest(&value, &item.digest)
            && live.identity().deletion_timestamp.is_none()
            && !self.must_rerun(item, &value)
            && there.drift(self.policy(item), id, &wanted, &value).await?.is_empty();
        let settlement = Settlement { wanted, ..Settlement::default() };
        Ok(is_as_applied.then(|| Assessment { settlement, ..Assessment::new(Action::Keep, Some(live)) }))
    }

    /// A failed Job never tries again, so a run that retries its add-on needs a new one.
    pub(super) fn must_rerun(&self, item: &Item, live: &Value) -> bool {
        let kind = &item.id().kind;
        kind.parts() == ("batch", "Job") && !self.is_repair && matches!(health::judge(kind, live), Health::Failed(_))
    }

    /// What stands in the way of applying the object: a refusal, or conflicts that the mode leaves open.
    pub(crate) fn objections(&self, item: &Item, assessment: &Assessment) -> Vec<Issue> {
        let refusal = if let Action::Refuse(issue) = &assessment.action { Some(issue.clone()) } else { None };
        let conflicts = assessment.settlement.conflicts.iter().filter(|_| self.mode == Mode::None);
        let redactor = self.run.session.events.redactor();
        conflicts
            .map(|conflict| conflict.issue(item.id(), self.state.has_been_applied(), &redactor))
            .chain(refusal)
            .collect()
    }
}
