//! Which view a link leads to, and with what.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum View {
    #[default]
    Graph,
    Timeline,
    /// One cluster's add-ons, as a table.
    Addons,
    Addon,
    /// The matrix of clusters by add-ons.
    Fleet,
    Rollouts,
}

/// The query of a link. A form sends its empty fields too, so empty means absent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Route {
    #[serde(skip)]
    pub view: View,
    /// One of a hub's clusters.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub cluster: String,
    /// The add-on that is shown, or picked in the graph.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub search: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub label: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub tag: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub status: String,
    /// Counts from 1.
    pub page: Option<usize>,
    /// The revisions to compare.
    pub from: Option<u32>,
    pub to: Option<u32>,
}

impl View {
    pub(crate) fn path(self) -> &'static str {
        match self {
            Self::Graph => "graph",
            Self::Timeline => "timeline",
            Self::Addons => "addons",
            Self::Addon => "addon",
            Self::Fleet => "fleet",
            Self::Rollouts => "rollouts",
        }
    }

    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::Graph => "Graph",
            Self::Timeline => "Timeline",
            Self::Addons | Self::Addon => "Add-ons",
            Self::Fleet => "Fleet",
            Self::Rollouts => "Rollouts",
        }
    }
}

impl Route {
    pub(crate) fn to(view: View, cluster: Option<&str>, name: &str) -> Self {
        Self { view, cluster: cluster.unwrap_or_default().to_owned(), name: name.to_owned(), ..Self::default() }
    }

    pub(crate) fn cluster(&self) -> Option<&str> {
        Some(self.cluster.as_str()).filter(|name| !name.is_empty())
    }

    /// Relative, so that it keeps the token.
    pub(crate) fn address(&self) -> String {
        match serde_urlencoded::to_string(self).unwrap_or_default() {
            query if query.is_empty() => self.view.path().to_owned(),
            query => format!("{}?{query}", self.view.path()),
        }
    }

    /// Its place in a report. No name has an underscore.
    pub(crate) fn anchor(&self) -> String {
        format!("{}_{}_{}", self.view.path(), self.cluster, self.name).trim_end_matches('_').to_owned()
    }
}
