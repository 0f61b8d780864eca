//! A placement's `rolloutStrategy` as `clusters.rollout`.

use serde_json::{Map, Value, json};

use super::placement;
use crate::import::{Field, Record};

/// It is empty where all clusters change at once.
pub(super) fn read(strategy: &Field, placement: Option<&Record>) -> Map<String, Value> {
    let kind = strategy.get("type").and_then(|it| it.word(&["All", "Progressive", "ProgressivePerGroup"]));
    let key = match kind {
        Some("Progressive") => "progressive",
        Some("ProgressivePerGroup") => "progressivePerGroup",
        _ => "all",
    };
    let knobs = strategy.get(key);
    let knob = |name| knobs.as_ref()?.get(name);
    let mut rollout = Map::new();
    let mut set = |name: &str, value: Option<Value>| rollout.extend(value.map(|value| (name.to_owned(), value)));
    set("deadline", knob("progressDeadline").and_then(duration));
    if key != "all" {
        let groups = placement.and_then(|it| it.get("spec.decisionStrategy.groupStrategy"));
        let group_size = groups.as_ref().and_then(|it| amount(it.get("clustersPerDecisionGroup")?));
        set("maxConcurrency", knob("maxConcurrency").and_then(amount).or(group_size).filter(|it| it != "100%"));
        set("maxFailures", knob("maxFailures").and_then(amount));
        set("soak", knob("minSuccessTime").and_then(duration));
        let groups = groups.map(|it| it.items_at("decisionGroups")).unwrap_or_default();
        let mandatory = knob("mandatoryDecisionGroups").map(|it| it.items()).unwrap_or_default();
        let stages = stages(&groups, &mandatory, key == "progressivePerGroup");
        set("stages", (!stages.is_empty()).then(|| stages.into()));
    }
    rollout
}

/// The mandatory groups, and then the others if each is to have its turn.
fn stages(groups: &[Field], mandatory: &[Field], by_group: bool) -> Vec<Value> {
    let position = |entry: &Field| {
        let index = entry.text_at("groupIndex").map_or(Some(0), |index| index.parse().ok());
        let found = match entry.text_at("groupName").filter(|name| !name.is_empty()) {
            Some(name) => groups.iter().position(|group| group.peek("groupName") == Some(&name)),
            None => index.filter(|index| *index < groups.len()),
        };
        if found.is_none() {
            entry.note(
                "is no decision group that its Placement defines",
                "add a stage to the Addon's `clusters.rollout`",
            );
        }
        found
    };
    let first: Vec<_> = mandatory.iter().filter_map(position).collect();
    let rest = (0..groups.len()).filter(|index| by_group && !first.contains(index));
    first.iter().copied().chain(rest).filter_map(|index| stage(&groups[index])).collect()
}

fn stage(group: &Field) -> Option<Value> {
    let clusters = group.get("groupClusterSelector");
    if clusters.as_ref().is_some_and(|it| !placement::beyond_labels(it).is_empty()) {
        group.note("selects by more than labels, and becomes no stage", "label its clusters, and add a stage");
        return None;
    }
    let mut stage = json!({"selector": clusters.as_ref().map(placement::labels).unwrap_or_default()});
    if let Some(name) = group.text_at("groupName") {
        stage["name"] = name.into();
    }
    Some(stage)
}

/// Zero is each amount's way to ask for its default.
fn amount(field: Field) -> Option<Value> {
    let text = field.text().filter(|text| !matches!(&**text, "" | "0" | "0%"))?;
    Some(text.parse::<u64>().map_or(text.into(), Value::from))
}

fn duration(field: Field) -> Option<Value> {
    field.text().filter(|text| !matches!(&**text, "" | "None" | "0" | "0s")).map(Value::from)
}
