//! Helm's and Argo CD's hooks.

use crate::support::Scene;
use crate::support::order::{HELD, assert_at_rest, assert_order, count, failing, marker, release, stuck};
use crate::support::yaml::{config_map, job};

fn hook(name: &str, annotations: &str) -> String {
    config_map(name, annotations, "")
}

#[test]
fn pre_hooks_finish_first_by_weight_and_post_hooks_wait_for_health() {
    let scene = Scene::new();
    let (pre, weight) = ("helm.sh/hook: pre-install", "helm.sh/hook-weight");
    let templates = [
        &*hook("after", "helm.sh/hook: post-install"),
        &stuck("web", ""),
        &hook("heavy", &format!("{pre}, {weight}: '10'")),
        &job("migrate", &format!("{pre}, {weight}: '9'"), HELD),
        &hook("light", &format!("{pre}, {weight}: '-1', helm.sh/hook-delete-policy: hook-succeeded")),
    ];
    let mut apply = scene.chart("web", "", &templates).spawn("apply .");
    release(&scene, "job-name=migrate");
    apply.until("ImagePullBackOff");
    release(&scene, "app=web");
    apply.finish().ok();
    let order = [
        "patch configmaps/light",
        "patch jobs/migrate",
        "patch pods/migrate",
        "patch configmaps/heavy",
        "delete configmaps/light",
        "patch deployments/web",
        "patch pods/web",
        "patch configmaps/after",
    ];
    assert_order(&scene, &order);
}

#[test]
fn pitfall_30_install_upgrade_and_test_hooks_are_told_apart() {
    let scene = Scene::new();
    let hooks = ["pre-install", "post-install", "pre-upgrade", "post-upgrade", "test"];
    let runs = || hooks.map(|name| count(&scene, &format!("patch configmaps/{name}")));
    let templates = hooks.map(|name| hook(name, &format!("helm.sh/hook: {name}"))).join("---\n");
    let templates = [&*templates, &config_map("app", "", "v: '{{ .Values.v }}'")];
    scene.chart("app", "values: {v: 1}", &templates).fitout("apply .").ok();
    assert_eq!(runs(), [1, 1, 0, 0, 0]);
    assert_at_rest(&scene);
    scene.chart("app", "values: {v: 2}", &templates).fitout("apply .").ok();
    assert_eq!(runs(), [1, 1, 1, 1, 0]);

    scene.kubectl("delete configmap app");
    scene.fitout("apply .").ok().says("repaired");
    assert_eq!(runs(), [1, 1, 1, 1, 0]);
}

#[test]
fn pitfall_31_a_failed_hook_stays_until_the_next_attempt_replaces_it() {
    let scene = Scene::new();
    let annotations = "helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded";
    scene.chart("app", "", &[&marker("app"), &failing("migrate", annotations)]);
    let ran = scene.fitout("apply . -o json").exits(1).says("exited with 1").says("kubectl logs migrate-");
    assert_eq!(ran.addon("app")["issues"][0]["code"], "HookFailed");
    assert!(scene.exists("job/migrate") && !scene.exists("configmap/app"));

    scene.chart("app", "", &[&marker("app"), &job("migrate", annotations, "")]).fitout("apply .").ok();
    assert_eq!((count(&scene, "patch jobs/migrate"), count(&scene, "delete jobs/migrate")), (2, 2));
    assert!(!scene.exists("job/migrate") && scene.exists("configmap/app"));
}

#[test]
fn pitfall_32_a_pre_delete_hook_finishes_before_anything_is_deleted() {
    let scene = Scene::new();
    let hooks = [job("drain", "helm.sh/hook: pre-delete", HELD), hook("bye", "helm.sh/hook: post-delete")];
    scene.chart("app", "", &[&marker("app"), &hooks[0], &hooks[1]]).fitout("apply .").ok();
    assert!(!scene.exists("job/drain"));
    let delete = scene.spawn("delete app --yes");
    release(&scene, "job-name=drain");
    delete.finish().ok();
    assert_order(&scene, &["patch pods/drain", "delete configmaps/app", "patch configmaps/bye"]);
    assert!(!scene.exists("job/drain") && !scene.exists("configmap/bye"));
}

#[test]
fn pitfall_32_a_failed_pre_delete_hook_keeps_the_add_on_unless_hooks_are_skipped() {
    let scene = Scene::new();
    scene.chart("app", "", &[&marker("app"), &failing("drain", "helm.sh/hook: pre-delete")]).fitout("apply .").ok();
    scene.fitout("delete app --yes").exits(1).says("--no-hooks");
    assert!(scene.exists("configmap/app"));
    assert_eq!(scene.status("app")["status"], "DeleteFailed");
    scene.fitout("delete app --yes --no-hooks").ok();
    assert!(!scene.exists("configmap/app") && !scene.exists("job/drain"));
}

#[test]
fn argo_hooks_run_around_and_within_the_waves_of_plain_manifests() {
    let scene = Scene::new();
    let argo = |name: &str| hook(&name.to_lowercase(), &format!("argocd.argoproj.io/hook: {name}"));
    let hooks = ["PostSync", "Sync", "PreSync", "SyncFail", "Skip"].map(argo).join("---\n");
    let late = config_map("late", "argocd.argoproj.io/sync-wave: '1'", "");
    scene.addon("app", "", &[&late, &hooks, &marker("app")]).fitout("apply .").ok();
    let order = ["presync", "app", "sync", "late", "postsync"].map(|name| format!("patch configmaps/{name}"));
    assert_order(&scene, &order.each_ref().map(String::as_str));
    assert!(!scene.exists("configmap/syncfail") && !scene.exists("configmap/skip"));

    scene.addon("app", "", &[&hooks, &failing("broken", "")]).fitout("apply .").exits(1);
    assert_eq!((count(&scene, "patch configmaps/syncfail"), count(&scene, "patch configmaps/postsync")), (1, 1));
}

#[test]
fn a_hook_never_replaces_somebody_elses_object() {
    let scene = Scene::new();
    scene.kubectl("create namespace $ID");
    scene.kubectl("create configmap theirs --from-literal=precious=yes");
    scene.chart("app", "", &[&marker("app"), &hook("theirs", "helm.sh/hook: pre-install")]);
    scene.fitout("apply .").exits(1).says("is not this add-on's");
    assert_eq!(scene.get("configmap/theirs")["data"]["precious"], "yes");
}
