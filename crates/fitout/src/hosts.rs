//! How the command line reaches the other clusters that an add-on may need.

use fitout_core::addon::AddonName;
use fitout_core::hosting::Host;
use fitout_engine::{Access, EksAccess, Hosts, HubAccount, HubAccounts};
use futures::future::BoxFuture;
use jiff::{SignedDuration, Timestamp};

pub(crate) enum Contexts {
    /// Other contexts of the same kubeconfig, and those that --hosting-context has given by name.
    Beside(Access, Vec<(String, String)>),
    /// A rehearsal has a sandbox for it, and must touch no real cluster.
    Rehearsed(Option<Access>),
}

impl Hosts for Contexts {
    fn access<'a>(&'a self, host: &'a Host) -> BoxFuture<'a, Result<Access, String>> {
        let access = match self {
            Self::Beside(own, given) => {
                let given = given.iter().rfind(|(name, _)| *name == host.name).map(|(_, context)| context);
                let context = given.or(host.context.as_ref()).unwrap_or(&host.name);
                Ok(Access { context: Some(context.clone()), eks: EksAccess::None, ..own.clone() })
            }
            Self::Rehearsed(sandbox) => sandbox.clone().ok_or_else(|| "it is no part of the rehearsal".to_owned()),
        };
        Box::pin(async { access })
    }

    fn checks_identity(&self) -> bool {
        false
    }
}

/// A rehearsal has none, so `hubAccess` gets a kubeconfig that leads nowhere.
pub(crate) struct NoHub;

impl HubAccounts for NoHub {
    fn account<'a>(&'a self, _: &'a AddonName) -> BoxFuture<'a, Result<HubAccount, String>> {
        let (server, trust) = ("https://hub.invalid".to_owned(), kube::Config::new(Default::default()));
        Box::pin(async { Ok(HubAccount { uid: String::new(), namespace: "default".to_owned(), server, trust }) })
    }

    fn token<'a>(&'a self, _: &'a AddonName) -> BoxFuture<'a, Result<(String, Timestamp), String>> {
        Box::pin(async { Ok(("rehearsal".to_owned(), Timestamp::now() + SignedDuration::from_hours(24))) })
    }
}
