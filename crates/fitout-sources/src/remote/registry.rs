//! Charts in OCI registries: the three read calls of the distribution API, and its token exchange.

use std::sync::Arc;

use http_auth::ChallengeRef;
use reqwest::{StatusCode, header};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::{Url, form_urlencoded};

use super::{Offer, Wanted};
use crate::error::{Problem, Result};
use crate::http::{Access, Authorization, Http, Request, Response, Tls, unexpected};
use crate::logins::{Logins, RegistryLogin};
use crate::tasks::Once;
use crate::{digest, limits};

const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
/// The second is what Helm wrote before 3.7.
const CHART_TYPES: [&str; 2] = ["application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"];

pub(super) struct Registries {
    http: Arc<Http>,
    logins: Arc<Logins>,
    /// By host. A credential helper can be slow, or ask for a fingerprint.
    found_logins: Once<String, Option<RegistryLogin>>,
    /// By the chart's URL and `caBundle`.
    tags: Once<(Url, Option<String>), Arc<[String]>>,
}

/// The calls for one chart, which share a token.
struct Session<'a> {
    registries: &'a Registries,
    wanted: &'a Wanted,
    host: String,
    /// The chart's path in the registry.
    path: String,
    /// `https://<host>/v2/<path>/`
    base: Url,
    access: Access,
}

#[derive(Deserialize)]
struct Manifest {
    #[serde(default)]
    layers: Vec<Layer>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Layer {
    media_type: String,
    digest: String,
}

#[derive(Deserialize)]
struct Tags {
    tags: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Token {
    token: Option<String>,
    access_token: Option<String>,
}

impl Registries {
    pub(super) fn new(http: Arc<Http>, logins: Arc<Logins>) -> Self {
        Self { http, logins, found_logins: Once::default(), tags: Once::default() }
    }

    pub(super) async fn find(&self, wanted: &Wanted) -> Result<Offer> {
        let mut session = Session::new(self, wanted)?;
        // If there is no such tag, the list may have it with a `v`, or else supplies the hint.
        if wanted.is_exact()
            && let Some(offer) = session.offer(&wanted.version).await?
        {
            return Ok(offer);
        }
        let versions = self.tags.get((session.base.clone(), wanted.ca_bundle.clone()), session.versions()).await?;
        let version = wanted.choose(&versions, String::as_str)?;
        let offer = session.offer(version).await?;
        offer.ok_or_else(|| unexpected(&session.base, format!("version {version} is listed, but is not there")))
    }
}

impl<'a> Session<'a> {
    fn new(registries: &'a Registries, wanted: &'a Wanted) -> Result<Self> {
        let repository = &wanted.repository;
        let host = match (repository.host_str().unwrap_or_default(), repository.port()) {
            ("docker.io" | "index.docker.io", None) => "registry-1.docker.io".to_owned(),
            (host, None) => host.to_owned(),
            (host, Some(port)) => format!("{host}:{port}"),
        };
        let path = format!("{}{}", repository.path().trim_start_matches('/'), wanted.name);
        let is_component = |part: &str| {
            part.starts_with(|first: char| first.is_ascii_alphanumeric())
                && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter))
        };
        let base = Url::parse(&format!("https://{host}/v2/{path}/")).ok().filter(|_| path.split('/').all(is_component));
        let base = base.ok_or_else(|| Problem::Malformed {
            value: format!("{host}/{path}"),
            expected: "the name of a chart in a registry",
        })?;
        let access = Access::new(&base, Tls::trusting(wanted.ca_bundle.as_deref()), None);
        Ok(Self { registries, wanted, host, path, base, access })
    }

    async fn offer(&mut self, version: &str) -> Result<Option<Offer>> {
        // A tag cannot hold a `+`.
        let url = self.url(&format!("manifests/{}", version.replace('+', "_")))?;
        let response = self.get(&url, MANIFEST_TYPE).await?;
        if response.status == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let stated = response.headers("docker-content-digest").find_map(sha256).map(str::to_owned);
        let body = response.into_body(&self.login_advice())?;
        if let Some(stated) = stated {
            digest::verify(&url, &body, &stated)?;
        }
        let manifest: Manifest = parse(&url, &body)?;
        let layer = manifest.layers.iter().find(|layer| CHART_TYPES.contains(&layer.media_type.as_str()));
        let layer = layer.ok_or_else(|| Problem::InvalidChart {
            chart: self.wanted.to_string(),
            reason: "it is an image or another kind of artifact".to_owned(),
        })?;
        let digest = sha256(&layer.digest).ok_or_else(|| unexpected(&url, "the chart's digest is not a SHA-256"))?;
        Ok(Some(Offer {
            version: version.to_owned(),
            url: self.url(&format!("blobs/sha256:{digest}"))?,
            digest: Some(digest.to_owned()),
            access: self.access.clone(),
            login_advice: self.login_advice(),
        }))
    }

