//! How far each Addon's change has spread.

use console::{StyledObject, style};
use fitout_core::fleet::{Phase, StageStatus};
use fitout_core::survey::Standing;
use serde_json::{Value, json};

use super::fleet::issues_of;
use super::titles;
use super::{printable, table};

fn word(phase: Phase) -> StyledObject<String> {
    let word = style(format!("{phase:?}"));
    match phase {
        Phase::Complete => word.green(),
        Phase::Progressing => word.cyan(),
        Phase::Paused => word.yellow(),
        Phase::RolledBack => word.red(),
    }
}

pub(crate) fn one(it: &Standing) -> Value {
    json!({
        "name": it.name,
        "phase": it.phase(),
        "message": it.rollout_message(),
        "paused": it.is_paused,
        "clusters": it.status.clusters,
        "stages": it.status.rollout.stages,
        "issues": it.status.issues,
    })
}

pub(crate) fn json(standings: &[Standing]) -> Value {
    json!({"addons": standings.iter().map(one).collect::<Vec<_>>()})
}

pub(crate) fn text(standings: &[Standing], in_detail: bool) -> String {
    let mut rows = vec![titles(["NAME", "PHASE", "HEALTHY", "UPDATED", "FAILED", "MESSAGE"])];
    rows.extend(standings.iter().map(|it| {
        let counts = it.status.clusters;
        let held = if it.is_paused && it.phase() != Phase::Paused { ", paused" } else { "" };
        vec![
            printable(&it.name),
            format!("{}{held}", word(it.phase())),
            format!("{}/{}", counts.healthy, counts.total),
            format!("{}/{}", counts.updated, counts.total),
            counts.failed.to_string(),
            printable(it.rollout_message()),
        ]
    }));
    let mut text = table(&rows);
    for standing in standings.iter().filter(|it| in_detail && !it.status.rollout.stages.is_empty()) {
        let mut rows = vec![titles(["STAGE", "PENDING", "UNDERWAY", "SOAKING", "DONE", "FAILED", "HINDERED"])];
        for StageStatus { name, pending, underway, soaking, done, failed, hindered } in &standing.status.rollout.stages
        {
            let counts = [pending, underway, soaking, done, failed, hindered].map(ToString::to_string);
            rows.push([printable(name)].into_iter().chain(counts).collect());
        }
        text += &format!("\n{}", table(&rows));
    }
    for standing in standings.iter().filter(|it| in_detail && !it.status.issues.is_empty()) {
        text += &format!("\n{}", issues_of(standing, ""));
    }
    text
}

/// For `why`: a rollout that holds clusters back, and what moves it.
pub(crate) fn hold(standing: &Standing) -> String {
    let name = printable(&standing.name);
    let hint = standing.rollout_hint();
    let (word, message) = (word(standing.phase()), printable(standing.rollout_message()));
    format!("The rollout of {name} is {word}: {message}\n{}", super::hint(&hint, "   "))
}
