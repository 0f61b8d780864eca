//! The hub's account on a member cluster.

use std::time::Duration;

use fitout_core::diagnostic::Diagnostic;
use fitout_core::fleet::HUB_NAMESPACE;
use fitout_core::rbac::cluster_binding;
use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use k8s_openapi::api::rbac::v1::ClusterRoleBinding;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams};
use kube::runtime::wait::await_condition;
use kube::{Api, Client};
use serde_json::json;

use super::{ensure_namespace, token, unavailable};
use crate::Error;

pub(super) const MANAGER: &str = "fitout-cluster";
/// A label of the token Secrets on the member, and an annotation of the kubeconfig Secret on the hub.
pub(super) const ACCOUNT: &str = "fitout.dev/account";
const PATIENCE: Duration = Duration::from_secs(60);

/// A ServiceAccount and a binding of this name.
pub(super) struct Account<'a> {
    pub client: &'a Client,
    pub name: &'a str,
}

pub(super) struct Token {
    pub secret: String,
    pub text: String,
}

fn on_member(error: kube::Error) -> Error {
    Error::from(error).on_member()
}

impl Account<'_> {
    fn secrets(&self) -> Api<Secret> {
        Api::namespaced(self.client.clone(), HUB_NAMESPACE)
    }

    /// Makes the account if it is not there, and one more token for it.
    pub(super) async fn issue(&self) -> Result<Token, Error> {
        let (name, params) = (self.name, PatchParams::apply(MANAGER).force());
        ensure_namespace(self.client, HUB_NAMESPACE).await.map_err(Error::on_member)?;
        let binding = cluster_binding(json!({"name": name}), "cluster-admin", HUB_NAMESPACE, name);
        let bindings = Api::<ClusterRoleBinding>::all(self.client.clone());
        let uid = bindings.patch(name, &params, &Patch::Apply(&binding)).await.map_err(on_member)?.metadata.uid;
        // The binding owns the rest, so that the account can remove all of itself with its last request.
        let owners = json!([{"apiVersion": binding["apiVersion"], "kind": binding["kind"], "name": name, "uid": uid}]);
        let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name, "ownerReferences": owners}});
        let accounts = Api::<ServiceAccount>::namespaced(self.client.clone(), HUB_NAMESPACE);
        let uid = accounts.patch(name, &params, &Patch::Apply(account)).await.map_err(on_member)?.metadata.uid;
        let secret = format!("{name}-{}", token());
        let annotations = json!({"kubernetes.io/service-account.name": name, "kubernetes.io/service-account.uid": uid});
        let metadata =
            json!({"name": secret, "labels": {ACCOUNT: name}, "annotations": annotations, "ownerReferences": owners});
        let body = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": "kubernetes.io/service-account-token"});
        self.secrets().patch(&secret, &params, &Patch::Apply(body)).await.map_err(on_member)?;
        let text_of = |secret: &Secret| String::from_utf8(secret.data.as_ref()?.get("token")?.0.clone()).ok();
        let filled =
            await_condition(self.secrets(), &secret, |secret: Option<&Secret>| secret.and_then(text_of).is_some());
        let filled = tokio::time::timeout(PATIENCE, filled)
            .await
            .unwrap_or(Ok(None))
            .map_err(|error| unavailable(Diagnostic::new(format!("the member's API server: {error}"))))?;
        let text = filled.as_ref().and_then(text_of).ok_or_else(|| {
            let problem =
                Diagnostic::new(format!("the member did not put a token in the Secret {HUB_NAMESPACE}/{secret}"));
            unavailable(problem.hint("its kube-controller-manager must run the token controller"))
        })?;
        Ok(Token { secret, text })
    }

    /// Ends the tokens whose Secret's name `is_over`.
    pub(super) async fn retire(&self, is_over: impl Fn(&str) -> bool) -> Result<(), Error> {
        let own = ListParams::default().labels(&format!("{ACCOUNT}={}", self.name));
        let secrets = self.secrets().list_metadata(&own).await.map_err(on_member)?;
        for name in secrets.items.into_iter().filter_map(|it| it.metadata.name).filter(|name| is_over(name)) {
            self.secrets().delete_opt(&name, &DeleteParams::default()).await.map_err(on_member)?;
        }
        Ok(())
    }

    pub(super) async fn remove(&self) -> kube::Result<()> {
        let bindings = Api::<ClusterRoleBinding>::all(self.client.clone());
        bindings.delete_opt(self.name, &DeleteParams::background()).await.map(drop)
    }
}

/// One that names no file and no program.
pub(super) fn kubeconfig(name: &str, config: &kube::Config, server: &str, token: &Token) -> Vec<u8> {
    fitout_engine::kubeconfig(name, config, server, None, &json!({"token": token.text})).into_bytes()
}
