//! What the hub makes of a status that an agent reports. It does no I/O.

use fitout_core::fleet::{InstallationStatus, Progress};
use fitout_core::issue::{Issue, IssueCode};
use jiff::Timestamp;

use crate::issues;
use crate::worker::{Duty, finished};

const LARGEST: usize = 128 << 10;

/// `before` is what the hub had. `None` where there is nothing to say yet.
pub(super) fn status(
    said: Option<InstallationStatus>,
    mut before: InstallationStatus,
    duty: &Duty,
    is_suspended: bool,
) -> Option<InstallationStatus> {
    let was_away = before.issues.extract_if(.., |it| it.code == IssueCode::ClusterUnreachable).count() > 0;
    let said = bounded(said.or_else(|| was_away.then(|| before.clone()))?);
    // A soak is timed by the hub's clock.
    let is_same = before.progress_towards(said.goal.as_ref()) == Progress::Reached;
    let reached_at = before.reached_at.filter(|_| is_same).unwrap_or_else(Timestamp::now);
    let reached_at = (said.progress == Progress::Reached).then_some(reached_at);
    let seen = Duty { generation: said.observed_generation.min(duty.generation), ..duty.clone() };
    let owned = said.owned || before.owned;
    let status = InstallationStatus { reached_at, owned, conditions: before.conditions, ..said };
    Some(finished(status, &seen, is_suspended || duty.suspend))
}

/// Parts of it reach the Addon's status, which all its clusters share.
fn bounded(mut said: InstallationStatus) -> InstallationStatus {
    said.issues = issues::trimmed(said.issues);
    said.version.take_if(|version| version.to_string().len() > 256);
    if serde_json::to_vec(&said).is_ok_and(|json| json.len() <= LARGEST) {
        return said;
    }
    let issues = vec![Issue::new(IssueCode::InternalFailure, "its agent reports more than a status can hold")];
    let InstallationStatus { observed_generation, goal, progress, status, owned, .. } = said;
    InstallationStatus { observed_generation, goal, progress, status, owned, issues, ..Default::default() }
}

#[cfg(test)]
mod tests {
    use fitout_core::fleet::Goal;

    use super::*;

    #[test]
    fn neither_an_agents_clock_nor_its_length_is_believed() {
        let (addon, goal) = ("web".parse().expect("it is a name"), Some(Goal::Retain));
        let duty = Duty {
            addon,
            uid: "1".into(),
            generation: 2,
            goal: goal.clone(),
            suspend: false,
            take_over: false,
            account: None,
        };
        let reached_at = Some(Timestamp::UNIX_EPOCH);
        let said = InstallationStatus { goal, progress: Progress::Reached, reached_at, ..Default::default() };
        let (started, hear) =
            (Timestamp::now(), |said, before| status(Some(said), before, &duty, false).expect("it has spoken"));
        let first = hear(InstallationStatus { observed_generation: 9, ..said.clone() }, Default::default());
        assert!(first.reached_at >= Some(started) && first.observed_generation == 2);
        assert_eq!(hear(said.clone(), first.clone()).reached_at, first.reached_at);

        let long = "x".repeat(1 << 20);
        let issues = vec![Issue::new(IssueCode::HookFailed, "short").hint(long.clone())];
        assert_eq!(
            hear(InstallationStatus { issues, ..said.clone() }, first.clone()).issues[0].hint,
            Some("x".repeat(1000))
        );
        assert_eq!(hear(InstallationStatus { namespace: Some(long), ..said }, first).namespace, None);
    }
}
