//! How an agent asks to join, and how its first token reaches nobody else.

use fitout_core::digest::Digest;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use serde::{Deserialize, Serialize};

/// Known only to one agent and to its hub.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Key([u8; 32]);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Request {
    key: Key,
    /// The UID of its cluster's `kube-system`.
    pub id: String,
    /// Another each time that it asks, so that it never takes an answer that has grown old.
    pub attempt: Digest,
}

impl Key {
    pub(crate) fn new() -> Self {
        Self(rand::random())
    }

    /// What an operator compares before accepting the agent.
    pub(crate) fn fingerprint(&self, id: &str) -> Digest {
        Digest::of(&(self, id))
    }

    fn cipher(&self) -> Option<LessSafeKey> {
        UnboundKey::new(&CHACHA20_POLY1305, &self.0).ok().map(LessSafeKey::new)
    }
}

impl Request {
    pub(crate) fn new(key: &Key, id: &str) -> Self {
        Self { key: key.clone(), id: id.to_owned(), attempt: Digest::of(&rand::random::<[u8; 16]>()) }
    }

    pub(crate) fn fingerprint(&self) -> Digest {
        self.key.fingerprint(&self.id)
    }

    pub(crate) fn seal(&self, token: &str) -> Option<Vec<u8>> {
        let (nonce, mut sealed) = (rand::random::<[u8; NONCE_LEN]>(), token.as_bytes().to_vec());
        let attempt = Aad::from(self.attempt.as_str());
        self.key.cipher()?.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), attempt, &mut sealed).ok()?;
        Some([&nonce[..], &sealed].concat())
    }

    /// `None` unless it is the answer to this very request.
    pub(crate) fn open(&self, answer: &[u8]) -> Option<String> {
        let (nonce, sealed) = answer.split_first_chunk()?;
        let (nonce, mut sealed) = (Nonce::assume_unique_for_key(*nonce), sealed.to_vec());
        let token = self.key.cipher()?.open_in_place(nonce, Aad::from(self.attempt.as_str()), &mut sealed).ok()?;
        String::from_utf8(token.to_vec()).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_opens_only_for_the_request_that_it_is_to() {
        let key = Key::new();
        let request = Request::new(&key, "cluster");
        let answer = request.seal("a token").expect("the key is whole");
        assert!(!answer.windows(7).any(|it| it == b"a token"));
        assert_eq!(request.open(&answer).as_deref(), Some("a token"));
        assert_eq!(Request::new(&key, "cluster").open(&answer), None);
        assert_eq!(Request { key: Key::new(), ..request.clone() }.open(&answer), None);
        assert_eq!(request.open(&answer[..5]), None);
        assert_ne!(request.fingerprint(), key.fingerprint("another cluster"));
    }
}
