//! What can go wrong, whose fault it is, and what to do about it.

use std::io;
use std::sync::Arc;

use reqwest::StatusCode;

use crate::limits::{self, MIB};
use crate::location::Bounds;

pub(crate) type Result<T, E = FetchError> = std::result::Result<T, E>;

/// Why a source could not be fetched. The message includes the cause, and holds no secret.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct FetchError(Arc<Problem>);

/// Every URL in here has been through [`crate::redact`].
#[derive(Debug, thiserror::Error)]
pub(crate) enum Problem {
    #[error("{path} does not exist")]
    Missing { path: String, suggestion: Option<String> },
    #[error("cannot read {path}: {cause}")]
    Unreadable { path: String, cause: io::Error },
    #[error("{path} leads out of the {bounds}")]
    OutOfBounds { path: String, bounds: Bounds },
    #[error("{url} is on this machine, which a downloaded file or an Addon on a hub may not name")]
    LocalRepository { url: String },
    #[error("{url} has a link-local address, which a hub does not fetch from")]
    LinkLocal { url: String },
    #[error("{url} answered with a redirect, which git does not follow here")]
    Redirected { url: String },
    #[error("{kustomization} has Kustomize download {address}, which a hub does not allow")]
    BaseOnHub { kustomization: String, address: String },
    #[error("{path} builds the settings of a Kustomize plugin, which a hub cannot check beforehand")]
    BuiltPlugin { path: String },
    #[error("{what} holds more than the limit of {} files and folders", limits::FILES)]
    TooManyFiles { what: String },
    #[error("{artifact} is not a valid catalog: {reason}")]
    InvalidArtifact { artifact: String, reason: String },
    #[error("{what} is larger than the limit of {} MiB", limit / MIB)]
    TooLarge { what: String, limit: u64 },
    #[error("{path} holds no manifests")]
    NoManifests { path: String },
    #[error("{path} is not a folder with a kustomization.yaml")]
    NotAKustomization { path: String },
    #[error("{path} is not a chart: it has no Chart.yaml")]
    NotAChart { path: String },
    #[error("{chart} is not a valid chart: {reason}")]
    InvalidChart { chart: String, reason: String },
    #[error("the lock file of {chart} is out of date: {reason}")]
    StaleLock { chart: String, reason: String },
    #[error("dependency `{name}` of {chart}: {cause}")]
    Dependency { chart: String, name: String, cause: FetchError },
    #[error("Helm knows no repository named `{alias}`")]
    UnknownAlias { alias: String, suggestion: Option<String> },
    #[error("`{value}` is not {expected}")]
    Malformed { value: String, expected: &'static str },
    #[error("{url} is not a chart repository: {reason}")]
    NotARepository { url: String, reason: String },
    #[error("{repository} has no chart `{name}`")]
    NoSuchChart { repository: String, name: String, suggestion: Option<String> },
    #[error("{repository} has no version of `{name}` that matches `{version}`")]
    NoSuchVersion { repository: String, name: String, version: String, nearest: Vec<String> },
    #[error("{url} has no branch, tag or commit `{reference}`")]
    NoSuchRef { url: String, reference: String, suggestion: Option<String> },
    #[error("{artifact} was not found")]
    NoSuchTag { artifact: String, advice: String },
    #[error("{url} has the SHA-256 checksum {actual}, not {expected}")]
    Checksum { url: String, expected: String, actual: String },
    #[error("{url} was not found")]
    NotFound { url: String },
    #[error("`caBundle` holds no valid PEM certificate")]
    CaBundle,

    #[error("{what} is not in the cache, and this run is offline")]
    NotPulled { what: String },
    #[error("{kustomization} has Kustomize download {address}, and this run is offline")]
    RemoteBase { kustomization: String, address: String },
    #[error("{url} refused access: {reason}")]
    Refused { url: String, reason: String, advice: String },
    #[error("{url} answered {status}")]
    Status { url: String, status: StatusCode },
    #[error("cannot download {url}: {reason}")]
    Network { url: String, reason: String },
    #[error("no trusted connection to {url}: {reason}")]
    Certificate { url: String, reason: String },
    #[error("unexpected answer from {url}: {reason}")]
    Protocol { url: String, reason: String },
    #[error("cannot use {what}: {reason}")]
    Settings { what: String, reason: String },
    #[error("cannot run `{program}`: {cause}")]
    Program { program: String, cause: io::Error },
    #[error("cannot write to the download cache: {0}")]
    Cache(io::Error),
}

impl From<Problem> for FetchError {
    fn from(problem: Problem) -> Self {
        Self(Arc::new(problem))
    }
}

impl FetchError {
    pub(crate) fn problem(&self) -> &Problem {
        &self.0
    }

