//! Turning a fetched source into objects, unless the same inputs have been rendered before.

mod component;
mod eks;
mod foundry;
mod helm;
mod lookups;
mod manifests;
mod memo;
mod patches;
mod portable;
mod proxy;
mod schemas;
mod secrets;
mod shared;
mod site;
mod values;
mod workshop;

use std::collections::BTreeSet;
use std::sync::Arc;

use fitout_core::apis::Apis;
use fitout_core::config::Proxy;
use fitout_core::diagnostic::{Diagnostic, Place};
use fitout_core::digest::Digest;
use fitout_core::hosting::chart_facts;
use fitout_core::object::Object;
use fitout_core::record::Rendering;
use fitout_core::values_from::{Layer, ValuesFrom};
use fitout_core::version::Version;
use fitout_sources::{Content, Fetched, NamedApis};
use serde_json::{Map, Value};

pub use self::foundry::Foundry;
use self::lookups::Lookups;
pub use self::portable::{Copied, Copier, Tree};
use self::secrets::Secrets;
pub(crate) use self::shared::Unfetched;
use self::workshop::Spells;
pub use self::workshop::{Program, Programs, Workshop};
use crate::cluster::Kubernetes;
use crate::cluster::{Cluster, ClusterError};
use crate::event::Event;
use crate::load::Input;
use crate::prepare::HostApis;

/// What an add-on is rendered for.
#[derive(Clone)]
pub(crate) struct Target {
    pub kubernetes: Kubernetes,
    pub cluster: Option<Cluster>,
    pub hosts: HostApis,
}

/// An add-on with its source at hand.
pub(crate) struct Job {
    pub input: Input,
    pub fetched: Fetched,
    pub is_upgrade: bool,
    /// The one that was chosen, if Amazon EKS manages the add-on.
    pub eks_version: Option<Version>,
    pub spells: Spells,
    named_apis: NamedApis,
}

#[derive(Clone, Debug)]
pub(crate) enum RenderError {
    Invalid(Vec<Diagnostic>),
    /// It failed for want of something in the cluster, which a requirement may yet create.
    Premature(Diagnostic),
    Unavailable(Diagnostic),
    Cluster(ClusterError),
}

impl From<ClusterError> for RenderError {
    fn from(error: ClusterError) -> Self {
        Self::Cluster(error)
    }
}

impl From<Diagnostic> for RenderError {
    fn from(problem: Diagnostic) -> Self {
        Self::Invalid(vec![problem])
    }
}

/// Whether a chart had all that it reads from the cluster, and so whether a failure is the user's.
#[derive(Clone, Copy, PartialEq)]
enum Inputs {
    Whole,
    /// Something is not there, which a requirement may yet create.
    Missing,
    /// There is no cluster to read `valuesFrom` from.
    Unknown,
}

type Placed = Vec<(Object, Place)>;

impl Job {
    pub(crate) fn new(input: Input, fetched: Fetched, is_upgrade: bool, eks_version: Option<Version>) -> Self {
        let named_apis = match &fetched.content {
            Content::Chart(chart) => {
                let api_use = chart.api_use.clone().and(&input.values_text());
                if input.has_unread_values() { api_use.and_unknown() } else { api_use }.named()
            }
            Content::Kustomize { .. } | Content::Manifests(_) | Content::Component(_) => NamedApis::None,
        };
        Self { input, fetched, is_upgrade, eks_version, spells: Spells::default(), named_apis }
    }

    pub(crate) fn is_chart(&self) -> bool {
        matches!(self.fetched.content, Content::Chart(_))
    }

    fn is_eks(&self) -> bool {
        self.input.declared.addon.eks().is_some()
    }

    fn uses_values(&self) -> bool {
        self.is_chart() || self.component().is_some() || self.is_eks()
    }

    fn inputs(&self, target: &Target, from_cluster: &[Layer]) -> Inputs {
        match (from_cluster.len() == self.values_from().len(), &target.cluster) {
            (true, _) => Inputs::Whole,
            (false, Some(_)) => Inputs::Missing,
            (false, None) => Inputs::Unknown,
        }
    }

