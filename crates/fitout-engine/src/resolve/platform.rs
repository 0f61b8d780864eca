//! What the cluster's version, nodes and installed add-ons allow.

use std::collections::BTreeSet;

use fitout_core::catalog::{Architecture, Catalog, Platform};
use fitout_core::json::Lenient;
use fitout_core::version::Version;

use super::Fit;
use crate::cluster::{Cluster, ClusterError, Query, View, permitted};
use crate::error::Error;
use crate::record::States;

impl Fit<'_> {
    pub(super) fn kubernetes(self) -> Option<Version> {
        match self {
            Self::Live(session) => Some(session.home.kubernetes.version.clone()),
            Self::Described(platform) => platform.kubernetes.clone(),
        }
    }

    /// Lists the nodes only if an entry of `catalog` minds what they are.
    pub async fn platform(self, catalog: &Catalog) -> Result<Platform, Error> {
        let session = match self {
            Self::Live(session) => session,
            Self::Described(platform) => return Ok(platform.clone()),
        };
        let mut platform = Platform { kubernetes: self.kubernetes(), ..Platform::default() };
        if catalog.all().flat_map(|(_, offers)| offers).all(|offer| offer.entry().architectures.is_empty()) {
            return Ok(platform);
        }
        match architectures(&session.home.cluster).await? {
            Some(architectures) => platform.architectures = architectures,
            None => session.events.note(None, "architectures are not checked, since this user may not list nodes"),
        }
        Ok(platform)
    }

    pub async fn installed(self) -> Result<States, Error> {
        match self {
            Self::Live(session) => session.records.states().await,
            Self::Described(_) => Ok(States::new()),
        }
    }
}

/// Of its nodes, unless they may not be listed.
pub(crate) async fn architectures(cluster: &Cluster) -> Result<Option<BTreeSet<Architecture>>, ClusterError> {
    let nodes = permitted(Query::new("/api/v1/nodes".to_owned(), View::Metadata).list(cluster).await)?;
    let of = |node: serde_json::Value| node["metadata"]["labels"]["kubernetes.io/arch"].text().parse().ok();
    Ok(nodes.map(|nodes| nodes.iter().filter_map(|node| of(node.value())).collect()))
}
