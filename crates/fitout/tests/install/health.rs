//! When an add-on counts as ready, and what is said until then.

use crate::support::order::{assert_at_rest, marker, release, stuck};
use crate::support::yaml::{BROKEN, config_map, deployment, widget, widget_crd};
use crate::support::{Scene, eventually};

fn with_spec(workload: &str, line: &str) -> String {
    workload.replacen("spec:\n", &format!("spec:\n  {line}\n"), 1)
}

#[test]
fn a_pods_reason_is_shown_at_once_and_it_may_still_recover() {
    let scene = Scene::new();
    let mut apply = scene.addon("web", "timeout: 1h", &[&stuck("web", "")]).spawn("apply .");
    apply.until("container main: ImagePullBackOff");
    assert_eq!(scene.status("web")["status"], "Creating");
    release(&scene, "app=web");
    apply.finish().ok().says("pod web-");
}

#[test]
fn pitfall_18_the_old_generations_status_does_not_release_dependants() {
    let scene = Scene::new();
    let web = |pod| with_spec(&deployment("web", "", pod), "strategy: {rollingUpdate: {maxUnavailable: 1}}");
    scene.addon("web", "", &[&web("")]).addon("site", "requires: [{name: web}]", &[&config_map("site", "", "v: one")]);
    scene.fitout("apply .").ok();
    scene.addon("web", "", &[&web(&format!("{BROKEN}, v: two")).replace("labels: {app", "labels: {new: pod, app")]);
    let mut apply =
        scene.addon("site", "requires: [{name: web}]", &[&config_map("site", "", "v: two")]).spawn("apply .");
    apply.until("ImagePullBackOff");
    assert_eq!(scene.get("configmap/site")["data"]["v"], "one");
    release(&scene, "new=pod");
    apply.finish().ok();
    assert_eq!(scene.get("configmap/site")["data"]["v"], "two");
}

#[test]
fn pitfall_19_a_budget_that_allows_no_disruption_is_healthy() {
    let scene = Scene::new();
    let budget = "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, \
                  spec: {minAvailable: 80%, selector: {matchLabels: {app: web}}}}";
    scene.addon("web", "", &[&with_spec(&deployment("web", "", ""), "replicas: 3"), budget]).fitout("apply .").ok();
    assert_eq!(scene.get("pdb/web")["status"]["disruptionsAllowed"], 0);
    assert_eq!(scene.status("web")["status"], "Active");
}

#[test]
fn pitfall_20_a_load_balancer_without_an_address_is_named_and_can_be_exempted() {
    let scene = Scene::new();
    let service = "{apiVersion: v1, kind: Service, metadata: {name: edge}, \
                   spec: {type: LoadBalancer, loadBalancerClass: example.com/none, ports: [{port: 80}]}}";
    let reason = scene.expand("Service $ID/edge: no load balancer address yet");
    let mut apply = scene.addon("edge", "", &[service]).spawn("apply .");
    apply.until(&reason).signal(rustix::process::Signal::INT);
    apply.finish().exits(1);
    scene.fitout("apply . --timeout 5s").exits(1).says(&format!("{reason} (timed out after 5s)")).says("skip: true");

    let exempt = "health: [{kind: Service, name: edge, skip: true}]";
    let mut apply = scene.addon("edge", exempt, &[service, &stuck("edge", "")]).spawn("apply .");
    apply.until("ImagePullBackOff");
    release(&scene, "app=edge");
    apply.finish().ok().omits("no load balancer address");
}

#[test]
fn pitfall_21_on_delete_workloads_are_healthy_with_a_note() {
    let scene = Scene::new();
    let set = |kind: &str, image: &str| {
        let workload = deployment(&kind.to_lowercase(), "", "").replace("Deployment", kind).replace("app:1", image);
        with_spec(&workload, "updateStrategy: {type: OnDelete}")
    };
    scene.addon("agent", "", &[&set("DaemonSet", "app:1"), &set("StatefulSet", "app:1")]).fitout("apply .").ok();
    scene.addon("agent", "", &[&set("DaemonSet", "app:2"), &set("StatefulSet", "app:2")]);
    scene.fitout("apply .").ok().says("daemonset: 3 pods run the old template").says("statefulset: 1 pod runs the old");
}

#[test]
fn pitfall_22_a_paused_deployment_is_reported_and_stays_paused() {
    let scene = Scene::new();
    scene.addon("web", "", &[&deployment("web", "", "")]).fitout("apply .").ok();
    scene.kubectl("rollout pause deployment/web");
    scene.addon("web", "", &[&deployment("web", "", "").replace("app:1", "app:2")]);
    scene.fitout("apply .").ok().says("paused, so its rollout was not awaited");
    assert_eq!(scene.get("deployment/web")["spec"]["paused"], true);
    assert_at_rest(&scene);
}

#[test]
fn status_follows_a_custom_resource_that_stops_being_ready() {
    let scene = Scene::new();
    scene.addon("app", "", &[&widget_crd(""), &widget("w", ""), &marker("app")]).fitout("apply .").ok();
    let report = |status: &str| {
        let patch =
            format!(r#"{{"status":{{"conditions":[{{"type":"Ready","status":"{status}","reason":"Jammed"}}]}}}}"#);
        scene.kubectl(&format!("patch widgets.$ID.example.com w --subresource=status --type=merge -p '{patch}'"));
    };
    report("False");
    eventually("Degraded", || scene.status("app")["status"] == "Degraded");
    scene.fitout("why app").ok().says("not Ready: Jammed");
    let mut apply = scene.spawn("apply .");
    apply.until("not Ready: Jammed");
    report("True");
    apply.finish().ok();
    assert_eq!(scene.status("app")["status"], "Active");
}
