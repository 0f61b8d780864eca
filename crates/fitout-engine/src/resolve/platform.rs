//! What the cluster's version, nodes and installed add-ons allow.

use fitout_core::catalog::{Architecture, Catalog, Platform};
use fitout_core::json::Lenient;
use fitout_core::version::Version;

use super::Fit;
use crate::cluster::{Query, View, permitted};
use crate::error::Error;
use crate::record::States;

impl Fit<'_> {
    pub(super) fn kubernetes(self) -> Option<Version> {
        match self {
            Self::Live(session) => Some(session.kubernetes.version.clone()),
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
        match permitted(Query::new("/api/v1/nodes".to_owned(), View::Metadata).list(&session.cluster).await)? {
            Some(nodes) => platform.architectures.extend(nodes.iter().filter_map(|node| {
                node.value()["metadata"]["labels"]["kubernetes.io/arch"].text().parse::<Architecture>().ok()
            })),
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
