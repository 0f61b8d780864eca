use std::{
    collections::BTreeMap,
    env, fmt,
    num::NonZeroU16,
    path::{Path, PathBuf},
};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client,
    api::{ObjectMeta, PostParams},
};

use crate::{
    AuditEvent, Progress, Result, Toolbox, audit,
    control_plane::ControlPlane,
    credentials::server_url,
    nodes::{self, Simulator},
};

/// How a sandbox behaves. The default is what `--sandbox` uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// Call admission webhooks. Off by default, since no pod is there to answer.
    pub webhooks: bool,
    /// Keep an audit log for [`Sandbox::audit_events`].
    pub audit: bool,
    /// Create the ConfigMap `kube-public/fitout-sandbox`, which tells clients that no container runs here.
    pub announce: bool,
    /// Keep the nodes NotReady until a network plugin's pod runs.
    pub bare: bool,
    /// Run kube-controller-manager. Without it a workload gets no pods, and nothing is garbage-collected.
    pub controllers: bool,
    /// How many nodes to simulate.
    pub nodes: NonZeroU16,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            webhooks: false,
            audit: false,
            announce: true,
            bare: false,
            controllers: true,
            nodes: const { NonZeroU16::new(3).unwrap() },
        }
    }
}

/// A real control plane on loopback, with simulated nodes.
///
/// It does not depend on the thread or runtime that started it. Its programs and files go when it is dropped or
/// when this process ends, in whatever way.
pub struct Sandbox {
    _simulator: Simulator,
    control_plane: ControlPlane,
    kubeconfig: PathBuf,
    server_url: String,
}

impl Sandbox {
    /// Returns once a new Deployment would get its pods. `progress` hears of any tool that must be downloaded.
    pub async fn start(toolbox: &Toolbox, options: Options, progress: &dyn Progress) -> Result<Self> {
        Self::start_in(&env::temp_dir(), toolbox, options, progress).await
    }

    pub(crate) async fn start_in(
        parent: &Path,
        toolbox: &Toolbox,
        options: Options,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let control_plane = ControlPlane::start(toolbox, options, parent, progress).await?;
        let ControlPlane { credentials, state, port, .. } = &control_plane;
        let kubeconfig = state.path().join("kubeconfig");
        credentials.write_kubeconfig(&kubeconfig, *port, &credentials.admin_token)?;

        let config = credentials.simulator_config(*port)?;
        let client = Client::try_from(config.clone())?;
        let node_names = nodes::register(&client, options.nodes, options.bare).await?;
        let simulator = Simulator::start(config, node_names, options.bare)?;
        control_plane.await_controllers(&client).await?;
        if options.announce {
            announce(client, options).await?;
        }
        Ok(Self { _simulator: simulator, server_url: server_url(*port), control_plane, kubeconfig })
    }

    /// A self-contained kubeconfig for [`ADMIN_USER`](crate::ADMIN_USER), with the context [`CONTEXT`](crate::CONTEXT).
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    pub fn server_url(&self) -> &str {
        &self.server_url
    }

    pub fn ca_pem(&self) -> &str {
        &self.control_plane.credentials.ca_pem
    }

    pub fn admin_token(&self) -> &str {
        &self.control_plane.credentials.admin_token
    }

    /// Every completed request so far, oldest first, other than those of the control plane and the simulated nodes.
    /// Needs [`Options::audit`].
    pub fn audit_events(&self) -> Result<Vec<AuditEvent>> {
        audit::read(self.control_plane.state.path())
    }

    /// Kills the API server, and returns when a new one is ready at the same address with the same data.
    pub async fn restart_api_server(&self) -> Result<()> {
        self.control_plane.restart_api_server().await
    }

    /// Kills kube-controller-manager, and starts another without waiting for it.
    pub async fn restart_controllers(&self) -> Result<()> {
        self.control_plane.restart_controllers().await
    }

    pub(crate) async fn check_running(&self) -> Result<()> {
        self.control_plane.check_running().await
    }
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sandbox").field("kubeconfig", &self.kubeconfig).finish_non_exhaustive()
    }
}

async fn announce(client: Client, options: Options) -> kube::Result<()> {
    let notice = ConfigMap {
        metadata: ObjectMeta { name: Some("fitout-sandbox".into()), ..ObjectMeta::default() },
        data: Some(BTreeMap::from([("webhooks".into(), options.webhooks.to_string())])),
        ..ConfigMap::default()
    };
    Api::namespaced(client, "kube-public").create(&PostParams::default(), &notice).await.map(drop)
}
