//! Runs the real `git`, with the user's logins but none of the settings that change a checkout.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use tempfile::TempDir;
use tokio::process::Command;

use super::request::{PROTOCOLS, Request};
use super::tenant;
use crate::error::{FetchError, Problem, Result};
use crate::logins::Logins;
use crate::tasks::blocking;
use crate::{Network, http, limits, redact, run_bounded};

const SETTINGS: [&str; 9] = [
    "core.hooksPath=/dev/null",
    "core.attributesFile=/dev/null",
    "core.autocrlf=false",
    "core.eol=lf",
    "core.fsmonitor=false",
    "fetch.recurseSubmodules=false",
    "submodule.recurse=false",
    "gc.auto=0",
    "maintenance.auto=false",
];

/// Set when we run inside a git hook, where they would point git at the user's repository.
const REPOSITORY_VARIABLES: [&str; 7] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
];

const PASSING: &[&str] =
    &["error: 5", "error: 429", "http 5", "http 429", "connection reset", "early eof", "unexpected disconnect"];
const REFUSED: &[&str] =
    &["authentication failed", "could not read username", "could not read password", "permission denied", "error: 403"];
const ABSENT: &[&str] = &["does not appear to be a git repository", "' not found"];

/// An empty repository in a scratch folder, for one request.
pub(super) struct Git {
    logins: Arc<Logins>,
    scratch: TempDir,
    url: String,
    shown: String,
    ca_file: Option<PathBuf>,
    protocols: &'static [&'static str],
    /// What a tenant's git runs with.
    variables: Vec<(String, OsString)>,
}

pub(super) enum Failure {
    /// Git ran, and gave this reason, already redacted.
    Exited {
        url: String,
        reason: String,
    },
    Other(FetchError),
}

impl Git {
    pub(super) async fn init(
        logins: &Arc<Logins>,
        scratch: TempDir,
        request: &Request,
        network: Network,
    ) -> Result<Self> {
        let mut git = Self {
            logins: logins.clone(),
            scratch,
            url: request.url.clone(),
            shown: request.shown.clone(),
            ca_file: None,
            // The user's `insteadOf` can turn a folder into a URL.
            protocols: if network == Network::Offline { &["file"] } else { &PROTOCOLS },
            variables: Vec::new(),
        };
        let mut ca_bundle = request.ca_bundle.clone();
        if let Some(tenant) = logins.tenant() {
            git.variables = tenant::environment(logins, tenant, request, git.scratch.path()).await?;
            (git.protocols, ca_bundle) = (&tenant::PROTOCOLS, tenant.trusting(ca_bundle));
        }
        fs_err::create_dir(git.work_tree()).map_err(Problem::Cache)?;
        if let Some(bundle) = ca_bundle {
            http::certificates(bundle.as_bytes()).ok_or(Problem::CaBundle)?;
            let (file, own) = (git.scratch.path().join("ca.pem"), logins.path("GIT_SSL_CAINFO"));
            git.ca_file = Some(file.clone());
            blocking(move || fs_err::write(file, with_usual_authorities(bundle, own))).await.map_err(Problem::Cache)?;
        }
        git.run(&["init", "--quiet", "--template="]).await?;
        Ok(git)
    }

    pub(super) fn work_tree(&self) -> PathBuf {
        self.scratch.path().join("files")
    }

    /// Returns what git printed.
    pub(super) async fn run(&self, arguments: &[&str]) -> Result<String, Failure> {
        for pause in limits::BACKOFF {
            match self.run_once(arguments).await {
                Err(failure) if failure.mentions(PASSING) => tokio::time::sleep(pause).await,
                outcome => return outcome,
            }
        }
        self.run_once(arguments).await
    }

