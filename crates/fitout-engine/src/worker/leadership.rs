//! Waiting until a workload's pod holds its Lease.

use fitout_core::addon::HealthRule;
use fitout_core::health::Contender;
use fitout_core::issue::Issue;
use fitout_core::object::ObjectId;
use serde_json::Value;

use super::{Failure, Judge, Worker};

impl Judge<'_> {
    /// A rule of the add-on's own replaces this one too.
    pub(crate) fn contender(&self, id: &ObjectId, live: &Value) -> Option<Contender> {
        Contender::of(id, live).filter(|_| HealthRule::find(self.rules, id).is_none())
    }

    /// In a sandbox no pod would ever lead.
    pub(crate) fn can_tell(&self, contender: &Contender) -> bool {
        !self.is_rehearsed(&contender.workload)
    }
}

impl Worker {
    /// Whether a healthy object also leads, if it must.
    pub(crate) async fn leads(&self, id: &ObjectId, live: &Value) -> bool {
        let Some(contender) = self.checkable(id, live) else { return true };
        let objection =
            async { self.session.observe(&contender.lease).await?.objection(&self.session, &contender).await };
        matches!(objection.await, Ok(None))
    }

    pub(super) async fn await_leadership(&self, id: &ObjectId, live: &Value) -> Result<(), Failure> {
        let Some(contender) = self.checkable(id, live) else { return Ok(()) };
        let lease = &contender.lease;
        let observer = self.session.observe(lease).await.map_err(|error| error.about(lease))?;
        let pods = self.at(id)?.stores.pods(id.namespace.as_deref().unwrap_or_default()).await;
        let (mut news, mut pod_changes) = (observer.subscribe(), pods.as_ref().map(|pods| pods.subscribe()));
        self.obstruct(id, Some(Issue::unhealthy(id, format!("none of its pods has been seen to renew the {lease}"))));
        while let Some(mut reason) =
            observer.objection(&self.session, &contender).await.map_err(|it| it.about(lease))?
        {
            if let Some((pod, trouble)) = pods.as_ref().and_then(|pods| Judge::troubled_pod(pods, id, live)) {
                reason = format!("{reason}; pod {pod}: {trouble}");
            }
            self.obstruct(id, Some(Issue::unhealthy(id, reason)));
            let pod_changed = async { pod_changes.as_mut()?.changed().await.ok() };
            tokio::select! {
                _ = news.changed() => {}
                Some(()) = pod_changed => {}
            }
        }
        self.obstruct(id, None);
        Ok(())
    }

    fn checkable(&self, id: &ObjectId, live: &Value) -> Option<Contender> {
        let contender = self.judge().contender(id, live)?;
        if self.judge().can_tell(&contender) {
            return Some(contender);
        }
        self.leave_unchecked(&contender.lease);
        None
    }
}
