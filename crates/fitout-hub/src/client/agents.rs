//! `fitout cluster invite`, `accept` and `revoke`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fitout_core::addon::API_VERSION;
use fitout_core::catalog::Platform;
use fitout_core::diagnostic::Diagnostic;
use fitout_core::digest::Digest;
use fitout_core::document::Absence;
use fitout_core::fleet::{AGENT, AddonStatus, ClusterStatus, Condition, Reachability};
use fitout_core::json::Lenient;
use fitout_core::selector::Labels;
use fitout_engine::{Access, Fit, ResolveOptions, Work, Workshop};
use futures::StreamExt;
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::Api;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams};
use kube::runtime::watcher::watch_object;
use serde_json::{Value, json};

use super::objects::Objects;
use super::{Hub, annotation, as_json, ensure_namespace, part, unavailable};
use crate::Error;
use crate::api::{self, Kind};
use crate::capi::COPIED;
use crate::mail::{self, Invitation};

pub struct Invitee {
    pub name: String,
    pub labels: Labels,
    /// The address by which it reaches the hub, if that is another than this command's.
    pub server: Option<String>,
    pub lifetime: Duration,
    /// The hub may give up reaching it by a kubeconfig.
    pub may_switch: bool,
}

impl Hub {
    /// Ends the earlier invitations. `own` is how this command reaches the hub.
    pub async fn invite(
        &self,
        invitee: Invitee,
        (workshop, own): (&Arc<Workshop>, &Access),
        patience: Duration,
    ) -> Result<Invitation, Error> {
        let Invitee { name, labels, server, lifetime, may_switch } = invitee;
        self.declare_pulled(&name, labels, may_switch).await?;
        self.declare_agent().await?;
        let has_mailbox = |it: &Value| is_observed(it) && it["status"]["agent"].is_object();
        let cluster = self.await_object(Kind::Cluster, &name, patience, has_mailbox).await?;
        let addon = self.await_object(Kind::Addon, AGENT, patience, is_observed).await?;
        if !has_mailbox(&cluster) || !is_observed(&addon) {
            return Err(not_taken_up(&name, &cluster));
        }
        let agent = self.agent_of(&name, workshop).await.and_then(|mut agent| {
            agent.offer_agent_image(part::<AddonStatus>(&addon["status"]).agent_image.as_ref())?;
            Ok(agent)
        });
        // Invalid input would mean that nothing has been written.
        let agent = agent.map_err(|error| match error {
            Error::Engine(fitout_engine::Error::Invalid(all)) => fitout_engine::Error::Unavailable(all).into(),
            other => other,
        })?;

        let (account, config) = (self.end_invitations(&cluster).await?, own.config().await?);
        let owner =
            json!({"apiVersion": API_VERSION, "kind": "Cluster", "name": name, "uid": cluster["metadata"]["uid"]});
        let body: ServiceAccount = part(&json!({"metadata": {
            "name": account,
            "ownerReferences": [owner],
            "labels": {mail::MAILBOX: cluster["metadata"]["uid"]},
            "annotations": {mail::CLUSTER: format!("{}/{name}", self.namespace)},
        }}));
        self.accounts().create(&PostParams::default(), &body).await?;
        let token = api::token(&self.client, &self.namespace, &account, lifetime).await?;
        let server = server.unwrap_or_else(|| fitout_engine::server_of(&config));
        Ok(Invitation {
            kubeconfig: fitout_engine::kubeconfig("hub", &config, &server, None, &json!({"token": token.text})),
            mailbox: cluster["status"]["agent"]["namespace"].text().to_owned(),
            cluster: name,
            namespace: self.namespace.clone(),
            expires_at: token.expires_at,
            agent,
        })
    }

