//! What each Addon wants on each cluster, worked out as the command line would and remembered.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use fitout_core::addon::AddonName;
use fitout_core::catalog::Platform;
use fitout_core::config::images::Image;
use fitout_core::diagnostic::Diagnostic;
use fitout_core::digest::Digest;
use fitout_core::document::Absence;
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::lock::Pins;
use fitout_core::patch::Body;
use fitout_core::site::DEFAULT_CONFIG;
use fitout_core::values_from::{Holder, ValuesFrom};
use fitout_engine::load::{Input, Loaded};
use fitout_engine::{Events, Fit, ResolveOptions, Work, resolve};
use jiff::Timestamp;
use serde_json::Value;

use super::Inbox;
use super::pins::Pinner;
use super::reading::{KnownAddon, Reading};
use crate::api::Kind;
use crate::blobs::Shelf;
use crate::hub::{ClusterObject, Hub};
use crate::{Error, issues, unpacked};

#[derive(Clone)]
pub(super) enum Desire {
    Revision(Arc<Revision>),
    Absent(Absence),
    /// The cluster is to have it, and these say why it is not known in what form.
    Unknown(Vec<Issue>),
}

pub(super) struct Revision {
    pub digest: Digest,
    /// A `Work`, as JSON.
    pub bytes: Vec<u8>,
    pub archive: Option<Digest>,
}

pub(super) struct Desires {
    hub: Arc<Hub>,
    namespace: String,
    inbox: Arc<Inbox>,
    pub pinner: Pinner,
    pub agent_image: Option<Image>,
    /// Each with the digest of all that it followed from.
    by_cluster: BTreeMap<String, (Digest, BTreeMap<AddonName, Desire>)>,
    /// The objects that `valuesFrom` names here, each with the version that was read.
    hub_values: BTreeMap<(bool, String), (Option<String>, Option<Value>)>,
}

impl Desires {
    pub(super) fn new(hub: &Arc<Hub>, namespace: &str, inbox: &Arc<Inbox>) -> Self {
        let (by_cluster, hub_values) = Default::default();
        Self {
            hub: hub.clone(),
            namespace: namespace.to_owned(),
            inbox: inbox.clone(),
            pinner: Pinner::new(hub, namespace, inbox),
            agent_image: None,
            by_cluster,
            hub_values,
        }
    }

    pub(super) fn of(&self, addon: &AddonName, cluster: &str) -> Option<&Desire> {
        self.by_cluster.get(cluster)?.1.get(addon)
    }

    /// Returns when something that failed is due for another try.
    pub(super) async fn refresh(
        &mut self,
        reading: &Arc<Reading>,
        clusters: &BTreeMap<String, Arc<ClusterObject>>,
    ) -> Result<Option<Timestamp>, Error> {
        self.pinner.catch_up(reading);
        let before = self.hub_values.len();
        let (hub, namespace) = (self.hub.clone(), self.namespace.clone());
        self.hub_values
            .retain(|(is_secret, name), (version, _)| *version == version_of(&hub, &namespace, *is_secret, name));
        if self.hub_values.len() < before {
            self.by_cluster.clear();
        }
        self.by_cluster.retain(|name, _| clusters.contains_key(name));
        let mut shared = BTreeMap::<Digest, Arc<Revision>>::new();
        let is_named =
            reading.addons.values().map(|it| it.cluster.as_ref().is_some_and(|it| clusters.contains_key(it)));
        let is_named = Vec::from_iter(is_named);
        for (name, cluster) in clusters {
            let status = &cluster.body.status;
            let host = reading
                .documents
                .clusters
                .get(name)
                .and_then(|it| reading.documents.clusters.get(it.hosting_cluster()?));
            let key = (
                reading.shared_edition(),
                self.pinner.edition(),
                &is_named,
                self.agent_image.as_ref().filter(|_| cluster.is_pulled()),
                cluster.edition(),
                host.map(|it| [&it.spec.context]),
            );
            let key = Digest::of(&(key, &status.version, &status.architectures));
            if self.by_cluster.get(name).is_none_or(|(known, _)| *known != key) {
                let mut desires = self.work_out(reading, cluster).await?;
                for desire in desires.values_mut() {
                    if let Desire::Revision(revision) = desire {
                        *revision = shared.entry(revision.digest.clone()).or_insert(revision.clone()).clone();
                    }
                }
                self.by_cluster.insert(name.clone(), (key, desires));
            }
        }
        Ok(self.pinner.retry_at())
    }

