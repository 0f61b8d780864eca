//! What `apply` would do, as data.

use serde::Serialize;
use serde_json::Value;

use crate::addon::AddonName;
use crate::conflict::Mode;
use crate::diff::Change;
use crate::issue::Issue;
use crate::object::ObjectId;
use crate::version::Version;

#[derive(Debug, Default, Serialize)]
pub struct Plan {
    /// In the order in which they would start.
    pub addons: Vec<AddonPlan>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AddonPlan {
    pub name: AddonName,
    pub action: AddonAction,
    pub version: Option<Version>,
    pub installed_version: Option<Version>,
    /// In the order in which they would happen.
    pub steps: Vec<ObjectPlan>,
    /// What would fail the add-on before its first write.
    pub issues: Vec<Issue>,
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum AddonAction {
    Install,
    Adopt,
    Upgrade,
    Repair,
    Delete,
    None,
}

#[derive(Debug, Serialize)]
pub struct ObjectPlan {
    pub action: ObjectAction,
    #[serde(flatten)]
    pub id: ObjectId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Why the server could not be asked, if it could not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unchecked: Option<String>,
    pub changes: Vec<Change>,
    pub conflicts: Vec<FieldConflict>,
    pub drift: Vec<FieldDrift>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum ObjectAction {
    Create,
    Adopt,
    Update,
    Replace,
    Hook,
    Prune,
    /// Nothing happens to it, and the operator should know why.
    Keep,
}

#[derive(Debug, Serialize)]
pub struct FieldConflict {
    pub path: String,
    pub manager: String,
    pub live: Value,
    pub wanted: Value,
    pub resolution: Mode,
}

#[derive(Debug, Serialize)]
pub struct FieldDrift {
    pub path: String,
    /// Absent for a field that was removed.
    pub manager: Option<String>,
}

impl Plan {
    pub fn has_changes(&self) -> bool {
        self.addons.iter().any(|addon| addon.action != AddonAction::None)
    }
}

impl ObjectPlan {
    pub fn new(action: ObjectAction, id: &ObjectId, reason: impl Into<Option<String>>) -> Self {
        let (changes, conflicts, drift) = Default::default();
        Self { action, id: id.clone(), reason: reason.into(), unchecked: None, changes, conflicts, drift }
    }
}
