//! Running a kubeconfig's credential plugin.
//!
//! kube can do this, but runs it three times for each client, and again for every request in the last
//! minute of a token's life.

use std::io::{ErrorKind, IsTerminal};
use std::process::Stdio;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;
use tokio::process::Command;

use super::ClusterError;

#[derive(Deserialize)]
struct ExecCredential {
    status: Credential,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Credential {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<Timestamp>,
}

/// Replaces the user's plugin, if any, by the credential that it gives. Returns when that expires.
pub(super) async fn log_in(user: &mut AuthInfo) -> Result<Option<Timestamp>, ClusterError> {
    // As in kubectl, a credential that the kubeconfig states comes first.
    let is_stated =
        user.token.is_some() || user.token_file.is_some() || user.password.is_some() || user.auth_provider.is_some();
    let Some(plugin) = user.exec.take().filter(|_| !is_stated) else { return Ok(None) };
    let credential = run(&plugin).await.map_err(ClusterError::Unauthenticated)?;
    user.token = credential.token.filter(|token| !token.is_empty()).map(Into::into);
    match credential.client_certificate_data.zip(credential.client_key_data).filter(|(pem, _)| !pem.is_empty()) {
        Some((certificate, key)) => {
            user.client_certificate_data = Some(STANDARD.encode(certificate));
            user.client_key_data = Some(STANDARD.encode(key).into());
        }
        None if user.token.is_some() => {}
        None => {
            let problem = "the credential plugin gave neither a token nor a certificate with its key";
            return Err(ClusterError::Unauthenticated(problem.to_owned()));
        }
    }
    Ok(credential.expiration_timestamp)
}

async fn run(plugin: &ExecConfig) -> Result<Credential, String> {
    let program = plugin.command.as_deref().ok_or("the kubeconfig's `exec` names no command")?;
    let has_terminal = std::io::stdin().is_terminal();
    let interactive = match plugin.interactive_mode {
        Some(ExecInteractiveMode::Never) => false,
        Some(ExecInteractiveMode::Always) if !has_terminal => {
            return Err(format!("the credential plugin {program} needs a terminal"));
        }
        _ => has_terminal,
    };
    let mut info =
        json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": {"interactive": interactive}});
    if plugin.provide_cluster_info {
        info["spec"]["cluster"] = json!(plugin.cluster);
    }
    let mut command = Command::new(program);
    command
        .args(plugin.args.iter().flatten())
        .envs(plugin.env.iter().flatten().filter_map(|variable| variable.get("name").zip(variable.get("value"))))
        .env("KUBERNETES_EXEC_INFO", info.to_string())
        // Piped input holds the Addon documents. Prompts, such as a device code, come on stderr.
        .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
        .stdout(Stdio::piped())
        .stderr(Stdio::inherit())
        .kill_on_drop(true);
    let output = async { command.spawn()?.wait_with_output().await }.await.map_err(|error| {
        let hint = plugin.install_hint.as_deref().filter(|_| error.kind() == ErrorKind::NotFound);
        format!("cannot run the credential plugin {program}: {error}. {}", hint.unwrap_or_default()).trim().to_owned()
    })?;
    if !output.status.success() {
        return Err(format!("the credential plugin {program} ended with {}", output.status));
    }
    // The parser's message could quote the credential.
    let printed = serde_json::from_slice::<ExecCredential>(&output.stdout);
    printed.map(|it| it.status).map_err(|_| format!("the credential plugin {program} printed no ExecCredential"))
}
