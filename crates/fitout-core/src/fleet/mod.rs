//! The objects that a hub keeps, and the rules by which a change moves through its clusters.

mod agent;
mod installation;
mod reach;
mod rollout;
mod status;
mod step;

pub(crate) use self::agent::KLUSTERLET_CONFIG;
pub use self::agent::{AGENT, AGENT_IMAGE_KEY, AgentSpec, AgentStatus, DISABLE_AUTO_IMPORT, manifest_release};
pub use self::installation::{Assignment, Goal, Installation, InstallationSpec, InstallationStatus, Needed, Progress};
pub use self::reach::Reachability;
pub use self::rollout::{Amount, OnBreach, Rollout, Stage};
pub use self::status::{
    AddonStatus, ClusterIssue, ClusterStatus, Condition, Counts, Holder, Phase, Readiness, RolloutStatus, StageStatus,
};
pub use self::step::{Hindrance, Member, Order, Outcome, step};

pub const GROUP: &str = "fitout.dev";
pub const VERSION: &str = "v1alpha1";
/// Where the hub runs, unless it is told otherwise.
pub const HUB_NAMESPACE: &str = "fitout-system";
/// The name of the hub's own add-on, and of the account and roles that all its shards share.
pub const HUB: &str = "fitout-hub";
/// The `Cluster` in the hub's namespace that stands for the hub's own cluster.
pub const OWN_CLUSTER: &str = "in-cluster";
/// On an Addon, until it has left its clusters.
pub const FINALIZER: &str = "fitout.dev/uninstall";
/// A Cluster's label: the `--shard` that works on it.
pub const SHARD_LABEL: &str = "fitout.dev/shard";
/// An Addon's annotation: `true` holds its rollout.
pub const PAUSED: &str = "fitout.dev/paused";
/// An Addon's annotation: an [`Order`], a slash, and a token that is new each time.
pub const ORDER: &str = "fitout.dev/order";
