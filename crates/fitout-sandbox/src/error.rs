use std::{io, path::PathBuf, process::ExitStatus, time::Duration};

use crate::Tool;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a tool or a sandbox is not to be had.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("cannot find the user's cache folder; set FITOUT_CACHE_DIR")]
    NoCacheDir,

    #[error(
        "{tool} is not installed, and Fitout downloads it for Linux on x86-64 only; \
         put it on PATH or in the folder that KUBEBUILDER_ASSETS names"
    )]
    UnsupportedPlatform { tool: Tool },

    #[error("{tool} is not installed, and --offline forbids downloading it; run `fitout pull` or `fitout tools fetch`")]
    Offline { tool: Tool },

    #[error("cannot download {package}; check the network, or put {tool} on PATH")]
    Download { tool: Tool, package: String, source: reqwest::Error },

    #[error("{package} has SHA-256 {actual}, not the pinned {expected}; the download was discarded")]
    Checksum { package: String, expected: String, actual: String },

    #[error("cannot unpack {package}")]
    Unpack { package: String, source: io::Error },

    #[error("cannot start {program} through /bin/sh")]
    Spawn { program: &'static str, source: io::Error },

    #[error("{program} stopped ({status}); its log ends with:\n{log}")]
    Exited { program: &'static str, status: ExitStatus, log: String },

    #[error("{program} was not ready within {}s; its log ends with:\n{log}", .limit.as_secs())]
    NotReady { program: &'static str, limit: Duration, log: String },

    #[error("found no free port on 127.0.0.1 for the sandbox")]
    NoFreePort,

    #[error("cannot make the sandbox's certificates")]
    Certificates(#[from] rcgen::Error),

    #[error("a request to the sandbox's API server failed")]
    Api(#[source] Box<kube::Error>),

    #[error("this sandbox was started without an audit log")]
    AuditOff,

    #[error("cannot read the sandbox's audit log")]
    AuditLog(#[source] serde_json::Error),

    #[error("the kept sandbox did not start: {message}")]
    Daemon { message: String },

    #[error("another process still holds {} after {}s", .path.display(), .limit.as_secs())]
    Locked { path: PathBuf, limit: Duration },

    /// Errors from `fs_err` name the operation and the path.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        Self::Api(Box::new(error))
    }
}
