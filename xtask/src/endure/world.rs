//! The clusters of an endurance run, and what they should hold.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fitout_core::json::Lenient;
use fitout_core::marks;
use reqwest::Method;
use serde_json::{Value, json};

use super::Act;
use crate::binary::Binary;
use crate::documents;
use crate::fleet::{Fleet, OBJECTS};
use crate::link::Link;
use crate::plane::Plane;

pub(super) const MEMBERS: usize = 2;
pub(super) const ADDONS: usize = 6;
/// All others require it, and nothing touches it.
const BASE: &str = "base";
const NAMESPACE: &str = "default";
const OUTAGE: Duration = Duration::from_secs(8);
const PATIENCE: Duration = Duration::from_secs(600);

/// Each object's revision, by `plural/name`.
type Contents = BTreeMap<String, String>;

pub(super) struct World<'a> {
    pub fleet: Fleet<'a>,
    /// Each with the time at which it is to be mended.
    links: Vec<(Link, Option<Instant>)>,
    /// Of the add-ons that are declared.
    revisions: BTreeMap<String, u32>,
    last_revision: u32,
    /// Of the objects that must never be made anew.
    uids: Vec<Value>,
}

impl<'a> World<'a> {
    pub(super) fn start(binary: &'a Binary) -> Result<Self> {
        let (mut fleet, mut links) = (Fleet::start(binary)?, Vec::new());
        for _ in 0..MEMBERS {
            let member = fleet.plane()?;
            member.apply_all([(path("configmaps/bystander"), config_map("bystander", 0))])?;
            links.push((Link::to(&member.sandbox, Duration::ZERO)?, None));
            fleet.members.push(member);
        }
        fleet.register(links.iter().map(|(link, _)| link.kubeconfig.clone()))?;
        let mut world = Self { fleet, links, revisions: BTreeMap::new(), last_revision: 0, uids: Vec::new() };
        [BASE.to_owned()].into_iter().chain((0..ADDONS).map(name)).try_for_each(|name| world.upgrade(name))?;
        world.converge()?;
        world.uids = world.uids()?;
        Ok(world)
    }

    /// `member` may also be the hub's number, which follows the members'.
    pub(super) fn act(&mut self, act: Act, addon: usize, member: usize) -> Result<()> {
        for (link, mend_at) in &mut self.links {
            link.set_cut(mend_at.is_some_and(|at| at > Instant::now()));
        }
        let (name, plane) = (name(addon), &self.fleet.members[member % MEMBERS]);
        match act {
            Act::Upgrade => self.upgrade(name)?,
            Act::EditObject => change(
                plane,
                Method::PATCH,
                &path(&format!("configmaps/{name}")),
                Some(json!({"data": {"revision": "edited"}})),
            )?,
            Act::DeleteObject => change(plane, Method::DELETE, &path(&format!("deployments/{name}")), None)?,
            Act::DeleteAddon => {
                self.revisions.remove(&name);
                change(&self.fleet.hub, Method::DELETE, &format!("{OBJECTS}/addons/{name}"), None)?;
            }
            Act::CutLink => {
                let (link, mend_at) = &mut self.links[member % MEMBERS];
                *mend_at = Some(Instant::now() + OUTAGE);
                link.set_cut(true);
            }
            Act::RestartServer => self.fleet.members.get(member).unwrap_or(&self.fleet.hub).restart()?,
            Act::KillHub => self.fleet.kill_and_start_hub()?,
        }
        Ok(())
    }

    /// An Addon that is still leaving its clusters is left to that.
    fn upgrade(&mut self, name: String) -> Result<()> {
        let address = format!("{OBJECTS}/addons/{name}");
        if !self.revisions.contains_key(&name) && !self.fleet.hub.get(&address)?.is_null() {
            return Ok(());
        }
        self.last_revision += 1;
        let inline =
            objects(&name, self.last_revision).values().map(Value::to_string).collect::<Vec<_>>().join("\n---\n");
        let spec = json!({
            "source": {"manifests": {"inline": inline}},
            "namespace": NAMESPACE,
            "requires": Value::from_iter((name != BASE).then(|| json!({"name": BASE}))),
            "resolveConflicts": "Overwrite",
            "clusters": {},
        });
        self.fleet.hub.apply_all([(address, documents::addon(&name, spec))])?;
        self.revisions.insert(name, self.last_revision);
        Ok(())
    }

    pub(super) fn settle(&self) -> Result<()> {
        self.links.iter().for_each(|(link, _)| link.set_cut(false));
        // After many outages, Kubernetes's garbage collector can wait for pods that are long gone.
        for Plane { sandbox, runtime, .. } in &self.fleet.members {
            runtime.block_on(sandbox.restart_controllers())?;
        }
        self.converge()?;
        ensure!(self.uids()? == self.uids, "an object that nothing had touched was lost or made anew");
        ensure!(!self.fleet.log()?.contains("this is a bug"), "the hub panicked:\n{}", self.fleet.log()?);
        Ok(())
    }

