//! A folder of files that is kept as an OCI artifact.

use std::fmt;
use std::path::PathBuf;

use fitout_core::diagnostic::did_you_mean;
use futures::{StreamExt, stream};
use url::Url;

use super::Remotes;
use super::session::{self, Layer, Session};
use super::unpack::{Packing, Unpacker};
use crate::cache::Pin;
use crate::error::{FetchError, Problem, Result};
use crate::http::Request;
use crate::limits::{self, MIB};
use crate::location::{Bounds, Location};
use crate::tasks::blocking;
use crate::{digest, redact};

/// `oras push` makes a layer of each file.
const LAYERS_AT_ONCE: usize = 8;

/// `oci://host/repository`, with a tag, a digest or both.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Reference {
    registry: Url,
    repository: String,
    tag: String,
    /// With its `sha256:`. It wins over the tag.
    digest: Option<String>,
    ca_bundle: Option<String>,
}

impl Reference {
    pub(crate) fn new(text: &str, revision: Option<&str>, ca_bundle: Option<&str>) -> Result<Self> {
        let reference = Self::parse(text).ok_or_else(|| Problem::Malformed {
            value: redact::url(text),
            expected: "`oci://host/repository`, which may end in `:tag` or `@sha256:` and 64 hex digits",
        })?;
        if let Some(revision) = revision.filter(|revision| session::sha256(revision).is_none()) {
            return Err(Problem::Malformed { value: revision.into(), expected: "`sha256:` and 64 hex digits" }.into());
        }
        let digest = revision.map(str::to_owned).or(reference.digest);
        Ok(Self { digest, ca_bundle: ca_bundle.map(str::to_owned), ..reference })
    }

    fn parse(text: &str) -> Option<Self> {
        let (scheme, rest) = text.split_once("://").filter(|(scheme, _)| matches!(*scheme, "oci" | "oci+http"))?;
        let (host, rest) = rest.split_once('/')?;
        let (name, digest) = rest.split_once('@').map_or((rest, None), |(name, digest)| (name, Some(digest)));
        let (repository, tag) = name.split_once(':').unwrap_or((name, "latest"));
        // As Helm spells a version's `+`.
        let tag = tag.replace('+', "_");
        let is_tag = tag.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_')
            && tag.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter));
        let registry = Url::parse(&format!("{scheme}://{host}")).ok().filter(Url::has_host)?;
        let is_valid = is_tag
            && !host.contains(['@', '?', '#'])
            && session::is_repository(repository)
            && digest.is_none_or(|digest| session::sha256(digest).is_some());
        let (repository, digest) = (repository.to_owned(), digest.map(str::to_owned));
        is_valid.then_some(Self { registry, repository, tag, digest, ca_bundle: None })
    }

    /// A digest's pin names its files, and a tag's the digest that it last had.
    fn pin(&self, tag_or_digest: &str) -> Pin {
        Pin::new(&["artifact", self.registry.as_str(), &self.repository, tag_or_digest])
    }

    fn not_found(&self) -> FetchError {
        Problem::NotFound { url: self.to_string() }.into()
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.registry, self.repository)?;
        match &self.digest {
            Some(digest) => write!(f, "@{digest}"),
            None => write!(f, ":{}", self.tag),
        }
    }
}

impl Remotes {
    /// The artifact's files, in the cache, and the digest of its manifest.
    pub(crate) async fn artifact(&self, reference: Reference) -> Result<(Location, String)> {
        let work = async {
            let (tree, revision) = self.find_artifact(&reference).await?;
            Ok((Location::confined(&tree, reference.to_string(), Bounds::Catalog)?, revision))
        };
        self.artifacts.get(reference.clone(), Box::pin(work)).await
    }

    async fn find_artifact(&self, reference: &Reference) -> Result<(PathBuf, String)> {
        let known = match &reference.digest {
            None if self.http.is_offline() => self.cache.recall(reference.pin(&reference.tag)).await,
            digest => digest.clone(),
        };
        if let Some(digest) = known
            && let Some(tree) = self.cache.pinned_tree(reference.pin(&digest)).await
        {
            return Ok((tree, digest));
        }
        if self.http.is_offline() {
            return Err(Problem::NotPulled { what: reference.to_string() }.into());
        }

        let Reference { registry, repository, tag, digest, ca_bundle } = reference;
        let session = Session::new(&self.registries, registry, repository, ca_bundle.as_deref());
        let mut session = session.ok_or_else(|| reference.not_found())?;
        let Some(manifest) = session.manifest(digest.as_ref().unwrap_or(tag)).await? else {
            return Err(absent(&mut session, reference).await);
        };
        let pin = reference.pin(&manifest.digest);
        let tree = match self.cache.pinned_tree(pin.clone()).await {
            Some(tree) => tree,
            None => self.download(&session, reference, &manifest.layers, pin).await?,
        };
        if digest.is_none() {
            self.cache.remember(reference.pin(tag), &manifest.digest).await?;
        }
        Ok((tree, manifest.digest))
    }

    async fn download(
        &self,
        session: &Session<'_>,
        reference: &Reference,
        layers: &[Layer],
        pin: Pin,
    ) -> Result<PathBuf> {
        let mut unpacker = Unpacker::new(self.cache.scratch()?, reference.to_string());
        if layers.iter().fold(0, |sum: u64, layer| sum.saturating_add(layer.size)) > limits::CATALOG {
            return Err(unpacker.too_large());
        }
        let mut downloads = Vec::new();
        for layer in layers {
            if let Some(packing) = Packing::of(layer, layers.len()) {
                downloads.push(async move { Ok::<_, FetchError>((packing, self.layer(session, layer).await?)) });
            }
        }
        let mut downloads = stream::iter(downloads).buffered(LAYERS_AT_ONCE);
        while let Some(download) = downloads.next().await {
            let (packing, bytes) = download?;
            unpacker = blocking(move || unpacker.add(&packing, &bytes).map(|()| unpacker)).await?;
        }
        let cache = self.cache.clone();
        blocking(move || cache.store_tree(unpacker.finish()?, &pin)).await
    }

    async fn layer(&self, session: &Session<'_>, layer: &Layer) -> Result<Vec<u8>> {
        let (url, expected) = session.blob(layer)?;
        let limit = layer.size.max(1).next_multiple_of(MIB);
        let response = self.http.send(Request::get(&url, limit), &session.access).await?;
        let bytes = response.into_body(&session.login_advice())?;
        blocking(move || digest::verify(&url, &bytes, &expected).map(|()| bytes)).await
    }
}

async fn absent(session: &mut Session<'_>, reference: &Reference) -> FetchError {
    const SHOWN: usize = 5;
    if reference.digest.is_none()
        && let Ok(Some(tags)) = session.tags().await
        && !tags.is_empty()
    {
        let some = || format!("its tags include {}", tags[tags.len().saturating_sub(SHOWN)..].join(", "));
        let advice = did_you_mean(&reference.tag, tags.iter().map(String::as_str)).unwrap_or_else(some);
        return Problem::NoSuchTag { artifact: reference.to_string(), advice }.into();
    }
    reference.not_found()
}
