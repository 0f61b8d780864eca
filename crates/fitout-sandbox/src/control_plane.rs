//! Starts etcd, kube-apiserver and kube-controller-manager, each as soon as the one before can serve it.

use std::{
    net::{Ipv4Addr, TcpListener},
    ops::Range,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use kube::Client;
use tokio::sync::Mutex;

use crate::{
    Error, Options, Progress, Result, Tool, Toolbox, audit,
    credentials::{
        CA_FILE, Credentials, SERVING_CERT_FILE, SERVING_KEY_FILE, SIGNING_KEY_FILE, TOKEN_FILE, VERIFYING_KEY_FILE,
    },
    process::{Process, StateDir},
};

/// Generous, because a test run starts many sandboxes on few cores.
const START_LIMIT: Duration = Duration::from_secs(180);
const PROBE_INTERVAL: Duration = Duration::from_millis(40);
const PROBE_LIMIT: Duration = Duration::from_secs(5);

/// Below the ports given to outgoing connections, so that none of those takes ours while the API server restarts.
const PORTS: Range<u16> = 20_000..30_000;
const PORT_ATTEMPTS: usize = 20;

/// Socket files in the private state folder. etcd insists on the form `host:port`, and a relative name is never too
/// long for a socket address.
const ETCD_SOCKET: &str = "etcd-client:0";
const ETCD_PEER_SOCKET: &str = "etcd-peer:0";
const CONTROLLER_MANAGER_KUBECONFIG: &str = "controller-manager.kubeconfig";

pub(crate) struct ControlPlane {
    // The programs are dropped, and so stopped, in this order and before their folder goes.
    controller_manager: Option<Mutex<Process>>,
    api_server: Mutex<Process>,
    etcd: Mutex<Process>,
    pub(crate) state: StateDir,
    pub(crate) credentials: Credentials,
    pub(crate) port: u16,
    api_server_command: ApiServerCommand,
    controllers_executable: PathBuf,
}

impl ControlPlane {
    /// Returns when the API server is ready. The controllers follow: see [`Self::await_controllers`].
    pub(crate) async fn start(
        toolbox: &Toolbox,
        options: Options,
        parent: &Path,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let etcd = toolbox.locate(Tool::Etcd, progress).await?;
        let executable = toolbox.locate(Tool::KubeApiserver, progress).await?;
        let controllers_executable = toolbox.locate(Tool::KubeControllerManager, progress).await?;

        crate::ensure_tls_provider();
        let state = StateDir::create_in(parent)?;
        let credentials = Credentials::create_in(state.path())?;
        if options.audit {
            audit::write_policy(state.path())?;
        }

        let mut etcd = state.spawn(Tool::Etcd, &etcd, &etcd_arguments())?;
        // The API server pauses for a second if it finds no socket.
        let socket = state.path().join(ETCD_SOCKET);
        await_ready(&mut etcd, || std::future::ready(socket.exists())).await?;

        let api_server_command = ApiServerCommand { executable, options };
        let (port, api_server) = api_server_command.start_on_free_port(&state, &credentials, &mut etcd).await?;

        let kubeconfig = state.path().join(CONTROLLER_MANAGER_KUBECONFIG);
        credentials.write_kubeconfig(&kubeconfig, port, &credentials.controller_manager_token)?;
        let controller_manager =
            options.controllers.then(|| spawn_controllers(&state, &controllers_executable)).transpose()?;
        Ok(Self {
            controller_manager: controller_manager.map(Mutex::new),
            api_server: Mutex::new(api_server),
            etcd: Mutex::new(etcd),
            state,
            credentials,
            port,
            api_server_command,
            controllers_executable,
        })
    }

    /// Waits for the default ServiceAccount. Pods are refused without it, and it appears only once every
    /// controller has started.
    pub(crate) async fn await_controllers(&self, client: &Client) -> Result<()> {
        let path = "/api/v1/namespaces/default/serviceaccounts/default";
        let Some(controller_manager) = &self.controller_manager else { return Ok(()) };
        await_ready(&mut *controller_manager.lock().await, || answers(client, path)).await
    }

    pub(crate) async fn restart_api_server(&self) -> Result<()> {
        let mut process = self.api_server.lock().await;
        process.kill();
        *process = self.api_server_command.start(&self.state, &self.credentials, self.port).await?;
        Ok(())
    }

    pub(crate) async fn restart_controllers(&self) -> Result<()> {
        let Some(controller_manager) = &self.controller_manager else { return Ok(()) };
        let mut process = controller_manager.lock().await;
        process.kill();
        *process = spawn_controllers(&self.state, &self.controllers_executable)?;
        Ok(())
    }

    pub(crate) async fn check_running(&self) -> Result<()> {
        for process in [&self.etcd, &self.api_server].into_iter().chain(&self.controller_manager) {
            process.lock().await.check_running()?;
        }
        Ok(())
    }
}

struct ApiServerCommand {
    executable: PathBuf,
    options: Options,
}

impl ApiServerCommand {
    async fn start_on_free_port(
        &self,
        state: &StateDir,
        credentials: &Credentials,
        etcd: &mut Process,
    ) -> Result<(u16, Process)> {
        for _ in 0..PORT_ATTEMPTS {
            let port = rand::random_range(PORTS);
            if TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_err() {
                continue;
            }
            match self.start(state, credentials, port).await {
                Ok(process) => return Ok((port, process)),
                // Someone took the port between our look and the server's.
                Err(Error::Exited { log, .. }) if log.contains("address already in use") => {}
                // If etcd has died, that is the cause to report.
                Err(error) => return etcd.check_running().and(Err(error)),
            }
        }
        Err(Error::NoFreePort)
    }

    async fn start(&self, state: &StateDir, credentials: &Credentials, port: u16) -> Result<Process> {
        let mut process = state.spawn(Tool::KubeApiserver, &self.executable, &self.arguments(port))?;
        let client = Client::try_from(credentials.simulator_config(port)?)?;
        await_ready(&mut process, || answers(&client, "/readyz")).await?;
        Ok(process)
    }

    fn arguments(&self, port: u16) -> Vec<String> {
        // Nothing would lift the not-ready taint, as no kubelet reports.
        let mut disabled_plugins = vec!["TaintNodesByCondition"];
        if !self.options.webhooks {
            disabled_plugins.extend(["MutatingAdmissionWebhook", "ValidatingAdmissionWebhook"]);
        }
        let mut arguments = vec![
            format!("--etcd-servers=unix://{ETCD_SOCKET}"),
            format!("--secure-port={port}"),
            "--bind-address=127.0.0.1".into(),
            "--advertise-address=127.0.0.1".into(),
            "--endpoint-reconciler-type=none".into(),
            // The server dials Service addresses for webhooks; from a private range those calls would leave the machine.
            "--service-cluster-ip-range=127.96.0.0/16".into(),
            format!("--tls-cert-file={SERVING_CERT_FILE}"),
            format!("--tls-private-key-file={SERVING_KEY_FILE}"),
            format!("--token-auth-file={TOKEN_FILE}"),
            format!("--service-account-key-file={VERIFYING_KEY_FILE}"),
            format!("--service-account-signing-key-file={SIGNING_KEY_FILE}"),
            "--service-account-issuer=https://kubernetes.default.svc".into(),
            "--authorization-mode=RBAC".into(),
            "--allow-privileged".into(),
            "--profiling=false".into(),
            format!("--disable-admission-plugins={}", disabled_plugins.join(",")),
        ];
        if self.options.audit {
            arguments.extend(audit::arguments());
        }
        arguments
    }
}

fn etcd_arguments() -> Vec<String> {
    vec![
        "--data-dir=etcd".into(),
        format!("--listen-client-urls=unix://{ETCD_SOCKET}"),
        format!("--advertise-client-urls=unix://{ETCD_SOCKET}"),
        format!("--listen-peer-urls=unix://{ETCD_PEER_SOCKET}"),
        format!("--initial-advertise-peer-urls=unix://{ETCD_PEER_SOCKET}"),
        format!("--initial-cluster=default=unix://{ETCD_PEER_SOCKET}"),
        "--enable-grpc-gateway=false".into(),
        "--unsafe-no-fsync".into(),
        // A lone member still sits out an election before it serves.
        "--heartbeat-interval=20".into(),
        "--election-timeout=100".into(),
    ]
}

fn spawn_controllers(state: &StateDir, executable: &Path) -> Result<Process> {
    let arguments = [
        format!("--kubeconfig={CONTROLLER_MANAGER_KUBECONFIG}"),
        format!("--root-ca-file={CA_FILE}"),
        format!("--service-account-private-key-file={SIGNING_KEY_FILE}"),
        // It would evict the pods of nodes that send no heartbeat.
        "--controllers=*,-node-lifecycle-controller".into(),
        "--leader-elect=false".into(),
        "--secure-port=0".into(),
        "--kube-api-qps=500".into(),
        "--kube-api-burst=1000".into(),
        // The default is a system folder, which it would create.
        "--flex-volume-plugin-dir=flex-volumes".into(),
    ];
    state.spawn(Tool::KubeControllerManager, executable, &arguments)
}

/// Polls, since a program that is still starting offers nothing to watch.
async fn await_ready<F: Future<Output = bool>>(process: &mut Process, is_ready: impl Fn() -> F) -> Result<()> {
    let started = Instant::now();
    while !is_ready().await {
        process.check_running()?;
        if started.elapsed() > START_LIMIT {
            return Err(Error::NotReady { program: process.program, limit: START_LIMIT, log: process.log_tail() });
        }
        tokio::time::sleep(PROBE_INTERVAL).await;
    }
    Ok(())
}

async fn answers(client: &Client, path: &str) -> bool {
    let Ok(request) = http::Request::get(path).body(Vec::new()) else { return false };
    matches!(tokio::time::timeout(PROBE_LIMIT, client.request_text(request)).await, Ok(Ok(_)))
}
