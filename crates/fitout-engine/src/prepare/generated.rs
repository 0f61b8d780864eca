//! Values that a chart makes up each time it is rendered: passwords, keys, and checksums of those.

use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use fitout_core::apis::Apis;
use fitout_core::generated::keep_generated;
use fitout_core::identity;
use fitout_core::json::Lenient;
use fitout_core::object::Object;
use fitout_core::record::{Rendering, Snapshot};
use fitout_core::redact::is_secret;
use serde_json::Value;

use crate::cluster::{Cluster, call, permitted};
use crate::render::{Job, RenderError, Target, Workshop};

/// Renders a second time, where it may matter, to tell what is generated. What is being taken over keeps
/// those values. Otherwise they are new, and the user is told.
pub(crate) async fn settle(
    workshop: &Workshop,
    target: &Target,
    apis: &Apis,
    job: &Job,
    rendering: &mut Arc<Rendering>,
    previous: Option<&Snapshot>,
    adopted: bool,
) -> Result<(), RenderError> {
    // Its `lookup` asks the managed cluster, and so cannot find a hosted Secret.
    let is_blind = job.input.declared.addon.setting.host.is_some() && job.calls_lookup() && previous.is_some();
    let adopted = adopted || is_blind;
    let has_only_another_role =
        |before: &Rendering| before.inputs == rendering.inputs && before.configured.role != rendering.configured.role;
    let is_fresh = previous
        .is_none_or(|it| !it.rendering.objects().eq(rendering.objects()) && !has_only_another_role(&it.rendering));
    // A chart that looks its Secret up has nothing to find before its first install.
    let may_keep_them = previous.is_none() && job.reads_cluster();
    let has_secret = rendering.objects().any(is_filled_secret);
    let Some(cluster) = &target.cluster else { return Ok(()) };
    if !job.is_chart() || !is_fresh || may_keep_them || !(has_secret || adopted) {
        return Ok(());
    }
    if workshop.tenancy.is_some() && !job.may_generate() {
        return Ok(());
    }
    let view = super::without(apis, &rendering.hidden_kinds);
    let mut again = job.render(workshop, target, &view, &[]).await?;
    let addon = &job.input.declared.addon;
    if let Some(role) = rendering.configured.role.as_ref().filter(|_| again.configured.role.is_none()) {
        identity::assign(&mut Arc::make_mut(&mut again).placed, addon.namespace(), role);
    }
    let mut stored = previous.filter(|_| adopted).map(|previous| previous.rendering.placed.clone()).unwrap_or_default();
    for ((object, place), _) in
        rendering.placed.iter().zip(&again.placed).filter(|(a, b)| previous.is_none() && a.0 != b.0)
    {
        stored.extend(live_form(cluster, apis, object, addon.namespace()).await?.map(|live| (live, place.clone())));
    }
    let generated = keep_generated(&mut Arc::make_mut(rendering).placed, &again.placed, &stored);
    let Some((id, path)) = generated.iter().find(|(id, _)| is_secret(&id.kind)).or(generated.first()) else {
        return Ok(());
    };
    let more = if generated.len() > 1 { format!(" and {} more", generated.len() - 1) } else { String::new() };
    let consequence = match (stored.is_empty(), previous) {
        (false, _) => "The values that are there stay until an input changes",
        (true, Some(_)) => "Applying this replaces what is there; set it in the values to keep it",
        (true, None) => "It stays until an input changes; set it in the values to keep it for good",
    };
    workshop
        .events
        .note(Some(addon.name()), format!("each render makes a new value for {id} {path}{more}. {consequence}"));
    Ok(())
}

/// Many charts bring an empty Secret, for their webhook to put its certificate in.
fn is_filled_secret(object: &Object) -> bool {
    let is_filled = |body: Value| ["data", "stringData"].iter().any(|field| !body[field].text_map().is_empty());
    is_secret(&object.id().kind) && is_filled(object.body())
}

/// The object as it exists, where no record has it, in the shape that a chart gives it.
async fn live_form(
    cluster: &Cluster,
    apis: &Apis,
    object: &Object,
    namespace: &str,
) -> Result<Option<Object>, RenderError> {
    let id = object.id();
    let Some(resource) = apis.find(&id.kind, object.api_version()) else { return Ok(None) };
    let path = call::member(&call::collection(resource, id.namespace.as_deref().or(Some(namespace))), &id.name);
    let Some(mut live) = permitted(cluster.get(path).await)?.flatten() else { return Ok(None) };
    live["metadata"]["namespace"] = id.namespace.clone().into();
    if is_secret(&id.kind) {
        let plain = |(key, value): (String, String)| Some((key, String::from_utf8(STANDARD.decode(value).ok()?).ok()?));
        live["stringData"] = live["data"].text_map().into_iter().filter_map(plain).collect();
    }
    Ok(Object::new(&live).ok())
}
