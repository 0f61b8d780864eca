//! Installing the hub and running it: its permissions, replicas, probes, metrics and logs.

use std::collections::BTreeSet;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::Scene;
use crate::support::fleet::Fleet;
use crate::support::process::Process;

const INSTALL: &str = "hub install --image registry.example.com/fitout:1";
const ACCOUNT: &str = "system:serviceaccount:fitout-system:fitout-hub";
const PASSWORD: &str = "correct-horse-battery";

fn metric(process: &Process, series: &str) -> Option<f64> {
    let (_, text) = process.fetch("/metrics")?;
    text.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
}

fn leads(process: &Process, role: &str) -> bool {
    metric(process, &format!("fitout_leading{{role=\"{role}\"}}")) == Some(1.0)
}

fn leads_both(process: &Process) -> bool {
    leads(process, "planner") && leads(process, "shard")
}

#[track_caller]
fn assert_json_logs(lines: &[String]) {
    for line in lines {
        let entry: Value = serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"));
        assert!(["timestamp", "level", "message"].iter().all(|key| entry[key].is_string()), "{line}");
    }
}

#[test]
fn the_objects_are_printed_without_a_cluster() {
    let scene = Scene::offline();
    let objects = |arguments: &str| -> Vec<Value> {
        let printed = scene.fitout(&format!("{INSTALL} -o yaml {arguments}")).ok().stdout;
        fitout_core::yaml::read("printed", printed.as_bytes()).map(|it| it.unwrap().value).collect()
    };
    let binds_admin = |objects: &[Value]| objects.iter().any(|it| it["roleRef"]["name"] == "cluster-admin");
    assert!(!binds_admin(&objects("")) && binds_admin(&objects("--own-cluster")));

    let shard = objects("--shard eu --replicas 3 --namespace ops");
    assert_eq!(Vec::from_iter(shard.iter().map(|it| &it["kind"])), ["Deployment", "PodDisruptionBudget"]);
    assert_eq!((&shard[0]["metadata"]["name"], &shard[0]["spec"]["replicas"]), (&json!("fitout-hub-eu"), &json!(3)));
    let arguments = shard[0]["spec"]["template"]["spec"]["containers"][0]["args"].as_array().unwrap();
    assert!(arguments.contains(&json!("--shard=eu")) && arguments.contains(&json!("--namespace=ops")));

    for wrong in ["hub install", "hub install --image 'two words'", "hub run --shard A_B", "hub run --listen here"] {
        assert_eq!(scene.fitout(wrong).code, Some(2), "{wrong}");
    }
}

