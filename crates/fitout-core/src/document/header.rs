//! What every kind of document has around its `spec`.

use super::field::{Field, word};
use super::names;
use super::record::record;
use crate::addon::API_VERSION;
use crate::selector::Labels;

type Reader<T> = fn(&Field) -> Option<T>;

/// The name and the labels, and the spec. With no `example` of a spec, it may be left out.
pub(super) fn document<N, S>(
    field: &Field,
    kind: &str,
    name: Reader<N>,
    (example, spec): (&str, Reader<S>),
) -> Option<((N, Labels), S)> {
    record(field, &format!("kind: {kind}"), |fields| {
        fields.required("apiVersion", API_VERSION, |field| word(field, &[(API_VERSION, ())]));
        fields.required("kind", kind, |field| word(field, &[(kind, ())]));
        let metadata = fields.required("metadata", "{name: traefik}", |field| metadata(field, name));
        let spec = match example.is_empty() && !fields.has("spec") && !field.notes.surveying() {
            true => fields.optional("spec", spec).or_else(|| spec(&field.empty())),
            false => fields.required("spec", example, spec),
        };
        fields.ignore("status");
        metadata.zip(spec)
    })
}

fn metadata<N>(field: &Field, name: Reader<N>) -> Option<(N, Labels)> {
    record(field, "{name: traefik}", |fields| {
        let name = fields.required("name", "traefik", name);
        let labels = fields.optional("labels", names::labels).unwrap_or_default();
        fields.ignore("annotations");
        // It means something only on a hub, where the same document must work.
        fields.ignore("namespace");
        Some((name?, labels))
    })
}
