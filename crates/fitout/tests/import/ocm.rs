use serde_json::{Value, json};

use crate::common::{OCM, edited, given, line_of};
use crate::support::{Ran, Scene};

const ADDON: &str = "addon.open-cluster-management.io";

fn object(group: &str, kind: &str, metadata: &str, rest: &str) -> String {
    format!(
        "---\napiVersion: {group}.open-cluster-management.io/v1alpha1\nkind: {kind}\nmetadata: {{{metadata}}}\n{rest}\n"
    )
}

/// A ManagedClusterAddOn of `probe` that names one config.
fn installed(cluster: &str, resource: &str, name: &str) -> String {
    let config = format!("{{group: {ADDON}, resource: {resource}, namespace: {cluster}, name: {name}}}");
    object(
        "addon",
        "ManagedClusterAddOn",
        &format!("name: probe, namespace: {cluster}"),
        &format!("spec: {{configs: [{config}]}}"),
    )
}

/// A scene with the result in `addons`, and the import's messages.
fn imported(text: &str) -> (Scene, Ran) {
    let scene = given(text);
    let ran = scene.fitout("import ocm in.yaml --out addons").ok();
    (scene, ran)
}

fn render(scene: &Scene, cluster: &str) -> Ran {
    scene.fitout(&format!("render addons --cluster {cluster} -o json")).ok()
}

fn pod(rendered: &Ran) -> Value {
    rendered.item("DaemonSet", "probe")["spec"]["template"]["spec"].take()
}

/// Which of the three clusters get the add-on.
fn reached(text: &str) -> Vec<&'static str> {
    let (scene, _) = imported(text);
    let gets =
        |cluster: &&str| scene.fitout(&format!("render addons --cluster {cluster}")).stdout.contains("DaemonSet");
    ["dev", "lab", "prod"].into_iter().filter(gets).collect()
}

#[test]
fn a_template_renders_as_ocm_would_install_it() {
    let (scene, ran) = imported(OCM);
    ran.says("with 0 notes");
    scene.fitout("check addons --cluster prod").ok().says("1 add-on");
    let rendered = render(&scene, "prod");
    assert_eq!(rendered.item("DaemonSet", "probe")["metadata"]["namespace"], "agents");
    assert_eq!(rendered.item("ClusterRoleBinding", "probe-prod")["subjects"][0]["namespace"], "agents");
    let pod = pod(&rendered);
    let container = &pod["containers"][0];
    let arguments =
        ["--cluster=prod", "--hub=/managed/hub-kubeconfig/kubeconfig", "--level=info", "--text=${vars.x} $info"];
    assert_eq!(container["args"], json!(arguments));
    assert_eq!(container["image"], "mirror.example.com/team/probe:1");
    assert_eq!(container["resources"], json!({"limits": {"memory": "64Mi"}}));
    for (name, value) in
        [("CLUSTER_NAME", "prod"), ("INSTALL_NAMESPACE", "agents"), ("HTTPS_PROXY", "http://proxy.example.com:3128")]
    {
        assert!(container["env"].as_array().unwrap().contains(&json!({"name": name, "value": value})), "{container}");
    }
    assert_eq!(container["volumeMounts"], json!([{"name": "hub-kubeconfig", "mountPath": "/managed/hub-kubeconfig"}]));
    assert_eq!(pod["volumes"][0]["secret"]["secretName"], "probe-hub-kubeconfig");
    assert_eq!(
        (&pod["nodeSelector"]["pool"], &pod["tolerations"][0]["tolerationSeconds"]),
        (&json!("infra"), &json!(60))
    );
}

#[test]
fn clusters_and_the_rollout_are_carried_over() {
    let ran = given(OCM).fitout("import ocm in.yaml -o json").ok();
    assert_eq!(ran.item("Cluster", "dev")["spec"], json!({"agent": {"heartbeat": "30s"}}));
    assert_eq!(ran.item("Cluster", "lab")["spec"], json!({"agent": {}, "suspend": true}));
    let probe = ran.spec("probe");
    assert_eq!((&probe["configRef"], &probe["hubAccess"]), (&json!("default-fleet"), &json!(true)));
    let stages = json!([{"name": "canary", "selector": {"matchLabels": {"env": "dev"}}}]);
    let rollout = json!({"stages": stages, "maxConcurrency": "25%", "maxFailures": 1, "soak": "5m0s"});
    assert_eq!((&probe["clusters"]["rollout"], &probe["clusters"]["prune"]), (&rollout, &json!(true)));
}

