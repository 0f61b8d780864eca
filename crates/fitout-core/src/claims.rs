//! Who owns what: an object has one add-on, but identical CRDs and namespaces can be shared.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use crate::addon::{AddonName, NamespaceMetadata};
use crate::bundle::{Bundle, Item};
use crate::config::origin_of;
use crate::diagnostic::Diagnostic;
use crate::digest::Digest;
use crate::json::Lenient;
use crate::object::{GroupKind, ObjectId};
use crate::record::{Entry, Inventory, Role, State};

/// What the add-ons of a run want, together with what the other installed ones hold.
#[derive(Default)]
pub struct Claims {
    objects: BTreeMap<ObjectId, Claim>,
    namespaces: BTreeMap<String, NamespaceClaim>,
    /// The users of each copy of a pull secret, with the source that they name.
    copies: BTreeMap<ObjectId, BTreeMap<AddonName, String>>,
    /// Each pull secret, as `namespace/name`, with a user. It may have begun as a copy of another.
    originals: BTreeMap<String, AddonName>,
}

struct Claim {
    addons: Vec<AddonName>,
    definition: Option<Digest>,
}

/// Each key with its value and the add-ons that set it.
type Keys = BTreeMap<String, (String, BTreeSet<AddonName>)>;

#[derive(Default)]
struct NamespaceClaim {
    labels: Keys,
    annotations: Keys,
}

/// The inventory of a bundle as it was rendered, before namespaces are merged.
pub fn inventory_of(bundle: &Bundle) -> Inventory {
    let mut entries = BTreeMap::new();
    for id in bundle.namespaces() {
        entries.insert(id.clone(), Entry::bare(&id, Role::Home));
    }
    entries.extend(bundle.hooks.iter().map(|hook| (hook.item.id().clone(), Entry::of(&hook.item, Role::Hook))));
    for copy in &bundle.copies {
        entries.insert(copy.id.clone(), Entry { copy_of: Some(copy.origin()), ..Entry::bare(&copy.id, Role::Copy) });
    }
    for item in &bundle.items {
        let mut entry = Entry::of(item, Role::Current);
        if item.id().kind.is_namespace() {
            let mut claim = entries.remove(item.id()).and_then(|earlier| earlier.claim).unwrap_or_default();
            let own = metadata_of(item);
            claim.labels.extend(own.labels);
            claim.annotations.extend(own.annotations);
            entry.claim = Some(claim);
        }
        entries.insert(item.id().clone(), entry);
    }
    Inventory(entries)
}

impl Claims {
    /// Adds what an add-on outside the run holds.
    pub fn hold(&mut self, state: &State) {
        for (id, entry) in state.inventory.0.iter().filter(|(_, entry)| entry.is_wanted()) {
            if let Some(origin) = &entry.copy_of {
                self.copies.entry(id.clone()).or_default().insert(state.name().clone(), origin.clone());
                self.originals.insert(origin.clone(), state.name().clone());
                continue;
            }
            let claim = Claim { addons: Vec::new(), definition: entry.definition.clone() };
            self.objects.entry(id.clone()).or_insert(claim).addons.push(state.name().clone());
            if let Some(metadata) = &entry.claim {
                self.namespaces.entry(id.name.clone()).or_default().merge(state.name(), metadata);
            }
        }
    }

    /// Adds what an add-on of the run wants, and reports where that collides.
    pub fn claim(&mut self, addon: &AddonName, bundle: &Bundle) -> Vec<Diagnostic> {
        let mut problems = Vec::new();
        for item in bundle.all_items() {
            let id = item.id();
            if id.kind.is_namespace() {
                let clashes = self.namespaces.entry(id.name.clone()).or_default().merge(addon, &metadata_of(item));
                problems.extend(clashes.into_iter().map(|clash| item.problem(clash).hint("give it one value")));
            }
            let definition = id.kind.is_crd().then(|| item.digest.clone());
            let claim = self.note(id, addon, definition.clone());
            let Some(other) = claim.addons.iter().find(|other| *other != addon) else { continue };
            if id.kind.is_crd() && claim.definition != definition {
                problems.push(
                    item.problem(format!("{addon} and {other} define it differently"))
                        .hint("only identical CRDs can be shared: turn it off in one, or upgrade both together"),
                );
            } else if !crate::marks::is_shareable(&id.kind) {
                problems.push(
                    item.problem(format!("both {addon} and {other} have it"))
                        .hint("an object belongs to one add-on. To move it, apply both in one run; to rename an add-on, apply with --stack and --prune"),
                );
            }
        }
        for namespace in bundle.namespaces() {
            self.note(&namespace, addon, None);
        }
        self.originals.extend(bundle.pull_secret.iter().map(|id| (origin_of(id), addon.clone())));
        for copy in &bundle.copies {
            let (users, origin) = (self.copies.entry(copy.id.clone()).or_default(), copy.origin());
            if let Some((other, theirs)) = users.iter().next().filter(|(_, theirs)| **theirs != origin) {
                let message = format!("{}: {addon} wants a copy of {origin} there, and {other} of {theirs}", copy.id);
                let hint = "give the two pull secrets different names; to change the source, apply both in one run";
                problems.push(Diagnostic::new(message).hint(hint));
            }
            users.insert(addon.clone(), origin);
        }
        problems
    }

