//! The logins that the user already has for Helm, Docker and Git.

mod helm;
mod registry;
pub(crate) mod tenant;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use tokio::process::Command;

pub(crate) use self::helm::HelmRepository;
pub(crate) use self::registry::RegistryLogin;
pub(crate) use self::tenant::Tenant;
use crate::error::{FetchError, Problem, Result};

/// The environment in which logins and proxies are looked up, and in which `git` and credential
/// helpers run. No file is read until a download needs it.
#[derive(Clone)]
pub struct Logins {
    variables: BTreeMap<OsString, OsString>,
    tenant: Option<Arc<Tenant>>,
}

impl Logins {
    /// The user's own.
    pub fn from_env() -> Self {
        Self::from_vars(std::env::vars_os())
    }

    /// Uses these variables and no others. Without `HOME`, no login is found unless a variable
    /// such as `HELM_REPOSITORY_CONFIG` names it.
    pub fn from_vars(variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>) -> Self {
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        Self { variables, tenant: None }
    }

    pub(crate) fn has_proxy(&self) -> bool {
        let names = ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"];
        names.iter().any(|name| self.variable(name).or_else(|| self.variable(&name.to_lowercase())).is_some())
    }

    /// What to tell somebody who was refused: `usual`, unless that is a hub's tenant.
    pub(crate) fn advice(&self, usual: impl Into<String>) -> String {
        if self.tenant.is_some() { tenant::ADVICE.to_owned() } else { usual.into() }
    }

    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        self.variable(name)?.to_str()
    }

    pub(crate) fn path(&self, name: &str) -> Option<PathBuf> {
        self.variable(name).map(PathBuf::from)
    }

    /// `program` in this environment. It is killed if its fetch is abandoned.
    pub(crate) fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.variables).kill_on_drop(true);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn variable(&self, name: &str) -> Option<&OsStr> {
        self.variables.get(OsStr::new(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
    }

    /// The file that `variable` names, or else `name` in Helm's configuration folder.
    fn helm_file(&self, variable: &str, name: &str) -> Option<PathBuf> {
        let default = if cfg!(target_os = "macos") { "Library/Preferences" } else { ".config" };
        let configuration = || self.path("XDG_CONFIG_HOME").or_else(|| Some(self.path("HOME")?.join(default)));
        let folder = || self.path("HELM_CONFIG_HOME").or_else(|| Some(configuration()?.join("helm")));
        self.path(variable).or_else(|| Some(folder()?.join(name)))
    }
}

/// `None` if the file is absent or blank, as it is before the first login.
async fn read(file: &Path) -> Result<Option<Vec<u8>>> {
    match tokio::fs::read(file).await {
        Ok(bytes) => Ok(Some(bytes).filter(|bytes| !bytes.trim_ascii().is_empty())),
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        Err(error) => Err(unusable(file, error)),
    }
}

/// Gives the line alone, because a parser's message may quote a password.
fn malformed(file: &Path, line: u64) -> FetchError {
    unusable(file, format!("line {line} is not valid"))
}

fn unusable(file: &Path, reason: impl ToString) -> FetchError {
    Problem::Settings { what: file.display().to_string(), reason: reason.to_string() }.into()
}