    async fn run_once(&self, arguments: &[&str]) -> Result<String, Failure> {
        let url = self.shown.clone();
        let mut command = self.command();
        command.args(arguments);
        let run = async {
            if self.logins.tenant().is_some() { run_bounded(&mut command, &[]).await } else { command.output().await }
        };
        let Ok(output) = tokio::time::timeout(limits::TRANSFER, run).await else {
            return Err(Failure::Other(Problem::Network { url, reason: "git did not finish in time".into() }.into()));
        };
        let output =
            output.map_err(|cause| Failure::Other(Problem::Program { program: "git".into(), cause }.into()))?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let message = String::from_utf8_lossy(&output.stderr).replace(&self.url, &url).replace("fatal: ", "");
        Err(Failure::Exited { url, reason: redact::text(&message) })
    }

    fn command(&self) -> Command {
        let mut command = self.logins.command("git");
        command.current_dir(self.work_tree()).args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        for variable in REPOSITORY_VARIABLES {
            command.env_remove(variable);
        }
        command
            .env("GIT_DIR", self.scratch.path().join("git"))
            .env("GIT_WORK_TREE", self.work_tree())
            .env("GIT_DEFAULT_HASH", "sha1")
            .env("GIT_ALLOW_PROTOCOL", self.protocols.join(":"))
            .env("GIT_LFS_SKIP_SMUDGE", "1")
            .env("GIT_HTTP_LOW_SPEED_LIMIT", "1")
            .env("GIT_HTTP_LOW_SPEED_TIME", limits::SILENCE.as_secs().to_string())
            // Failures are told apart by their English text.
            .env("LC_ALL", "C")
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("GCM_INTERACTIVE", "never")
            // CI jobs hand over tokens this way. If empty, git tries no other askpass program.
            .env("GIT_ASKPASS", self.logins.path("GIT_ASKPASS").unwrap_or_default())
            // Makes ssh's questions fail, and unlike BatchMode leaves the user's ssh command alone.
            .env("SSH_ASKPASS", "false")
            .env("SSH_ASKPASS_REQUIRE", "force")
            .envs(self.variables.iter().map(|(name, value)| (name, value)))
            .envs(self.ca_file.as_ref().map(|file| ("GIT_SSL_CAINFO", file)));
        command
    }
}

/// Git takes one file of authorities, in place of the system's.
fn with_usual_authorities(bundle: String, own: Option<PathBuf>) -> String {
    let system = || {
        let pem = |der: &[u8]| {
            let lines: Vec<_> = der.chunks(48).map(|line| BASE64_STANDARD.encode(line)).collect();
            format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", lines.join("\n"))
        };
        rustls_native_certs::load_native_certs().certs.iter().map(|certificate| pem(certificate)).collect()
    };
    bundle + "\n" + &own.and_then(|file| std::fs::read_to_string(file).ok()).unwrap_or_else(system)
}

impl Failure {
    /// Whether git's message has one of these lower-case phrases.
    pub(super) fn mentions(&self, phrases: &[&str]) -> bool {
        let Self::Exited { url, reason } = self else { return false };
        let reason = reason.replace(url, "").to_lowercase();
        phrases.iter().any(|phrase| reason.contains(phrase))
    }
}

impl From<Failure> for FetchError {
    fn from(failure: Failure) -> Self {
        let (refused, absent) = (failure.mentions(REFUSED), failure.mentions(ABSENT));
        let (unknown_host, untrusted) = (failure.mentions(&["host key"]), failure.mentions(&["certificate"]));
        let is_redirect = failure.mentions(&["returned error: 30"]);
        let (url, reason) = match failure {
            Failure::Exited { url, reason } => (url, reason),
            Failure::Other(error) => return error,
        };
        if refused || unknown_host {
            let advice = "git may not prompt here: see that `git ls-remote` works for this repository without asking";
            Problem::Refused { url, reason, advice: advice.to_owned() }
        } else if is_redirect {
            Problem::Redirected { url }
        } else if absent {
            Problem::NotFound { url: format!("the git repository {url}") }
        } else if untrusted {
            Problem::Certificate { url, reason }
        } else {
            Problem::Network { url, reason }
        }
        .into()
    }
}
