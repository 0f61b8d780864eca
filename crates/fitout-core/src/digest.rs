//! Content digests, for telling whether something changed.

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// The first 128 bits of a SHA-256, in hex.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Digest(String);

impl Digest {
    /// The digest of `value` as JSON, whose maps are sorted.
    pub fn of(value: &impl Serialize) -> Self {
        let json = serde_json::to_vec(value).expect("Fitout's own types serialise");
        Self(hex::encode(&Sha256::digest(json)[..16]))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}
