use serde_json::json;

use crate::support::Scene;
use crate::support::yaml::{config_map, deployment, job};

const IMAGE: &str = "/spec/template/spec/containers/0/image";

fn dns(scene: &Scene, spec: &str, image: &str) {
    let corefile = config_map("coredns", "", "Corefile: default, other.conf: kept");
    scene.addon("dns", spec, &[&corefile, &deployment("coredns", "", "").replace("app:1", image)]);
}

fn edited() -> Scene {
    let scene = Scene::new();
    dns(&scene, "", "app:1");
    scene.fitout("apply .").ok();
    scene.patch("configmap/coredns", "admin", r#"{"data": {"Corefile": "with a zone", "extra": "mine"}}"#);
    scene
}

#[test]
fn none_fails_before_any_object_is_written_and_its_hint_settles_it() {
    let scene = edited();
    dns(&scene, "", "app:2");
    let mut hint = String::new();
    let writes = scene.object_writes(|| {
        let issue = scene.fitout("apply . -o json").exits(1).addon("dns")["issues"][0].take();
        let message =
            r#"ConfigMap $ID/coredns: admin set .data.Corefile to "with a zone", and the add-on wants "default""#;
        assert_eq!(issue["message"], scene.expand(message));
        hint = issue["hint"].as_str().unwrap().to_owned();
    });
    assert_eq!(writes, [""; 0]);
    assert_eq!(scene.status("dns")["status"], "UpdateFailed");

    dns(&scene, hint.lines().last().unwrap(), "app:2");
    scene.fitout("apply .").ok();
    assert_eq!(scene.get("configmap/coredns")["data"]["Corefile"], "with a zone");
    scene.assert_at_rest("");
}

#[test]
fn overwrite_takes_just_the_conflicting_field() {
    let scene = edited();
    scene.fitout("apply . --resolve-conflicts OVERWRITE").ok().says("overwrote .data.Corefile, which admin had set");
    assert_eq!(
        scene.get("configmap/coredns")["data"],
        json!({"Corefile": "default", "other.conf": "kept", "extra": "mine"})
    );
    scene.assert_at_rest("");
}

#[test]
fn pitfall_42_preserve_keeps_an_edit_through_reconciles_and_an_upgrade() {
    let scene = edited();
    dns(&scene, "resolveConflicts: preserve", "app:2");
    scene.fitout("apply .").ok().says("kept .data.Corefile as admin set it");
    scene.assert_at_rest("");
    scene.fitout("apply .").ok().says("kept .data.Corefile as admin set it");
    assert_eq!(scene.get("configmap/coredns")["data"]["Corefile"], "with a zone");
    assert_eq!(scene.get("deployment/coredns").pointer(IMAGE).unwrap(), "app:2");

    // What is deleted comes back in every mode, a preserved field too.
    scene.patch("configmap/coredns", "admin", r#"{"data": {"Corefile": null, "other.conf": null}}"#);
    scene.fitout("apply .").ok();
    assert_eq!(
        scene.get("configmap/coredns")["data"],
        json!({"Corefile": "default", "other.conf": "kept", "extra": "mine"})
    );

    let pods = scene.pods();
    scene.fitout("delete dns --preserve --yes").ok().says("1 released");
    assert_eq!(scene.pods(), pods);
    assert!(scene.status("dns").is_null());
    assert!(!scene.get("deployment/coredns")["metadata"].to_string().contains("fitout"));
}

#[test]
fn preserve_works_inside_a_keyed_list() {
    let scene = Scene::new();
    let web = |level| {
        deployment("web", "", "")
            + &format!(
                "          env: [{{name: LEVEL, value: {level}}}]\n          ports: [{{containerPort: 53, name: dns}}]\n"
            )
    };
    scene.addon("web", "resolveConflicts: Preserve", &[&web("info")]).fitout("apply .").ok();
    let edit = r#"{"name": "main", "image": "hotfix:1", "ports": [{"containerPort": 53, "name": "mine"}]}"#;
    scene.patch(
        "deployment/web",
        "admin",
        &format!(r#"{{"spec": {{"template": {{"spec": {{"containers": [{edit}]}}}}}}}}"#),
    );
    scene.addon("web", "resolveConflicts: Preserve", &[&web("debug")]).fitout("apply .").ok();
    let container = scene.get("deployment/web")["spec"]["template"]["spec"]["containers"][0].take();
    assert_eq!(
        [&container["image"], &container["ports"][0]["name"], &container["env"][0]["value"]],
        ["hotfix:1", "mine", "debug"]
    );
    scene.assert_at_rest("");
}

#[test]
fn pitfall_41_the_mode_can_differ_between_install_and_update() {
    let scene = Scene::new();
    scene.kubectl("create namespace $ID");
    scene.write(".old/dns.yaml", &deployment("coredns", "", "")).kubectl("apply -f .old");
    for mode in ["None", "Preserve"] {
        dns(&scene, &format!("resolveConflicts: {mode}"), "app:2");
        let writes = scene.object_writes(|| {
            drop(scene.fitout("apply .").exits(1).says("kubectl-client-side-apply set .spec.template"))
        });
        assert_eq!(writes, [""; 0]);
    }
    dns(&scene, "resolveConflicts: {onCreate: Overwrite, onUpdate: Preserve}", "app:2");
    scene.fitout("apply .").ok().says("1 adopted");
    assert_eq!(scene.get("deployment/coredns").pointer(IMAGE).unwrap(), "app:2");
    scene.kubectl("set image deployment/coredns main=app:3");
    scene.assert_at_rest("");
    assert_eq!(scene.get("deployment/coredns").pointer(IMAGE).unwrap(), "app:3");
}

#[test]
fn ignored_fields_are_set_on_create_and_then_left_to_others() {
    let scene = Scene::new();
    let spec = r#"ignoreFields: [{kind: ConfigMap, paths: [.data.edited, .data.removed, '.data["a.b"]']}]"#;
    let data = |value| config_map("c", "", &format!("edited: {value}, removed: {value}, a.b: {value}, plain: {value}"));
    scene.addon("app", spec, &[&data("one")]).fitout("apply .").ok();
    scene.patch("configmap/c", "admin", r#"{"data": {"edited": "mine", "removed": null}}"#);
    scene.assert_at_rest("");
    assert_eq!(scene.status("app")["drift"], json!([]));
    scene.addon("app", spec, &[&data("two")]).fitout("apply .").ok();
    assert_eq!(scene.get("configmap/c")["data"], json!({"edited": "mine", "a.b": "one", "plain": "two"}));
    scene.assert_at_rest("");
    scene.addon("app", "", &[&data("two")]).fitout("apply .").exits(1).says("admin set .data.edited");
}

#[test]
fn pitfall_8_an_immutable_field_fails_unless_replacing_is_asked_for() {
    let scene = Scene::new();
    scene.addon("dns", "", &[&deployment("dns", "", ""), &job("setup", "", "")]).fitout("apply .").ok();
    let uid = scene.uid("deployment/dns");
    let changed = [
        deployment("dns", "", "").replace("app: dns", "app: kube-dns"),
        job("setup", "", "").replace("job:1", "job:2"),
    ];
    scene.addon("dns", "", &[&changed[0], &changed[1]]);
    let writes = scene.object_writes(|| {
        scene
            .fitout("apply .")
            .exits(1)
            .says("dns: .spec.selector cannot be changed")
            .says("setup: .spec.template cannot be changed");
    });
    assert_eq!(writes, [""; 0]);

    // A successor that is invalid for another reason costs nobody the live object.
    scene.addon("dns", "onImmutableChange: Replace", &[&changed[0].replace("name: main", "name: NOT_VALID")]);
    scene.fitout("apply .").exits(1).says("NOT_VALID");
    assert_eq!(scene.uid("deployment/dns"), uid);

    scene.addon("dns", "onImmutableChange: Replace", &[&changed[0], &changed[1]]);
    scene.fitout("plan .").ok().says("± replace Deployment").says("± replace Job");
    scene.fitout("apply .").ok().says("was replaced");
    assert_ne!(scene.uid("deployment/dns"), uid);
    scene.assert_at_rest("");
}

#[test]
fn a_volume_claim_is_never_replaced() {
    let scene = Scene::new();
    let claim = |mode| {
        let spec = format!("{{accessModes: [{mode}], resources: {{requests: {{storage: 1Gi}}}}}}");
        format!("apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {{name: data}}\nspec: {spec}")
    };
    scene.addon("db", "onImmutableChange: Replace", &[&claim("ReadWriteOnce")]).fitout("apply .").ok();
    let uid = scene.uid("pvc/data");
    scene
        .addon("db", "onImmutableChange: Replace", &[&claim("ReadWriteMany")])
        .fitout("apply .")
        .exits(1)
        .says("could lose data");
    assert_eq!(scene.uid("pvc/data"), uid);
}

fn stateful_set(app: &str, size: &str) -> String {
    let claim = format!(
        "{{metadata: {{name: data}}, spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: {size}}}}}}}}}"
    );
    let pods = deployment("db", "", "").replace("Deployment", "StatefulSet").replace("app: db", app);
    format!(
        "{pods}  persistentVolumeClaimRetentionPolicy: {{whenDeleted: Delete}}\n  volumeClaimTemplates: [{claim}]\n"
    )
}

#[test]
fn a_replaced_stateful_set_keeps_its_claims() {
    let scene = Scene::new();
    let apply = |spec, app, size| scene.addon("db", spec, &[&stateful_set(app, size)]).fitout("apply .");
    apply("", "app: db", "1Gi").ok();
    let (set, claim) = (scene.uid("statefulset/db"), scene.uid("pvc/data-db-0"));
    apply("onImmutableChange: Replace\nignoreFields: [{paths: [.spec.volumeClaimTemplates]}]", "app: db", "2Gi").ok();
    assert_eq!(scene.uid("statefulset/db"), set);
    scene.assert_at_rest("");
    apply("onImmutableChange: Replace", "app: other", "1Gi").exits(1).says("could lose data");
    apply("onImmutableChange: Replace", "app: db", "2Gi").ok().says("was replaced");
    assert!(scene.uid("statefulset/db") != set && scene.uid("pvc/data-db-0") == claim);
}

#[test]
fn a_replacement_does_not_lose_an_edit_unasked() {
    let scene = Scene::new();
    scene.addon("web", "", &[&deployment("web", "", "")]).fitout("apply .").ok();
    scene.kubectl("set image deployment/web main=hotfix:1");
    let apply = |mode| {
        let spec = format!("onImmutableChange: Replace\nresolveConflicts: {mode}");
        scene.addon("web", &spec, &[&deployment("web", "", "").replace("app: web", "app: other")]).fitout("apply .")
    };
    apply("None").exits(1).says("kubectl-set set .spec.template");
    apply("Preserve").exits(1).says("replacing it would lose");
    apply("Overwrite").ok().says("overwrote").says("was replaced");
}

#[test]
fn ignoring_all_labels_and_annotations_leaves_fitouts_own() {
    let scene = Scene::new();
    let spec = "ignoreFields: [{paths: [.metadata.annotations, .metadata.labels]}]\ntimeout: 1m";
    scene.addon("web", spec, &[&deployment("web", "a: one", "")]).fitout("apply .").ok();
    scene.addon("web", spec, &[&deployment("web", "a: two", "").replace("app:1", "app:2")]).fitout("apply .").ok();
    assert_eq!(scene.get("deployment/web")["metadata"]["annotations"]["a"], "one");
    scene.assert_at_rest("");
}

#[test]
fn an_unchanged_object_that_is_deleted_during_a_hook_comes_back() {
    let scene = Scene::new();
    let hook = job("prepare", "helm.sh/hook: pre-upgrade", "sandbox.fitout.dev/ready-after: 1h");
    let files = |data| scene.addon("app", "", &[&config_map("same", "", ""), &config_map("c", "", data), &hook]);
    files("v: one").fitout("apply .").ok();
    let mut upgrade = files("v: two").spawn("apply .");
    upgrade.until("prepare: not finished yet");
    scene.kubectl("delete configmap/same");
    crate::support::eventually("the hook has a pod", || !scene.pods().is_empty());
    scene.kubectl("annotate pods --all sandbox.fitout.dev/ready-after-");
    upgrade.finish().ok();
    assert!(scene.exists("configmap/same"));
}
