//! Clusters that the hub cannot reach. The hub runs under the permissions that it is installed with, and each
//! agent with the account and the arguments of its Deployment.

mod access;
mod component;
mod hosted;
mod joining;
mod upgrades;
mod working;

use std::ops::Deref;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::hosting::text_of;
use crate::support::fleet::{Fleet, condition};
use crate::support::link::Link;
use crate::support::place::{Place, Plane};
use crate::support::process::Process;
use crate::support::{Ran, tool};

const IMAGE: &str = "registry.example.com/fitout:1";
const AGENT: &str = "addon/fitout-agent";
const POD: &str = "deployment/fitout-agent";

fn hub() -> (Fleet, Process) {
    let fleet = Fleet::bare();
    fleet.fitout(&format!("hub install --image {IMAGE} --replicas 0")).ok();
    let process = fleet.start(hub_command(&fleet));
    (fleet, process)
}

fn hub_command(fleet: &Fleet) -> Command {
    let token = fleet.within("fitout-system").kubectl("create token fitout-hub");
    fleet.hub_command(token.trim(), &format!("--agent-image {IMAGE} --state-namespace fitout-system"))
}

/// A control plane that reaches the hub through a link. As a [`Place`], it is its namespace `$ID`.
struct Outpost<'a> {
    fleet: &'a Fleet,
    name: String,
    place: Place,
    link: Link,
}

impl Deref for Outpost<'_> {
    type Target = Place;

    fn deref(&self) -> &Place {
        &self.place
    }
}

impl<'a> Outpost<'a> {
    fn new(fleet: &'a Fleet, name: &str) -> Self {
        let place = Place::new(&Plane::start(), &fleet.id, "$ID");
        Self { fleet, name: fleet.expand(name), place, link: Link::to(&fleet.plane) }
    }

    /// With its agent running and accepted.
    fn joined(fleet: &'a Fleet, name: &str) -> (Self, Process) {
        let outpost = Self::new(fleet, name);
        let fingerprint = outpost.invite("").install();
        let agent = outpost.start_pod();
        outpost.order(&format!("accept --fingerprint {fingerprint}")).ok();
        fleet.until_ready(&outpost.installation("fitout-agent"));
        (outpost, agent)
    }

    fn write(&self, file: &str, text: &str) -> &Self {
        self.place.write(file, text);
        self
    }

    fn cluster_object(&self) -> String {
        format!("cluster/{}", self.name)
    }

    fn installation(&self, addon: &str) -> String {
        format!("installation/{addon}.{}", self.name)
    }

    /// `fitout cluster`, against the hub.
    fn order(&self, arguments: &str) -> Ran {
        self.fleet.fitout(&format!("cluster {arguments} {} -n $ID", self.name))
    }

    fn invite(&self, arguments: &str) -> &Self {
        let invite = format!("invite --server {} --label name={} {arguments}", self.link.url, self.name);
        self.write("invitation.yaml", &self.order(&invite).ok().stdout);
        self.fleet.patch(AGENT, json!({"spec": {"clusters": {"rollout": {"soak": null}}}}));
        self.fleet.patch(&self.cluster_object(), json!({"spec": {"agent": {"heartbeat": "2s"}}}));
        self
    }

    /// Returns the agent's fingerprint.
    fn install(&self) -> String {
        self.fitout("agent install invitation.yaml -o json").ok().json()["fingerprint"].as_str().unwrap().to_owned()
    }

    fn start_pod(&self) -> Process {
        self.start_pod_in(&self.within("fitout-agent"))
    }

    /// Plays the kubelet for the Deployment that is there now.
    fn start_pod_in(&self, place: &Place) -> Process {
        let container = place.get(POD)["spec"]["template"]["spec"]["containers"][0].take();
        let words = container["command"].as_array().unwrap()[1..].iter().chain(container["args"].as_array().unwrap());
        let words = words.map(|word| word.as_str().unwrap()).filter(|word| !word.starts_with("--listen"));
        let mut command = place.daemon(place.kubectl("create token fitout-agent").trim());
        let (home, login) =
            (command.get_current_dir().unwrap().join("mount"), place.get("secret/fitout-agent-managed-kubeconfig"));
        std::fs::create_dir(&home).unwrap();
        for key in login["data"].as_object().into_iter().flat_map(|data| data.keys()) {
            std::fs::write(home.join(key), text_of(&login, key)).unwrap();
        }
        command.args(words.map(|word| word.replace("/var/run/fitout/managed", home.to_str().unwrap())));
        self.fleet.start(command)
    }

    #[track_caller]
    fn until_reason(&self, reason: &str) -> Value {
        self.fleet.until_status(&self.cluster_object(), |status| condition(status, "Ready")["reason"] == reason)
    }

    /// Its own namespace on the hub.
    fn mailbox(&self) -> Place {
        let status = self.fleet.get(&self.cluster_object())["status"].take();
        Place::new(&self.fleet.plane, &self.id, status["agent"]["namespace"].as_str().unwrap())
    }

    fn identity(&self) -> Value {
        unpack(&self.within("fitout-system").get("secret/fitout-agent")["data"]["body"])
    }

    /// The name of the accepted agent's `orders` or `agent` in the mailbox.
    fn own(&self, what: &str) -> String {
        format!("{what}-{}", self.fleet.get(&self.cluster_object())["spec"]["agent"]["accepted"].as_str().unwrap())
    }

    fn token(&self) -> String {
        self.identity()["token"][0].as_str().unwrap().to_owned()
    }

    fn image(&self) -> String {
        image_in(&self.within("fitout-agent"))
    }
}

fn image_in(place: &Place) -> String {
    place.get(POD)["spec"]["template"]["spec"]["containers"][0]["image"].as_str().unwrap_or_default().to_owned()
}

fn unpack(body: &Value) -> Value {
    let bytes = BASE64_STANDARD.decode(body.as_str().unwrap()).unwrap();
    serde_json::from_slice(&zstd::decode_all(&bytes[..]).unwrap()).unwrap()
}

fn pack(letter: &Value) -> String {
    BASE64_STANDARD.encode(zstd::encode_all(letter.to_string().as_bytes(), 1).unwrap())
}

/// Runs kubectl against the hub with this token.
fn with_token(fleet: &Fleet, token: &str, arguments: &str) -> Ran {
    fleet.write(".borrowed", &fleet.plane.kubeconfig(fleet.cluster().server_url(), token, "default"));
    Ran::of(&mut fleet.program(tool(fitout_sandbox::Tool::Kubectl), &format!("--kubeconfig .borrowed {arguments}")))
}
