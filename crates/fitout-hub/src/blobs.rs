//! Bytes of any size on the hub, in immutable Secrets that are named by the content's digest.

use std::collections::BTreeMap;

use fitout_core::diagnostic::Diagnostic;
use fitout_core::digest::Digest;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;
use kube::{Api, Client};

use crate::Error;

/// A label that holds the [`Shelf`]'s word.
pub(crate) const SHELF: &str = "fitout.dev/blob";
/// A label that holds the content's digest.
pub(crate) const DIGEST: &str = "fitout.dev/content";
const CHUNKS: &str = "fitout.dev/chunks";
/// A Secret holds 1 MiB.
const CHUNK_BYTES: usize = 900 << 10;
const MOST_CHUNKS: usize = 128;

/// Whose the blob is, and so who deletes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shelf {
    /// An archive that `fitout push` sent.
    Files,
    /// A revision, or the hub's own copy of the archive that one needs.
    Work,
    /// A copy of either for an agent, on the hub or on the agent's own cluster.
    Agent,
}

/// One shelf of one namespace.
#[derive(Clone)]
pub(crate) struct Store {
    pub client: Client,
    pub namespace: String,
    pub shelf: Shelf,
}

impl Store {
    pub(crate) async fn get(&self, digest: &Digest) -> Result<Option<Vec<u8>>, Error> {
        self.shelf.get(&self.client, &self.namespace, digest).await
    }

    /// Returns whether there was anything to copy.
    pub(crate) async fn copy_to(&self, other: &Self, digest: &Digest) -> Result<bool, Error> {
        let Some(bytes) = self.get(digest).await? else { return Ok(false) };
        other.shelf.put(&other.client, &other.namespace, &bytes, &BTreeMap::new()).await.map(|()| true)
    }
}

impl Shelf {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Files => "files",
            Self::Work => "work",
            Self::Agent => "agent",
        }
    }

    pub(crate) fn at(self, client: &Client, namespace: &str) -> Store {
        Store { client: client.clone(), namespace: namespace.to_owned(), shelf: self }
    }

    pub(crate) fn name(self, digest: &Digest, chunk: usize) -> String {
        format!("fitout-{}-{}-{chunk}", self.word(), digest.as_str())
    }

    /// The Secrets that hold `bytes`, in the order in which to create them. The first chunk comes last,
    /// so that its presence vouches for the rest.
    pub(crate) fn secrets(self, bytes: &[u8], labels: &BTreeMap<String, String>) -> Vec<Secret> {
        let (digest, count) = (Digest::of_bytes(bytes), bytes.len().div_ceil(CHUNK_BYTES));
        let mut labels = labels.clone();
        labels.extend([(SHELF, self.word()), (DIGEST, digest.as_str())].map(|(key, value)| (key.into(), value.into())));
        let secret = |(index, chunk): (usize, &[u8])| Secret {
            metadata: ObjectMeta {
                name: Some(self.name(&digest, index)),
                labels: Some(labels.clone()),
                annotations: Some([(CHUNKS.to_owned(), count.to_string())].into()),
                ..ObjectMeta::default()
            },
            type_: Some(SHELF.to_owned()),
            immutable: Some(true),
            data: Some([("chunk".to_owned(), ByteString(chunk.to_vec()))].into()),
            ..Secret::default()
        };
        bytes.chunks(CHUNK_BYTES).enumerate().rev().map(secret).collect()
    }

    pub(crate) async fn put(
        self,
        client: &Client,
        namespace: &str,
        bytes: &[u8],
        labels: &BTreeMap<String, String>,
    ) -> Result<(), Error> {
        let api = Api::<Secret>::namespaced(client.clone(), namespace);
        for secret in self.secrets(bytes, labels) {
            crate::api::create_unless_there(&api, &secret).await?;
        }
        Ok(())
    }

    /// `None` if a chunk is missing.
    pub(crate) async fn get(self, client: &Client, namespace: &str, digest: &Digest) -> Result<Option<Vec<u8>>, Error> {
        let api = Api::<Secret>::namespaced(client.clone(), namespace);
        let (mut bytes, mut index, mut count) = (Vec::new(), 0, 1);
        while index < count.min(MOST_CHUNKS) {
            let Some(secret) = api.get_opt(&self.name(digest, index)).await? else { return Ok(None) };
            count = secret.metadata.annotations.and_then(|all| all.get(CHUNKS)?.parse().ok()).unwrap_or_default();
            bytes.extend(secret.data.and_then(|mut data| data.remove("chunk")).unwrap_or_default().0);
            index += 1;
        }
        if Digest::of_bytes(&bytes) != *digest {
            let problem =
                Diagnostic::new(format!("the Secret {} does not hold what its name says", self.name(digest, 0)));
            return Err(problem.hint("delete it, and push the files again").into());
        }
        Ok(Some(bytes))
    }
}