    async fn declare_pulled(&self, name: &str, labels: Labels, may_switch: bool) -> Result<(), Error> {
        let metadata = json!({"name": name, "labels": labels});
        let mut cluster =
            json!({"apiVersion": API_VERSION, "kind": "Cluster", "metadata": metadata, "spec": {"agent": {}}});
        self.check_document(&cluster)?;
        let live = self.read(&[Kind::Cluster]).await?.of_mut(Kind::Cluster).remove(name);
        if let Some(live) = live.as_ref().filter(|live| live["spec"]["agent"].is_null()) {
            let problem = Diagnostic::new(format!("the hub reaches {name} by a kubeconfig"));
            if annotation(live, COPIED).is_some() {
                return Err(problem.hint("it comes from Cluster API, and cannot have an agent").into());
            }
            if !may_switch && !live["status"]["id"].is_null() {
                return Err(problem.hint("to give it an agent in place of that, pass --switch").into());
            }
            cluster["spec"]["kubeconfigSecretRef"] = Value::Null;
        }
        ensure_namespace(&self.client, &self.namespace).await?;
        self.write_cluster(&cluster, live.is_some()).await
    }

    /// One that is there is the operator's to change.
    async fn declare_agent(&self) -> Result<(), Error> {
        // The soak outlasts three heartbeats, so that a version which falls silent stops the rollout.
        let clusters = json!({"rollout": {"maxConcurrency": "25%", "soak": "1m"}});
        let spec = json!({"source": {"component": "agent"}, "clusters": clusters, "takeOver": true});
        let addon = json!({"apiVersion": API_VERSION, "kind": "Addon", "metadata": {"name": AGENT}, "spec": spec});
        let addon = serde_json::from_value(addon).map_err(kube::Error::SerdeError)?;
        crate::api::create_unless_there(&self.api(Kind::Addon), &addon).await
    }

    /// So that its first pod has the mirrors, the proxy and the place that the hub would give it.
    async fn agent_of(&self, cluster: &str, workshop: &Arc<Workshop>) -> Result<Work, Error> {
        let mut holdings = self.read(&[Kind::Addon, Kind::Cluster, Kind::DeploymentConfig]).await?;
        holdings.of_mut(Kind::Addon).retain(|name, _| name == AGENT);
        let objects = Objects::read(self, &holdings, &BTreeMap::new()).await?;
        let options = ResolveOptions { cluster: Some(cluster.to_owned()), pins_nothing: true, ..Default::default() };
        let loaded =
            fitout_engine::resolve(workshop, &objects.documents, &options, Fit::Described(&Platform::default()))
                .await?;
        let problem = |state: &str| Diagnostic::new(format!("the Addon {AGENT} {state}"));
        match (loaded.inputs.first(), loaded.absent.get(AGENT)) {
            (Some(input), _) => objects.work(self, input).await,
            (_, Some(Absence::Disabled)) => {
                Err(problem(&format!("is disabled for {cluster}")).hint("enable it").into())
            }
            (_, Some(Absence::Unselected)) => Err(problem(&format!("does not select {cluster}"))
                .hint("give it `clusters: {}`, or --label the cluster")
                .into()),
            _ if loaded.problems.is_empty() => {
                Err(problem("is not valid, or is being deleted").hint("`fitout status --hub` says why").into())
            }
            _ => Err(fitout_engine::Error::Invalid(loaded.problems).into()),
        }
    }

    /// Waits for an agent to ask. Returns its fingerprint, and why the cluster is not ready if it is not.
    pub async fn accept(
        &self,
        name: &str,
        expected: Option<Digest>,
        patience: Duration,
    ) -> Result<(Digest, Option<String>), Error> {
        let accepted: Option<Digest> = part(&self.pulled(name).await?["spec"]["agent"]["accepted"]);
        let request = |cluster: &Value| part::<ClusterStatus>(&cluster["status"]).agent?.request;
        let is_again = accepted.is_some() && expected == accepted;
        let cluster = self.await_object(Kind::Cluster, name, patience, |it| is_again || request(it).is_some()).await?;
        let fingerprint = match (request(&cluster), expected) {
            (_, Some(expected)) if is_again => expected,
            (Some(asking), Some(expected)) if asking != expected => {
                let message = format!("the agent that asks to join as {name} has the fingerprint {}", asking.as_str());
                let hint = format!(
                    "if that is not yours, somebody else has the invitation: run `fitout cluster invite {name}` again"
                );
                return Err(Diagnostic::new(message).hint(hint).into());
            }
            (Some(asking), _) => asking,
            (None, _) => {
                let hint = format!("run `fitout agent install` on that cluster, or see the log of its pod {AGENT}");
                return Err(unavailable(Diagnostic::new(format!("no agent asks to join as {name}")).hint(hint)));
            }
        };
        self.set_accepted(name, Some(&fingerprint)).await?;
        let has_come = |it: &Value| is_observed(it) && !it["status"]["agent"]["version"].is_null();
        let is_settled = |it: &Value| {
            has_come(it) && ready(it).is_some_and(|ready| ready.reason != Reachability::Unreachable.word())
        };
        let cluster = self.await_object(Kind::Cluster, name, patience, is_settled).await?;
        let trouble = match ready(&cluster).filter(|_| is_observed(&cluster)) {
            Some(ready) => (!ready.holds()).then_some(ready.message),
            None => Some("no hub has looked at it yet".to_owned()),
        };
        Ok((fingerprint, trouble))
    }

