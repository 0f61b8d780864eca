//! Bringing an add-on in EKS to what is wanted. Each step follows from what EKS says now, so a run can
//! begin wherever the last one stopped.

use std::sync::atomic::{AtomicU32, Ordering};

use fitout_core::eks::{Difference, Fault, Live, Managed, PodRoles, Step};
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::record::Status;

use super::patience::{Caller, Pauses};
use super::{Assessment, Eks, UpdateState};
use crate::record::ledger::Ledger;
use crate::worker::{Failure, Worker};

struct Convergence<'a> {
    goal: &'a Assessment,
    api: &'a dyn Eks,
    caller: Caller<'a>,
    ledger: &'a mut Ledger,
    /// Whether EKS has taken this run's settings.
    has_sent: bool,
    creations: u32,
    /// What EKS said was in the way of the last creation.
    obstacle: Option<Issue>,
}

impl Assessment {
    pub(crate) async fn carry_out(&self, worker: &Worker, ledger: &mut Ledger) -> Result<(), Failure> {
        if let Some(role) = self.open_roles.first() {
            return Err(Issue::about(role, IssueCode::DependencyNotReady, "it has no ARN yet").into());
        }
        let caller = Caller { worker, id: self.id() };
        Convergence { goal: self, api: &*self.eks.api, caller, ledger, has_sent: false, creations: 0, obstacle: None }
            .run()
            .await
    }
}