#[test]
fn group_by_group_each_decision_group_is_a_stage() {
    let text = edited(OCM, "type: Progressive", "type: ProgressivePerGroup");
    let text = edited(&edited(&text, "progressive:", "progressivePerGroup:"), "Deadline: None", "Deadline: 15m");
    let text = edited(&text, "decisionGroups:", "decisionGroups:\n        - {groupName: rest}");
    let rollout = given(&text).fitout("import ocm in.yaml -o json").ok().spec("probe")["clusters"]["rollout"].take();
    assert_eq!(
        [&rollout["stages"][0]["name"], &rollout["stages"][1]["name"], &rollout["deadline"]],
        ["canary", "rest", "15m"]
    );
}

#[test]
fn on_a_hosted_cluster_only_an_add_on_that_asks_is_hosted() {
    let annotations = json!({
        "addon.open-cluster-management.io/enable-hosted-mode-addons": "true",
        "import.open-cluster-management.io/klusterlet-deploy-mode": "Hosted",
        "import.open-cluster-management.io/hosting-cluster-name": "lab",
    });
    let text = edited(OCM, "  name: prod\n", &format!("  name: prod\n  annotations: {annotations}\n"));
    let namespace =
        |text: &str| render(&imported(text).0, "prod").item("DaemonSet", "probe")["metadata"]["namespace"].take();
    assert_eq!(namespace(&text), "agents");
    assert_eq!(given(&text).fitout("import ocm in.yaml -o json").ok().spec("probe")["hosted"], false);
    let metadata = format!("name: probe, namespace: prod, annotations: {{{ADDON}/hosting-cluster-name: lab}}");
    let ran = given(&(text + &object("addon", "ManagedClusterAddOn", &metadata, "")))
        .fitout("import ocm in.yaml -o json")
        .ok();
    assert_eq!(
        (&ran.spec("probe")["hosted"], &ran.item("Cluster", "prod")["metadata"]["annotations"]),
        (&Value::Null, &annotations)
    );
}

#[test]
fn placements_select_the_same_clusters() {
    assert_eq!(reached(OCM), ["dev", "prod"]);
    let by_env = |env| {
        edited(OCM, "{matchExpressions: [{key: env, operator: Exists}]}", &format!("{{matchLabels: {{env: {env}}}}}"))
    };
    assert_eq!(reached(&by_env("dev")), ["dev"]);
    assert_eq!(reached(&edited(&by_env("dev"), "[edge]", "[global]")), ["dev", "lab"]);

    let second = "  predicates:\n    - requiredClusterSelector: {labelSelector: {matchLabels: {env: dev}}}";
    assert_eq!(reached(&edited(&by_env("prod"), "  predicates:", second)), ["dev", "prod"]);

    let selector = "spec: {clusterSelector: {selectorType: LabelSelector, labelSelector: {matchLabels: {env: dev}}}}";
    let set = object("cluster", "ManagedClusterSet", "name: tests", selector);
    let binding =
        object("cluster", "ManagedClusterSetBinding", "name: tests, namespace: fleet", "spec: {clusterSet: tests}");
    assert_eq!(reached(&(edited(OCM, "[edge]", "[]") + &set + &binding)), ["dev", "lab"]);
    assert_eq!(reached(&(OCM.to_owned() + &set + &binding)), [""; 0], "the set that it names is not bound");
}

#[test]
fn what_no_label_can_say_is_listed_by_name() {
    let metadata = "name: edge-1, namespace: fleet, labels: {cluster.open-cluster-management.io/placement: edge}";
    let decision = object("cluster", "PlacementDecision", metadata, "status: {decisions: [{clusterName: prod}]}");
    let text = edited(OCM, "  clusterSets:", "  numberOfClusters: 1\n  clusterSets:") + &decision;
    imported(&text).1.says_at(&line_of(&text, "numberOfClusters"), "is no label selector");
    assert_eq!(reached(&text), ["prod"]);

    let manual = edited(OCM, "type: Placements", "type: Manual");
    assert_eq!(
        reached(&(manual + &object("addon", "ManagedClusterAddOn", "name: probe, namespace: lab", ""))),
        ["lab"]
    );
}

