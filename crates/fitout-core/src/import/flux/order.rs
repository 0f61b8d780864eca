//! `dependsOn` as `requires`. Flux orders HelmReleases and Kustomizations apart, and one inside the other.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

use super::tree::{Id, Object, Tree};
use crate::import::Document;
use crate::import::release::{Names, is_enabled, requirement};
use crate::json::Lenient;

pub(super) struct Order<'a> {
    tree: &'a Tree,
    addons: &'a BTreeMap<Id, Document>,
    children: HashMap<&'a Id, Vec<&'a Object>>,
}

/// The search for what one add-on requires.
#[derive(Default)]
struct Search<'a> {
    /// The add-on's own object, and the Kustomizations that it is in.
    line: Vec<&'a Object>,
    seen: BTreeSet<&'a Id>,
    /// Each with whether it is there.
    names: BTreeMap<String, bool>,
}

impl<'a> Order<'a> {
    pub(super) fn new(tree: &'a Tree, addons: &'a BTreeMap<Id, Document>) -> Self {
        let mut children: HashMap<_, Vec<_>> = HashMap::new();
        for object in tree.objects.values() {
            object.parent.iter().for_each(|parent| children.entry(parent).or_default().push(object));
        }
        Self { tree, addons, children }
    }

    pub(super) fn requirements(&self, id: &Id) -> Vec<Value> {
        let (mut search, mut next) = (Search::default(), self.tree.objects.get(id));
        while let Some(object) = next.filter(|it| search.line.iter().all(|known| known.id != it.id)) {
            search.line.push(object);
            next = object.parent.as_ref().and_then(|parent| self.tree.objects.get(parent));
        }
        search.seen.extend(search.line.iter().map(|object| &object.id));
        for object in search.line.clone() {
            self.add_dependencies(object, &mut search);
        }
        if let Some(object) = self.tree.objects.get(id) {
            self.add_holders_of_values(object, &mut search);
        }
        search.names.iter().map(|(name, is_present)| requirement(name, *is_present)).collect()
    }

    fn add_dependencies(&self, object: &Object, search: &mut Search<'a>) {
        for entry in object.record.items_at("spec.dependsOn") {
            let Some(name) = entry.required("name", "cert-manager").and_then(|name| name.text()) else { continue };
            let namespace = entry.text_at("namespace").unwrap_or_else(|| object.id.namespace.clone());
            let id = Id::new(&object.id.kind, &namespace, &name);
            match self.tree.find(&id) {
                // To wait for all of a Kustomization that it is in would be to wait for itself.
                Some(found) if search.line.iter().skip(1).any(|it| it.id == found.id) => {
                    self.add_own(&found.id, search)
                }
                Some(found) => self.add_all(found, search),
                None => {
                    let hint = "it is optional in `requires`: import that one too, and remove `optional`";
                    entry.note(format!("names the {id}, which is not among the files"), hint);
                    search.names.entry(Names::default().give(&name, &namespace)).or_insert(false);
                }
            }
        }
    }

    fn add_own(&self, id: &Id, search: &mut Search) {
        search.names.extend(self.addons.get(id).map(|addon| (addon.name.clone(), is_enabled(addon))));
    }

    /// The add-ons that `object` and all in it have become.
    fn add_all(&self, object: &'a Object, search: &mut Search<'a>) {
        if !search.seen.insert(&object.id) {
            return;
        }
        self.add_own(&object.id, search);
        let children = self.children.get(&object.id).map_or(&[][..], Vec::as_slice);
        children.iter().for_each(|child| self.add_all(child, search));
        // With nothing of its own, it still passes on what it waited for.
        let has_addon = |it: &Object| self.addons.contains_key(&it.id);
        if object.id.kind == super::KUSTOMIZATION && !has_addon(object) && !children.iter().any(|it| has_addon(it)) {
            self.add_dependencies(object, search);
        }
    }

    /// Flux tries again until the Secret is there, where Fitout has to know who brings it.
    fn add_holders_of_values(&self, object: &Object, search: &mut Search) {
        for reference in object.body["spec"]["valuesFrom"].items() {
            let wanted = object.id.beside("", reference);
            let holders = self.tree.contents.iter().filter(|(_, contents)| contents.others.contains(&wanted));
            holders.for_each(|(id, _)| self.add_own(id, search));
        }
    }
}