    fn converge(&self) -> Result<()> {
        let began = Instant::now();
        loop {
            let Err(difference) = self.compare() else { return Ok(()) };
            if began.elapsed() > PATIENCE {
                return Err(difference.context(format!("{}\nit has not converged", self.fleet.log()?)));
            }
            sleep(Duration::from_millis(500));
        }
    }

    /// Fails with the first difference between what is declared and what there is.
    fn compare(&self) -> Result<()> {
        let names = |plane: &Plane, path: &str, name: &dyn Fn(&Value) -> Value| {
            let mut names: Vec<_> =
                plane.get(path)?["items"].items().iter().map(|it| name(it).text().to_owned()).collect();
            names.sort();
            names.dedup();
            ensure!(
                names.iter().eq(self.revisions.keys()),
                "{path} has {names:?}, and {:?} are declared",
                self.revisions
            );
            Ok(())
        };
        let hub = &self.fleet.hub;
        names(hub, &format!("{OBJECTS}/addons"), &|it| it["metadata"]["name"].clone())?;
        names(hub, &format!("{OBJECTS}/installations"), &|it| it["spec"]["addon"].clone())?;
        for addon in hub.get(&format!("{OBJECTS}/addons"))?["items"].items() {
            let (metadata, status) = (&addon["metadata"], &addon["status"]);
            let is_ready =
                status["observedGeneration"] == metadata["generation"] && status["clusters"]["ready"] == MEMBERS;
            ensure!(is_ready, "{} is not ready: {status}", metadata["name"]);
        }
        let declared = self.revisions.iter().flat_map(|(name, revision)| objects(name, *revision));
        let wanted: Contents = declared.map(|(key, object)| (key, revision_of(&object))).collect();
        for member in &self.fleet.members {
            let mut found = Contents::new();
            for plural in ["configmaps", "deployments"] {
                let managed = member.get(&format!("{}?labelSelector={}", path(plural), marks::MANAGED))?;
                found.extend(
                    managed["items"]
                        .items()
                        .iter()
                        .map(|it| (format!("{plural}/{}", it["metadata"]["name"].text()), revision_of(it))),
                );
            }
            ensure!(found == wanted, "a member has {found:?}, in place of {wanted:?}");
            for plural in ["configmaps", "secrets"] {
                let records = format!("/api/v1/namespaces/fitout-system/{plural}?labelSelector=fitout.dev/record");
                names(member, &records, &|it| it["metadata"]["labels"][marks::ADDON].clone())?;
            }
        }
        Ok(())
    }

    fn uids(&self) -> Result<Vec<Value>> {
        let kept = ["configmaps/bystander", "configmaps/base", "deployments/base"];
        let each = self.fleet.members.iter().flat_map(|member| kept.map(|object| member.get(&path(object))));
        each.map(|object| Ok(object?["metadata"]["uid"].take())).collect()
    }
}

fn name(index: usize) -> String {
    format!("addon-{index}")
}

fn path(object: &str) -> String {
    format!(
        "/{}/namespaces/{NAMESPACE}/{object}",
        if object.starts_with("deployments") { "apis/apps/v1" } else { "api/v1" }
    )
}

/// The object may not be there at this moment.
fn change(plane: &Plane, method: Method, path: &str, body: Option<Value>) -> Result<()> {
    match plane.request(method, path, body) {
        Err(error) if error.downcast_ref().and_then(reqwest::Error::status).is_some_and(|code| code == 404) => Ok(()),
        result => result.map(drop),
    }
}

fn config_map(name: &str, revision: u32) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"revision": revision.to_string()}})
}

fn revision_of(object: &Value) -> String {
    object["data"]
        .get("revision")
        .unwrap_or(&object["spec"]["template"]["metadata"]["annotations"]["revision"])
        .text()
        .to_owned()
}

/// One is named after the revision, so that each upgrade has something to prune.
fn objects(name: &str, revision: u32) -> BTreeMap<String, Value> {
    let (labels, passing) = (json!({"app": name}), format!("{name}-r{revision}"));
    let metadata = json!({"labels": labels, "annotations": {"revision": revision.to_string(), "sandbox.fitout.dev/ready-after": "1s"}});
    let template =
        json!({"metadata": metadata, "spec": {"containers": [{"name": "main", "image": "example.invalid/app:1"}]}});
    let spec = json!({"revisionHistoryLimit": 1, "selector": {"matchLabels": labels}, "template": template});
    BTreeMap::from([
        (format!("configmaps/{name}"), config_map(name, revision)),
        (format!("configmaps/{passing}"), config_map(&passing, revision)),
        (
            format!("deployments/{name}"),
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}),
        ),
    ])
}
