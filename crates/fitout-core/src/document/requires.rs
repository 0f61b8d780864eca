//! The reader of one entry of `spec.requires`.

use super::field::{Field, boolean, list, parsed, word};
use super::names;
use super::record::{Record, record};
use crate::addon::{ClusterFacts, Requirement, Target};
use crate::selector::{Expression, Operator, Selector};

pub(super) fn requirement(field: &Field) -> Option<Requirement> {
    record(field, "{name: cert-manager}", |fields| {
        let target = fields.one_of(
            "each entry names one thing that the add-on needs, and starts with its own `- `",
            &[
                |fields| Some(Target::Name { name: fields.optional("name", parsed)? }),
                |fields| Some(Target::Capability { provides: fields.optional("provides", names::capability)? }),
                |fields| addon_selector(fields).map(Target::Labels),
                |fields| Some(Target::Cluster { cluster: fields.optional("cluster", cluster)? }),
            ],
        );
        let on_cluster = fields.has("cluster");
        let version = fields.optional("version", |field| {
            if on_cluster {
                return field.fail("cannot stand beside `cluster`", "put it inside: `cluster: {version: \">=1.30\"}`");
            }
            parsed(field)
        });
        let optional = fields.optional("optional", boolean).unwrap_or_default();
        Some(Requirement { target: target?, version, optional })
    })
}

fn cluster(field: &Field) -> Option<ClusterFacts> {
    record(field, "{version: \">=1.30\"}", |fields| {
        let facts = ClusterFacts {
            version: fields.optional("version", parsed),
            api: fields.optional("api", parsed),
            default_storage_class: fields.optional("defaultStorageClass", insisted).is_some(),
        };
        fields.require_any("name a fact, like `cluster: {version: \">=1.30\"}`");
        Some(facts)
    })
}

pub(super) fn insisted(field: &Field) -> Option<()> {
    if boolean(field)? { Some(()) } else { field.fail("can only be `true`", "leave it out if it does not apply") }
}

fn addon_selector(fields: &mut Record) -> Option<Selector> {
    let selector = selector(fields)?;
    if selector == Selector::default() && (fields.has("matchLabels") || fields.has("matchExpressions")) {
        let hint = "it would match every add-on: give a label, like `matchLabels: {tier: edge}`";
        return fields.field.fail("has an empty selector", hint);
    }
    Some(selector)
}

pub(super) fn selector(fields: &mut Record) -> Option<Selector> {
    let labels = fields.optional("matchLabels", names::labels);
    let expressions = fields.optional("matchExpressions", list(expression));
    if (labels.is_none() && fields.has("matchLabels")) || (expressions.is_none() && fields.has("matchExpressions")) {
        return None;
    }
    Some(Selector { match_labels: labels.unwrap_or_default(), match_expressions: expressions.unwrap_or_default() })
}

fn expression(field: &Field) -> Option<Expression> {
    const OPERATORS: [(&str, Operator); 4] = [
        ("In", Operator::In),
        ("NotIn", Operator::NotIn),
        ("Exists", Operator::Exists),
        ("DoesNotExist", Operator::DoesNotExist),
    ];
    record(field, "{key: tier, operator: In, values: [edge]}", |fields| {
        let key = fields.required("key", "tier", names::label_key);
        let operator = fields.required("operator", "In", |field| word(field, &OPERATORS));
        let values = match operator {
            Some(Operator::In | Operator::NotIn) => fields.required("values", "[edge]", |field| {
                let values = list(names::label_value)(field)?;
                if values.is_empty() { field.fail("is empty", "`In` and `NotIn` need a value") } else { Some(values) }
            })?,
            _ => fields.optional("values", list(names::label_value)).unwrap_or_default(),
        };
        if matches!(operator, Some(Operator::Exists | Operator::DoesNotExist)) && !values.is_empty() {
            return field.fail("has `values` that its operator does not use", "remove them, or use `In` or `NotIn`");
        }
        Some(Expression { key: key?, operator: operator?, values })
    })
}
