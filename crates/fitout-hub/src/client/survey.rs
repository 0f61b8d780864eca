//! Every add-on on every cluster, as the hub has last seen it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fitout_core::addon::{AddonName, Tags};
use fitout_core::fleet::{ClusterIssue, InstallationSpec};
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::json::Lenient;
use fitout_core::record::Status;
use fitout_core::selector::Labels;
use fitout_core::survey::{Member, Row, Scope, Standing, Survey};
use serde::Deserialize;
use serde_json::Value;

use super::rollouts::standing_of;
use super::{Follower, Hub, Shelf, name_of, part};
use crate::Error;
use crate::api::Kind;

const KINDS: [Kind; 3] = [Kind::Addon, Kind::Cluster, Kind::Installation];

/// Each object is read once, when it changes, so that a survey of a large fleet is quickly made.
#[derive(Default)]
pub struct Roster {
    addons: BTreeMap<String, Declared>,
    clusters: BTreeMap<String, Member>,
    installations: BTreeMap<String, Arc<Row>>,
}

struct Declared {
    standing: Standing,
    labels: Labels,
    tags: Tags,
}

impl Shelf for Roster {
    fn put(&mut self, kind: Kind, object: Value) {
        let (name, labels, spec) =
            (name_of(&object).to_owned(), object["metadata"]["labels"].text_map(), &object["spec"]);
        match kind {
            Kind::Addon => {
                self.addons
                    .insert(name, Declared { standing: standing_of(&object), labels, tags: spec["tags"].text_map() });
            }
            Kind::Cluster => {
                let (context, status) = (spec["context"].as_str().map(str::to_owned), part(&object["status"]));
                self.clusters.insert(name, Member { labels, context, status, is_suspended: spec["suspend"] == true });
            }
            Kind::Installation if let Ok(spec) = InstallationSpec::deserialize(spec) => {
                let row = Row::of_installation(spec, part(&object["status"]), object["metadata"]["namespace"].text());
                self.installations.insert(name, Arc::new(row));
            }
            _ => self.remove(kind, &name),
        }
    }

    fn remove(&mut self, kind: Kind, name: &str) {
        match kind {
            Kind::Addon => drop(self.addons.remove(name)),
            Kind::Cluster => drop(self.clusters.remove(name)),
            Kind::Installation => drop(self.installations.remove(name)),
            Kind::AddonVersion | Kind::DeploymentConfig => {}
        }
    }

    fn clear(&mut self, kind: Kind) {
        match kind {
            Kind::Addon => self.addons.clear(),
            Kind::Cluster => self.clusters.clear(),
            Kind::Installation => self.installations.clear(),
            Kind::AddonVersion | Kind::DeploymentConfig => {}
        }
    }
}

impl Declared {
    /// A row for which there is no Installation.
    fn bare(&self, name: &AddonName, cluster: Option<String>) -> Arc<Row> {
        let Standing { status, stack, .. } = &self.standing;
        Arc::new(Row {
            status: status.status.filter(|word| *word != Status::Active).unwrap_or(Status::Waiting),
            stack: stack.clone(),
            labels: self.labels.clone(),
            tags: self.tags.clone(),
            created_at: status.created_at,
            modified_at: status.modified_at,
            ..Row::new(name.clone(), cluster)
        })
    }

    /// Gives the row what only the Addon says. Its tags stand in until the cluster has reported.
    fn describe(&self, row: &mut Arc<Row>) {
        let lacks_tags = row.revision == 0 && row.tags.is_empty() && !self.tags.is_empty();
        if lacks_tags || (&row.stack, &row.labels) != (&self.standing.stack, &self.labels) {
            let row = Arc::make_mut(row);
            (row.stack, row.labels) = (self.standing.stack.clone(), self.labels.clone());
            row.tags.extend(self.tags.clone().into_iter().filter(|_| lacks_tags));
        }
    }
}

impl Roster {
    /// With `only`, the other clusters are left out.
    pub fn survey(&mut self, only: Option<&str>) -> Survey {
        for row in self.installations.values_mut() {
            self.addons.get(row.name.as_str()).inspect(|addon| addon.describe(row));
        }
        let mut rows: Vec<_> = self.installations.values().cloned().collect();
        rows.sort_by(by_place);
        rows.dedup_by(|a, b| by_place(a, b).is_eq());
        self.add_issues_of_addons(&mut rows);
        for row in rows.iter_mut().filter(|row| !row.is_unreachable()) {
            let member = row.cluster.as_ref().and_then(|name| self.clusters.get_key_value(name));
            if let Some((name, trouble)) = member.and_then(|(name, member)| Some((name, member.trouble()?))) {
                let hint = "the status is the last that was seen; `fitout cluster list` shows every cluster";
                let issue =
                    Issue::new(IssueCode::ClusterUnreachable, format!("the hub cannot reach {name}: {trouble}"));
                add_issue(row, issue.hint(hint.to_owned()));
            }
        }
        let addons = self.addons.iter().map(|(name, addon)| (name.clone(), addon.standing.clone())).collect();
        let all = Survey { scope: Scope::Fleet, addons, clusters: self.clusters.clone(), rows };
        if let Some(name) = only { all.of_member(name) } else { all }
    }

    /// `rows` are sorted, and stay so.
    fn add_issues_of_addons(&self, rows: &mut Vec<Arc<Row>>) {
        let (placed, mut bare) = (BTreeSet::from_iter(rows.iter().map(|row| row.name.clone())), BTreeMap::new());
        for (name, addon) in self.addons.iter().filter_map(|(name, it)| Some((name.parse::<AddonName>().ok()?, it))) {
            let issues = &addon.standing.status.issues;
            if issues.is_empty() && !placed.contains(&name) {
                bare.insert((name.clone(), None), addon.bare(&name, None));
            }
            for ClusterIssue { cluster, issue } in issues {
                let row = match rows.binary_search_by(|row| (&row.name, &row.cluster).cmp(&(&name, cluster))) {
                    // The Addon repeats its Installations' issues, and a moment later.
                    Ok(_) if issue.code != IssueCode::InvalidInput => continue,
                    Ok(at) => &mut rows[at],
                    Err(_) => bare
                        .entry((name.clone(), cluster.clone()))
                        .or_insert_with(|| addon.bare(&name, cluster.clone())),
                };
                add_issue(row, issue.clone());
            }
        }
        rows.extend(bare.into_values());
        rows.sort_by(by_place);
    }
}

fn by_place(a: &Arc<Row>, b: &Arc<Row>) -> std::cmp::Ordering {
    (&a.name, &a.cluster).cmp(&(&b.name, &b.cluster))
}

fn add_issue(row: &mut Arc<Row>, issue: Issue) {
    if !row.issues.contains(&issue) {
        let row = Arc::make_mut(row);
        row.issues.push(issue);
        row.is_ready = false;
    }
}

impl Hub {
    /// Refuses a cluster or add-on that the hub does not have.
    pub async fn survey(&self, cluster: Option<&str>, addons: &[AddonName]) -> Result<Survey, Error> {
        let mut roster: Roster = self.read_into(&KINDS).await?;
        if let Some(name) = cluster.filter(|name| !roster.clusters.contains_key(*name)) {
            return Err(self.unknown(Kind::Cluster, name, roster.clusters.keys()));
        }
        match addons.iter().find(|name| !roster.addons.contains_key(name.as_str())) {
            Some(name) => Err(self.unknown(Kind::Addon, name.as_str(), roster.addons.keys())),
            None => Ok(roster.survey(cluster)),
        }
    }

    pub fn follow_fleet(&self) -> Follower<Roster> {
        self.follow_into(&KINDS)
    }
}
