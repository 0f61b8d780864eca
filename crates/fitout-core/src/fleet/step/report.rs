//! A rollout's state in words and counts.

use super::{Hindrance, Standing, Step};
use crate::fleet::StageStatus;
use crate::words;

const NAMED: usize = 5;

impl Step<'_, '_> {
    pub(super) fn describe_wait(&self, stage: usize, busy: &[usize], standings: &[Standing]) -> String {
        let within =
            if self.stages().is_empty() { String::new() } else { format!("stage {}: ", self.stage_name(stage)) };
        let soak_end = |&index: &usize| if let Standing::Soaking(end) = standings[index] { Some(end) } else { None };
        match busy.iter().map(soak_end).collect::<Option<Vec<_>>>().and_then(|ends| ends.into_iter().max()) {
            Some(end) => format!("{within}soaking on {} until {end:.0}", self.names(busy)),
            None => format!("{within}waiting for {}", self.names(busy)),
        }
    }

    pub(super) fn describe_hold(&self, failed: &[usize], hindered: &[usize]) -> String {
        let mut causes = Vec::new();
        if !failed.is_empty() {
            causes.push(format!("it failed on {}", self.names(failed)));
        }
        if !hindered.is_empty() {
            causes.push(format!("{} cannot take it", self.names(hindered)));
        }
        let budget = self.rollout.map(|_| format!(", where `maxFailures` allows {}", self.budget()));
        causes.join(" and ") + &budget.unwrap_or_default()
    }

    pub(super) fn describe_rollback(&self, failed: &[usize]) -> String {
        let cause =
            if failed.is_empty() { String::new() } else { format!("it failed on {}, and ", self.names(failed)) };
        format!("{cause}the clusters were given their last good revision again")
    }

    pub(super) fn describe_remainder(&self, standings: &[Standing]) -> String {
        let left: Vec<_> = (0..standings.len()).filter(|&index| standings[index] != Standing::Done).collect();
        if left.is_empty() { String::new() } else { format!("it has not reached {}", self.names(&left)) }
    }

    pub(super) fn stage_statuses(&self, standings: &[Standing]) -> Vec<StageStatus> {
        let mut stages = self.by_stage();
        stages.pop_if(|rest| rest.is_empty());
        let status = |(stage, own): (usize, Vec<usize>)| {
            let mut status = StageStatus { name: self.stage_name(stage), ..StageStatus::default() };
            for index in own {
                *match standings[index] {
                    Standing::Pending => &mut status.pending,
                    Standing::Underway(_) => &mut status.underway,
                    Standing::Soaking(_) => &mut status.soaking,
                    Standing::Done => &mut status.done,
                    Standing::Failed | Standing::Lapsed => &mut status.failed,
                    Standing::Hindered => &mut status.hindered,
                } += 1;
            }
            status
        };
        stages.into_iter().enumerate().map(status).collect()
    }

    fn names(&self, indexes: &[usize]) -> String {
        let name = |&index: &usize| match &self.members[index] {
            member if member.hindrance == Some(Hindrance::Unreachable) => format!("{} (unreachable)", member.cluster),
            member if member.hindrance == Some(Hindrance::Suspended) => format!("{} (suspended)", member.cluster),
            member => member.cluster.to_owned(),
        };
        words::first(NAMED, indexes.iter().map(name))
    }

    fn stage_name(&self, stage: usize) -> String {
        match self.stages() {
            [] => "all".to_owned(),
            stages => {
                stages.get(stage).map_or("rest".to_owned(), |it| it.name.clone().unwrap_or((stage + 1).to_string()))
            }
        }
    }
}