    /// Ends the invitations too. Returns once the hub has carried it out.
    pub async fn revoke(&self, name: &str, patience: Duration) -> Result<(), Error> {
        self.end_invitations(&self.pulled(name).await?).await?;
        self.set_accepted(name, None).await?;
        let is_done = |it: &Value| {
            is_observed(it)
                && ready(it).is_some_and(|it| {
                    [Reachability::NoAgent.word(), Reachability::NotAccepted.word()].contains(&&*it.reason)
                })
        };
        if is_done(&self.await_object(Kind::Cluster, name, patience, is_done).await?) {
            return Ok(());
        }
        let problem =
            Diagnostic::new(format!("no hub has carried that out yet, so the agent of {name} still has its token"));
        Err(unavailable(problem.hint("see that the hub runs; it then does so at once")))
    }

    async fn pulled(&self, name: &str) -> Result<Value, Error> {
        let cluster = self.named(Kind::Cluster, name).await?;
        if cluster["spec"]["agent"].is_null() {
            let problem = Diagnostic::new(format!("{name} has no agent: the hub reaches it by a kubeconfig"));
            return Err(problem.hint(format!("`fitout cluster invite {name} --switch` changes that")).into());
        }
        Ok(cluster)
    }

    async fn set_accepted(&self, name: &str, fingerprint: Option<&Digest>) -> Result<(), Error> {
        let patch = Patch::Merge(json!({"spec": {"agent": {"accepted": fingerprint}}}));
        Ok(self.api(Kind::Cluster).patch(name, &PatchParams::default(), &patch).await.map(drop)?)
    }

    fn accounts(&self) -> Api<ServiceAccount> {
        Api::namespaced(self.client.clone(), &self.namespace)
    }

    /// Returns the name of the account whose tokens they were.
    async fn end_invitations(&self, cluster: &Value) -> Result<String, Error> {
        let account = mail::invitee(cluster["metadata"]["uid"].text());
        self.accounts().delete_opt(&account, &DeleteParams::default()).await?;
        Ok(account)
    }

    /// The object once it `holds`, or as it is when the time is up.
    async fn await_object(
        &self,
        kind: Kind,
        name: &str,
        patience: Duration,
        holds: impl Fn(&Value) -> bool,
    ) -> Result<Value, Error> {
        let watch = async {
            let mut changes = std::pin::pin!(watch_object(self.api(kind), name));
            loop {
                match changes.next().await.map(|change| change.map(|object| object.map(as_json))) {
                    Some(Ok(Some(object))) if holds(&object) => return Some(object),
                    Some(Ok(Some(_))) => {}
                    Some(Err(_)) => tokio::time::sleep(Duration::from_millis(500)).await,
                    Some(Ok(None)) | None => return None,
                }
            }
        };
        match tokio::time::timeout(patience, watch).await {
            Ok(Some(object)) => Ok(object),
            _ => self.named(kind, name).await,
        }
    }
}

fn is_observed(object: &Value) -> bool {
    object["status"]["observedGeneration"] == object["metadata"]["generation"]
}

fn ready(cluster: &Value) -> Option<Condition> {
    Condition::ready(&part::<ClusterStatus>(&cluster["status"]).conditions).cloned()
}

fn not_taken_up(name: &str, cluster: &Value) -> Error {
    let cause = ready(cluster).filter(|_| is_observed(cluster)).map(|it| format!(": {}", it.message));
    let problem = Diagnostic::new(format!("no hub has made a place for {name} yet{}", cause.unwrap_or_default()));
    unavailable(problem.hint("see that the hub runs, and run this again"))
}
