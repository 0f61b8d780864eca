//! What the API server and Kubernetes' controllers rewrite, fill in or remove is no drift or conflict.

use serde_json::json;

use crate::support::yaml::{config_map, deployment, job};
use crate::support::{Scene, eventually};

#[test]
fn pitfall_9_an_autoscaler_keeps_its_replicas() {
    const SCALER: &str = "apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec: {minReplicas: 1, maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}";
    let web = |replicas: &str, image: &str| {
        deployment("web", "", "").replace("\nspec:\n", &format!("\nspec:\n{replicas}")).replace("app:1", image)
    };
    // Once by an edit, and once by our own value, which the autoscaler has had no reason to change.
    for (first, scale) in [("  replicas: 2\n", true), ("  replicas: 7\n", false)] {
        let scene = Scene::new();
        scene.addon("web", "", &[&web(first, "app:1"), SCALER]).fitout("apply .").ok();
        if scale {
            scene.kubectl("scale deployment/web --replicas 7");
            scene.kubectl("rollout status deployment/web");
        }
        scene.assert_at_rest("");
        assert_eq!(scene.status("web")["drift"], json!([]));
        for (replicas, image) in [("  replicas: 3\n", "app:2"), ("", "app:3")] {
            scene.addon("web", "resolveConflicts: Overwrite", &[&web(replicas, image), SCALER]).fitout("apply .").ok();
            assert_eq!(scene.get("deployment/web")["spec"]["replicas"], 7);
        }
        scene.assert_at_rest("");
    }
}

#[test]
fn pitfall_10_an_injected_ca_bundle_and_istiods_failure_policy_stay() {
    let scene = Scene::new();
    let webhook = |seconds| {
        format!(
            "apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{name: $ID}}
webhooks:
  - name: check.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: {seconds}
    clientConfig: {{url: 'https://127.0.0.1:1', caBundle: Cg==}}"
        )
    };
    scene.addon("hook", "resolveConflicts: Overwrite", &[&webhook(5)]).fitout("apply .").ok();
    let object = "validatingwebhookconfiguration/$ID";
    scene.patch(
        object,
        "cainjector",
        r#"{"webhooks": [{"name": "check.example.com", "clientConfig": {"caBundle": "cmVhbA=="}}]}"#,
    );
    scene.patch(object, "pilot-discovery", r#"{"webhooks": [{"name": "check.example.com", "failurePolicy": "Fail"}]}"#);
    scene.assert_at_rest("");
    scene.addon("hook", "resolveConflicts: Overwrite", &[&webhook(6)]).fitout("apply .").ok();
    let live = scene.get(object)["webhooks"][0].take();
    assert_eq!([&live["clientConfig"]["caBundle"], &live["failurePolicy"]], ["cmVhbA==", "Fail"]);
    assert_eq!(live["timeoutSeconds"], 6);
    scene.assert_at_rest("");
}

#[test]
fn pitfall_11_identical_list_entries_collapse_and_differing_ones_are_refused() {
    let scene = Scene::new();
    let web = |second| {
        let ports = "[{containerPort: 53}, {containerPort: 53, protocol: UDP}, {containerPort: 53}]";
        deployment("web", "", "")
            + &format!(
                "          env: [{{name: FOO, value: a}}, {{name: FOO, value: {second}}}]\n          ports: {ports}\n"
            )
    };
    scene.addon("web", "", &[&web("$(FOO)b")]);
    let writes = scene.writes_during(|| {
        drop(scene.fitout("apply .").exits(2).says("Deployment web: in container `main`, the variable `FOO`"))
    });
    assert_eq!(writes, [""; 0]);
    scene.addon("web", "", &[&web("a")]).fitout("apply .").ok();
    let container = scene.get("deployment/web")["spec"]["template"]["spec"]["containers"][0].take();
    assert_eq!([&container["env"], &container["ports"]].map(|list| list.as_array().unwrap().len()), [1, 2]);
}

#[test]
fn pitfall_15_defaults_and_what_controllers_fill_in_or_clean_up_are_no_drift() {
    let scene = Scene::new();
    let stateful = "apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, creationTimestamp: null}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      hostNetwork: false
      tolerations: []
      containers: [{name: db, image: 'db:1', resources: {}, env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]}]
  volumeClaimTemplates:
    - {metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}}";
    let service = "apiVersion: v1\nkind: Service\nmetadata: {name: db}\nspec: {type: NodePort, clusterIP: '', ports: [{port: 80}]}";
    let role = "apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: $ID}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {rbac.authorization.k8s.io/aggregate-to-view: 'true'}}]}
