//! The secret values of Helm releases, which no document may hold.

use clap::Args;
use fitout_core::import::Imported;
use fitout_core::import::release::{Converted, Outcome, Withheld};
use fitout_engine::Error;

use crate::app::App;
use crate::output::{printable, say};

#[derive(Args)]
pub(super) struct Secrets {
    /// Copy secret values from each running Helm release to a new Secret beside it, which the add-on reads
    #[arg(long)]
    pub(super) create_secrets: bool,
}

impl Secrets {
    pub(super) async fn settle(&self, app: &App, outcome: Outcome) -> anyhow::Result<Imported> {
        let Converted { mut imported, withheld } = outcome.map_err(Error::Invalid)?;
        if !self.create_secrets || withheld.is_empty() {
            imported.notes.extend(withheld.iter().map(Withheld::note));
            imported.notes.sort();
            return Ok(imported);
        }
        fitout_engine::create_secrets(&*app.session().await?, &withheld).await?;
        for it in &withheld {
            say(&printable(&format!("The Secret {}/{} holds {}.", it.namespace, it.secret, it.listed())));
        }
        Ok(imported)
    }
}
