//! Label selectors in foreign documents.

use super::Field;
use crate::selector::{Expression, Operator, Selector};

pub(super) fn read(field: &Field) -> Selector {
    Selector {
        match_labels: field.get("matchLabels").map(|labels| labels.labels()).unwrap_or_default(),
        match_expressions: field.items_at("matchExpressions").iter().filter_map(expression).collect(),
    }
}

fn expression(field: &Field) -> Option<Expression> {
    let operator = match field.required("operator", "In")?.word(&["In", "NotIn", "Exists", "DoesNotExist"])? {
        "In" => Operator::In,
        "NotIn" => Operator::NotIn,
        "Exists" => Operator::Exists,
        _ => Operator::DoesNotExist,
    };
    let values = field.items_at("values").iter().filter_map(Field::text).collect();
    Some(Expression { key: field.required("key", "env")?.text()?, operator, values })
}

/// Selects what both do.
pub(super) fn both(mut first: Selector, second: &Selector) -> Selector {
    for (key, value) in &second.match_labels {
        if first.match_labels.entry(key.clone()).or_insert_with(|| value.clone()) != value {
            first.match_expressions.extend(one_of(key, vec![value.clone()]).match_expressions);
        }
    }
    first.match_expressions.extend(second.match_expressions.iter().cloned());
    first
}

/// Selects by the value of one label.
pub(super) fn one_of(key: &str, values: Vec<String>) -> Selector {
    of(key, Operator::In, values)
}

pub(super) fn of(key: &str, operator: Operator, values: Vec<String>) -> Selector {
    Selector { match_expressions: vec![Expression { key: key.to_owned(), operator, values }], ..Selector::default() }
}
