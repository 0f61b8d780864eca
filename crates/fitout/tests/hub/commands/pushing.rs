//! `push` to a running hub.

use fitout_sandbox::Tool;
use serde_json::{Value, json};

use super::{HEAD, SELECTED, cluster, find};
use crate::support::fleet::Fleet;
use crate::support::yaml::{BROKEN, config_map, deployment};
use crate::support::{Ran, tool};

/// The bytes of this key spell "fitout test key, guards nothing!".
const KEY: &str = "AGE-SECRET-KEY-1VE5HGMM4WSS8GETNWSSXKETE9SSXWATPWFJ8XGRWDA6XS6TWVUSSDNZKAK";
const RECIPIENT: &str = "age16punt7w86uy95lz3493g42rpdesmqufusy7v67yhgqa9czlzzfmqlynchd";

/// What the administrator writes to the test's namespace during `action`.
fn writes(fleet: &Fleet, action: impl FnOnce()) -> Vec<String> {
    let all = || {
        let events = fleet.cluster().audit_events().unwrap().into_iter();
        let own = events.filter(|it| it.is_write && !it.is_dry_run && !it.user.starts_with("system:"));
        let own = own.filter(|it| it.uri.contains(&format!("/{}/", fleet.namespace)));
        own.map(|it| {
            format!(
                "{} {}",
                it.verb,
                it.uri.split(['/', '?']).nth(if it.uri.starts_with("/api/") { 5 } else { 6 }).unwrap()
            )
        })
    };
    let before = all().count();
    action();
    all().skip(before).collect()
}

#[test]
fn local_sources_of_every_kind_reach_a_cluster() {
    let fleet = Fleet::shared();
    let (a, id) = (fleet.member("a"), &fleet.id);
    let [chart, built] = ["chart", "built"].map(|name| format!("{id}-{name}"));
    let template = config_map("chart", "", "values: {{ toJson (omit .Values \"sub\") | quote }} ");
    let spec = "clusterName: a
valuesFiles: [secret.yaml, 'env/${cluster.name}.yaml']
valuesFrom: [{kind: ConfigMap, name: $ID, key: region, targetPath: region, from: hub}]
values: {dropped: null}
patches: [{path: patch.yaml}]";
    fleet.chart(&chart, spec, &[&template]).write("env/a.yaml", "size: 3").write("env/b.yaml", "size: 4");
    fleet.write("patch.yaml", &config_map("chart", "", "patched: 'yes'"));
    let dependencies = "dependencies: [{name: sub, version: 1.0.0, repository: 'file://../sub'}]";
    fleet.write(
        &format!("{chart}/Chart.yaml"),
        &format!("{{apiVersion: v2, name: chart, version: 1.0.0, {dependencies}}}"),
    );
    fleet.write(&format!("{chart}/values.yaml"), "dropped: default");
    fleet.write("sub/Chart.yaml", "{apiVersion: v2, name: sub, version: 1.0.0}");
    fleet.write("sub/templates/all.yaml", &config_map("sub", "", ""));
    fleet.write("secret.yaml", "password: correct-horse");
    Ran::of(&mut fleet.program(tool(Tool::Sops), &format!("encrypt --age {RECIPIENT} -i secret.yaml"))).ok();
    fleet.document(&built, "kustomize: {path: overlay}", "clusterName: a");
    fleet.write("overlay/kustomization.yaml", "resources: [../base]\nnamePrefix: over-");
    fleet
        .write("base/kustomization.yaml", "resources: [all.yaml]")
        .write("base/all.yaml", &config_map("base", "", "flag: 'no'"));
    fleet.apply(&config_map("$ID", "", "region: north"));
    let with_key = |arguments: &str| Ran::of(fleet.command(arguments).env("SOPS_AGE_KEY", KEY)).omits("correct-horse");

    with_key("push . -n fleet -o yaml").exits(2).says("secret.yaml").says("`from: hub`");
    fleet.fitout("push . -n fleet").exits(1).says("SOPS_AGE_KEY_FILE");
    assert!(!fleet.exists("addon/$ID-built"));
    with_key("plan . -n fleet --exit-code").exits(3).says("create ConfigMap").says("north").says("(hidden)");
    with_key("push . -n fleet --wait --timeout 3m").ok();

    let data = a.get("configmap/chart")["data"].clone();
    let values: Value = serde_json::from_str(data["values"].as_str().unwrap()).unwrap();
    assert_eq!(values, json!({"password": "correct-horse", "region": "north", "size": 3}));
    assert_eq!(data["patched"], "yes");
    assert!(a.exists("configmap/sub"));
    assert_eq!(a.get("configmap/over-base")["data"]["flag"], "no");
    assert!(!fleet.get("addon/$ID-chart").to_string().contains("correct-horse"));
    with_key("plan . -n fleet --exit-code").ok().says("No changes for a");
}

