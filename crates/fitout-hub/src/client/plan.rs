//! `plan --hub`: the hub's objects as a push would leave them, planned on each cluster as its worker would apply them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use fitout_core::addon::{AddonName, DeletionPolicy};
use fitout_core::diagnostic::Diagnostic;
use fitout_core::document::Absence;
use fitout_core::fleet::Installation;
use fitout_core::hosting::{HOSTING_CLUSTER, Host};
use fitout_core::json::Lenient;
use fitout_core::lock::{Pin, Pins, request_of};
use fitout_core::plan::{AddonPlan, Plan};
use fitout_core::record::Owner;
use fitout_core::removal::Reach;
use fitout_engine::load::{Input, Loaded, SecretData};
use fitout_engine::{
    Access, ApplyOptions, DeleteOptions, Fit, Hosts, Link, Manner, ResolveOptions, Selection, Session, Workshop,
};
use futures::future::BoxFuture;
use futures::{StreamExt, stream};
use serde_json::Value;

use super::objects::Objects;
use super::{Action, Hub, Rehearsal, annotation, name_of, part, unavailable};
use crate::Error;
use crate::api::Kind;

/// Each cluster's plan holds all its objects in memory.
const CLUSTERS_AT_ONCE: usize = 8;
const PATIENCE: Duration = Duration::from_secs(15);

pub struct ClusterPlan {
    pub cluster: String,
    pub plan: Result<Plan, Error>,
    /// It has an agent, so there can be no plan, and that is no fault.
    pub is_pulled: bool,
}

struct KnownHosts(BTreeMap<String, Result<Access, String>>);

impl Hosts for KnownHosts {
    fn access<'a>(&'a self, host: &'a Host) -> BoxFuture<'a, Result<Access, String>> {
        let known = self.0.get(&host.name).cloned();
        Box::pin(async { known.unwrap_or_else(|| Err("the Cluster no longer names it".to_owned())) })
    }

    fn checks_identity(&self) -> bool {
        true
    }
}

struct Planner<'a, F> {
    hub: &'a Hub,
    pushed: &'a Rehearsal,
    workshop: &'a Arc<Workshop>,
    /// For the hub's own cluster.
    own: &'a Access,
    open: F,
    objects: Objects,
    installations: BTreeMap<String, Value>,
    /// The Addons that the push may change.
    concerned: BTreeSet<AddonName>,
}

impl Hub {
    /// Leaves out the clusters that the push does not concern. `open` starts a session on one.
    pub async fn plan(
        &self,
        pushed: &Rehearsal,
        only: Option<&str>,
        (workshop, own): (&Arc<Workshop>, &Access),
        open: impl AsyncFn(&Arc<Link>, Arc<dyn Hosts>) -> Result<Arc<Session>, fitout_engine::Error>,
    ) -> Result<Vec<ClusterPlan>, Error> {
        let clusters = pushed.after.of(Kind::Cluster);
        if let Some(name) = only.filter(|name| !clusters.contains_key(*name)) {
            return Err(self.unknown(Kind::Cluster, name, clusters.keys()));
        }
        let is_shared = |change: &super::Change| change.kind != Kind::Addon && change.action != Action::None;
        let reaches_others = pushed.changes.iter().any(is_shared);
        let others = pushed.after.of(Kind::Addon).keys().filter(|_| reaches_others);
        let own_addons = pushed.changes.iter().filter(|change| change.kind == Kind::Addon).map(|change| &change.name);
        let planner = Planner {
            concerned: own_addons.chain(others).filter_map(|name| name.parse().ok()).collect(),
            installations: std::mem::take(self.read(&[Kind::Installation]).await?.of_mut(Kind::Installation)),
            objects: Objects::read(self, &pushed.after, &pushed.parcel.archives).await?,
            hub: self,
            pushed,
            workshop,
            own,
            open,
        };
        let planner = &planner;
        let chosen = clusters.iter().filter(|(name, _)| only.is_none_or(|only| only == *name));
        let plans = stream::iter(chosen).map(|(name, cluster)| async move {
            let is_pulled = !cluster["spec"]["agent"].is_null();
            Some(ClusterPlan { cluster: name.clone(), is_pulled, plan: planner.plan(cluster).await.transpose()? })
        });
        let mut plans: Vec<_> = plans.buffer_unordered(CLUSTERS_AT_ONCE).filter_map(std::future::ready).collect().await;
        plans.sort_by(|a, b| a.cluster.cmp(&b.cluster));
        Ok(plans)
    }

