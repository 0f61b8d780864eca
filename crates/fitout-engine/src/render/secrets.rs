//! The secret values that go into one rendering, and decrypting files with the real `sops`.

use std::collections::BTreeSet;
use std::sync::{Arc, PoisonError};

use fitout_core::addon::AddonName;
use fitout_core::diagnostic::{Diagnostic, Place};
use fitout_core::redact::Redactor;
use fitout_core::sops::Encrypted;
use tokio::sync::OnceCell;

use super::{Program, RenderError, Workshop};
use crate::load::Stored;
use crate::prepare::Set;

pub(super) type Decryption = OnceCell<Result<Arc<[u8]>, RenderError>>;

/// Whether `sops` checks that a file is as it was when it was encrypted. Each value is checked anyway.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Integrity {
    WholeFile,
    /// For an object that Kustomize has rewritten.
    Values,
}

/// Every secret passes through here on its way in, so none can reach a message unmasked.
pub(super) struct Secrets<'a> {
    pub workshop: &'a Workshop,
    pub values: BTreeSet<String>,
    /// From `valuesFrom`, whether secret or not.
    pub borrowed: BTreeSet<String>,
}

impl Secrets<'_> {
    pub(super) fn add(&mut self, secrets: BTreeSet<String>) {
        self.workshop.events.conceal(|redactor| secrets.iter().for_each(|secret| redactor.learn(secret)));
        self.values.extend(secrets);
    }

    /// On a hub, messages go to people who may not read the cluster.
    pub(super) fn borrow(&mut self, values: BTreeSet<String>) {
        match self.workshop.tenancy {
            Some(_) => self.workshop.events.conceal(|redactor| values.iter().for_each(|value| redactor.learn(value))),
            None => self.workshop.events.keep_private(&values),
        }
        self.borrowed.extend(values);
    }

    pub(super) async fn decrypt(&mut self, file: &Encrypted, integrity: Integrity) -> Result<Arc<[u8]>, RenderError> {
        if self.workshop.tenancy.is_some() {
            let problem = Diagnostic::new("a hub does not decrypt files").at(Place::file(file.file.clone()));
            return Err(problem.hint("send local files with `fitout push`, which does, or use `valuesFrom`").into());
        }
        let slot = {
            let mut decryptions = self.workshop.decryptions.lock().unwrap_or_else(PoisonError::into_inner);
            decryptions.entry(file.text.clone()).or_default().clone()
        };
        let plain = slot.get_or_init(|| run_sops(self.workshop, file, integrity)).await.clone()?;
        self.add(file.secrets(&plain));
        Ok(plain)
    }

    /// What a file holds. `read` is given its name and plain text if it was encrypted.
    pub(super) async fn open<T: Clone>(
        &mut self,
        stored: &Stored<T>,
        read: impl FnOnce(&str, &[u8]) -> Result<T, Diagnostic>,
    ) -> Result<T, RenderError> {
        match stored {
            Stored::Plain(content) => Ok(content.clone()),
            Stored::Encrypted(file) => Ok(read(&file.file, &self.decrypt(file, Integrity::WholeFile).await?)?),
        }
    }
}

/// Both texts go through pipes, so the plain one is never on a disk.
async fn run_sops(workshop: &Workshop, file: &Encrypted, integrity: Integrity) -> Result<Arc<[u8]>, RenderError> {
    let mut command = workshop.command(Program::Sops).await?;
    command.args(["--decrypt", "--input-type", file.format(), "--output-type", file.format()]);
    command.args((integrity == Integrity::Values).then_some("--ignore-mac")).arg("/dev/stdin");
    let stderr = match workshop.run(command, &file.text).await? {
        Ok(plain) => return Ok(plain.into()),
        Err(stderr) => stderr,
    };
    let advice = "Recovery failed because";
    let words = stderr.split(advice).next().unwrap_or_default().split_whitespace().filter(|word| *word != "|");
    let problem = Diagnostic::new(format!("sops cannot decrypt the file: {}", words.collect::<Vec<_>>().join(" ")))
        .at(Place::file(file.file.clone()));
    Err(match stderr.contains("data key") {
        true => RenderError::Unavailable(problem.hint("give sops one of its keys, as with SOPS_AGE_KEY_FILE")),
        false => problem.hint("restore the file, and change it only with `sops edit`").into(),
    })
}

impl Set {
    /// What masks the add-on's objects, if values from Secrets or encrypted files went into them.
    pub fn redactor(&self, addon: &AddonName) -> Option<Redactor> {
        let secrets = &self.addons.get(addon)?.candidate.snapshot.rendering.secrets;
        let mut redactor = Redactor::default();
        secrets.iter().for_each(|secret| redactor.learn(secret));
        (!secrets.is_empty()).then_some(redactor)
    }
}
