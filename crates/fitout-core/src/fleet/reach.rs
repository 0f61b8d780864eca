//! Whether a hub can work on a cluster.

/// The reason of a Cluster's `Ready` condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reachability {
    Reachable,
    Unreachable,
    AccessDenied,
    InvalidKubeconfig,
    AnotherCluster,
    AlreadyRegistered,
    NoShard,
    NoAgent,
    NotAccepted,
    AgentFailed,
    MailboxFailed,
}

impl Reachability {
    pub fn word(self) -> &'static str {
        match self {
            Self::Reachable => "Reachable",
            Self::Unreachable => "Unreachable",
            Self::AccessDenied => "AccessDenied",
            Self::InvalidKubeconfig => "InvalidKubeconfig",
            Self::AnotherCluster => "AnotherCluster",
            Self::AlreadyRegistered => "AlreadyRegistered",
            Self::NoShard => "NoShard",
            Self::NoAgent => "NoAgent",
            Self::NotAccepted => "NotAccepted",
            Self::AgentFailed => "AgentFailed",
            Self::MailboxFailed => "MailboxFailed",
        }
    }
}