    async fn secret(&self, name: &str) -> Result<SecretData, Error> {
        let secret = crate::stored::secret(&self.client, &self.namespace, name).await?;
        secret.ok_or_else(|| unavailable(Diagnostic::new(format!("the hub has no Secret {name}"))))
    }
}

impl<F: AsyncFn(&Arc<Link>, Arc<dyn Hosts>) -> Result<Arc<Session>, fitout_engine::Error>> Planner<'_, F> {
    async fn plan(&self, cluster: &Value) -> Result<Option<Plan>, Error> {
        let name = name_of(cluster);
        let bound = self
            .objects
            .documents
            .bind(Some(self.objects.documents.cluster(name)?), &fitout_engine::assumed_kubernetes());
        let leaving: BTreeSet<_> =
            self.concerned.iter().filter(|addon| self.leaves(addon, name, &bound)).cloned().collect();
        let present = bound.inputs.iter().map(|input| input.declared.addon.name()).chain(bound.failures.keys());
        let only: Vec<_> = present.filter(|addon| self.concerned.contains(*addon)).cloned().collect();
        if only.is_empty() && leaving.is_empty() {
            return Ok(None);
        }
        let link = Link::new(&self.access(cluster).await?).await?;
        let silent = |_| unavailable(Diagnostic::new(format!("it has not answered in {} seconds", PATIENCE.as_secs())));
        tokio::time::timeout(PATIENCE, link.version()).await.map_err(silent)??;
        let (session, owner) =
            ((self.open)(&link, self.hosts(name).await).await?, Owner::Hub(self.hub.namespace.clone()));
        let mut plan = Plan::default();
        if !only.is_empty() {
            let take_over = only.iter().any(|addon| self.spec(addon)["takeOver"] == true);
            let loaded = self.load(name, &bound, &session).await?;
            let options = ApplyOptions { only, take_over, owner: owner.clone(), ..ApplyOptions::default() };
            plan = fitout_engine::plan(&session, self.workshop, &loaded, &options).await?;
        }
        plan.addons.extend(removals(&session, leaving, owner).await?);
        for addon in &mut plan.addons {
            let is_held = cluster["spec"]["suspend"] == true || self.spec(&addon.name)["suspend"] == true;
            addon.notes.extend(is_held.then(|| "it is suspended there, and changes only once that ends".to_owned()));
        }
        Ok(Some(plan))
    }

    /// Those that the cluster is on, before the push and after it.
    async fn hosts(&self, cluster: &str) -> Arc<dyn Hosts> {
        let mut known = BTreeMap::new();
        for holdings in [&self.pushed.before, &self.pushed.after] {
            let clusters = holdings.of(Kind::Cluster);
            let name = clusters.get(cluster).and_then(|it| annotation(it, HOSTING_CLUSTER));
            if let Some((name, host)) = name.and_then(|name| clusters.get_key_value(name)) {
                known.insert(name.clone(), self.access(host).await.map_err(|error| error.to_string()));
            }
        }
        Arc::new(KnownHosts(known))
    }

    fn spec(&self, addon: &AddonName) -> &Value {
        let mut holdings = [&self.pushed.after, &self.pushed.before].into_iter();
        holdings.find_map(|it| it.of(Kind::Addon).get(addon.as_str())).map_or(&Value::Null, |it| &it["spec"])
    }

    fn leaves(&self, addon: &AddonName, cluster: &str, bound: &Loaded) -> bool {
        let (spec, installation) = (self.spec(addon), self.installations.get(&Installation::name(addon, cluster)));
        let is_unwanted = match bound.absent.get(addon) {
            Some(Absence::Disabled) => true,
            Some(Absence::Unselected) => spec["clusters"]["prune"] == true,
            None => !self.pushed.after.of(Kind::Addon).contains_key(addon.as_str()),
        };
        is_unwanted && !DeletionPolicy::is_retain(spec) && installation.is_some_and(|it| it["status"]["owned"] == true)
    }

    async fn access(&self, cluster: &Value) -> Result<Access, Error> {
        let (name, spec) = (name_of(cluster), &cluster["spec"]);
        if self.objects.documents.own_cluster.as_deref() == Some(name) {
            return Ok(self.own.clone());
        }
        crate::kubeconfig::check_pushed(spec).map_err(unavailable)?;
        if crate::eks::is_the_way_in(spec) {
            let problem =
                Diagnostic::new("the hub reaches it through Amazon EKS, in a role that is the hub's to assume");
            return Err(unavailable(
                problem.hint(format!("plan it with your own AWS login: `fitout plan --cluster {name}`")),
            ));
        }
        let secret = crate::kubeconfig::secret_name(name, spec);
        crate::kubeconfig::access(&secret, self.hub.secret(&secret).await?, spec).map_err(unavailable)
    }

    async fn load(&self, cluster: &str, bound: &Loaded, session: &Session) -> Result<Loaded, Error> {
        let pin = |input: &Input| {
            let (name, request) = (input.declared.addon.name(), request_of(&input.declared.addon.spec.source)?);
            let (pins, live) = (&self.spec(name)["pins"], self.pushed.before.of(Kind::Addon).get(name.as_str()));
            let settled = live.into_iter().flat_map(|it| it["status"]["pins"].items());
            let mut all = [&pins["clusters"][cluster], &pins["default"]].into_iter().chain(settled);
            Some((name.to_string(), part::<Option<Pin>>(all.find(|pin| pin["request"] == request)?)?))
        };
        let pins = Pins { addons: bound.inputs.iter().filter_map(pin).collect(), ..Pins::default() };
        let options = ResolveOptions {
            cluster: Some(cluster.to_owned()),
            pins: Some(pins),
            pins_nothing: true,
            ..Default::default()
        };
        let loaded =
            fitout_engine::resolve(self.workshop, &self.objects.documents, &options, Fit::Live(session)).await?;
        let failures = loaded.failures.into_iter().filter(|(name, _)| self.concerned.contains(name));
        let problems: Vec<_> = failures.flat_map(|(_, problems)| problems).collect();
        if !problems.is_empty() {
            return Err(fitout_engine::Error::Invalid(problems).into());
        }
        let mut inputs = Vec::new();
        for input in &loaded.inputs {
            match self.seal(cluster, input).await {
                Err(_) if !self.concerned.contains(input.declared.addon.name()) => {}
                sealed => inputs.push(sealed?),
            }
        }
        Ok(Loaded::of(inputs))
    }

    /// By way of a revision, so that what the hub has rendered from the same inputs counts as unchanged.
    async fn seal(&self, cluster: &str, input: &Input) -> Result<Input, Error> {
        let work = self.objects.work(self.hub, input).await?;
        let login = match &work.addon.spec.source.secret_ref {
            Some(reference) => Some(self.hub.secret(&reference.name).await?),
            None => None,
        };
        Ok(work.open(cluster, input.base.clone(), login).map_err(fitout_engine::Error::Invalid)?)
    }
}

/// What needs one of them now may no longer do so after the push, so that is a note and no refusal.
async fn removals(
    session: &Arc<Session>,
    mut names: BTreeSet<AddonName>,
    owner: Owner,
) -> Result<Vec<AddonPlan>, Error> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let states = Fit::Live(session).installed().await?;
    names.retain(|name| states.get(name).is_some_and(|state| state.owner == owner));
    let (selection, manner) = (Selection::Named(names), Manner::WithHooks);
    let mut options =
        DeleteOptions { reach: Reach::default(), purge: false, manner, timeout: Some(PATIENCE), owner: Some(owner) };
    let refusals = match fitout_engine::plan_deletion(session, &selection, &options).await {
        Err(fitout_engine::Error::Invalid(refusals)) => refusals,
        planned => return Ok(planned?.addons),
    };
    options.reach.force = true;
    let mut addons = fitout_engine::plan_deletion(session, &selection, &options).await?.addons;
    let notes = refusals.into_iter().map(|it| format!("it stays for as long as this holds: {}", it.message));
    if let Some(first) = addons.first_mut() {
        first.notes.extend(notes);
    }
    Ok(addons)
}
