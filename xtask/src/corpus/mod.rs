//! `cargo xtask corpus`: real add-ons, with no hand-written order.

pub(crate) mod cycle;
pub(crate) mod entries;
mod kubectl;
mod mends;
mod mirror;
pub(crate) mod sets;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use self::cycle::{Cycle, Start};
use crate::binary::{Binary, Profile};
use crate::rig::Observed;
use crate::table;

#[derive(Args)]
pub(crate) struct Corpus {
    /// A folder with corpus.tsv and manifests/<name>.yaml
    folder: PathBuf,
    /// Install the rows of type helm from the charts FOLDER/<name>
    #[arg(long, value_name = "FOLDER")]
    charts: Option<PathBuf>,
    /// Install with kubectl first, and check that Fitout restarts no pod
    #[arg(long, conflicts_with = "charts")]
    adopt: bool,
    /// Install under one DeploymentConfig, and check that no image is left outside its mirror
    #[arg(long, conflicts_with = "adopt")]
    mirror: bool,
    /// Only these add-ons
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    only: Vec<String>,
    /// Use a release build
    #[arg(long)]
    release: bool,
    /// Use this binary and build none
    #[arg(long, value_name = "PATH", conflicts_with = "release")]
    fitout: Option<PathBuf>,
    /// Show Fitout's progress lines after each set
    #[arg(short, long)]
    verbose: bool,
}

impl Corpus {
    pub(crate) fn run(self) -> Result<()> {
        let mut entries = entries::read(&self.folder, self.charts.as_deref())?;
        for name in &self.only {
            ensure!(entries.iter().any(|entry| entry.name == *name), "the corpus has no add-on `{name}`");
        }
        entries.retain(|entry| self.only.is_empty() || self.only.contains(&entry.name));
        ensure!(!entries.is_empty(), "the corpus has no row of type helm");
        let sets = sets::split(&entries)?;
        let profile = if self.release { Profile::Release } else { Profile::Debug };
        let binary = Binary::obtain(self.fitout.as_deref(), profile)?;
        let start = match () {
            () if self.adopt => Start::InstalledByKubectl,
            () if self.mirror => Start::Mirrored,
            () => Start::Empty,
        };

        let (mut rows, mut failed) = (Vec::new(), 0);
        for (set, number) in sets.iter().zip(1..) {
            let names: Vec<_> = set.iter().map(|entry| entry.name.as_str()).collect();
            eprintln!("Set {number} of {}: {}", sets.len(), names.join(", "));
            let cycle = Cycle::run(&binary, set, start);
            self.report(&cycle);
            failed += usize::from(!cycle.failures.is_empty());
            rows.extend(cycle.steps.iter().map(|(name, step)| row(number, set.len(), name, step)));
        }
        table::print(["Set", "Add-ons", "Step", "Time", "Writes", "Helm runs", "Peak memory"], &rows);
        ensure!(failed == 0, "{failed} of {} sets FAILED; the reasons are above", sets.len());
        println!("\nAll {} add-ons passed.", entries.len());
        Ok(())
    }

    fn report(&self, cycle: &Cycle) {
        if self.verbose {
            for (name, step) in &cycle.steps {
                eprintln!("--- {name}\n{}", step.process.stderr);
            }
        }
        if let Some(count) = cycle.pods_kept {
            eprintln!("  {count} pods kept their UID");
        }
        for failure in &cycle.failures {
            eprintln!("  FAILED: {failure:#}");
        }
    }
}

fn row(set: usize, addons: usize, name: &str, step: &Observed) -> [String; 7] {
    [
        set.to_string(),
        addons.to_string(),
        name.to_owned(),
        format!("{:.1} s", step.process.time.as_secs_f64()),
        step.writes.len().to_string(),
        step.helm_runs.to_string(),
        step.process.peak_megabytes.map_or_else(|| "-".into(), |peak| format!("{peak:.0} MB")),
    ]
}
