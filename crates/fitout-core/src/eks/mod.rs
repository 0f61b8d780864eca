//! Add-ons that Amazon EKS manages: what documents, EKS and the record say of one, and the rules between them.

mod change;
mod error;
mod fields;
mod live;
mod record;
mod tenancy;
mod versions;

pub use self::change::{Difference, PodRoles, Settings, Step, Wanted};
pub use self::error::{EksError, Fault};
pub use self::fields::{ClusterIdentity, EksCluster, EksSource, PodIdentity, PodRole};
pub use self::live::Live;
pub use self::record::{Location, Managed, Summary};
pub use self::tenancy::{Allowance, InvalidAllowance, followed, for_tenant};
pub use self::versions::{Keeping, Listing, Offered, choose, kept};
use crate::object::{GroupKind, ObjectId};

/// Where EKS puts an add-on that names no namespace, with few exceptions.
pub const USUAL_NAMESPACE: &str = "kube-system";
/// As long as the waiters of AWS's own tools.
pub const USUAL_TIMEOUT: std::time::Duration = std::time::Duration::from_mins(10);

/// Stands for the add-on where plans and issues name an object.
pub fn id(name: &str) -> ObjectId {
    ObjectId::new(GroupKind::new("eks.amazonaws.com", "EKSAddon"), None, name)
}