rules: []";
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData: {user: admin}";
    let cleaned = job("once", "", "").replace("backoffLimit: 0", "ttlSecondsAfterFinished: 0");
    let objects = [stateful, service, role, secret, &cleaned];
    scene.addon("db", "", &objects).fitout("apply .").ok();
    eventually("the Job is cleaned up", || !scene.exists("job/once"));
    eventually("the rules are aggregated", || scene.get("clusterrole/$ID")["rules"].is_array());
    scene.assert_at_rest("");
    let status = scene.status("db");
    assert_eq!((&status["status"], &status["drift"]), (&json!("Active"), &json!([])));

    // The same holds where the record cannot say, and the server is asked.
    let spec = "ignoreFields: [{paths: [.nothing]}]";
    let writes = scene.object_writes(|| drop(scene.addon("db", spec, &objects).fitout("apply .").ok()));
    assert_eq!(writes, [""; 0]);
    scene.patch("secret/db", "person", r#"{"stringData": {"user": "root"}}"#);
    assert_eq!(scene.status("db")["drift"][0]["field"], ".data.user");
}

#[test]
fn pitfall_16_equal_quantities_are_no_drift_but_equal_looking_strings_are() {
    let scene = Scene::new();
    let web = deployment("web", "", "") + "          resources: {limits: {cpu: 1000m, memory: 1000M}}\n";
    scene.addon("web", "", &[&web, &config_map("c", "", "cpu: 1000m")]).fitout("apply .").ok();
    scene.assert_at_rest("");
    scene.kubectl("set resources deployment/web --limits cpu=2");
    scene.patch("configmap/c", "person", r#"{"data": {"cpu": "1"}}"#);
    scene.fitout("apply .").exits(1).says(r#"limits.cpu to "2""#).says(r#".data.cpu to "1""#).omits("memory");

    scene.kubectl("set resources deployment/web --limits cpu=1");
    scene.patch("configmap/c", "person", r#"{"data": {"cpu": "1000m"}}"#);
    scene.fitout("apply .").ok();
    scene.assert_at_rest("");
}

#[test]
fn pitfall_17_random_values_stay_and_a_chart_that_loses_them_is_named() {
    let scene = Scene::new();
    let secret = |name, value| {
        format!("apiVersion: v1\nkind: Secret\nmetadata:\n  name: {name}\ndata:\n  password: {{{{ {value} }}}}\n")
    };
    let random = secret("random", "randAlphaNum 16 | b64enc");
    let kept = secret(
        "kept",
        r#"lookup "v1" "Secret" .Release.Namespace "kept" | dig "data" "password" (randAlphaNum 16 | b64enc)"#,
    );
    scene.chart("careless", "", &[&random]).chart("careful", "", &[&kept]);
    scene
        .fitout("apply .")
        .ok()
        .says("careless: each render makes a new value for Secret random .data.password")
        .omits("careful: each");
    let passwords = || ["random", "kept"].map(|name| scene.get(&format!("secret/{name}"))["data"]["password"].take());
    let first = passwords();
    scene.assert_at_rest("");

    scene.chart("careless", "values: {a: b}", &[&random]).chart("careful", "values: {a: b}", &[&kept]);
    scene.fitout("plan .").ok().says("Applying this replaces what is there").omits("careful: each");
    scene.fitout("apply .").ok();
    let second = passwords();
    assert!(first[0] != second[0] && first[1] == second[1]);
}