#[test]
fn the_installed_permissions_are_enough_and_little_more() {
    let fleet = Fleet::bare();
    let early = fleet.fitout("hub run --listen 127.0.0.1:0");
    assert!(early.code == Some(1) && early.stderr.contains("fitout hub crds"), "{early:?}");
    assert!(early.stderr.contains(r#""address":"127.0.0.1:"#) && !early.stderr.contains(r#":0""#), "{early:?}");
    assert_json_logs(&Vec::from_iter(early.stderr.lines().map(str::to_owned)));
    fleet.fitout(&format!("{INSTALL} --shard eu")).exits(2).says("first install one without --shard");

    let home = fleet.within("fitout-system");
    home.patch(
        "namespace/fitout-system",
        json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}),
    );
    fleet.fitout(&format!("{INSTALL} --own-cluster")).ok();
    assert!(fleet.exists("clusterrolebinding/fitout-hub-own-cluster"));
    fleet.fitout(INSTALL).ok();
    fleet.fitout(&format!("{INSTALL} --shard eu --replicas 1")).ok();
    fleet.fitout(&format!("{INSTALL} --namespace other")).exits(2).says("installed in the namespace fitout-system");
    assert_eq!(home.get("deployment/fitout-hub-eu")["status"]["readyReplicas"], 1);
    assert_eq!(home.get("deployment/fitout-hub")["status"]["readyReplicas"], 2);
    assert_eq!(fleet.fitout(&format!("{INSTALL} -o json")).ok().addon("fitout-hub")["result"], "Unchanged");
    let granted = fleet.kubectl(&format!("auth can-i --list --as {ACCOUNT}"));
    for more in ["*.*", "deployments", "pods", "serviceaccounts/token", "roles.rbac", "update"] {
        assert!(!granted.replace("clusterroles.", "").contains(more), "{granted}");
    }
    let deleting =
        granted.lines().filter(|line| line.contains("delete")).filter_map(|line| line.split(['.', ' ']).next());
    assert_eq!(BTreeSet::from_iter(deleting), ["clusters", "installations", "secrets"].into(), "{granted}");

    let token = home.kubectl("create token fitout-hub");
    let hub = fleet.start(fleet.hub_command(token.trim(), "--log-level debug"));
    fleet.until("the hub is ready", || hub.is_ready());
    assert_eq!(hub.fetch("/healthz").unwrap().0, 200);

    // An add-on's whole life: install, upgrade, repair and removal.
    fleet.register("a");
    let member = fleet.member("a");
    fleet.apply(&format!(
        "{{apiVersion: v1, kind: Secret, metadata: {{name: login}}, stringData: {{key: {PASSWORD}}}}}"
    ));
    for size in ["small", "large"] {
        let spec = "clusters: {}\nvaluesFrom: [{kind: Secret, name: login, from: hub, key: key, targetPath: password}]";
        let template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {size: SIZE, key: '{{ .Values.password }}'}}";
        fleet.chart(&fleet.expand("$ID-web"), spec, &[&template.replace("SIZE", size)]);
        fleet.fitout("push $ID-web.yaml --namespace $ID").ok();
        fleet.until_ready("addon/$ID-web");
        assert_eq!(member.get("configmap/web")["data"], json!({"size": size, "key": PASSWORD}));
    }
    member.delete("configmap/web");
    fleet.until("the drift is repaired", || member.exists("configmap/web"));
    for series in [
        r#"fitout_runs_total{kind="apply",result="success"}"#,
        r#"fitout_runs_total{kind="repair",result="success"}"#,
        r#"fitout_installations{status="Active"}"#,
        r#"fitout_clusters{ready="true"}"#,
        r#"fitout_rollouts{phase="Complete"}"#,
        "fitout_plan_duration_seconds_count",
        "fitout_renders_total",
    ] {
        fleet.until(&format!("{series} counts"), || metric(&hub, series) >= Some(1.0));
    }
    let (_, metrics) = hub.fetch("/metrics").unwrap();
    assert!(!metrics.contains(&fleet.id) && metrics.ends_with("# EOF\n"), "{metrics}");
    fleet.delete("addon/$ID-web");
    fleet.until_gone("addon/$ID-web");
    assert!(!member.exists("configmap/web"));
    fleet.delete("cluster/a");
    fleet.until_gone("cluster/a");

    assert_eq!(hub.stop(), Some(0));
    let mut requests = fleet.cluster().audit_events().unwrap();
    requests.retain(|request| request.user == ACCOUNT);
    assert!(requests.iter().any(|request| request.uri.contains("/events") && request.code == 201));
    requests.retain(|request| request.code == 403);
    assert!(requests.is_empty(), "{requests:#?}");
    assert_json_logs(&hub.lines());
    assert!(!hub.has_said(PASSWORD) && !hub.has_said(token.trim()));
}

#[test]
fn one_replica_leads_and_another_takes_over() {
    let fleet = Fleet::own();
    let home = fleet.within("fitout-system");
    let holder = || home.get("lease/fitout-hub")["spec"]["holderIdentity"].clone();
    let first = fleet.run("");
    fleet.until("the first replica leads", || leads_both(&first));
    let second = fleet.run("");
    fleet.until("the standby is ready", || second.is_ready());
    assert!(!leads(&second, "planner") && !leads(&second, "shard"));

    // To the others, a frozen leader is a dead one. It must find that out when it wakes.
    let frozen = holder();
    first.signal(Signal::STOP);
    fleet.until("the second replica leads", || leads_both(&second));
    assert_ne!(holder(), frozen);
    first.signal(Signal::CONT);
    fleet.until("the first steps down", || {
        first.has_said("lost the Lease") && first.is_ready() && !leads(&first, "planner") && !leads(&first, "shard")
    });

    // One that is asked to stop does not leave its Leases to expire.
    let stopped = holder();
    assert_eq!(second.stop(), Some(0));
    assert_ne!(holder(), stopped);
    fleet.until("the first leads again", || leads_both(&first));
    fleet.register("b");
    fleet.declare("$ID-web", "clusters: {}", &["{apiVersion: v1, kind: ConfigMap, metadata: {name: web}}"]);
    fleet.until_ready("addon/$ID-web");
    assert_eq!(first.stop(), Some(0));
    assert!(holder().is_null());
}
