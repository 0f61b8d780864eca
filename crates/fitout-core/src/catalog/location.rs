//! The `Catalog` document: where more `AddonVersion` documents are.

use std::borrow::Cow;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::addon::API_VERSION;
use crate::document;
use crate::source::{CatalogSource, Git, Remote, shown};

#[derive(Clone, Debug, PartialEq)]
pub enum Location {
    Starter,
    Folder(PathBuf),
    Remote(CatalogSource),
}

/// Where a catalog's AddonVersion documents are: one of `path`, `git`, `oci` and `starter`.
#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
struct Spec {
    /// A folder or file, here or inside `git`.
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    git: Option<Git>,
    /// An artifact, like `oci://registry.example.com/platform/catalog:stable`.
    #[serde(skip_serializing_if = "Option::is_none")]
    oci: Option<String>,
    /// The catalog that is built into Fitout.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    starter: bool,
    /// PEM certificates to trust, beside the system's, when downloading.
    #[serde(skip_serializing_if = "Option::is_none")]
    ca_bundle: Option<String>,
}

impl Location {
    pub fn has_login(&self) -> bool {
        let Self::Remote(source) = self else { return false };
        let (Remote::Oci { oci: url } | Remote::Git { git: Git { url, .. }, .. }) = &source.remote;
        crate::source::has_login(url)
    }
}

impl Serialize for Location {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let spec = match self.clone() {
            Self::Starter => Spec { starter: true, ..Spec::default() },
            Self::Folder(path) => Spec { path: Some(path), ..Spec::default() },
            Self::Remote(CatalogSource { remote: Remote::Oci { oci }, ca_bundle }) => {
                Spec { oci: Some(oci), ca_bundle, ..Spec::default() }
            }
            Self::Remote(CatalogSource { remote: Remote::Git { git, path }, ca_bundle }) => Spec {
                git: Some(git),
                path: Some(path).filter(|it| it.as_os_str() != "."),
                ca_bundle,
                ..Spec::default()
            },
        };
        spec.serialize(serializer)
    }
}

impl JsonSchema for Location {
    fn schema_name() -> Cow<'static, str> {
        "Catalog".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Spec::json_schema(generator)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidLocation(String);

/// The command line's form: `starter`, `oci://...`, `GIT-URL[#REF[:PATH]]`, or else a folder.
impl FromStr for Location {
    type Err = InvalidLocation;

    fn from_str(text: &str) -> Result<Self, InvalidLocation> {
        let (url, fragment) = text.split_once('#').unwrap_or((text, ""));
        let (reference, path) = fragment.split_once(':').unwrap_or((fragment, ""));
        let given = |part: &str| (!part.is_empty()).then(|| part.to_owned());
        let spec = match text {
            "starter" => json!({"starter": true}),
            _ if text.starts_with("oci://") || text.starts_with("oci+http://") => json!({"oci": text}),
            _ if url.contains("://") || url.starts_with("git@") => {
                json!({"git": {"url": url, "ref": given(reference)}, "path": given(path)})
            }
            _ => json!({"path": text}),
        };
        let written =
            json!({"apiVersion": API_VERSION, "kind": "Catalog", "metadata": {"name": "given"}, "spec": spec});
        let mut contents = document::read("", written.to_string().as_bytes());
        let problem = contents.problems.pop().and_then(|problem| problem.hint);
        contents.catalogs.pop().map(|it| it.spec).ok_or_else(|| InvalidLocation(problem.unwrap_or_default()))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Starter => f.write_str("starter"),
            Self::Folder(path) => path.display().fmt(f),
            Self::Remote(CatalogSource { remote: Remote::Oci { oci }, .. }) => f.write_str(&shown(oci)),
            Self::Remote(CatalogSource { remote: Remote::Git { git, path }, .. }) => {
                let within = if path.as_os_str() == "." { String::new() } else { format!(":{}", path.display()) };
                let fragment = git.reference.clone().unwrap_or_default() + &within;
                write!(f, "{}{}{fragment}", shown(&git.url), if fragment.is_empty() { "" } else { "#" })
            }
        }
    }
}
