//! The agent as an add-on.

use serde_json::{Value, json};

use super::{AGENT, IMAGE, Outpost, POD, hub, hub_command, image_in};
use crate::support::place::Place;
use crate::support::yaml::config_map;

const HOLD: &str = "sandbox.fitout.dev/ready-after";

fn manifest(place: &Place, name: &str, release: &str, image: &str) {
    let labels = json!({"ocm-configmap-type": "image-manifest", "ocm-release-version": release});
    let metadata = json!({"name": name, "labels": labels});
    let object =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"fitout_agent": image}});
    place.apply(&object.to_string());
}

fn config(name: &str, spec: Value) -> String {
    json!({"apiVersion": "fitout.dev/v1alpha1", "kind": "DeploymentConfig", "metadata": {"name": name}, "spec": spec})
        .to_string()
}

#[test]
fn an_agent_upgrades_itself_and_the_old_pod_works_until_the_new_one_has_reached_the_hub() {
    let (fleet, hub) = hub();
    let (edge, old) = Outpost::joined(&fleet, "edge");
    let (pods, installation) = (edge.within("fitout-agent"), edge.installation("fitout-agent"));
    fleet.declare("web", "clusters: {}", &[&config_map("settings", "", "")]).until_ready("addon/web");
    let repairs = || {
        edge.delete("configmap/settings");
        fleet.until("it is repaired", || edge.exists("configmap/settings"));
    };
    assert_eq!(edge.image(), IMAGE);

    let held = json!({"kind": "Deployment", "apiVersion": "apps/v1", "metadata": {"name": "fitout-agent"},
        "spec": {"template": {"metadata": {"annotations": {HOLD: "1h"}}}}});
    let values = json!({"global": {"imageOverrides": {"fitout_agent": "registry.example.com/fitout:2"}}});
    fleet.patch(AGENT, json!({"spec": {"values": values, "patches": [{"patch": held.to_string()}]}}));
    fleet.until("there is a second pod", || pods.list("pod").len() == 2);
    fleet.until_status(&installation, |status| status["status"] == "Updating");
    edge.link.cut();
    let new = edge.start_pod();
    fleet.until("the new pod tries", || new.has_said("not ready until the hub answers"));
    repairs();
    assert!(!new.is_ready() && !new.has_said("this process leads"));
    // If it gets the lead by accident, it gives that back.
    old.signal(rustix::process::Signal::STOP);
    fleet.until("the new pod leads", || new.has_said("this process leads"));
    old.signal(rustix::process::Signal::CONT);
    fleet.until("the old pod leads again", || {
        old.lines().iter().filter(|it| it.contains("this process leads")).count() == 2
    });
    edge.link.mend();
    fleet.until("the new pod is ready", || new.is_ready());
    assert_eq!(old.stop(), Some(0));
    let pod = pods.list("pod").into_iter().find(|pod| pod["metadata"]["annotations"][HOLD].is_string()).unwrap();
    pods.patch(
        &format!("pod/{}", crate::support::web::name_of(&pod)),
        json!({"metadata": {"annotations": {HOLD: null}}}),
    );
    fleet.until_ready(AGENT);
    assert_eq!(edge.image(), "registry.example.com/fitout:2");
    repairs();

    // The image: a manifest in the hub's own namespace, then the environment, then the flag.
    fleet.patch(AGENT, json!({"spec": {"values": null, "patches": null}}));
    let until_image = |image: &str| {
        fleet.until(&format!("the image is {image}"), || edge.image() == image);
        assert_eq!(fleet.until_ready(AGENT)["agentImage"], image);
    };
    until_image(IMAGE);
    assert_eq!(hub.stop(), Some(0));
    let mut command = hub_command(&fleet);
    command.env("OPERAND_IMAGE_FITOUT_AGENT", "example.com/from-environment:1");
    let (_hub, home) = (fleet.start(command), fleet.within("fitout-system"));
    manifest(&fleet, "a-tenants", "9.0.0", "example.com/planted:1");
    until_image("example.com/from-environment:1");
    manifest(&home, "empty", "3.0.0", "");
    manifest(&home, "unnumbered", "latest", "example.com/unnumbered:1");
    manifest(&home, "newer", "2.10.0", "example.com/newer:1");
    manifest(&home, "older", "2.9.0", "example.com/older:1");
    until_image("example.com/newer:1");

    let annotate = |key: &str, value: Option<&str>| {
        fleet.patch(&edge.cluster_object(), json!({"metadata": {"annotations": {key: value}}}));
    };
    annotate("import.open-cluster-management.io/disable-auto-import", Some("false"));
    fleet.until("it is left alone", || fleet.get(&installation)["spec"]["suspend"] == true);
    home.delete("configmap/newer");
    fleet.until_status(AGENT, |status| status["agentImage"] == "example.com/older:1");
    repairs();
    assert_eq!(edge.image(), "example.com/newer:1");
    annotate("import.open-cluster-management.io/disable-auto-import", None);
    until_image("example.com/older:1");

    annotate("agent.open-cluster-management.io/klusterlet-config", Some("far"));
    fleet.until_status(AGENT, |status| status["issues"].to_string().contains("`far` for its agent, and there is none"));
    let mirror = json!([{"source": "example.com", "mirror": "mirror.example.com"}]);
    fleet.apply(&config("far", json!({"registries": mirror, "installNamespace": "moved"})));
    let moved = edge.within("moved");
    fleet.until("it has moved", || image_in(&moved) == "mirror.example.com/older:1" && !pods.exists(POD));
    fleet.until("the old pod has lost its rights", || new.has_said("lost the Lease"));
    assert_ne!(fleet.get(&installation)["status"]["progress"], "Failed");
    let _last = edge.start_pod_in(&moved);
    fleet.until_ready(AGENT);
    assert_eq!(fleet.get(&edge.installation("web"))["status"]["namespace"], fleet.id);
    assert!(!edge.exists("clusterrolebinding/fitout-agent:fitout-agent"));

    fleet.patch(AGENT, json!({"spec": {"clusters": null}}));
    fleet.until_status(AGENT, |status| status["issues"].to_string().contains("it names no cluster"));

    // It could not say that it had removed itself.
    fleet.delete(AGENT);
    fleet.until_gone(AGENT);
    repairs();
    edge.fitout("delete fitout-agent --yes").ok();
    assert!(!moved.exists(POD) && edge.exists("configmap/settings"));
    let left = edge.within("fitout-system").list("secret");
    assert!(left.iter().all(|it| it["data"]["body"].is_null() && it["type"] != "fitout.dev/blob"));
}

