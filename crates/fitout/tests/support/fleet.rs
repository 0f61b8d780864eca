//! A hub and three member clusters, `a`, `b` and `c`.
//!
//! The tests share the members. Most share one hub too, whose Clusters are in the namespace `fleet`: they keep
//! apart by `$ID` in the names of their add-ons, and in the labels that they put on those Clusters.

use std::ops::Deref;
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use fitout_sandbox::AuditEvent;
use serde_json::{Value, json};

use crate::support::Scene;
use crate::support::link::Link;
use crate::support::place::{Place, Plane};
use crate::support::process::{Log, Process};

pub(crate) const MEMBERS: [&str; 3] = ["a", "b", "c"];

/// `PATIENCE=30` shortens the wait for a test that is known to fail.
static PATIENCE: LazyLock<Duration> =
    LazyLock::new(|| Duration::from_secs(std::env::var("PATIENCE").map_or(180, |seconds| seconds.parse().unwrap())));
static PLANES: [LazyLock<Plane>; 3] = [const { LazyLock::new(Plane::start) }; 3];
static SHARED: LazyLock<(Arc<Hub>, Process)> = LazyLock::new(|| {
    let starting = [0, 1, 2].map(|index| std::thread::spawn(move || drop(PLANES[index].clone())));
    let fleet = Fleet::own().within("fleet");
    starting.into_iter().for_each(|thread| thread.join().unwrap());
    MEMBERS.iter().for_each(|name| fleet.register(name));
    (fleet.hub.clone(), fleet.run("--state-namespace fitout-system"))
});

struct Hub {
    plane: Plane,
    /// The account as which its processes act, on the hub and on the members.
    account: String,
    state_namespace: String,
    logs: Mutex<Vec<Log>>,
}

/// One test's view of a hub. As a [`Place`], it is the namespace of the test's Clusters and Addons.
pub(crate) struct Fleet {
    place: Place,
    hub: Arc<Hub>,
    is_guest: bool,
}

/// An add-on that is left waiting for a pod would hold its member's lock for minutes.
impl Drop for Fleet {
    fn drop(&mut self) {
        let addons = if self.is_guest && !std::thread::panicking() { self.list("addon") } else { Vec::new() };
        for name in
            addons.iter().map(crate::support::web::name_of).filter(|name| name.starts_with(&self.expand("$ID-")))
        {
            let uri = format!("/apis/fitout.dev/v1alpha1/namespaces/fleet/addons/{name}");
            let patch = json!({"spec": {"suspend": true}});
            self.plane.request(reqwest::Method::PATCH, &uri, "application/merge-patch+json", &patch);
        }
    }
}

impl Deref for Fleet {
    type Target = Place;

    fn deref(&self) -> &Place {
        &self.place
    }
}

impl Fleet {
    /// The running hub, with a Cluster for each member, labelled `name: a` and so on.
    pub(crate) fn shared() -> Self {
        let hub = SHARED.0.clone();
        Self { place: Place::new(&hub.plane, &Scene::offline().id, "fleet"), hub, is_guest: true }
    }

