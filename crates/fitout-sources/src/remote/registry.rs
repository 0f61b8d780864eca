//! Charts in OCI registries.

use std::sync::Arc;

use url::Url;

use super::session::Session;
use super::{Offer, Wanted};
use crate::error::{Problem, Result};
use crate::http::{Http, unexpected};
use crate::logins::{Logins, RegistryLogin};
use crate::tasks::Once;

/// The second is what Helm wrote before 3.7.
pub(super) const CHART_TYPES: [&str; 2] =
    ["application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"];

pub(super) struct Registries {
    pub(super) http: Arc<Http>,
    pub(super) logins: Arc<Logins>,
    /// By host. A credential helper can be slow, or ask for a fingerprint.
    pub(super) found_logins: Once<String, Option<RegistryLogin>>,
    /// By the chart's URL and `caBundle`.
    versions: Once<(Url, Option<String>), Arc<[String]>>,
}

impl Registries {
    pub(super) fn new(http: Arc<Http>, logins: Arc<Logins>) -> Self {
        Self { http, logins, found_logins: Once::default(), versions: Once::default() }
    }

    pub(super) async fn find(&self, wanted: &Wanted) -> Result<Offer> {
        let path = format!("{}{}", wanted.repository.path().trim_start_matches('/'), wanted.name);
        let session = Session::new(self, &wanted.repository, &path, wanted.ca_bundle.as_deref());
        let mut session = session.ok_or_else(|| Problem::Malformed {
            value: format!("{}/{}", wanted.shown_repository(), wanted.name),
            expected: "the name of a chart in a registry",
        })?;
        // If there is no such tag, the list may have it with a `v`, or else supplies the hint.
        if wanted.is_exact()
            && let Some(offer) = offer(&mut session, wanted, &wanted.version).await?
        {
            return Ok(offer);
        }
        let key = (session.base.clone(), wanted.ca_bundle.clone());
        let list = async {
            let tags = session.tags().await?.ok_or_else(|| wanted.no_such_chart([]))?;
            Ok(tags.iter().map(|tag| tag.replace('_', "+")).collect())
        };
        let versions = self.versions.get(key, list).await?;
        let version = wanted.choose(&versions, String::as_str)?;
        let offer = offer(&mut session, wanted, version).await?;
        offer.ok_or_else(|| unexpected(&session.base, format!("version {version} is listed, but is not there")))
    }
}

async fn offer(session: &mut Session<'_>, wanted: &Wanted, version: &str) -> Result<Option<Offer>> {
    // A tag cannot hold a `+`.
    let Some(manifest) = session.manifest(&version.replace('+', "_")).await? else { return Ok(None) };
    let layer = manifest.layers.iter().find(|layer| CHART_TYPES.contains(&layer.media_type.as_str()));
    let layer = layer.ok_or_else(|| Problem::InvalidChart {
        chart: wanted.to_string(),
        reason: "it is an image or another kind of artifact".to_owned(),
    })?;
    let (url, digest) = session.blob(layer)?;
    Ok(Some(Offer {
        version: version.to_owned(),
        url,
        digest: Some(digest),
        access: session.access.clone(),
        login_advice: session.login_advice(),
    }))
}
