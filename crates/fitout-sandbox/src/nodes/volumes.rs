//! A storage provisioner for every class. The real controller binds and releases what it makes.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::api::core::v1::{
    CSIPersistentVolumeSource, PersistentVolume, PersistentVolumeClaim, PersistentVolumeSpec,
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{DeleteParams, ObjectMeta, PostParams},
};

use super::watch::{Next, Simulate};

const DRIVER: &str = "sandbox.fitout.dev";
/// Tells the controller to leave a released volume's deletion to the named provisioner.
const PROVISIONED_BY: &str = "pv.kubernetes.io/provisioned-by";

pub(super) struct Claims;

impl Simulate for Claims {
    type Object = PersistentVolumeClaim;

    async fn step(&self, client: &Client, claim: &PersistentVolumeClaim, _age: Duration) -> kube::Result<Next> {
        let Some(volume) = volume_for(claim) else { return Ok(Next::AwaitChange) };
        match Api::all(client.clone()).create(&PostParams::default(), &volume).await {
            Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(Next::AwaitChange),
            outcome => outcome.map(|_| Next::AwaitChange),
        }
    }
}

/// A volume reserved for the claim, which the controller binds at once whatever the class's binding mode.
fn volume_for(claim: &PersistentVolumeClaim) -> Option<PersistentVolume> {
    let spec = claim.spec.clone()?;
    if spec.volume_name.is_some() || claim.metadata.deletion_timestamp.is_some() {
        return None;
    }
    let name = format!("pvc-{}", claim.uid()?);
    let size = spec.resources?.requests?.remove("storage")?;
    Some(PersistentVolume {
        metadata: ObjectMeta {
            name: Some(name.clone()),
            annotations: Some(BTreeMap::from([(PROVISIONED_BY.into(), DRIVER.into())])),
            ..ObjectMeta::default()
        },
        spec: Some(PersistentVolumeSpec {
            claim_ref: Some(claim.object_ref(&())),
            capacity: Some(BTreeMap::from([("storage".into(), size)])),
            access_modes: spec.access_modes,
            storage_class_name: spec.storage_class_name,
            volume_attributes_class_name: spec.volume_attributes_class_name,
            volume_mode: spec.volume_mode,
            persistent_volume_reclaim_policy: Some("Delete".into()),
            csi: Some(CSIPersistentVolumeSource { driver: DRIVER.into(), volume_handle: name, ..Default::default() }),
            ..PersistentVolumeSpec::default()
        }),
        status: None,
    })
}

pub(super) struct Volumes;

impl Simulate for Volumes {
    type Object = PersistentVolume;

    async fn step(&self, client: &Client, volume: &PersistentVolume, _age: Duration) -> kube::Result<Next> {
        let is_ours = volume.annotations().get(PROVISIONED_BY).is_some_and(|name| name == DRIVER);
        let phase = volume.status.as_ref().and_then(|status| status.phase.as_deref());
        let policy = volume.spec.as_ref().and_then(|spec| spec.persistent_volume_reclaim_policy.as_deref());
        let is_deleted = volume.metadata.deletion_timestamp.is_some();
        if is_ours && phase == Some("Released") && policy == Some("Delete") && !is_deleted {
            Api::<PersistentVolume>::all(client.clone()).delete(&volume.name_any(), &DeleteParams::default()).await?;
        }
        Ok(Next::AwaitChange)
    }
}
