//! Rendering a whole set. Charts ask which APIs are served, and bring APIs themselves, so they are
//! rendered again until what each was told is what the cluster will serve.

use std::collections::BTreeSet;
use std::sync::Arc;

use fitout_core::apis::{Apis, Resource};
use fitout_core::digest::Digest;
use fitout_core::json::Lenient;
use fitout_core::object::{ApiName, GroupKind};
use fitout_core::record::Rendering;

use crate::many::each;
use crate::render::{Job, RenderError, Target, Workshop};

/// Far more than charts need that do not contradict each other.
const ROUNDS: usize = 8;

pub(super) struct Draft {
    pub job: Arc<Job>,
    pub result: Result<Arc<Rendering>, RenderError>,
    /// Renderings that can stand in for a new one: the recorded one, and those of earlier rounds.
    earlier: Vec<Arc<Rendering>>,
    /// What it was told in the last round.
    told: Option<Option<Digest>>,
    provides: Provided,
    /// Kinds that it is not told of, because it defines them only while they seem to be missing.
    hidden: BTreeSet<GroupKind>,
    probed: BTreeSet<GroupKind>,
    /// Kinds that it stopped defining in the last round.
    withdrawn: BTreeSet<GroupKind>,
}

/// The APIs that an add-on's objects bring.
#[derive(Default)]
pub(crate) struct Provided {
    pub resources: Vec<Resource>,
    aggregated: Vec<String>,
}

impl Provided {
    pub(crate) fn by(rendering: &Rendering) -> Self {
        let services = rendering.objects().filter(|object| object.kind() == "APIService").map(|object| object.body());
        Self {
            resources: rendering.objects().flat_map(Resource::defined_by).collect(),
            aggregated: services
                .map(|it| format!("{}/{}", it["spec"]["group"].text(), it["spec"]["version"].text()))
                .collect(),
        }
    }

    pub(crate) fn add_to(&self, apis: &mut Apis) {
        apis.extend(self.resources.iter().cloned());
        self.aggregated.iter().for_each(|api_version| apis.mark_unavailable(api_version.clone()));
    }

    fn kinds(&self) -> BTreeSet<GroupKind> {
        self.resources.iter().map(|resource| resource.kind.clone()).collect()
    }
}

impl Draft {
    /// `recorded` is the installed revision's rendering, which may be `reused`.
    pub(super) fn new(job: Job, recorded: Option<&Arc<Rendering>>, reuse: bool) -> Self {
        let is_sensitive = recorded.filter(|rendering| rendering.apis.is_some());
        Self {
            job: Arc::new(job),
            result: Err(RenderError::Invalid(Vec::new())),
            earlier: recorded.filter(|_| reuse).cloned().into_iter().collect(),
            told: None,
            provides: is_sensitive.map(|rendering| Provided::by(rendering)).unwrap_or_default(),
            hidden: recorded.map(|rendering| rendering.hidden_kinds.clone()).unwrap_or_default(),
            probed: BTreeSet::new(),
            withdrawn: BTreeSet::new(),
        }
    }

    /// Covers as much of `apis` as could change its result. A `lookup` fails while its API is not served.
    fn noticeable(&self, apis: &Apis) -> Option<Digest> {
        match self.result.is_err() && self.job.calls_lookup() {
            true => Some(Digest::of(&apis.names())),
            false => self.job.apis_digest(apis),
        }
    }

    /// Returns whether it rendered.
    async fn advance(&mut self, workshop: &Workshop, target: &Target, apis: &Apis) -> bool {
        let view = without(apis, &self.hidden);
        if self.told == Some(self.noticeable(&view)) {
            return false;
        }
        self.result = self.job.render(workshop, target, &view, &self.earlier).await;
        let told = self.noticeable(&view);
        if let Ok(rendering) = self.result.clone() {
            self.earlier.push(rendering.clone());
            let before =
                std::mem::replace(&mut self.provides, workshop.compute(move || Provided::by(&rendering)).await);
            let now = self.provides.kinds();
            // Hiding a kind was a trial: it stands only if the chart then defines the kind.
            self.probed.extend(self.hidden.extract_if(.., |kind| !now.contains(kind)));
            if told.is_some() {
                self.withdrawn = &(&before.kinds() - &now) - &self.probed;
            }
        }
        self.told = Some(told);
        true
    }
}

pub(crate) fn without<'a>(apis: &'a Apis, hidden: &BTreeSet<GroupKind>) -> std::borrow::Cow<'a, Apis> {
    let mut view = std::borrow::Cow::Borrowed(apis);
    hidden.iter().for_each(|kind| view.to_mut().remove(kind));
    view
}

/// A chart that withdrew a CRD on hearing of it is told that it is missing, unless another add-on
/// defines it. Of several such charts only the first is, so that the CRD has one definition.
fn hide_withdrawn(drafts: &mut [Draft]) {
    let mut taken: BTreeSet<_> = drafts.iter().flat_map(|draft| &draft.provides.kinds() | &draft.hidden).collect();
    for draft in drafts {
        let withdrawn = std::mem::take(&mut draft.withdrawn);
        draft.hidden.extend(withdrawn.into_iter().filter(|kind| taken.insert(kind.clone())));
    }
}

/// Renders every draft. Returns the APIs that they were told of.
pub(super) async fn render_all(
    workshop: &Workshop,
    target: &Target,
    live: &Apis,
    promised: &[ApiName],
    drafts: &mut [Draft],
) -> Apis {
    let others = drafts.iter_mut().filter(|draft| !draft.job.is_chart());
    each(others.collect(), |draft| draft.advance(workshop, target, live)).await;
    let mut apis = Apis::default();
    for _ in 0..ROUNDS {
        apis = live.clone();
        drafts.iter().for_each(|draft| draft.provides.add_to(&mut apis));
        let unserved: Vec<_> = promised.iter().filter(|api| !apis.serves(api)).filter_map(Resource::guess).collect();
        apis.extend(unserved);
        let rendered = each(drafts.iter_mut().collect(), |draft| draft.advance(workshop, target, &apis)).await;
        if !rendered.contains(&true) {
            break;
        }
        hide_withdrawn(drafts);
    }
    for draft in drafts {
        draft.earlier.clear();
        if let Ok(rendering) = &mut draft.result
            && rendering.hidden_kinds != draft.hidden
        {
            Arc::make_mut(rendering).hidden_kinds = draft.hidden.clone();
        }
    }
    apis
}
