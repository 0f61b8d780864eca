//! The lock file, which holds still whatever could change while the files stay as they are.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::source::{Chart, Content, Source, shown};
use crate::version::{Range, Version};
use crate::yaml;

pub const FILE_NAME: &str = "fitout.lock";
/// The format that this build writes, and the newest that it reads.
pub const FORMAT: u64 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Lock {
    /// For runs without `--cluster`.
    #[serde(flatten)]
    pub plain: Pins,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub clusters: BTreeMap<String, Pins>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Pins {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub catalogs: BTreeMap<String, CatalogPin>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub addons: BTreeMap<String, Pin>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CatalogPin {
    pub request: String,
    /// A commit, or the digest of an OCI manifest.
    pub revision: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Pin {
    /// What the files asked for. The pin holds only while they still do.
    pub request: String,
    /// Of the catalog entry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<Version>,
    /// Covers the entry's source, values, schema and requirements.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entry: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart_version: Option<Version>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// Of what was fetched.
    pub digest: String,
}

/// An Addon's part of the lock file, as `fitout push` sends it to a hub.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AddonPins {
    /// For the clusters that have none of their own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<Pin>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub clusters: BTreeMap<String, Pin>,
}

impl Lock {
    pub fn pins(&self, cluster: Option<&str>) -> Pins {
        cluster.map_or(Some(&self.plain), |name| self.clusters.get(name)).cloned().unwrap_or_default()
    }

    pub fn pins_mut(&mut self, cluster: Option<&str>) -> &mut Pins {
        match cluster {
            Some(name) => self.clusters.entry(name.to_owned()).or_default(),
            None => &mut self.plain,
        }
    }

    pub fn to_text(&self) -> String {
        let head =
            format!("# Written by Fitout. Commit it; `fitout lock --update` moves what it pins.\nformat: {FORMAT}\n");
        if *self == Self::default() { head } else { head + &yaml::to_string(&serde_json::json!(self)) }
    }
}

impl Pin {
    /// What it is pinned to, for people.
    pub fn summary(&self) -> String {
        let version = self.version.as_ref().or(self.chart_version.as_ref()).map(ToString::to_string);
        version.or_else(|| Some(self.commit.as_ref()?.chars().take(12).collect())).unwrap_or_default()
    }

    /// Replaces what floats in `source`.
    pub fn fix(&self, source: &mut Source) {
        if let (Content::Chart(Chart::Repository { version, .. }), Some(exact)) =
            (&mut source.content, &self.chart_version)
        {
            *version = exact.to_string();
        }
        if let (Some(git), Some(commit)) = (&mut source.git, &self.commit) {
            git.reference = Some(commit.clone());
        }
    }
}

/// What a source asks for, if the answer can change with time. It has no password.
pub fn request_of(source: &Source) -> Option<String> {
    match (&source.content, &source.git) {
        (Content::Catalog { name, version }, _) => {
            Some(format!("catalog {name} {}", version.as_ref().map_or("default".to_owned(), ToString::to_string)))
        }
        (Content::Chart(Chart::Repository { repo, name, version }), _) => {
            let is_exact = version.parse().is_ok_and(|range: Range| range.is_exact());
            (!is_exact).then(|| format!("chart {} {name} {version}", shown(repo)))
        }
        (_, Some(git)) if !git.reference.as_deref().is_some_and(is_commit) => {
            Some(format!("git {git} {}", source.path()?.display()))
        }
        _ => None,
    }
}

pub(crate) fn is_commit(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
