//! Needs that follow from what add-ons contain.

use std::collections::{BTreeMap, BTreeSet};

use super::yielding::Awaited;
use super::{Admission, CNI, Class, Fact, Footprint, Graph, Need, Profile, Service};
use crate::addon::{AddonName, Target};
use crate::apis::{self, Apis, Resource};
use crate::bundle::{Bundle, Item};
use crate::diagnostic::{Diagnostic, did_you_mean};
use crate::identity::ROLE_API;
use crate::object::{ApiName, GroupKind, ObjectId};
use crate::record::Inventory;

/// A rendered add-on of the run.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub profile: &'a Profile,
    pub bundle: &'a Bundle,
    pub footprint: &'a Footprint,
    /// Unlike the bundle, it has only the Namespaces that the add-on itself describes.
    pub inventory: &'a Inventory,
    /// The ACK Role whose ARN it waits for.
    pub role: Option<&'a ObjectId>,
}

/// Which add-ons of a run bring each kind.
#[derive(Default)]
pub struct Definitions {
    crds: BTreeMap<GroupKind, (ObjectId, BTreeSet<AddonName>)>,
    promised: BTreeMap<GroupKind, BTreeSet<AddonName>>,
}

impl Definitions {
    /// `resources` are those that the add-on's CRDs define.
    pub fn add<'a>(&mut self, profile: &Profile, resources: impl IntoIterator<Item = &'a Resource>) {
        for Resource { kind, plural, .. } in resources {
            let crd = ObjectId::of_crd(&format!("{plural}.{}", kind.group));
            self.crds.entry(kind.clone()).or_insert((crd, BTreeSet::new())).1.insert(profile.name.clone());
        }
        for kind in profile.provides_apis.iter().filter_map(ApiName::group_kind) {
            self.promised.entry(kind).or_default().insert(profile.name.clone());
        }
    }

    fn need(&self, user: &AddonName, item: &Item) -> Option<Need> {
        let kind = &item.id().kind;
        let (fact, providers) = match self.crds.get(kind) {
            Some((crd, providers)) => (Fact::Defined(crd.clone()), providers),
            None => (Fact::Served(item.object.api()), self.promised.get(kind)?),
        };
        let provider = providers.first().filter(|_| !providers.contains(user))?;
        Some(Need::Inferred { fact, provider: provider.clone() })
    }

    /// The add-ons that bring the API, or with no kind, its group.
    fn bringing(&self, api: &ApiName) -> BTreeSet<&AddonName> {
        let first = GroupKind::of(&api.api_version, api.kind.as_deref().unwrap_or_default());
        let is_meant = |kind: &GroupKind| kind.group == first.group && (api.kind.is_none() || *kind == first);
        let defined = self.crds.range(&first..).map(|(kind, (_, names))| (kind, names));
        let promised = self.promised.range(&first..).take_while(|(kind, _)| is_meant(kind));
        defined.take_while(|(kind, _)| is_meant(kind)).chain(promised).flat_map(|(_, names)| names).collect()
    }
}

/// Which add-ons of a run bring each Namespace and class, and the pod network.
#[derive(Default)]
struct Offers<'a> {
    objects: BTreeMap<&'a ObjectId, &'a AddonName>,
    defaults: BTreeMap<Class, Vec<(&'a AddonName, ObjectId)>>,
    network: Vec<AddonName>,
}

impl<'a> Offers<'a> {
    fn add(&mut self, Member { profile, bundle, footprint, inventory, .. }: Member<'a>) {
        let classes = bundle.items.iter().map(Item::id).filter(|id| id.host.is_none() && Class::of(&id.kind).is_some());
        let namespaces = inventory.0.iter().filter(|(_, entry)| entry.claim.is_some()).map(|(id, _)| id);
        for id in classes.chain(namespaces) {
            self.objects.entry(id).or_insert(&profile.name);
        }
        for (class, name) in &footprint.defaults {
            // A class that is a hook cannot go ahead.
            let id = Some(class.named(name)).filter(|id| self.objects.contains_key(id));
            self.defaults.entry(*class).or_default().extend(id.map(|id| (&profile.name, id)));
        }
        self.network.extend(profile.provides.iter().any(|it| it == CNI).then(|| profile.name.clone()));
    }

    fn needs(&self, Member { profile, bundle, footprint, inventory, .. }: Member) -> Vec<Need> {
        let is_described = |id: &ObjectId| inventory.0.get(id).is_some_and(|entry| entry.claim.is_some());
        let namespaces = bundle.namespaces().into_iter().filter(|id| !is_described(id));
        let named = namespaces.chain(footprint.classes.iter().map(|(class, name)| class.named(name)));
        let named = named.filter_map(|id| Some((*self.objects.get(&id)?, id)));
        let defaults = footprint.takes_default.iter().filter_map(|class| self.defaults.get(class));
        let defaults = defaults.filter(|all| all.iter().all(|(provider, _)| **provider != profile.name));
        let used = named.chain(defaults.flatten().cloned()).filter(|(provider, _)| **provider != profile.name);
        let mut needs: Vec<_> =
            used.map(|(provider, id)| Need::Inferred { fact: Fact::Defined(id), provider: provider.clone() }).collect();
        if footprint.uses_pod_network() && !self.network.is_empty() && !self.network.contains(&profile.name) {
            needs.push(Need::Running { service: Service::Network, any_of: self.network.clone() });
        }
        needs
    }

