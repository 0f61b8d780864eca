//! Konvoy's kubeaddons: `Addon` and `ClusterAddon` records, and the `cluster.yaml` that picks among them.

mod addon;
mod remap;
mod requires;
mod revisions;
mod setup;

use std::str::FromStr;

use self::addon::Draft;
use self::setup::Setup;
use super::{File, Import, Outcome, Record, Tool};
use crate::diagnostic::Diagnostic;
use crate::words::counted;

const GROUP: &str = "kubeaddons.mesosphere.io";
/// Where Konvoy installs by default, and how it ends the name of each release.
const HOME: &str = "kubeaddons";

#[derive(Default)]
pub struct Options {
    /// Whose defaults apply, in place of the one in `cluster.yaml`.
    pub provider: Option<Provider>,
    /// For the charts that name no repository.
    pub default_repo: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Provider(&'static str);

#[derive(Debug, thiserror::Error)]
#[error("write one of {}", Provider::NAMES.join(", "))]
pub struct UnknownProvider;

impl Provider {
    pub const NAMES: [&str; 6] = ["aws", "azure", "docker", "gcp", "none", "vsphere"];
}

impl FromStr for Provider {
    type Err = UnknownProvider;

    fn from_str(text: &str) -> Result<Self, UnknownProvider> {
        Self::NAMES.into_iter().find(|name| name.eq_ignore_ascii_case(text)).map(Self).ok_or(UnknownProvider)
    }
}

pub fn import(files: &[File], options: &Options) -> Outcome {
    let mut import = Import::new(Tool::Konvoy);
    let all = import.read_plain(files)?;
    let records: Vec<_> = all.iter().filter(|it| it.is(GROUP, "Addon") || it.is(GROUP, "ClusterAddon")).collect();
    if records.is_empty() {
        let hint = "beside cluster.yaml, give a checkout of each `configRepository` at its `configVersion`";
        import.lacks("Addon or ClusterAddon record", hint);
    }
    let records = revisions::newest(&import, &records);
    let setup = Setup::read(&all, options);
    if !setup.decides() {
        note_unused_defaults(&import, &records);
    }
    setup.note_missing(&records);
    let mut drafts: Vec<_> = records.iter().filter_map(|record| Draft::read(record, &setup)).collect();
    requires::connect(&mut drafts);
    drafts.into_iter().for_each(|draft| import.add(draft.document));
    import.finish()
}

fn note_unused_defaults(import: &Import, records: &[&Record]) {
    let lists = records.iter().filter_map(|record| record.get("spec.cloudProvider"));
    let lists: Vec<_> = lists.filter(|list| !list.items().is_empty()).collect();
    if let Some(first) = lists.first() {
        let message = format!("the provider defaults of {} are not applied", counted(lists.len(), "record"));
        let hint = "every add-on is enabled; to pick, give cluster.yaml too, or pass --provider";
        import.note(Diagnostic::new(message).at(first.place()).hint(hint));
    }
}
