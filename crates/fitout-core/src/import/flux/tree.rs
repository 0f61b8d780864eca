//! Finding Flux's objects: in the given files, and in what their Kustomizations build.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::fmt;
use std::path::{Component, Path, PathBuf};

use serde_json::{Map, Value};

use super::substitute::Variables;
use super::{HELM_RELEASE, KUSTOMIZATION, marks};
use crate::diagnostic::{Diagnostic, Place};
use crate::import::release::{Derived, Disk};
use crate::import::{File, Import, Record, Tool};
use crate::json::Lenient;
use crate::selector::Labels;
use crate::yaml;

/// Where Kustomize says that it found an object.
const ORIGIN: &str = "config.kubernetes.io/origin";
/// A Kustomization is built again if its parent turns out to patch it, and may be its own parent.
const MOST_BUILDS: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Id {
    pub kind: String,
    pub name: String,
    pub namespace: String,
}

impl Id {
    pub(super) fn new(kind: &str, namespace: &str, name: &str) -> Self {
        let namespace = if namespace.is_empty() { "default" } else { namespace };
        Self { kind: kind.to_owned(), name: name.to_owned(), namespace: namespace.to_owned() }
    }

    fn of(body: &Value) -> Self {
        Self::new(body["kind"].text(), body["metadata"]["namespace"].text(), body["metadata"]["name"].text())
    }

    /// What `reference`, in this object, names.
    pub(super) fn beside(&self, kind: &str, reference: &Value) -> Self {
        let kind = reference["kind"].as_str().unwrap_or(kind);
        Self::new(kind, reference["namespace"].as_str().unwrap_or(&self.namespace), reference["name"].text())
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}

pub(super) struct Object {
    pub id: Id,
    pub record: Record,
    /// The same, to be looked at without taking anything.
    pub body: Value,
    /// The Kustomization that applies it.
    pub parent: Option<Id>,
    /// The variables in it, as written, whose values only the cluster has.
    pub unknown: BTreeSet<String>,
    file: String,
}

/// What a Kustomization applies, besides Flux's objects.
pub(super) struct Contents {
    pub folder: PathBuf,
    pub layout: Layout,
    pub others: BTreeSet<Id>,
    /// Those and Flux's.
    pub all: BTreeSet<Id>,
    /// The patches for what Flux is told not to prune.
    pub keeping: Vec<Value>,
    pub has_flux_objects: bool,
    /// Whether it installs Flux's controllers.
    pub has_flux: bool,
    pub has_variables: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Kustomization,
    Manifests,
    /// No kustomization itself, with some below it.
    Mixed,
}

/// A Kustomization whose folder may be on this disk.
pub struct Build {
    /// The name of its GitRepository, and the URL if that is among the objects.
    pub repository: String,
    pub url: Option<String>,
    /// From the repository's root, and never out of it.
    pub path: PathBuf,
    /// What Flux adds to the folder's kustomization. `components` are relative to the folder.
    pub settings: Map<String, Value>,
    id: Id,
}

/// What `kustomize build` printed, with origin annotations.
pub struct Built {
    pub folder: PathBuf,
    pub layout: Layout,
    pub text: String,
    /// The folder from which those annotations' paths start.
    pub base: PathBuf,
}

pub struct Tree {
    pub(super) import: Import,
    pub(super) derived: Derived,
    pub(super) objects: BTreeMap<Id, Object>,
    pub(super) contents: HashMap<Id, Contents>,
    pub(super) config_maps: HashMap<Id, Labels>,
    /// Other objects of the given files, until a Kustomization turns out to apply them.
    loose: HashMap<Id, Record>,
    pending: VecDeque<Id>,
    builds: HashMap<Id, usize>,
}

fn is_fluxs(body: &Value) -> bool {
    body["apiVersion"].text().split_once('/').is_some_and(|(group, _)| group.ends_with(".fluxcd.io"))
}

impl Tree {
    /// Starts from the given files, and from the given kustomizations as they build by themselves.
    pub fn new(files: &[File], built: &[Built], disk: &dyn Disk) -> Result<Self, Vec<Diagnostic>> {
        let (derived, objects, contents, config_maps, loose, pending, builds) = Default::default();
        let import = Import::new(Tool::Flux);
        let mut tree = Self { import, derived, objects, contents, config_maps, loose, pending, builds };
        for record in files.iter().flat_map(|file| tree.import.parse(file)).collect::<Vec<_>>() {
            tree.add_given(record, None);
        }
        for built in built {
            for (text, body) in documents(&built.text) {
                let file = origin(&body, built, disk);
                for record in tree.parse(text.to_owned(), &body, &file) {
                    tree.add_given(record, Some(&file));
                }
            }
        }
        if tree.objects.is_empty() {
            let texts = built.iter().map(|it| File { name: disk.shown(&it.folder), bytes: it.text.clone().into() });
            let copies = files.iter().map(|it| File { name: it.name.clone(), bytes: it.bytes.clone() });
            Import::new(Tool::Flux).read(&copies.chain(texts).collect::<Vec<_>>())?;
        }
        Ok(tree)
    }

