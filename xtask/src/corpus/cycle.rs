//! One set's life on a fresh cluster: installed or adopted, applied again, deleted.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::entries::Entry;
use super::{kubectl, mirror};
use crate::binary::Binary;
use crate::documents;
use crate::rig::{self, Observed, Rig};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Start {
    Empty,
    InstalledByKubectl,
    /// Empty, and with a DeploymentConfig that moves every image.
    Mirrored,
}

#[derive(Default)]
pub(crate) struct Cycle {
    pub steps: Vec<(&'static str, Observed)>,
    pub pods_kept: Option<usize>,
    pub failures: Vec<anyhow::Error>,
}

impl Cycle {
    pub(crate) fn run(binary: &Binary, set: &[&Entry], start: Start) -> Self {
        let mut cycle = Self::default();
        let ending = cycle.go_through(binary, set, start);
        cycle.check(ending);
        cycle
    }

    pub(crate) fn peak_megabytes(&self) -> Option<f64> {
        self.steps.iter().filter_map(|(_, step)| step.process.peak_megabytes).reduce(f64::max)
    }

    /// A failed command ends the cycle. A failed check does not, so that one run shows them all.
    fn go_through(&mut self, binary: &Binary, set: &[&Entry], start: Start) -> Result<()> {
        let rig = Rig::start()?;
        let addons = set.iter().map(|entry| entry.document_in(&rig.path("manifests")));
        let config = (start == Start::Mirrored).then(|| mirror::prepare(&rig));
        documents::write(&rig.path("addons.yaml"), addons.chain(config).collect::<Result<Vec<_>>>()?)?;
        let mut pods = None;
        if start == Start::InstalledByKubectl {
            kubectl::install(&rig, set)?;
            pods = Some(kubectl::running_pods(&rig)?);
        }

        self.step("apply", rig.fitout(binary, &["apply", "addons.yaml"]))?;
        let status = self.step("status", rig.fitout(binary, &["status", "-o", "json"]))?;
        let active = all_active(set, &statuses(status)?);
        self.check(active);
        if start == Start::Mirrored {
            self.check(mirror::check(&rig, binary, set));
        }

        let again = self.step("apply again", rig.fitout(binary, &["apply", "addons.yaml"]))?;
        let silent = wrote_nothing(again);
        self.check(silent);
        if let Some(before) = pods {
            let after = kubectl::running_pods(&rig)?;
            self.pods_kept = Some(before.intersection(&after).count());
            self.check(none_restarted(&before, &after));
        }

        self.step("delete", rig.fitout(binary, &["delete", "--all", "--yes"]))?;
        let left = statuses(&rig.fitout(binary, &["status", "-o", "json"])?)?;
        ensure!(left.is_empty(), "still recorded after `delete --all`: {left:?}");
        Ok(())
    }

    fn step(&mut self, name: &'static str, outcome: Result<Observed>) -> Result<&Observed> {
        let observed = outcome.with_context(|| format!("{name} failed"))?;
        eprintln!("  {name}: {:.1?}", observed.process.time);
        Ok(&self.steps.push_mut((name, observed)).1)
    }

    fn check(&mut self, outcome: Result<()>) {
        self.failures.extend(outcome.err());
    }
}

fn statuses(status: &Observed) -> Result<BTreeMap<String, String>> {
    let printed: Value = serde_json::from_str(&status.process.stdout).context("`status` printed no JSON")?;
    let pair = |addon: &Value| Some((addon["name"].as_str()?.to_owned(), addon["status"].as_str()?.to_owned()));
    let pairs = printed["addons"].as_array().and_then(|addons| addons.iter().map(pair).collect());
    pairs.context("`status` printed no list of add-ons with `name` and `status`")
}

fn all_active(set: &[&Entry], statuses: &BTreeMap<String, String>) -> Result<()> {
    let found = set.iter().map(|entry| (&entry.name, statuses.get(&entry.name).map_or("absent", String::as_str)));
    let others: BTreeMap<_, _> = found.filter(|(_, status)| *status != "Active").collect();
    ensure!(others.is_empty(), "not Active: {others:?}");
    Ok(())
}

fn wrote_nothing(Observed { writes, .. }: &Observed) -> Result<()> {
    ensure!(writes.is_empty(), "the second apply made {} writes:{}", writes.len(), rig::describe(writes));
    Ok(())
}

fn none_restarted(before: &BTreeSet<String>, after: &BTreeSet<String>) -> Result<()> {
    let lost: Vec<_> = before.difference(after).map(String::as_str).collect();
    ensure!(lost.is_empty(), "adoption replaced these pods:\n  {}", lost.join("\n  "));
    Ok(())
}
