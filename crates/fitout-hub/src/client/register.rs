//! `fitout cluster add` and `remove`.

use std::time::Duration;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use fitout_core::addon::API_VERSION;
use fitout_core::diagnostic::Diagnostic;
use fitout_core::digest::Digest;
use fitout_core::document;
use fitout_core::fleet::{HUB_NAMESPACE, OWN_CLUSTER};
use fitout_core::json::Lenient;
use fitout_core::selector::Labels;
use fitout_engine::{Access, ClusterError, Link, Untrusted};
use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::api::{DeleteParams, Patch, PatchParams, PostParams};
use kube::{Api, Client};
use serde_json::{Value, json};

use super::credentials::{ACCOUNT, Account, MANAGER, Token, kubeconfig};
use super::{Hub, annotation, as_document, ensure_namespace, list, name_of, unavailable};
use crate::Error;
use crate::api::{Kind, connect};
use crate::capi::{COPIED, IGNORE};

/// An annotation of a Cluster: what its `status.id` is going to be, for as long as no hub has looked.
const ID: &str = "fitout.dev/id";
const KEY: &str = "value";
const PATIENCE: Duration = Duration::from_secs(15);

pub struct Registration {
    pub name: String,
    /// An administrator's way to the member. With neither file nor context, the Cluster's context or its name.
    pub member: Access,
    pub names_member: bool,
    /// The address by which the hub reaches it, if that is another.
    pub server: Option<String>,
    pub labels: Labels,
}

pub struct Registered {
    pub is_rotation: bool,
    pub server: String,
    pub notes: Vec<String>,
}

pub struct Removed {
    /// Those that the cluster keeps.
    pub addons: Vec<String>,
    pub notes: Vec<String>,
}

fn secret_name(cluster: &str) -> String {
    format!("fitout-kubeconfig-{cluster}")
}

fn id_of(cluster: &Value) -> Option<&str> {
    cluster["status"]["id"].as_str().or_else(|| annotation(cluster, ID))
}

fn untrusted(kubeconfig: &[u8]) -> Access {
    Access { untrusted: Some(Untrusted(kubeconfig.into())), ..Access::default() }
}

async fn identity(access: &Access) -> Result<String, Error> {
    let ask = async { Ok(Link::new(access).await?.identity().await?) };
    let silent = |_| unavailable(Diagnostic::new("the cluster does not answer").hint("check its address"));
    tokio::time::timeout(PATIENCE, ask).await.map_err(silent)?
}

impl Hub {
    /// Run again, it replaces the token. The old one ends only once the hub has the new.
    pub async fn register(&self, registration: Registration) -> Result<Registered, Error> {
        let Registration { name, mut member, names_member, server, labels } = registration;
        let (secret, secrets) = (secret_name(&name), Api::<Secret>::namespaced(self.client.clone(), &self.namespace));
        let spec = json!({"kubeconfigSecretRef": {"name": secret, "key": KEY}});
        let metadata = json!({"name": name, "labels": labels});
        let mut cluster = json!({"apiVersion": API_VERSION, "kind": "Cluster", "metadata": metadata, "spec": spec});
        self.check_document(&cluster)?;
        let beside = list(self.api(Kind::Cluster)).await?;
        let live = beside.iter().find(|it| name_of(it) == name);
        if !names_member {
            member.context = Some(live.and_then(|it| it["spec"]["context"].as_str()).unwrap_or(&name).to_owned());
        }
        let id = identity(&member).await.map_err(|error| match error {
            Error::Engine(fitout_engine::Error::Cluster(error @ ClusterError::NoContext(_))) => {
                Diagnostic::new(error.to_string())
                    .hint("say how to reach the member with --from-context or --from-kubeconfig")
                    .into()
            }
            other => other,
        })?;
        self.check_identity(&name, &id, &beside).await?;

        let earlier = secrets.get_metadata_opt(&secret).await?.and_then(|it| it.metadata.annotations?.remove(ACCOUNT));
        let (is_rotation, mut notes) = (earlier.is_some(), Vec::new());
        let account = match earlier {
            Some(account) => account,
            None => self.account_name(&name).await,
        };
        let (config, client) = (member.config().await?, connect(&member).await?);
        let account = Account { client: &client, name: &account };
        let token = account.issue().await?;
        let own_address = fitout_engine::server_of(&config);
        let server = server.unwrap_or_else(|| own_address.clone());
        let file = |server: &str| kubeconfig(&name, &config, server, &token);
        let store = async {
            notes.extend(verify(&id, &file(&own_address), (server != own_address).then(|| file(&server))).await?);
            ensure_namespace(&self.client, &self.namespace).await?;
            let body = json!({
                "apiVersion": "v1", "kind": "Secret", "metadata": {"name": secret, "annotations": {ACCOUNT: account.name}},
                "data": {KEY: STANDARD.encode(file(&server))},
            });
            Ok::<_, Error>(secrets.patch(&secret, &PatchParams::apply(MANAGER).force(), &Patch::Apply(body)).await?)
        };
        if let Err(error) = store.await {
            withdraw(&account, &token, is_rotation, &error).await;
            return Err(error);
        }
        cluster["metadata"]["annotations"] = json!({ID: id});
        if live.is_some_and(|it| !it["spec"]["agent"].is_null()) {
            cluster["spec"]["agent"] = Value::Null;
            notes.push("its agent is revoked, and the hub takes over its add-ons as they are".to_owned());
        }
        self.write_cluster(&cluster, live.is_some()).await?;
        account.retire(|secret| secret != token.secret).await?;
        Ok(Registered { is_rotation, server, notes })
    }

