//! Where an add-on's objects come from.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// `Addon.spec.source`. It serialises to the form that users write.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    #[serde(flatten)]
    pub content: Content,
    /// With this, the content's `path` is inside the repository.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub git: Option<Git>,
    /// PEM certificates to trust, beside the system's, when downloading.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ca_bundle: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Content {
    Chart(Chart),
    Kustomize { path: PathBuf },
    Manifests(Manifests),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Chart {
    /// A chart folder or a packaged chart.
    Path { path: PathBuf },
    /// `repo` is `https://`, `http://` or `oci://`. `version` is exact or a Helm-style range.
    Repository { repo: String, name: String, version: String },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Manifests {
    /// A file, or a folder that is read recursively.
    Path {
        path: PathBuf,
    },
    /// `sha256` is 64 lower-case hex digits.
    Url {
        url: String,
        sha256: String,
    },
    Inline {
        inline: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Git {
    pub url: String,
    /// A branch, tag or commit. The remote's default branch when absent.
    #[serde(rename = "ref", default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
}

impl Source {
    /// The content's `path`, whether on this machine or inside `git`.
    pub fn path(&self) -> Option<&PathBuf> {
        match &self.content {
            Content::Chart(Chart::Path { path })
            | Content::Kustomize { path }
            | Content::Manifests(Manifests::Path { path }) => Some(path),
            Content::Chart(Chart::Repository { .. })
            | Content::Manifests(Manifests::Url { .. } | Manifests::Inline { .. }) => None,
        }
    }
}
