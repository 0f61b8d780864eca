//! The add-ons of a cluster, or of a hub's clusters, at one moment. `status`, `why`, the dashboard and the
//! report are all drawn from it.

mod causes;
mod hub;
mod order;
mod row;
mod timeline;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use self::causes::{Cause, Explanation, Step, Trouble};
pub use self::hub::{Member, Outlook, Standing};
pub use self::row::{CatalogEntry, Drifted, Findings, Fitness, Held, ObjectHealth, Past, Row, Tone, has_pair};
pub use self::timeline::{Lane, Span, Timeline};
use crate::addon::AddonName;
use crate::graph::{Directory, needs_of};
use crate::record::State;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Survey {
    pub scope: Scope,
    /// A hub's Addons.
    pub addons: BTreeMap<String, Standing>,
    /// A hub's Clusters.
    pub clusters: BTreeMap<String, Member>,
    /// By add-on, and then by cluster.
    pub rows: Vec<Arc<Row>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Scope {
    /// One cluster, by its own records.
    #[default]
    Cluster,
    /// All clusters of a hub's namespace, as the hub has last seen them.
    Fleet,
    /// One of those.
    Member(String),
}

impl Survey {
    /// `installed` is sorted by name, and has the status and issues that hold now.
    pub fn of_cluster(installed: &[(&State, &Findings)]) -> Self {
        let states = || installed.iter().map(|(state, _)| *state);
        let (directory, mut needs) = (Directory::new(states().map(|state| &state.profile)), needs_of(states()));
        let troubled: BTreeSet<_> = states().filter(|state| !state.is_ready()).map(State::name).collect();
        let row = |&(state, findings): &(&State, &Findings)| {
            let required = state.profile.requires.iter().filter(|it| !it.optional);
            let matches = required.map(|requirement| directory.matches(state.name(), requirement));
            let unmet = matches.filter(|names| names.iter().all(|name| troubled.contains(name))).flatten();
            let suspects: BTreeSet<_> = unmet.chain(state.waiting_for.iter().cloned()).collect();
            let needs = needs.remove(state.name()).unwrap_or_default();
            Arc::new(Row { needs, suspects: Vec::from_iter(suspects), ..Row::of_record(state, findings) })
        };
        Self { rows: installed.iter().map(row).collect(), ..Self::default() }
    }

    /// One of a hub's clusters, with the rows that are about an Addon itself and have an issue.
    #[must_use]
    pub fn of_member(&self, name: &str) -> Self {
        let is_kept = |row: &&Arc<Row>| row.cluster.as_ref().map_or(!row.issues.is_empty(), |own| own == name);
        Self {
            scope: Scope::Member(name.to_owned()),
            addons: self.addons.clone(),
            clusters: self.clusters.get(name).map(|it| (name.to_owned(), it.clone())).into_iter().collect(),
            rows: self.rows.iter().filter(is_kept).cloned().collect(),
        }
    }

    /// One add-on's rows.
    pub fn rows_of(&self, name: &str) -> &[Arc<Row>] {
        let rest = &self.rows[self.rows.partition_point(|row| row.name.as_str() < name)..];
        &rest[..rest.partition_point(|row| row.name.as_str() == name)]
    }

    /// The rows of each add-on in turn.
    pub fn by_addon(&self) -> impl Iterator<Item = &[Arc<Row>]> {
        self.rows.chunk_by(|a, b| a.name == b.name)
    }

    pub fn row(&self, name: &AddonName, cluster: Option<&str>) -> Option<&Row> {
        self.position(name, cluster).map(|at| &*self.rows[at])
    }

    fn position(&self, name: &AddonName, cluster: Option<&str>) -> Option<usize> {
        self.rows.binary_search_by(|row| (&row.name, row.cluster.as_deref()).cmp(&(name, cluster))).ok()
    }
}