    fn values_from(&self) -> &[ValuesFrom] {
        if self.uses_values() { &self.input.declared.addon.spec.values_from } else { &[] }
    }

    pub(crate) fn calls_lookup(&self) -> bool {
        let is_in_values = || lookups::may_be_in(&self.input.values_text());
        matches!(&self.fetched.content, Content::Chart(chart) if chart.calls_lookup || is_in_values())
    }

    /// Whether what it renders can depend on objects in the cluster.
    pub(crate) fn reads_cluster(&self) -> bool {
        self.calls_lookup() || !self.values_from().is_empty()
    }

    /// What Open Cluster Management tells its charts of the cluster. No other chart gets it, so that
    /// clusters can share its render, and its own `clusterName` stays the user's to set.
    fn facts(&self) -> Map<String, Value> {
        match &self.fetched.content {
            Content::Chart(chart) if chart.wants_facts => {
                chart_facts(&self.input.declared.addon, self.input.cluster.as_deref())
            }
            _ => Map::new(),
        }
    }

    /// Whether a second render might differ from the first.
    pub(crate) fn may_generate(&self) -> bool {
        matches!(&self.fetched.content, Content::Chart(chart) if chart.may_generate)
    }

    /// Whether other clusters may have its render: it is on a hub, and reads no cluster and no secret.
    fn is_shareable(&self, workshop: &Workshop) -> bool {
        let has_no_secret = self.input.sealed.as_ref().is_some_and(|sealed| sealed.secrets.is_empty());
        workshop.tenancy.is_some() && has_no_secret && !self.reads_cluster()
    }

    /// Covers all that a kustomization can read, if that is known. Its own digest covers only its folder.
    fn whole_kustomization(&self) -> Option<Digest> {
        let spec = &self.input.declared.addon.spec;
        let is_sealed = self.input.sealed.is_some() && self.fetched.remote_bases.is_empty();
        let is_pinned = self.fetched.commit.is_some() || !spec.files.is_empty();
        (matches!(self.fetched.content, Content::Kustomize { .. }) && is_sealed && is_pinned)
            .then(|| Digest::of(&(&self.fetched.digest, &self.fetched.commit, &spec.files, spec.source.path())))
    }

    /// Covers as much of `apis` as the source can notice.
    pub(crate) fn apis_digest(&self, apis: &Apis) -> Option<Digest> {
        match &self.named_apis {
            _ if let Some(component) = self.component() => Some(Digest::of(&component.served_by(apis))),
            NamedApis::None => None,
            NamedApis::Some(named) => Some(Digest::of(&apis.names().intersection(named).collect::<Vec<_>>())),
            NamedApis::All => Some(Digest::of(&apis.names())),
        }
    }

    /// Takes encrypted files as they are, so that an unchanged add-on needs no key.
    fn inputs_digest(&self, target: &Target, apis: &Apis, from_cluster: &[Layer]) -> Digest {
        let (addon, version) = (&self.input.declared.addon, &target.kubernetes.version);
        let values =
            (self.input.values_digest(), &addon.spec.values_from, from_cluster, &self.input.schema, self.facts());
        let for_charts = (addon.release_name(), addon.namespace(), values, version.major(), version.minor());
        let targets: Vec<_> = addon.spec.patches.iter().map(|patch| &patch.target).collect();
        let patches = (!targets.is_empty()).then_some((&self.input.patches, targets, addon.namespace()));
        let (config, has_role) = (self.input.config.for_objects(), self.has_role());
        let site = (config.is_some() || has_role).then_some((config, has_role, addon.namespace()));
        let whole = self.whole_kustomization().or_else(|| self.eks_version.as_ref().map(Digest::of));
        let source = whole.as_ref().map_or(&*self.fetched.digest, Digest::as_str);
        let context = self.context_digest(target, apis);
        Digest::of(&(source, self.uses_values().then_some(for_charts), context, patches, site))
    }

