//! Keeping the copies of an add-on's pull secret like their source.

use fitout_core::config::{CopyAction, SecretCopy};
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::json::Lenient;
use fitout_core::object::ObjectId;
use fitout_core::plan::{ObjectAction, ObjectPlan};
use futures::future::{join_all, try_join_all};
use serde_json::{Value, json};

use crate::cluster::{Backoff, Call, ClusterError, call};
use crate::prepare::{Prepared, Set};
use crate::session::Session;
use crate::worker::{Failure, Worker};

#[derive(Default)]
pub(crate) struct Copies {
    source: Option<Value>,
    actions: Vec<(SecretCopy, CopyAction)>,
}

impl Copies {
    /// The pull secret as it will be: one that an add-on of the run holds needs no waiting for.
    pub(crate) async fn source(session: &Session, set: &Set, id: &ObjectId) -> Result<Option<Value>, ClusterError> {
        let holder = set.claims().owner(id).and_then(|owner| set.addons.get(owner));
        let source = match holder.and_then(|holder| holder.bundle.all_items().find(|item| item.id() == id)) {
            Some(item) => Some(item.object.body()),
            None => session.home.cluster.get(call::secret(id)).await?,
        };
        source.iter().for_each(|source| session.events.conceal(|redactor| redactor.learn_from_secret(source)));
        Ok(source)
    }

    pub(crate) async fn assess(session: &Session, set: &Set, prepared: &Prepared) -> Result<Self, ClusterError> {
        let Some(first) = prepared.bundle.copies.first() else { return Ok(Self::default()) };
        let source = Self::source(session, set, &first.source).await?;
        let assess = async |copy: &SecretCopy| {
            if set.claims().owner(&copy.id).is_some() {
                return Ok((copy.clone(), CopyAction::Yield));
            }
            // What is still in a namespace that is being deleted is as good as gone.
            let live = match session.is_homeless(&copy.id).await? {
                true => None,
                false => session.at(&copy.id)?.cluster.get(call::secret(&copy.id)).await?,
            };
            Ok::<_, ClusterError>((copy.clone(), copy.action(source.as_ref(), live.as_ref())))
        };
        let actions = try_join_all(prepared.bundle.copies.iter().map(assess).collect::<Vec<_>>()).await?;
        Ok(Self { source, actions })
    }

    /// Why some pods would have nothing to pull with. A sandbox has no logins, and pulls nothing.
    pub(crate) fn lack(&self, session: &Session) -> Option<Issue> {
        let (copy, _) = self.actions.iter().find(|(_, it)| *it == CopyAction::Lack && !session.is_sandbox())?;
        let (name, namespace) = (&copy.source.name, copy.source.namespace.as_deref().unwrap_or_default());
        let hint = format!(
            "create it with `kubectl create secret docker-registry {name} -n {namespace}`, or require the add-on that does"
        );
        Some(Issue::about(&copy.source, IssueCode::K8sResourceNotFound, "the pull secret does not exist").hint(hint))
    }

    /// Also notes what is not as the config says.
    pub(super) fn are_in_place(&self, worker: &Worker) -> bool {
        for (SecretCopy { id, source }, action) in &self.actions {
            match action {
                CopyAction::Yield => worker.note(format!("{id} is no copy of {source}, so it was left as it is")),
                CopyAction::Outlive => worker.note(format!("{source} is gone, so its copy {id} was left as it is")),
                CopyAction::Lack => worker.leave_unchecked(id),
                _ => {}
            }
        }
        self.lack(&worker.session).is_none() && !self.actions.iter().any(|(_, action)| action.writes())
    }

    pub(super) fn describe(&self) -> impl Iterator<Item = ObjectPlan> {
        self.actions.iter().filter_map(|(SecretCopy { id, source }, action)| {
            let step = match action {
                CopyAction::Create | CopyAction::Lack => ObjectAction::Create,
                CopyAction::Update => ObjectAction::Update,
                CopyAction::Replace => ObjectAction::Replace,
                CopyAction::Keep | CopyAction::Yield | CopyAction::Outlive => return None,
            };
            let unchecked = (*action == CopyAction::Lack).then(|| "its source does not exist yet".to_owned());
            Some(ObjectPlan { unchecked, ..ObjectPlan::new(step, id, format!("a copy of {source}")) })
        })
    }

    pub(super) async fn bring_up_to_date(&self, worker: &Worker) -> Result<(), Failure> {
        if let Some(issue) = self.lack(&worker.session) {
            return Err(issue.into());
        }
        let Some(source) = &self.source else { return Ok(()) };
        let due = self.actions.iter().filter(|(_, action)| action.writes());
        Failure::gather(join_all(due.map(|(copy, _)| write(worker, copy, source)).collect::<Vec<_>>()).await).map(drop)
    }
}

/// Other add-ons write the same copy at the same time, so each write names the state that it follows.
async fn write(worker: &Worker, copy: &SecretCopy, source: &Value) -> Result<(), Failure> {
    let (id, mut backoff) = (&copy.id, Backoff::default());
    if let Some(namespace) = id.home() {
        worker.ensure_namespace(&namespace).await?;
    }
    loop {
        let live = worker.at(id)?.cluster.get(call::secret(id)).await.map_err(|error| error.about(id))?;
        let (action, mut body) = (copy.action(Some(source), live.as_ref()), copy.body(source));
        let metadata = &live.unwrap_or_default()["metadata"];
        let call = match action {
            CopyAction::Create => Call::apply(call::secret(id), body.to_string(), false),
            CopyAction::Update => {
                body["metadata"]["resourceVersion"] = metadata["resourceVersion"].clone();
                Call::apply(call::secret(id), body.to_string(), true)
            }
            CopyAction::Replace => {
                Call::delete(call::secret(id), &json!({"preconditions": {"uid": metadata["uid"].text()}}))
            }
            _ => return Ok(()),
        };
        match worker.insist(id, call, false).await {
            Ok(_) if action == CopyAction::Create => worker.tally().created += 1,
            Ok(_) if action == CopyAction::Update => worker.tally().updated += 1,
            Ok(_) | Err(ClusterError::Conflict(_) | ClusterError::NotFound(_)) => {
                backoff.pause().await;
                continue;
            }
            Err(error) => return Err(error.about(id).into()),
        }
        return Ok(());
    }
}
