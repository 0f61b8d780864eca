//! The cluster as a member again, this time through an agent.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::cluster::{Cluster, eventually};
use super::story::{admission, audit, push_addons, setting};

const EDIT: &str = "patch addon fitout-agent --namespace=fleet --type=merge --patch-file=edit.json";
const PODS: &str = "get pods --namespace=fitout-agent --field-selector=status.phase=Running --output=name";

pub(super) fn join(cluster: &Cluster) -> Result<()> {
    cluster.run("kubectl", "create namespace fitout-agent")?;
    cluster.run("kubectl", "label namespace fitout-agent pod-security.kubernetes.io/enforce=restricted")?;
    // The one cluster is the hub too.
    let invitation = cluster.run("fitout", "cluster invite member --namespace fleet --label local-cluster=true")?;
    cluster.write("invitation", invitation)?;
    cluster.write("edit.json", json!({"spec": {"clusters": {"rollout": null}}}))?;
    cluster.run("kubectl", EDIT)?;
    cluster.run("fitout", "agent install invitation --timeout 3m")?;
    cluster.run("fitout", "cluster accept member --namespace fleet")?;
    push_addons(cluster)?;
    admission(cluster)
}

pub(super) fn upgrade(cluster: &Cluster) -> Result<()> {
    let first = cluster.run("kubectl", PODS)?;
    let image = json!({"imageOverrides": {"fitout_agent": "fitout.test/missing:1"}, "imagePullPolicy": "Never"});
    edit(cluster, &json!({"values": {"global": image}, "timeout": "10s"}), "UpdateFailed")?;
    repairs(cluster)?;
    ensure!(cluster.run("kubectl", PODS)? == first, "the first pod did not stay");
    edit(cluster, &json!({"values": {"global": null, "logLevel": "debug"}, "timeout": null}), "Active")?;
    eventually("the first pod is gone", || {
        let now = cluster.run("kubectl", PODS)?;
        ensure!(now.lines().count() == 1 && now != first, "these run: {now}");
        Ok(())
    })?;
    repairs(cluster)
}

pub(super) fn leave(cluster: &Cluster) -> Result<()> {
    cluster.run("kubectl", "delete addons --all --namespace=fleet --timeout=3m")?;
    ensure!(setting(cluster, "admittedBy").is_err(), "the add-on is left");
    cluster.run("fitout", "cluster remove member --namespace fleet")?;
    cluster.run("kubectl", "wait namespace --selector=fitout.dev/mailbox --for=delete --timeout=2m")?;
    cluster.run("fitout", "delete fitout-agent --yes")?;
    audit(cluster)
}

fn edit(cluster: &Cluster, spec: &Value, outcome: &str) -> Result<()> {
    cluster.write("edit.json", json!({"spec": spec}))?;
    cluster.run("kubectl", EDIT)?;
    let wait =
        format!("wait addon/fitout-agent --namespace=fleet --for=jsonpath={{.status.status}}={outcome} --timeout=3m");
    cluster.run("kubectl", &wait).map(drop)
}

fn repairs(cluster: &Cluster) -> Result<()> {
    cluster.run("kubectl", "delete configmap settings --namespace=shop")?;
    eventually("the ConfigMap is back", || setting(cluster, "admittedBy")).map(drop)
}
