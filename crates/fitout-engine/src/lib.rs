//! Fitout's engine: it renders add-ons, applies them to a cluster, watches them and keeps their
//! records. It reports through events and prints nothing.

mod adopt;
mod apply;
mod cluster;
mod coordinate;
mod delete;
mod eks;
mod error;
mod event;
mod hosts;
mod in_use;
mod issuer;
mod leases;
mod link;
pub mod load;
mod many;
mod prepare;
mod pull;
mod record;
mod render;
mod resolve;
mod session;
mod status;
mod work;
mod worker;

pub use adopt::{create_secrets, helm_releases};
pub use apply::{ApplyOptions, apply, plan, rollback};
pub use cluster::{Access, ClusterError, Untrusted, kubeconfig, server_of};
pub use delete::{DeleteOptions, Manner, Selection, delete, disown, plan_deletion};
pub use eks::{Answer, Aws, Eks, EksAccess, Endpoint, Identity, Key, UpdateState};
pub use error::{Error, Part};
pub use event::{Activity, Event, Events};
pub use hosts::Hosts;
pub use in_use::InUse;
pub use issuer::{HubAccount, HubAccounts};
pub use link::Link;
pub use prepare::{Set, prepare_offline};
pub use pull::{Pulled, pull};
pub use render::{Copied, Copier, Tree};
pub use render::{Foundry, Program, Programs, Workshop};
pub use resolve::{Fit, LockChange, ResolveOptions, assumed_kubernetes, open_catalog, resolve};
pub use session::{Session, SessionOptions};
pub use status::{AddonStatus, Pace, StatusWatch, compare, history, status, survey};
pub use work::Work;
