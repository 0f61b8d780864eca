//! An agent at work: installing, repairing, and taking its turn in a rollout.

use serde_json::json;

use super::{Outpost, hub, hub_command};
use crate::support::web::{ADDON, WEB, has_issue};
use crate::support::yaml::{BROKEN, config_map, deployment};

/// Konvoy's add-ons, each with those that it requires. `@` marks the capability that `traefik` provides.
const KONVOY: &str = "
    cert-manager; dashboard; elasticsearch; konvoyconfig; opsportal; prometheus; reloader; metallb; nvidia;
    defaultstorageclass-protection cert-manager; traefik cert-manager; gatekeeper cert-manager; istio cert-manager;
    awsebscsiprovisioner defaultstorageclass-protection; awsebsprovisioner defaultstorageclass-protection;
    gcpdisk-csi-driver defaultstorageclass-protection; localvolumeprovisioner defaultstorageclass-protection;
    gcpdiskprovisioner defaultstorageclass-protection gcpdisk-csi-driver;
    dex @; velero @; dex-k8s-authenticator dex @; traefik-forward-auth dex @; kube-oidc-proxy @ cert-manager dex;
    elasticsearch-curator elasticsearch; elasticsearchexporter elasticsearch; fluentbit elasticsearch;
    kibana elasticsearch; flagger istio; prometheusadapter prometheus";

fn konvoy() -> impl Iterator<Item = (&'static str, Vec<&'static str>)> {
    KONVOY.split(';').map(str::split_whitespace).map(|mut words| (words.next().unwrap(), words.collect()))
}

#[test]
fn an_agent_installs_konvoys_graph_in_order_and_outlasts_an_outage() {
    let (fleet, hub) = hub();
    let (edge, agent) = Outpost::joined(&fleet, "edge");
    let chart = |name: &str, requires: &[&str], size: &str| {
        let requirement = |it: &&str| if *it == "@" { json!({"provides": "ingress"}) } else { json!({"name": it}) };
        let provides = if name == "traefik" { "[ingress]" } else { "[]" };
        let requires = serde_json::Value::from_iter(requires.iter().map(requirement));
        let spec = format!("clusters: {{}}\nresolveConflicts: Overwrite\nprovides: {provides}\nrequires: {requires}");
        let pods = deployment(name, "", "sandbox.fitout.dev/ready-after: 200ms");
        fleet.chart(name, &spec, &[&config_map(name, "", &format!("size: {size}")), &pods]);
    };
    konvoy().for_each(|(name, requires)| chart(name, &requires, "small"));
    fleet.fitout("push . -n $ID").ok();
    konvoy().for_each(|(name, _)| _ = fleet.until_ready(&format!("addon/{name}")));
    assert_eq!(edge.list("deployment").len(), 29);

    let events = edge.cluster().audit_events().unwrap();
    let writes = |part: String| events.iter().filter(move |it| it.is_write && !it.is_dry_run && it.uri.contains(&part));
    for (name, requires) in konvoy() {
        let first = writes(format!("/configmaps/{name}?")).min_by_key(|it| it.received_at).unwrap();
        assert_eq!(first.user, "system:serviceaccount:fitout-agent:fitout-agent");
        for needed in requires.iter().map(|it| if *it == "@" { "traefik" } else { it }) {
            let sent_at = writes(format!("/deployments/{needed}?")).map(|it| it.received_at).min().unwrap();
            let ready_at = sent_at + jiff::SignedDuration::from_millis(200);
            assert!(ready_at < first.received_at, "{name} began before {needed} was ready");
        }
    }
    fleet.fitout("why dex --hub -n $ID").ok().says("edge");
    edge.delete("configmap/dex");
    fleet.until_event("dex.edge", "Normal", "Repaired");

    // The hub is away, and then the pod is replaced too.
    edge.link.cut();
    edge.until_reason("Unreachable");
    fleet.until_status(&edge.installation("dex"), |status| has_issue(status, "ClusterUnreachable"));
    let is_repaired = |name: &str| edge.get(&format!("configmap/{name}"))["data"]["size"] == "small";
    edge.patch("configmap/istio", json!({"data": {"size": "edited"}}));
    fleet.until("it is repaired", || is_repaired("istio"));
    assert!(agent.is_ready() && agent.stop() == Some(0));
    edge.delete("configmap/velero");
    let agent = edge.start_pod();
    fleet.until("the next pod repairs too", || is_repaired("velero"));
    assert!(!agent.is_ready());

    chart("kibana", &["elasticsearch"], "large");
    fleet.fitout("push . -n $ID").ok();
    assert_eq!(hub.stop(), Some(0));
    let _hub = fleet.start(hub_command(&fleet));
    edge.link.mend();
    fleet.until("it catches up", || edge.get("configmap/kibana")["data"]["size"] == "large" && agent.is_ready());
    konvoy().for_each(|(name, _)| _ = fleet.until_ready(&format!("addon/{name}")));

    // A removal that is called off during an outage does not happen.
    edge.link.cut();
    fleet.patch("addon/flagger", json!({"spec": {"enabled": false}}));
    let goal = || {
        let orders = super::unpack(&edge.mailbox().get(&edge.own("secret/orders"))["data"]["body"]);
        orders["duties"].as_array().unwrap().iter().find(|duty| duty["addon"] == "flagger").unwrap()["goal"].clone()
    };
    fleet.until("it is ordered", || goal() == "Delete");
    let flagger = crate::support::web::uid(&edge, "deployment/flagger");
    edge.until_reason("Unreachable");
    fleet.patch("addon/flagger", json!({"spec": {"enabled": null}}));
    fleet.until("it is called off", || goal() != "Delete");
    edge.link.mend();
    fleet.until_ready("addon/flagger");
    assert_eq!(crate::support::web::uid(&edge, "deployment/flagger"), flagger);

    // Neither side keeps what is no longer needed.
    fleet.delete("addon/kibana");
    fleet.until_gone("addon/kibana");
    assert!(!edge.exists("deployment/kibana"));
    let (mailbox, home) = (edge.mailbox(), edge.within("fitout-system"));
    let blobs = || [&mailbox, &home].map(|place| place.list("secret?labelSelector=fitout.dev/blob=agent").len());
    fleet.until("28 charts, their revisions and the agent's are left", || blobs() == [0, 57]);
}