    /// Not by server-side apply, which would drop the labels that a rotation does not repeat.
    pub(super) async fn write_cluster(&self, cluster: &Value, exists: bool) -> Result<(), Error> {
        let (api, field_manager) = (self.api(Kind::Cluster), Some(MANAGER.to_owned()));
        if exists {
            let params = PatchParams { field_manager, ..PatchParams::default() };
            api.patch(name_of(cluster), &params, &Patch::Merge(cluster)).await?;
        } else {
            let object = serde_json::from_value(cluster.clone()).map_err(kube::Error::SerdeError)?;
            api.create(&PostParams { field_manager, dry_run: false }, &object).await?;
        }
        Ok(())
    }

    pub(super) fn check_document(&self, cluster: &Value) -> Result<(), Error> {
        if self.is_own_cluster(name_of(cluster)) {
            return Err(Diagnostic::new(format!("{OWN_CLUSTER} is the hub's own cluster"))
                .hint("pick another name")
                .into());
        }
        let mut problems = document::read("", &as_document(cluster)).problems;
        problems.iter_mut().for_each(|problem| problem.place = None);
        if problems.is_empty() { Ok(()) } else { Err(fitout_engine::Error::Invalid(problems).into()) }
    }

    fn is_own_cluster(&self, name: &str) -> bool {
        self.namespace == HUB_NAMESPACE && name == OWN_CLUSTER
    }

    async fn check_identity(&self, name: &str, id: &str, beside: &[Value]) -> Result<(), Error> {
        // A tenant sees only its own namespace. The hub then refuses what it could not see.
        let everywhere = match list(Kind::Cluster.api(&self.client, None)).await {
            Err(error) if error.code() == Some(403) => beside.to_vec(),
            listed => listed?,
        };
        let (same, others): (Vec<_>, Vec<_>) = everywhere
            .iter()
            .partition(|it| name_of(it) == name && it["metadata"]["namespace"] == self.namespace.as_str());
        match (same.first().and_then(|it| id_of(it)), others.iter().find(|it| id_of(it) == Some(id))) {
            (Some(known), _) if known != id => Err(Diagnostic::new(format!("{name} is another cluster on this hub"))
                .hint(format!("pick another name, or first run `fitout cluster remove {name}`"))
                .into()),
            (None, Some(first)) => {
                let (first, namespace) = (name_of(first), first["metadata"]["namespace"].text());
                let hint = match first {
                    OWN_CLUSTER => "an Addon there that names no cluster is installed on it".to_owned(),
                    _ => format!("use that name, or first run `fitout cluster remove {first} -n {namespace}`"),
                };
                let message = format!("this cluster is already registered, as {first} in the namespace {namespace}");
                Err(Diagnostic::new(message).hint(hint).into())
            }
            _ => Ok(()),
        }
    }

