//! What comes after patches: the add-on's `DeploymentConfig`, and the role of its service accounts.

use std::sync::Arc;

use fitout_core::config::Configured;
use fitout_core::diagnostic::Diagnostic;
use fitout_core::identity::{self, RoleArn, RoleState};
use fitout_core::object::ObjectId;
use fitout_core::record::Rendering;

use super::{Job, Placed, RenderError, Target, Workshop};
use crate::cluster::call;
use crate::worker::role_collection;

pub(super) async fn configure(job: &Job, workshop: &Workshop, mut placed: Placed) -> (Placed, Configured) {
    let Some(config) = job.input.config.for_objects() else { return (placed, Configured::default()) };
    let namespace = job.input.declared.addon.namespace().to_owned();
    let apply = move || {
        let configured = config.apply(&mut placed, &namespace);
        (placed, configured)
    };
    workshop.compute(apply).await
}

impl Job {
    /// The ACK Role that its `serviceAccountRoleRef` names.
    pub(crate) fn role_id(&self) -> Option<ObjectId> {
        let addon = &self.input.declared.addon;
        Some(addon.spec.service_account_role_ref.as_ref()?.id(addon.namespace()))
    }

    pub(super) fn has_role(&self) -> bool {
        self.input.declared.addon.spec.service_account_role_arn.is_some() || self.role_id().is_some()
    }
}

/// One role replaces another in a rendering that is reused, so a chart's generated passwords stay put.
pub(super) async fn assign_role(
    job: &Job,
    workshop: &Workshop,
    target: &Target,
    mut rendering: Arc<Rendering>,
    earlier: &[Arc<Rendering>],
) -> Result<Arc<Rendering>, RenderError> {
    let addon = &job.input.declared.addon;
    if job.has_role() && !job.is_eks() && !rendering.objects().any(identity::is_service_account) {
        workshop.note_once(addon.name(), "has no ServiceAccount, so no pod gets its IAM role".to_owned());
    }
    let role = match job.role_id() {
        // While the Role is away, the pods keep what they have.
        Some(id) => {
            let found = referenced(job, workshop, target, &id, &rendering).await?;
            found.or_else(|| earlier.iter().find_map(|rendering| rendering.configured.role.clone()))
        }
        None => addon.spec.service_account_role_arn.clone(),
    };
    if let Some(role) = role.filter(|role| rendering.configured.role.as_ref() != Some(role)) {
        let rendering = Arc::make_mut(&mut rendering);
        identity::assign(&mut rendering.placed, addon.namespace(), &role);
        rendering.configured.role = Some(role);
    }
    Ok(rendering)
}

async fn referenced(
    job: &Job,
    workshop: &Workshop,
    target: &Target,
    id: &ObjectId,
    rendering: &Rendering,
) -> Result<Option<RoleArn>, RenderError> {
    let (declared, addon) = (&job.input.declared, &job.input.declared.addon);
    let is_role = |other: &ObjectId| {
        (&other.kind, &other.name) == (&id.kind, &id.name)
            && other.namespace.as_deref().or(Some(addon.namespace())) == id.namespace.as_deref()
    };
    if rendering.objects().any(|object| is_role(object.id())) {
        let problem = Diagnostic::new(format!("{} waits for {id}, which is one of its own objects", addon.name()));
        let place = declared.place("spec.serviceAccountRoleRef");
        return Err(problem.at(place).hint("move the Role to an add-on of its own").into());
    }
    let Some(cluster) = &target.cluster else {
        workshop
            .note_once(addon.name(), format!("goes without the ARN of {id}, as there is no cluster to read it from"));
        return Ok(None);
    };
    let role = cluster.get(call::member(&role_collection(id), &id.name)).await?;
    let state = match RoleState::of(role.as_ref()) {
        RoleState::Ready => None,
        RoleState::Terminal(reason) => Some(format!("has failed for good: {reason}")),
        RoleState::Pending(_) if role.is_none() => Some("does not exist yet".to_owned()),
        RoleState::Pending(_) => Some("is not ready yet".to_owned()),
    };
    state
        .into_iter()
        .for_each(|state| workshop.note_once(addon.name(), format!("takes its ARN from {id}, which {state}")));
    Ok(role.as_ref().and_then(identity::arn_of))
}
