//! Downloads, with a size limit, retries, and credentials that stay with their origin.

mod client;

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;
use std::{io, iter};

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use reqwest::StatusCode;
use reqwest::header::{self, HeaderMap, HeaderName};
use url::{Origin, Url};

pub(crate) use self::client::{Tls, certificates};
use crate::error::{FetchError, Problem, Result};
use crate::logins::Logins;
use crate::tasks::{Once, blocking};
use crate::{Network, address, limits, redact};

pub(crate) struct Http {
    pub(crate) logins: Arc<Logins>,
    network: Network,
    clients: Once<Tls, reqwest::Client>,
}

/// The value of an `Authorization` header. It has no `Debug`, so it cannot be printed by accident.
#[derive(Clone)]
pub(crate) struct Authorization(String);

/// How to reach a server.
#[derive(Clone)]
pub(crate) struct Access {
    pub(crate) tls: Tls,
    pub(crate) authorization: Option<Authorization>,
    /// The only origins that are shown the authorization and the client certificate.
    pub(crate) origins: Vec<Origin>,
}

pub(crate) struct Request<'a> {
    pub(crate) url: &'a Url,
    pub(crate) limit: u64,
    pub(crate) header: Option<(HeaderName, &'static str)>,
    /// Makes the request a POST of this form.
    pub(crate) form: Option<String>,
}

pub(crate) struct Response {
    /// Where the answer came from, after redirects.
    pub(crate) url: Url,
    pub(crate) status: StatusCode,
    headers: HeaderMap,
    body: Vec<u8>,
}

impl Authorization {
    pub(crate) fn basic(user: &str, password: &str) -> Self {
        Self(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
    }

    pub(crate) fn bearer(token: &str) -> Self {
        Self(format!("Bearer {token}"))
    }

    pub(crate) fn header(&self) -> String {
        format!("Authorization: {}", self.0)
    }
}

impl Access {
    pub(crate) fn new(url: &Url, tls: Tls, authorization: Option<Authorization>) -> Self {
        Self { tls, authorization, origins: vec![url.origin()] }
    }
}

impl<'a> Request<'a> {
    pub(crate) fn get(url: &'a Url, limit: u64) -> Self {
        Self { url, limit, header: None, form: None }
    }
}

impl Response {
    pub(crate) fn headers(&self, name: &str) -> impl Iterator<Item = &str> {
        self.headers.get_all(name).iter().filter_map(|value| value.to_str().ok())
    }

    pub(crate) fn is_refusal(&self) -> bool {
        matches!(self.status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
    }

    /// The body of a successful answer. `login_advice` is the hint if access was refused.
    pub(crate) fn into_body(self, login_advice: &str) -> Result<Vec<u8>> {
        let url = redact::url(&self.url);
        Err(match self.status {
            StatusCode::OK => return Ok(self.body),
            StatusCode::NOT_FOUND => Problem::NotFound { url },
            status if self.is_refusal() => {
                Problem::Refused { url, reason: status.to_string(), advice: login_advice.to_owned() }
            }
            status => Problem::Status { url, status },
        }
        .into())
    }
}

/// Why one attempt gave no answer.
enum Failure {
    Passing(FetchError),
    Final(FetchError),
}

impl Http {
    pub(crate) fn new(logins: Arc<Logins>, network: Network) -> Self {
        Self { logins, network, clients: Once::default() }
    }

    /// Moves the login out of `url`, or else finds a tenant's for it.
    pub(crate) fn login(&self, url: &mut Url) -> Result<Option<Authorization>> {
        match (take_login(url), self.logins.tenant()) {
            (None, Some(tenant)) => tenant.authorization(url),
            (login, _) => Ok(login),
        }
    }

    pub(crate) fn is_offline(&self) -> bool {
        self.network == Network::Offline
    }

    /// Any status is an answer; a busy or failing server's comes back only after the retries.
    pub(crate) async fn send(&self, request: Request<'_>, access: &Access) -> Result<Response> {
        if self.is_offline() {
            return Err(Problem::NotPulled { what: redact::url(request.url) }.into());
        }
        let mut url = request.url.clone();
        for _ in 0..=limits::REDIRECTS {
            let response = self.send_to(&url, &request, access).await?;
            // A form holds a secret, and so is never sent on.
            let follow = response.status.is_redirection() && request.form.is_none();
            let Some(location) = response.headers("location").next().filter(|_| follow) else { return Ok(response) };
            let next = url.join(location).map_err(|_| unexpected(&url, "a redirect to an invalid URL"))?;
            if next.scheme() != "https" && next.scheme() != url.scheme() {
                return Err(unexpected(&url, format!("a redirect away from HTTPS, to {}", redact::url(next))));
            }
            url = next;
        }
        Err(unexpected(request.url, format!("more than {} redirects", limits::REDIRECTS)))
    }