    fn parse(&mut self, text: String, body: &Value, file: &str) -> Vec<Record> {
        let title = format!("{} `{}`", body["kind"].text(), body["metadata"]["name"].text());
        let file = self.derived.file(text, Place::file(file), title);
        self.import.parse(&file)
    }

    fn add_given(&mut self, record: Record, file: Option<&str>) {
        let body = record.node.to_value();
        let id = Id::of(&body);
        self.remember(&id, &body);
        if !is_fluxs(&body) {
            self.loose.insert(id, record);
            return;
        }
        if let Some(first) = self.objects.get(&id) {
            if first.body["spec"] != body["spec"] {
                let message = format!("{id} is defined again, after {}", self.derived.place(&first.record.place()));
                let hint =
                    "import the folder of one cluster, such as clusters/production: its Kustomizations are followed";
                self.import.error(Diagnostic::new(message).at(record.place()).hint(hint));
            }
            return record.take();
        }
        let file = file.map_or_else(|| record.place().file.to_string(), str::to_owned);
        self.insert(Object { id, record, body, parent: None, unknown: BTreeSet::new(), file });
    }

    fn insert(&mut self, object: Object) {
        if object.id.kind == KUSTOMIZATION {
            self.pending.push_back(object.id.clone());
        }
        self.objects.insert(object.id.clone(), object);
    }

    fn remember(&mut self, id: &Id, body: &Value) {
        if id.kind == "ConfigMap" && body["sops"].is_null() {
            self.config_maps.insert(id.clone(), body["data"].text_map());
        }
    }

    pub(super) fn of_kind(&self, kind: &'static str) -> impl Iterator<Item = &Object> {
        self.objects.values().filter(move |object| object.id.kind == kind)
    }

    /// Files often leave the namespace to whatever applies them, so the only one of that name will do.
    pub(super) fn find(&self, id: &Id) -> Option<&Object> {
        let first = Id { namespace: String::new(), ..id.clone() };
        let namesakes = self.objects.range(first..).map(|(_, it)| it);
        let mut namesakes = namesakes.take_while(|it| (&it.id.kind, &it.id.name) == (&id.kind, &id.name));
        let is_vague = |it: &&Object| id.namespace == "default" || it.body["metadata"]["namespace"].is_null();
        self.objects.get(id).or_else(|| namesakes.next().filter(is_vague).filter(|_| namesakes.next().is_none()))
    }

    /// Whether the Kustomization may apply anything that stays when Flux goes.
    pub(super) fn has_objects(&self, id: &Id) -> bool {
        self.contents.get(id).is_none_or(|contents| !contents.others.is_empty())
    }

    /// The object itself, or the nearest Kustomization around it, that names another cluster.
    pub(super) fn sent_away_by<'a>(&'a self, object: &'a Object) -> Option<&'a Object> {
        let line =
            std::iter::successors(Some(object), |it| self.objects.get(it.parent.as_ref()?).filter(|up| up.id != it.id));
        // Kustomizations may apply each other.
        line.take(self.objects.len()).find(|it| !it.body["spec"]["kubeConfig"].is_null())
    }

    /// The next to build. One that has to be passed over needs no answer.
    pub fn next_build(&mut self) -> Option<Build> {
        loop {
            // Another may yet bring the ConfigMap with its variables.
            let is_ready = |id: &Id| self.objects.get(id).is_none_or(|it| !Variables::of(self, it).awaits_config_map);
            let id = self.pending.remove(self.pending.iter().position(is_ready).unwrap_or(0))?;
            let count = self.builds.entry(id.clone()).or_default();
            *count += 1;
            if *count <= MOST_BUILDS
                && let Some(build) = self.objects.get(&id).and_then(|object| self.build(object))
            {
                return Some(build);
            }
        }
    }

    fn build(&self, object: &Object) -> Option<Build> {
        let (repository, path) = self.folder_of(object);
        let is_inside = path.components().all(|part| matches!(part, Component::Normal(_)));
        if repository.kind != "GitRepository" || !is_inside {
            return None;
        }
        let spec = &object.body["spec"];
        let same = ["namePrefix", "nameSuffix", "patches", "components"].map(|key| (key, key));
        let keys = same.into_iter().chain([("targetNamespace", "namespace")]);
        let settings = keys.filter_map(|(own, key)| Some((key.to_owned(), spec.get(own)?.clone()))).collect();
        let url = self.find(&repository).map(|source| source.body["spec"]["url"].text().to_owned());
        Some(Build { repository: repository.name, url, path, settings, id: object.id.clone() })
    }

    pub fn failed(&mut self, build: &Build, error: &str) {
        let place = self.objects.get(&build.id).map(|object| object.record.place());
        let note = Diagnostic::new(format!("its folder does not build: {error}")).at(place);
        self.import.note(note.hint("the releases in it are not imported: correct that, and import again"));
    }