#[test]
fn only_what_has_changed_is_written_and_bad_input_writes_nothing() {
    let fleet = Fleet::shared().within("$ID-push");
    let push = |code, text: &str| writes(&fleet, || drop(fleet.fitout("push . -n $ID-push").exits(code).says(text)));
    fleet.apply(&cluster("far", "kubeconfigSecretRef: {name: login}"));
    fleet.write("far.yaml", &cluster("far", "vars: {account: 0123}"));
    fleet.chart(
        "web",
        "values: {id: '${vars.account}', map: {a: 1}}\nclusters: {prune: true}",
        &[&config_map("web", "", "")],
    );

    assert_eq!(push(0, "Addon web: created"), ["create secrets", "patch clusters", "patch addons"]);
    assert_eq!(
        fleet.get("cluster/far")["spec"],
        json!({"kubeconfigSecretRef": {"name": "login"}, "vars": {"account": "0123"}})
    );
    assert_eq!(push(0, "No changes"), [""; 0]);

    fleet.chart("web", "values: {id: '${vars.acount}'}", &[&config_map("other", "", "")]);
    assert_eq!(push(2, "did you mean `account`"), [""; 0]);
    fleet.chart("web", "clusterName: farr", &[&config_map("other", "", "")]);
    assert_eq!(push(2, "there is no Cluster named `farr`"), [""; 0]);

    fleet.chart("web", "values: {map: {}}", &[&config_map("other", "", "")]).write("far.yaml", &cluster("far", ""));
    assert_eq!(push(0, "Addon web: updated"), ["create secrets", "patch clusters", "patch addons", "delete secrets"]);
    let spec = fleet.get("addon/web")["spec"].clone();
    assert_eq!((&spec["values"], &spec["clusters"]), (&json!({"map": {}}), &json!({})));
    assert_eq!(fleet.get("cluster/far")["spec"], json!({"kubeconfigSecretRef": {"name": "login"}}));
    assert_eq!(push(0, "No changes"), [""; 0]);
}

