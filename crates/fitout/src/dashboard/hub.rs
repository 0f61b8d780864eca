//! One namespace of a hub. Its clusters are reached by the user's own contexts, never by the hub's Secrets.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use fitout_core::addon::AddonName;
use fitout_core::diff::ObjectDiff;
use fitout_core::fleet::{HUB_NAMESPACE, OWN_CLUSTER};
use fitout_core::survey::{Member, Survey};
use fitout_engine::{Access, Error, Link, SessionOptions};
use fitout_hub::client::Hub;
use fitout_web::{Problem, Source};
use futures::future::BoxFuture;

use super::{ClusterSource, hub_title, problem, until_silent};

/// Between two surveys, so that a fleet that never rests does not take a whole processor.
const PAUSE: Duration = Duration::from_millis(150);

pub(crate) struct HubSource {
    hub: Hub,
    link: Arc<Link>,
    access: Access,
    options: SessionOptions,
}

impl HubSource {
    pub(crate) async fn new(mut hub: Hub, access: Access, options: SessionOptions) -> Result<Self, Error> {
        hub.tell = None;
        Ok(Self { hub, link: Link::new(&access).await?, access, options })
    }

    async fn watch(&self, publish: &(dyn Fn(Survey) + Send + Sync)) -> Result<Infallible, Problem> {
        let mut follower = self.hub.follow_fleet().impatient();
        loop {
            publish(follower.next().await.map_err(problem)?.survey(None));
            tokio::time::sleep(PAUSE).await;
        }
    }
}

impl Source for HubSource {
    fn title(&self) -> String {
        hub_title(&self.link, &self.hub)
    }

    fn follow<'a>(&'a self, publish: &'a (dyn Fn(Survey) + Send + Sync)) -> BoxFuture<'a, Problem> {
        Box::pin(async move {
            tokio::select! {
                Err(problem) = self.watch(publish) => problem,
                problem = until_silent(&self.link) => problem,
            }
        })
    }

    fn compare<'a>(&'a self, _: &'a AddonName, _: [u32; 2]) -> BoxFuture<'a, Result<Vec<ObjectDiff>, Problem>> {
        Box::pin(async { Err(Problem::new("each cluster has revisions of its own", "pick one in the matrix")) })
    }

    fn member(&self, name: &str, member: &Member) -> Option<Arc<dyn Source>> {
        let context = match self.hub.namespace == HUB_NAMESPACE && name == OWN_CLUSTER {
            true => self.access.context.clone(),
            false => Some(member.context.as_deref().unwrap_or(name).to_owned()),
        };
        Some(Arc::new(ClusterSource::of_member(
            Access { context, ..self.access.clone() },
            self.options.clone(),
            member,
        )))
    }
}
