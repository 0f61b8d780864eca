//! Fetching every source, so that a later run needs no network.

use fitout_core::addon::AddonName;
use fitout_core::diagnostic::Diagnostic;
use fitout_core::sops::Encrypted;
use fitout_core::version::Version;
use fitout_sources::{Content, Fetched};
use futures::{FutureExt, StreamExt};

use crate::error::Error;
use crate::load::{Input, Loaded, Stored, ValuesLayer};
use crate::render::{Program, Workshop};

const CONCURRENT_FETCHES: usize = 8;

pub struct Pulled {
    pub name: AddonName,
    pub version: Option<Version>,
    pub digest: String,
    /// What rendering it takes.
    pub programs: Vec<Program>,
}

/// One result for each input.
pub(crate) async fn fetch_each<'a>(
    workshop: &Workshop,
    inputs: impl IntoIterator<Item = &'a Input>,
) -> Vec<Result<Fetched, Error>> {
    let fetches: Vec<_> = inputs.into_iter().map(|input| input.fetch(workshop).boxed()).collect();
    futures::stream::iter(fetches).buffered(CONCURRENT_FETCHES).collect().await
}

pub async fn pull(workshop: &Workshop, loaded: &Loaded) -> Result<Vec<Pulled>, Error> {
    let (mut pulled, mut invalid, mut unavailable) = (Vec::new(), loaded.problems.clone(), Vec::<Diagnostic>::new());
    for (input, result) in loaded.inputs.iter().zip(fetch_each(workshop, &loaded.inputs).await) {
        match result {
            Ok(fetched) => pulled.push(describe(workshop, input, fetched)),
            Err(Error::Invalid(problems)) => invalid.extend(problems),
            Err(Error::Unavailable(problems)) => unavailable.extend(problems),
            Err(other) => return Err(other),
        }
    }
    match (invalid.is_empty(), unavailable.is_empty()) {
        (true, true) => Ok(pulled),
        (true, false) => Err(Error::Unavailable(unavailable)),
        (false, _) => Err(Error::Invalid([invalid, unavailable].concat())),
    }
}

fn describe(workshop: &Workshop, input: &Input, fetched: Fetched) -> Pulled {
    let addon = &input.declared.addon;
    for base in &fetched.remote_bases {
        workshop.events.note(Some(addon.name()), format!("cannot be built offline: Kustomize itself downloads {base}"));
    }
    let (program, version, has_encrypted_source) = match &fetched.content {
        Content::Chart(chart) => (Some(Program::Helm), chart.version.parse().ok(), false),
        Content::Kustomize { .. } => (Some(Program::Kustomize), None, false),
        Content::Component(_) => (None, None, false),
        Content::Manifests(files) => {
            (None, None, files.iter().any(|it| Encrypted::recognise(&it.name, &it.bytes).is_some()))
        }
    };
    let is_encrypted = has_encrypted_source
        || input.values.iter().any(|layer| matches!(layer, ValuesLayer::User(Stored::Encrypted(_))))
        || input.patches.iter().any(|patch| matches!(patch, Stored::Encrypted(_)));
    Pulled {
        name: addon.name().clone(),
        version: addon.spec.version.clone().or(version),
        digest: format!("sha256:{}", fetched.digest),
        programs: program.into_iter().chain(is_encrypted.then_some(Program::Sops)).collect(),
    }
}
