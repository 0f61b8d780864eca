//! What an add-on that EKS manages renders to: its version and its values.

use std::collections::BTreeSet;

use fitout_core::eks::Settings;
use fitout_core::values_from::Layer;

use super::secrets::Secrets;
use super::{Job, RenderError, Target, schemas, values};

pub(super) async fn settings(
    job: &Job,
    target: &Target,
    from_cluster: Vec<Layer>,
    secrets: &mut Secrets<'_>,
) -> Result<Settings, RenderError> {
    let inputs = job.inputs(target, &from_cluster);
    let layers = values::merged(job, from_cluster, secrets).await?;
    let values = layers.given();
    schemas::check_component(secrets.workshop, job, layers, BTreeSet::new(), inputs).await?;
    Ok(Settings { version: job.eks_version.clone(), values })
}
