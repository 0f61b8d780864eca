//! The way to a Cluster that is in Amazon EKS.

use std::sync::Arc;

use fitout_core::eks::{self, ClusterIdentity, EksError, Fault};
use fitout_engine::load::SecretData;
use fitout_engine::{ClusterError, Eks, Identity, Key};
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind};
use serde_json::Value;

use crate::Error;
use crate::hub::{ClusterObject, Hub};

const ACK_GROUP: &str = "eks.services.k8s.aws";

/// Whether EKS reaches the API server too, so that there is no kubeconfig.
pub(crate) fn is_the_way_in(spec: &Value) -> bool {
    !spec["eks"].is_null() && spec["kubeconfigSecretRef"].is_null()
}

pub(crate) fn secret_name(spec: &Value) -> Option<&str> {
    spec["eks"]["credentialsSecretRef"]["name"].as_str()
}

impl Hub {
    /// It acts as a role that is listed for the Cluster's namespace, or with the tenant's own key.
    pub(crate) async fn eks(&self, cluster: &ClusterObject) -> Result<Option<Arc<dyn Eks>>, Error> {
        let (written, namespace) = (&cluster.body.spec["eks"], &cluster.namespace);
        if written.is_null() {
            return Ok(None);
        }
        let read =
            |written: &Value| eks::for_tenant(written, namespace, &self.options.aws_roles).map_err(ClusterError::Eks);
        let mut spec = read(written)?;
        if let ClusterIdentity::Ref(reference) = &spec.identity {
            spec = read(&eks::followed(written, &self.cluster_of_ack(namespace, &reference.from.name).await?))?;
        }
        let key = match &spec.credentials_secret_ref {
            Some(it) => Some(key(&it.name, self.secret(namespace, &it.name).await?).map_err(ClusterError::Eks)?),
            None => None,
        };
        let identity = Identity { key, session: format!("fitout-{namespace}") };
        Ok(Some(self.options.aws.eks(spec.location().map_err(ClusterError::Eks)?, identity)))
    }

    /// It is not watched: a worker asks again until its cluster answers.
    async fn cluster_of_ack(&self, namespace: &str, name: &str) -> Result<Value, Error> {
        let kind = ApiResource::from_gvk(&GroupVersionKind::gvk(ACK_GROUP, "v1alpha1", "Cluster"));
        let found = Api::<DynamicObject>::namespaced_with(self.client.clone(), namespace, &kind).get(name).await;
        match found.map_err(Error::from) {
            Err(error) if error.code() == Some(404) => {
                let message = format!("ACK has no Cluster named {name} in this namespace");
                Err(ClusterError::Eks(EksError::new(Fault::NotFound, message)).into())
            }
            found => Ok(found?.data),
        }
    }
}

fn key(secret: &str, data: Option<SecretData>) -> Result<Key, EksError> {
    let unusable = |lack: &str| EksError::new(Fault::NoCredentials, format!("the Secret {secret} {lack}"));
    let data = data.ok_or_else(|| unusable("does not exist"))?;
    let text =
        |key: &str| data.get(key).map(|it| String::from_utf8_lossy(it).trim().to_owned()).filter(|it| !it.is_empty());
    let needed = |key: &str| text(key).ok_or_else(|| unusable(&format!("has no key `{key}`")));
    Ok(Key {
        id: needed("AWS_ACCESS_KEY_ID")?,
        secret: needed("AWS_SECRET_ACCESS_KEY")?,
        token: text("AWS_SESSION_TOKEN"),
    })
}