impl Convergence<'_> {
    async fn run(mut self) -> Result<(), Failure> {
        let (goal, api) = (self.goal, self.api);
        let (mut live, mut pauses) = (goal.live.clone(), Pauses::default());
        loop {
            match &live {
                None => self.create().await?,
                Some(live) if live.status == Status::Deleting => self.wait_for(live.trouble()),
                Some(live) => {
                    if self.advance(live).await? {
                        self.wait_for(Vec::new());
                        self.ledger.state.eks = Some(goal.intended().found_as(live));
                        return Ok(());
                    }
                }
            }
            pauses.pause().await;
            live = self.caller.ask(|| api.addon(&goal.wanted.name)).await?;
        }
    }

    fn wait_for(&self, trouble: Vec<Issue>) {
        self.caller.worker.obstruct(&self.caller.id, trouble.into_iter().next());
    }

    async fn create(&mut self) -> Result<(), Failure> {
        const ATTEMPTS: u32 = 3;
        let (goal, api) = (self.goal, self.api);
        self.creations += 1;
        if self.creations > ATTEMPTS {
            let issue = Issue::about(&self.caller.id, IssueCode::InternalFailure, "it is gone each time it is created");
            let issue = issue.hint("look in CloudTrail for who deletes it".to_owned());
            return Err(self.obstacle.take().unwrap_or(issue).into());
        }
        // For a token that it has seen, EKS repeats its answer and creates nothing.
        let given = goal.token.clone().filter(|_| self.ledger.state.eks.is_none());
        let (token, attempts) = (given.clone().unwrap_or_else(fresh_token), AtomicU32::new(0));
        self.ledger.state.eks = Some(goal.intended());
        self.ledger.save().await?;
        let create = || {
            attempts.fetch_add(1, Ordering::Relaxed);
            api.create(&goal.wanted, goal.modes.on_create, &token)
        };
        match self.caller.send(create).await? {
            Ok(arn) => {
                (self.has_sent, self.obstacle) = (true, None);
                self.ledger.state.eks = Some(Managed { arn, ..goal.intended() });
                self.ledger.save().await?;
            }
            // By an attempt whose answer was lost, or by somebody else. The next look tells which.
            Err(error) if error.fault == Fault::InUse => self.obstacle = Some(error.issue()),
            // The user's token may have served another request.
            Err(error) if error.fault == Fault::Rejected && given.is_some() => return Ok(()),
            Err(error) => {
                let may_have_landed = error.fault == Fault::Garbled || attempts.into_inner() > 1;
                self.ledger.state.eks.take_if(|_| !may_have_landed);
                return Err(error.into());
            }
        }
        self.caller.worker.tally().created = 1;
        Ok(())
    }

    /// Returns whether it is as it should be.
    async fn advance(&mut self, live: &Live) -> Result<bool, Failure> {
        let (goal, api) = (self.goal, self.api);
        let before = self.ledger.state.eks.clone().filter(|it| it.is_of(live));
        if before.is_none() && !goal.adopts {
            self.caller.worker.tally().created = 0;
            self.ledger.state.eks.take_if(|it| it.arn.is_none());
            return Err(goal.exists_already().into());
        }
        let managed = goal.intended().found_as(live).succeeding(before.as_ref());
        let pod_roles = match goal.wanted.pod_roles.is_some() && !live.status.is_transient() {
            true => self.caller.ask(|| api.pod_roles(live)).await?,
            false => PodRoles::new(),
        };
        let difference = goal.wanted.difference(live, &pod_roles, &managed.tag_keys);
        self.ledger.state.eks = Some(managed);
        self.ledger.save().await?;
        if !live.status.is_transient() {
            self.retag(live, &difference).await?;
        }
        match difference.step(live, self.has_sent) {
            Step::Done => return Ok(true),
            Step::Fail => return Err(Failure(live.trouble())),
            Step::Update => self.update(live).await?,
            Step::Wait if live.status == Status::Active => {
                let fields = difference.settings.join("`, `");
                let message = format!("EKS took the change, and does not show it in `{fields}`");
                let issue = Issue::about(&self.caller.id, IssueCode::UnsupportedAddonModification, message);
                self.wait_for(vec![issue.hint("`fitout plan` shows what differs".to_owned())]);
            }
            Step::Wait => self.wait_for(live.trouble()),
        }
        Ok(false)
    }

    /// Removes first, to stay within the limit of 50.
    async fn retag(&self, live: &Live, difference: &Difference) -> Result<(), Failure> {
        let (api, Difference { tags_to_set, tags_to_remove, .. }) = (self.api, difference);
        if !tags_to_remove.is_empty() {
            self.caller.send(|| api.untag(&live.arn, tags_to_remove)).await??;
            self.caller.worker.tally().updated = 1;
        }
        if !tags_to_set.is_empty() {
            self.caller.send(|| api.tag(&live.arn, tags_to_set)).await??;
            self.caller.worker.tally().updated = 1;
        }
        Ok(())
    }

    async fn update(&mut self, live: &Live) -> Result<(), Failure> {
        let (goal, api, token) = (self.goal, self.api, fresh_token());
        let never_ran = live.status == Status::CreateFailed;
        let mode = if never_ran { goal.modes.on_create } else { goal.modes.on_update };
        let id = match self.caller.send(|| api.update(&goal.wanted, live, mode, &token)).await? {
            Ok(id) => id,
            // They would outlast it, and EKS lets no add-on take over an association.
            Err(error) if never_ran && error.fault == Fault::Untimely && !live.associations.is_empty() => {
                let hint = "delete the add-on, which ends its pod identity associations too, and apply again";
                return Err(error.issue().hint(hint.to_owned()).into());
            }
            // What it was to take over must go on running, so only EKS's own entry is removed.
            Err(error) if never_ran && error.fault == Fault::Untimely && self.creations == 0 => {
                self.caller.worker.note(format!("{} is created anew, as EKS does not update it", self.caller.id));
                return Ok(self.caller.send(|| api.delete(&live.name, true)).await??);
            }
            Err(error) if error.fault == Fault::InUse => {
                self.wait_for(vec![error.issue()]);
                return Ok(());
            }
            Err(error) => return Err(error.into()),
        };
        self.has_sent = true;
        self.caller.worker.tally().updated = 1;
        let (updating, mut pauses) =
            (Live { status: Status::Updating, issues: Vec::new(), ..live.clone() }, Pauses::default());
        loop {
            self.wait_for(updating.trouble());
            pauses.pause().await;
            match self.caller.ask(|| api.update_state(&live.name, &id)).await? {
                UpdateState::Underway => {}
                UpdateState::Done => return Ok(()),
                UpdateState::Failed(issues) => {
                    return Err(Failure(Live { status: Status::UpdateFailed, issues, ..updating }.trouble()));
                }
            }
        }
    }
}

/// For one request and its repetitions.
fn fresh_token() -> String {
    format!("fitout-{:032x}", rand::random::<u128>())
}
