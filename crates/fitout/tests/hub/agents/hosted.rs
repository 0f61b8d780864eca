//! An agent that runs on a hosting cluster.

use serde_json::json;

use super::{AGENT, Outpost, POD, hub};
use crate::hosting::annotations;
use crate::support::yaml::deployment;

#[test]
fn a_hosted_agent_puts_its_clusters_pods_beside_itself_and_does_not_move_itself() {
    let (fleet, _hub) = hub();
    let (edge, host) = (Outpost::new(&fleet, "$ID"), fleet.member("b").within("klusterlet-$ID"));
    let cluster = |name: &str, host| {
        let metadata = json!({"name": name, "annotations": annotations(host)});
        json!({"apiVersion": "fitout.dev/v1alpha1", "kind": "Cluster", "metadata": metadata}).to_string()
    };
    fleet
        .apply("{apiVersion: fitout.dev/v1alpha1, kind: Cluster, metadata: {name: b}}")
        .apply(&cluster("$ID", Some("b")));
    edge.invite("");
    let mut kubeconfig = json!({"apiVersion": "v1", "kind": "Config", "current-context": "edge"});
    for (name, sandbox) in [("edge", edge.cluster()), ("b", host.cluster())] {
        let server = json!({"server": sandbox.server_url(), "certificate-authority": sandbox.kubeconfig().with_file_name("ca.crt")});
        for (list, entry) in [
            ("clusters", json!({"name": name, "cluster": server})),
            ("users", json!({"name": name, "user": {"token": sandbox.admin_token()}})),
            ("contexts", json!({"name": name, "context": {"cluster": name, "user": name}})),
        ] {
            kubeconfig[list] = kubeconfig[list].as_array().into_iter().flatten().cloned().chain([entry]).collect();
        }
    }
    edge.write(".kubeconfig", &kubeconfig.to_string());
    edge.install();
    assert!(host.exists(POD) && edge.kubectl("get deployments --all-namespaces -o name").is_empty());

    let _agent = edge.start_pod_in(&host);
    edge.order("accept").ok();
    fleet.until_ready(AGENT);
    fleet.declare("web", "clusters: {selector: {matchLabels: {name: $ID}}}", &[&deployment("web", "", "")]);
    fleet.until_ready("addon/web");
    assert!(host.exists("deployment/web") && !edge.exists("deployment/web"));
    host.delete("deployment/web");
    fleet.until("it is repaired", || host.exists("deployment/web"));

    fleet.patch(&edge.cluster_object(), json!({"metadata": {"annotations": annotations(None)}}));
    fleet.until_status(AGENT, |status| status["issues"].to_string().contains("cannot move itself"));
    fleet.until("the others move", || edge.exists("deployment/web") && !host.exists("deployment/web"));
    assert!(host.exists(POD));
    edge.invite("").install();
    assert!(!host.exists(POD) && edge.within("fitout-agent").exists(POD));
}
