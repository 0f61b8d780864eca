//! A worker's life: claim its Cluster, reach it, tend it until that fails, and reach it again.

use std::sync::Arc;
use std::time::Duration;

use fitout_core::diagnostic::Diagnostic;
use fitout_core::digest::Digest;
use fitout_core::fleet::{ClusterStatus, Reachability, SHARD_LABEL};
use fitout_core::issue::{Issue, IssueCode};
use fitout_engine::{Access, ClusterError, EksAccess, Link};
use tokio::time::{Instant, sleep, timeout};

use super::Member;
use super::gate::Gate;
use super::publisher::Publisher;
use super::relay::Relay;
use super::standing::Trouble;
use crate::api::Kind;
use crate::hub::ClusterObject;
use crate::mail::Facts;
use crate::pacing::backoff;
use crate::worker::{Post, Tending};
use crate::{Error, agent, api, eks, kubeconfig, leader};

const HEARTBEAT: Duration = Duration::from_secs(5);
const ANSWER: Duration = Duration::from_secs(10);
/// Nodes of a new architecture are noticed this often.
const BEATS_A_SURVEY: u32 = 120;

impl Member {
    pub(super) async fn run(self: Arc<Self>) {
        if self.stop.run_until_cancelled(self.claim()).await.is_none() {
            return self.release().await;
        }
        let (publisher, mut failures) = (Publisher::start(&self), 0);
        while !self.stop.is_cancelled() {
            if self.cluster().is_some_and(|cluster| cluster.is_pulled()) {
                self.stop.run_until_cancelled(Relay::new(&self, &publisher).run()).await;
                continue;
            }
            let credentials = self.credentials();
            let trouble = match self.stop.run_until_cancelled(self.connect()).await {
                None => break,
                Some(Err(trouble)) => Some(trouble),
                Some(Ok(link)) => {
                    failures = 0;
                    let ending = self.stop.child_token();
                    let pulse = async {
                        let trouble = tokio::select! {
                            trouble = ending.run_until_cancelled(self.keep_in_touch(&link)) => trouble,
                            () = self.do_chores() => None,
                        };
                        ending.cancel();
                        trouble
                    };
                    let is_current = || self.credentials() == credentials;
                    let tending = Tending::new(self.clone(), &link, &publisher.board, ending.clone());
                    tokio::join!(pulse, tending.run(is_current)).0
                }
            };
            let Some(trouble) = trouble.filter(|_| self.credentials() == credentials) else { continue };
            let retry_at = Instant::now() + backoff(failures, Duration::from_millis(500), Duration::from_secs(15));
            failures += 1;
            let _ = self.stop.run_until_cancelled(self.report(|_| (), Some(&trouble))).await;
            let issue = Issue::new(IssueCode::ClusterUnreachable, trouble.message);
            while self.credentials() == credentials && !self.stop.is_cancelled() && Instant::now() < retry_at {
                publisher.mark_away(&issue);
                self.stop.run_until_cancelled(tokio::time::timeout_at(retry_at, self.station.wake.notified())).await;
            }
        }
        drop(publisher);
        self.release().await;
    }

    /// Waits until the shard that had the cluster has let go of it, or is gone.
    async fn claim(&self) {
        let (hub, mine) = (self.hub(), self.shard.holder());
        let mut departed = None;
        loop {
            let Some(cluster) = self.cluster() else { return std::future::pending().await };
            match cluster.body.status.held_by.clone() {
                Some(holder) if holder.lease != mine.lease && departed.as_ref() != Some(&holder) => {
                    let lets_go = async {
                        while self.cluster().is_some_and(|it| it.body.status.held_by.as_ref() == Some(&holder)) {
                            self.station.wake.notified().await;
                        }
                    };
                    tokio::select! {
                        () = leader::await_departure(hub.client.clone(), &hub.options.namespace, &holder) => departed = Some(holder.clone()),
                        () = lets_go => {}
                    }
                }
                // Even if the cache says that it is ours, since only a write shows that the cache is current.
                _ => {
                    let status = ClusterStatus { held_by: Some(mine.clone()), ..cluster.body.status.clone() };
                    if hub.set_status(Kind::Cluster, &hub.clusters, &cluster, &status, true).await.is_ok() {
                        return;
                    }
                    let _ = timeout(Duration::from_secs(1), self.station.wake.notified()).await;
                }
            }
        }
    }

    /// Lets the cluster's next shard begin at once. If this fails, it waits for this process to go.
    async fn release(&self) {
        let message = match self.cluster().and_then(|it| it.labels.get(SHARD_LABEL).cloned()) {
            Some(shard) => {
                format!("no hub has taken up its shard `{shard}` yet; `fitout hub install --shard` adds one")
            }
            None => "no hub without a shard has taken it up yet".to_owned(),
        };
        let trouble = Trouble { reason: Reachability::NoShard, message };
        let is_owed = || self.cluster().is_some_and(|it| self.shard.owes(&it));
        let attempts = async {
            while is_owed() && self.report(|status| status.held_by = None, Some(&trouble)).await.is_err() {
                sleep(Duration::from_millis(200)).await;
            }
        };
        let _ = timeout(Duration::from_secs(30), attempts).await;
    }

