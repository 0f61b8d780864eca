//! `fitout agent run`: a worker on a cluster that the hub cannot reach. It only dials out.

mod courier;
mod engagement;
mod enrolment;
mod joining;
mod local;
mod post;
mod reporter;
mod seniority;
mod uplink;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use fitout_core::addon::AddonName;
use fitout_core::fleet::AGENT;
use fitout_engine::{Access, Foundry};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

pub use self::enrolment::Enrolment;
pub use self::local::dismiss;
use self::local::{Identity, LocalStore};
use self::seniority::Seniority;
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
    let local = LocalStore::new(api::connect(&options.access).await?, &options.state_namespace);
    let _following = AbortOnDropHandle::new(tokio::spawn(local.clone().follow(sender)));
    let (leases, is_leading) = (api::connect(&options.access).await?, Arc::new(AtomicBool::new(false)));
    let seniority = Seniority::new(&options, leases.clone());
    let proving = seniority.clone().prove(local.clone(), identities.clone(), is_leading.clone());
    let _proving = AbortOnDropHandle::new(tokio::spawn(proving));
    let elector = Elector::new(leases, &options.state_namespace, AGENT, leader::identity());
    let tell = |leads| {
        is_leading.store(leads, Ordering::Relaxed);
        options.metrics.set_leading(Role::Shard, leads);
    };
    while !stop.is_cancelled() {
        let candidacy = stop.child_token();
        let lead = elector.lead(&candidacy, tell, |term| engagement::serve(&options, &local, identities.clone(), term));
        let give_way = async {
            candidacy.run_until_cancelled(seniority.is_outranked()).await;
            candidacy.cancel();
        };
        tokio::join!(lead, give_way);
        stop.run_until_cancelled(seniority.stand_aside()).await;
    }
    Ok(())
}
