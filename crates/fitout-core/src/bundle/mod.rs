//! An add-on's rendered objects, checked, marked as its own and put in order.

mod annotations;
mod hooks;
mod normalise;
mod position;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

pub use self::annotations::{Property, is_marked_keep};
use self::hooks::Role;
pub use self::hooks::{ARGO_HOOK, Cleanup, HELM_HOOK, Hook, HookEvent};
pub(crate) use self::hooks::{is_hook, start_marks};
pub use self::normalise::drop_nulls;
pub use self::position::{Position, Rank, rank};
use crate::addon::{Addon, AddonName};
use crate::apis::Apis;
use crate::config::{PullSecret, SecretCopy};
use crate::diagnostic::{Diagnostic, Place};
use crate::digest::Digest;
use crate::grant::Grant;
use crate::hosting;
use crate::object::{Object, ObjectId};
use crate::{marks, workload};

#[derive(Clone, Debug, Default)]
pub struct Bundle {
    /// The ordinary objects, in the order in which they are applied.
    pub items: Vec<Item>,
    pub hooks: Vec<Hook>,
    /// The copies of the pull secret that its pods need.
    pub copies: Vec<SecretCopy>,
    /// What they are copies of.
    pub pull_secret: Option<ObjectId>,
}

/// One object as it is sent, with what its annotations ask for.
#[derive(Clone, Debug)]
pub struct Item {
    pub object: Object,
    pub place: Place,
    pub digest: Digest,
    pub position: Position,
    pub deletion_phase: i64,
    pub depends_on: Vec<ObjectId>,
    pub wait_for_ready: bool,
    pub wait_for_properties: Vec<Property>,
    pub cleanup: Cleanup,
    /// A Job that is meant to disappear once it has run.
    pub transient: bool,
    /// The credentials that a Secret asks for.
    pub grant: Option<Grant>,
}

impl Bundle {
    /// `apis` are those that the cluster serves once every add-on is in.
    pub fn new(addon: &Addon, rendered: &[(Object, Place)], apis: &Apis) -> Result<Self, Vec<Diagnostic>> {
        let mut bundle = Self::default();
        let mut problems = Vec::new();
        for (object, place) in &hosting::place(addon, rendered.iter().cloned().chain(hub_login(addon)).collect())? {
            if let Err(problem) = bundle.add(addon, object, place, apis) {
                let message = format!("{}: {}", object.id(), problem.message);
                problems.push(Diagnostic { message, ..problem }.at(place.clone()));
            }
        }
        problems.extend(bundle.drop_repeats());
        bundle.follow_to_host();
        problems.extend(position::follow_dependencies(&mut bundle.items));
        bundle.items.sort_by_cached_key(|item| (item.position, rank(&item.id().kind)));
        if problems.is_empty() { Ok(bundle) } else { Err(problems) }
    }

    /// As `new`, for objects that are in the cluster already: what is wrong with one leaves it out.
    pub fn lenient(addon: &Addon, rendered: &[(Object, Place)], apis: &Apis) -> Self {
        let mut bundle = Self::default();
        for (object, place) in rendered {
            let _ = bundle.add(addon, object, place, apis);
        }
        bundle
    }

    /// The hooks alone, which is all that deleting an add-on needs of its objects.
    pub fn of_hooks(addon: &Addon, rendered: &[(Object, Place)], apis: &Apis) -> Self {
        let mut hooks = hosting::place(addon, rendered.to_vec()).unwrap_or_default();
        hooks.retain(|(object, _)| matches!(hooks::role(object), Role::Hook(_)));
        Self::lenient(addon, &hooks, apis)
    }

    /// `depends-on` names an object by the place that it would have without a hosting cluster.
    fn follow_to_host(&mut self) {
        let hosted = self.items.iter().map(Item::id).filter(|id| id.host.is_some());
        let hosted: BTreeMap<_, _> = hosted.map(|id| ((id.kind.clone(), id.name.clone()), id.clone())).collect();
        for target in self.items.iter_mut().flat_map(|item| &mut item.depends_on) {
            hosted.get(&(target.kind.clone(), target.name.clone())).inspect(|moved| target.clone_from(moved));
        }
    }

    fn add(&mut self, addon: &Addon, object: &Object, place: &Place, apis: &Apis) -> Result<(), Diagnostic> {
        let role = hooks::role(object);
        if matches!(role, Role::Unused) || annotations::is_excluded(object)? {
            return Ok(());
        }
        let kind = &object.id().kind;
        let resource = apis.find(kind, object.api_version()).or_else(|| apis.preferred(kind));
        let body = normalise::normalise(object, resource, addon.namespace())?;
        let item = Item::new(addon.name(), body, place.clone())?;
        if matches!(&item.grant, Some(Grant::Hub { addon: holder }) if holder != addon.name() || !addon.spec.hub_access)
        {
            return Err(Diagnostic::new("it asks for an account on the hub").hint("only `hubAccess: true` gives one"));
        }
        match role {
            Role::Hook(events) => {
                let weight = annotations::number(object, annotations::WAVE)?;
                let weight = weight.unwrap_or_else(|| hooks::helm_weight(object));
                self.hooks.push(Hook { item: Item { cleanup: hooks::cleanup(object, true), ..item }, events, weight });
            }
            _ => self.items.push(item),
        }
        Ok(())
    }

    /// Charts repeat an object now and then. That is harmless only if the copies are the same.
    fn drop_repeats(&mut self) -> Vec<Diagnostic> {
        let mut problems = Vec::new();
        let mut seen: BTreeMap<ObjectId, Item> = BTreeMap::new();
        self.items.retain(|item| {
            let Some(first) = seen.get(item.id()) else {
                seen.insert(item.id().clone(), item.clone());
                return true;
            };
            // Claims on a namespace are merged later.
            let merged = item.id().kind.is_namespace();
            if !merged && first.digest != item.digest {
                let message = format!("it is also defined, differently, at {}", first.place);
                problems.push(item.problem(message).hint("remove or rename one of the two"));
            }
            merged
        });
        problems
    }

