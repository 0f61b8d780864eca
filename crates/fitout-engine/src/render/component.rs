//! Rendering a built-in component.

use std::collections::BTreeSet;

use fitout_core::apis::Apis;
use fitout_core::component::{Component, Context};
use fitout_core::digest::Digest;
use fitout_sources::Content;
use serde_json::Map;

use super::values::Layers;
use super::{Inputs, Job, Placed, RenderError, Target, Workshop, schemas};

pub(super) async fn render(
    workshop: &Workshop,
    job: &Job,
    (component, context): (Component, Context<'_>),
    layers: Layers,
    inputs: Inputs,
) -> Result<Placed, RenderError> {
    let (objects, violations) = match component.render(layers.with(&Map::new(), &Map::new()), &context) {
        Ok(objects) => (objects, BTreeSet::new()),
        Err(violations) => (Vec::new(), violations),
    };
    schemas::check_component(workshop, job, layers, violations, inputs).await?;
    let place = job.input.declared.place("spec.source.component");
    Ok(objects.into_iter().map(|object| (object, place.clone())).collect())
}

impl Job {
    pub(super) fn component(&self) -> Option<Component> {
        match self.fetched.content {
            Content::Component(component) => Some(component),
            _ => None,
        }
    }

    /// `apis` are those of the managed cluster.
    pub(super) fn context<'a>(&'a self, component: Component, target: &'a Target, apis: &Apis) -> Context<'a> {
        let addon = &self.input.declared.addon;
        let served = match addon.setting.host_name() {
            Some(host) => target.hosts.get(host).map(|apis| component.served_by(apis)).unwrap_or_default(),
            None => component.served_by(apis),
        };
        let (cluster, kubernetes) = (self.input.cluster.as_deref(), &target.kubernetes.version);
        Context { addon, cluster, config: &self.input.config, kubernetes, served }
    }

    /// Covers all but its values.
    pub(super) fn context_digest(&self, target: &Target, apis: &Apis) -> Option<Digest> {
        Some(Digest::of(&self.context(self.component()?, target, apis)))
    }
}
