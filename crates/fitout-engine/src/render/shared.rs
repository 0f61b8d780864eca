//! What one tenant's clusters have in common on a hub: fetched sources, and renders.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use fitout_core::diagnostic::Diagnostic;
use fitout_core::digest::Digest;
use fitout_core::schema;
use fitout_sources::{Content, FetchError, Fetched};
use futures::future::BoxFuture;

use super::foundry::Tenancy;
use super::memo::Keepable;
use super::{Placed, RenderError, Workshop};

/// What a program printed, as objects.
#[derive(Clone)]
pub(super) struct Made(pub Arc<Placed>);

#[derive(Clone)]
pub(super) struct Remembered(Arc<Fetched>);

#[derive(Clone)]
pub(crate) enum Unfetched {
    Failed(FetchError),
    Slow(Diagnostic),
}

impl Keepable for Made {
    fn bytes(&self) -> usize {
        const AN_OBJECT: usize = 256;
        self.0.iter().map(|(object, _)| AN_OBJECT + object.json().len()).sum()
    }
}

impl Keepable for Remembered {
    fn bytes(&self) -> usize {
        fn of_chart(chart: &schema::Chart) -> usize {
            let own = chart.values.len() + chart.schema.as_ref().map_or(0, Vec::len);
            own + chart.subcharts.iter().map(of_chart).sum::<usize>()
        }
        match &self.0.content {
            Content::Chart(chart) => chart.schemas.as_deref().map_or(0, of_chart),
            Content::Kustomize { .. } | Content::Component(_) => 0,
            Content::Manifests(files) => files.iter().map(|file| file.name.len() + file.bytes.len()).sum(),
        }
    }

    fn is_usable(&self) -> bool {
        match &self.0.content {
            Content::Chart(chart) => chart.path.exists(),
            Content::Kustomize { folder } => folder.exists(),
            Content::Manifests(_) | Content::Component(_) => true,
        }
    }
}

impl Tenancy {
    /// Runs `fetch` within the patience, unless the same `exact` source has been fetched before.
    pub(crate) async fn fetch(
        &self,
        exact: Option<Digest>,
        fetch: BoxFuture<'_, Result<Fetched, FetchError>>,
    ) -> Result<Fetched, Unfetched> {
        let fetch = async {
            let ended = tokio::time::timeout(self.patience, fetch).await;
            ended.map_err(|_| Unfetched::Slow(self.too_slow("fetching its source")))?.map_err(Unfetched::Failed)
        };
        let Some(exact) = exact else { return fetch.await };
        let remember = async { fetch.await.map(|fetched| Remembered(fetched.into())) };
        let (found, _) = self.foundry.fetched.get(Digest::of(&(&self.tenant, exact)), self.patience, remember).await?;
        Ok(Arc::unwrap_or_clone(found.0))
    }
}

impl Workshop {
    /// Calls `render`, unless another of the tenant's clusters has had the same `inputs` rendered. What
    /// `may_generate` values is shared only once two renders have come out the same.
    pub(super) async fn share<'a>(
        &self,
        inputs: Digest,
        may_generate: bool,
        render: impl Fn() -> BoxFuture<'a, Result<Placed, RenderError>>,
    ) -> Result<Placed, RenderError> {
        let Some(Tenancy { foundry, tenant, patience, .. }) = &self.tenancy else { return render().await };
        let nth = |count: u8| {
            let work = render();
            let work = async move { work.await.map(|placed| Made(placed.into())) };
            foundry.rendered.get(Digest::of(&(tenant, &inputs, count)), *patience, work)
        };
        let (Made(first), is_own) = nth(1).await?;
        if is_own {
            return Ok(Arc::unwrap_or_clone(first));
        }
        if may_generate {
            match nth(2).await? {
                (Made(second), true) => return Ok(Arc::unwrap_or_clone(second)),
                (Made(second), false) if second != first => return render().await,
                _ => {}
            }
        }
        foundry.shared.fetch_add(1, Ordering::Relaxed);
        Ok(Arc::unwrap_or_clone(first))
    }
}