    /// Asks for a copy of `secret` in each namespace where it has pods, and no such Secret of its own.
    #[must_use]
    pub fn pulling_with(mut self, secret: Option<&PullSecret>) -> Self {
        let Some(secret) = secret else { return self };
        let has_pods = |item: &&Item| {
            let mut is_found = false;
            if !item.id().kind.is_crd() {
                workload::each_pods(&item.id().kind, &mut item.object.body(), &mut |_| is_found = true);
            }
            is_found
        };
        let namespaces: BTreeSet<_> = self.all_items().filter(has_pods).filter_map(|item| item.id().home()).collect();
        let own: BTreeSet<_> = self.all_items().map(Item::id).collect();
        let copies = namespaces.iter().filter_map(|namespace| secret.copy_in(namespace));
        self.copies = copies.filter(|copy| !own.contains(&copy.id)).collect();
        self.pull_secret = Some(secret.id());
        self
    }

    pub fn all_items(&self) -> impl Iterator<Item = &Item> {
        self.items.iter().chain(self.hooks.iter().map(|hook| &hook.item))
    }

    /// Says which of the add-on's `health` and `ignoreFields` entries are about no object.
    pub fn idle_rules(&self, addon: &Addon) -> Vec<String> {
        let health = addon.spec.health.iter().map(|rule| ("health", Some(&rule.kind), rule.name.as_ref()));
        let ignored =
            addon.spec.ignore_fields.iter().map(|rule| ("ignoreFields", rule.kind.as_ref(), rule.name.as_ref()));
        let is_about = |id: &ObjectId, kind: Option<&String>, name: Option<&String>| {
            kind.is_none_or(|kind| *kind == id.kind.kind) && name.is_none_or(|name| *name == id.name)
        };
        let idle = health
            .chain(ignored)
            .filter(|&(_, kind, name)| !self.all_items().any(|item| is_about(item.id(), kind, name)));
        let describe = |(field, kind, name): (&str, Option<&String>, Option<&String>)| {
            let words: Vec<_> = kind.into_iter().chain(name).map(String::as_str).collect();
            format!("`{field}` names {}, and there is no such object", words.join(" "))
        };
        idle.map(describe).collect()
    }

    /// Those on the managed cluster, where the other add-ons' kinds, classes and webhooks are.
    pub(crate) fn unhosted_items(&self) -> impl Iterator<Item = &Item> {
        self.all_items().filter(|item| item.id().host.is_none())
    }

    /// The Namespaces that its objects are in, or have an account in.
    pub fn namespaces(&self) -> BTreeSet<ObjectId> {
        self.all_items().flat_map(Item::namespaces).collect()
    }
}

impl Item {
    pub(crate) fn new(addon: &AddonName, mut body: Value, place: Place) -> Result<Self, Diagnostic> {
        let digest = marks::stamp(&mut body, addon);
        let object = Object::new(&body).map_err(|error| Diagnostic::new(error.to_string()))?;
        annotations::check_lease(&object)?;
        let (rank, _) = rank(&object.id().kind);
        let phase = annotations::number(&object, annotations::PHASE)?.unwrap_or_default();
        let wave = annotations::number(&object, annotations::WAVE)?.unwrap_or_default();
        let cleanup = hooks::cleanup(&object, false);
        let is_definition = rank == Rank::Definition;
        Ok(Self {
            place,
            digest,
            // CRDs and Namespaces go first, whatever they are annotated with.
            position: match is_definition {
                true => Position { phase: i64::MIN, wave: 0, depth: 0, rank },
                false => Position { phase, wave, depth: 0, rank },
            },
            deletion_phase: annotations::number(&object, "kots.io/deletion-phase")?.unwrap_or_default(),
            depends_on: if is_definition { Vec::new() } else { annotations::depends_on(&object)? },
            wait_for_ready: object.annotation("kots.io/wait-for-ready") == Some("true"),
            wait_for_properties: annotations::properties(&object)?,
            cleanup,
            grant: Grant::of(&object)?,
            transient: object.kind() == "Job"
                && (cleanup.on_success || body["spec"]["ttlSecondsAfterFinished"].is_number()),
            object,
        })
    }

    pub fn id(&self) -> &ObjectId {
        self.object.id()
    }

    /// Those that must exist before it is applied.
    pub fn namespaces(&self) -> impl Iterator<Item = ObjectId> {
        self.id().home().into_iter().chain(self.grant.as_ref().and_then(Grant::namespace).map(ObjectId::of_namespace))
    }

    pub fn problem(&self, message: impl AsRef<str>) -> Diagnostic {
        Diagnostic::new(format!("{}: {}", self.id(), message.as_ref())).at(self.place.clone())
    }
}

/// The Secret that `hubAccess` asks for.
fn hub_login(addon: &Addon) -> Option<(Object, Place)> {
    let grant = addon.spec.hub_access.then(|| Grant::Hub { addon: addon.name().clone() })?;
    let secret = Object::new(&grant.secret(&hosting::hub_kubeconfig(addon.name()))).ok()?;
    Some((secret, Place::file("hubAccess")))
}

/// The Namespace that `namespaceMetadata` describes.
pub fn declared_namespace(addon: &Addon) -> Option<Object> {
    let metadata = addon.spec.namespace_metadata.as_ref()?;
    let metadata = json!({"name": addon.namespace(), "labels": metadata.labels, "annotations": metadata.annotations});
    Object::new(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})).ok()
}
