//! Packing the local files that documents name, and renaming them for the hub.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use fitout_core::diagnostic::{Diagnostic, Place};
use fitout_core::digest::Digest;
use fitout_core::document::outline;
use fitout_core::json::Lenient;
use fitout_core::sops::Encrypted;
use fitout_core::source::Source;
use fitout_engine::{Copied, Copier, Workshop, load};
use futures::StreamExt;
use serde_json::{Value, json};

use super::{Item, invalid};
use crate::client::AT_ONCE;
use crate::{Error, archive};

const SOURCES: [&str; 3] = ["chart", "kustomize", "manifests"];
const INLINE: &str = "inline.yaml";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    Source,
    Values,
    Patch,
}

impl Role {
    /// Relative and without `..`. Each role has a folder, since a values file may lie inside the chart.
    fn rename(self, written: &str) -> String {
        let folder = match self {
            Self::Source => "source",
            Self::Values => "values",
            Self::Patch => "patches",
        };
        let parts = written.split('/').filter(|part| !matches!(*part, "" | "."));
        let parts = parts.map(|part| if part == ".." { "_up" } else { part });
        let root = written.starts_with('/').then_some("_root");
        [folder].into_iter().chain(root).chain(parts).collect::<Vec<_>>().join("/")
    }
}

/// What one archive is made from.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    File(PathBuf),
    /// The source is JSON. `root` bounds a downloaded catalog.
    Source {
        source: String,
        base: PathBuf,
        root: Option<PathBuf>,
    },
}

struct Want {
    path: String,
    origin: Origin,
    /// Whether a cluster is known to use it. If not, it may only happen to fit a path with variables.
    is_certain: bool,
    place: Place,
}

pub(super) struct Packer<'a> {
    workshop: &'a Workshop,
    decrypts: bool,
    /// For each item, in turn.
    wants: Vec<Vec<Want>>,
    /// With the first item that names it.
    origins: BTreeMap<Origin, (String, Place)>,
    problems: Vec<Diagnostic>,
}

/// Where a spec names local files, as JSON pointers.
fn mentions(spec: &Value) -> Vec<(Role, String)> {
    let sources = SOURCES.iter().filter(|_| spec["source"]["git"].is_null());
    let mut found: Vec<_> = sources.map(|kind| (Role::Source, format!("/source/{kind}/path"))).collect();
    let count = |pointer: String| 0..spec.pointer(&pointer).map_or(0, |list| list.items().len());
    let overrides = count("/clusters/overrides".to_owned()).map(|index| format!("/clusters/overrides/{index}"));
    for holder in overrides.chain([String::new()]) {
        found.extend(
            count(format!("{holder}/valuesFiles")).map(|at| (Role::Values, format!("{holder}/valuesFiles/{at}"))),
        );
        found.extend(count(format!("{holder}/patches")).map(|at| (Role::Patch, format!("{holder}/patches/{at}/path"))));
    }
    found.retain(|(_, pointer)| spec.pointer(pointer).is_some());
    found
}

fn has_encrypted_inline(spec: &Value) -> bool {
    Encrypted::recognise("", spec["source"]["manifests"]["inline"].text().as_bytes()).is_some()
}

/// How far a path leads from its folder.
fn ascent(path: &str) -> (bool, usize) {
    (path.starts_with('/'), path.split('/').filter(|part| *part == "..").count())
}

impl<'a> Packer<'a> {
    pub(super) fn new(workshop: &'a Workshop, decrypts: bool) -> Self {
        Self { workshop, decrypts, wants: Vec::new(), origins: BTreeMap::new(), problems: Vec::new() }
    }

    /// `used` are the paths that it comes to on the known clusters.
    pub(super) fn want(&mut self, item: &Item, base: &Path, root: Option<&Path>, used: &BTreeSet<(Role, PathBuf)>) {
        let spec = &item.body["spec"];
        self.refuse_local_repository(item);
        let (mut paths, mut varying) = (BTreeMap::new(), Vec::new());
        for (role, pointer) in mentions(spec) {
            let text = spec.pointer(&pointer).map(Lenient::text).unwrap_or_default();
            let place = item.written.place(&format!("spec{}", pointer.replace('/', ".")));
            if outline(text, "", str::to_owned) == text {
                // What is switched off may have lost its files.
                let is_certain = spec["enabled"] != false || used.contains(&(role, text.into()));
                paths.insert((role, PathBuf::from(text)), (is_certain, place));
                continue;
            }
            for path in load::matches(base, text) {
                paths.entry((role, path)).or_insert((false, place.clone()));
            }
            varying.push((role, ascent(text), place));
        }
        for (role, path) in used {
            let fits = |it: &&(Role, _, Place)| it.0 == *role && it.1 == ascent(&path.to_string_lossy());
            match (paths.get_mut(&(*role, path.clone())), varying.iter().find(fits)) {
                (Some((is_certain, _)), _) => *is_certain = true,
                (None, Some((.., place))) => drop(paths.insert((*role, path.clone()), (true, place.clone()))),
                (None, None) => self.problems.push(
                    Diagnostic::new(format!("a variable leads out of the folder, to {}", path.display()))
                        .at(varying.iter().find(|it| it.0 == *role).map(|(.., place)| place.clone()))
                        .hint("on a hub, a leading `/` and each `..` must be in the path itself, not in a variable"),
                ),
            }
        }
        let of_source = |path: Option<&Path>| {
            let mut source = json!({"caBundle": spec["source"]["caBundle"]});
            for kind in SOURCES.into_iter().filter(|kind| !spec["source"][kind].is_null()) {
                source[kind] =
                    path.map_or_else(|| spec["source"][kind].clone(), |it| json!({"path": it.to_string_lossy()}));
            }
            Origin::Source { source: source.to_string(), base: base.to_owned(), root: root.map(Path::to_owned) }
        };
        let want = |((role, path), (is_certain, place)): ((Role, PathBuf), _)| {
            let origin = if role == Role::Source { of_source(Some(&path)) } else { Origin::File(base.join(&path)) };
            Want { path: role.rename(&path.to_string_lossy()), origin, is_certain, place }
        };
        let mut wants: Vec<_> = paths.into_iter().map(want).collect();
        if has_encrypted_inline(spec) {
            let place = item.written.place("spec.source.manifests.inline");
            wants.push(Want { path: Role::Source.rename(INLINE), origin: of_source(None), is_certain: true, place });
        }
        for Want { origin, place, .. } in &wants {
            self.origins.entry(origin.clone()).or_insert_with(|| (item.name().to_owned(), place.clone()));
        }
        self.wants.push(wants);
    }

