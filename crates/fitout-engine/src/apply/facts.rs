//! Watching for the facts about the cluster that add-ons wait for.

use std::collections::BTreeSet;
use std::sync::Arc;

use fitout_core::graph::{Class, Fact, Graph, Need, Profile};
use fitout_core::object::ApiName;
use tokio::task::JoinSet;

use crate::cluster::{ClusterError, Live, Query, Store, View};
use crate::coordinate::Verdicts;
use crate::session::Session;

/// The facts that hold now, and the tasks that report the others when they come to hold.
pub(super) async fn watch(
    session: &Arc<Session>,
    graph: &Graph,
    verdicts: &Verdicts,
) -> Result<(BTreeSet<Fact>, JoinSet<()>), ClusterError> {
    let facts: BTreeSet<_> = graph.needs.values().flatten().filter_map(Need::fact).cloned().collect();
    let (mut holding, mut watchers) = (BTreeSet::new(), JoinSet::new());
    for fact in facts {
        let (session, verdicts) = (session.clone(), verdicts.clone());
        match fact.clone() {
            // The add-on that has the object reports on it.
            Fact::Defined(_) => {}
            Fact::Served(api) if session.home.discovery.apis().serves(&api) => drop(holding.insert(fact)),
            Fact::Served(api) => drop(watchers.spawn(async move {
                let _ = verdicts.send((fact, session.home.discovery.until_served(&api).await.is_ok()));
            })),
            Fact::DefaultStorageClass => {
                let query = Query::new("/apis/storage.k8s.io/v1/storageclasses".to_owned(), View::Metadata);
                let classes = Store::open(&session.home.cluster, query).await?;
                if classes.read(|listing| listing.iter().any(is_default_class)) {
                    holding.insert(fact);
                    continue;
                }
                watchers.spawn(async move {
                    let found = classes.until(|listing| listing.iter().any(is_default_class).then_some(())).await;
                    let _ = verdicts.send((fact, found.is_ok()));
                });
            }
        }
    }
    Ok((holding, watchers))
}

fn is_default_class(class: &Live) -> bool {
    Class::Storage.is_default(&class.value())
}

/// What a sandbox takes on trust once the add-on is ready, since nothing runs there to register it.
pub(super) fn promises(profile: &Profile) -> impl Iterator<Item = Fact> {
    profile.provides_apis.iter().flat_map(|api| [api.clone(), ApiName { kind: None, ..api.clone() }]).map(Fact::Served)
}