#[test]
fn an_agent_on_the_hubs_cluster_needs_no_address_and_leaves_the_hub_beside_it() {
    let (fleet, _hub) = hub();
    let place = Place::new(&fleet.plane, &fleet.id, "$ID");
    let own =
        Outpost { fleet: &fleet, name: "own".to_owned(), place, link: crate::support::link::Link::to(&fleet.plane) };
    let annotations = json!({"addon.open-cluster-management.io/on-multicluster-hub": "True"});
    let metadata = json!({"name": "own", "annotations": annotations});
    fleet.apply(&json!({"apiVersion": "fitout.dev/v1alpha1", "kind": "Cluster", "metadata": metadata}).to_string());
    own.link.cut();
    own.invite("").fitout("agent install invitation.yaml").exits(2).says("this cluster is the hub");
    own.invite("--label local-cluster=true").install();
    let _agent = own.start_pod();
    own.order("accept").ok();

    let facts = "facts: '{{ .Values.onHubCluster }} {{ .Values.onMulticlusterHub }} {{ .Values.clusterName }}'";
    fleet.chart("facts", "clusters: {}", &[&config_map("facts", "", facts)]).fitout("push facts.yaml -n $ID").ok();
    fleet.until_ready("addon/facts");
    assert_eq!(own.get("configmap/facts")["data"]["facts"], "true true own");

    let hub = fleet.fitout(&format!("hub install --image {IMAGE} --replicas 0 -o yaml")).ok().stdout;
    fleet.declare("fitout-hub", "clusters: {}\ntakeOver: true", &[&hub]).until_ready("addon/fitout-hub");
    fleet.delete("addon/fitout-hub");
    fleet.until_gone("addon/fitout-hub");
    assert!(fleet.within("fitout-system").exists("deployment/fitout-hub"));
}
