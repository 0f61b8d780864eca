//! HTTP chart repositories: an `index.yaml` that points at archives.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;

use flate2::read::MultiGzDecoder;
use reqwest::{StatusCode, header};
use serde::Deserialize;
use url::Url;

use super::{Offer, Wanted};
use crate::error::{FetchError, Problem, Result};
use crate::http::{self, Access, Http, Request};
use crate::logins::{HelmRepository, Logins};
use crate::tasks::{Once, blocking};
use crate::{limits, redact, yaml};

pub(super) struct Repositories {
    http: Arc<Http>,
    logins: Arc<Logins>,
    /// By URL and `caBundle`.
    opened: Once<(Url, Option<String>), Arc<Repository>>,
}

struct Repository {
    url: Url,
    access: Access,
    pass_credentials_all: bool,
    login_advice: String,
    charts: BTreeMap<String, Vec<Release>>,
}

#[derive(Deserialize)]
struct Index {
    entries: BTreeMap<String, Option<Vec<Option<Entry>>>>,
}

/// Helm skips an incomplete entry, so one cannot spoil a whole repository.
#[derive(Deserialize)]
struct Entry {
    version: Option<String>,
    urls: Option<Vec<String>>,
    digest: Option<String>,
}

struct Release {
    version: String,
    url: String,
    digest: Option<String>,
}

impl Repositories {
    pub(super) fn new(http: Arc<Http>, logins: Arc<Logins>) -> Self {
        Self { http, logins, opened: Once::default() }
    }

    pub(super) async fn find(&self, wanted: &Wanted) -> Result<Offer> {
        let key = (wanted.repository.clone(), wanted.ca_bundle.clone());
        let repository = self.opened.get(key, self.open(wanted)).await?;
        let releases = repository.charts.get(&wanted.name);
        let releases = releases.ok_or_else(|| wanted.no_such_chart(repository.charts.keys().map(String::as_str)))?;
        let release = wanted.choose(releases, |release| &release.version)?;

        let url = resolve(&repository.url, &release.url)?;
        let mut access = repository.access.clone();
        if repository.pass_credentials_all {
            access.origins.push(url.origin());
        }
        let login_advice = match access.origins.contains(&url.origin()) {
            true => repository.login_advice.clone(),
            false => self.logins.advice(
                "the chart is on another host, which gets the login only after `helm repo add --pass-credentials`",
            ),
        };
        Ok(Offer { version: release.version.clone(), url, digest: release.digest.clone(), access, login_advice })
    }

    async fn open(&self, wanted: &Wanted) -> Result<Arc<Repository>> {
        let mut url = wanted.repository.clone();
        let known = self.logins.helm_repositories().await?.into_iter().filter(|known| known.is_at(&url));
        // One URL may have been added under several names, not all with a login.
        let known: HelmRepository = known.min_by_key(|known| known.authorization().is_none()).unwrap_or_default();
        let login = self.http.login(&mut url)?.or_else(|| known.authorization());
        let shown = wanted.shown_repository();
        let login_advice = match login {
            Some(_) => {
                format!("the login may have expired: `helm repo add --force-update NAME {shown} --username USER`")
            }
            None => format!("log in with `helm repo add NAME {shown} --username USER`"),
        };
        let login_advice = self.logins.advice(login_advice);
        let access = Access::new(&url, known.tls(wanted.ca_bundle.as_deref()), login);

        let index = resolve(&url, "index.yaml")?;
        let request =
            Request { header: Some((header::ACCEPT_ENCODING, "gzip")), ..Request::get(&index, limits::INDEX) };
        let response = self.http.send(request, &access).await?;
        if response.status == StatusCode::NOT_FOUND {
            return Err(Problem::NotARepository { url: shown, reason: "it has no index.yaml".to_owned() }.into());
        }
        let bytes = response.into_body(&login_advice)?;
        let charts = blocking(move || read_index(bytes, &shown)).await?;
        Ok(Arc::new(Repository { url, access, pass_credentials_all: known.pass_credentials_all, login_advice, charts }))
    }
}

fn read_index(mut bytes: Vec<u8>, repository: &str) -> Result<BTreeMap<String, Vec<Release>>> {
    let invalid = |reason: &dyn ToString| -> FetchError {
        let reason = format!("its index.yaml is not valid: {}", redact::text(&reason.to_string()));
        Problem::NotARepository { url: repository.to_owned(), reason }.into()
    };
    if bytes.starts_with(&[0x1f, 0x8b]) {
        let packed = std::mem::take(&mut bytes);
        let mut reader = MultiGzDecoder::new(packed.as_slice()).take(limits::INDEX + 1);
        if reader.read_to_end(&mut bytes).map_err(|error| invalid(&error))? as u64 > limits::INDEX {
            return Err(Problem::TooLarge { what: format!("the index of {repository}"), limit: limits::INDEX }.into());
        }
    }
    // `helm repo index --json` writes JSON, which is far quicker to read as such.
    let index: Index =
        serde_json::from_slice(&bytes).or_else(|_| yaml::read_streaming(&bytes)).map_err(|error| invalid(&error))?;
    let releases = |entries: Option<Vec<Option<Entry>>>| entries.into_iter().flatten().flatten().filter_map(release);
    Ok(index.entries.into_iter().map(|(name, entries)| (name, releases(entries).collect())).collect())
}

fn release(entry: Entry) -> Option<Release> {
    let digest = entry.digest.map(|digest| digest.trim_start_matches("sha256:").to_lowercase());
    Some(Release {
        version: entry.version?,
        url: entry.urls?.into_iter().next()?,
        digest: digest.filter(|digest| !digest.is_empty()),
    })
}

/// As in Helm, a relative URL keeps the repository's query, which may be its access token.
fn resolve(repository: &Url, reference: &str) -> Result<Url> {
    let invalid = || http::unexpected(repository, format!("its index names `{}`", redact::url(reference)));
    let mut url = repository.join(reference).map_err(|_| invalid())?;
    if !matches!(url.scheme(), "http" | "https" | "oci") {
        return Err(invalid());
    }
    if Url::parse(reference).is_err() && url.origin() == repository.origin() && repository.query().is_some() {
        url.set_query(repository.query());
    }
    Ok(url)
}
