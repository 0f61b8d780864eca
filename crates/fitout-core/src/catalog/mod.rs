//! Catalogs: the known versions of add-ons, and which of them a cluster gets.

mod additions;
mod clash;
mod entry;
mod index;
mod location;
mod solve;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::additions::Addition;
pub use self::entry::{Architecture, Compatibility, Entry, Marketplace, Misfit, Origin, Platform, Publication};
pub use self::location::Location;
pub use self::solve::{Peer, Solution, Wish, solve};
use crate::addon::AddonName;
use crate::diagnostic::{Diagnostic, did_you_mean};
use crate::document::Document;
use crate::version::Range;

/// The catalog that is built in, as `AddonVersion` documents.
pub const STARTER: &str = include_str!("starter.yaml");

/// An exact version, a range like `>=1.14 <2`, or `latest`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub enum Request {
    Latest,
    Range(Range),
}

#[derive(Debug, thiserror::Error)]
#[error("write an exact version, `latest`, or a range as for Helm: `>=1.14`, `>=1.2 <2`, `~1.2` or `1.x`")]
pub struct InvalidRequest;

impl FromStr for Request {
    type Err = InvalidRequest;

    fn from_str(text: &str) -> Result<Self, InvalidRequest> {
        if text == "latest" { Ok(Self::Latest) } else { text.parse().map(Self::Range).map_err(|_| InvalidRequest) }
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Latest => f.pad("latest"),
            Self::Range(range) => range.fmt(f),
        }
    }
}

crate::written_as_text!(Request);

/// The entries that were found in one place.
#[derive(Debug, Default)]
pub struct Shelf {
    /// What messages call it.
    pub title: String,
    /// How many catalogs come before it.
    pub rank: usize,
    /// Whether they are files of the user's, rather than somebody else's.
    pub is_own: bool,
    /// The folder that the paths of a downloaded catalog must stay within.
    pub root: Option<PathBuf>,
}

/// An entry, with the folder that its paths are relative to.
#[derive(Debug)]
pub struct Offer {
    pub document: Arc<Document<Entry>>,
    pub base: Arc<PathBuf>,
    pub shelf: Arc<Shelf>,
}

impl Offer {
    pub fn entry(&self) -> &Entry {
        &self.document.spec
    }
}

/// Every add-on that is on offer. All its versions come from the first catalog that has its name, so
/// that a public catalog cannot outbid a private one.
#[derive(Debug, Default)]
pub struct Catalog {
    /// Newest first.
    offers: BTreeMap<AddonName, Vec<Offer>>,
    titles: Vec<String>,
}

impl Catalog {
    /// Adds a catalog behind those so far. A version that it lists twice is a problem of that add-on.
    pub fn add(
        &mut self,
        shelf: Shelf,
        entries: Vec<(impl Into<Arc<Document<Entry>>>, Arc<PathBuf>)>,
    ) -> Vec<(AddonName, Diagnostic)> {
        self.titles.push(shelf.title.clone());
        let (shelf, mut added) = (Arc::new(shelf), BTreeMap::<_, Vec<_>>::new());
        let entries = entries.into_iter().map(|(document, base)| (document.into(), base));
        for (document, base) in entries.filter(|(it, _)| !self.offers.contains_key(&it.spec.name)) {
            added.entry(document.spec.name.clone()).or_default().push(Offer { document, base, shelf: shelf.clone() });
        }
        let mut problems = Vec::new();
        for (name, offers) in &mut added {
            offers.sort_by(|a, b| b.entry().version.cmp(&a.entry().version));
            offers.dedup_by(|again, first| {
                let (version, place) = (&first.entry().version, |it: &Offer| it.document.written.place("spec.version"));
                let is_repeat = again.entry().version == *version;
                problems.extend(is_repeat.then(|| {
                    let message = format!("{name} {version} is in the catalog already, at {}", place(first));
                    (name.clone(), Diagnostic::new(message).at(place(again)).hint("change or remove one of them"))
                }));
                is_repeat
            });
        }
        self.offers.append(&mut added);
        problems
    }

    /// Each add-on's versions, newest first.
    pub fn all(&self) -> impl Iterator<Item = (&AddonName, &[Offer])> {
        self.offers.iter().map(|(name, offers)| (name, offers.as_slice()))
    }

    /// Newest first, and never none.
    pub fn versions(&self, name: &AddonName) -> Result<&[Offer], Diagnostic> {
        self.offers.get(name).map(Vec::as_slice).ok_or_else(|| {
            let near = did_you_mean(name.as_str(), self.offers.keys().map(AddonName::as_str));
            Diagnostic::new(format!("there is no add-on named {name} in {}", self.titles.join(" or "))).hint(
                near.unwrap_or_else(|| {
                    "`fitout versions` lists what there is; --catalog or a path such as `.` adds more".to_owned()
                }),
            )
        })
    }
}

/// The index of the version that an Addon which names none gets: of those that fit, the newest that is
/// marked as the default, or else the newest release.
pub fn default_of(offers: &[Offer], platform: &Platform) -> Option<usize> {
    let fitting = offers.iter().map(Offer::entry).enumerate().filter(|(_, entry)| entry.misfit(platform).is_none());
    let rank = |entry: &Entry| (!entry.is_marked_default(platform), entry.version.is_pre_release());
    fitting.min_by_key(|(_, entry)| rank(entry)).map(|(index, _)| index)
}
