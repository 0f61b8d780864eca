//! Holding hosted add-ons against their hosting clusters, before the run's first write.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fitout_core::addon::AddonName;
use fitout_core::apis::Apis;
use fitout_core::bundle::Bundle;
use fitout_core::diagnostic::{Cause, Diagnostic};
use fitout_core::hosting::Host;
use fitout_core::record::State;

use crate::load::Input;
use crate::session::Session;

/// What each hosting cluster serves, by its name.
pub(crate) type HostApis = BTreeMap<String, Arc<Apis>>;

/// Connects to each add-on's hosts, and says which add-ons lack one. With `take_over`, a name may now
/// stand for another cluster.
pub(crate) async fn reach_hosts(
    session: &Session,
    needs: Vec<(&AddonName, Vec<&Host>)>,
    take_over: bool,
) -> Vec<Diagnostic> {
    let hosts = needs.iter().flat_map(|(_, hosts)| hosts);
    let hosts: Vec<_> =
        hosts.map(|&host| Host { id: host.id.clone().filter(|_| !take_over), ..host.clone() }).collect();
    session.reach(hosts).await;
    let problem = |(name, hosts): &(&AddonName, Vec<&Host>)| {
        let error = hosts.iter().find_map(|host| session.on(Some(&host.name)).err())?;
        let problem = Diagnostic { hint: error.hint().map(str::to_owned), ..Diagnostic::new(error.to_string()) };
        Some(problem.about(name).because(Cause::Dependency))
    };
    needs.iter().filter_map(problem).collect()
}

/// Only its Cluster says that an add-on is hosted, so a run with none would move its pods by accident.
pub(super) fn forgotten(input: &Input, state: &State) -> Option<Diagnostic> {
    let (addon, host) = (&input.declared.addon, state.host.as_ref()?);
    (input.cluster.is_none() && addon.setting.host.is_none() && addon.spec.hosted != Some(false)).then(|| {
        Diagnostic::new(format!("{} is hosted on {}, and no Cluster is picked", addon.name(), host.name))
            .at(input.declared.place("metadata.name"))
            .hint("pass --cluster; or, to move its pods to this cluster, set `hosted: false`")
    })
}

pub(crate) fn host_apis(session: &Session) -> HostApis {
    session.hosts.all().into_iter().map(|(name, host)| (name, host.discovery.apis())).collect()
}

/// One problem for each API that a hosted object uses, and that `served` lacks.
pub(super) fn unserved(bundle: &Bundle, served: &Apis) -> Vec<Diagnostic> {
    let mut reported = BTreeSet::new();
    let hosted = bundle.all_items().filter(|item| item.id().host.is_some());
    let unknown = hosted.filter(|item| !served.serves(&item.object.api()) && reported.insert(item.object.api()));
    let hint = "install the add-on with its CRD on the hosting cluster first";
    unknown
        .map(|item| item.problem(format!("the hosting cluster does not serve {}", item.object.api())).hint(hint))
        .collect()
}
