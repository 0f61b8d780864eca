//! One repository of an OCI registry: the read calls of the distribution API, and its token exchange.

use std::collections::BTreeMap;

use http_auth::ChallengeRef;
use reqwest::{StatusCode, header};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::{Host, Url, form_urlencoded};

use super::registry::Registries;
use crate::error::{Problem, Result};
use crate::http::{Access, Authorization, Request, Response, Tls, unexpected};
use crate::logins::RegistryLogin;
use crate::{digest, limits};

const MANIFEST_TYPES: &str =
    "application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json";

/// The calls for one repository, which share a token.
pub(super) struct Session<'a> {
    registries: &'a Registries,
    host: String,
    /// The repository's path in the registry.
    path: String,
    /// `https://<host>/v2/<path>/`
    pub(super) base: Url,
    pub(super) access: Access,
}

#[derive(Deserialize)]
pub(super) struct Manifest {
    /// Of the bytes that came.
    #[serde(skip)]
    pub(super) digest: String,
    #[serde(default)]
    pub(super) layers: Vec<Layer>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Layer {
    pub(super) media_type: String,
    digest: String,
    #[serde(default)]
    pub(super) size: u64,
    #[serde(default)]
    pub(super) annotations: BTreeMap<String, String>,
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

impl<'a> Session<'a> {
    /// `None` if `path` is not a repository's name.
    pub(super) fn new(registries: &'a Registries, registry: &Url, path: &str, ca_bundle: Option<&str>) -> Option<Self> {
        let host = match (registry.host_str()?, registry.port()) {
            ("docker.io" | "index.docker.io", None) => "registry-1.docker.io".to_owned(),
            (host, None) => host.to_owned(),
            (host, Some(port)) => format!("{host}:{port}"),
        };
        let scheme = if registry.scheme() == "oci+http" { "http" } else { "https" };
        let base = Url::parse(&format!("{scheme}://{host}/v2/{path}/")).ok().filter(|_| is_repository(path))?;
        let access = Access::new(&base, Tls::trusting(ca_bundle), None);
        Some(Self { registries, host, path: path.to_owned(), base, access })
    }

    /// The manifest with this tag or `sha256:` digest, if there is one.
    pub(super) async fn manifest(&mut self, reference: &str) -> Result<Option<Manifest>> {
        let url = self.url(&format!("manifests/{reference}"))?;
        let response = self.get(&url, MANIFEST_TYPES).await?;
        if response.status == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let stated = response.headers("docker-content-digest").find_map(sha256).map(str::to_owned);
        let body = response.into_body(&self.login_advice())?;
        if let Some(expected) = sha256(reference).or(stated.as_deref()) {
            digest::verify(&url, &body, expected)?;
        }
        Ok(Some(Manifest { digest: format!("sha256:{}", digest::of(&body)), ..parse(&url, &body)? }))
    }

    /// Where a layer is, and its digest.
    pub(super) fn blob(&self, layer: &Layer) -> Result<(Url, String)> {
        let digest = sha256(&layer.digest).ok_or_else(|| unexpected(&self.base, "a digest is not a SHA-256"))?;
        Ok((self.url(&format!("blobs/sha256:{digest}"))?, digest.to_owned()))
    }

    /// `None` if there is no such repository.
    pub(super) async fn tags(&mut self) -> Result<Option<Vec<String>>> {
        let mut tags = Vec::new();
        let mut url = self.url("tags/list")?;
        for _ in 0..limits::TAG_PAGES {
            let response = self.get(&url, "application/json").await?;
            if response.status == StatusCode::NOT_FOUND {
                return Ok(None);
            }
            let next = response.headers("link").find_map(next_page).and_then(|next| url.join(next).ok());
            let page: Tags = parse(&url, &response.into_body(&self.login_advice())?)?;
            tags.extend(page.tags.into_iter().flatten());
            match next {
                Some(next) => url = next,
                None => return Ok(Some(tags)),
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
        let login = match (self.is_private(), self.registries.logins.tenant()) {
            (true, Some(tenant)) => tenant.login(&self.base),
            (true, None) => {
                self.registries.found_logins.get(self.host.clone(), self.registries.logins.registry(&self.host)).await
            }
            (false, _) => Ok(None),
        };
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
        let password = login.as_ref().and_then(RegistryLogin::authorization);
        let bearer = refusal
            .headers("www-authenticate")
            .flat_map(|value| http_auth::parse_challenges(value).unwrap_or_default())
            .find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"));
        let bearer = bearer.filter(|_| !matches!(login, Some(RegistryLogin::Bearer(_))));
        let Some(challenge) = bearer else { return Ok(password) };

        let realm = parameter(&challenge, "realm").and_then(|realm| Url::parse(&realm).ok());
        let mut realm = realm
            .filter(|realm| {
                realm.scheme() == "https" || (realm.scheme(), realm.host()) == (self.base.scheme(), self.base.host())
            })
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

    /// Whether nobody on a network can read what is sent, and so a login may be.
    fn is_private(&self) -> bool {
        self.base.scheme() == "https"
            || match self.base.host() {
                Some(Host::Ipv4(address)) => address.is_loopback(),
                Some(Host::Ipv6(address)) => address.is_loopback(),
                host => host == Some(Host::Domain("localhost")),
            }
    }

    fn url(&self, relative: &str) -> Result<Url> {
        self.base.join(relative).map_err(|error| unexpected(&self.base, error.to_string()))
    }

    /// Registries refuse a name that does not exist just as they refuse a private one.
    pub(super) fn login_advice(&self) -> String {
        match self.is_private() {
            true => {
                let usual = format!("log in with `helm registry login {}`", self.host);
                format!("check the name, and {}", self.registries.logins.advice(usual))
            }
            false => "check the name; without TLS, a login is sent only to this machine".to_owned(),
        }
    }
}

pub(super) fn is_repository(path: &str) -> bool {
    path.split('/').all(|part| {
        part.starts_with(|first: char| first.is_ascii_alphanumeric())
            && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter))
    })
}

/// Gives no detail, because the body may hold a token.
fn parse<T: DeserializeOwned>(url: &Url, body: &[u8]) -> Result<T> {
    serde_json::from_slice(body).map_err(|_| unexpected(url, "it is not the JSON that an OCI registry sends"))
}

fn parameter(challenge: &ChallengeRef<'_>, name: &str) -> Option<String> {
    challenge.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.to_unescaped())
}

pub(super) fn sha256(digest: &str) -> Option<&str> {
    digest.strip_prefix("sha256:").filter(|digest| digest::is_valid(digest))
}

/// The target in `</v2/name/tags/list?last=1.0.0>; rel="next"`.
fn next_page(link: &str) -> Option<&str> {
    let mut links = link.split('<').filter_map(|link| link.split_once('>'));
    links.find(|(_, parameters)| parameters.contains("next")).map(|(target, _)| target)
}
