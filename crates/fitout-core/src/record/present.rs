//! What a record says, in the light of its objects as they are now.

use super::{State, Status};
use crate::issue::{Issue, IssueCode};

impl State {
    /// `found` is what is wrong now, `healthy` names the objects that are well, and `is_running` says whether a run holds the lock.
    pub fn bring_up_to_date(&mut self, mut found: Vec<Issue>, healthy: &[String], is_running: bool) {
        let is_complete = self.is_complete();
        match self.status {
            Status::Active | Status::Degraded => {
                let is_undone =
                    |issue: &&mut Issue| self.status == Status::Active && issue.code != IssueCode::DependencyNotReady;
                for issue in self.issues.iter_mut().filter(is_undone) {
                    issue.message.insert_str(0, "the last upgrade was rolled back, for ");
                }
                // What the last run said of health is out of date, but not what stopped that run.
                let is_judged = |issue: &Issue| {
                    use IssueCode::*;
                    matches!(
                        issue.code,
                        InsufficientNumberOfReplicas | ResourceNotReady | K8sResourceNotFound | HostUnreachable
                    )
                };
                let is_repair_failed = self.status == Status::Degraded && {
                    self.issues.retain(|issue| !is_judged(issue));
                    !self.issues.is_empty()
                };
                self.status = if found.is_empty() && !is_repair_failed { Status::Active } else { Status::Degraded };
                self.issues.extend(found);
            }
            Status::Creating | Status::Updating | Status::Deleting => {
                if !is_running {
                    let hint = "repeat the command: it goes on where that run stopped".to_owned();
                    self.issues
                        .push(Issue::new(IssueCode::Interrupted, "the run that worked on it has stopped").hint(hint));
                }
                self.issues.extend(found);
            }
            Status::CreateFailed | Status::UpdateFailed => {
                let is_about_health = |issue: &Issue| {
                    matches!(issue.code, IssueCode::InsufficientNumberOfReplicas | IssueCode::ResourceNotReady)
                };
                for issue in self.issues.iter_mut().filter(|issue| is_about_health(issue)) {
                    if let Some(now) = found.iter().position(|now| now.resources == issue.resources) {
                        *issue = found.remove(now);
                    } else if let Some(object) = issue.resources.iter().find(|object| healthy.contains(object)) {
                        issue.message = format!("{object} was not healthy in time, and is now");
                        issue.hint = Some("`fitout apply` finishes the job".to_owned());
                    }
                }
                self.issues.extend(found.into_iter().filter(|_| is_complete));
            }
            Status::Waiting | Status::DeleteFailed => {}
        }
    }
}
