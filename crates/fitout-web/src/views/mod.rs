//! The views, as markup. Maud escapes all that is spliced in, so text stays text, in SVG too.

mod addon;
mod causes;
mod filter;
pub(crate) mod frame;
mod graph;
mod history;
mod list;
mod matrix;
pub(crate) mod parts;
mod rollouts;
mod timeline;

use std::collections::BTreeSet;
use std::sync::Arc;

use fitout_core::addon::AddonName;
use fitout_core::survey::{Row, Scope, Survey};
use fitout_core::words::ago;
use jiff::Timestamp;
use maud::{Markup, html};

use crate::route::{Route, View};
use crate::source::{Compared, Problem};

#[derive(Clone, Copy)]
pub(crate) struct Page<'a> {
    /// Narrowed to the route's cluster.
    pub survey: &'a Survey,
    pub route: &'a Route,
    pub medium: Medium<'a>,
    pub now: Timestamp,
}

#[derive(Clone, Copy)]
pub(crate) enum Medium<'a> {
    Live,
    /// Only `clusters` and `addons` have views of their own.
    Report {
        clusters: &'a BTreeSet<&'a str>,
        addons: &'a BTreeSet<&'a str>,
        has_fleet: bool,
    },
}

/// An add-on as its cluster's own record has it.
#[derive(Default)]
pub(crate) struct Record {
    pub row: Option<Arc<Row>>,
    /// Why a hub's cluster cannot be read now.
    pub problem: Option<Problem>,
    pub compared: Option<Arc<Compared>>,
}

impl Page<'_> {
    /// Fails for a route to something that is not there.
    pub(crate) fn content(&self, record: &Record) -> Result<Markup, Problem> {
        Ok(match (self.route.view, &self.survey.scope) {
            (View::Addon, _) => addon::view(self, record)?,
            (View::Fleet | View::Rollouts, Scope::Cluster) => {
                return Err(Problem::new("This dashboard shows one cluster.", "`fitout ui --hub` shows a hub's fleet"));
            }
            (View::Fleet | View::Addons, Scope::Fleet) if !self.survey.clusters.is_empty() => matrix::view(self)?,
            _ if self.survey.rows.is_empty() => self.emptiness(),
            (View::Fleet, _) => html! { (self.emptiness()) (causes::troubles(self)) },
            (View::Graph, _) => graph::view(self),
            (View::Timeline, _) => timeline::view(self),
            (View::Addons, _) => list::view(self)?,
            (View::Rollouts, _) => rollouts::view(self),
        })
    }

    fn emptiness(&self) -> Markup {
        let (what, hint) = match &self.survey.scope {
            Scope::Cluster => (
                "No add-ons are installed on this cluster.",
                "`fitout apply FOLDER` installs some. Records elsewhere need `--state-namespace`, and a hub's fleet `--hub`.",
            ),
            Scope::Fleet if self.survey.clusters.is_empty() => (
                "The hub has no clusters in this namespace.",
                "`fitout cluster add NAME` registers one, and `-n` names another namespace.",
            ),
            Scope::Fleet => ("The hub has no add-ons in this namespace.", "`fitout push FOLDER` sends some."),
            Scope::Member(_) => {
                ("No add-on is meant for this cluster.", "An Addon's `clusters.selector` picks it by its labels.")
            }
        };
        html! { div.empty { h1 { (what) } p { (parts::prose(hint)) } } }
    }

    fn is_live(&self) -> bool {
        matches!(self.medium, Medium::Live)
    }

    fn is_fleet(&self) -> bool {
        self.survey.scope == Scope::Fleet
    }

    fn cluster(&self) -> Option<&str> {
        if let Scope::Member(name) = &self.survey.scope { Some(name) } else { None }
    }

    fn href(&self, route: &Route) -> String {
        match self.medium {
            Medium::Live => route.address(),
            Medium::Report { clusters, addons, .. } => {
                let cluster = route.cluster().filter(|name| clusters.contains(name));
                let target = match route.view {
                    _ if route.name.is_empty() || addons.contains(&*route.name) => {
                        Route::to(route.view, cluster, &route.name)
                    }
                    _ => Route::to(View::Graph, cluster, ""),
                };
                format!("#{}", target.anchor())
            }
        }
    }

    pub(crate) fn has_view_of(&self, addon: &AddonName) -> bool {
        match self.medium {
            Medium::Live => addon.as_str() == self.route.name,
            Medium::Report { addons, .. } => addons.contains(addon.as_str()),
        }
    }

    /// To a view of one add-on, on the same cluster or clusters as this page.
    fn to(&self, view: View, name: &AddonName) -> String {
        self.href(&Route::to(view, self.cluster(), name.as_str()))
    }

    /// To a view of one add-on on the row's own cluster.
    fn link_to_row(&self, view: View, row: &Row) -> String {
        self.href(&Route::to(view, row.cluster.as_deref().or(self.cluster()), row.name.as_str()))
    }

    /// A report is read later, so "ago" would mislead there.
    fn when(&self, time: Timestamp) -> Markup {
        match self.medium {
            Medium::Live => html! { time datetime=(time) title=(parts::clock(time)) { (ago(time, self.now)) } },
            Medium::Report { .. } => html! { time datetime=(time) { (parts::clock(time)) } },
        }
    }
}
