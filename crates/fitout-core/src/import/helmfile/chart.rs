//! A release's `chart`, in each of the forms that Helmfile takes.

use serde_json::{Value, json};

use super::{Options, State};
use crate::import::release::{Missing, in_repository, oci_reference};
use crate::json::Lenient;
use crate::source::{KUSTOMIZATION_FILES, shown};

pub(super) fn source(state: &State, index: usize, all: &[State], options: &Options) -> Result<Value, Missing> {
    let release = &state.releases()[index];
    let chart = [&state.body["chart"], &release["chart"], &release["directory"]].into_iter().find_map(Value::as_str);
    let chart = chart.unwrap_or_default();
    let newest = (state.setting(index, "devel") == true).then_some(">=0.0.0-0");
    let version = release["version"].as_str().and_then(|it| it.split('@').next()).filter(|it| !it.is_empty());
    let scheme =
        |is_plain: bool| if is_plain || state.setting(index, "plainHttp") == true { "oci+http" } else { "oci" };
    if let Some(address) = chart.strip_prefix("oci://") {
        let (repository, name, tag) = oci_reference(address);
        return in_repository(&format!("{}://{repository}", scheme(false)), name, version.or(tag).or(newest));
    }
    if let Some(address) = chart.strip_prefix("git::") {
        return Ok(in_git(address, ""));
    }
    let unknown = |cause: String| Missing::new(cause, "give it a `source` that Fitout has");
    if chart.contains("://") {
        return Err(unknown(format!("Fitout cannot fetch the chart at {}", shown(chart))));
    }
    if let Some(local) = on_disk(state, chart, options) {
        return Ok(local);
    }
    let Some((alias, name)) = chart.split_once('/').filter(|(alias, _)| !matches!(*alias, "" | "." | "..")) else {
        return Err(Missing::new(format!("there is no chart at {chart}"), "fetch or build it, and import again"));
    };
    if let Some(given) = options.repositories.iter().rfind(|it| it.name.as_deref() == Some(alias)) {
        return given.source(name, version.or(newest), options.disk);
    }
    // Helm's list of repositories is one for all files.
    let mut declared = std::iter::once(state).chain(all).flat_map(|state| state.body["repositories"].items());
    let Some(repository) = declared.find(|repository| repository["name"] == alias) else {
        let cause = format!("no helmfile declares the repository `{alias}` of the chart `{name}`");
        return Err(Missing::new(cause, format!("give it with --repo {alias}=URL")));
    };
    let url = repository["url"].text().trim_end_matches('/');
    if repository["oci"] == true || url.starts_with("oci://") {
        let address = format!("{}/{name}", url.trim_start_matches("oci://"));
        let (address, name, _) = oci_reference(&address);
        return in_repository(
            &format!("{}://{address}", scheme(repository["plainHttp"] == true)),
            name,
            version.or(newest),
        );
    }
    match url.strip_prefix("git+") {
        Some(address) => Ok(in_git(address, name)),
        None => in_repository(url, name, version.or(newest)),
    }
}

/// Helmfile makes a chart of a folder that is none.
fn on_disk(state: &State, chart: &str, Options { disk, .. }: &Options) -> Option<Value> {
    let path = state.folder().join(chart);
    let (written, has) = (disk.written(&path), |name: &str| disk.read(&path.join(name)).is_some());
    Some(match disk.is_folder(&path) {
        true if has("Chart.yaml") => json!({"chart": {"path": written}}),
        true if KUSTOMIZATION_FILES.into_iter().any(has) => json!({"kustomize": {"path": written}}),
        true => json!({"manifests": {"path": written}}),
        false => disk.read(&path).map(|_| json!({"chart": {"path": written}}))?,
    })
}

/// `URL@PATH?ref=REF`, as Helmfile and helm-git write it.
fn in_git(address: &str, name: &str) -> Value {
    let (address, query) = address.split_once('?').unwrap_or((address, ""));
    // An `@` before the repository's path belongs to a user.
    let host = address.find("://").map_or(0, |at| at + "://".len());
    let (front, back) = address.split_at(address[host..].find('/').map_or(address.len(), |at| host + at));
    let (repository, folder) = back.split_once('@').or_else(|| back.split_once("//")).unwrap_or((back, ""));
    let path = format!("{folder}/{name}");
    let path = Some(path.trim_matches('/')).filter(|path| !path.is_empty()).unwrap_or(".");
    let mut source = json!({"git": {"url": format!("{front}{repository}")}, "chart": {"path": path}});
    if let Some((_, reference)) = url::form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == "ref") {
        source["git"]["ref"] = reference.into();
    }
    source
}
