//! What one recorded object is like now.

use fitout_core::conflict::{self, Policy};
use fitout_core::grant::{self, Grant, Standing};
use fitout_core::health::{Contender, Health};
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::object::{GroupKind, ObjectId};
use fitout_core::record::{Entry, State};
use fitout_core::survey::Fitness;
use fitout_core::workload;
use jiff::Timestamp;
use serde_json::Value;
use tokio::time::Instant;

use super::{Inspector, WARNINGS_KEPT};
use crate::cluster::{ClusterError, Live};
use crate::hosts;
use crate::issuer::{Originals, certificate};
use crate::worker::{Judge, Standard, latest_warning};

pub(super) enum Finding {
    Unknown,
    Missing,
    /// Its hosting cluster cannot be asked.
    Away(Issue),
    /// It is in order, but for credentials that are to be issued anew, and may have ceased to work.
    Renewable {
        issue: Issue,
        still_works: bool,
        edit: String,
    },
    /// With what tells this edit of it from the next, and the Lease that it must hold if all else is well.
    Present(Option<(Issue, Fitness)>, Vec<conflict::Drift>, String, Option<Box<Contender>>),
}

impl Inspector<'_> {
    /// A hosting cluster that is away must not hide how the other add-ons are.
    pub(super) async fn examine_anywhere(
        &self,
        state: &State,
        id: &ObjectId,
        entry: &Entry,
    ) -> Result<Finding, ClusterError> {
        let Some(host) = &id.host else { return self.examine(state, id, entry).await };
        let examine = async {
            let there = self.session.at(id)?;
            if there.discovery.apis().preferred(&id.kind).is_none() {
                there.discovery.refresh().await?;
            }
            self.examine(state, id, entry).await
        };
        let cause = match tokio::time::timeout(hosts::PATIENCE, examine).await {
            Ok(Ok(finding)) => return Ok(finding),
            Ok(Err(error)) => error.to_string(),
            Err(_) => hosts::SILENT.to_owned(),
        };
        self.look_again_in(hosts::RETRY).await;
        Ok(Finding::Away(self.session.hosts.give_up(host, cause).issue()))
    }

    /// A copy is held against its original, by their metadata.
    async fn outdated_copy(&self, id: &ObjectId, live: &Value, edit: &str) -> Result<Option<Finding>, ClusterError> {
        let Some(originals) = Originals::of(id, Grant::of_live(live).as_ref()) else { return Ok(None) };
        let Some(stores) = originals.stores(self.session).await? else { return Ok(None) };
        for store in &stores {
            self.watch(store).await;
        }
        let basis = originals.basis_in(&stores);
        Ok(grant::renewal(live, Some(&basis), Timestamp::now()).map(|_| {
            let issue =
                Issue::about(id, IssueCode::CredentialsExpiring, "it is no longer like the Secret that it copies");
            let edit = format!("{edit} {}", basis.as_str());
            Finding::Renewable {
                issue: issue.hint("`fitout apply` copies that again".to_owned()),
                still_works: true,
                edit,
            }
        }))
    }

    async fn credentials(&self, id: &ObjectId, live: &Value, edit: &str) -> Option<Finding> {
        let now = Timestamp::now();
        let (message, still_works) = match grant::standing(live, now)? {
            Standing::Fresh { renew_at } => {
                self.look_again_in(now.duration_until(renew_at).unsigned_abs()).await;
                return self.changed_signer(id, live).await;
            }
            Standing::Due { expires_at } => {
                self.look_again_in(now.duration_until(expires_at).unsigned_abs()).await;
                (format!("its credentials expire at {expires_at}"), true)
            }
            Standing::Expired => ("its credentials have expired".to_owned(), false),
            Standing::Lacking => ("its credentials are missing or were edited".to_owned(), false),
        };
        let issue =
            Issue::about(id, IssueCode::CredentialsExpiring, message).hint("`fitout apply` renews them".to_owned());
        Some(Finding::Renewable { issue, still_works, edit: edit.to_owned() })
    }

    /// Holds a certificate against its CA, unless that is gone or may not be read.
    async fn changed_signer(&self, id: &ObjectId, live: &Value) -> Option<Finding> {
        let Grant::Certificate(serving) = Grant::of_live(live)? else { return None };
        let store = certificate::watch_ca(self.session, id, &serving).await.ok()?;
        self.watch(&store).await;
        let basis = certificate::basis_in(&store.read(|listing| listing.iter().next().map(Live::value))?, &serving);
        grant::renewal(live, Some(&basis), Timestamp::now())?;
        let issue = Issue::about(id, IssueCode::CredentialsExpiring, format!("its CA, {}, has changed", serving.ca))
            .hint("`fitout apply` has it signed anew".to_owned());
        Some(Finding::Renewable { issue, still_works: true, edit: basis.as_str().to_owned() })
    }

    /// Events are not watched, and a look that asked for each anew would be slow while much is starting.
    async fn warning(&self, id: &ObjectId) -> Option<String> {
        let known = self.memory.warnings.lock().await.get(id).cloned();
        if let Some((asked, warning)) = known {
            self.look_again_in(WARNINGS_KEPT.saturating_sub(asked.elapsed())).await;
            return warning;
        }
        let warning = latest_warning(self.session, id).await;
        self.memory.warnings.lock().await.insert(id.clone(), (Instant::now(), warning.clone()));
        warning
    }

    async fn examine(&self, state: &State, id: &ObjectId, entry: &Entry) -> Result<Finding, ClusterError> {
        let (session, there) = (self.session, self.session.at(id)?);
        let apis = there.discovery.apis();
        let Some(resource) = apis.preferred(&id.kind) else {
            return Ok(if apis.is_unavailable(&id.kind.group) { Finding::Unknown } else { Finding::Missing });
        };
        let store = match there.stores.managed(resource, id.namespace.as_deref()).await {
            Err(ClusterError::Forbidden(_) | ClusterError::WebhookUnavailable(_)) => return Ok(Finding::Unknown),
            store => store?,
        };
        self.watch(&store).await;
        store.check()?;
        let Some(live) = store.read(|listing| listing.get(&apis.canonical(id)).map(|live| live.value())) else {
            return Ok(Finding::Missing);
        };
        let drift = there.drift(Policy::default(), id, &entry.fields.unpack(), &live).await?;
        let metadata = &live["metadata"];
        let edit =
            format!("{} {}", metadata["uid"], metadata.get("generation").unwrap_or(&metadata["resourceVersion"]));
        if drift.is_empty()
            && state.is_complete()
            && let Some(finding) =
                self.outdated_copy(id, &live, &edit).await?.or(self.credentials(id, &live, &edit).await)
        {
            return Ok(finding);
        }
        let standard = if entry.transient { Standard::Finished } else { Standard::Healthy };
        let judge = Judge { session, rules: &state.health };
        let health = judge.judge(id, &live, standard).await;
        let mut fitness =
            if matches!(health, Some(Health::Failed(_))) { Fitness::Failing } else { Fitness::Progressing };
        let Some(Health::Progressing(mut reason) | Health::Failed(mut reason)) = health else {
            let contender = judge.contender(id, &live).filter(|it| judge.can_tell(it));
            return Ok(Finding::Present(None, drift, edit, contender.map(Box::new)));
        };
        let mut culprit = id.clone();
        let mut pods = None;
        if let Some(namespace) = id.namespace.as_ref().filter(|_| workload::runs_pods(&id.kind)) {
            pods = there.stores.pods(namespace).await;
        }
        if let Some(pods) = &pods {
            self.watch(pods).await;
        }
        if let Some((pod, trouble)) = pods.and_then(|pods| Judge::troubled_pod(&pods, id, &live)) {
            (reason, fitness) = (format!("{reason}; pod {pod}: {trouble}"), Fitness::Failing);
            culprit = ObjectId { kind: GroupKind::new("", "Pod"), name: pod, ..culprit };
        }
        if let Some(warning) = self.warning(&culprit).await.filter(|warning| !reason.contains(warning)) {
            reason = format!("{reason}; last event: {warning}");
        }
        Ok(Finding::Present(Some((Issue::unhealthy(id, reason), fitness)), drift, edit, None))
    }
}
