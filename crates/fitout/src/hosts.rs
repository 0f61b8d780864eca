//! How the command line reaches a hosting cluster.

use fitout_core::hosting::Host;
use fitout_engine::{Access, Hosts};
use futures::future::BoxFuture;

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
                Ok(Access { context: Some(context.clone()), ..own.clone() })
            }
            Self::Rehearsed(sandbox) => sandbox.clone().ok_or_else(|| "it is no part of the rehearsal".to_owned()),
        };
        Box::pin(async { access })
    }

    fn checks_identity(&self) -> bool {
        false
    }
}