    /// The add-ons that may bring about a declared fact.
    fn bringing(&self, definitions: &Definitions, fact: &Fact) -> Vec<AddonName> {
        let defaults = self.defaults.get(&Class::Storage).into_iter().flatten();
        match fact {
            Fact::Served(api) => definitions.bringing(api).into_iter().cloned().collect(),
            Fact::DefaultStorageClass => defaults.map(|(provider, _)| (*provider).clone()).collect(),
            Fact::Defined(_) => Vec::new(),
        }
    }
}

impl Graph {
    /// Makes each add-on wait for what it uses and others of the run bring. `has_network` says that a
    /// ready add-on outside the run provides `cni`.
    pub fn infer(
        &mut self,
        members: &[Member],
        definitions: &Definitions,
        admission: &Admission,
        apis: &Apis,
        has_network: bool,
    ) {
        let mut offers = Offers::default();
        members.iter().for_each(|member| offers.add(*member));
        offers.network.retain(|_| !has_network);
        for member in members {
            let name = &member.profile.name;
            let kinds = member.bundle.unhosted_items().filter_map(|item| definitions.need(name, item));
            let subjects = admission.subjects(member.bundle, member.footprint, apis);
            let webhooks = admission.by_provider(name, &subjects).into_iter();
            let webhooks: Vec<_> = webhooks
                .filter(|found| self.needs.contains_key(found.provider))
                .map(|found| Need::Running { service: Service::of(&found), any_of: vec![found.provider.clone()] })
                .collect();
            let needs = self.needs.entry(name.clone()).or_default();
            for need in kinds.chain(offers.needs(*member)).chain(webhooks) {
                if !needs.contains(&need) {
                    needs.push(need);
                }
            }
        }
        self.yield_in_cycles(|fact| offers.bringing(definitions, fact), &role_makers(members, definitions));
    }
}

/// A Role has its ARN only once it is there, and its controller runs.
fn role_makers(members: &[Member], definitions: &Definitions) -> Awaited {
    let controllers = definitions.bringing(&ApiName { api_version: ROLE_API.0.into(), kind: Some(ROLE_API.1.into()) });
    let wanted: BTreeSet<_> = members.iter().filter_map(|member| member.role).collect();
    let held = members.iter().flat_map(|it| it.inventory.0.keys().map(|id| (id, &it.profile.name)));
    let holders: BTreeMap<_, _> = held.filter(|(id, _)| wanted.contains(id)).collect();
    let makers = |role| controllers.iter().chain(holders.get(role)).map(|&name| name.clone()).collect();
    members.iter().filter_map(|member| Some((member.profile.name.clone(), makers(member.role?)))).collect()
}

/// One problem for each API that the add-on uses and that nothing serves, defines or promises.
pub fn unknown_kinds(
    profile: &Profile,
    bundle: &Bundle,
    apis: &Apis,
    promised: &BTreeSet<GroupKind>,
) -> Vec<Diagnostic> {
    let is_awaited = |item: &Item| {
        profile.requires.iter().any(|requirement| {
            matches!(&requirement.target, Target::Cluster { cluster }
                if cluster.api.as_ref().is_some_and(|api| api.api_version == item.object.api_version()))
        })
    };
    let mut reported = BTreeSet::new();
    let unknown = bundle.unhosted_items().filter(|item| {
        let kind = &item.id().kind;
        apis.find(kind, item.object.api_version()).is_none()
            && !promised.contains(kind)
            && !apis.is_unavailable(&kind.group)
            && !is_awaited(item)
            && reported.insert(item.object.api())
    });
    let explain = |item: &Item| {
        let api = item.object.api();
        let elsewhere = apis.resources().find(|resource| resource.kind.kind == item.object.kind());
        let in_group = apis.resources().filter(|resource| resource.api_version == api.api_version);
        let general = "include the add-on with its CRD; if one registers it when it runs, list it in that add-on's \
                       `providesAPIs`";
        let served = |resource: &Resource| format!("{} is served as {}", resource.kind.kind, resource.api_version);
        let hint = match (apis.preferred(&item.id().kind), elsewhere) {
            (Some(resource), _) => served(resource),
            (None, Some(resource)) if apis::is_built_in(&item.id().kind.group) => served(resource),
            // Unrelated projects give their kinds the same names.
            (None, Some(resource)) => format!("{general}. Another {}", served(resource)),
            (None, None) => did_you_mean(item.object.kind(), in_group.map(|resource| resource.kind.kind.as_str()))
                .unwrap_or_else(|| general.to_owned()),
        };
        item.problem(format!("neither the cluster nor any add-on here provides {api}")).hint(hint)
    };
    unknown.map(explain).collect()
}
