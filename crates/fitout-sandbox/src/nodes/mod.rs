//! Stands in for the scheduler, the kubelets and a cloud provider. The real controllers do the rest.

mod behaviour;
mod namespaces;
mod network;
mod pod_status;
mod pods;
mod services;
mod volumes;
mod watch;

use std::{io, num::NonZeroU16, thread::JoinHandle};

use k8s_openapi::api::core::v1::Node;
use kube::{Api, Client, api::PostParams};
use serde_json::json;
use tokio::sync::oneshot;

use crate::Result;

/// The watches, on a thread and runtime of their own so that they depend on none of the caller's.
pub(crate) struct Simulator {
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Simulator {
    pub(crate) fn start(config: kube::Config, node_names: Vec<String>, is_bare: bool) -> Result<Self> {
        let network = network::Network::new(node_names, is_bare);
        let (stop, stopped) = oneshot::channel();
        let (report, started) = std::sync::mpsc::channel::<Result<()>>();
        let thread = std::thread::Builder::new().name("sandbox-nodes".into()).spawn(move || match connect(config) {
            Ok((runtime, client)) => {
                runtime.spawn(watch::run(client.clone(), pods::Pods { network }));
                runtime.spawn(watch::run(client.clone(), services::LoadBalancers));
                runtime.spawn(watch::run(client.clone(), volumes::Claims));
                runtime.spawn(watch::run(client.clone(), volumes::Volumes));
                runtime.spawn(watch::run(client, namespaces::Namespaces));
                let _ = report.send(Ok(()));
                let _ = runtime.block_on(stopped);
            }
            Err(error) => drop(report.send(Err(error))),
        })?;
        started.recv().map_err(io::Error::other)??;
        Ok(Self { running: Some((stop, thread)) })
    }
}

impl Drop for Simulator {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

/// A client works only while the runtime that it was made on runs.
fn connect(config: kube::Config) -> Result<(tokio::runtime::Runtime, Client)> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let client = runtime.block_on(async { Client::try_from(config) })?;
    Ok((runtime, client))
}

/// Creates the Node objects and returns their names.
pub(crate) async fn register(client: &Client, count: NonZeroU16, is_bare: bool) -> kube::Result<Vec<String>> {
    let version = client.apiserver_version().await?.git_version;
    let api = Api::<Node>::all(client.clone());
    let mut names = Vec::new();
    for number in 1..=count.get() {
        let name = format!("sandbox-{number}");
        let node = serde_json::from_value(node(&name, number, &version, is_bare)).map_err(kube::Error::SerdeError)?;
        api.create(&PostParams::default(), &node).await?;
        names.push(name);
    }
    Ok(names)
}

/// It has no address, so the API server never dials a kubelet for logs or exec.
fn node(name: &str, number: u16, version: &str, is_bare: bool) -> serde_json::Value {
    let resources = json!({"cpu": "64", "memory": "256Gi", "ephemeral-storage": "1Ti", "pods": "10000"});
    let mut node = json!({
        "metadata": {"name": name, "labels": {
            "kubernetes.io/hostname": name,
            "kubernetes.io/os": "linux",
            "kubernetes.io/arch": "amd64",
            "node.kubernetes.io/instance-type": "sandbox",
            "topology.kubernetes.io/region": "sandbox",
            "topology.kubernetes.io/zone": format!("sandbox-zone-{number}"),
        }},
        "status": {
            "capacity": resources,
            "allocatable": resources,
            "conditions": [network::condition(!is_bare)],
            "nodeInfo": {"kubeletVersion": version, "operatingSystem": "linux", "architecture": "amd64"},
        },
    });
    if number == 1 {
        node["metadata"]["labels"]["node-role.kubernetes.io/control-plane"] = json!("");
    }
    node
}

/// The time as the API writes it.
fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}