    async fn send_to(&self, url: &Url, request: &Request<'_>, access: &Access) -> Result<Response> {
        let trusted = access.origins.contains(&url.origin());
        let mut tls = Tls { identity: access.tls.identity.clone().filter(|_| trusted), ..access.tls.clone() };
        if let Some(tenant) = self.logins.tenant() {
            if url.host_str().is_some_and(address::is_link_local) {
                return Err(Problem::LinkLocal { url: redact::url(url) }.into());
            }
            tls = tenant.tls(url, tls);
        }
        let logins = self.logins.clone();
        let client = self.clients.get(tls.clone(), blocking(move || client::build(&tls, &logins))).await?;

        let mut pauses = limits::BACKOFF.into_iter();
        loop {
            let mut builder = match &request.form {
                Some(form) => client
                    .post(url.clone())
                    .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
                    .body(form.clone()),
                None => client.get(url.clone()),
            };
            if let Some((name, value)) = &request.header {
                builder = builder.header(name, *value);
            }
            if let Some(Authorization(value)) = access.authorization.as_ref().filter(|_| trusted) {
                builder = builder.header(header::AUTHORIZATION, value);
            }
            let pause = match (attempt(builder, url, request.limit).await, pauses.next()) {
                (Ok(response), Some(pause)) if is_busy(response.status) => pause.max(retry_after(&response)),
                (Ok(response), _) => return Ok(response),
                (Err(Failure::Passing(_)), Some(pause)) => pause,
                (Err(Failure::Passing(error) | Failure::Final(error)), _) => return Err(error),
            };
            tokio::time::sleep(pause).await;
        }
    }
}

async fn attempt(builder: reqwest::RequestBuilder, url: &Url, limit: u64) -> Result<Response, Failure> {
    let too_large = || Failure::Final(Problem::TooLarge { what: redact::url(url), limit }.into());
    let mut response = builder.send().await.map_err(|error| classify(url, error))?;
    let mut body = Vec::new();
    if response.status() == StatusCode::OK {
        if response.content_length().is_some_and(|length| length > limit) {
            return Err(too_large());
        }
        while let Some(chunk) = response.chunk().await.map_err(|error| classify(url, error))? {
            if (body.len() + chunk.len()) as u64 > limit {
                return Err(too_large());
            }
            body.extend_from_slice(&chunk);
        }
    }
    Ok(Response { url: url.clone(), status: response.status(), headers: response.headers().clone(), body })
}

fn classify(url: &Url, error: reqwest::Error) -> Failure {
    let reset = causes(&error)
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .any(|cause| matches!(cause.kind(), io::ErrorKind::ConnectionReset | io::ErrorKind::UnexpectedEof));
    // A wrong address or a timeout would only fail again, and keep the user waiting.
    let passing = reset || !(error.is_connect() || error.is_timeout() || error.is_builder());
    let (url, reason) = (redact::url(url), describe(error));
    if reason.contains("invalid peer certificate") {
        return Failure::Final(Problem::Certificate { url, reason }.into());
    }
    let error = Problem::Network { url, reason }.into();
    if passing { Failure::Passing(error) } else { Failure::Final(error) }
}

fn causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    iter::successors(Some(error as &dyn Error), |&error| error.source())
}

/// The innermost cause. The layers above it say only that a request failed.
fn describe(error: reqwest::Error) -> String {
    redact::text(&causes(&error.without_url()).last().map(ToString::to_string).unwrap_or_default())
}

fn is_busy(status: StatusCode) -> bool {
    status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS
}

fn retry_after(response: &Response) -> Duration {
    let seconds = response.headers("retry-after").find_map(|value| value.parse().ok()).unwrap_or(0);
    Duration::from_secs(seconds).min(limits::RETRY_AFTER)
}

pub(crate) fn unexpected(url: &Url, reason: impl Into<String>) -> FetchError {
    Problem::Protocol { url: redact::url(url), reason: reason.into() }.into()
}

pub(crate) fn parse_url(text: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| Problem::Malformed { value: redact::url(text), expected: "an http:// or https:// URL" }.into())
}

/// Moves `user:password@` out of `url`.
pub(crate) fn take_login(url: &mut Url) -> Option<Authorization> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let decode = |text| percent_decode_str(text).decode_utf8_lossy();
    let login = Authorization::basic(&decode(url.username()), &decode(url.password().unwrap_or_default()));
    url.set_password(None).and_then(|()| url.set_username("")).ok()?;
    Some(login)
}
