//! Applying an add-on's patches to what its source gave.

use fitout_core::patch::{self, PatchError};

use super::secrets::Secrets;
use super::{Inputs, Job, Placed, RenderError};

pub(super) async fn apply(
    job: &Job,
    mut placed: Placed,
    inputs: Inputs,
    secrets: &mut Secrets<'_>,
) -> Result<Placed, RenderError> {
    let declared = &job.input.declared;
    let (mut problems, mut is_early) = (Vec::new(), inputs == Inputs::Missing);
    for (index, (stored, written)) in job.input.patches.iter().zip(&declared.addon.spec.patches).enumerate() {
        let place = declared.place(&format!("spec.patches.{index}"));
        let edits = secrets.open(stored, |file, bytes| patch::read(file, bytes, written.target.as_ref())).await?;
        let namespace = declared.addon.namespace().to_owned();
        let apply_all = move || {
            let errors: Vec<_> = edits.iter().filter_map(|edit| edit.apply(&mut placed, &namespace).err()).collect();
            (placed, errors)
        };
        let errors;
        (placed, errors) = secrets.workshop.compute(apply_all).await;
        for error in errors {
            is_early &= matches!(error, PatchError::NoMatch(_));
            let (PatchError::NoMatch(problem) | PatchError::Failed(problem)) = error;
            if inputs == Inputs::Unknown {
                let note = format!("{place}: without the values from the cluster, {}", problem.message);
                secrets.workshop.note_once(declared.addon.name(), note);
            } else {
                problems.push(problem.at(place.clone()));
            }
        }
    }
    match problems.first() {
        None => Ok(placed),
        Some(first) if is_early => Err(RenderError::Premature(first.clone())),
        Some(_) => Err(RenderError::Invalid(problems)),
    }
}
