//! Running git for a hub's tenant, with none of the machine's settings, keys or passwords.

use std::ffi::OsString;
use std::io::{self, Write};
use std::net::IpAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use url::Url;

use super::request::Request;
use crate::error::{FetchError, Problem, Result};
use crate::logins::{Logins, Tenant, tenant};
use crate::{address, http};

pub(super) const PROTOCOLS: [&str; 3] = ["https", "http", "ssh"];

/// ssh finds its home in the password file, so each file that it would read there is named here. With `-i`, it
/// would fall back on the machine's keys. The paths start at the work tree.
const SSH: &str = "ssh -F /dev/null -o IdentityFile=../identity -o IdentitiesOnly=yes -o IdentityAgent=none \
    -o UserKnownHostsFile=../known_hosts -o GlobalKnownHostsFile=/dev/null -o StrictHostKeyChecking=yes \
    -o UpdateHostKeys=no -o PreferredAuthentications=publickey -o BatchMode=yes";

type Variables = Vec<(String, OsString)>;

/// The variables that give git the tenant's login. Its keys are written to `home`, which holds the work tree.
pub(super) async fn environment(logins: &Logins, tenant: &Tenant, request: &Request, home: &Path) -> Result<Variables> {
    let fixed = [("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_ATTR_NOSYSTEM", "1"), ("GIT_CONFIG_GLOBAL", "/dev/null")];
    let mut variables: Variables = fixed.map(|(name, value)| (name.into(), value.into())).into();
    // Without one, curl would look for the machine's `.netrc`.
    variables.push(("HOME".into(), home.into()));
    let Some(url) = http::parse_url(&request.url).ok() else {
        let host = ssh_host(&request.url).ok_or_else(|| malformed(request))?;
        let ssh = tenant.ssh.as_ref().ok_or_else(|| Problem::Refused {
            url: request.shown.clone(),
            reason: "SSH needs the keys `identity` and `known_hosts`".to_owned(),
            advice: tenant::ADVICE.to_owned(),
        })?;
        addresses(host, request).await?;
        write_private(&home.join("identity"), &ssh.key)?;
        write_private(&home.join("known_hosts"), &ssh.known_hosts)?;
        variables.push(("GIT_SSH_COMMAND".into(), SSH.into()));
        return Ok(variables);
    };

    // A redirect could lead anywhere, and would take the login along.
    let mut settings = vec![("http.followRedirects", "false".to_owned())];
    settings.extend(checked_addresses(logins, &url, request).await?.map(|entry| ("http.curloptResolve", entry)));
    settings.extend(tenant.authorization(&url)?.map(|login| ("http.extraHeader", login.header())));
    if let Some(pem) = tenant.identity(&url) {
        write_private(&home.join("client.pem"), pem)?;
        variables.push(("GIT_SSL_CERT".into(), home.join("client.pem").into()));
    }
    // Unlike arguments, these are hidden from other users.
    variables.push(("GIT_CONFIG_COUNT".into(), settings.len().to_string().into()));
    for (index, (key, value)) in settings.into_iter().enumerate() {
        variables.push((format!("GIT_CONFIG_KEY_{index}"), key.into()));
        variables.push((format!("GIT_CONFIG_VALUE_{index}"), value.into()));
    }
    Ok(variables)
}

/// Holds curl to the addresses that were judged.
async fn checked_addresses(logins: &Logins, url: &Url, request: &Request) -> Result<Option<String>> {
    let (host, port) = (url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
    if !written_host(&request.url).is_some_and(|written| written.eq_ignore_ascii_case(host)) {
        return Err(malformed(request));
    }
    let found = match addresses(host, request).await {
        // Perhaps only the proxy knows the name.
        Err(error) if matches!(error.problem(), Problem::Network { .. }) && logins.has_proxy() => return Ok(None),
        found => found?,
    };
    let written = |address: &IpAddr| if address.is_ipv6() { format!("[{address}]") } else { address.to_string() };
    let list = found.iter().map(written).collect::<Vec<_>>().join(",");
    Ok(url.domain().map(|name| format!("{name}:{port}:{list}")))
}

async fn addresses(host: &str, request: &Request) -> Result<Vec<IpAddr>> {
    let url = request.shown.clone();
    match address::resolve(host).await {
        Ok(found) => Ok(found.iter().map(|socket| socket.ip()).collect()),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Err(Problem::LinkLocal { url }.into()),
        Err(error) => Err(Problem::Network { url, reason: error.to_string() }.into()),
    }
}

fn ssh_host(url: &str) -> Option<&str> {
    // Git decodes an ssh:// URL before it splits it, and takes a bracket after any `@` for the host.
    let is_plain =
        !url.contains('%') && url.rsplit_once(']').is_none_or(|(before, _)| before.matches('/').count() <= 2);
    let host = written_host(url).filter(|_| is_plain && (url.starts_with("ssh://") || !url.contains("://")))?;
    (host.starts_with('[') || !url.contains('[')).then_some(host)
}

/// The host of a URL or of `user@host:path`, if it is written so plainly that every program reads the same.
fn written_host(url: &str) -> Option<&str> {
    let authority = match url.split_once("://") {
        Some((_, rest)) => rest.split('/').next()?,
        None => &url[..=url.find("]:").or_else(|| url.find(':'))?],
    };
    let (user, place) = authority.split_once('@').unwrap_or(("", authority));
    let (host, port) =
        place.split_at(place.find(']').map(|end| end + 1).or_else(|| place.find(':')).unwrap_or(place.len()));
    let is_name = !host.is_empty() && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
    let is_port = port.bytes().all(|byte| byte == b':' || byte.is_ascii_digit());
    let is_host = is_name || host.starts_with('[') && url::Host::parse(host).is_ok();
    (is_host && is_port && !user.contains(['\\', '?', '#', '['])).then_some(host)
}

fn malformed(request: &Request) -> FetchError {
    let expected = "a git repository that a hub fetches: a plain https://, http:// or ssh:// URL, or `host:path`";
    Problem::Malformed { value: request.shown.clone(), expected }.into()
}

fn write_private(path: &Path, text: &str) -> Result<()> {
    let file = std::fs::File::options().write(true).create_new(true).mode(0o600).open(path);
    Ok(file.and_then(|mut file| writeln!(file, "{text}")).map_err(Problem::Cache)?)
}
