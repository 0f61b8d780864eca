//! Add-ons that Amazon EKS manages.

mod fields;

pub use self::fields::{ClusterIdentity, EksCluster, EksSource, PodIdentity, PodRole};