    /// Changes whenever the way to the cluster may have.
    fn credentials(&self) -> Option<Digest> {
        let cluster = self.cluster()?;
        let secret = self.hub().secrets.get(&self.namespace, &cluster.secret_name());
        let version = secret.as_ref().map(|it| &it.resource_version);
        let spec = &cluster.body.spec;
        let key = eks::secret_name(spec).and_then(|name| self.hub().secrets.get(&self.namespace, name));
        let eks = (&spec["eks"], key.as_ref().map(|it| &it.resource_version));
        Some(Digest::of(&(&spec["kubeconfigSecretRef"], cluster.is_pulled(), version, eks)))
    }

    pub(super) async fn access(&self, cluster: &ClusterObject) -> Result<Access, Error> {
        let Some(api) = self.hub().eks(cluster).await? else { return self.kubeconfig(cluster).await };
        if eks::is_the_way_in(&cluster.body.spec) && !self.hub().is_own(cluster) {
            return Ok(Access { eks: EksAccess::Through(api), ..Access::default() });
        }
        Ok(Access { eks: EksAccess::Beside(api), ..self.kubeconfig(cluster).await? })
    }

    async fn kubeconfig(&self, cluster: &ClusterObject) -> Result<Access, Error> {
        if self.hub().is_own(cluster) {
            return Ok(self.hub().options.access.clone());
        }
        kubeconfig::check_pushed(&cluster.body.spec)?;
        let name = cluster.secret_name();
        let missing = || {
            Diagnostic::new(format!("its kubeconfig's Secret {name} does not exist"))
                .hint("`fitout cluster add` creates one")
        };
        let data = self.hub().secret(&self.namespace, &name).await?.ok_or_else(missing)?;
        Ok(kubeconfig::access(&name, data, &cluster.body.spec)?)
    }

    async fn connect(&self) -> Result<Arc<Link>, Trouble> {
        let Some(cluster) = self.cluster() else { return std::future::pending().await };
        Gate::new(self).revoke().await?;
        let access = self.access(&cluster).await?;
        let link = Link::new(&access).await.map_err(Error::from)?;
        self.survey(&link).await?;
        self.dismiss_agent(&access, cluster.body.status.agent.is_some()).await?;
        Ok(link)
    }

    /// An agent that it had may not hear of its revocation, and would go on repairing. Its Cluster may have been
    /// another than this one.
    async fn dismiss_agent(&self, access: &Access, is_known: bool) -> Result<(), Error> {
        let hub = if is_known { None } else { Some(self.shard.hub_id().await?) };
        match agent::dismiss(api::connect(access).await?, &self.station.state_namespace, hub).await {
            Err(error) if !is_known && error.code() == Some(403) => Ok(()),
            Ok(()) if is_known => self.report(|status| status.agent = None, None).await,
            dismissed => dismissed,
        }
    }

    async fn survey(&self, link: &Link) -> Result<(), Trouble> {
        let (id, version) = (promptly(link.identity()).await?, promptly(link.version()).await?);
        let architectures = timeout(ANSWER * 6, link.architectures()).await.ok().and_then(Result::ok).flatten();
        let facts = Facts { version, architectures };
        self.register(&id, |status| facts.describe(status), None).await?
    }

    /// Returns once the cluster has missed two heartbeats in a row, or is no longer what it was.
    async fn keep_in_touch(&self, link: &Link) -> Trouble {
        let mut has_missed = false;
        for beat in 1.. {
            sleep(if has_missed { HEARTBEAT / 5 } else { HEARTBEAT }).await;
            // Anybody may ask for the version, so only the identity shows that the credentials still work.
            let answers =
                async { Ok::<_, Trouble>((promptly(link.identity()).await?, promptly(link.version()).await?)) };
            let (id, version) = match answers.await {
                Ok(answers) => answers,
                Err(trouble) if has_missed => return trouble,
                Err(_) => {
                    has_missed = true;
                    continue;
                }
            };
            has_missed = false;
            if let Err(trouble) = self.check_identity(&id) {
                return trouble;
            }
            let is_current = |it: Arc<ClusterObject>| {
                let status = &it.body.status;
                status.version == Some(version) && status.is_ready() && status.observed_generation == it.generation
            };
            if beat % BEATS_A_SURVEY == 0 || !self.cluster().is_some_and(is_current) {
                let _ = self.survey(link).await;
            }
        }
        std::future::pending().await
    }

    /// Acknowledges each edit of the Cluster, and ends the accounts that are no longer needed. Never returns.
    async fn do_chores(&self) {
        let is_behind =
            |it: Arc<ClusterObject>| it.body.status.is_ready() && it.body.status.observed_generation != it.generation;
        loop {
            if self.cluster().is_some_and(is_behind) {
                let _ = self.report(|_| (), None).await;
            }
            match self.end_spare_accounts().await {
                Ok(()) => self.chores.notified().await,
                Err(error) => {
                    tracing::warn!(cluster = self.station.title(), %error, "an account was not ended, which is tried again");
                    sleep(HEARTBEAT).await;
                }
            }
            if !self.addons_with_accounts().is_empty() {
                self.needs.forget_all_but(&self.duties());
            }
        }
    }
}

async fn promptly<T>(question: impl Future<Output = Result<T, ClusterError>>) -> Result<T, Trouble> {
    let silent = |_| Trouble {
        reason: Reachability::Unreachable,
        message: format!("it did not answer within {} s", ANSWER.as_secs()),
    };
    Ok(timeout(ANSWER, question).await.map_err(silent)?.map_err(Error::from)?)
}
