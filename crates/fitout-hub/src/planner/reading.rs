//! One namespace's objects, read as the documents that they are.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use fitout_core::addon::AddonName;
use fitout_core::diagnostic::Diagnostic;
use fitout_core::digest::Digest;
use fitout_core::document::{Controls, Placement, Template};
use fitout_core::fleet::{AGENT, HUB_NAMESPACE, OWN_CLUSTER};
use fitout_core::issue::Issue;
use fitout_core::source::Files;
use fitout_engine::load::Documents;
use serde::Deserialize;

use crate::api::Kind;
use crate::blobs::{SHELF, Shelf};
use crate::cache::{Cache, Objects};
use crate::hub::{AddonObject, ClusterObject, Hub, Written};
use crate::unpacked::{Folders, Slot};
use crate::{Error, issues};

pub(super) struct Reading {
    edition: (Digest, Digest),
    namespace: String,
    pub documents: Documents,
    pub addons: BTreeMap<String, KnownAddon>,
    clusters: BTreeMap<String, Arc<ClusterObject>>,
    /// What is wrong with each object that is not an Addon, by kind and name.
    pub flawed: BTreeMap<(Kind, String), Vec<Issue>>,
    /// The same, for AddonVersions, by the add-on that they are versions of.
    pub flawed_entries: BTreeMap<String, Vec<Issue>>,
    pub wants_own_cluster: bool,
    folders: Arc<Folders>,
}

pub(super) struct KnownAddon {
    pub object: Arc<AddonObject>,
    pub name: Option<AddonName>,
    pub controls: Controls,
    /// The one Cluster that it names.
    pub cluster: Option<String>,
    /// With any, nothing can be said of what it wants on any cluster.
    pub issues: Vec<Issue>,
    pub files: Arc<Slot>,
}

impl Reading {
    /// Covers all that the add-ons of every cluster follow from, and then the Clusters.
    pub(super) fn edition(hub: &Hub, namespace: &str) -> (Digest, Digest) {
        fn of<S>(cache: &Cache<Written<S>>, namespace: &str) -> Digest {
            Digest::of(&cache.within(namespace).values().map(|object| object.edition()).collect::<Vec<_>>())
        }
        let archives = hub
            .secrets
            .matching(Some(namespace), |it| it.labels.get(SHELF).is_some_and(|it| it == Shelf::Files.word()));
        let archives: Vec<_> = archives.iter().map(|secret| &secret.uid).collect();
        let shared = (of(&hub.addons, namespace), of(&hub.entries, namespace), of(&hub.configs, namespace), archives);
        (Digest::of(&shared), of(&hub.clusters, namespace))
    }

    pub(super) fn shared_edition(&self) -> &Digest {
        &self.edition.0
    }

    pub(super) async fn of(hub: &Hub, namespace: &str, before: Option<Arc<Self>>) -> Result<Arc<Self>, Error> {
        let edition = Self::edition(hub, namespace);
        if let Some(same) = before.clone().filter(|before| before.edition == edition) {
            return Ok(same);
        }
        let is_home = namespace == HUB_NAMESPACE;
        let mut reading = Self {
            edition,
            namespace: namespace.to_owned(),
            documents: Documents::default(),
            addons: BTreeMap::new(),
            clusters: hub.clusters.within(namespace).into_iter().filter(|(_, cluster)| !cluster.is_deleted).collect(),
            flawed: BTreeMap::new(),
            flawed_entries: BTreeMap::new(),
            wants_own_cluster: false,
            folders: before.as_ref().map(|before| before.folders.clone()).unwrap_or_default(),
        };
        reading.documents.own_cluster = reading.clusters.values().find(|it| hub.is_own(it)).map(|it| it.name.clone());
        reading.add_all(Kind::Cluster, &reading.clusters.clone());
        reading.add_all(Kind::DeploymentConfig, &hub.configs.within(namespace));
        let entries = hub.entries.within(namespace);
        reading.add_all(Kind::AddonVersion, &entries);
        for (name, entry) in entries {
            let (issues, addon) = (reading.flawed.get(&(Kind::AddonVersion, name)), entry.body.spec["name"].as_str());
            issues.zip(addon).into_iter().for_each(|(issues, addon)| {
                reading.flawed_entries.entry(addon.to_owned()).or_default().extend(issues.clone())
            });
        }
        for object in hub.addons.within(namespace).into_values() {
            let known = reading.add_addon(hub, object, is_home).await?;
            reading.wants_own_cluster |=
                is_home && known.cluster.as_deref() == Some(OWN_CLUSTER) && !known.object.is_deleted;
            reading.addons.insert(known.object.name.clone(), known);
        }
        Ok(Arc::new(reading))
    }

