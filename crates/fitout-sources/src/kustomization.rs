//! A kustomization's folder, and what Kustomize will read beyond it.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use fitout_core::source::KUSTOMIZATION_FILES;
use fitout_core::yaml;
use serde_json::Value;

use crate::error::{Problem, Result};
use crate::location::Location;
use crate::{Content, Fetched, Network, digest, limits, redact};

/// The fields, of a kustomization or of a built-in plugin's settings, that name files and folders.
const PATHS: [&str; 12] = [
    "bases",
    "components",
    "configurations",
    "crds",
    "env",
    "envs",
    "files",
    "patchesStrategicMerge",
    "path",
    "paths",
    "resources",
    "targetFilePath",
];
/// The fields whose entries have such fields.
const HOLDERS: [&str; 6] =
    ["configMapGenerator", "openapi", "patches", "patchesJson6902", "replacements", "secretGenerator"];
/// The fields that give a plugin's settings, in a file or in place.
const PLUGINS: [&str; 3] = ["generators", "transformers", "validators"];

pub(crate) fn read(location: &Location, network: Network, is_tenant: bool) -> Result<Fetched> {
    if file_in(location).is_none() {
        return Err(Problem::NotAKustomization { path: location.to_string() }.into());
    }
    // Kustomize follows references to anywhere in the repository, not only below this folder.
    location.check_links()?;
    let remote_bases = remote_bases(location, is_tenant)?;
    if let Some(address) = remote_bases.first().filter(|_| is_tenant) {
        return Err(Problem::BaseOnHub { kustomization: location.to_string(), address: address.clone() }.into());
    }
    if let Some(address) = remote_bases.first().filter(|_| network == Network::Offline) {
        return Err(Problem::RemoteBase { kustomization: location.to_string(), address: address.clone() }.into());
    }
    let digest = digest::of_tree(location.path()).map_err(|error| location.unreadable(error))?;
    Ok(Fetched { remote_bases, ..Fetched::new(digest, Content::Kustomize { folder: location.path().to_owned() }) })
}

fn file_in(folder: &Location) -> Option<&'static Path> {
    KUSTOMIZATION_FILES.iter().map(Path::new).find(|name| folder.path().join(name).is_file())
}

/// Follows every base, and refuses one that leaves a downloaded folder. What is missing or malformed
/// is left for Kustomize to explain.
fn remote_bases(top: &Location, is_tenant: bool) -> Result<Vec<String>> {
    let (mut folders, mut seen, mut remote) = (vec![top.clone()], BTreeSet::new(), BTreeSet::new());
    while let Some(folder) = folders.pop() {
        let Some(file) = file_in(&folder).filter(|_| seen.insert(folder.path().to_owned())) else { continue };
        for name in names(&folder, &folder.join(file)?, is_tenant)? {
            let address = name.to_lowercase();
            let address = address.trim_start_matches("git::");
            if address.starts_with("file://") && folder.is_confined() {
                return Err(Problem::LocalRepository { url: redact::url(&name) }.into());
            }
            if is_remote(address) {
                remote.insert(redact::url(&name));
                continue;
            }
            match folder.join_by_name(Path::new(&name)) {
                Ok(found) => folders.extend(found.path().is_dir().then_some(found)),
                Err(error) if matches!(error.problem(), Problem::OutOfBounds { .. }) => return Err(error),
                Err(_) => {}
            }
        }
    }
    Ok(remote.into_iter().collect())
}

/// Every path and address in a kustomization.
fn names(folder: &Location, file: &Location, is_tenant: bool) -> Result<Vec<String>> {
    let bytes = file.read(limits::MANIFEST_FILE)?;
    let kustomization = match yaml::read("", &bytes).next() {
        Some(Ok(document)) => document.value,
        // Kustomize might read more into it than we can.
        Some(Err(problem)) if folder.is_confined() => return Err(file.unreadable(io::Error::other(problem.message))),
        _ => return Ok(Vec::new()),
    };
    let mut names = paths(&kustomization);
    for plugin in entries(&kustomization, &PLUGINS).filter_map(Value::as_str) {
        let holder = folder.join_by_name(Path::new(plugin)).ok();
        if let Some(built) = holder.as_ref().filter(|holder| is_tenant && holder.path().is_dir()) {
            return Err(Problem::BuiltPlugin { path: built.to_string() }.into());
        }
        let bytes = holder.as_ref().and_then(|holder| holder.read(limits::MANIFEST_FILE).ok());
        for document in yaml::read("", bytes.as_deref().unwrap_or(plugin.as_bytes())) {
            match document {
                Ok(document) => names.extend(paths(&document.value)),
                Err(problem) if is_tenant => {
                    return Err(holder.as_ref().unwrap_or(file).unreadable(io::Error::other(problem.message)));
                }
                Err(_) => {}
            }
        }
        names.push(plugin.to_owned());
    }
    Ok(names)
}

fn paths(settings: &Value) -> Vec<String> {
    // Settings may come as a `List`.
    let items = settings.as_array().into_iter().flatten().chain(entries(settings, &["items"]));
    let mut paths: Vec<_> = items.flat_map(paths).collect();
    for holder in entries(settings, &HOLDERS).chain([settings]) {
        paths.extend(entries(holder, &PATHS).filter_map(Value::as_str).map(str::to_owned));
        // A generator's file may be given as `key=path`.
        let keyed = entries(holder, &["files"]).filter_map(|file| file.as_str()?.split_once('='));
        paths.extend(keyed.map(|(_, path)| path.to_owned()));
    }
    paths
}

/// The values of these fields, or the items of their lists. Go reads a field's name in any letter case.
fn entries<'a>(settings: &'a Value, fields: &'a [&str]) -> impl Iterator<Item = &'a Value> {
    // Unicode folds the long s to `s`.
    let is_wanted = |name: &str| fields.iter().any(|field| name.to_uppercase() == field.to_uppercase());
    let values = settings.as_object().into_iter().flatten().filter(move |(name, _)| is_wanted(name));
    values.flat_map(|(_, value)| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice))
}

/// The forms that Kustomize takes for a URL or a git repository.
fn is_remote(address: &str) -> bool {
    let is_login = |user: &str| user.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-');
    ["http:", "https:", "ssh://", "github.com/", "github.com:"].iter().any(|start| address.starts_with(start))
        || address.split_once('@').is_some_and(|(user, rest)| is_login(user) && rest.contains([':', '/']))
}