    async fn work_out(
        &mut self,
        reading: &Arc<Reading>,
        cluster: &ClusterObject,
    ) -> Result<BTreeMap<AddonName, Desire>, Error> {
        let known = || {
            reading
                .addons
                .values()
                .filter(|it| it.issues.is_empty() && !it.object.is_deleted)
                .filter_map(|it| Some((it.name.clone()?, it)))
        };
        let everywhere = |issues: Vec<Issue>| {
            let is_possible = |known: &KnownAddon| known.cluster.as_ref().is_none_or(|name| *name == cluster.name);
            let desire = |known| {
                if is_possible(known) { Desire::Unknown(issues.clone()) } else { Desire::Absent(Absence::Unselected) }
            };
            Ok(known().map(|(name, known)| (name, desire(known))).collect())
        };
        if let Some(issues) = reading.flawed.get(&(Kind::Cluster, cluster.name.clone())) {
            return everywhere(issues.clone());
        }
        let Loaded { inputs, absent, mut failures, .. } = match self.resolve(reading, cluster).await {
            Ok(loaded) => loaded,
            Err(error) => return everywhere(issues::of_error(&error)),
        };
        let obstacle = obstacle(reading, cluster);
        let mut inputs: BTreeMap<_, _> =
            inputs.into_iter().map(|input| (input.declared.addon.name().clone(), input)).collect();
        let mut desires = BTreeMap::new();
        for (name, known) in known() {
            let desire = match (absent.get(&name), inputs.remove(&name), &obstacle) {
                _ if known.cluster.as_ref().is_some_and(|own| *own != cluster.name) => {
                    Desire::Absent(Absence::Unselected)
                }
                (Some(absence), ..) => Desire::Absent(*absence),
                (_, _, Some(issues)) => Desire::Unknown(issues.clone()),
                (_, None, _) => Desire::Unknown(explain(reading, known, &failures.remove(&name).unwrap_or_default())),
                (_, Some(input), _) => match self.freeze(known, input).await {
                    Ok(revision) => Desire::Revision(Arc::new(revision)),
                    Err(error @ Error::Engine(_)) => Desire::Unknown(issues::of_error(&error)),
                    Err(error) => return Err(error),
                },
            };
            desires.insert(name, desire);
        }
        Ok(desires)
    }

    async fn resolve(&self, reading: &Arc<Reading>, cluster: &ClusterObject) -> Result<Loaded, Error> {
        let pin = |known: &KnownAddon| {
            known.controls.pins.clusters.get(&cluster.name).or(known.controls.pins.default.as_ref()).cloned()
        };
        let addons = reading.addons.iter().filter_map(|(name, known)| Some((name.clone(), pin(known)?))).collect();
        let options = ResolveOptions {
            cluster: Some(cluster.name.clone()),
            pins: Some(Pins { addons, ..Pins::default() }),
            pins_nothing: true,
            ..ResolveOptions::default()
        };
        let status = &cluster.body.status;
        let platform = Platform { kubernetes: status.version.clone(), architectures: status.architectures.clone() };
        let workshop = self.hub.options.foundry.workshop(&self.namespace, Events::new(drop), Duration::from_secs(60));
        let (reading, runtime) = (reading.clone(), tokio::runtime::Handle::current());
        // It fetches nothing, and only computes.
        let work =
            move || runtime.block_on(resolve(&workshop, &reading.documents, &options, Fit::Described(&platform)));
        Ok(tokio::task::spawn_blocking(work).await.map_err(std::io::Error::other)??)
    }

