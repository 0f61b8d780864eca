//! A request for a chart, and choosing among the versions on offer.

use std::fmt;

use fitout_core::diagnostic::did_you_mean;
use fitout_core::version::{Range, Version};
use url::Url;

use crate::cache::Pin;
use crate::error::{FetchError, Problem, Result};
use crate::redact;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Wanted {
    /// Its path ends in a slash.
    pub(super) repository: Url,
    pub(super) name: String,
    /// Exact, or a range.
    pub(super) version: String,
    pub(super) ca_bundle: Option<String>,
}

impl Wanted {
    pub(crate) fn new(repository: &str, name: &str, version: &str, ca_bundle: Option<&str>) -> Result<Self> {
        let parsed = Url::parse(repository).ok();
        let mut repository = parsed
            .filter(|url| matches!(url.scheme(), "http" | "https" | "oci" | "oci+http") && url.has_host())
            .ok_or_else(|| Problem::Malformed {
                value: redact::url(repository),
                expected: "an https://, http:// or oci:// URL",
            })?;
        repository.set_path(&format!("{}/", repository.path().trim_end_matches('/')));
        let version = Some(version.trim()).filter(|version| !version.is_empty()).unwrap_or("*").to_owned();
        let wanted = Self { repository, name: name.to_owned(), version, ca_bundle: ca_bundle.map(str::to_owned) };
        wanted.range()?;
        Ok(wanted)
    }

    /// The chart at `oci://host/path/name`, which may end in `:tag`.
    pub(super) fn at_reference(&self, reference: &Url, version: &str) -> Result<Self> {
        let (repository, last) = reference.as_str().rsplit_once('/').unwrap_or_default();
        let (name, tag) = last.split_once(':').unwrap_or((last, version));
        Self::new(repository, name, &tag.replace('_', "+"), self.ca_bundle.as_deref())
    }

    /// To Helm, `1.2` is a range: any `1.2.x`.
    pub(crate) fn is_exact(&self) -> bool {
        let core = self.version.trim_start_matches('v').split(['-', '+']).next().unwrap_or_default();
        let numbers: Result<Vec<u64>, _> = core.split('.').map(str::parse).collect();
        numbers.is_ok_and(|numbers| numbers.len() == 3) && self.version.parse::<Version>().is_ok()
    }

    pub(super) fn pin(&self, version: &str) -> Pin {
        // The query stays, since it may select the content; a changed password does not.
        let query = self.repository.query().unwrap_or_default();
        Pin::new(&["chart", &redact::url(&self.repository), query, &self.name, version])
    }

    /// The pins under which an online run may have kept it. A repository may add a `v`, or drop one.
    pub(super) fn offline_pins(&self) -> [Pin; 2] {
        let other = self.version.strip_prefix('v').map_or_else(|| format!("v{}", self.version), str::to_owned);
        [self.pin(&self.version), self.pin(&other)]
    }

    /// As Helm chooses: the version that is spelt the same, or else the highest in the range.
    pub(super) fn choose<'a, T>(&self, offered: &'a [T], version: impl Fn(&T) -> &str) -> Result<&'a T> {
        if let Some(same) = offered.iter().find(|offer| version(offer) == self.version) {
            return Ok(same);
        }
        let range = self.range()?;
        let mut known: Vec<(Version, &T)> =
            offered.iter().filter_map(|offer| Some((version(offer).parse().ok()?, offer))).collect();
        known.sort_by(|(left, _), (right, _)| right.cmp(left));
        if let Some((_, offer)) = known.iter().find(|(version, _)| range.contains(version)) {
            return Ok(offer);
        }

        const SHOWN: usize = 5;
        let asked = self.version.trim_start_matches(['=', '>', '<', '~', '^', ' ']).parse::<Version>();
        let place = asked.map_or(0, |asked| known.partition_point(|(version, _)| *version > asked));
        let first = place.saturating_sub(SHOWN / 2).min(known.len().saturating_sub(SHOWN));
        Err(Problem::NoSuchVersion {
            repository: self.shown_repository(),
            name: self.name.clone(),
            version: self.version.clone(),
            nearest: known.iter().skip(first).take(SHOWN).map(|(_, offer)| version(offer).to_owned()).collect(),
        }
        .into())
    }

    pub(super) fn no_such_chart<'a>(&self, known: impl IntoIterator<Item = &'a str>) -> FetchError {
        let suggestion = did_you_mean(&self.name, known);
        Problem::NoSuchChart { repository: self.shown_repository(), name: self.name.clone(), suggestion }.into()
    }

    pub(super) fn shown_repository(&self) -> String {
        redact::url(&self.repository).trim_end_matches('/').to_owned()
    }

    fn range(&self) -> Result<Range> {
        let malformed = |_| Problem::Malformed { value: self.version.clone(), expected: "a version or a range" };
        Ok(self.version.parse().map_err(malformed)?)
    }
}

impl fmt::Display for Wanted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{} {}", self.shown_repository(), self.name, self.version)
    }
}
