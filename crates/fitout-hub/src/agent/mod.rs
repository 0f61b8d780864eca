//! `fitout agent run`: a worker on a cluster that the hub cannot reach. It only dials out.

mod courier;
mod engagement;
mod enrolment;
mod home;
mod joining;
mod line;
mod post;
mod reporter;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use fitout_core::addon::AddonName;
use fitout_core::fleet::AGENT;
use fitout_engine::{Access, Foundry};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

pub use self::enrolment::Enrolment;
pub(crate) use self::home::dismiss;
use self::home::{Home, Identity};
use self::line::Line;
use crate::leader::{self, Elector};
use crate::metrics::{Metrics, Role};
use crate::{Error, api};

pub struct Options {
    /// The cluster whose add-ons it keeps.
    pub access: Access,
    /// Where that has the records, and all that the agent itself remembers.
    pub state_namespace: String,
    /// The Cluster that its own pod is on, if that is another, and the way there.
    pub hosted_on: Option<(String, Access)>,
    /// The hub is the very cluster that it keeps.
    pub on_hub_cluster: bool,
    /// The add-ons that it never uninstalls, beside itself.
    pub keep: BTreeSet<AddonName>,
    pub foundry: Arc<Foundry>,
    /// A folder for unpacked files.
    pub scratch: PathBuf,
    pub metrics: Arc<Metrics>,
}

type Identities = watch::Receiver<Option<Identity>>;

/// Returns once `stop` is cancelled and the cluster's lock has been freed.
pub async fn run(options: Options, stop: CancellationToken) -> Result<(), Error> {
    fs_err::create_dir_all(&options.scratch)?;
    let (options, (sender, identities)) = (Arc::new(options), watch::channel(None));
    let home = Home::new(api::connect(&options.access).await?, &options.state_namespace);
    let _following = AbortOnDropHandle::new(tokio::spawn(home.clone().follow(sender)));
    let _proving = AbortOnDropHandle::new(tokio::spawn(prove(options.clone(), identities.clone())));
    // A renewal must not queue behind the work.
    let elector =
        Elector::new(api::connect(&options.access).await?, &options.state_namespace, AGENT, leader::identity());
    let tell = |is_leading| options.metrics.set_leading(Role::Shard, is_leading);
    elector.lead(&stop, tell, |term| engagement::serve(&options, &home, identities.clone(), term)).await;
    Ok(())
}

/// A pod is ready once the hub has answered it, so that an upgrade keeps the old one until then. It stays ready
/// while the hub is away, since it goes on working.
async fn prove(options: Arc<Options>, identities: Identities) {
    let mut told = None;
    loop {
        let identity = identities.borrow().clone();
        if let Some(identity) = identity {
            let Err(error) = async { Line::open(&options, &identity).await?.knock().await }.await else {
                tracing::info!("the hub has answered");
                return options.metrics.set_ready(true);
            };
            let error = error.to_string();
            if told.replace(error.clone()) != told {
                tracing::warn!(error, "this pod is not ready until the hub answers it");
            }
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