#[test]
fn a_clusters_own_config_replaces_the_default_whole() {
    let own =
        object("addon", "AddOnDeploymentConfig", "name: quiet, namespace: prod", "spec: {agentInstallNamespace: ''}");
    let (scene, ran) = imported(&(OCM.to_owned() + &own + &installed("prod", "addondeploymentconfigs", "quiet")));
    ran.says("uses `LEVEL`, which no config defines for some clusters").says("`config-probe`");
    let (dev, prod) = (render(&scene, "dev"), render(&scene, "prod"));
    assert_eq!(
        [&pod(&dev)["containers"][0]["args"][2], &pod(&prod)["containers"][0]["args"][2]],
        ["--level=info", "--level="]
    );
    assert_eq!(pod(&prod)["containers"][0]["image"], "quay.io/team/probe:1");
    for (rendered, cluster, namespace) in [(dev, "dev", "agents"), (prod, "prod", "probes")] {
        assert_eq!(rendered.item("DaemonSet", "probe")["metadata"]["namespace"], namespace);
        assert_eq!(
            rendered.item("ClusterRoleBinding", &format!("probe-{cluster}"))["subjects"][0]["namespace"],
            namespace
        );
    }
}

#[test]
fn a_cluster_with_another_template_is_left_alone() {
    let next = object("addon", "AddOnTemplate", "name: probe-2", "spec: {addonName: probe}");
    let text = OCM.to_owned() + &next + &installed("dev", "addontemplates", "probe-2");
    imported(&text).1.says("has another template on dev").says("AddOnTemplate `probe-2` is not imported");
    assert_eq!(reached(&text), ["prod"]);
}

#[test]
fn an_add_on_without_a_template_keeps_its_settings_and_is_disabled() {
    let metadata =
        format!("name: apps, namespace: far, annotations: {{{ADDON}/values: '{{\"home\": \"${{vars.x}}\"}}'}}");
    let text = OCM.to_owned() + &object("addon", "ManagedClusterAddOn", &metadata, "spec: {installNamespace: apps}");
    let (scene, ran) = imported(&text);
    ran.says("names no AddOnTemplate, so `apps` is disabled").says("a Cluster `far` with no labels");
    scene.fitout("check addons --cluster prod").ok().says("1 add-on");

    let file = std::fs::read_to_string(scene.path().join("addons/apps.yaml")).unwrap();
    scene.write("addons/apps.yaml", &edited(&file, "  enabled: false\n", ""));
    scene.write("addons/charts/apps/Chart.yaml", "{apiVersion: v2, name: apps, version: 1.0.0}");
    let template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: apps}, data: {home: '{{ .Values.home }}'}}";
    let rendered =
        render(scene.write("addons/charts/apps/templates/all.yaml", template), "far").item("ConfigMap", "apps");
    assert_eq!([&rendered["metadata"]["namespace"], &rendered["data"]["home"]], ["apps", "${vars.x}"]);
}

#[test]
fn no_secret_is_written_and_a_rule_that_never_won_stays_out() {
    let secret = "        - {apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: hunter2}}\n";
    let text = edited(OCM, "http://proxy", "http://me:hunter2@proxy") + secret;
    let text = edited(&text, "example.com/team}]", "example.com/team}, {source: quay.io, mirror: all.example.com}]");
    let ran = given(&text).fitout("import ocm in.yaml -o json").ok().omits("hunter2");
    let config = ran.item("DeploymentConfig", "default-fleet")["spec"].take();
    assert_eq!(config["proxy"]["httpsProxy"], "http://proxy.example.com:3128");
    assert_eq!(config["registries"], json!([{"source": "quay.io", "mirror": "all.example.com"}]));
    ran.says_at(&line_of(&text, "kind: Secret"), "the Secret `login`").says("has a login").says("a later rule covers");
}

#[test]
fn bad_objects_are_refused_at_their_place() {
    for (old, new, message) in [
        ("type: Progressive", "type: Gradual", "is not valid"),
        ("operator: Exists}]}", "operator: Has}]}", "is not valid"),
        ("{hubAcceptsClient: false}", "{hubAcceptsClient: 'no'}", "must be a boolean"),
        ("agentInstallNamespace: agents", "agentInstallNamespace: Agents", "`spec.installNamespace` is not valid"),
    ] {
        let text = edited(OCM, old, new);
        given(&text).fitout("import ocm in.yaml").exits(2).says_at(&line_of(&text, new), message);
    }
    let nameless = edited(OCM, "{name: probe, namespace: probes}", "{namespace: probes}");
    given(&nameless).fitout("import ocm in.yaml").exits(2).says("has no `metadata.name`");
    given(&format!("{OCM}---\n{OCM}")).fitout("import ocm in.yaml").exits(2).says("repeats ManagedCluster `dev`");
}

#[test]
fn an_installation_that_no_placement_selects_is_named() {
    let text = OCM.to_owned() + &object("addon", "ManagedClusterAddOn", "name: probe, namespace: lab", "");
    imported(&text).1.says("ManagedClusterAddOn `probe` is left out, since no placement of that add-on selects lab");
}
