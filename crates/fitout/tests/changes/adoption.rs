use fitout_sandbox::Tool;
use serde_json::json;

use crate::support::yaml::{config_map, deployment, job};
use crate::support::{Ran, Scene, tool};

const SECRET: &str =
    "apiVersion: v1\nkind: Secret\nmetadata:\n  name: login\ndata:\n  password: {{ $password | b64enc }}\n";

fn helm(scene: &Scene, which: Tool, arguments: &str) -> Ran {
    Ran::of(&mut scene.program(tool(which), &format!("-n $ID {arguments}")))
}

/// A chart whose pods restart when its random password changes.
fn chart(scene: &Scene, spec: &str, more: &[&str]) {
    let secret = format!("{{{{ $password := randAlphaNum 16 }}}}\n{SECRET}");
    let web = deployment("web", "", "checksum: '{{ sha256sum $password }}'");
    let hooks = [
        config_map("on-install", "helm.sh/hook: pre-install", ""),
        config_map("on-upgrade", "helm.sh/hook: pre-upgrade", ""),
    ];
    scene.chart("web", spec, &[&[secret.as_str(), &web, &hooks[0], &hooks[1]], more].concat());
}

fn managers(scene: &Scene, object: &str) -> Vec<String> {
    let entries = scene.get(object)["metadata"]["managedFields"].take();
    let of_spec = entries.as_array().unwrap().iter().filter(|entry| entry["subresource"].is_null());
    of_spec.map(|entry| entry["manager"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn pitfall_12_what_kubectl_installed_is_taken_over_with_no_restart_and_no_field_stranded() {
    for verb in ["apply", "apply --server-side"] {
        let scene = Scene::new();
        scene.kubectl("create namespace $ID");
        scene.write(
            ".old/all.yaml",
            &[deployment("web", "", ""), config_map("c", "", "a: one, b: two, c: three")].join("---\n"),
        );
        scene.kubectl(&format!("{verb} -f .old"));
        scene.kubectl("rollout status deployment/web");
        scene.patch("configmap/c", "person", r#"{"data": {"mine": "stays"}}"#);
        let pods = scene.pods();

        let hooks = [
            job("on-install", "helm.sh/hook: pre-install", ""),
            config_map("on-upgrade", "helm.sh/hook: pre-upgrade", ""),
        ];
        let files = |data| {
            scene.addon("web", "", &[&deployment("web", "", ""), &config_map("c", "", data), &hooks[0], &hooks[1]])
        };
        let plan = files("a: one, b: two").fitout("plan . -o json").ok().addon("web");
        assert_eq!(plan["action"], "Adopt");
        assert_eq!(plan["steps"][1]["changes"], json!([{"path": ".data.c", "before": "three"}]), "{verb}");
        assert_eq!(plan["steps"][2]["changes"], json!([]), "{verb}");
        scene.fitout("apply .").ok().says("1 adopted");
        assert_eq!(scene.pods(), pods);
        assert!(scene.exists("configmap/on-upgrade") && !scene.exists("job/on-install"));
        scene.assert_at_rest("");

        files("a: one").fitout("apply .").ok();
        assert_eq!(scene.get("configmap/c")["data"], json!({"a": "one", "mine": "stays"}), "{verb}");
        assert_eq!(managers(&scene, "configmap/c"), ["fitout", "person"], "{verb}");
    }
}

#[test]
fn an_object_without_managed_fields_is_taken_over_too() {
    let scene = Scene::new();
    scene.kubectl("create namespace $ID");
    scene.kubectl("create configmap c --from-literal a=one --from-literal b=two");
    scene.kubectl(r#"patch configmap/c --type merge -p '{"metadata": {"managedFields": [{}]}}'"#);
    scene
        .addon("app", "", &[&config_map("c", "", "a: other")])
        .fitout("apply .")
        .exits(1)
        .says("before-first-apply set .data.a");
    scene.addon("app", "", &[&config_map("c", "", "a: one")]).fitout("apply .").ok();
    assert_eq!(scene.get("configmap/c")["data"], json!({"a": "one"}));
}

#[test]
fn a_release_of_helm_3_or_4_is_adopted_and_can_be_given_back() {
    for which in [Tool::Helm3, Tool::Helm] {
        let scene = Scene::new();
        chart(&scene, "", &[&config_map("c", "", "a: one, b: two"), &config_map("dropped", "", "")]);
        helm(&scene, which, "install web ./web --create-namespace").ok();
        scene.kubectl("rollout status deployment/web");
        scene.kubectl("delete configmap/on-install");
        let (pods, password) = (scene.pods(), scene.get("secret/login")["data"].take());

        chart(&scene, "", &[&config_map("c", "", "a: changed")]);
        let writes = scene.object_writes(|| {
            drop(scene.fitout("apply .").exits(1).says("belongs to the Helm release").says("`adopt: true`"))
        });
        assert_eq!(writes, [""; 0]);

        chart(&scene, "adopt: true", &[&config_map("c", "", "a: changed")]);
        scene
            .fitout("plan .")
            .ok()
            .says("web: adopt")
            .says("- prune ConfigMap")
            .omits(".data.password:")
            .omits("checksum");
        helm(&scene, which, "status web").ok();
        scene.fitout("apply .").ok().says("1 adopted");
        assert_eq!((scene.pods(), scene.get("secret/login")["data"].take()), (pods.clone(), password));
        assert_eq!(scene.get("configmap/c")["data"], json!({"a": "changed"}));
        assert_eq!(managers(&scene, "configmap/c"), ["fitout"]);
        assert!(
            scene.exists("configmap/on-upgrade")
                && !scene.exists("configmap/on-install")
                && !scene.exists("configmap/dropped")
        );
        scene.assert_at_rest("");
        helm(&scene, which, "uninstall web").exits(1).says("not found");
        assert!(scene.exists("secret/fitout.web.helm.1 -n $ID-state"));

        let history = scene.fitout("history web -o json").ok().json();
        assert_eq!([&history["revisions"][0]["operation"], &history["revisions"][1]["operation"]], ["Helm", "Upgrade"]);
        scene.fitout("rollback web 1").ok();
        assert_eq!(scene.get("configmap/c")["data"], json!({"a": "one", "b": "two"}));

        scene.fitout("delete web --preserve --yes").ok();
        assert_eq!(scene.pods(), pods);
        helm(&scene, which, "install web ./web").ok();
        assert_eq!(scene.get("configmap/c")["data"]["a"], "changed");
        helm(&scene, which, "uninstall web").ok();
        assert!(!scene.exists("deployment/web"));
    }
}

#[test]
fn a_failed_adoption_leaves_the_release_with_helm() {
    let scene = Scene::new();
    chart(&scene, "adopt: true", &[&config_map("c", "", "a: one")]);
    helm(&scene, Tool::Helm, "install web ./web --create-namespace").ok();
    scene.patch("configmap/c", "person", r#"{"data": {"a": "mine"}}"#);
    scene.fitout("apply .").exits(1).says("person set .data.a");
    scene.fitout("delete web --yes").ok();
    helm(&scene, Tool::Helm, "status web").ok();
    assert!(scene.exists("deployment/web"));
}

#[test]
fn objects_that_flux_or_argo_cd_reconcile_are_refused() {
    let scene = Scene::new();
    scene.kubectl("create namespace $ID");
    scene.write(
        ".old/all.yaml",
        &[
            config_map("flux", "", ""),
            config_map("argo", "argocd.argoproj.io/tracking-id: 'shop:/ConfigMap:$ID/argo'", ""),
        ]
        .join("---\n"),
    );
    scene.kubectl("apply -f .old");
    scene.kubectl(
        "label configmap/flux kustomize.toolkit.fluxcd.io/name=infra kustomize.toolkit.fluxcd.io/namespace=$ID",
    );
    scene.addon("app", "resolveConflicts: Overwrite", &[&config_map("flux", "", ""), &config_map("argo", "", "")]);
    let writes = scene.object_writes(|| {
        scene
            .fitout("apply . --adopt")
            .exits(1)
            .says("Flux reconciles it, through the Kustomization")
            .says("the Application shop");
    });
    assert_eq!(writes, [""; 0]);

    let crd = crate::support::yaml::widget_crd("suspend: {type: boolean}");
    let crd = crd
        .replace("$ID.example.com", "kustomize.toolkit.fluxcd.io")
        .replace("widget", "kustomization")
        .replace("Widget", "Kustomization");
    scene.write(".flux/crd.yaml", &crd).kubectl("apply -f .flux/crd.yaml");
    scene.kubectl("wait --for condition=Established -f .flux/crd.yaml");
    let infra = "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: infra}, spec: {suspend: false}}";
    scene.write(".flux/infra.yaml", &format!("---\n{infra}")).kubectl("apply -f .flux/infra.yaml");
    scene.kubectl("annotate configmap/argo argocd.argoproj.io/tracking-id-");
    scene.fitout("apply .").exits(1).says("Flux reconciles it").omits("Argo CD");
    scene.kubectl(r#"patch kustomization/infra --type merge -p '{"spec": {"suspend": true}}'"#);
    scene.fitout("apply .").ok();
}

#[test]
fn keys_that_were_made_by_hand_outlive_an_adoption() {
    let scene = Scene::new();
    scene.kubectl("create namespace $ID");
    scene.kubectl("create secret generic login --from-literal token=irreplaceable");
    scene.kubectl("create configmap c --from-literal a=one --from-literal mine=stays");
    let placeholder = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}";
    scene.addon("app", "", &[placeholder, &config_map("c", "", "a: one")]).fitout("plan .").ok().omits(".data");
    scene.fitout("apply .").ok();
    scene.addon("app", "", &[placeholder, &config_map("c", "", "")]).fitout("apply .").ok();
    assert!(scene.get("secret/login")["data"]["token"].is_string());
    assert_eq!(scene.get("configmap/c")["data"], json!({"mine": "stays"}));
}

#[test]
fn generated_values_and_kubectls_edits_outlive_every_change_of_hands() {
    let scene = Scene::new();
    chart(
        &scene,
        "adopt: true\nonFailure: Rollback",
        &[&job("check", "helm.sh/hook: post-upgrade", crate::support::yaml::BROKEN)],
    );
    helm(&scene, Tool::Helm, "install web ./web --create-namespace").ok();
    scene.patch(
        "deployment/web",
        "kubectl-client-side-apply",
        r#"{"spec": {"template": {"spec": {"hostname": "mine"}}}}"#,
    );
    scene.kubectl("rollout status deployment/web");
    let look = || (scene.get("secret/login")["data"].take(), scene.get("deployment/web")["spec"].take());
    let before = look();
    scene.fitout("apply .").exits(1).says("rolled back to revision 1");
    scene.fitout("status").ok().says("the last upgrade was rolled back");

    chart(&scene, "name: web", &[]);
    scene.fitout("apply . --stack s").ok();
    assert_eq!(look(), before, "after a failed adoption");
    scene.fitout("delete web --preserve --yes").ok();
    scene.fitout("apply . --stack s").ok();
    assert_eq!(look(), before, "after letting go");

    std::fs::remove_file(scene.path().join("web.yaml")).unwrap();
    scene.kubectl("delete configmap/on-install");
    scene.document("renamed", "chart: {path: web}", "name: web").fitout("apply . --stack s --prune").ok();
    assert_eq!(look(), before, "after a rename");
    assert!(!scene.exists("configmap/on-install"));
    scene.assert_at_rest("--stack s");
}

#[test]
fn a_release_in_another_namespace_is_not_installed_a_second_time() {
    let scene = Scene::new();
    scene.chart("web", "", &[&config_map("c", "", "")]);
    helm(&scene, Tool::Helm, "install $ID-web ./web --create-namespace").ok();
    scene.write("web.yaml", "apiVersion: fitout.dev/v1alpha1\nkind: Addon\nmetadata: {name: $ID-web}\nspec: {adopt: true, source: {chart: {path: web}}}");
    scene.fitout("apply .").exits(2).says(&scene.expand("set `namespace: $ID`"));
}

#[test]
fn another_installations_objects_need_take_over() {
    let (theirs, ours) = (Scene::new(), Scene::new());
    theirs.addon("app", "", &[&config_map("c", "", "a: theirs")]).fitout("apply .").ok();
    ours.addon("app", &format!("namespace: {}", theirs.id), &[&config_map("c", "", "a: ours")]);
    for _ in 0..2 {
        ours.fitout("apply .").exits(1).says("has no record in").says("--take-over");
    }
    assert_eq!(theirs.get("configmap/c")["data"]["a"], "theirs");
    ours.fitout("apply . --take-over").ok();
}
