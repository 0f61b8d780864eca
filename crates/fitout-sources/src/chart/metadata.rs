//! The fields that we need from `Chart.yaml` and `Chart.lock`.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::Files;
use crate::error::{Problem, Result};
use crate::yaml;

#[derive(Deserialize)]
pub(crate) struct Metadata {
    pub(super) name: String,
    pub(super) version: String,
}

#[derive(Deserialize)]
struct Dependencies<T> {
    dependencies: Option<Vec<T>>,
}

#[derive(Deserialize)]
pub(super) struct Dependency {
    pub(super) name: String,
    version: Option<String>,
    repository: Option<String>,
}

impl Dependency {
    pub(super) fn version(&self) -> &str {
        self.version.as_deref().filter(|version| !version.is_empty()).unwrap_or("*")
    }

    pub(super) fn repository(&self) -> &str {
        self.repository.as_deref().unwrap_or_default()
    }
}

impl Files {
    pub(crate) fn metadata(&self) -> Result<Metadata> {
        self.parse("Chart.yaml")?.ok_or_else(|| Problem::NotAChart { path: self.name().to_owned() }.into())
    }

    pub(super) fn declared_dependencies<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        Ok(self.dependencies(["requirements.yaml", "Chart.yaml"])?.unwrap_or_default())
    }

    pub(super) fn locked_dependencies(&self) -> Result<Option<Vec<Dependency>>> {
        self.dependencies(["requirements.lock", "Chart.lock"])
    }

    /// The `requirements` files are those of `apiVersion: v1` charts. Helm lets them win.
    fn dependencies<T: DeserializeOwned>(&self, files: [&str; 2]) -> Result<Option<Vec<T>>> {
        for file in files {
            if let Some(Some(Dependencies { dependencies: Some(found) })) = self.parse(file)? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    pub(super) fn parse<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        self.get(path).map(yaml::read).transpose().map_err(|error| self.invalid(format!("{path}: {error}")))
    }
}
