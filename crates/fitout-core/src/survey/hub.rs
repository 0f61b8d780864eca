//! What a hub says of its Addons and Clusters.

use crate::fleet::{AddonStatus, ClusterStatus, Condition, Phase};
use crate::issue::IssueCode;
use crate::record::Status;
use crate::selector::Labels;

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub labels: Labels,
    /// Its name in the kubeconfigs of those who work on it.
    pub context: Option<String>,
    pub status: ClusterStatus,
    pub is_suspended: bool,
}

/// What the hub says of an Addon.
#[derive(Clone, Debug, PartialEq)]
pub struct Standing {
    pub name: String,
    pub stack: Option<String>,
    pub status: AddonStatus,
    /// Whether `status` is about the spec as it is now.
    pub is_current: bool,
    pub is_paused: bool,
    pub is_leaving: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outlook {
    Ready,
    Underway,
    Stalled,
}

impl Member {
    /// Why the hub cannot work on it.
    pub fn trouble(&self) -> Option<&str> {
        match Condition::ready(&self.status.conditions) {
            _ if self.is_suspended => None,
            None => Some("no hub has looked at it yet"),
            Some(ready) => (!ready.holds()).then_some(&ready.message),
        }
    }
}

impl Standing {
    pub fn outlook(&self) -> Outlook {
        let holds = |kind: &str| self.status.conditions.iter().any(|it| it.r#type == kind && it.holds());
        match () {
            () if self.is_current && holds("Stalled") => Outlook::Stalled,
            () if self.is_current && holds("Ready") && !self.is_leaving => Outlook::Ready,
            () => Outlook::Underway,
        }
    }

    pub fn is_blocked(&self) -> bool {
        let is_waiting = self.is_current && self.status.status == Some(Status::Waiting);
        is_waiting && self.status.issues.iter().any(|it| it.issue.code == IssueCode::DependencyNotReady)
    }

    pub fn message(&self) -> &str {
        let ready = Condition::ready(&self.status.conditions).filter(|_| self.is_current);
        ready.map_or("the hub has not looked at it yet", |ready| &ready.message)
    }

    /// The phase of an earlier generation says nothing of this one.
    pub fn phase(&self) -> Phase {
        if self.is_current { self.status.rollout.phase } else { Phase::Progressing }
    }

    pub fn rollout_message(&self) -> &str {
        // A rollout that cannot even begin has nothing to say for itself.
        let is_stuck = self.status.rollout.phase == Phase::Complete && !self.status.issues.is_empty();
        if self.is_current && !is_stuck { &self.status.rollout.message } else { self.message() }
    }

    /// What moves its rollout on.
    pub fn rollout_hint(&self) -> String {
        let name = &self.name;
        match self.phase() {
            Phase::Paused if self.is_paused => format!("`fitout rollout resume {name}` lets it go on"),
            Phase::Paused => {
                format!("push a fix, or run `fitout rollout undo {name}` or `fitout rollout resume {name}`")
            }
            Phase::RolledBack => format!("push a fix, or try it again with `fitout rollout resume {name}`"),
            Phase::Progressing | Phase::Complete => format!("`fitout rollout status {name} --watch` follows it"),
        }
    }
}
