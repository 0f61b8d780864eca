//! Whether a workload that is otherwise healthy holds its Lease.

use std::sync::Arc;

use fitout_core::health::Contender;
use fitout_core::issue::Issue;
use futures::FutureExt;

use super::Inspector;
use crate::cluster::ClusterError;
use crate::hosts;

impl Inspector<'_> {
    /// Why it does not lead, if it does not.
    pub(super) async fn leadership(&self, contender: &Contender) -> Result<Option<Issue>, ClusterError> {
        let observer = self.session.observe(&contender.lease).await?;
        if let Some(watched) = &self.watched {
            watched.lock().await.entry(Arc::as_ptr(&observer).addr()).or_insert_with(|| {
                let mut news = observer.subscribe();
                (observer.clone(), async move { drop(news.changed().await) }.boxed())
            });
        }
        match observer.objection(self.session, contender).await {
            Err(error @ ClusterError::HostUnreachable { .. }) => {
                self.look_again_in(hosts::RETRY).await;
                Ok(Some(error.issue()))
            }
            objection => Ok(objection?.map(|reason| Issue::unhealthy(&contender.workload, reason))),
        }
    }
}
