//! A repository and ref, checked so that git can take them for nothing else.

use std::fmt;
use std::path::Path;

use fitout_core::source;

use crate::cache::Pin;
use crate::error::{Problem, Result};
use crate::location::Location;
use crate::redact;

pub(super) const PROTOCOLS: [&str; 5] = ["https", "http", "ssh", "git", "file"];

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Request {
    /// A URL, `host:path`, or an absolute path.
    pub(super) url: String,
    /// The same, for messages.
    pub(super) shown: String,
    pub(super) reference: String,
    pub(super) ca_bundle: Option<String>,
}

impl Request {
    pub(super) fn new(git: &source::Git, base: &Path, ca_bundle: Option<&str>) -> Result<Self> {
        let reference = git.reference.clone().unwrap_or_else(|| "HEAD".to_owned());
        if !is_ref(&reference) {
            return Err(Problem::Malformed { value: reference, expected: "a branch, tag or commit" }.into());
        }
        let malformed = || Problem::Malformed {
            value: redact::url(&git.url),
            expected: "a git repository: an https://, http://, ssh://, git:// or file:// URL, `host:path`, or a folder",
        };
        if git.url.is_empty() || git.url.starts_with('-') || git.url.contains(char::is_control) {
            return Err(malformed().into());
        }
        // As in git, a colon before any slash makes it remote.
        let (url, shown) = match git.url.split_once(':').filter(|(before, _)| !before.contains('/')) {
            // `name::address` would run the program `git-remote-name`.
            Some((name, rest)) if rest.starts_with(':') && !name.contains('[') => return Err(malformed().into()),
            Some((scheme, rest))
                if rest.starts_with("//") && (!PROTOCOLS.contains(&scheme) || rest.starts_with("//-")) =>
            {
                return Err(malformed().into());
            }
            Some(_) => (git.url.clone(), redact::url(&git.url)),
            None => {
                let folder = Location::local(&base.join(&git.url))?;
                (folder.path().to_str().ok_or_else(malformed)?.to_owned(), folder.to_string())
            }
        };
        Ok(Self { url, shown, reference, ca_bundle: ca_bundle.map(str::to_owned) })
    }

    pub(super) fn may_be_commit(&self) -> bool {
        (7..=40).contains(&self.reference.len()) && self.reference.bytes().all(|byte| byte.is_ascii_hexdigit())
    }

    pub(super) fn is_full_commit(&self) -> bool {
        is_full_commit(&self.reference)
    }

    pub(super) fn pin(&self, commit: &str) -> Pin {
        Pin::new(&["git", &self.url, commit])
    }

    /// Set only for a ref that is no branch or tag, and so names one commit for ever.
    pub(super) fn abbreviation_pin(&self) -> Pin {
        Pin::new(&["git commit", &self.url, &self.reference])
    }

    /// Where a branch or tag last was.
    pub(super) fn tip_pin(&self) -> Pin {
        Pin::new(&["git tip", &self.url, &self.reference])
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.shown, self.reference)
    }
}

pub(crate) fn is_full_commit(reference: &str) -> bool {
    reference.len() == 40 && reference.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Rules out options, refspecs, patterns and revision expressions.
fn is_ref(name: &str) -> bool {
    !name.is_empty()
        && !name.starts_with(['-', '+'])
        && !name.contains(|letter: char| letter.is_control() || " ~^:?*[\\".contains(letter))
        && !name.contains("..")
        && !name.contains("@{")
}
