//! Needs that follow from what add-ons contain.

use std::collections::{BTreeMap, BTreeSet};

use super::{Fact, Graph, Need, Profile};
use crate::addon::{AddonName, Target};
use crate::apis::{self, Apis, Resource};
use crate::bundle::{Bundle, Item};
use crate::diagnostic::{Diagnostic, did_you_mean};
use crate::object::{ApiName, GroupKind, ObjectId};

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
}

impl Graph {
    /// Makes each add-on wait for the kinds that it uses and others bring.
    pub fn infer<'a>(&mut self, definitions: &Definitions, bundles: impl Iterator<Item = (&'a AddonName, &'a Bundle)>) {
        for (name, bundle) in bundles {
            let needs = self.needs.entry(name.clone()).or_default();
            for need in bundle.all_items().filter_map(|item| definitions.need(name, item)) {
                if !needs.contains(&need) {
                    needs.push(need);
                }
            }
        }
        // An add-on can do without an optional requirement, but not without a kind that it uses.
        self.drop_cyclic(|_, need| need.is_optional());
        self.drop_cyclic(|_, need| matches!(need, Need::Inferred { .. }));
    }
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
    let unknown = bundle.all_items().filter(|item| {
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
