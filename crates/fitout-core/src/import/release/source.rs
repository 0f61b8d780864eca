//! Where a release's chart comes from.

use std::path::Path;
use std::str::FromStr;

use serde_json::{Value, json};

use super::Disk;
use crate::diagnostic::Diagnostic;
use crate::import::{Document, Import};
use crate::source::shown;
use crate::version::Range;
use crate::yaml;

const SCHEMES: [&str; 4] = ["https://", "http://", "oci://", "oci+http://"];

/// A chart repository or a local folder that the user supplies, written `[NAME=]LOCATION`.
#[derive(Clone, Debug)]
pub struct Repository {
    pub name: Option<String>,
    location: String,
}

#[derive(Debug, thiserror::Error)]
#[error("write it like traefik=https://traefik.github.io/charts, with an https://, http:// or oci:// URL or a path")]
pub struct InvalidRepository;

impl FromStr for Repository {
    type Err = InvalidRepository;

    fn from_str(text: &str) -> Result<Self, InvalidRepository> {
        let named = text.split_once('=').filter(|(name, _)| !name.contains('/'));
        let (name, location) = named.map_or((None, text), |(name, location)| (Some(name), location));
        let is_known = !location.contains("://") || SCHEMES.iter().any(|scheme| location.starts_with(scheme));
        let repository = Self { name: name.map(str::to_owned), location: location.to_owned() };
        (is_known && !location.is_empty() && name != Some("")).then_some(repository).ok_or(InvalidRepository)
    }
}

impl Repository {
    pub fn path(&self) -> Option<&Path> {
        (!self.location.contains("://")).then(|| Path::new(&self.location))
    }

    /// A path is the chart itself, or a folder that has it by name.
    pub(in crate::import) fn source(
        &self,
        chart: &str,
        version: Option<&str>,
        disk: &dyn Disk,
    ) -> Result<Value, Missing> {
        let Some(path) = self.path() else { return in_repository(&self.location, chart, version) };
        let archive = format!("{chart}-{}.tgz", version.unwrap_or_default());
        let is_chart =
            |it: &&Path| disk.read(&if disk.is_folder(it) { it.join("Chart.yaml") } else { it.into() }).is_some();
        let (inside, packed) = (path.join(chart), path.join(&archive));
        let has_name = |bytes: Vec<u8>| yaml::read("", &bytes).flatten().any(|it| it.value["name"] == chart);
        let is_meant = self.name.is_some()
            || path.ends_with(&archive)
            || disk.read(&path.join("Chart.yaml")).and_then(Result::ok).is_some_and(has_name);
        let own = is_meant.then_some(path);
        match [&*inside, &*packed].into_iter().chain(own).find(is_chart) {
            Some(found) => Ok(json!({"chart": {"path": disk.written(found)}})),
            None => Err(Missing::new(format!("{} has no chart `{chart}`", self.location), "correct its --repo")),
        }
    }
}

/// Why there is no source.
pub(in crate::import) struct Missing {
    cause: String,
    hint: String,
}

impl Missing {
    pub(in crate::import) fn new(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { cause: cause.into(), hint: hint.into() }
    }
}

pub(in crate::import) fn in_repository(url: &str, name: &str, version: Option<&str>) -> Result<Value, Missing> {
    if !SCHEMES.iter().any(|scheme| url.starts_with(scheme)) {
        let cause = format!("Fitout cannot read the chart repository {}", shown(url));
        return Err(Missing::new(cause, "serve the chart over HTTP, from an OCI registry or from Git"));
    }
    let version = version.filter(|version| !version.is_empty()).unwrap_or("*");
    if version.parse::<Range>().is_err() {
        return Err(Missing::new(
            format!("`{version}` is no version of the chart `{name}`"),
            "name a version or a range",
        ));
    }
    Ok(json!({"chart": {"repo": url.trim_end_matches('/'), "name": name, "version": version}}))
}

/// The repository, name and tag of `oci://host/path/name:tag@digest`.
pub(in crate::import) fn oci_reference(url: &str) -> (&str, &str, Option<&str>) {
    let (repository, last) = url.trim_end_matches('/').rsplit_once('/').unwrap_or((url, ""));
    let last = last.split('@').next().unwrap_or_default();
    last.split_once(':').map_or((repository, last, None), |(name, tag)| (repository, name, Some(tag)))
}

/// `url` less its password or token.
fn without_login(url: &str) -> String {
    if crate::source::has_login(url) { shown(url) } else { url.to_owned() }
}

/// An add-on without a source is disabled, so that the rest can go ahead and its values are not lost.
pub(in crate::import) fn set_source(import: &Import, addon: &mut Document, source: Result<Value, Missing>) {
    let name = addon.name.clone();
    let origin = addon.origin.clone();
    let note = |message: String, hint: String| import.note(Diagnostic::new(message).at(origin.clone()).hint(hint));
    let mut source = source.unwrap_or_else(|Missing { cause, hint }| {
        let hint = format!("{hint}; or correct its `source` and remove `enabled: false`");
        note(format!("{cause}, so the add-on `{name}` is disabled"), hint);
        addon.set("enabled", false);
        json!({"chart": {"path": format!("charts/{name}")}})
    });
    for pointer in ["/chart/repo", "/git/url"] {
        if let Some(Value::String(url)) = source.pointer_mut(pointer)
            && without_login(url) != *url
        {
            *url = without_login(url);
            note(
                format!("the login in the URL of {url} is not written"),
                "log in with Helm's or Git's own means".into(),
            );
        }
    }
    let range = source["chart"]["version"].as_str().and_then(|text| text.parse::<Range>().ok());
    if range.is_some_and(|range| !range.is_exact()) && super::is_enabled(addon) {
        let message = format!("the add-on `{name}` has no exact chart version, so its first apply may be an upgrade");
        note(message, "set `source.chart.version` to what `helm list` shows".into());
    }
    addon.set("source", source);
}
