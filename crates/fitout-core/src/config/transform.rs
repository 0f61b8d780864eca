//! Applying a config to an add-on's rendered objects.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::images::{Finder, Rules, may_hold_images};
use super::pods::{Accounts, Workload};
use super::{Config, PullSecret};
use crate::diagnostic::Place;
use crate::identity::RoleArn;
use crate::json::Lenient;
use crate::object::Object;
use crate::workload;

/// What was done to a rendering that its objects do not show.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Configured {
    /// Each image that a rule matched, and what it became.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub images: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull_secret: Option<PullSecret>,
    /// The role that its service accounts were given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<RoleArn>,
}

impl Config {
    /// `namespace` is that of objects which name none.
    pub fn apply(&self, placed: &mut [(Object, Place)], namespace: &str) -> Configured {
        let mut configured = Configured { pull_secret: self.image_pull_secret.clone(), ..Configured::default() };
        if self.for_objects().is_none() {
            return configured;
        }
        let (accounts, rules) = (accounts(placed, namespace), Rules::of(self));
        let objects = placed.iter_mut().map(|(object, _)| object).filter(|object| may_hold_images(object));
        let mut opened: Vec<_> = objects.map(|object| (object.body(), object)).collect();
        let finder = rules.as_ref().map(|rules| Finder::new(rules.hosts(), opened.iter().map(|(body, _)| body)));
        for (body, object) in &mut opened {
            let id = object.id();
            if let Some((rules, finder)) = rules.as_ref().zip(finder.as_ref()) {
                finder.rewrite(&id.kind, body, &mut |image, usage| {
                    let moved = rules.apply(image, usage)?;
                    configured.images.insert(image.as_str().to_owned(), moved.clone());
                    Some(moved)
                });
            }
            let workload =
                Workload { id, namespace: id.namespace.as_deref().unwrap_or(namespace), accounts: &accounts };
            workload::each_pods(&id.kind, body, &mut |pods| self.configure(pods, &workload));
            replace(object, body);
        }
        configured
    }
}

fn accounts(placed: &[(Object, Place)], namespace: &str) -> Accounts {
    let accounts = placed.iter().map(|(object, _)| object).filter(|it| crate::identity::is_service_account(it));
    let entry = |account: &Object| -> (_, Vec<Value>) {
        let key = (account.id().namespace.as_deref().unwrap_or(namespace).to_owned(), account.name().to_owned());
        (key, account.body()["imagePullSecrets"].items().to_vec())
    };
    accounts.map(entry).collect()
}

/// Nothing here touches a name or adds anything but text to metadata, so `body` is as valid as it was.
pub(crate) fn replace(object: &mut Object, body: &Value) {
    *object = Object::new(body).expect("the object's identity is unchanged");
}
