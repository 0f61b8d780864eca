//! Choosing among the versions that EKS offers.

use super::EksSource;
use crate::catalog::{Publication, Request};
use crate::diagnostic::Diagnostic;
use crate::version::Version;

/// One add-on in EKS's catalog, for one Kubernetes version.
#[derive(Clone, Debug)]
pub struct Listing {
    pub name: String,
    pub publication: Publication,
    /// Newest first.
    pub versions: Vec<Offered>,
}

#[derive(Clone, Debug)]
pub struct Offered {
    pub version: Version,
    pub is_default: bool,
    pub architectures: Vec<String>,
}

/// How firmly an add-on stays at the version that it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keeping {
    /// The request is the one on record.
    SameRequest,
    NewRequest,
    Refresh,
}

impl Listing {
    pub fn default_version(&self) -> Option<&Version> {
        self.versions.iter().find(|it| it.is_default).or(self.versions.first()).map(|it| &it.version)
    }
}

/// The `installed` version, if it stays. Nothing moves merely because EKS has published a newer one.
pub fn kept<'a>(source: &EksSource, installed: Option<&'a Version>, keeping: Keeping) -> Option<&'a Version> {
    installed.filter(|installed| match &source.version {
        None => true,
        Some(Request::Latest) => keeping == Keeping::SameRequest,
        Some(Request::Range(range)) => range.contains(installed) && (keeping != Keeping::Refresh || range.is_exact()),
    })
}

/// `listings` are EKS's answer for this name and `kubernetes`.
pub fn choose(source: &EksSource, listings: &[Listing], kubernetes: &str) -> Result<Version, Diagnostic> {
    const SHOWN: usize = 8;
    let name = &source.name;
    let Some(listing) = listings.iter().find(|it| it.name == *name && !it.versions.is_empty()) else {
        let problem = Diagnostic::new(format!("EKS has no add-on named `{name}` for Kubernetes {kubernetes}"));
        return Err(problem.hint("`fitout versions --eks` lists those that it has"));
    };
    let mut all = listing.versions.iter().map(|it| &it.version);
    let chosen = match &source.version {
        None => listing.default_version(),
        Some(Request::Latest) => all.find(|version| !version.is_pre_release()),
        Some(Request::Range(range)) => all.find(|version| range.contains(version)),
    };
    chosen.cloned().ok_or_else(|| {
        let request = source.version.as_ref().unwrap_or(&Request::Latest);
        let newest: Vec<_> = listing.versions.iter().take(SHOWN).map(|it| it.version.to_string()).collect();
        Diagnostic::new(format!("EKS has no version {request} of {name} for Kubernetes {kubernetes}"))
            .hint(format!("its newest are {}", newest.join(", ")))
    })
}
