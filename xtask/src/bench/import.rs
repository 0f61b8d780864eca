//! Importing ten times as many of Konvoy's records.

use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::figure::Figure;
use super::figure::Target::AtMost;
use super::figure::Unit::{Seconds, Times};
use crate::binary::Binary;
use crate::{documents, measure};

const RECORDS: usize = 100;
/// An import takes milliseconds, which one stall would multiply.
const REPEATS: usize = 5;

pub(super) struct Trial {
    seconds: f64,
    tenfold: f64,
}

impl Trial {
    pub(super) fn run(binary: &Binary) -> Result<Self> {
        Ok(Self { seconds: import(binary, RECORDS)?, tenfold: import(binary, 10 * RECORDS)? })
    }
}

pub(super) fn figures(trials: &[Trial]) -> Vec<Figure> {
    let of = |name, unit, target, sample: fn(&Trial) -> f64| {
        Figure::new(name, unit, target, trials.iter().map(sample).collect())
    };
    vec![
        of("Importing 100 records: time", Seconds, None, |t| t.seconds),
        of("Importing 1,000 records: time", Seconds, None, |t| t.tenfold),
        of("Importing 1,000 records: over 100", Times, Some(AtMost(12.0)), |t| t.tenfold / t.seconds),
    ]
}

/// The median time in seconds, from one file a record to the documents on standard output.
fn import(binary: &Binary, records: usize) -> Result<f64> {
    let folder = tempfile::tempdir()?;
    for index in 0..records {
        documents::write(&folder.path().join(format!("addon-{index}.yaml")), [record(index)])?;
    }
    let mut times = Vec::new();
    for _ in 0..REPEATS {
        let mut command = Command::new(binary.path());
        command.args(["import", "konvoy", ".", "--provider", "aws"]).current_dir(folder.path());
        let finished = measure::run(command.env_clear().env("HOME", folder.path().join(".home")))?;
        let written = finished.stdout.lines().filter(|line| *line == "kind: Addon").count();
        ensure!(written == records, "{written} of {records} records were imported");
        times.push(finished.time);
    }
    times.sort();
    Ok(times[REPEATS / 2].as_secs_f64())
}

/// It requires one add-on by name and one by two labels, of which all records share the first.
fn record(index: usize) -> Value {
    let label = |key| format!("kubeaddons.mesosphere.io/{key}");
    let labels = |index| json!({label("generation"): "v1", label("name"): format!("addon-{index}")});
    let requires = [json!({label("name"): format!("addon-{}", index / 2)}), labels(index / 3)];
    let requires: Vec<_> = requires.iter().filter(|_| index > 0).map(|it| json!({"matchLabels": it})).collect();
    let values: String = (0..30).map(|key| format!("part{key}:\n  replicas: {key}\n  image: app:{index}\n")).collect();
    json!({
        "apiVersion": "kubeaddons.mesosphere.io/v1beta2",
        "kind": "Addon",
        "metadata": {
            "name": format!("addon-{index}"),
            "labels": labels(index),
            "annotations": {"catalog.kubeaddons.mesosphere.io/addon-revision": "1.0.0-1"},
        },
        "spec": {
            "kubernetes": {"minSupportedVersion": "v1.19.0"},
            "requires": requires,
            "cloudProvider": [{"name": "aws", "enabled": true, "values": "zone: a"}, {"name": "gcp", "enabled": false}],
            "chartReference": {"chart": "app", "repo": "https://charts.example.com", "version": "1.0.0", "values": values},
        },
    })
}