    /// The next step for the user, where there is one.
    pub fn hint(&self) -> Option<String> {
        let hint = match self.problem() {
            Problem::Dependency { cause, .. } => return cause.hint(),
            Problem::Missing { suggestion: Some(suggestion), .. }
            | Problem::UnknownAlias { suggestion: Some(suggestion), .. }
            | Problem::NoSuchChart { suggestion: Some(suggestion), .. }
            | Problem::NoSuchRef { suggestion: Some(suggestion), .. } => suggestion,
            Problem::NoSuchVersion { nearest, .. } if !nearest.is_empty() => {
                return Some(format!("the nearest versions are {}", nearest.join(", ")));
            }
            Problem::Refused { advice, .. } | Problem::NoSuchTag { advice, .. } => advice,
            Problem::Missing { .. } => {
                "a path starts at the file that holds it or, with `git`, at the repository's top"
            }
            Problem::OutOfBounds { bounds, .. } => {
                return Some(format!("paths and symbolic links must stay inside the {bounds}"));
            }
            Problem::LocalRepository { .. } => "name the repository by its https:// or ssh:// URL",
            Problem::LinkLocal { .. } => "clouds give machines their identity there; serve it from another address",
            Problem::Redirected { .. } => "write the URL that it leads to, which may end in `.git`",
            Problem::BaseOnHub { .. } => "`kustomize localize` copies it into your folder",
            Problem::BuiltPlugin { .. } => "under `generators`, `transformers` and `validators`, name files only",
            Problem::InvalidArtifact { .. } => "push its files, without links, by `oras push` or `flux push artifact`",
            Problem::NotPulled { .. } => {
                "run `fitout pull` on these files where there is a network, and bring its cache here"
            }
            Problem::RemoteBase { .. } => {
                "`fitout pull` cannot keep what Kustomize downloads; `kustomize localize` copies it into your folder"
            }
            Problem::NoManifests { .. } => "only .yaml, .yml and .json files that are not hidden are read",
            Problem::NotAKustomization { .. } => "name the folder; for plain YAML files, use `manifests`",
            Problem::NotAChart { .. } => "name the folder that holds Chart.yaml, or a packaged chart",
            Problem::StaleLock { .. } => "run `helm dependency update` in the chart's folder",
            Problem::UnknownAlias { .. } => "add it with `helm repo add`, or write its URL in Chart.yaml",
            Problem::NotARepository { .. } => "use the URL that `helm repo add` takes, or `oci://` for a registry",
            Problem::Checksum { .. } => "the file is not the one that was published; find out why before trusting it",
            Problem::CaBundle => "give the text itself, from `-----BEGIN CERTIFICATE-----` on, not a file name",
            Problem::Certificate { .. } => "if a private authority signed the server's certificate, set `caBundle`",
            Problem::Network { .. } => "check the address, the network, and HTTPS_PROXY and NO_PROXY",
            Problem::Program { .. } => "install it, or add its folder to PATH",
            _ => return None,
        };
        Some(hint.to_owned())
    }

    /// Whether the source itself is wrong, as against trouble with a network, a login or this machine.
    pub fn is_invalid_input(&self) -> bool {
        match self.problem() {
            Problem::Dependency { cause, .. } => cause.is_invalid_input(),
            Problem::Missing { .. }
            | Problem::Unreadable { .. }
            | Problem::OutOfBounds { .. }
            | Problem::LocalRepository { .. }
            | Problem::LinkLocal { .. }
            | Problem::Redirected { .. }
            | Problem::BaseOnHub { .. }
            | Problem::BuiltPlugin { .. }
            | Problem::TooManyFiles { .. }
            | Problem::InvalidArtifact { .. }
            | Problem::RemoteBase { .. }
            | Problem::TooLarge { .. }
            | Problem::NoManifests { .. }
            | Problem::NotAKustomization { .. }
            | Problem::NotAChart { .. }
            | Problem::InvalidChart { .. }
            | Problem::StaleLock { .. }
            | Problem::UnknownAlias { .. }
            | Problem::Malformed { .. }
            | Problem::NotARepository { .. }
            | Problem::NoSuchChart { .. }
            | Problem::NoSuchVersion { .. }
            | Problem::NoSuchRef { .. }
            | Problem::NoSuchTag { .. }
            | Problem::Checksum { .. }
            | Problem::NotFound { .. }
            | Problem::CaBundle => true,
            Problem::NotPulled { .. }
            | Problem::Refused { .. }
            | Problem::Status { .. }
            | Problem::Network { .. }
            | Problem::Certificate { .. }
            | Problem::Protocol { .. }
            | Problem::Settings { .. }
            | Problem::Program { .. }
            | Problem::Cache(_) => false,
        }
    }
}