    fn refuse_local_repository(&mut self, item: &Item) {
        let Some(url) = item.body["spec"]["source"]["git"]["url"].as_str().filter(|url| !url.contains("${")) else {
            return;
        };
        if fitout_core::paths::is_local_repository(url) {
            let problem = Diagnostic::new("a hub cannot read a Git repository on this machine");
            let hint = "give an address that the hub can reach, or leave out `git` and name a checkout with `path`";
            self.problems.push(problem.at(item.written.place("spec.source.git.url")).hint(hint));
        }
    }

    /// Rewrites `items`, which are those that were given to `want`, and returns their archives.
    pub(super) async fn pack(
        self,
        items: impl Iterator<Item = &mut Item>,
        notes: &mut Vec<String>,
    ) -> Result<BTreeMap<Digest, Vec<u8>>, Error> {
        let packer = &self;
        let packing = self
            .origins
            .iter()
            .map(|(origin, (name, place))| async move { (origin, packer.archive(origin, (name, place)).await) });
        let packed: BTreeMap<_, _> = futures::stream::iter(packing).buffer_unordered(AT_ONCE).collect().await;
        let (mut archives, mut problems, mut missing) = (BTreeMap::new(), self.problems.clone(), Vec::new());
        for (item, wants) in items.zip(&self.wants) {
            let mut files = BTreeMap::new();
            for Want { path, origin, is_certain, .. } in wants {
                match &packed[origin] {
                    Ok(Packed { encrypted: Some(place), .. }) if !self.decrypts => problems.push(
                        Diagnostic::new("this is encrypted, and would have to be printed in plain text").at(place.clone()).hint(
                            "push it straight to the hub, or keep the values in a Secret there, for `valuesFrom` with `from: hub`",
                        ),
                    ),
                    Ok(Packed { digest, bytes, .. }) => {
                        archives.entry(digest.clone()).or_insert_with(|| bytes.clone());
                        files.insert(path, digest);
                    }
                    Err(error) if !is_certain => {
                        notes.push(format!("{}: no cluster is known to use it, so this is left out: {error}", item.name()));
                    }
                    Err(fitout_engine::Error::Invalid(found)) => problems.extend(found.clone()),
                    Err(fitout_engine::Error::Unavailable(found)) => missing.extend(found.clone()),
                    Err(error) => missing.push(Diagnostic::new(error.to_string())),
                }
            }
            rewrite(&mut item.body["spec"], &files);
        }
        missing.dedup();
        match () {
            () if !problems.is_empty() => Err(invalid(problems)),
            () if !missing.is_empty() => Err(fitout_engine::Error::Unavailable(missing).into()),
            () => Ok(archives),
        }
    }

    async fn archive(&self, origin: &Origin, subject: (&str, &Place)) -> Result<Packed, fitout_engine::Error> {
        let copier = Copier::new(self.workshop, self.decrypts);
        let Copied { tree, secrets, encrypted } = match origin {
            Origin::File(path) => copier.file(path.strip_prefix(".").unwrap_or(path)).await?,
            Origin::Source { source, base, root } => {
                let source: Source = serde_json::from_str(source).map_err(|error| {
                    Diagnostic::new(format!("the source is not valid: {error}")).at(subject.1.clone())
                })?;
                copier.source(&source, base, root.as_deref(), subject).await?
            }
        };
        let bytes = archive::pack(&tree, &secrets).map_err(|problem| problem.at(subject.1.clone()))?;
        Ok(Packed { digest: Digest::of_bytes(&bytes), bytes, encrypted })
    }
}

struct Packed {
    digest: Digest,
    bytes: Vec<u8>,
    encrypted: Option<Place>,
}

fn rewrite(spec: &mut Value, files: &BTreeMap<&String, &Digest>) {
    if has_encrypted_inline(spec) {
        spec["source"]["manifests"] = json!({"path": INLINE});
    }
    let mentions = mentions(spec);
    for (role, pointer) in &mentions {
        spec.pointer_mut(pointer).into_iter().for_each(|path| *path = role.rename(path.text()).into());
    }
    if mentions.iter().any(|(role, _)| *role == Role::Source)
        && let Some(built) = spec["source"].as_object_mut().and_then(|source| source.remove("kustomize"))
    {
        spec["source"]["manifests"] = built;
    }
    if !files.is_empty() {
        spec["files"] = json!(files);
    }
}
