//! The reader of one entry of `spec.patches`.

use super::embedded::unpack;
use super::field::{Field, parsed};
use super::record::record;
use super::variables::is_mentioned_in;
use crate::patch::{self, Body, NamePattern, Patch, Target};

pub(super) fn patch(field: &Field) -> Option<Patch> {
    let (body, target) = record(field, "{path: patch.yaml, target: {kind: Deployment}}", |fields| {
        let body = fields.one_of(
            "give either the `patch` itself, or the `path` of its file",
            &[
                |fields| fields.optional("patch", |field| Some(Body::Patch(field.node.to_value()))),
                |fields| fields.optional("path", parsed).map(Body::Path),
            ],
        );
        let target = fields.optional("target", target);
        (target.is_some() || !fields.has("target")).then_some((body?, target))
    })?;
    if let Body::Patch(inline) = &body
        && let Err(problem) = patch::read_inline(inline, target.as_ref())
    {
        let at = field.node.entry("patch").map_or(field.at, |entry| entry.at);
        field.notes.report(at, format!("{}: {}", field.subject(), problem.message), problem.hint.unwrap_or_default());
        return None;
    }
    let written = field.node.entry("patch").map(|entry| &entry.value);
    if written.is_some_and(|node| node.text().is_some_and(is_mentioned_in) && unpack(node).is_err()) {
        return field.fail("has variables and several documents", "make each document an entry of `patches`");
    }
    Some(Patch { body, target })
}

fn target(field: &Field) -> Option<Target> {
    record(field, "{kind: Deployment, name: web}", |fields| {
        Some(Target {
            group: fields.optional("group", pattern).flatten(),
            version: fields.optional("version", pattern).flatten(),
            kind: fields.optional("kind", pattern).flatten(),
            name: fields.optional("name", pattern).flatten(),
            namespace: fields.optional("namespace", pattern).flatten(),
            label_selector: fields.optional("labelSelector", parsed),
            annotation_selector: fields.optional("annotationSelector", parsed),
        })
    })
}

/// To Kustomize an empty one matches anything, and `group: ""` is common.
fn pattern(field: &Field) -> Option<Option<NamePattern>> {
    if field.node.text() == Some("") { Some(None) } else { parsed(field).map(Some) }
}