    /// The process of the shared hub, to look at.
    pub(crate) fn shared_process() -> &'static Process {
        &SHARED.1
    }

    /// A new control plane with the CRDs and the namespace `$ID`, but no Cluster and no process.
    pub(crate) fn own() -> Self {
        let fleet = Self::bare();
        fleet.write(".crds.yaml", &fleet.fitout("hub crds").ok().stdout);
        fleet.kubectl("apply --server-side -f .crds.yaml");
        fleet.kubectl("wait --for condition=Established --timeout 120s crd --all");
        fleet.place.within("fitout-system").create_namespace();
        fleet
    }

    /// The same without the CRDs and `fitout-system`.
    pub(crate) fn bare() -> Self {
        let place = Place::new(&Plane::start(), &Scene::offline().id, "$ID");
        let state_namespace = format!("fitout-system-{}", rand::random::<u32>());
        let hub = Hub {
            plane: place.plane.clone(),
            account: place.expand("hub-$ID"),
            state_namespace,
            logs: Mutex::default(),
        };
        place.create_namespace();
        Self { place, hub: Arc::new(hub), is_guest: false }
    }

    /// Another namespace of the same hub, which is created.
    pub(crate) fn within(&self, namespace: &str) -> Self {
        let place = self.place.within(namespace);
        place.create_namespace();
        Self { place, hub: self.hub.clone(), is_guest: false }
    }

    /// The namespace `$ID` of a member.
    pub(crate) fn member(&self, name: &str) -> Place {
        Self::member_for(name, &self.id)
    }

    /// The same for a test with no hub.
    pub(crate) fn member_for(name: &str, id: &str) -> Place {
        Place::new(&PLANES[MEMBERS.iter().position(|it| *it == name).unwrap()], id, "$ID")
    }

    /// Starts `fitout hub run` with further arguments, as an administrator of the hub.
    pub(crate) fn run(&self, arguments: &str) -> Process {
        self.start(self.hub_command(&self.administrator(&self.hub.account), arguments))
    }

    /// For [`Self::start`], after a test has set its environment.
    pub(crate) fn hub_command(&self, token: &str, arguments: &str) -> Command {
        let mut command = self.daemon(token);
        command.args(["hub", "run"]);
        // Hubs that share a member must not wait for each other's lock there.
        if !arguments.contains("--state-namespace") {
            command.args(["--state-namespace", &self.hub.state_namespace]);
        }
        command.args(shlex::split(&self.expand(arguments)).unwrap());
        command
    }

    pub(crate) fn start(&self, command: Command) -> Process {
        let process = Process::start(command);
        self.hub.logs.lock().unwrap().push(process.log.clone());
        process
    }

    /// Makes a member a Cluster of the same name.
    pub(crate) fn register(&self, name: &str) {
        let member = self.member(name);
        self.register_as(name, &self.credentials(&member, member.cluster().server_url()));
    }

    /// The same, through a link that can be cut.
    pub(crate) fn register_linked(&self, name: &str) -> Link {
        let member = self.member(name);
        let link = Link::to(&member.plane);
        self.register_as(name, &self.credentials(&member, &link.url));
        link
    }

    /// A kubeconfig for this hub's account on a member.
    pub(crate) fn credentials(&self, member: &Place, server: &str) -> String {
        member.plane.kubeconfig(server, &member.administrator(&self.hub.account), "default")
    }

    /// Writes the Secret `NAME-kubeconfig`, and the Cluster.
    pub(crate) fn register_as(&self, name: &str, kubeconfig: &str) {
        let secret = json!({"name": format!("{name}-kubeconfig")});
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": secret, "stringData": {"value": kubeconfig}});
        self.apply(&secret.to_string());
        let metadata = format!("{{name: {name}, labels: {{name: {name}}}}}");
        self.apply(&format!("{{apiVersion: fitout.dev/v1alpha1, kind: Cluster, metadata: {metadata}, spec: {{}}}}"));
    }

    /// Sets or removes the label `$ID` of a Cluster.
    pub(crate) fn label(&self, cluster: &str, value: Option<&str>) -> &Self {
        self.patch(&format!("cluster/{cluster}"), json!({"metadata": {"labels": {"$ID": value}}}));
        self
    }

    /// Applies an Addon of inline manifests, for the namespace `$ID`. `spec` holds further lines, not indented.
    pub(crate) fn declare(&self, name: &str, spec: &str, manifests: &[&str]) -> &Self {
        let inline = json!(manifests.join("\n---\n"));
        let spec: String = spec.lines().map(|line| format!("  {line}\n")).collect();
        let head = format!("apiVersion: fitout.dev/v1alpha1\nkind: Addon\nmetadata: {{name: {name}}}");
        self.apply(&format!("{head}\nspec:\n  source: {{manifests: {{inline: {inline}}}}}\n  namespace: $ID\n{spec}"));
        self
    }

    /// Waits for something that the hub does. If it never happens, shows what the hub has to say.
    #[track_caller]
    pub(crate) fn until(&self, what: &str, mut holds: impl FnMut() -> bool) {
        let started = Instant::now();
        while !holds() {
            assert!(started.elapsed() < *PATIENCE, "never happened: {}\n{}", self.expand(what), self.report());
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    /// Waits for a status of the object's current generation of which `holds`, and returns it.
    #[track_caller]
    pub(crate) fn until_status(&self, object: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let mut live = Value::Null;
        self.until(&format!("the expected status of {object}"), || {
            live = self.get(object);
            let status = &live["status"];
            !status.is_null() && status["observedGeneration"] == live["metadata"]["generation"] && holds(status)
        });
        live["status"].take()
    }

    #[track_caller]
    pub(crate) fn until_ready(&self, object: &str) -> Value {
        self.until_status(object, |status| condition(status, "Ready")["status"] == "True")
    }

    #[track_caller]
    pub(crate) fn until_phase(&self, addon: &str, phase: &str) -> Value {
        self.until_status(&format!("addon/{addon}"), |status| status["rollout"]["phase"] == phase)
    }

    #[track_caller]
    pub(crate) fn until_gone(&self, object: &str) {
        self.until(&format!("{object} is gone"), || !self.exists(object));
    }

    /// The lines that the hub's processes have logged.
    pub(crate) fn log(&self) -> Vec<String> {
        self.hub.logs.lock().unwrap().iter().flat_map(|log| log.lock().unwrap().clone()).collect()
    }

    /// The hub's writes so far to a member or to itself, in the order of their arrival, dry runs aside.
    pub(crate) fn all_writes(&self, to: &Place) -> Vec<AuditEvent> {
        let user = format!("system:serviceaccount:kube-system:{}", self.hub.account);
        let mut events = to.cluster().audit_events().unwrap();
        events.retain(|event| event.user == user && event.is_write && !event.is_dry_run);
        events.sort_by_key(|event| event.received_at);
        events
    }

    /// `verb path` of those that have `$ID` in their path.
    pub(crate) fn writes(&self, to: &Place) -> Vec<String> {
        let own = self.all_writes(to).into_iter().filter(|event| event.uri.contains(&self.id));
        own.map(|event| format!("{} {}", event.verb, event.uri.split('?').next().unwrap())).collect()
    }

    /// The test's objects on the hub, and the end of the hub's log.
    pub(crate) fn report(&self) -> String {
        let is_shared = self.namespace == "fleet";
        let mut lines = Vec::new();
        for kind in ["cluster", "addon", "installation"] {
            for object in self.list(kind) {
                let name = object["metadata"]["name"].as_str().unwrap();
                let spec = if kind == "installation" { &object["spec"] } else { &object["metadata"]["generation"] };
                if kind == "cluster" || !is_shared || name.contains(&self.id) {
                    lines.push(format!("{kind}/{name}: {spec}\n  {}", object["status"]));
                }
            }
        }
        let mut log = self.log();
        log.retain(|line| !is_shared || !line.contains("\"addon\"") || line.contains(&self.id));
        lines.extend(log.drain(log.len().saturating_sub(40)..));
        lines.join("\n")
    }
}

/// The condition of this type in a status, or null.
pub(crate) fn condition<'a>(status: &'a Value, kind: &str) -> &'a Value {
    status["conditions"].as_array().into_iter().flatten().find(|it| it["type"] == kind).unwrap_or(&Value::Null)
}
