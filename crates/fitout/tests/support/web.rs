//! The add-on `$ID-web`, whose revisions a test can tell apart, hold back and break.

use serde_json::{Value, json};

use crate::support::fleet::{Fleet, MEMBERS};
use crate::support::place::Place;
use crate::support::yaml::{config_map, deployment};

pub(crate) const WEB: &str = "$ID-web";
pub(crate) const ADDON: &str = "addon/$ID-web";
/// For `pod`: it starts when the test calls [`Fleet::release`].
pub(crate) const HELD: &str = "sandbox.fitout.dev/ready-after: 1h";

/// `clusters` for all Clusters, with the stages `a`, `b` and the rest. `more` is the inside of a flow map.
pub(crate) fn staged(more: &str) -> String {
    let stage = |name| format!("{{name: {name}, selector: {{matchLabels: {{name: {name}}}}}}}");
    let all = "{matchExpressions: [{key: name, operator: In, values: [a, b, c]}]}";
    format!("clusters: {{selector: {all}, rollout: {{stages: [{}, {}], {more}}}}}", stage("a"), stage("b"))
}

impl Fleet {
    /// A ConfigMap `settings` that holds the revision's number, and a Deployment `web` with these pod annotations.
    pub(crate) fn declare_web(&self, spec: &str, revision: u32, pod: &str) -> &Self {
        let mark = format!("revision: '{revision}'");
        self.declare(
            WEB,
            spec,
            &[&config_map("settings", "", &mark), &deployment("web", "", &format!("{mark}, {pod}"))],
        )
    }

    /// The revision on each member, or `-`.
    pub(crate) fn revisions(&self) -> String {
        let of =
            |name| self.member(name).get("configmap/settings")["data"]["revision"].as_str().unwrap_or("-").to_owned();
        MEMBERS.map(of).concat()
    }

    #[track_caller]
    pub(crate) fn until_revisions(&self, revisions: &str) {
        self.until(&format!("the revisions are {revisions}"), || self.revisions() == revisions);
    }

    /// Lets a held pod start, once there is one.
    #[track_caller]
    pub(crate) fn release(&self, member: &str) {
        const KEY: &str = "sandbox.fitout.dev/ready-after";
        let member = self.member(member);
        let is_held = |pod: &Value| pod["metadata"]["annotations"][KEY].is_string();
        self.until("a pod is held", || member.list("pod").iter().any(is_held));
        for pod in member.list("pod").iter().filter(|pod| is_held(pod)) {
            member.patch(&format!("pod/{}", name_of(pod)), json!({"metadata": {"annotations": {KEY: null}}}));
        }
    }

    /// Returns once the hub has acted on these members on something later than all that the test has done.
    #[track_caller]
    pub(crate) fn catch_up(&self, members: &[&str]) {
        let selector = format!("{{matchExpressions: [{{key: name, operator: In, values: [{}]}}]}}", members.join(", "));
        let mark = config_map("witness", "", &format!("mark: m{}", rand::random::<u64>()));
        self.declare("$ID-witness", &format!("clusters: {{selector: {selector}}}"), &[&mark]);
        self.until_status("addon/$ID-witness", |status| status["clusters"]["ready"] == members.len());
    }

    /// The hub's writes to the objects of `$ID-web` on a member.
    pub(crate) fn web_writes(&self, member: &str) -> Vec<String> {
        let mut writes = self.writes(&self.member(member));
        writes.retain(|write| write.ends_with("/settings") || write.ends_with("/web"));
        writes
    }

    #[track_caller]
    pub(crate) fn until_event(&self, object: &str, kind: &str, reason: &str) -> Value {
        let find = || {
            let about = self.list(&format!("event?fieldSelector=involvedObject.name={object}"));
            about.into_iter().find(|event| event["type"] == kind && event["reason"] == reason)
        };
        self.until(&format!("an Event {reason} about {object}"), || find().is_some());
        find().unwrap()
    }
}

pub(crate) fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

/// Changes when the object is made anew.
#[track_caller]
pub(crate) fn uid(place: &Place, object: &str) -> String {
    place.get(object)["metadata"]["uid"].as_str().unwrap().to_owned()
}

pub(crate) fn has_issue(status: &Value, code: &str) -> bool {
    status["issues"].as_array().into_iter().flatten().any(|issue| issue["code"] == code)
}
