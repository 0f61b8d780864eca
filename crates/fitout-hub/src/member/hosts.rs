//! The way to a hosting cluster, which is a Cluster beside the hosted one.

use std::sync::Arc;

use fitout_core::fleet::Condition;
use fitout_core::hosting::Host;
use fitout_engine::{Access, Hosts};
use futures::FutureExt;
use futures::future::BoxFuture;

use super::Member;

pub(super) struct Neighbours {
    pub member: Arc<Member>,
    /// A suspended cluster may be looked at.
    pub is_for_writing: bool,
}

impl Hosts for Neighbours {
    fn access<'a>(&'a self, host: &'a Host) -> BoxFuture<'a, Result<Access, String>> {
        async move {
            let cluster = self.member.hub().clusters.get(&self.member.namespace, &host.name);
            let cluster = cluster.ok_or("the hub has no such Cluster in this namespace")?;
            match Condition::ready(&cluster.body.status.conditions) {
                _ if self.is_for_writing && cluster.body.spec["suspend"] == true => Err("it is suspended".to_owned()),
                Some(ready) if ready.holds() => self.member.access(&cluster).await.map_err(|error| error.to_string()),
                Some(ready) => Err(ready.message.clone()),
                None => Err("the hub has not looked at it yet".to_owned()),
            }
        }
        .boxed()
    }

    fn checks_identity(&self) -> bool {
        true
    }
}