#[test]
fn printed_objects_work_through_kubectl() {
    let fleet = Fleet::shared();
    let name = fleet.expand("$ID-web");
    let template = config_map("web", "", "values: {{ toJson .Values | quote }} ");
    fleet
        .chart(&name, "values: {dropped: null}", &[&template])
        .write(&format!("{name}/values.yaml"), "{dropped: 1, kept: 2}");
    fleet.write(".objects.yaml", &fleet.fitout("push . -n fleet --cluster b -o yaml").ok().stdout);
    fleet.kubectl("apply -f .objects.yaml");
    fleet.until_ready("addon/$ID-web");
    assert_eq!(fleet.member("b").get("configmap/web")["data"]["values"], r#"{"kept":2}"#);
}

#[test]
fn a_catalog_entry_is_planned_and_installed_on_the_hub_itself() {
    let fleet = Fleet::shared().within("$ID");
    let entry = "{name: $ID, version: 1.10.0, source: {manifests: {path: secret.yaml}}}";
    fleet.write("entry.yaml", &format!("{HEAD}\nkind: AddonVersion\nmetadata: {{name: $ID}}\nspec: {entry}"));
    fleet.write("secret.yaml", &config_map("web", "", "word: correct-horse"));
    let encrypt = format!("encrypt --age {RECIPIENT} --encrypted-regex ^data -i secret.yaml");
    Ran::of(&mut fleet.program(tool(Tool::Sops), &encrypt)).ok();
    fleet.document(&fleet.expand("$ID-own"), "catalog: {name: $ID}", "");
    let with_key = |arguments: &str| Ran::of(fleet.command(arguments).env("SOPS_AGE_KEY", KEY)).omits("correct-horse");
    with_key("lock . --kube-version 1.34").ok();

    with_key("plan . --hub").ok().says("Plan for in-cluster: 1 to install");
    with_key("push . --wait --timeout 3m").ok();
    assert_eq!(fleet.get("configmap/web")["data"]["word"], "correct-horse");
    with_key("plan . --hub --exit-code").ok();
    fleet.patch("configmap/web", json!({"data": {"word": "other"}}));
    let home = fleet.within("fitout-system");
    let status = home.until_status("addon/$ID-own", |status| status["issues"][0].is_object());
    assert!(!status.to_string().contains("correct-horse"), "{status}");
}

#[test]
fn prune_stays_within_the_stack_and_says_what_it_uninstalls() {
    let fleet = Fleet::shared();
    let (c, push) =
        (fleet.member("c"), |arguments: &str| fleet.fitout(&format!("push -n fleet --cluster c {arguments}")));
    for name in ["one", "two", "other"] {
        fleet.addon(&fleet.expand(&format!("$ID-{name}")), "", &[&config_map(name, "", "id: $ID")]);
    }
    push("$ID-one.yaml $ID-two.yaml --stack $ID --wait --timeout 3m").ok();
    push("$ID-other.yaml --wait --timeout 3m").ok();
    push("$ID-one.yaml --stack another").exits(2).says("belongs to the stack");
    let digest = fleet.get("addon/$ID-two")["spec"]["files"].as_object().unwrap().values().next().unwrap().clone();
    let archive = format!("secret/fitout-files-{}-0", digest.as_str().unwrap());
    assert!(fleet.exists(&archive));

    fleet.write("broken.yaml", "kind: Addon\nspec: [").write("empty/.keep", "");
    push("$ID-one.yaml broken.yaml --stack $ID --prune").exits(2);
    push("empty --stack $ID --prune").exits(2).says("no Addon found");
    let stage = "clusters: {rollout: {stages: [{selector: {matchLabels: {name: typo}}}]}}";
    fleet.addon(
        &fleet.expand("$ID-user"),
        &format!("requires: [{{name: $ID-two}}]\n{stage}"),
        &[&config_map("user", "", "")],
    );
    push("$ID-one.yaml $ID-user.yaml --stack $ID --prune").exits(2).says("-two cannot be pruned");
    fleet.fitout("plan $ID-user.yaml -n fleet").says("has no cluster, so it holds nothing back");
    assert!(fleet.get("addon/$ID-two")["metadata"]["deletionTimestamp"].is_null());

    let plan = fleet.fitout("plan $ID-one.yaml -n fleet --cluster c --stack $ID --prune -o json").ok().json();
    assert_eq!(find(&plan["clusters"][0]["addons"], "name", &fleet.expand("$ID-two"))["action"], "Delete");
    push("$ID-one.yaml --stack $ID --prune --wait --timeout 3m").ok().says("-two: pruned, which uninstalls it from c");
    assert_eq!(["one", "two", "other"].map(|name| c.exists(&format!("configmap/{name}"))), [true, false, true]);
    assert!(!fleet.exists(&archive));
}

#[test]
fn wait_follows_a_new_config_and_ends_at_a_stall() {
    let fleet = Fleet::shared();
    let (b, name) = (fleet.member("b"), fleet.expand("$ID-web"));
    let config =
        |pool| format!("{HEAD}\nkind: DeploymentConfig\nmetadata: {{name: $ID}}\nspec: {{vars: {{pool: {pool}}}}}");
    let template = config_map("web", "", "pool: {{ .Values.pool }} ");
    fleet.chart(&name, "clusterName: b\nconfigRef: $ID\nvalues: {pool: '${vars.pool}'}", &[&template]);
    for pool in ["blue", "green"] {
        fleet.write("config.yaml", &config(pool));
        fleet.fitout("push . -n fleet --wait --timeout 3m").ok();
        assert_eq!(b.get("configmap/web")["data"]["pool"], pool);
    }
    fleet.chart(&name, "clusterName: b\ntimeout: 2s", &[&deployment("web", "", BROKEN)]);
    fleet.fitout("push . -n fleet --wait --timeout 3m").exits(1).says("1 add-on stalled").says("fitout why");
    let blocked = "clusterName: b\nrequires: [{name: $ID-web}]";
    fleet.addon(&fleet.expand("$ID-next"), blocked, &[&config_map("next", "", "")]);
    fleet.fitout("push . -n fleet --wait --timeout 3m").exits(1).says("2 add-ons stalled");
}

#[test]
fn a_cluster_passes_to_the_hub_and_back_undisturbed() {
    let fleet = Fleet::shared();
    let (a, name) = (fleet.member("a"), fleet.expand("$ID-web"));
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {password: {{ randAlpha 20 }} }";
    let templates = [secret, &deployment("web", "", "nonce: {{ randAlpha 8 }} ")];
    let apply =
        |flags: &str| fleet.fitout(&format!("apply . --kubeconfig {} {flags}", a.path().join(".kubeconfig").display()));
    let running = || {
        let pods: Vec<_> = a.list("pod").iter().map(|pod| pod["metadata"]["uid"].clone()).collect();
        (pods, a.get("secret/login")["data"].clone(), a.get("deployment/web")["metadata"]["generation"].clone())
    };
    let owner = || a.fitout("status $ID-web -o json").ok().addon(&name)["managedBy"].clone();
    fleet
        .chart(&name, "valuesFiles: [values.yaml]\ndeletionPolicy: Retain", &templates)
        .write("values.yaml", "size: 1");
    apply("").ok();
    let before = running();
    assert_eq!(before.0.len(), 1);

    fleet.fitout("push . -n fleet --cluster a --wait --timeout 3m").exits(1).says("belongs to the command line");
    fleet.fitout("push . -n fleet --cluster a --take-over --wait --timeout 3m").ok();
    assert_eq!((owner(), running()), (json!({"hub": "fleet"}), before.clone()));
    apply("").exits(2).says("--take-over");

    fleet.delete("addon/$ID-web");
    fleet.until_gone("addon/$ID-web");
    apply("").ok();
    assert_eq!((owner(), running()), (json!("commandLine"), before.clone()));

    fleet.fitout("push . -n fleet --cluster a --take-over --wait --timeout 3m").ok();
    apply("--take-over").ok();
    fleet.until_status("addon/$ID-web", |status| status["issues"].to_string().contains("belongs to the command line"));
    assert_eq!((owner(), running()), (json!("commandLine"), before));
}

#[test]
fn a_rollout_is_paused_resumed_and_undone() {
    let fleet = Fleet::shared();
    let (a, name) = (fleet.member("a"), fleet.expand("$ID-web"));
    fleet.label("a", Some("yes"));
    let push = |size: u8, flags: &str| {
        fleet.addon(&name, SELECTED, &[&config_map("web", "", &format!("size: '{size}'"))]);
        fleet.fitout(&format!("push . -n fleet {flags}")).ok();
    };
    let rollout = |arguments: &str| fleet.fitout(&format!("rollout {arguments} $ID-web -n fleet"));
    let size = || a.get("configmap/web")["data"]["size"].clone();
    push(1, "--wait --timeout 3m");
    rollout("undo").exits(1).says("no earlier revision");
    fleet.fitout("rollout pause $ID-wbe -n fleet").exits(2).says("did you mean");

    rollout("pause").ok();
    push(2, "");
    rollout("status --watch").exits(1).says("paused by hand").says("STAGE");
    fleet.fitout("why $ID-web -n fleet").ok().says("is Paused").says("fitout rollout resume");
    assert_eq!(size(), "1");
    rollout("resume").ok().says("Lifted the pause");
    rollout("status --watch").ok();
    assert_eq!(size(), "2");

    assert_eq!(rollout("undo -o json").ok().says("Undid").addon(&name)["phase"], "RolledBack");
    fleet.until("the first revision is back", || size() == "1");
    rollout("resume").ok().says("Trying the rollout of");
    rollout("status --watch").ok();
    assert_eq!(size(), "2");
    assert_eq!(rollout("status -o json").ok().addon(&name)["clusters"]["ready"], 1);
}
