//! A new cluster, whose nodes are not ready until it has a network.

use std::sync::Arc;

use fitout_sandbox::{Options, Sandbox, Silent, Toolbox};

use crate::support::order::{HELD, assert_at_rest, assert_order, marker, release};
use crate::support::yaml::deployment;
use crate::support::{Scene, block_on, eventually};
use crate::with_pod_field;

#[test]
fn pods_wait_for_the_add_on_that_makes_the_nodes_ready() {
    let options = Options { bare: true, audit: true, announce: false, ..Options::default() };
    let scene = Scene::on(Arc::new(block_on(Sandbox::start(&Toolbox::from_env().unwrap(), options, &Silent)).unwrap()));
    let nodes = || scene.kubectl("get nodes -o jsonpath={..conditions[0].status}");
    let plugin =
        with_pod_field(&deployment("plugin", "", HELD).replace("Deployment", "DaemonSet"), "hostNetwork: true");
    let plugin = with_pod_field(&plugin, "volumes: [{name: config, hostPath: {path: /etc/cni/net.d}}]");
    scene.addon("network", "provides: [cni]", &[&plugin]);
    scene.addon("proxy", "", &[&with_pod_field(&deployment("proxy", "", ""), "hostNetwork: true")]);
    scene.addon("dns", "", &[&deployment("dns", "", "")]).addon("settings", "", &[&marker("settings")]);

    let mut apply = scene.spawn("apply .");
    apply.until("dns: waiting for the pod network from network").until("proxy: installed").until("settings: installed");
    scene.kubectl("run early --image=app:1");
    eventually("the pod is refused", || scene.get("pod/early")["status"]["conditions"][0]["reason"] == "Unschedulable");
    eventually("the plugin has its pods", || scene.kubectl("get pods -l app=plugin -o name").lines().count() == 3);
    assert_eq!(nodes(), "False False False");
    assert!(!scene.exists("deployment/dns"));
    release(&scene, "app=plugin");
    apply.finish().ok();
    assert_eq!(nodes(), "True True True");
    eventually("the early pod runs", || scene.get("pod/early")["status"]["phase"] == "Running");
    assert_at_rest(&scene);

    scene.fitout("why --impact network").ok().says("1 add-on would break").says("off the host network").omits("proxy");
    scene.fitout("why --impact dns").ok().says("No other add-on would break");
    scene.fitout("why --impact netwrok").exits(2).says("did you mean `network`?");
    scene.fitout("delete network --yes").exits(2).says("dns needs it");
    scene.fitout("delete --all --yes").ok();
    assert_order(&scene, &["delete deployments/dns", "delete daemonsets/plugin"]);
}
