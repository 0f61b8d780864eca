//! An add-on's revisions, and how two of them differ.

use fitout_core::addon::AddonName;
use fitout_core::diagnostic::Diagnostic;
use fitout_core::diff::{self, ObjectDiff};
use fitout_core::record::Revision;
use fitout_core::removal::not_installed;

use crate::error::Error;
use crate::session::Session;

/// Oldest first.
pub async fn history(session: &Session, name: &AddonName) -> Result<Vec<Revision>, Error> {
    let mut states = session.records.states().await?;
    states.remove(name).map(|state| state.history).ok_or_else(|| not_installed(name, states.keys()).into())
}

/// From the first of the revisions to the second. It reads their Secrets.
pub async fn compare(session: &Session, name: &AddonName, numbers: [u32; 2]) -> Result<Vec<ObjectDiff>, Error> {
    let history = history(session, name).await?;
    let read = async |number| {
        let lack = || Diagnostic::new(format!("{name} has no revision {number} on record"));
        let revision = history.iter().find(|revision| revision.number == number).ok_or_else(lack)?;
        Ok::<_, Error>(session.records.snapshot(name, revision).await?.ok_or_else(lack)?.rendering)
    };
    let (before, after) = tokio::try_join!(read(numbers[0]), read(numbers[1]))?;
    let compared = tokio::task::spawn_blocking(move || diff::between(&before, &after)).await;
    Ok(compared.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())))
}