    async fn freeze(&mut self, known: &KnownAddon, mut input: Input) -> Result<Revision, Error> {
        let folder = known.files.folder().ok_or_else(|| Diagnostic::new("its files are not unpacked"))?;
        self.pinner.hold(known, &mut input, folder.path())?;
        let mut work = Work::of(&input, folder.path())?;
        work.offer_agent_image(self.agent_image.as_ref())?;
        // Only those of the files that this cluster gets, since they go into its record.
        let spec = &input.declared.addon.spec;
        let patches =
            spec.patches.iter().filter_map(|patch| if let Body::Path(path) = &patch.body { Some(path) } else { None });
        let used = spec.values_files.iter().chain(patches).chain(spec.source.path());
        work.secrets = used
            .filter_map(|path| folder.secrets.get(path.strip_prefix(".").unwrap_or(path)))
            .flatten()
            .cloned()
            .collect::<BTreeSet<_>>();
        for from in work.wanted_from_hub().cloned().collect::<Vec<_>>() {
            self.copy_value(&from, &mut work).await?;
        }
        if let Some((path, digest)) = work.archive() {
            let is_on = |shelf: Shelf| self.hub.secrets.get(&self.namespace, &shelf.name(digest, 0)).is_some();
            if !is_on(Shelf::Files) && !is_on(Shelf::Work) {
                return Err(unpacked::missing(path, Shelf::Files, digest).into());
            }
        } else if let Some(path) = spec.source.local_path().map(|path| Path::display(path)) {
            let problem =
                Diagnostic::new(format!("`{path}` was not sent with the Addon, and the hub's disk is not read"));
            return Err(problem.hint("send local files with `fitout push`").into());
        }
        let bytes = serde_json::to_vec(&work).map_err(std::io::Error::other)?;
        Ok(Revision {
            digest: Digest::of_bytes(&bytes),
            archive: work.archive().map(|(_, digest)| digest.clone()),
            bytes,
        })
    }

    /// The value becomes part of the revision, so that a change of it is rolled out like any other.
    async fn copy_value(&mut self, from: &ValuesFrom, work: &mut Work) -> Result<(), Error> {
        let (hub, namespace, key) =
            (&self.hub, self.namespace.as_str(), (from.kind == Holder::Secret, from.name.clone()));
        if !self.hub_values.contains_key(&key) {
            self.inbox.interests().insert(from.name.clone());
            let version = version_of(hub, namespace, key.0, &from.name);
            let live = crate::stored::holder(&hub.client, namespace, from).await?;
            self.hub_values.insert(key.clone(), (version, live));
        }
        Ok(work.keep_hub_value(from, self.hub_values[&key].1.as_ref())?)
    }
}

fn version_of(hub: &Hub, namespace: &str, is_secret: bool, name: &str) -> Option<String> {
    let cache = if is_secret { &hub.secrets } else { &hub.config_maps };
    cache.get(namespace, name).map(|object| object.resource_version.clone())
}

/// What keeps every add-on of the cluster from being worked out. Without its config, images would leave their mirror.
fn obstacle(reading: &Reading, cluster: &ClusterObject) -> Option<Vec<Issue>> {
    let own = cluster.body.spec["configRef"].as_str().map(str::to_owned);
    let flawed = [Some(DEFAULT_CONFIG.to_owned()), own.clone()]
        .into_iter()
        .find_map(|name| reading.flawed.get(&(Kind::DeploymentConfig, name?)));
    let missing = own.filter(|name| !reading.documents.configs.contains_key(name)).map(|name| {
        let message = format!("the Cluster {} names the DeploymentConfig {name}, which does not exist", cluster.name);
        vec![Issue::new(IssueCode::InvalidInput, message).hint("create it beside the Cluster".to_owned())]
    });
    flawed.cloned().or(missing).or_else(|| cluster.body.status.version.is_none().then(Vec::new))
}

/// An object with an error counts as absent, which is not the whole story.
fn explain(reading: &Reading, known: &KnownAddon, problems: &[Diagnostic]) -> Vec<Issue> {
    let spec = &known.object.body.spec;
    let config =
        spec["configRef"].as_str().and_then(|name| reading.flawed.get(&(Kind::DeploymentConfig, name.to_owned())));
    let entry = spec["source"]["catalog"]["name"].as_str().and_then(|name| reading.flawed_entries.get(name));
    config.or(entry).cloned().unwrap_or_else(|| problems.iter().map(issues::of_problem).collect())
}
