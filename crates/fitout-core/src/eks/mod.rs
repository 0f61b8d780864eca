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
pub(crate) const USUAL_NAMESPACE: &str = "kube-system";
/// As long as the waiters of AWS's own tools.
pub const USUAL_TIMEOUT: std::time::Duration = std::time::Duration::from_mins(10);

/// Stands for the add-on where plans and issues name an object.
pub fn id(name: &str) -> ObjectId {
    ObjectId::new(GroupKind::new("eks.amazonaws.com", "EKSAddon"), None, name)
}

/// It becomes part of the host name that credentials are sent to, where `s3-eu-west-1` would lead to a bucket.
pub fn is_region(text: &str) -> bool {
    let is_word = |word: &&str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_lowercase());
    match &text.split('-').collect::<Vec<_>>()[..] {
        [area, names @ .., number] if (2..=4).contains(&area.len()) && (1..=3).contains(&names.len()) => {
            is_word(area)
                && names.iter().all(is_word)
                && number.bytes().all(|it| it.is_ascii_digit())
                && !number.is_empty()
        }
        _ => false,
    }
}