    fn add_all<S>(&mut self, kind: Kind, objects: &Objects<Written<S>>) {
        for (name, object) in objects {
            let title = format!("{kind:?} {name}");
            // An entry's files are unpacked by the workers that render it.
            let problems = self.documents.add_object(&title, &object.document(kind), PathBuf::from("/dev/null"));
            let issue = |problem: &Diagnostic| {
                issues::of_problem(&Diagnostic { message: format!("{title}: {}", problem.message), ..problem.clone() })
            };
            self.flawed
                .extend((!problems.is_empty()).then(|| ((kind, name.clone()), problems.iter().map(issue).collect())));
        }
    }

    async fn add_addon(&mut self, hub: &Hub, object: Arc<AddonObject>, is_home: bool) -> Result<KnownAddon, Error> {
        let (title, text) = (format!("Addon {}", object.name), object.document(Kind::Addon));
        let mut contents = fitout_core::document::read(&title, &text);
        let (template, spec) = (contents.addons.pop(), &object.body.spec);
        let files = Files::deserialize(&spec["files"]).unwrap_or_default();
        let named = spec["clusterName"].as_str().or(spec["clusterRef"]["from"]["name"].as_str());
        let is_unplaced = template.as_ref().is_some_and(|it| it.placement() == Placement::None);
        let mut known = KnownAddon {
            name: object.name.parse().ok(),
            controls: template.as_ref().map(Template::controls).unwrap_or_else(|| Controls {
                rollout: Deserialize::deserialize(&spec["clusters"]["rollout"]).ok(),
                is_suspended: spec["suspend"] == true,
                ..Controls::default()
            }),
            cluster: named.or(is_unplaced.then_some(OWN_CLUSTER)).map(str::to_owned),
            issues: contents.problems.iter().map(issues::of_problem).collect(),
            files: self.folders.slot(&self.namespace, &files),
            object: object.clone(),
        };
        if is_unplaced && object.name == AGENT {
            known.cluster = None;
            let problem =
                Diagnostic::new("it names no cluster").hint("`clusters: {}` gives it to all that have an agent");
            known.issues.push(issues::of_problem(&problem));
        } else if is_unplaced && !is_home {
            let problem = Diagnostic::new(format!(
                "it names no cluster, and only an Addon in {HUB_NAMESPACE} installs on the hub's own"
            ));
            known.issues.push(issues::of_problem(&problem.hint("give it a `clusterName` or `clusters.selector`")));
        }
        if object.is_deleted || !known.issues.is_empty() {
            return Ok(known);
        }
        match known.files.fill(&Shelf::Files.at(&hub.client, &self.namespace), &hub.options.scratch, &files).await {
            Ok(folder) => drop(self.documents.add_object(&title, &text, folder.path().to_owned())),
            Err(error @ Error::Engine(_)) => known.issues = issues::of_error(&error),
            Err(error) => return Err(error),
        }
        Ok(known)
    }

    /// The Clusters that were read, each with its status as it is now.
    pub(super) fn current_clusters(&self, hub: &Hub) -> BTreeMap<String, Arc<ClusterObject>> {
        let current = |known: &Arc<ClusterObject>| {
            let is_same = |now: &Arc<ClusterObject>| Digest::of(&now.edition()) == Digest::of(&known.edition());
            hub.clusters
                .get(&self.namespace, &known.name)
                .filter(|now| Arc::ptr_eq(now, known) || is_same(now))
                .unwrap_or(known.clone())
        };
        self.clusters.iter().map(|(name, known)| (name.clone(), current(known))).collect()
    }
}
