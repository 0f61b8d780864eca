//! One cluster's records and objects, read with the user's own credentials.

use std::convert::Infallible;
use std::sync::Arc;

use fitout_core::addon::AddonName;
use fitout_core::diff::ObjectDiff;
use fitout_core::survey::{Member, Survey};
use fitout_engine::{Access, ClusterError, Error, Events, Link, Pace, Session, SessionOptions, StatusWatch};
use fitout_web::{Problem, Source};
use futures::future::BoxFuture;
use tokio::sync::OnceCell;

use super::{problem, until_silent};

pub(crate) struct ClusterSource {
    access: Access,
    options: SessionOptions,
    /// The UID by which a hub knows it, or empty until it does. A context of the same name may be another cluster's.
    identity: Option<String>,
    link: OnceCell<Arc<Link>>,
}

impl ClusterSource {
    /// Fails if the kubeconfig does. A cluster that is away is shown as such.
    pub(crate) async fn new(access: Access, options: SessionOptions) -> Result<Self, Error> {
        let link = OnceCell::from(Link::new(&access).await?);
        Ok(Self { access, options, identity: None, link })
    }

    pub(super) fn of_member(access: Access, options: SessionOptions, member: &Member) -> Self {
        Self { access, options, identity: Some(member.status.id.clone().unwrap_or_default()), link: OnceCell::new() }
    }

    async fn link(&self) -> Result<&Arc<Link>, Problem> {
        self.link.get_or_try_init(|| Link::new(&self.access)).await.map_err(|error| match error {
            ClusterError::NoContext(_) => Problem::new(
                error.to_string(),
                "the dashboard uses only your own credentials: add that context, or name another in the Cluster's `context`",
            ),
            error => problem(Error::from(error)),
        })
    }

    async fn session(&self) -> Result<Arc<Session>, Problem> {
        let link = self.link().await?;
        if self.identity.as_ref().is_some_and(String::is_empty) {
            return Err(Problem::new("the hub has not identified this cluster yet", "see `fitout cluster list`"));
        }
        if let Some(expected) = &self.identity
            && link.identity().await.map_err(|error| problem(Error::from(error)))? != *expected
        {
            let message = format!("the context `{}` leads to another cluster than the hub knows", link.context());
            return Err(Problem::new(message, "name the right one in the Cluster's `context`"));
        }
        Session::open(link, self.options.clone(), Events::new(drop)).await.map_err(problem)
    }

    async fn watch(&self, publish: &(dyn Fn(Survey) + Send + Sync)) -> Result<Infallible, Problem> {
        let session = self.session().await?;
        let mut watch = StatusWatch::new(&session, Pace::ForPeople).await.map_err(problem)?;
        loop {
            publish(fitout_engine::survey(&watch.next().await.map_err(problem)?));
        }
    }
}

impl Source for ClusterSource {
    fn title(&self) -> String {
        self.link.get().map(|link| link.context().to_owned()).unwrap_or_default()
    }

    fn follow<'a>(&'a self, publish: &'a (dyn Fn(Survey) + Send + Sync)) -> BoxFuture<'a, Problem> {
        Box::pin(async move {
            match self.link().await {
                Err(problem) => problem,
                Ok(link) => tokio::select! {
                    Err(problem) = self.watch(publish) => problem,
                    problem = until_silent(link) => problem,
                },
            }
        })
    }

    fn compare<'a>(
        &'a self,
        addon: &'a AddonName,
        revisions: [u32; 2],
    ) -> BoxFuture<'a, Result<Vec<ObjectDiff>, Problem>> {
        Box::pin(async move {
            let compare =
                async { fitout_engine::compare(&*self.session().await?, addon, revisions).await.map_err(problem) };
            tokio::select! {
                compared = compare => compared,
                problem = until_silent(self.link().await?) => Err(problem),
            }
        })
    }

    fn member(&self, _: &str, _: &Member) -> Option<Arc<dyn Source>> {
        None
    }
}
