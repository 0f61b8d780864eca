//! `delete`: removing add-ons, dependants first, from their records alone.

mod job;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use fitout_core::addon::AddonName;
use fitout_core::claims::Claims;
use fitout_core::graph::{Graph, Need};
use fitout_core::plan::{AddonPlan, Plan};
use fitout_core::record::{Inventory, Owner, Role, State};
use fitout_core::removal::{self, Reach};
use fitout_core::report::Report;
use fitout_core::workload;
use futures::future::{join_all, try_join_all};

use self::job::{Job, Shared};
use crate::coordinate::{Coordinator, Outset};
use crate::error::Error;
use crate::event::Event;
use crate::prepare::reach_hosts;
use crate::record::States;
use crate::session::Session;

#[derive(Clone, Debug)]
pub enum Selection {
    All,
    Named(BTreeSet<AddonName>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Manner {
    WithHooks,
    WithoutHooks,
    /// Delete nothing: drop the add-on from management and leave it running.
    Preserve,
}

#[derive(Clone, Debug)]
pub struct DeleteOptions {
    pub reach: Reach,
    /// Also delete CRDs, namespaces, volumes, claims and objects marked keep.
    pub purge: bool,
    pub manner: Manner,
    /// For add-ons that state none.
    pub timeout: Option<Duration>,
    /// Whose add-ons may go. With none, anybody's.
    pub owner: Option<Owner>,
}

fn order(states: &States, selection: &Selection, options: &DeleteOptions) -> Result<Graph, Error> {
    let named = match selection {
        Selection::All => &states.keys().cloned().collect(),
        Selection::Named(names) => names,
    };
    let graph = removal::order(states, named, options.reach).map_err(Error::Invalid)?;
    let foreign: Vec<_> =
        graph.needs.keys().filter_map(|name| states[name].owner.refuse(name, options.owner.as_ref()?)).collect();
    if foreign.is_empty() { Ok(graph) } else { Err(Error::Invalid(foreign)) }
}

/// Gives those of the add-ons that are `owner`'s to the command line. Only their records change.
pub async fn disown(session: &Arc<Session>, names: &BTreeSet<AddonName>, owner: &Owner) -> Result<(), Error> {
    let write = async {
        for state in
            session.records.states().await?.into_values().filter(|it| it.owner == *owner && names.contains(it.name()))
        {
            session.records.save(&State { owner: Owner::CommandLine, ..state }).await?;
        }
        Ok(())
    };
    session.exclusively(write).await
}

/// What `delete` would do.
pub async fn plan_deletion(
    session: &Arc<Session>,
    selection: &Selection,
    options: &DeleteOptions,
) -> Result<Plan, Error> {
    let states = session.records.states().await?;
    Ok(Plan { addons: describe(session, &states, &order(&states, selection, options)?, options).await? })
}

pub async fn delete(session: &Arc<Session>, selection: &Selection, options: &DeleteOptions) -> Result<Report, Error> {
    let look = async {
        let states = session.records.states().await?;
        let graph = order(&states, selection, options)?;
        reach(session, &states, &graph, options).await.map(|()| graph)
    };
    if session.stoppable(look).await?.needs.is_empty() {
        return Ok(Report::default());
    }
    let write = async {
        let states = session.records.states().await?;
        session.look_again().await?;
        remove(session, &states, order(&states, selection, options)?, options).await
    };
    session.exclusively(write).await
}

/// Removes the add-ons of `graph`. The lock is held.
pub(crate) async fn remove(
    session: &Arc<Session>,
    states: &States,
    graph: Graph,
    options: &DeleteOptions,
) -> Result<Report, Error> {
    let jobs = jobs(session, states, &graph, options).await?;
    session.events.send(Event::Began(graph.clone()));
    Ok(Coordinator::new(&session.events)
        .run(Arc::new(graph), Outset::default(), |name, gate| jobs[name].clone().run(gate))
        .await)
}

pub(crate) async fn describe(
    session: &Arc<Session>,
    states: &States,
    graph: &Graph,
    options: &DeleteOptions,
) -> Result<Vec<AddonPlan>, Error> {
    let jobs = jobs(session, states, graph, options).await?;
    Ok(join_all(graph.start_order().into_iter().map(|(name, _)| jobs[name].describe()).collect::<Vec<_>>()).await)
}

/// Connects to the hosting clusters of the add-ons that go.
async fn reach(session: &Session, states: &States, graph: &Graph, options: &DeleteOptions) -> Result<(), Error> {
    let needs = graph.needs.keys().map(|name| (name, states[name].hosts().collect())).collect();
    let mut unreached = reach_hosts(session, needs, options.owner.is_none()).await;
    if unreached.is_empty() || options.manner == Manner::Preserve {
        return Ok(());
    }
    let way_out = "; if it is gone for good, `fitout delete --preserve` lets go of the add-on";
    unreached.iter_mut().flat_map(|problem| &mut problem.hint).for_each(|hint| hint.push_str(way_out));
    Err(Error::Unavailable(unreached))
}

async fn jobs(
    session: &Arc<Session>,
    states: &States,
    graph: &Graph,
    options: &DeleteOptions,
) -> Result<BTreeMap<AddonName, Arc<Job>>, Error> {
    reach(session, states, graph, options).await?;
    let (mut staying, mut present) = (Claims::default(), Claims::default());
    for state in states.values() {
        present.hold(state);
        if !graph.needs.contains_key(state.name()) {
            staying.hold(state);
        }
    }
    let shared = Arc::new(Shared { options: options.clone(), staying, present: present.into() });
    // Where CRDs are an add-on of their own, its dependants hold the finalizers of their objects.
    let mut early: BTreeMap<&AddonName, Inventory> = BTreeMap::new();
    let runs_pods =
        |name: &AddonName| states[name].inventory.with_role(Role::Current).any(|(id, _)| workload::runs_pods(&id.kind));
    for (provider, needs) in graph.needs.iter().filter(|(name, _)| options.purge && !runs_pods(name)) {
        let crds = states[provider].inventory.0.iter().filter(|(id, _)| id.kind.is_crd());
        for controller in needs.iter().flat_map(Need::addons).filter(|name| runs_pods(name)) {
            early.entry(controller).or_default().0.extend(crds.clone().map(|(id, entry)| (id.clone(), entry.clone())));
        }
    }
    let jobs = graph
        .needs
        .keys()
        .map(|name| Job::new(session, &shared, &states[name], early.remove(name).unwrap_or_default()));
    let jobs = try_join_all(jobs.collect::<Vec<_>>()).await?;
    Ok(graph.needs.keys().cloned().zip(jobs.into_iter().map(Arc::new)).collect())
}
