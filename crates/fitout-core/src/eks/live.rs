//! An add-on as EKS describes it.

use serde_json::{Map, Value};

use crate::addon::Tags;
use crate::catalog::Publication;
use crate::issue::{Issue, IssueCode};
use crate::record::Status;
use crate::version::Version;

/// It holds secret values.
#[derive(Clone)]
pub struct Live {
    pub name: String,
    pub arn: String,
    pub status: Status,
    pub version: Version,
    pub namespace: Option<String>,
    /// `configurationValues`: JSON, YAML or nothing.
    pub values: String,
    pub role: Option<String>,
    /// The ARNs of its pod identity associations.
    pub associations: Vec<String>,
    pub tags: Tags,
    pub issues: Vec<Issue>,
    pub publication: Publication,
}

impl Live {
    /// Its values as data. Text that is no map stands for itself.
    pub(super) fn data(&self) -> Value {
        let as_yaml = crate::values::read("configurationValues", self.values.as_bytes()).map(Value::from).ok();
        as_yaml.or_else(|| serde_json::from_str(&self.values).ok()).unwrap_or_else(|| self.values.as_str().into())
    }

    /// Whatever the format, spacing and key order. Read as YAML, a few JSON texts mean something else.
    pub fn has_values(&self, values: &Map<String, Value>) -> bool {
        self.data().as_object() == Some(values)
            || serde_json::from_str::<Map<_, _>>(&self.values).is_ok_and(|json| json == *values)
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.status, Status::CreateFailed | Status::UpdateFailed)
    }

    /// Why it is not active: at least one issue, unless it is.
    pub fn trouble(&self) -> Vec<Issue> {
        let id = super::id(&self.name);
        let explain = |issue: &Issue| {
            let hint = match issue.code {
                IssueCode::ConfigurationConflict => "set `resolveConflicts` to `Overwrite` or `Preserve`".to_owned(),
                _ => format!("see `aws eks describe-addon --addon-name {}`; editing the Addon repairs it", self.name),
            };
            let mut about = Issue::about(&id, issue.code, &issue.message);
            about.resources.extend(issue.resources.iter().cloned());
            about.hint(hint)
        };
        match self.status {
            Status::Active => Vec::new(),
            status if self.issues.is_empty() || status.is_transient() => {
                let cause = self.issues.first().map(|issue| format!(": {}", issue.message)).unwrap_or_default();
                vec![explain(&Issue::new(IssueCode::ResourceNotReady, format!("it is {status} in EKS{cause}")))]
            }
            _ => self.issues.iter().map(explain).collect(),
        }
    }
}
