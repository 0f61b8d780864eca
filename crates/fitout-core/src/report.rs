//! How a run went for each add-on.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::addon::AddonName;
use crate::issue::Issue;
use crate::record::Timing;
use crate::version::Version;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub addons: Vec<AddonReport>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AddonReport {
    pub name: AddonName,
    pub version: Option<Version>,
    pub revision: Option<u32>,
    pub result: Ending,
    /// Counted from the start of the run.
    pub started_millis: u64,
    pub ended_millis: u64,
    /// The add-on that it waited for last.
    pub after: Option<AddonName>,
    #[serde(flatten)]
    pub tally: Tally,
    pub issues: Vec<Issue>,
    /// As it is on record.
    #[serde(skip)]
    pub timing: Option<Timing>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Ending {
    Installed,
    Adopted,
    Upgraded,
    RolledBack,
    Repaired,
    Unchanged,
    Deleted,
    /// Dropped from management and left running.
    Released,
    Failed,
    Blocked,
}

/// What was done to an add-on's objects.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    pub created: usize,
    pub updated: usize,
    pub deleted: usize,
    /// Objects that only `--purge` would delete.
    pub kept: Vec<String>,
    /// Objects that a sandbox cannot judge.
    pub unchecked: Vec<String>,
    pub notes: Vec<String>,
    /// Whether the revision before was restored, after a failure.
    #[serde(skip)]
    pub is_rolled_back: bool,
}

impl Ending {
    pub fn is_success(self) -> bool {
        !matches!(self, Self::Failed | Self::Blocked)
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Installed => "installed",
            Self::Adopted => "adopted",
            Self::Upgraded => "upgraded",
            Self::RolledBack => "rolled back",
            Self::Repaired => "repaired",
            Self::Unchanged => "unchanged",
            Self::Deleted => "deleted",
            Self::Released => "released",
            Self::Failed => "failed",
            Self::Blocked => "blocked",
        }
    }
}

impl AddonReport {
    pub fn new(name: AddonName, result: Ending) -> Self {
        Self {
            name,
            version: None,
            revision: None,
            result,
            started_millis: 0,
            ended_millis: 0,
            after: None,
            tally: Tally::default(),
            issues: Vec::new(),
            timing: None,
        }
    }

    pub fn took(&self) -> Duration {
        Duration::from_millis(self.ended_millis.saturating_sub(self.started_millis))
    }
}

impl Report {
    pub fn is_success(&self) -> bool {
        self.addons.iter().all(|addon| addon.result.is_success())
    }

    /// "7 installed, 1 failed"
    pub fn totals(&self) -> String {
        let mut totals: BTreeMap<Ending, usize> = BTreeMap::new();
        self.addons.iter().for_each(|addon| *totals.entry(addon.result).or_default() += 1);
        let totals: Vec<_> = totals.iter().map(|(ending, count)| format!("{count} {}", ending.word())).collect();
        if totals.is_empty() { "nothing to do".to_owned() } else { totals.join(", ") }
    }

    /// The chain of add-ons that decided how long the run took, first to last.
    pub fn critical_path(&self) -> Vec<&AddonReport> {
        let by_name: BTreeMap<_, _> = self.addons.iter().map(|addon| (&addon.name, addon)).collect();
        let worked = self.addons.iter().filter(|addon| !matches!(addon.result, Ending::Blocked | Ending::Unchanged));
        let last = worked.max_by_key(|addon| addon.ended_millis);
        let chain = std::iter::successors(last, |addon| by_name.get(addon.after.as_ref()?).copied());
        let mut path: Vec<_> = chain.take(self.addons.len()).collect();
        path.reverse();
        path
    }
}

pub fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