    /// Renders for a cluster that serves `apis`, or returns the one of `earlier` that had the same inputs.
    pub(crate) async fn render(
        &self,
        workshop: &Workshop,
        target: &Target,
        apis: &Apis,
        earlier: &[Arc<Rendering>],
    ) -> Result<Arc<Rendering>, RenderError> {
        let name = self.input.declared.addon.name();
        let mut secrets = Secrets { workshop, values: BTreeSet::new(), borrowed: BTreeSet::new() };
        secrets.add(self.input.config.proxy.iter().flat_map(Proxy::secrets).collect());
        values::check_unused(self, &mut secrets).await?;
        let from_cluster = values::from_cluster(self, target, &mut secrets).await?;
        let (inputs, apis_digest) = (self.inputs_digest(target, apis, &from_cluster), self.apis_digest(apis));
        let is_reusable =
            !matches!(self.fetched.content, Content::Kustomize { .. }) || self.whole_kustomization().is_some();
        for rendering in earlier.iter().filter(|it| is_reusable && it.inputs == inputs && it.apis == apis_digest) {
            if lookups::are_unchanged(target.cluster.as_ref(), name, &rendering.lookups).await? {
                return site::assign_role(self, workshop, target, rendering.clone(), earlier).await;
            }
        }
        if self.is_eks() {
            let eks = Some(eks::settings(self, target, from_cluster, &mut secrets).await?);
            let Secrets { values: secrets, borrowed, .. } = secrets;
            let rendering = Rendering { inputs, secrets, borrowed, eks, ..Rendering::of(Vec::new()) };
            return site::assign_role(self, workshop, target, Arc::new(rendering), earlier).await;
        }
        let (placed, lookups) = self.render_anew(target, apis, from_cluster, &mut secrets).await?;
        let (placed, configured) = site::configure(self, workshop, placed).await;
        let (apis, Secrets { values: secrets, borrowed, .. }) = (apis_digest, secrets);
        let rendering = Rendering { inputs, apis, lookups, secrets, borrowed, configured, ..Rendering::of(placed) };
        site::assign_role(self, workshop, target, Arc::new(rendering), earlier).await
    }

    async fn render_anew(
        &self,
        target: &Target,
        apis: &Apis,
        from_cluster: Vec<Layer>,
        secrets: &mut Secrets<'_>,
    ) -> Result<(Placed, Lookups), RenderError> {
        let (workshop, name) = (secrets.workshop, self.input.declared.addon.name());
        let mut inputs = self.inputs(target, &from_cluster);
        let rendered = match &self.fetched.content {
            Content::Chart(chart) => {
                workshop.events.send(Event::Rendering(name.clone()));
                let values = values::merged(self, from_cluster, secrets).await?;
                helm::render(workshop, self, chart, values, inputs, target, apis).await
            }
            &Content::Component(which) => {
                let (values, context) =
                    (values::merged(self, from_cluster, secrets).await?, self.context(which, target, apis));
                component::render(workshop, self, (which, context), values, inputs).await.map(|it| (it, Lookups::new()))
            }
            Content::Kustomize { folder } => {
                workshop.events.send(Event::Rendering(name.clone()));
                Ok((manifests::kustomize(self, folder, secrets).await?, Lookups::new()))
            }
            Content::Manifests(files) => Ok((manifests::read(self, files, secrets).await?, Lookups::new())),
        };
        let (placed, lookups) = match rendered {
            Err(RenderError::Premature(problem)) if inputs == Inputs::Unknown => {
                let note = format!("is left out: without the values from the cluster, {}", problem.message);
                workshop.note_once(name, note);
                return Ok(Default::default());
            }
            result => result?,
        };
        if inputs == Inputs::Whole && self.calls_lookup() && lookups::found_nothing(target, &lookups) {
            inputs = Inputs::Missing;
        }
        Ok((patches::apply(self, placed, inputs, secrets).await?, lookups))
    }
}
