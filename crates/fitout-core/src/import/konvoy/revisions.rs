//! Picking the newest of the records that a repository keeps for each add-on.

use std::collections::BTreeMap;

use crate::diagnostic::Diagnostic;
use crate::import::{Import, Record};
use crate::version::Version;
use crate::words::counted;

const REVISION: &str = "catalog.kubeaddons.mesosphere.io/addon-revision";

/// The fields are in order of precedence.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    version: Option<Version>,
    /// The `8` of `1.0.3-8`, which is no pre-release.
    counter: u64,
    /// The `8` of `dex-8.yaml`. Some records were edited without a new revision.
    file: u64,
}

impl Rank {
    fn of(record: &Record) -> Self {
        let (revision, file) = (revision(record).unwrap_or_default(), record.place().file);
        let (version, counter) = numbered(&revision);
        Self { version: version.parse().ok(), counter, file: numbered(file.rsplit_once('.').map_or("", |it| it.0)).1 }
    }
}

fn revision(record: &Record) -> Option<String> {
    record.annotation(REVISION)?.text()
}

fn numbered(text: &str) -> (&str, u64) {
    text.rsplit_once('-').and_then(|(stem, number)| Some((stem, number.parse().ok()?))).unwrap_or((text, 0))
}

/// One record of each name. The others are taken, with a note.
pub(super) fn newest<'a>(import: &Import, records: &[&'a Record]) -> Vec<&'a Record> {
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for record in records {
        if let Some(name) = record.name() {
            by_name.entry(name).or_default().push((Rank::of(record), *record));
        }
    }
    let pick = |(name, mut all): (String, Vec<(Rank, &'a Record)>)| {
        all.sort_by(|a, b| a.0.cmp(&b.0));
        let (rank, newest) = all.pop()?;
        all.iter().for_each(|(_, older)| older.take());
        match all.last() {
            Some((other, twin)) if *other == rank => {
                let message = format!("`{name}` is also at {}, and neither has a newer revision", twin.place());
                import.error(Diagnostic::new(message).at(newest.place()).hint("give only one of them"));
            }
            Some(_) => {
                let others = counted(all.len(), "older record");
                let message = format!("this is the newest revision of `{name}`, and it replaces {others}");
                let hint = "to import another, leave the newer files out";
                import.note(Diagnostic::new(message).at(newest.place()).hint(hint));
            }
            None => {}
        }
        Some(newest)
    };
    by_name.into_iter().filter_map(pick).collect()
}
