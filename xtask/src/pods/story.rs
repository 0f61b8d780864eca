//! What is done on the cluster with real pods, and what must come of it.

use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::json;

use super::agent;
use super::cluster::{Cluster, eventually};
use super::webhook::REFUSAL;

pub(super) const HUB_IMAGE: &str = "fitout.test/fitout:local";
/// As in the chart.
pub(super) const WEBHOOK_IMAGE: &str = "fitout.test/guard:local";
const ADDONS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/pods/addons");
const HUB_PODS: &str = "--namespace=fitout-system --selector=app.kubernetes.io/name=fitout-hub";

type Step = fn(&Cluster) -> Result<()>;

pub(super) fn play(cluster: &Cluster) -> Result<()> {
    let steps: [(&str, Step); 10] = [
        ("two hub pods are ready, in a namespace that enforces `restricted`", install),
        ("a chart with a webhook pod is installed, and an add-on that requires it", push),
        ("the webhook has admitted the dependant's object, and refuses another", admission),
        ("the other pod takes over from a deleted leader, and repairs drift", failover),
        ("deleting the Addons uninstalls them", uninstall),
        ("no request of the hub was forbidden, and no container restarted", audit),
        ("an agent's pod joins, and installs the same two add-ons", agent::join),
        ("its pod outlasts an upgrade that cannot start, and gives way to one that can", agent::upgrade),
        ("it uninstalls them, and is removed itself", agent::leave),
        ("with --own-cluster, the hub installs an add-on beside itself", own_cluster),
    ];
    for (outcome, step) in steps {
        let started = Instant::now();
        step(cluster)?;
        println!("{:6.1}s  {outcome}", started.elapsed().as_secs_f64());
    }
    Ok(())
}

fn install(cluster: &Cluster) -> Result<()> {
    cluster.run("kubectl", "create namespace fitout-system")?;
    cluster.run("kubectl", "label namespace fitout-system pod-security.kubernetes.io/enforce=restricted")?;
    cluster.run("fitout", &format!("hub install --image {HUB_IMAGE} --timeout 3m"))?;
    let asked = "auth can-i create deployments --as=system:serviceaccount:fitout-system:fitout-hub";
    ensure!(cluster.run("kubectl", asked).is_err(), "the hub's account may create Deployments");
    Ok(())
}

/// The cluster is its own member, reached by a kubeconfig Secret as any other would be.
fn push(cluster: &Cluster) -> Result<()> {
    cluster.run("kubectl", "create namespace fleet")?;
    cluster.run("fitout", "cluster add member --namespace fleet --from-context pods")?;
    push_addons(cluster)
}

pub(super) fn push_addons(cluster: &Cluster) -> Result<()> {
    cluster.run("fitout", &format!("push {} --namespace fleet", shlex::try_quote(ADDONS)?))?;
    cluster.run("kubectl", "wait --namespace=fleet addon/guard addon/shop --for=condition=Ready --timeout=3m").map(drop)
}

pub(super) fn admission(cluster: &Cluster) -> Result<()> {
    let pod = cluster.run("kubectl", "get pods --namespace=guard --output=jsonpath={.items[0].metadata.name}")?;
    let signature = setting(cluster, "admittedBy")?;
    ensure!(signature == pod, "the ConfigMap was admitted by `{signature}`, and not by the pod {pod}");
    let answer = cluster.run("kubectl", "create configmap other --namespace=shop --from-literal=forbidden=yes");
    ensure!(answer.as_ref().is_err_and(|error| error.to_string().contains(REFUSAL)), "no refusal: {answer:?}");
    Ok(())
}

fn failover(cluster: &Cluster) -> Result<()> {
    let leader = || {
        let query = "get lease fitout-hub-shard --namespace=fitout-system --output=jsonpath={.spec.holderIdentity}";
        anyhow::Ok(cluster.run("kubectl", query)?.split('_').next().unwrap_or_default().to_owned())
    };
    // Its log goes with it.
    audit(cluster)?;
    let first = leader()?;
    cluster.run("kubectl", &format!("delete pod {first} --namespace=fitout-system --timeout=50s"))?;
    cluster.run("kubectl", "delete configmap settings --namespace=shop")?;
    eventually("the ConfigMap is back", || setting(cluster, "admittedBy"))?;
    let second = leader()?;
    ensure!(!second.is_empty() && second != first, "the Lease is held by `{second}`");
    cluster.run("kubectl", "rollout status deployment/fitout-hub --namespace=fitout-system --timeout=3m").map(drop)
}

fn uninstall(cluster: &Cluster) -> Result<()> {
    cluster.run("kubectl", "delete addons --all --namespace=fleet --timeout=3m")?;
    let query = "get deployments,configmaps,mutatingwebhookconfigurations --all-namespaces --output=name";
    let left = cluster.run("kubectl", query)?;
    ensure!(!left.lines().any(|it| it.ends_with("/guard") || it.ends_with("/settings")), "some are left:\n{left}");
    cluster.run("kubectl", "delete cluster member --namespace=fleet --timeout=1m").map(drop)
}

pub(super) fn audit(cluster: &Cluster) -> Result<()> {
    let log = cluster.run("kubectl", &format!("logs {HUB_PODS} --tail=-1"))?;
    ensure!(log.contains("took the Lease") && !log.contains("is forbidden"), "the hub's log:\n{log}");
    let restarts = cluster.run("kubectl", &format!("get pods {HUB_PODS} --output=jsonpath={{..restartCount}}"))?;
    ensure!(restarts.split(' ').all(|count| count == "0"), "the hub's containers restarted: {restarts}");
    Ok(())
}

fn own_cluster(cluster: &Cluster) -> Result<()> {
    cluster.run("fitout", &format!("hub install --image {HUB_IMAGE} --own-cluster"))?;
    let inline = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {home: here}}";
    let addon = json!({
        "apiVersion": "fitout.dev/v1alpha1",
        "kind": "Addon",
        "metadata": {"name": "local", "namespace": "fitout-system"},
        "spec": {"namespace": "shop", "source": {"manifests": {"inline": inline}}},
    });
    cluster.write("local.json", addon)?;
    cluster.run("kubectl", "apply --filename=local.json")?;
    cluster.run("kubectl", "wait --filename=local.json --for=condition=Ready --timeout=3m")?;
    ensure!(setting(cluster, "home")? == "here", "the add-on is ready without its ConfigMap");
    Ok(())
}

pub(super) fn setting(cluster: &Cluster, key: &str) -> Result<String> {
    cluster.run("kubectl", &format!("get configmap settings --namespace=shop --output=jsonpath={{.data.{key}}}"))
}
