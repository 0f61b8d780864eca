//! Values that a chart makes up each time it is rendered: passwords, keys, and checksums of those.

use std::sync::Arc;

use fitout_core::adoption::keep_generated;
use fitout_core::apis::Apis;
use fitout_core::record::Rendering;
use fitout_core::redact::is_secret;

use super::installed::Installed;
use crate::render::{Job, Target, Workshop};

/// Renders a second time, where it may matter, to tell what is generated. An adopted release keeps
/// those values. Otherwise they are new, and the user is told.
pub(super) async fn settle(
    workshop: &Workshop,
    target: &Target,
    apis: &Apis,
    job: &Job,
    rendering: &mut Arc<Rendering>,
    installed: &Installed,
) {
    let (previous, adopted) = (installed.snapshot.as_ref(), installed.is_adopting);
    let is_fresh = previous.is_none_or(|previous| !previous.rendering.objects().eq(rendering.objects()));
    // A chart that looks its Secret up has nothing to find before its first install.
    let may_keep_them = previous.is_none() && job.reads_cluster();
    let has_secret = rendering.objects().any(|object| is_secret(&object.id().kind));
    if !job.is_chart() || !is_fresh || may_keep_them || !(has_secret || adopted) {
        return;
    }
    let view = super::without(apis, &rendering.hidden_kinds);
    let Ok(again) = job.render(workshop, target, &view, &[]).await else { return };
    let stored = previous.filter(|_| adopted).map_or(&[][..], |previous| &previous.rendering.placed);
    let generated = keep_generated(&mut Arc::make_mut(rendering).placed, &again.placed, stored);
    let Some((id, path)) = generated.iter().find(|(id, _)| is_secret(&id.kind)).or(generated.first()) else { return };
    let more = if generated.len() > 1 { format!(" and {} more", generated.len() - 1) } else { String::new() };
    let consequence = match (adopted, previous) {
        (true, _) => "the release's values are kept until an input changes",
        (false, Some(_)) => "applying this replaces what is there; set it in the values to keep it",
        (false, None) => "it stays until an input changes; set it in the values to keep it for good",
    };
    let note = format!("two renders of the same input differ in {id} {path}{more}: {consequence}");
    workshop.events.note(Some(job.input.declared.addon.name()), note);
}
