//! What reaches the server: CRDs, large objects, nulls, odd YAML, and conflicts.

use base64::prelude::{BASE64_STANDARD, Engine};
use fitout_sandbox::Tool;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::support::order::{assert_at_rest, assert_order, marker, results};
use crate::support::yaml::{config_map, deployment, widget, widget_crd};
use crate::support::{Ran, Scene, eventually, start_cluster, tool};

#[test]
fn pitfall_03_the_crds_folder_is_upgraded_ahead_of_its_users() {
    let scene = Scene::new();
    scene.write("op/crds/widget.yaml", &widget_crd("size: {type: integer}"));
    scene.chart("op", "", &[&widget("w", "size: 1")]).fitout("apply .").ok();
    scene.write("op/crds/widget.yaml", &widget_crd("size: {type: integer}, colour: {type: string}"));
    scene.chart("op", "", &[&widget("w", "size: 1, colour: red")]).fitout("apply .").ok().says("2 updated");
    assert_eq!(scene.get("widgets.$ID.example.com/w")["spec"]["colour"], "red");
    assert_at_rest(&scene);
}

#[test]
fn an_object_whose_dry_run_is_refused_to_the_last_counts_as_updated() {
    let scene = Scene::new();
    let crd = widget_crd("size: {type: integer}");
    scene.addon("op", "", &[&crd, &widget("w", "size: 1")]).fitout("apply .").ok();
    let policy = "apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $ID}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [$ID.example.com], apiVersions: [v1], operations: [UPDATE], resources: [widgets]}]
  validations: [{expression: '!request.dryRun', message: no rehearsals}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $ID}
spec: {policyName: $ID, validationActions: [Deny]}";
    scene.write(".policy/policy.yaml", policy).kubectl("create -f .policy/policy.yaml");
    let rehearsal = "-n $ID label widgets.$ID.example.com/w a=b --dry-run=server";
    eventually("the policy is in force", || {
        Ran::of(&mut scene.program(tool(Tool::Kubectl), rehearsal)).text().contains("no rehearsals")
    });
    scene.addon("op", "", &[&crd, &widget("w", "size: 2")]).fitout("apply .").ok().says("(1 updated");
    assert_eq!(scene.get("widgets.$ID.example.com/w")["spec"]["size"], 2);
}

#[test]
fn pitfall_06_a_dead_api_service_stops_nobody_and_its_objects_are_not_taken_for_gone() {
    let scene = Scene::on(start_cluster());
    scene.addon("user", "", &[&widget_crd(""), &widget("w", "")]).fitout("apply .").ok();
    let dead = |group: &str| {
        format!(
            "---\n{{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {{name: v1.{group}}}, spec: {{group: \
             {group}, version: v1, groupPriorityMinimum: 100, versionPriority: 100, service: {{namespace: $ID, name: none}}}}}}"
        )
    };
    let exempt = "health: [{kind: APIService, skip: true}]";
    scene.addon("metrics", exempt, &[&dead("metrics.example.com")]).fitout("apply .").ok();
    eventually("a stale group", || scene.kubectl("get --raw /apis").contains("metrics.example.com"));

    scene.chart("web", "", &[&config_map("web", "", "found: '{{ len (lookup \"v1\" \"Namespace\" \"\" \"\") }}'")]);
    scene.addon("metrics", exempt, &[&dead("metrics.example.com"), &marker("metrics")]);
    let ran = scene.fitout("apply . -o json").ok().says("metrics.example.com/v1");
    assert_eq!(results(&ran), "metrics=Upgraded user=Unchanged web=Installed");
    scene.fitout("delete metrics --yes").ok();
    assert!(!scene.exists("apiservice/v1.metrics.example.com"));

    scene
        .write(".dead/api.yaml", &dead("$ID.example.com"))
        .kubectl("label apiservice v1.$ID.example.com kube-aggregator.kubernetes.io/automanaged-");
    scene.kubectl("replace -f .dead/api.yaml");
    eventually("an unreadable widget", || scene.status("user")["unreadable"] != json!([]));
    scene.fitout("delete user --yes").exits(1).says("may still exist");
}

#[test]
fn pitfall_13_a_crd_past_the_annotation_limit_installs_and_upgrades() {
    let scene = Scene::new();
    let crd = |word: &str| widget_crd(&format!("size: {{type: integer, description: {}}}", word.repeat(150 * 1024)));
    scene.addon("op", "", &[&crd("long")]).fitout("apply .").ok();
    scene.addon("op", "", &[&crd("wide")]).fitout("apply .").ok().says("1 updated");
    let live = scene.get("crd/widgets.$ID.example.com");
    assert!(live["spec"].to_string().contains("widewide") && live["metadata"]["annotations"].to_string().len() < 1024);
}

