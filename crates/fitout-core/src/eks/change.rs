//! What is wanted of an add-on, how it differs from that, and what to do next.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::Live;
use crate::addon::Tags;
use crate::diff::{self, Change};
use crate::record::Status;
use crate::redact::{MASK, Redactor};
use crate::version::Version;

/// The ARN of a role for each service account.
pub type PodRoles = BTreeMap<String, String>;

/// What a revision holds in place of objects. Its values may be secret.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// Unknown where EKS was not asked.
    pub version: Option<Version>,
    pub values: Map<String, Value>,
}

#[derive(Clone)]
pub struct Wanted {
    pub name: String,
    pub version: Version,
    pub namespace: Option<String>,
    pub values: Map<String, Value>,
    pub role: Option<String>,
    /// With none, its associations are left to others.
    pub pod_roles: Option<PodRoles>,
    pub tags: Tags,
}

#[derive(Default)]
pub struct Difference {
    /// The fields that only an update changes.
    pub settings: Vec<&'static str>,
    pub tags_to_set: Tags,
    pub tags_to_remove: Vec<String>,
}

/// What to do about an add-on that exists, once its tags are right.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Update,
    Wait,
    Fail,
    Done,
}

impl Wanted {
    /// `configurationValues`. It is sent even if it is empty, since leaving it out may keep the old values.
    pub fn values_text(&self) -> String {
        Value::from(self.values.clone()).to_string()
    }

    /// `pod_roles` are the live ones. Of the live tags, only `own_tags` are ours to remove.
    pub fn difference(&self, live: &Live, pod_roles: &PodRoles, own_tags: &BTreeSet<String>) -> Difference {
        let settings = [
            ("version", self.version != live.version),
            ("values", !live.has_values(&self.values)),
            ("serviceAccountRoleARN", self.role != live.role),
            ("podIdentityAssociations", self.pod_roles.as_ref().is_some_and(|wanted| wanted != pod_roles)),
        ];
        let mut tags_to_set = self.tags.clone();
        tags_to_set.retain(|key, value| live.tags.get(key) != Some(&*value));
        let is_spare = |key: &&String| live.tags.contains_key(*key) && !self.tags.contains_key(*key);
        Difference {
            settings: settings.into_iter().filter(|(_, differs)| *differs).map(|(field, _)| field).collect(),
            tags_to_set,
            tags_to_remove: own_tags.iter().filter(is_spare).cloned().collect(),
        }
    }

    /// For a plan, with secret values masked.
    pub fn changes(&self, live: Option<(&Live, &PodRoles, &Difference)>, redactor: &Redactor) -> Vec<Change> {
        let mut after = json!({
            "version": self.version,
            "values": self.values,
            "serviceAccountRoleARN": self.role,
            "podIdentityAssociations": self.pod_roles,
            "tags": self.tags,
        });
        let mut before = json!({});
        if let Some((live, pod_roles, difference)) = live {
            let mut tags = live.tags.clone();
            tags.retain(|key, _| self.tags.contains_key(key) || difference.tags_to_remove.contains(key));
            before = json!({
                "version": live.version,
                "values": live.data(),
                "serviceAccountRoleARN": live.role,
                "podIdentityAssociations": pod_roles,
                "tags": tags,
            });
        }
        for fields in [&mut before, &mut after].into_iter().filter_map(Value::as_object_mut) {
            fields.retain(|field, value| match live {
                Some((_, _, difference)) => {
                    !value.is_null() && (field == "tags" || difference.settings.contains(&&**field))
                }
                None => !value.is_null() && *value != json!({}),
            });
        }
        let mut changes = diff::changes(&super::id(&self.name).kind, before, after, redactor);
        // What a secret value replaces was one too, though no record may have told of it.
        for change in changes.iter_mut().filter(|it| it.after.iter().any(|after| after.to_string().contains(MASK))) {
            change.before.iter_mut().for_each(|before| *before = MASK.into());
        }
        changes
    }
}

impl Difference {
    pub fn is_none(&self) -> bool {
        self.settings.is_empty() && self.tags_to_set.is_empty() && self.tags_to_remove.is_empty()
    }

    /// A run `has_sent` its settings once at most, so nothing that EKS answers can make it loop.
    pub fn step(&self, live: &Live, has_sent: bool) -> Step {
        match live.status {
            status if status.is_transient() => Step::Wait,
            Status::DeleteFailed => Step::Fail,
            _ if !has_sent && (live.has_failed() || !self.settings.is_empty()) => Step::Update,
            _ if live.has_failed() => Step::Fail,
            Status::Active if self.settings.is_empty() => Step::Done,
            _ => Step::Wait,
        }
    }
}