#[test]
fn a_rollout_treats_pulled_and_pushed_clusters_alike() {
    let (fleet, _hub) = hub();
    let (edge, _agent) = Outpost::joined(&fleet, "edge");
    let pushed = Outpost::new(&fleet, "pushed");
    pushed
        .order(&format!("add --label name=pushed --from-kubeconfig {}", pushed.cluster().kubeconfig().display()))
        .ok();
    let revision = |on: &Outpost| on.get("configmap/settings")["data"]["revision"].as_str().unwrap_or("-").to_owned();
    let revisions = || revision(&edge) + &revision(&pushed);
    let spec = |first: &str, more: &str| {
        let stages = format!("[{{selector: {{matchLabels: {{name: {first}}}}}, soak: 1s}}]");
        format!("clusters: {{rollout: {{stages: {stages}, onFailure: Rollback}}}}\n{more}")
    };
    fleet.declare_web(&spec("edge", ""), 1, "").until_ready(ADDON);
    assert_eq!(revisions(), "11");

    for (number, canary, later) in [(2, &edge, &pushed), (3, &pushed, &edge)] {
        let version = || later.get("configmap/settings")["metadata"]["resourceVersion"].take();
        let before = version();
        fleet.declare_web(&spec(&canary.name, "timeout: 2s"), number, BROKEN);
        let message = fleet.until_phase(WEB, "RolledBack")["rollout"]["message"].to_string();
        assert!(
            message.contains(&format!("it failed on {}", canary.name)) && message.contains(": Deployment"),
            "{message}"
        );
        fleet.until("the canary is back", || revisions() == "11");
        fleet.until_ready(&canary.installation(WEB));
        assert_eq!(version(), before);
    }
    fleet.declare_web(&spec("edge", ""), 4, "").until_ready(ADDON);
    assert_eq!(revisions(), "44");

    fleet.patch(&edge.cluster_object(), json!({"spec": {"suspend": true}}));
    fleet.until("the agent knows", || {
        super::unpack(&edge.within("fitout-system").get("secret/fitout-agent-orders")["data"]["body"])["isSuspended"]
            == true
    });
    edge.delete("configmap/settings");
    fleet.until_status(&edge.installation(WEB), |status| status["status"] == "Degraded");
    fleet.patch(&edge.cluster_object(), json!({"spec": {"suspend": false}}));
    fleet.until("it is repaired", || revisions() == "44");
}
