//! Order inside an add-on: kinds, KOTS's phases and waits, Argo CD's waves, and `depends-on`.

use crate::support::order::{assert_at_rest, assert_order, count, marker, release, stuck};
use crate::support::yaml::{config_map, deployment, job, widget, widget_crd};
use crate::support::{Scene, eventually};

#[test]
fn kinds_go_in_order_whatever_the_file_says() {
    let scene = Scene::new();
    let account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}";
    scene.addon("app", "", &[&widget("w", ""), &deployment("web", "", ""), &marker("web"), account, &widget_crd("")]);
    scene.fitout("apply .").ok();
    let order = ["patch customres", "patch serviceaccounts", "patch configmaps", "patch deployments", "patch widgets"];
    assert_order(&scene, &order);
}

#[test]
fn kots_phases_sort_without_waiting_and_excluded_objects_stay_out() {
    let scene = Scene::new();
    let objects = [
        &*config_map("last", "kots.io/creation-phase: '10', kots.io/deletion-phase: '1'", ""),
        &marker("middle"),
        &stuck("first", "kots.io/creation-phase: '-1'"),
        &config_map("excluded", "kots.io/exclude: 'true'", ""),
        &config_map("unwanted", "kots.io/when: 'false'", ""),
    ];
    let apply = scene.addon("app", "", &objects).spawn("apply .");
    eventually("the last phase", || scene.exists("configmap/last"));
    release(&scene, "app=first");
    apply.finish().ok();
    assert_order(&scene, &["patch deployments/first", "patch configmaps/middle", "patch configmaps/last"]);
    assert!(!scene.exists("configmap/excluded") && !scene.exists("configmap/unwanted"));
    scene.fitout("delete app --yes").ok();
    assert_order(&scene, &["delete configmaps/middle", "delete deployments/first", "delete configmaps/last"]);
}

#[test]
fn kots_waits_hold_up_every_later_object() {
    let scene = Scene::new();
    let gate = widget("gate", "").replace(
        "name: gate",
        "name: gate, annotations: {kots.io/wait-for-properties: '.status.phase=Open,.status.lanes[0]=3'}",
    );
    let last = config_map("last", "kots.io/creation-phase: '1'", "");
    let objects = [&*widget_crd(""), &stuck("db", "kots.io/wait-for-ready: 'true'"), &gate, &last];
    let mut apply = scene.addon("app", "", &objects).spawn("apply .");
    apply.until("ImagePullBackOff");
    release(&scene, "app=db");
    apply.until("waiting for .status.phase=Open");
    let open = r#"'{"status": {"phase": "Open", "lanes": [3]}}'"#;
    scene.kubectl(&format!("patch widgets.$ID.example.com gate --subresource=status --type=merge -p {open}"));
    apply.finish().ok();
    assert_order(&scene, &["patch pods/db", "patch widgets/gate", "patch gate/status", "patch configmaps/last"]);
}

#[test]
fn a_job_that_kots_cleans_up_runs_once() {
    let scene = Scene::new();
    scene.addon("app", "", &[&marker("app"), &job("once", "kots.io/hook-delete-policy: hook-succeeded", "")]);
    scene.fitout("apply .").ok();
    assert!(!scene.exists("job/once"));
    assert_at_rest(&scene);
    assert_eq!(count(&scene, "patch jobs/once"), 1);
}

#[test]
fn an_argo_wave_starts_when_the_one_before_is_healthy() {
    let scene = Scene::new();
    let objects = [&*marker("late"), &stuck("early", "argocd.argoproj.io/sync-wave: '-2'")];
    let mut apply = scene.addon("app", "", &objects).spawn("apply .");
    apply.until("ImagePullBackOff");
    release(&scene, "app=early");
    apply.finish().ok();
    assert_order(&scene, &["patch deployments/early", "patch pods/early", "patch configmaps/late"]);
}

#[test]
fn depends_on_waits_for_health_and_reverses_on_deletion() {
    let scene = Scene::new();
    let on = |target: &str| format!("config.kubernetes.io/depends-on: '{target}'");
    let objects = [
        &*config_map("top", &on("/namespaces/$ID/ConfigMap/seed"), ""),
        &config_map("seed", &on("apps/namespaces/$ID/Deployment/db"), ""),
        &stuck("db", ""),
    ];
    let mut apply = scene.addon("app", "", &objects).spawn("apply .");
    apply.until("ImagePullBackOff");
    release(&scene, "app=db");
    apply.finish().ok();
    assert_order(&scene, &["patch pods/db", "patch configmaps/seed", "patch configmaps/top"]);
    scene.fitout("delete app --yes").ok();
    assert_order(&scene, &["delete configmaps/top", "delete configmaps/seed", "delete deployments/db"]);
}