    /// Has the namespaces that the add-on used to describe applied again, so that its labels go.
    pub fn revisit_namespaces(&mut self, state: &State) {
        for (id, _) in state.inventory.0.iter().filter(|(_, entry)| entry.claim.is_some()) {
            self.namespaces.entry(id.name.clone()).or_default();
        }
    }

    /// Forgets what the add-on wanted.
    pub fn withdraw(&mut self, addon: &AddonName) {
        self.objects.retain(|_, claim| {
            claim.addons.retain(|name| name != addon);
            !claim.addons.is_empty()
        });
        self.copies.values_mut().for_each(|users| drop(users.remove(addon)));
        for keys in self.namespaces.values_mut().flat_map(|claim| [&mut claim.labels, &mut claim.annotations]) {
            keys.retain(|_, (_, setters)| {
                setters.remove(addon);
                !setters.is_empty()
            });
        }
    }

    fn note(&mut self, id: &ObjectId, addon: &AddonName, definition: Option<Digest>) -> &Claim {
        let claim = self.objects.entry(id.clone()).or_insert(Claim { addons: Vec::new(), definition });
        if claim.addons.last() != Some(addon) {
            claim.addons.push(addon.clone());
        }
        claim
    }

    /// Another add-on that has a use for the object.
    pub fn other_user(&self, id: &ObjectId, addon: &AddonName) -> Option<&AddonName> {
        self.other_holder(id, addon).or_else(|| self.other_puller(id, addon))
    }

    /// Another add-on that wants the object as what `entry` says it is: a copy, or one of its own.
    pub fn heir(&self, id: &ObjectId, entry: &Entry, addon: &AddonName) -> Option<&AddonName> {
        match entry.copy_of {
            Some(_) => self.other_puller(id, addon).or_else(|| self.originals.get(&origin_of(id))),
            None => self.other_holder(id, addon),
        }
    }

    fn other_holder(&self, id: &ObjectId, addon: &AddonName) -> Option<&AddonName> {
        self.objects.get(id)?.addons.iter().find(|other| *other != addon)
    }

    fn other_puller(&self, id: &ObjectId, addon: &AddonName) -> Option<&AddonName> {
        self.copies.get(id)?.keys().find(|other| *other != addon)
    }

    /// The add-on that has the object among its own.
    pub fn owner(&self, id: &ObjectId) -> Option<&AddonName> {
        self.objects.get(id)?.addons.first()
    }

    /// For each kind that other add-ons have objects of, one of those add-ons.
    pub fn kinds_of_others(&self, addon: &AddonName) -> BTreeMap<GroupKind, AddonName> {
        self.objects.keys().filter_map(|id| Some((id.kind.clone(), self.other_user(id, addon)?.clone()))).collect()
    }

    pub fn is_claimed_by(&self, id: &ObjectId, addon: &str) -> bool {
        self.objects.get(id).is_some_and(|claim| claim.addons.iter().any(|name| name.as_str() == addon))
    }

    /// Gives a bundle every namespace that it is in or describes, with all that anyone asks of it. So
    /// whichever add-on comes first puts the labels there, before its pods.
    pub fn share_namespaces(&self, addon: &AddonName, bundle: &mut Bundle) {
        let described = bundle.items.iter().filter(|item| item.id().kind.is_namespace());
        let used = bundle.namespaces().into_iter().filter(|id| id.host.is_none());
        let names: BTreeSet<_> = described.map(Item::id).cloned().chain(used).map(|id| id.name).collect();
        let merged: Vec<_> = names.iter().filter_map(|name| self.namespace(addon, name)).collect();
        bundle.items.retain(|item| !item.id().kind.is_namespace());
        bundle.items.splice(..0, merged);
    }

    /// The Namespace with every claim on it, if there is any.
    pub fn namespace(&self, addon: &AddonName, name: &str) -> Option<Item> {
        let claim = self.namespaces.get(name)?;
        let values = |keys: &Keys| -> BTreeMap<String, String> {
            keys.iter().map(|(key, (value, _))| (key.clone(), value.clone())).collect()
        };
        let metadata =
            json!({"name": name, "labels": values(&claim.labels), "annotations": values(&claim.annotations)});
        let body = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        Item::new(addon, body, crate::diagnostic::Place::file(format!("Namespace {name}"))).ok()
    }
}

impl NamespaceClaim {
    /// Returns the keys that already had another value, described.
    fn merge(&mut self, addon: &AddonName, metadata: &NamespaceMetadata) -> Vec<String> {
        let mut clashes = Vec::new();
        let both = [
            ("label", &mut self.labels, &metadata.labels),
            ("annotation", &mut self.annotations, &metadata.annotations),
        ];
        for (noun, merged, own) in both {
            for (key, value) in own {
                let (first, setters) = merged.entry(key.clone()).or_insert_with(|| (value.clone(), BTreeSet::new()));
                if first == value {
                    setters.insert(addon.clone());
                } else if let Some(setter) = setters.first() {
                    clashes.push(format!("the {noun} `{key}` is `{value}` in {addon}, but `{first}` in {setter}"));
                }
            }
        }
        clashes
    }
}

fn metadata_of(namespace: &Item) -> NamespaceMetadata {
    let body = namespace.object.body();
    let own = |field: &str| {
        let mut map = body["metadata"][field].text_map();
        map.retain(|key, _| key != crate::marks::DIGEST);
        map
    };
    NamespaceMetadata { labels: own("labels"), annotations: own("annotations") }
}
