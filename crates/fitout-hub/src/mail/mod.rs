//! What passes between a hub and an agent. All of it lies in the cluster's mailbox, a namespace on the hub.

mod invitation;
mod joining;
mod letters;

use fitout_core::addon::AddonName;
use fitout_core::digest::Digest;

pub use self::invitation::Invitation;
pub(crate) use self::joining::{Key, Request};
pub(crate) use self::letters::{Facts, Orders, Repairs, Report, body_of, pack, unpack};

/// A label of a mailbox, and of the accounts and the Lease in it. It holds the Cluster's UID.
pub(crate) const MAILBOX: &str = "fitout.dev/mailbox";
/// An annotation of a mailbox, and of the invitations' account: the Cluster's namespace and name, with a slash between them.
pub(crate) const CLUSTER: &str = "fitout.dev/mailbox-of";
/// The ClusterRole that the hub binds to itself in each mailbox.
pub const MAILBOX_ROLE: &str = "fitout-hub-mailbox";
/// A ConfigMap that the agent writes.
pub(crate) const REPORT: &str = "report";
/// A Lease that the agent renews.
pub(crate) const HEARTBEAT: &str = "heartbeat";
/// A Secret that whoever has an invitation may write, and not read.
pub(crate) const JOIN: &str = "join";
/// A Secret that whoever has an invitation may read, and only the accepted agent can open.
pub(crate) const WELCOME: &str = "welcome";
/// The one key of each of those Secrets and ConfigMaps.
pub(crate) const BODY: &str = "body";

/// Nobody can know it before the Cluster exists, and a Cluster that is made anew inherits nothing.
pub(crate) fn mailbox(namespace: &str, cluster: &str, uid: &str) -> String {
    let digest = Digest::of(&(namespace, cluster, uid));
    format!("fitout-cluster-{:.30}-{:.16}", cluster.replace('.', "-"), digest.as_str())
}

/// The ServiceAccount beside the Cluster whose tokens are the invitations.
pub(crate) fn invitee(uid: &str) -> String {
    format!("fitout-join-{:.16}", Digest::of(&uid).as_str())
}

/// An agent's ServiceAccount. A token works for some seconds after its account is gone, and rights go by name, so
/// no two agents have the same.
pub(crate) fn account(agent: &Digest) -> String {
    format!("agent-{}", agent.as_str())
}

/// The Secret that the hub writes for an agent. A watch outlasts a revocation, so no two agents have the same.
pub(crate) fn orders(agent: &Digest) -> String {
    format!("orders-{}", agent.as_str())
}

/// The ServiceAccount of an add-on with `hubAccess`.
pub(crate) fn account_of(addon: &AddonName) -> String {
    format!("addon-{addon}")
}
