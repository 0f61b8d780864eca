//! The API server's own account of what its clients asked for.

use std::{io, path::Path};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use crate::{
    Error, Result,
    credentials::{CONTROLLER_MANAGER_USER, SIMULATOR_USER},
};

const POLICY_FILE: &str = "audit-policy.json";
const LOG_FILE: &str = "audit.log";

/// One completed request. A watch counts as completed when it ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AuditEvent {
    /// The Kubernetes verb, such as `list` or `patch`.
    pub verb: String,
    /// The impersonated user if there is one, or else the one who logged in.
    pub user: String,
    pub user_agent: String,
    /// Path and query.
    pub uri: String,
    /// The verb is one that changes things. Dry runs and refused requests count too.
    pub is_write: bool,
    pub is_dry_run: bool,
    /// The HTTP status of the response.
    pub code: u16,
    /// A cause arrives before its effect, though it may be completed, and so logged, after it.
    pub received_at: Timestamp,
}

pub(crate) fn write_policy(folder: &Path) -> io::Result<()> {
    let policy = json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived", "ResponseStarted"],
        "rules": [
            {"level": "None", "users": ["system:apiserver", CONTROLLER_MANAGER_USER, SIMULATOR_USER]},
            // A deletion may ask for a dry run in its body.
            {"level": "Request", "verbs": ["delete", "deletecollection"]},
            {"level": "Metadata"},
        ],
    });
    fs_err::write(folder.join(POLICY_FILE), policy.to_string())
}

pub(crate) fn arguments() -> [String; 3] {
    [
        format!("--audit-policy-file={POLICY_FILE}"),
        format!("--audit-log-path={LOG_FILE}"),
        // In megabytes. Rotation would hide earlier events.
        "--audit-log-maxsize=1000000".into(),
    ]
}

pub(crate) fn read(folder: &Path) -> Result<Vec<AuditEvent>> {
    if !folder.join(POLICY_FILE).exists() {
        return Err(Error::AuditOff);
    }
    let log = match fs_err::read(folder.join(LOG_FILE)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        log => log?,
    };
    log.split_inclusive(|&byte| byte == b'\n')
        // The last line may be half written.
        .filter(|line| line.ends_with(b"\n"))
        .map(|line| serde_json::from_slice::<Entry>(line).map(AuditEvent::from).map_err(Error::AuditLog))
        .collect()
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    verb: String,
    #[serde(rename = "requestURI")]
    request_uri: String,
    user: User,
    impersonated_user: Option<User>,
    user_agent: String,
    request_object: DeleteOptions,
    response_status: Status,
    request_received_timestamp: Timestamp,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct User {
    username: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DeleteOptions {
    dry_run: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    code: u16,
}

impl From<Entry> for AuditEvent {
    fn from(entry: Entry) -> Self {
        let query = entry.request_uri.split_once('?').map_or("", |(_, query)| query);
        Self {
            is_write: matches!(entry.verb.as_str(), "create" | "update" | "patch" | "delete" | "deletecollection"),
            is_dry_run: query.split('&').any(|pair| pair == "dryRun=All") || !entry.request_object.dry_run.is_empty(),
            received_at: entry.request_received_timestamp,
            verb: entry.verb,
            user: entry.impersonated_user.unwrap_or(entry.user).username,
            user_agent: entry.user_agent,
            uri: entry.request_uri,
            code: entry.response_status.code,
        }
    }
}
