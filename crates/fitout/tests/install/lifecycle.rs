use crate::support::Scene;
use crate::support::yaml::{config_map, deployment};

#[test]
fn an_add_on_is_installed_left_alone_upgraded_and_deleted() {
    let scene = Scene::new();
    scene.chart("web", "", &[&deployment("web", "", ""), &config_map("old", "", "a: b")]);
    assert_eq!(scene.fitout("apply . -o json").ok().addon("web")["result"], "Installed");
    assert_eq!(scene.get("deployment/web")["status"]["availableReplicas"], 1);

    let before = scene.requests().len();
    scene.fitout("apply .").ok().says("1 unchanged");
    assert_eq!(scene.requests().iter().skip(before).filter(|request| request.is_write).count(), 0);

    scene.chart("web", "", &[&deployment("web", "", ""), &config_map("new", "", "a: b")]);
    scene.fitout("apply .").ok().says("upgraded 1.0.0 (1 created, 1 deleted)");
    assert!(scene.exists("configmap/new") && !scene.exists("configmap/old"));
    assert_eq!(scene.status("web")["revision"], 2);

    scene.fitout("delete web --yes").ok();
    assert_eq!(scene.kubectl("get deployments,pods,configmaps -l app -o name"), "");
    assert_eq!(scene.kubectl("get secrets,leases,configmaps -n $ID-state -o name"), "configmap/kube-root-ca.crt\n");
}
