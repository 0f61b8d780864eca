//! Whether the hub's memory, tasks and descriptors stay flat.

use anyhow::{Context, Result, ensure};

use crate::bench::figure::percentile;
use crate::fleet::Fleet;
use crate::table;

/// Each with how far it may rise beyond a tenth. Connections come and go with the work, and each has a task.
const MEASURES: [(&str, f64); 3] = [("Memory (MB)", 10.0), ("Tasks", 30.0), ("Descriptors", 30.0)];

#[derive(Default)]
pub(super) struct Vitals(Vec<[f64; 3]>);

impl Vitals {
    pub(super) fn take(&mut self, fleet: &Fleet) -> Result<()> {
        let (memory, descriptors) = fleet.megabytes("RssAnon").zip(fleet.descriptors()).context("the hub has ended")?;
        self.0.push([memory, fleet.metric("fitout_tasks")?, descriptors]);
        Ok(())
    }

    /// Compares the medians of the last process's second and last quarter. In the first it warms up.
    pub(super) fn judge(&self) -> Result<()> {
        /// With fewer, the process has not met every kind of fault in each quarter.
        const FEWEST_SAMPLES: usize = 4 * 2 * super::ROUND.len() * 3;
        let quarter = self.0.len().div_ceil(4);
        let median = |samples: &[[f64; 3]], at: usize| percentile(&Vec::from_iter(samples.iter().map(|it| it[at])), 50);
        let (mut rows, mut rising) = (Vec::new(), Vec::new());
        for (at, (name, slack)) in MEASURES.into_iter().enumerate() {
            let early = self.0.get(quarter..2 * quarter).and_then(|samples| median(samples, at));
            let Some((early, late)) = early.zip(median(&self.0[self.0.len() - quarter..], at)) else { continue };
            rows.push([name.to_owned(), format!("{early:.0}"), format!("{late:.0}")]);
            rising.extend((late > 1.1 * early + slack).then_some(name));
        }
        println!();
        table::print(["The hub", "Early", "Late"], &rows);
        if self.0.len() < FEWEST_SAMPLES {
            println!("Skipped the check that these are flat: it takes a run of ten minutes.");
            return Ok(());
        }
        ensure!(rising.is_empty(), "not flat: {}", rising.join(", "));
        Ok(())
    }
}
