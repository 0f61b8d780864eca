//! Image references, by the grammar that container runtimes use.

use std::str::FromStr;

pub(super) const DOCKER_HUB: &str = "docker.io";
const LONGEST_NAME: usize = 255;
const LONGEST_TAG: usize = 128;
const SHORTEST_DIGEST: usize = 32;

/// `[host/]path[:tag][@digest]`, as it was written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Image {
    text: String,
    /// Where the tag or digest begins.
    name_end: usize,
}

#[derive(Debug, thiserror::Error)]
#[error("an image is written like `registry.example.com/team/app:1.2`, in lower case and with no `https://`")]
pub struct InvalidImage;

impl Image {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Without tag and digest.
    pub(super) fn name(&self) -> &str {
        &self.text[..self.name_end]
    }

    /// The tag and digest, with their `:` and `@`.
    pub(super) fn version(&self) -> &str {
        &self.text[self.name_end..]
    }

    pub(super) fn tag(&self) -> Option<&str> {
        self.version().strip_prefix(':')?.split('@').next()
    }

    pub(super) fn has_digest(&self) -> bool {
        self.version().contains('@')
    }

    pub(super) fn host(&self) -> Option<&str> {
        host(self.name())
    }

    /// The name that a runtime pulls: `nginx` is `docker.io/library/nginx`.
    pub(super) fn full_name(&self) -> String {
        in_library(&with_host(self.name()))
    }

    /// The same text for every way to write this reference.
    pub(crate) fn canonical(&self) -> String {
        self.full_name() + self.version()
    }
}

impl FromStr for Image {
    type Err = InvalidImage;

    fn from_str(text: &str) -> Result<Self, InvalidImage> {
        let (tagged, digest) = text.split_once('@').map_or((text, None), |(front, digest)| (front, Some(digest)));
        let (name, tag) = match tagged.rsplit_once(':') {
            Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
            _ => (tagged, None),
        };
        let is_valid = is_name(name) && tag.is_none_or(is_tag) && digest.is_none_or(is_digest);
        is_valid.then(|| Self { text: text.to_owned(), name_end: name.len() }).ok_or(InvalidImage)
    }
}

crate::config::serde_as_str!(Image);

/// The registry that `name` begins with, if it names one.
pub(super) fn host(name: &str) -> Option<&str> {
    name.split_once('/').map(|(first, _)| first).filter(|first| is_host(first))
}

/// `name` with its registry spelled out, and Docker Hub by one name.
pub(super) fn with_host(name: &str) -> String {
    match host(name) {
        Some(host) => format!("{}{}", canonical_host(host), &name[host.len()..]),
        None => format!("{DOCKER_HUB}/{name}"),
    }
}

pub(super) fn canonical_host(host: &str) -> String {
    match host.to_ascii_lowercase() {
        host if matches!(&*host, "index.docker.io" | "registry-1.docker.io") => DOCKER_HUB.to_owned(),
        host => host,
    }
}

/// Docker Hub keeps its images that have no owner in `library`.
pub(super) fn in_library(name: &str) -> String {
    match name.split_once('/') {
        Some((DOCKER_HUB, path)) if !path.contains('/') => format!("{DOCKER_HUB}/library/{path}"),
        _ => name.to_owned(),
    }
}

pub(super) fn is_name(name: &str) -> bool {
    let path = host(name).map_or(name, |host| &name[host.len() + 1..]);
    name.len() <= LONGEST_NAME && path.split('/').all(is_segment)
}

/// Only a dot, a port or `localhost` tells a host from an owner on Docker Hub.
pub(super) fn is_host(text: &str) -> bool {
    let (domain, port) = text.split_once(':').map_or((text, None), |(domain, port)| (domain, Some(port)));
    let is_label = |label: &str| {
        !label.is_empty()
            && label.trim_matches('-') == label
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    (domain.contains('.') || domain == "localhost" || port.is_some())
        && domain.split('.').all(is_label)
        && port.is_none_or(|port| port.parse::<u16>().is_ok())
}

fn is_segment(segment: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_separator = |run: &str| matches!(run, "." | "_" | "__") || run.bytes().all(|byte| byte == b'-');
    segment.starts_with(is_plain) && segment.ends_with(is_plain) && segment.split(is_plain).all(is_separator)
}

fn is_tag(tag: &str) -> bool {
    tag.len() <= LONGEST_TAG
        && tag.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && tag.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
}

fn is_digest(digest: &str) -> bool {
    digest.split_once(':').is_some_and(|(algorithm, hex)| {
        is_segment(algorithm) && hex.len() >= SHORTEST_DIGEST && hex.bytes().all(|byte| byte.is_ascii_hexdigit())
    })
}