    async fn versions(&mut self) -> Result<Arc<[String]>> {
        let mut versions = Vec::new();
        let mut url = self.url("tags/list")?;
        for _ in 0..limits::TAG_PAGES {
            let response = self.get(&url, "application/json").await?;
            if response.status == StatusCode::NOT_FOUND {
                return Err(self.wanted.no_such_chart([]));
            }
            let next = response.headers("link").find_map(next_page).and_then(|next| url.join(next).ok());
            let page: Tags = parse(&url, &response.into_body(&self.login_advice())?)?;
            versions.extend(page.tags.iter().flatten().map(|tag| tag.replace('_', "+")));
            match next {
                Some(next) => url = next,
                None => return Ok(versions.into()),
            }
        }
        Err(unexpected(&url, format!("more than {} pages of tags", limits::TAG_PAGES)))
    }

    /// Asks with what we have, and logs in if the registry says how.
    async fn get(&mut self, url: &Url, accept: &'static str) -> Result<Response> {
        let http = &self.registries.http;
        let request =
            || Request { header: Some((header::ACCEPT, accept)), ..Request::get(url, limits::REGISTRY_ANSWER) };
        let response = http.send(request(), &self.access).await?;
        // A host that we were sent on to has no say in where the login goes.
        if response.status != StatusCode::UNAUTHORIZED || response.url.origin() != self.base.origin() {
            return Ok(response);
        }

        // A broken credential helper should not bar public charts, so it is reported only on refusal.
        let login =
            self.registries.found_logins.get(self.host.clone(), self.registries.logins.registry(&self.host)).await;
        let answer = async {
            self.access.authorization = self.authorize(&response, login.clone().ok().flatten()).await?;
            http.send(request(), &self.access).await
        };
        match (answer.await, login) {
            (Ok(response), Err(cause)) if response.is_refusal() => Err(cause),
            (Err(error), Err(cause)) if matches!(error.problem(), Problem::Refused { .. }) => Err(cause),
            (answer, _) => answer,
        }
    }

    async fn authorize(&self, refusal: &Response, login: Option<RegistryLogin>) -> Result<Option<Authorization>> {
        let password = match &login {
            Some(RegistryLogin::Password { user, password }) => Some(Authorization::basic(user, password)),
            _ => None,
        };
        let bearer = refusal
            .headers("www-authenticate")
            .flat_map(|value| http_auth::parse_challenges(value).unwrap_or_default())
            .find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"));
        let Some(challenge) = bearer else { return Ok(password) };

        let realm = parameter(&challenge, "realm").and_then(|realm| Url::parse(&realm).ok());
        let mut realm = realm
            .filter(|realm| realm.scheme() == "https")
            .ok_or_else(|| unexpected(&self.base, "its token service has no https:// address"))?;
        let mut fields = vec![("scope", format!("repository:{}:pull", self.path))];
        fields.extend(parameter(&challenge, "service").map(|service| ("service", service)));
        let form = if let Some(RegistryLogin::IdentityToken(token)) = &login {
            let grant = [("grant_type", "refresh_token"), ("refresh_token", token), ("client_id", "fitout")];
            Some(form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).extend_pairs(grant).finish())
        } else {
            realm.query_pairs_mut().extend_pairs(fields);
            None
        };

        let access = Access::new(&realm, self.access.tls.clone(), password);
        let request = Request { form, ..Request::get(&realm, limits::REGISTRY_ANSWER) };
        let response = self.registries.http.send(request, &access).await?;
        let issued: Token = parse(&realm, &response.into_body(&self.login_advice())?)?;
        let token = [issued.token, issued.access_token].into_iter().flatten().find(|token| !token.is_empty());
        Ok(Some(Authorization::bearer(&token.ok_or_else(|| unexpected(&realm, "it holds no token"))?)))
    }

    fn url(&self, relative: &str) -> Result<Url> {
        self.base.join(relative).map_err(|error| unexpected(&self.base, error.to_string()))
    }

    /// Registries refuse a name that does not exist just as they refuse a private one.
    fn login_advice(&self) -> String {
        format!("check the chart's name, and log in with `helm registry login {}`", self.host)
    }
}

/// Gives no detail, because the body may hold a token.
fn parse<T: DeserializeOwned>(url: &Url, body: &[u8]) -> Result<T> {
    serde_json::from_slice(body).map_err(|_| unexpected(url, "it is not the JSON that an OCI registry sends"))
}

fn parameter(challenge: &ChallengeRef<'_>, name: &str) -> Option<String> {
    challenge.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.to_unescaped())
}

fn sha256(digest: &str) -> Option<&str> {
    digest.strip_prefix("sha256:").filter(|digest| digest::is_valid(digest))
}

/// The target in `</v2/name/tags/list?last=1.0.0>; rel="next"`.
fn next_page(link: &str) -> Option<&str> {
    let mut links = link.split('<').filter_map(|link| link.split_once('>'));
    links.find(|(_, parameters)| parameters.contains("next")).map(|(target, _)| target)
}
