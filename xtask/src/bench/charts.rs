//! The corpus's upstream charts, through Fitout and through Helmfile.

use anyhow::Result;
use serde_json::{Value, json};

use super::figure::Figure;
use super::figure::Target::{AtLeast, Zero};
use super::figure::Unit::{Count, Megabytes, Seconds, Times};
use super::helmfile::{Helmfile, Synced};
use crate::binary::Binary;
use crate::corpus::entries::Entry;
use crate::documents;
use crate::rig::{Observed, Rig};

pub(super) struct Trial {
    install: Observed,
    unchanged: Observed,
    helmfile: Synced,
}

impl Trial {
    pub(super) fn run(binary: &Binary, entries: &[Entry], helmfile: &Helmfile) -> Result<Self> {
        let rig = Rig::start()?;
        let addons =
            entries.iter().map(|entry| entry.document_in(&rig.path("manifests"))).collect::<Result<Vec<_>>>()?;
        documents::write(&rig.path("addons.yaml"), addons.clone())?;
        let (install, unchanged) =
            (rig.fitout(binary, &["apply", "addons.yaml"])?, rig.fitout(binary, &["apply", "addons.yaml"])?);
        drop(rig);
        let release = |(entry, addon): (&Entry, &Value)| {
            let providers = entries.iter().filter(|other| other.name != entry.name && entry.uses_crd_of(other));
            json!({
                // It does not wait, since a sandbox runs no operator. So it has less to do than Fitout.
                "name": entry.name,
                "namespace": entry.namespace,
                "chart": addon["spec"]["source"]["chart"]["path"],
                "values": [addon["spec"]["values"]],
                "needs": providers.map(|it| format!("{}/{}", it.namespace, it.name)).collect::<Vec<_>>(),
            })
        };
        let releases: Vec<_> = entries.iter().zip(&addons).map(release).collect();
        Ok(Self { install, unchanged, helmfile: helmfile.sync(|_| Ok(releases.clone()), |_| Ok(()))? })
    }
}

pub(super) fn figures(trials: &[Trial]) -> Vec<Figure> {
    let of = Figure::over(trials);
    vec![
        of("Charts: install", Seconds, None, &|t| Some(t.install.seconds())),
        of("Charts: install, Helm runs", Count, None, &|t| Some(t.install.helm_runs as f64)),
        of("Charts: install, peak memory", Megabytes, None, &|t| t.install.process.peak_megabytes),
        of("Charts: install, faster than Helmfile", Times, Some(AtLeast(2.0)), &|t| {
            Some(t.helmfile.install.seconds() / t.install.seconds())
        }),
        of("Charts: unchanged", Seconds, None, &|t| Some(t.unchanged.seconds())),
        of("Charts: unchanged, writes", Count, Some(Zero), &|t| Some(t.unchanged.writes.len() as f64)),
        of("Charts: unchanged, faster than Helmfile", Times, Some(AtLeast(20.0)), &|t| {
            Some(t.helmfile.unchanged.seconds() / t.unchanged.seconds())
        }),
        of("Charts: Helmfile's best concurrency", Count, None, &|t| Some(t.helmfile.concurrency as f64)),
        of("Charts: Helmfile install", Seconds, None, &|t| Some(t.helmfile.install.seconds())),
        of("Charts: Helmfile unchanged", Seconds, None, &|t| Some(t.helmfile.unchanged.seconds())),
    ]
}
