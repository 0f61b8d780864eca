//! One of ACK's Addons as one of Fitout's.

use serde_json::{Map, Value, json};

use super::{Context, EKS, IAM, PREFIX, Reference, annotation, clusters};
use crate::document::Kind;
use crate::import::{Document, Field, Record};

pub(super) fn read<'a>(record: &'a Record, context: &mut Context<'a>) -> Option<Document> {
    let own_name = record.name()?;
    record.take_id();
    let adopted = adoption(record);
    let adopted = |key| adopted.get(key).and_then(Value::as_str).map(str::to_owned);
    let name = record.text_at("spec.name").or_else(|| adopted("name"));
    let cluster = clusters::of(record, adopted("clusterName"), context);
    let (name, cluster) = (name.or_else(|| record.required("spec.name", "vpc-cni")?.text())?, cluster?);
    if let Some(first) = context.seen.insert((cluster.clone(), name.clone()), record) {
        let hint = "keep one, or tell their clusters apart with the annotation `services.k8s.aws/region`";
        record.error(format!("is a second `{name}` for the cluster {cluster}, after {}", first.place()), hint);
    }

    let mut document = Document::new(Kind::Addon, context.names.claim(&own_name, &cluster), record.place());
    if let Some(field) = record.get("metadata.name").filter(|_| document.name != own_name) {
        let hint = "an add-on's name is unique, and has no dot; its name in EKS stays";
        field.note(format!("becomes `{}`", document.name), hint);
    }
    document.labels = record.own_labels();
    let foreign = record.annotations().into_iter().filter(|(key, _)| !key.starts_with(PREFIX));
    document.annotations = foreign.filter_map(|(key, field)| Some((key, field.text()?))).collect();
    document.set_from("source.eks.name", name, record.get("spec.name").as_ref().unwrap_or(record));
    document.copy("source.eks.version", record.get("spec.addonVersion"));
    document.set("clusterName", cluster);
    // ACK has created it, or adopted it itself.
    document.set("adopt", true);
    document.copy("clientRequestToken", record.get("spec.clientRequestToken"));
    document.set("values", record.get("spec.configurationValues").and_then(|it| it.values()));
    let mode = record.get("spec.resolveConflicts").filter(|it| it.text().is_some_and(|text| !text.is_empty()));
    document.set("resolveConflicts", mode.and_then(|it| it.word(&["None", "Overwrite", "Preserve"])));
    if let Some(field) = record.get("spec.tags") {
        document.set_from("tags", tags(&field), &field);
    }
    identities(&mut document, record, context);
    policies(&mut document, record, context);
    Some(document)
}

/// What `adoption-fields` holds.
fn adoption(record: &Record) -> Map<String, Value> {
    annotation(record, "adopted").inspect(Field::take);
    if let Some(policy) = annotation(record, "adoption-policy")
        && policy.word(&["adopt", "adopt-or-create"]) == Some("adopt")
    {
        let hint = "import the object as the cluster has it, with the spec that ACK has filled in";
        policy.note("becomes `adopt: true`, which applies this spec, and creates the add-on if it is missing", hint);
    }
    annotation(record, "adoption-fields").and_then(|fields| fields.values()).unwrap_or_default()
}

fn policies(document: &mut Document, record: &Record, context: &Context) {
    let inherited = || context.inherited(record, &format!("{EKS}/deletion-policy"));
    let policy = annotation(record, "deletion-policy").or_else(inherited);
    document.set("deletionPolicy", policy.and_then(|policy| policy.word(&["Delete", "Retain"])));
    let is_true = |field: &Field| field.text().is_some_and(|text| text.eq_ignore_ascii_case("true"));
    if let Some(field) = annotation(record, "read-only").filter(is_true) {
        field.note(
            "becomes `suspend: true` and `enabled: false`, so that nothing writes to the add-on",
            "remove both to let Fitout manage it",
        );
        document.set("suspend", true);
        document.set("enabled", false);
    }
}

fn tags(field: &Field) -> Map<String, Value> {
    let tag = |(key, value): (String, Field)| {
        if key.to_ascii_lowercase().starts_with("aws:") {
            value.note("is left out, since only AWS sets such a tag", "it stays on the add-on");
            return None;
        }
        Some((key, value.text()?.into()))
    };
    field.entries().into_iter().filter_map(tag).collect()
}

fn identities(document: &mut Document, record: &Record, context: &Context) {
    let Some(spec) = record.get("spec") else { return };
    if let Some((key, value, field)) = role(&spec, ["serviceAccountRoleARN", "serviceAccountRoleRef"], record, context)
    {
        document.set_from(key, value, &field);
    }
    let Some(list) = spec.get("podIdentityAssociations") else { return };
    let association = |entry: &Field| {
        let mut association = json!({"serviceAccount": entry.required("serviceAccount", "aws-node")?.text()?});
        if let Some((key, value, _)) = role(entry, ["roleARN", "roleRef"], record, context) {
            association[key] = value;
        }
        Some(association)
    };
    let associations: Vec<_> = list.items().iter().filter_map(association).collect();
    // An empty list means none, and no list means whichever there are.
    document.spec.insert("podIdentityAssociations".to_owned(), json!([]));
    document.set_from("podIdentityAssociations", associations, &list);
}

/// Which of the two keys to write, its value, and what that was made from.
fn role(
    holder: &Field,
    [arn_key, reference_key]: [&'static str; 2],
    record: &Record,
    context: &Context,
) -> Option<(&'static str, Value, Field)> {
    let arn = holder.get(arn_key).and_then(|field| Some((field.text().filter(|arn| !arn.is_empty())?, field)));
    let field = match (arn, holder.get(reference_key)) {
        (Some(_), Some(field)) => {
            field.error(format!("cannot stand beside `{arn_key}`"), "keep one of them");
            return None;
        }
        (Some((arn, field)), None) => return Some((arn_key, arn.into(), field)),
        (None, field) => field?,
    };
    let reference = Reference::read(&field, record)?;
    if let Some(role) = context.find(IAM, "Role", &reference)
        && let Some(arn) = role.peek("status.ackResourceMetadata.arn")
    {
        role.note(format!("stays with ACK: only the ARN of {} is used", role.title()), "Fitout creates no role");
        return Some((arn_key, arn.into(), field));
    }
    let hint = "if ACK runs elsewhere, give that Role too, with its status, so that its ARN is written out";
    field.remark("names a Role that Fitout looks for on the add-on's own cluster", hint);
    // Fitout's default would be the namespace that the add-on is installed in.
    let namespace = if reference.namespace.is_empty() { "default" } else { &reference.namespace };
    Some((reference_key, json!({"from": {"name": reference.name, "namespace": namespace}}), field))
}
