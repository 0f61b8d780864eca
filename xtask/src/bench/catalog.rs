//! Resolving many add-ons against a large catalog, beside rendering a few small charts.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use fitout_sandbox::{Silent, Tool, Toolbox};
use serde_json::{Value, json};

use super::figure::Figure;
use super::figure::Target::{AtMost, Under};
use super::figure::Unit::{Megabytes, Seconds, Times};
use crate::binary::Binary;
use crate::documents;
use crate::measure::{self, Finished};

const ADDONS: usize = 1000;
const VERSIONS: usize = 10;
const CHARTS: usize = 10;

pub(super) struct Trial {
    charts: Finished,
    resolving: Finished,
    tenfold: Finished,
}

impl Trial {
    pub(super) fn run(binary: &Binary) -> Result<Self> {
        Ok(Self {
            charts: render_charts(binary)?,
            resolving: resolve(binary, ADDONS)?,
            tenfold: resolve(binary, 10 * ADDONS)?,
        })
    }
}

pub(super) fn figures(trials: &[Trial]) -> Vec<Figure> {
    let of = |name, unit, target, sample: &dyn Fn(&Trial) -> Option<f64>| {
        Figure::new(name, unit, target, trials.iter().filter_map(sample).collect())
    };
    let time = |process: &Finished| process.time.as_secs_f64();
    vec![
        of("Ten small charts: time", Seconds, None, &|t| Some(time(&t.charts))),
        of("Resolving: time", Seconds, None, &|t| Some(time(&t.resolving))),
        of("Resolving: over ten charts", Times, Some(Under(1.0)), &|t| Some(time(&t.resolving) / time(&t.charts))),
        of("Resolving: peak memory", Megabytes, None, &|t| t.resolving.peak_megabytes),
        of("Ten times the input: time", Times, Some(AtMost(12.0)), &|t| Some(time(&t.tenfold) / time(&t.resolving))),
        of("Ten times the input: memory", Times, Some(AtMost(12.0)), &|t| {
            Some(t.tenfold.peak_megabytes? / t.resolving.peak_megabytes?)
        }),
    ]
}

fn fitout(binary: &Binary, folder: &Path, arguments: &[&str]) -> Result<Finished> {
    let helm = tokio::runtime::Runtime::new()?.block_on(Toolbox::from_env()?.locate(Tool::Helm, &Silent))?;
    let mut command = Command::new(binary.path());
    command.args(arguments).args(["--kube-version", "1.34"]).current_dir(folder).env_clear();
    measure::run(command.env("PATH", helm.parent().context("Helm has no folder")?).env("HOME", folder.join(".home")))
}

fn render_charts(binary: &Binary) -> Result<Finished> {
    let folder = tempfile::tempdir()?;
    let mut addons = Vec::new();
    for name in (0..CHARTS).map(|index| format!("chart-{index}")) {
        super::workload::write_chart(&folder.path().join(&name), &name, "1s")?;
        addons.push(documents::addon(
            &name,
            json!({"source": {"chart": {"path": name}}, "values": {"setting": "first"}}),
        ));
    }
    documents::write(&folder.path().join("addons.yaml"), addons)?;
    fitout(binary, folder.path(), &["render", "addons.yaml"])
}

/// From the files to a written lock file. Each add-on's versions are in a file of their own.
fn resolve(binary: &Binary, addons: usize) -> Result<Finished> {
    let folder = tempfile::tempdir()?;
    fs_err::create_dir(folder.path().join("catalog"))?;
    for index in 0..addons {
        documents::write(
            &folder.path().join(format!("catalog/{index}.yaml")),
            (0..VERSIONS).map(|minor| entry(index, minor)),
        )?;
    }
    let requests = [json!(null), json!("latest"), json!(">=1.2"), json!("<1.7")];
    let addon = |index: usize| {
        let name = format!("addon-{index}");
        documents::addon(
            &name,
            json!({"source": {"catalog": {"name": name, "version": requests[index % requests.len()]}}}),
        )
    };
    documents::write(&folder.path().join("addons.yaml"), (0..addons).map(addon))?;
    let finished = fitout(binary, folder.path(), &["lock", ".", "-o", "json"])?;
    let pinned = serde_json::from_str::<Value>(&finished.stdout)?["addons"].as_object().map_or(0, |pins| pins.len());
    ensure!(pinned == addons, "{pinned} of {addons} add-ons were pinned");
    Ok(finished)
}

/// Each version needs two other add-ons, neither much older nor much newer than itself. The newest fits no cluster.
fn entry(index: usize, minor: usize) -> Value {
    let range = format!(">=1.{} <1.{}", minor.saturating_sub(3), minor + 3);
    let others = [index / 2, index / 3].into_iter().filter(|other| *other != index);
    let spec = json!({
        "name": format!("addon-{index}"),
        "version": format!("1.{minor}.0"),
        "source": {"manifests": {"inline": format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: v{minor}}}}}")}},
        "requires": others.map(|other| json!({"name": format!("addon-{other}"), "version": range})).collect::<Vec<_>>(),
        "compatibilities": [{"clusterVersion": if minor + 1 == VERSIONS { ">=1.40" } else { ">=1.30" }, "default": minor == 7}],
    });
    documents::document("AddonVersion", &format!("addon-{index}-1.{minor}.0"), spec)
}