    /// The same for a second attempt, and another for each hub that may see its own identity.
    async fn account_name(&self, cluster: &str) -> String {
        let hub = Api::<Namespace>::all(self.client.clone()).get_metadata("kube-system").await.ok();
        format!(
            "fitout-hub-{:.10}",
            Digest::of(&(hub.and_then(|it| it.metadata.uid), &self.namespace, cluster)).as_str()
        )
    }

    /// Uninstalls nothing. The Secret goes last, so that a second run finishes an interrupted one.
    pub async fn unregister(&self, name: &str) -> Result<Removed, Error> {
        let secrets = Api::<Secret>::namespaced(self.client.clone(), &self.namespace);
        let account_of = |secret: &Secret| secret.metadata.annotations.as_ref()?.get(ACCOUNT).cloned();
        let made = secrets.get_opt(&secret_name(name)).await?.and_then(|secret| Some((account_of(&secret)?, secret)));
        let cluster = match self.named(Kind::Cluster, name).await {
            Err(Error::Engine(fitout_engine::Error::Invalid(_))) if made.is_some() => Value::Null,
            found => found?,
        };
        if self.is_own_cluster(name) {
            let hint = "it has only the Addons that name no cluster; remove those";
            return Err(Diagnostic::new(format!("{name} is the hub's own cluster")).hint(hint).into());
        }
        if annotation(&cluster, COPIED).is_some() {
            let hint = format!(
                "`kubectl annotate -n {} clusters.cluster.x-k8s.io {name} {IGNORE}=true` removes it",
                self.namespace
            );
            return Err(Diagnostic::new(format!("{name} comes from Cluster API, and would come back"))
                .hint(hint)
                .into());
        }
        let installations = list(self.api(Kind::Installation)).await?;
        let own = installations.iter().filter(|it| it["spec"]["cluster"] == name && it["status"]["owned"] == true);
        let mut removed =
            Removed { addons: own.map(|it| it["spec"]["addon"].text().to_owned()).collect(), notes: Vec::new() };
        self.api(Kind::Cluster).delete_opt(name, &DeleteParams::default()).await?;
        let Some((account, secret)) = made else { return Ok(removed) };
        let file = secret.data.and_then(|mut data| data.remove(KEY)).unwrap_or_default().0;
        let revoke = async {
            let client = Client::try_from(untrusted(&file).config().await.ok()?).ok()?;
            Account { client: &client, name: &account }.remove().await.ok()
        };
        if tokio::time::timeout(PATIENCE, revoke).await.ok().flatten().is_none() {
            removed.notes.push(format!(
                "{name} did not answer to the hub's account. If it still exists, end that account there with \
                 `kubectl delete clusterrolebinding {account}`."
            ));
        }
        secrets.delete_opt(&secret_name(name), &DeleteParams::default()).await?;
        Ok(removed)
    }
}

/// The address for the hub need not work from here, but must not lead elsewhere. Returns a note.
async fn verify(id: &str, from_here: &[u8], from_hub: Option<Vec<u8>>) -> Result<Option<String>, Error> {
    // The API server learns of a new token and binding a moment after it has stored them.
    let mut pause = Duration::from_millis(20);
    while let Err(error) = identity(&untrusted(from_here)).await {
        if pause > Duration::from_secs(4) {
            let hint = "the context must lead to the API server itself, not to a proxy with logins of its own";
            return Err(unavailable(Diagnostic::new(format!("the new token does not work: {error}")).hint(hint)));
        }
        tokio::time::sleep(pause).await;
        pause *= 2;
    }
    let Some(from_hub) = from_hub else { return Ok(None) };
    match identity(&untrusted(&from_hub)).await {
        Ok(found) if found == id => Ok(None),
        Ok(_) => Err(Diagnostic::new("--server leads to another cluster").hint("check the address").into()),
        Err(error) => Ok(Some(format!("--server could not be checked from here: {error}"))),
    }
}

/// Takes back what a failed registration has made, unless the hub may have stored the token after all.
async fn withdraw(account: &Account<'_>, token: &Token, is_rotation: bool, error: &Error) {
    if matches!(error, Error::Api(_)) && error.code().is_none_or(|code| code >= 500) {
        return;
    }
    // The first error is the one to report, and the next attempt tidies up.
    match is_rotation {
        true => drop(account.retire(|secret| secret == token.secret).await),
        false => drop(account.remove().await),
    }
}
