//! Helm's `repositories.yaml`, which `helm repo add` writes.

use std::path::PathBuf;

use serde::Deserialize;
use url::Url;

use super::Logins;
use crate::error::Result;
use crate::http::{self, Authorization, Tls};
use crate::yaml;

#[derive(Deserialize)]
struct File {
    repositories: Option<Vec<Option<HelmRepository>>>,
}

/// Helm writes an empty string for what is not set.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct HelmRepository {
    pub(crate) name: String,
    pub(crate) url: String,
    username: Option<String>,
    password: Option<String>,
    #[serde(rename = "caFile")]
    ca_file: Option<String>,
    #[serde(rename = "certFile")]
    cert_file: Option<String>,
    #[serde(rename = "keyFile")]
    key_file: Option<String>,
    insecure_skip_tls_verify: bool,
    pub(crate) pass_credentials_all: bool,
}

impl Logins {
    pub(crate) async fn helm_repositories(&self) -> Result<Vec<HelmRepository>> {
        let Some(path) = self.helm_file("HELM_REPOSITORY_CONFIG", "repositories.yaml") else { return Ok(Vec::new()) };
        let Some(bytes) = super::read(&path).await? else { return Ok(Vec::new()) };
        let file: File = yaml::read(&bytes)
            .map_err(|error| super::malformed(&path, error.location().map_or(1, |location| location.line())))?;
        Ok(file.repositories.into_iter().flatten().flatten().collect())
    }
}

impl HelmRepository {
    pub(crate) fn is_at(&self, url: &Url) -> bool {
        Url::parse(&self.url).is_ok_and(|own| {
            own.origin() == url.origin() && own.path().trim_end_matches('/') == url.path().trim_end_matches('/')
        })
    }

    pub(crate) fn authorization(&self) -> Option<Authorization> {
        match (set(&self.username), set(&self.password)) {
            (Some(user), Some(password)) => Some(Authorization::basic(user, password)),
            _ => http::take_login(&mut Url::parse(&self.url).ok()?),
        }
    }

    pub(crate) fn tls(&self, ca_bundle: Option<&str>) -> Tls {
        let path = |field| set(field).map(PathBuf::from);
        Tls {
            ca_file: path(&self.ca_file),
            identity: path(&self.cert_file).zip(path(&self.key_file)),
            skip_verify: self.insecure_skip_tls_verify,
            ..Tls::trusting(ca_bundle)
        }
    }
}

fn set(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|value| !value.is_empty())
}