#[test]
fn pitfall_14_null_means_unset_unless_nullable_and_empty_values_are_sent() {
    let scene = Scene::new();
    let crd = widget_crd("plain: {type: object}, open: {type: string, nullable: true}, empty: {type: object}");
    let web = deployment("web", "", "") + "      securityContext: null\n      volumes: [{name: v, emptyDir: {}}]\n";
    scene.chart("app", "", &[&crd, &widget("w", "plain: null, open: null, empty: {}"), &web]).fitout("apply .").ok();
    assert_eq!(scene.get("widgets.$ID.example.com/w")["spec"], json!({"open": null, "empty": {}}));
    assert_eq!(scene.get("deployment/web")["spec"]["template"]["spec"]["volumes"][0]["emptyDir"], json!({}));
    assert_at_rest(&scene);
}

#[test]
fn pitfall_29_five_mebibytes_of_noise_install_upgrade_and_uninstall() {
    let scene = Scene::new();
    let mut random = StdRng::seed_from_u64(29);
    let noise = |index| {
        let mut bytes = vec![0_u8; 500 * 1024];
        random.fill(&mut bytes[..]);
        config_map(&format!("noise-{index}"), "", &format!("noise: '{}'", BASE64_STANDARD.encode(bytes)))
    };
    let noise = (0..8).map(noise).collect::<Vec<_>>().join("---\n");
    scene.addon("big", "", &[&noise]).fitout("apply .").ok().says("8 created");
    scene.addon("big", "", &[&noise, &marker("more")]).fitout("apply .").ok().says("upgraded (1 created)");
    scene.fitout("delete big --yes").ok().says("9 deleted");
    assert_eq!(scene.kubectl("get secrets -n $ID-state -o name"), "");
}

#[test]
fn pitfalls_33_to_40_odd_yaml_reaches_the_server_as_kubectl_sends_it() {
    let scene = Scene::new();
    let crd = widget_crd("any: {type: object, x-kubernetes-preserve-unknown-fields: true}");
    let text = scene.expand(
        "# comment\n---  \n---\napiVersion: v1\nkind: List\nitems:\n- apiVersion: $ID.example.com/v1\n  kind: Widget
  metadata: {name: NAME}\n  spec:\n    any:\n      quoted: 'on'\n      bare: no\n      mode: 0744\n      text: '0744'
      big: 9007199254740993\n      sign: =\n      base: &base {a: 1, b: 2}\n      merged: {<<: *base, b: 3}\n--- # end\n",
    );
    let windows = |name: &str| format!("\u{feff}{}", text.replace("NAME", name).replace('\n', "\r\n"));
    scene
        .write("odd/crd.yaml", &crd)
        .write("odd/a.yaml", &windows("utf8"))
        .write(".kubectl/c.yaml", &windows("kubectl"));
    let utf16: Vec<u8> = windows("utf16").encode_utf16().flat_map(u16::to_le_bytes).collect();
    std::fs::write(scene.path().join("odd/b.yaml"), utf16).unwrap();
    scene.document("odd", "manifests: {path: odd}", "").fitout("apply .").ok();
    scene.kubectl("create -f .kubectl/c.yaml");

    let spec = |name: &str| scene.get(&format!("widgets.$ID.example.com/{name}"))["spec"]["any"].clone();
    let expected = json!({
        "quoted": "on", "bare": false, "mode": 484, "text": "0744", "big": 9_007_199_254_740_993_u64, "sign": "=",
        "base": {"a": 1, "b": 2}, "merged": {"a": 1, "b": 3},
    });
    assert_eq!(["utf8", "utf16", "kubectl"].map(spec), [expected.clone(), expected.clone(), expected]);
}

#[test]
fn an_unforced_conflict_names_the_field_and_writes_no_object() {
    let scene = Scene::new();
    scene.addon("app", "", &[&config_map("app", "", "mode: ours")]).fitout("apply .").ok();
    scene.kubectl(r#"patch configmap app --field-manager=admin -p '{"data": {"mode": "theirs"}}'"#);
    scene.addon("app", "", &[&marker("added"), &config_map("app", "", "mode: newer")]);
    let ran = scene.fitout("apply . -o json").exits(1).says(".data.mode").says("admin");
    assert_eq!(ran.addon("app")["issues"][0]["code"], "ConfigurationConflict");
    assert_eq!(scene.get("configmap/app")["data"]["mode"], "theirs");
    assert!(!scene.exists("configmap/added"));
}

#[test]
fn pruning_follows_a_healthy_apply_and_spares_what_is_marked_keep() {
    let scene = Scene::new();
    let kept = config_map("kept", "helm.sh/resource-policy: keep", "");
    scene.addon("app", "", &[&marker("old"), &kept, &widget_crd("")]).fitout("apply .").ok();
    scene.addon("app", "", &[&marker("new")]).fitout("apply .").ok().says("only --purge deletes them");
    assert_order(&scene, &["patch configmaps/new", "delete configmaps/old"]);
    assert!(scene.exists("configmap/kept") && scene.exists("crd/widgets.$ID.example.com"));
}
