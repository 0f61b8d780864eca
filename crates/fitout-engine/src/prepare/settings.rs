//! Holding each add-on's `DeploymentConfig` against the cluster, before the run's first write.

use std::collections::{BTreeMap, BTreeSet};

use fitout_core::addon::AddonName;
use fitout_core::config::{Proxy, PullSecret, images};
use fitout_core::diagnostic::Diagnostic;
use fitout_core::graph::Need;
use fitout_core::json::Lenient;

use super::Set;
use crate::apply::Copies;
use crate::cluster::{Cluster, ClusterError, permitted};
use crate::event::Events;
use crate::load::Input;
use crate::session::Session;

/// Warns of a `noProxy` that sends the cluster's own traffic to the proxy.
pub(super) async fn check_proxies(
    inputs: &[Input],
    cluster: Option<&Cluster>,
    events: &Events,
) -> Result<(), ClusterError> {
    let proxies: Vec<&Proxy> = inputs.iter().filter_map(|input| input.config.active_proxy()).collect();
    let service = match cluster.filter(|_| !proxies.is_empty()) {
        Some(cluster) => permitted(cluster.get("/api/v1/namespaces/default/services/kubernetes".to_owned()).await)?,
        None => None,
    };
    let api_server = service.flatten().and_then(|service| service["spec"]["clusterIP"].text().parse().ok());
    for gap in proxies.iter().flat_map(|proxy| proxy.gaps(api_server)).collect::<BTreeSet<_>>() {
        let what = if gap.starts_with('.') { "other Services" } else { "the API server" };
        events.note(None, format!("`proxy.noProxy` does not cover {gap}, so pods would call {what} through the proxy"));
    }
    Ok(())
}

/// Pull secrets that hold no login, or are missing with no required add-on in the run to create them.
pub(super) async fn check_pull_secrets(session: &Session, set: &Set) -> Result<Vec<Diagnostic>, ClusterError> {
    let (mut sources, mut places, mut problems) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
    let may_create =
        |need: &Need| matches!(need, Need::Addon { any_of, .. } if any_of.iter().any(|it| set.addons.contains_key(it)));
    for prepared in set.addons.values() {
        let Some(id) = prepared.bundle.copies.first().map(|copy| &copy.source) else { continue };
        if !sources.contains_key(id) {
            sources.insert(id, Copies::source(session, set, id).await?);
        }
        let problem = match &sources[id] {
            Some(source) if PullSecret::is_usable(source) => None,
            Some(_) => Some(
                Diagnostic::new(format!("{id}: a pull secret must have the type kubernetes.io/dockerconfigjson"))
                    .hint("make it with `kubectl create secret docker-registry`"),
            ),
            None if set.graph.needs.get(prepared.candidate.name()).into_iter().flatten().any(may_create) => None,
            None => {
                let lack = Copies::assess(session, set, prepared).await?.lack(session);
                lack.map(|issue| Diagnostic { hint: issue.hint, ..Diagnostic::new(issue.message) })
            }
        };
        // One place for all, so that the command line says it once.
        let place = places.entry(id).or_insert_with(|| prepared.candidate.place.clone());
        problems.extend(problem.map(|problem| problem.at(place.clone()).about(prepared.candidate.name())));
    }
    Ok(problems)
}

impl Set {
    /// The images of an add-on as its source names them, each with what it became if a rule matched it.
    pub fn images(&self, addon: &AddonName) -> BTreeMap<String, Option<String>> {
        let Some(prepared) = self.addons.get(addon) else { return BTreeMap::new() };
        images::list(self.objects(addon), &prepared.candidate.snapshot.rendering.configured)
    }
}
