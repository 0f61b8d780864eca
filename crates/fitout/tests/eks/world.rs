//! The state of one EKS cluster, and the operations of the published API on it.
//!
//! An operation that takes time ends after one look at it, unless the world `is_held`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

pub(crate) const CLUSTER: &str = "prod";
pub(crate) const ARN: &str = "arn:aws:eks:eu-west-1:111122223333";
pub(crate) const OLD: &str = "v1.18.0-eksbuild.2";
pub(crate) const DEFAULT: &str = "v1.19.2-eksbuild.9";
pub(crate) const NEWEST: &str = "v1.19.2-eksbuild.10";
const CATALOG: [&str; 3] = ["coredns", "kube-proxy", "vpc-cni"];

/// The HTTP status, the error's type and its message.
pub(crate) type Refusal = (u16, &'static str, String);
pub(crate) type Answer = Result<Value, Refusal>;

#[derive(Default)]
pub(crate) struct World {
    pub addons: BTreeMap<String, Value>,
    pub is_held: bool,
    /// The status and the issue's code with which the next creation, update or deletion ends.
    pub next_ending: Option<(&'static str, &'static str)>,
    /// Whether an add-on that was never created can be updated is not documented.
    pub refuses_to_update_failures: bool,
    /// Nor is whether a token is honoured for add-ons.
    pub forgets_tokens: bool,
    pub reformats_values: bool,
    associations: BTreeMap<String, Value>,
    updates: BTreeMap<String, Value>,
    /// For each add-on that is changing: whether it has been looked at, and the update's ID and request.
    pending: BTreeMap<String, (bool, Option<(String, Value)>)>,
    answers: BTreeMap<String, Value>,
    serial: u32,
}

pub(crate) fn schema() -> Value {
    let properties =
        json!({"replicas": {"type": "integer"}, "password": {"type": "string"}, "env": {"type": "object"}});
    json!({
        "$schema": "http://json-schema.org/draft-06/schema#",
        "$ref": "#/definitions/Addon",
        "definitions": {"Addon": {"type": "object", "additionalProperties": false, "properties": properties}},
    })
}

fn missing(what: &str) -> Refusal {
    (404, "ResourceNotFoundException", format!("No {what} found"))
}

fn check(name: &str, request: &Value) -> Result<(), Refusal> {
    let is_offered = CATALOG.contains(&name) && [OLD, DEFAULT, NEWEST].iter().any(|it| request["addonVersion"] == *it);
    let is_map = |text: &str| serde_json::from_str::<Value>(text).is_ok_and(|values| values.is_object());
    match is_offered && request["configurationValues"].as_str().is_none_or(is_map) {
        true => Ok(()),
        false => Err((400, "InvalidParameterException", "Addon version or configuration is not supported".into())),
    }
}

impl World {
    /// As somebody else would have, with these fields.
    pub(crate) fn install(&mut self, name: &str, mut request: Value) {
        request["addonName"] = name.into();
        self.create(&request).unwrap();
        self.finish(name);
    }

    /// For a token that it has seen, gives the first answer again.
    pub(crate) fn once(&mut self, request: &Value, operation: impl FnOnce(&mut Self) -> Answer) -> Answer {
        let token = request["clientRequestToken"].as_str().unwrap().to_owned();
        if let Some(first) = self.answers.get(&token).filter(|_| !self.forgets_tokens) {
            return Ok(first.clone());
        }
        operation(self).inspect(|answer| drop(self.answers.insert(token, answer.clone())))
    }

    fn next_id(&mut self) -> String {
        self.serial += 1;
        format!("a-{:04}", self.serial)
    }

    pub(crate) fn create(&mut self, request: &Value) -> Answer {
        let name = request["addonName"].as_str().unwrap();
        check(name, request)?;
        if self.addons.contains_key(name) {
            return Err((409, "ResourceInUseException", "Addon already exists.".into()));
        }
        let addon = json!({
            "addonName": name,
            "clusterName": CLUSTER,
            "addonArn": format!("{ARN}:addon/{CLUSTER}/{name}/{}", self.next_id()),
            "status": "CREATING",
            "health": {"issues": []},
            "createdAt": 1_700_000_000.5,
            "modifiedAt": 1_700_000_000.5,
            "owner": "aws",
            "publisher": "eks",
            "tags": request.get("tags").unwrap_or(&json!({})),
            "namespaceConfig": request.get("namespaceConfig").unwrap_or(&json!({"namespace": "kube-system"})),
        });
        self.addons.insert(name.to_owned(), addon);
        self.configure(name, request);
        self.pending.insert(name.to_owned(), (false, None));
        Ok(json!({"addon": self.addons[name]}))
    }

    fn configure(&mut self, name: &str, request: &Value) {
        let mut addon = self.addons[name].clone();
        addon["serviceAccountRoleArn"] = request["serviceAccountRoleArn"].clone();
        for field in ["addonVersion", "configurationValues"].into_iter().filter(|field| request.get(field).is_some()) {
            addon[field] = request[field].clone();
        }
        if let Some(values) = addon["configurationValues"].as_str().filter(|_| self.reformats_values) {
            addon["configurationValues"] = format!("{:#}", serde_json::from_str::<Value>(values).unwrap()).into();
        }
        if let Some(wanted) = request["podIdentityAssociations"].as_array() {
            let mut arns = Vec::new();
            for association in wanted {
                let id = self.next_id();
                arns.push(format!("{ARN}:podidentityassociation/{CLUSTER}/{id}"));
                self.associations.insert(id, association.clone());
            }
            addon["podIdentityAssociations"] = arns.into();
        }
        self.addons.insert(name.to_owned(), addon);
    }

    pub(crate) fn update(&mut self, name: &str, request: &Value) -> Answer {
        check(name, request)?;
        let id = self.next_id();
        let addon = self.addons.get_mut(name).ok_or_else(|| missing("addon"))?;
        if self.pending.contains_key(name) {
            return Err((409, "ResourceInUseException", "Addon is being changed.".into()));
        }
        if self.refuses_to_update_failures && addon["status"] == "CREATE_FAILED" {
            return Err((400, "InvalidRequestException", "Addon cannot be updated in its current state.".into()));
        }
        addon["status"] = "UPDATING".into();
        self.updates.insert(id.clone(), json!({"id": id, "status": "InProgress", "type": "AddonUpdate"}));
        self.pending.insert(name.to_owned(), (false, Some((id.clone(), request.clone()))));
        Ok(json!({"update": self.updates[&id]}))
    }

    pub(crate) fn delete(&mut self, name: &str) -> Answer {
        self.addons.get_mut(name).ok_or_else(|| missing("addon"))?["status"] = "DELETING".into();
        self.pending.insert(name.to_owned(), (false, None));
        Ok(json!({"addon": self.addons[name]}))
    }

    fn look_at(&mut self, name: &str) {
        let pending = self.pending.get_mut(name).filter(|_| !self.is_held);
        if pending.is_some_and(|(was_seen, _)| std::mem::replace(was_seen, true)) {
            self.finish(name);
        }
    }

    fn finish(&mut self, name: &str) {
        let ((_, update), ending) = (self.pending.remove(name).unwrap(), self.next_ending.take());
        if ending.is_none() && self.addons[name]["status"] == "DELETING" {
            self.addons.remove(name);
            return;
        }
        let (status, code) = ending.unwrap_or(("ACTIVE", ""));
        self.set_health(name, status, code);
        let Some((id, request)) = update else { return };
        let update = self.updates.get_mut(&id).unwrap();
        if status == "UPDATE_FAILED" {
            update["status"] = "Failed".into();
            update["errors"] = json!([{"errorCode": code, "errorMessage": format!("the update met {code}")}]);
        } else {
            update["status"] = "Successful".into();
            self.configure(name, &request);
        }
    }

    pub(crate) fn set_health(&mut self, name: &str, status: &str, code: &str) {
        let issue = json!({"code": code, "message": format!("the add-on met {code}"), "resourceIds": null});
        let addon = self.addons.get_mut(name).unwrap();
        addon["status"] = status.into();
        addon["health"]["issues"] = Value::from_iter((!code.is_empty()).then_some(issue));
    }

    pub(crate) fn describe(&mut self, name: &str) -> Answer {
        self.look_at(name);
        Ok(json!({"addon": self.addons.get(name).ok_or_else(|| missing("addon"))?}))
    }

    pub(crate) fn describe_update(&mut self, name: &str, id: &str) -> Answer {
        self.look_at(name);
        Ok(json!({"update": self.updates.get(id).ok_or_else(|| missing("update"))?}))
    }

    pub(crate) fn describe_association(&self, id: &str) -> Answer {
        Ok(json!({"association": self.associations.get(id).ok_or_else(|| missing("association"))?}))
    }

    pub(crate) fn retag(&mut self, arn: &str, added: &Value, removed: &[&str]) -> Answer {
        let addon = self.addons.values_mut().find(|addon| addon["addonArn"] == arn);
        let tags = addon.ok_or((404, "NotFoundException", arn.to_owned()))?["tags"].as_object_mut().unwrap();
        tags.retain(|key, _| !removed.contains(&key.as_str()));
        tags.extend(added.as_object().cloned().unwrap_or_default());
        Ok(json!({}))
    }
}

/// One version a page, so that nothing works without paging.
pub(crate) fn versions(name: Option<&str>, kubernetes: &str, page: usize) -> Value {
    let names = CATALOG.into_iter().filter(|it| name.is_none_or(|name| name == *it));
    let all: Vec<_> = names.flat_map(|name| [OLD, NEWEST, DEFAULT].map(|version| (name, version))).collect();
    let entry = all.get(page).map(|(name, version)| {
        let compatibility = json!({"clusterVersion": kubernetes, "defaultVersion": *version == DEFAULT});
        let version =
            json!({"addonVersion": version, "architecture": ["amd64", "arm64"], "compatibilities": [compatibility]});
        json!({"addonName": name, "owner": "aws", "publisher": "eks", "addonVersions": [version]})
    });
    json!({"addons": Vec::from_iter(entry), "nextToken": (page + 1 < all.len()).then(|| (page + 1).to_string())})
}
