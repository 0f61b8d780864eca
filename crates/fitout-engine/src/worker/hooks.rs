//! Running the hooks of one event.

use fitout_core::bundle::{ARGO_HOOK, Bundle, HELM_HOOK, HookEvent, Item};
use fitout_core::conflict::Settlement;
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::json::Lenient;
use fitout_core::record::{Entry, Role};
use fitout_core::workload;
use futures::future::join_all;

use super::{Failure, Standard, Worker};
use crate::cluster::Live;
use crate::event::Activity;

impl Worker {
    /// Hooks are cleaned up only after the last has run, since later ones use earlier ones.
    pub(crate) async fn run_hooks(
        &self,
        bundle: &Bundle,
        event: HookEvent,
        batches: &[Vec<&Item>],
    ) -> Result<(), Failure> {
        if batches.is_empty() {
            return Ok(());
        }
        self.announce(Activity::RunningHooks(event));
        // Where a chart has one object as a hook and as itself, deleting the hook would delete both.
        let ordinary = |hook: &Item| bundle.items.iter().find(|item| item.id() == hook.id());
        let mut doomed: Vec<Vec<&Item>> = Vec::new();
        let mut result = Ok(());
        for batch in batches {
            let starts =
                batch.iter().map(|&hook| self.start_hook(ordinary(hook).unwrap_or(hook), ordinary(hook).is_none()));
            result = match Failure::gather(join_all(starts.collect::<Vec<_>>()).await) {
                Ok(started) => self.await_health(started.into_iter().flatten().collect(), Standard::Finished).await,
                Err(failure) => Err(failure),
            };
            let goes = |hook: &&Item| if result.is_ok() { hook.cleanup.on_success } else { hook.cleanup.on_failure };
            doomed.push(batch.iter().copied().filter(goes).filter(|hook| ordinary(hook).is_none()).collect());
            if result.is_err() {
                break;
            }
        }
        let cleaned = self.remove_all(doomed.concat()).await;
        let as_hook_failure = |issue: Issue| match issue.code {
            IssueCode::ResourceNotReady => {
                Issue { code: IssueCode::HookFailed, message: format!("the {event} hook {}", issue.message), ..issue }
            }
            _ => issue,
        };
        result.map_err(|Failure(issues)| Failure(issues.into_iter().map(as_hook_failure).collect())).and(cleaned)
    }

    async fn start_hook<'a>(&self, item: &'a Item, afresh: bool) -> Result<Option<(&'a Item, Live)>, Failure> {
        let id = item.id();
        if self.cannot_rehearse(item).await? {
            return Ok(None);
        }
        let resource = self.resource(item).await?;
        for namespace in item.namespaces() {
            self.ensure_namespace(&namespace).await?;
        }
        let holds_data = Entry::of(item, Role::Hook).is_protected(id) && !workload::runs_to_completion(&id.kind);
        if afresh
            && !holds_data
            && let Some((_, live)) = self.find(id).await?
        {
            let was_hook = [HELM_HOOK, ARGO_HOOK].iter().any(|key| live["metadata"]["annotations"][key].is_string());
            if !self.owns(id, &live) && !was_hook {
                let message = "a hook has this name, but the object that exists is not this add-on's";
                let hint = "rename the hook, or delete that object".to_owned();
                return Err(Issue::about(id, IssueCode::ConfigurationConflict, message).hint(hint).into());
            }
            self.delete(&resource, id, live["metadata"]["uid"].text()).await.map_err(|error| error.about(id))?;
        }
        // A Job may be done and cleaned up at once, so the list must be older than the Job.
        if item.transient {
            self.at(id)?.stores.managed(&resource, id.namespace.as_deref()).await?;
        }
        let live = self.apply(&resource, item, &Settlement::default()).await.map_err(|error| error.about(id))?;
        self.issue(item).await?;
        Ok(Some((item, live)))
    }
}