    pub fn add_built(&mut self, build: Build, built: Built, disk: &dyn Disk) {
        let Some(owner) = self.objects.get(&build.id) else { return };
        let variables = Variables::of(self, owner);
        let (others, all, keeping, has_flux_objects, has_flux, has_variables) = Default::default();
        let (folder, layout) = (built.folder.clone(), built.layout);
        let mut contents = Contents { folder, layout, others, all, keeping, has_flux_objects, has_flux, has_variables };
        for (written, body) in documents(&built.text) {
            let (text, unknown) = variables.substitute(written, &body);
            let file = origin(&body, &built, disk);
            let body = documents(&text).next().map_or(body, |(_, substituted)| substituted);
            let id = Id::of(&body);
            contents.all.insert(id.clone());
            if is_fluxs(&body) {
                contents.has_flux_objects = true;
                for record in self.parse(text, &body, &file) {
                    let (id, body, unknown, file) = (id.clone(), body.clone(), unknown.clone(), file.clone());
                    self.add_child(Object { id, record, body, parent: Some(build.id.clone()), unknown, file });
                }
                continue;
            }
            self.remember(&id, &body);
            let as_written = Id::new(&id.kind, "", &id.name);
            [&id, &as_written].into_iter().filter_map(|id| self.loose.remove(id)).for_each(|record| record.take());
            if body["metadata"]["labels"]["app.kubernetes.io/part-of"] == "flux" {
                contents.has_flux = true;
            } else {
                contents.has_variables |= text != written || !unknown.is_empty();
                let keeping = marks::keeping(&body["metadata"]).filter(|patch| !contents.keeping.contains(patch));
                contents.keeping.extend(keeping);
                marks::notes(&id, &body["metadata"], &file).into_iter().for_each(|note| self.import.note(note));
                contents.others.insert(id);
            }
        }
        self.contents.insert(build.id, contents);
    }

    /// What a Kustomization makes of an object takes the place of the object as it was given.
    fn add_child(&mut self, child: Object) {
        let first = Id { namespace: String::new(), ..child.id.clone() };
        let namesakes =
            self.objects.range(first..).take_while(|(id, _)| (&id.kind, &id.name) == (&child.id.kind, &child.id.name));
        let is_its_draft = |it: &Object| it.parent.is_none() && it.file == child.file && it.id != child.id;
        let drafts: Vec<_> = namesakes.filter(|(_, it)| is_its_draft(it)).map(|(id, _)| id.clone()).collect();
        drafts.iter().filter_map(|id| self.objects.remove(id)).for_each(|draft| draft.record.take());
        match self.objects.get_mut(&child.id) {
            // The one that was given has line numbers.
            Some(known) if known.body["spec"] == child.body["spec"] => {
                child.record.take();
                known.parent = known.parent.take().or(child.parent);
                known.unknown = child.unknown;
            }
            Some(Object { parent: Some(parent), .. }) if Some(&*parent) != child.parent.as_ref() => {
                let is_addon = [HELM_RELEASE, KUSTOMIZATION].contains(&child.id.kind.as_str());
                let hint =
                    if is_addon { "import each cluster's folder apart" } else { "check the add-ons that use it" };
                child.record.note(format!("differs from the one that the {parent} applies, which is used"), hint);
            }
            known => {
                known.iter().for_each(|known| known.record.take());
                self.insert(child);
            }
        }
    }
}

/// Kustomize separates them in one way only.
fn documents(text: &str) -> impl Iterator<Item = (&str, Value)> {
    let mut rest = text;
    let pieces = std::iter::from_fn(move || {
        let end = rest.find("\n---\n").map_or(rest.len(), |at| at + 1);
        let piece = &rest[..end];
        rest = rest[end..].strip_prefix("---\n").unwrap_or_default();
        (!piece.is_empty()).then_some(piece)
    });
    pieces.filter_map(|piece| Some((piece, yaml::read("", piece.as_bytes()).next()?.ok()?.value)))
}

fn origin(body: &Value, built: &Built, disk: &dyn Disk) -> String {
    let found = documents(body["metadata"]["annotations"][ORIGIN].text()).next().map(|(_, it)| it).unwrap_or_default();
    match found["path"].as_str().filter(|_| found["repo"].is_null()) {
        Some(path) => disk.shown(&built.base.join(Path::new(path))),
        None => disk.shown(&built.folder),
    }
}

impl Object {
    /// One from a cluster has been decrypted, and its variables are filled in.
    pub(super) fn is_live(&self) -> bool {
        !self.body["metadata"]["uid"].is_null()
    }

    /// Takes what names it, and the marks that tools have left on it.
    pub(super) fn take_header(&self) {
        drop((self.record.name(), self.record.text_at("metadata.namespace")));
        let labels = self.record.get("metadata.labels").map(|labels| labels.entries()).unwrap_or_default();
        let is_mark = |key: &str| {
            key == ORIGIN
                || key.ends_with("toolkit.fluxcd.io/name")
                || key.ends_with("toolkit.fluxcd.io/namespace")
                || key.starts_with("reconcile.fluxcd.io/")
        };
        self.record
            .annotations()
            .into_iter()
            .chain(labels)
            .filter(|(key, _)| is_mark(key))
            .for_each(|(_, it)| it.take());
    }
}
