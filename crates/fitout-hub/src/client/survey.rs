//! Every add-on on every cluster, as the hub has last seen it.

use std::collections::{BTreeMap, BTreeSet};

use fitout_core::addon::AddonName;
use fitout_core::fleet::{ClusterStatus, Condition, InstallationSpec, InstallationStatus};
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::json::Lenient;
use fitout_core::record::Status;
use fitout_core::selector::Labels;
use serde::Deserialize;
use serde_json::Value;

use super::{Holdings, Hub, Standing, part};
use crate::Error;
use crate::api::Kind;

pub struct Survey {
    pub addons: BTreeMap<String, Standing>,
    pub clusters: BTreeMap<String, Member>,
    /// By add-on, and then by cluster.
    pub rows: Vec<Row>,
}

pub struct Member {
    pub labels: Labels,
    pub status: ClusterStatus,
    pub is_suspended: bool,
}

/// One add-on on one cluster. With no cluster, it is about the Addon itself.
#[derive(Clone)]
pub struct Row {
    pub name: AddonName,
    pub cluster: Option<String>,
    pub stack: Option<String>,
    /// Absent while there is no Installation.
    pub spec: Option<InstallationSpec>,
    /// With the issues that the hub has with the pair, or with the cluster.
    pub status: InstallationStatus,
}

impl Member {
    fn of(cluster: &Value) -> Self {
        let (labels, is_suspended) = (cluster["metadata"]["labels"].text_map(), cluster["spec"]["suspend"] == true);
        Self { labels, is_suspended, status: part(&cluster["status"]) }
    }

    /// Why the hub cannot work on it.
    pub fn trouble(&self) -> Option<&str> {
        match Condition::ready(&self.status.conditions) {
            _ if self.is_suspended => None,
            None => Some("no hub has looked at it yet"),
            Some(ready) => (!ready.holds()).then_some(&ready.message),
        }
    }
}

impl Row {
    pub fn word(&self) -> Status {
        self.status.status.unwrap_or(Status::Waiting)
    }

    pub fn is_healthy(&self) -> bool {
        self.word() == Status::Active && self.status.issues.is_empty()
    }

    pub fn is_unreachable(&self) -> bool {
        self.status.issues.iter().any(|issue| issue.code == IssueCode::ClusterUnreachable)
    }

    /// Whether its rollout has yet to give it a first turn.
    pub fn awaits_turn(&self) -> bool {
        self.spec.as_ref().is_some_and(|spec| spec.assignment.goal.is_none())
    }
}

impl Survey {
    pub const KINDS: [Kind; 3] = [Kind::Addon, Kind::Cluster, Kind::Installation];

    /// With `only`, the other clusters are left out.
    pub fn of(holdings: &Holdings, only: Option<&str>) -> Self {
        let addons: BTreeMap<_, _> =
            holdings.of(Kind::Addon).iter().map(|(name, it)| (name.clone(), Standing::of(it))).collect();
        let clusters = holdings.of(Kind::Cluster).iter().map(|(name, it)| (name.clone(), Member::of(it)));
        let clusters: BTreeMap<_, _> = clusters.collect();
        let row = |name: &AddonName, cluster: &Option<String>, spec, status| {
            let stack = addons.get(name.as_str()).and_then(|addon| addon.stack.clone());
            Row { name: name.clone(), cluster: cluster.clone(), stack, spec, status }
        };
        let mut rows = BTreeMap::new();
        for object in holdings.of(Kind::Installation).values() {
            let Ok(spec) = InstallationSpec::deserialize(&object["spec"]) else { continue };
            let key = (spec.addon.clone(), Some(spec.cluster.clone()));
            rows.insert(key.clone(), row(&key.0, &key.1, Some(spec), part(&object["status"])));
        }
        let placed: BTreeSet<_> = rows.keys().map(|(name, _)| name.clone()).collect();
        for (name, Standing { status, .. }) in
            addons.iter().filter_map(|(name, it)| Some((name.parse::<AddonName>().ok()?, it)))
        {
            let bare = |cluster: &Option<String>| {
                let tags = holdings.of(Kind::Addon)[name.as_str()]["spec"]["tags"].text_map();
                let (created_at, modified_at, word) = (status.created_at, status.modified_at, status.status);
                let status = word.filter(|word| *word != Status::Active);
                row(
                    &name,
                    cluster,
                    None,
                    InstallationStatus { status, tags, created_at, modified_at, ..Default::default() },
                )
            };
            if !placed.contains(&name) && status.issues.is_empty() && only.is_none() {
                rows.insert((name.clone(), None), bare(&None));
            }
            for found in &status.issues {
                let row = rows.entry((name.clone(), found.cluster.clone())).or_insert_with(|| bare(&found.cluster));
                // The Addon repeats its Installations' issues, and a moment later.
                let is_news = row.spec.is_none() || found.issue.code == IssueCode::InvalidInput;
                if is_news && !row.status.issues.contains(&found.issue) {
                    row.status.issues.push(found.issue.clone());
                }
            }
        }
        let mut rows: Vec<_> = rows.into_values().collect();
        rows.retain(|row| only.is_none() || row.cluster.is_none() || row.cluster.as_deref() == only);
        for row in rows.iter_mut().filter(|row| !row.is_unreachable()) {
            let Some((name, member)) = row.cluster.as_ref().and_then(|name| clusters.get_key_value(name)) else {
                continue;
            };
            row.status.issues.extend(member.trouble().map(|trouble| {
                let hint = "the status is the last that was seen; `fitout cluster list` shows every cluster";
                Issue::new(IssueCode::ClusterUnreachable, format!("the hub cannot reach {name}: {trouble}"))
                    .hint(hint.to_owned())
            }));
        }
        Self { addons, clusters, rows }
    }

    pub(super) fn row(&self, name: &AddonName, cluster: Option<&str>) -> Option<&Row> {
        let at = self.rows.binary_search_by(|row| (&row.name, row.cluster.as_deref()).cmp(&(name, cluster)));
        at.ok().map(|at| &self.rows[at])
    }
}

impl Hub {
    /// Refuses a cluster or add-on that the hub does not have.
    pub async fn survey(&self, cluster: Option<&str>, addons: &[AddonName]) -> Result<Survey, Error> {
        let survey = Survey::of(&self.read(&Survey::KINDS).await?, cluster);
        if let Some(name) = cluster.filter(|name| !survey.clusters.contains_key(*name)) {
            return Err(self.unknown(Kind::Cluster, name, survey.clusters.keys()));
        }
        match addons.iter().find(|name| !survey.addons.contains_key(name.as_str())) {
            Some(name) => Err(self.unknown(Kind::Addon, name.as_str(), survey.addons.keys())),
            None => Ok(survey),
        }
    }
}
