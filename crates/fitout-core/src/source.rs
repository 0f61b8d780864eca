//! Where an add-on's objects come from.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::addon::AddonName;
use crate::catalog::Request;
use crate::component::Component;
use crate::digest::Digest;
use crate::eks::EksSource;

/// The names that Kustomize looks for in a folder.
pub const KUSTOMIZATION_FILES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// Where the objects come from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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
    /// On a hub: the Secret beside the Addon that holds the login.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<SecretRef>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SecretRef {
    pub name: String,
}

/// Local paths, each with the digest of the archive in which it was sent to a hub.
pub type Files = BTreeMap<String, Digest>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Content {
    Chart(Chart),
    Kustomize {
        path: PathBuf,
    },
    Manifests(Manifests),
    /// An `AddonVersion`. Without a `version`, the default for the cluster's Kubernetes version.
    Catalog {
        name: AddonName,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        version: Option<Request>,
    },
    /// One that is built into Fitout.
    Component(Component),
    Eks(EksSource),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Chart {
    /// A chart folder or a packaged chart.
    Path { path: PathBuf },
    /// `repo` is `https://`, `http://` or `oci://`. `version` is exact or a Helm-style range.
    Repository { repo: String, name: String, version: String },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Git {
    pub url: String,
    /// A branch, tag or commit. The remote's default branch when absent.
    #[serde(rename = "ref", default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
}

impl Source {
    /// The content's `path`, unless it is inside `git`.
    pub fn local_path(&self) -> Option<&PathBuf> {
        self.path().filter(|_| self.git.is_none())
    }

    /// The content's `path`, whether on this machine or inside `git`.
    pub fn path(&self) -> Option<&PathBuf> {
        match &self.content {
            Content::Chart(Chart::Path { path })
            | Content::Kustomize { path }
            | Content::Manifests(Manifests::Path { path }) => Some(path),
            Content::Chart(Chart::Repository { .. })
            | Content::Catalog { .. }
            | Content::Component(_)
            | Content::Eks(_)
            | Content::Manifests(Manifests::Url { .. } | Manifests::Inline { .. }) => None,
        }
    }
}

/// Without any login, and without an inline manifest's text.
impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.content {
            Content::Chart(Chart::Path { path }) => write!(f, "chart {}", path.display()),
            Content::Chart(Chart::Repository { repo, name, version }) => {
                write!(f, "chart {name} {version} from {}", shown(repo))
            }
            Content::Kustomize { path } => write!(f, "kustomization {}", path.display()),
            Content::Manifests(Manifests::Path { path }) => write!(f, "manifests {}", path.display()),
            Content::Manifests(Manifests::Url { url, .. }) => write!(f, "manifests {}", shown(url)),
            Content::Manifests(Manifests::Inline { .. }) => f.write_str("inline manifests"),
            Content::Catalog { name, .. } => write!(f, "catalog entry {name}"),
            Content::Component(component) => write!(f, "component {}", component.name()),
            Content::Eks(eks) => write!(f, "Amazon EKS add-on {}", eks.name),
        }?;
        self.git.iter().try_for_each(|git| write!(f, " in {git}"))
    }
}

/// A catalog that has to be downloaded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CatalogSource {
    pub remote: Remote,
    pub ca_bundle: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Remote {
    Git { git: Git, path: PathBuf },
    Oci { oci: String },
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Git { git, path } => write!(f, "git {git} {}", path.display()),
            Self::Oci { oci } => f.write_str(&shown(oci)),
        }
    }
}

impl fmt::Display for Git {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", shown(&self.url), self.reference.as_deref().unwrap_or("HEAD"))
    }
}

/// Whether `url`, which need not be valid, holds a secret. A user's name alone is none over SSH, and a token elsewhere.
pub(crate) fn has_login(url: &str) -> bool {
    let Ok(it) = url::Url::parse(url) else { return url.contains("://") && url.contains('@') };
    it.password().is_some() || it.query().is_some() || (it.scheme() != "ssh" && !it.username().is_empty())
}

/// `url` without its user, password, query and fragment. It need not be valid: those are the ones
/// most often quoted.
pub fn shown(url: impl AsRef<str>) -> String {
    let url = url.as_ref();
    if let Ok(mut parsed) = url::Url::parse(url)
        && parsed.set_password(None).is_ok()
        && parsed.set_username("").is_ok()
    {
        parsed.set_query(None);
        parsed.set_fragment(None);
        return parsed.into();
    }
    let (scheme, rest) = url.split_at(url.find("://").map_or(0, |at| at + "://".len()));
    let rest = rest.rsplit('@').next().unwrap_or_default();
    format!("{scheme}{}", rest.split(['?', '#']).next().unwrap_or_default())
}

#[test]
fn a_login_is_found_even_where_it_spoils_the_url() {
    let with = ["https://me:pa/ss@example.com/c", "https://token@example.com", "https://example.com/?token=x"];
    assert_eq!(with.map(has_login), [true; 3]);
    assert_eq!(
        ["ssh://git@example.com/a", "git@example.com:a", "oci://example.com/a@sha256:0"].map(has_login),
        [false; 3]
    );
}
