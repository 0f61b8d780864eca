//! The ways in which a call to EKS fails, told apart by what the user or a retry can do about them.

use crate::diagnostic::Diagnostic;
use crate::issue::{Issue, IssueCode};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct EksError {
    pub fault: Fault,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Nothing says where the cluster is, or what says so is wrong.
    Misplaced,
    NoCredentials,
    Denied,
    /// The hub does not act so for this tenant.
    Unlisted,
    NotFound,
    /// The name is taken, or another change is under way.
    InUse,
    /// The add-on's status does not allow it.
    Untimely,
    Rejected,
    /// Throttling, an outage or silence. The call may have taken effect.
    Passing,
    Garbled,
}

impl EksError {
    pub fn new(fault: Fault, message: impl Into<String>) -> Self {
        Self { fault, message: message.into() }
    }

    pub fn hint(&self) -> Option<&'static str> {
        Some(match self.fault {
            Fault::Misplaced => {
                "give the Cluster's `spec.eks` a `name` and a `region`, and pick it with --cluster; or pass --eks-cluster"
            }
            Fault::NoCredentials => "log in to AWS as for its command line, or set AWS_PROFILE",
            Fault::Denied => "check the AWS identity, and that its IAM policy allows this call",
            Fault::Unlisted => "the hub's operator lists roles with `--aws-role NAMESPACE=ARN`",
            Fault::NotFound => "check the name, the region and the AWS account",
            Fault::InUse | Fault::Untimely => "see `aws eks describe-addon`, then repeat the command",
            Fault::Rejected => "correct the Addon; `fitout versions` and `fitout schema` show what EKS takes",
            Fault::Passing => {
                "try again, which does nothing twice; if it lasts, check the network and AWS_ENDPOINT_URL"
            }
            Fault::Garbled => return None,
        })
    }

    pub fn code(&self) -> IssueCode {
        match self.fault {
            Fault::NoCredentials | Fault::Denied | Fault::Unlisted => IssueCode::AccessDenied,
            Fault::Misplaced | Fault::NotFound | Fault::Rejected => IssueCode::InvalidInput,
            Fault::InUse | Fault::Untimely => IssueCode::UnsupportedAddonModification,
            Fault::Passing | Fault::Garbled => IssueCode::InternalFailure,
        }
    }

    pub fn issue(&self) -> Issue {
        Issue::new(self.code(), &self.message).hint(self.hint().map(str::to_owned))
    }

    pub fn diagnostic(&self) -> Diagnostic {
        Diagnostic { hint: self.hint().map(str::to_owned), ..Diagnostic::new(&self.message) }
    }
}
