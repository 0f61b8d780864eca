//! A control plane and one node that runs containers.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::image::Image;
use crate::measure;

pub(super) const CNI_PLUGINS: &str = "/usr/lib/cni";
pub(super) const PAUSE_IMAGE: &str = "fitout.test/pause:local";
pub(super) const BRIDGE: &str = "pods0";
pub(super) const NODE_ADDRESS: &str = "10.244.0.1";
/// The first of the Services' range, which is that of `kubernetes`.
pub(super) const API_ADDRESS: &str = "10.96.0.1";
const CONTAINERD: &str = "/run/containerd/containerd.sock";
const PATIENCE: Duration = Duration::from_secs(300);

pub(super) struct Cluster {
    folder: PathBuf,
    daemons: Vec<(&'static str, Child)>,
}

pub(super) fn run(program: &str, arguments: &[&str]) -> Result<String> {
    Ok(measure::run(Command::new(program).args(arguments))?.stdout)
}

/// Repeats `attempt` until it succeeds.
pub(super) fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let started = Instant::now();
    loop {
        match attempt() {
            Err(_) if started.elapsed() < PATIENCE => std::thread::sleep(Duration::from_secs(1)),
            outcome => return outcome.with_context(|| format!("never happened: {what}")),
        }
    }
}

impl Cluster {
    pub(super) fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), daemons: Vec::new() }
    }

    pub(super) fn start(&mut self, images: &[Image]) -> Result<()> {
        self.start_runtime()?;
        self.start_control_plane()?;
        for image in images {
            image.write(&self.folder.join("image.tar"))?;
            self.run("ctr", "--namespace=k8s.io images import image.tar")?;
        }
        self.start_kubelet()?;
        self.until("the node is ready", "kubectl", "wait node/node --for=condition=Ready --timeout=0")?;
        self.until("pods are admitted", "kubectl", "get serviceaccount default")
    }

    fn start_control_plane(&mut self) -> Result<()> {
        let (token, key) = (hex::encode(rand::random::<[u8; 32]>()), rcgen::KeyPair::generate()?);
        self.write("tokens.csv", format!("{token},admin,admin,system:masters\n"))?;
        self.write("accounts.key", key.serialize_pem())?;
        self.write("accounts.pub", key.public_key_pem())?;
        let cluster = json!({"server": format!("https://{API_ADDRESS}"), "certificate-authority": "tls/apiserver.crt"});
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "pods",
            "contexts": [{"name": "pods", "context": {"cluster": "pods", "user": "admin"}}],
            "clusters": [{"name": "pods", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": token}}],
        });
        self.write("kubeconfig", kubeconfig)?;
        self.spawn("etcd", "--data-dir=etcd --unsafe-no-fsync")?;
        // Aggregator routing makes it call a webhook's pod, in place of its Service's address.
        let arguments = format!(
            "--etcd-servers=http://127.0.0.1:2379 --cert-dir=tls --secure-port=443 --advertise-address={NODE_ADDRESS} \
             --service-cluster-ip-range=10.96.0.0/16 --token-auth-file=tokens.csv --authorization-mode=RBAC \
             --service-account-key-file=accounts.pub --service-account-signing-key-file=accounts.key \
             --service-account-issuer=https://kubernetes.default.svc --enable-aggregator-routing \
             --kubelet-preferred-address-types=InternalIP"
        );
        self.spawn("kube-apiserver", &arguments)?;
        self.until("the API server is ready", "kubectl", "get --raw=/readyz")?;
        let common = "--kubeconfig=kubeconfig --leader-elect=false --secure-port=0";
        self.spawn("kube-scheduler", common)?;
        self.spawn(
            "kube-controller-manager",
            &format!(
                "{common} --root-ca-file=tls/apiserver.crt --service-account-private-key-file=accounts.key \
                 --flex-volume-plugin-dir=flex-volumes"
            ),
        )
    }

    fn start_runtime(&mut self) -> Result<()> {
        let bridge = json!({
            "type": "bridge",
            "bridge": BRIDGE,
            "isDefaultGateway": true,
            "ipam": {"type": "host-local", "subnet": "10.244.0.0/24", "gateway": NODE_ADDRESS},
        });
        fs_err::create_dir(self.folder.join("cni"))?;
        self.write("cni/pods.conflist", json!({"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]}))?;
        let [root, opt, networks] = ["containerd", "opt", "cni"].map(|name| json!(self.folder.join(name)));
        let config = format!(
            r#"version = 2
            root = {root}
            [plugins."io.containerd.internal.v1.opt"]
            path = {opt}
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = "{PAUSE_IMAGE}"
            restrict_oom_score_adj = true
            disable_apparmor = true
            disable_cgroup = true
            cni = {{bin_dir = "{CNI_PLUGINS}", conf_dir = {networks}}}
            "#
        );
        self.write("containerd.toml", config)?;
        self.spawn("containerd", "--config=containerd.toml")
    }

    fn start_kubelet(&mut self) -> Result<()> {
        let config = json!({
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "containerRuntimeEndpoint": format!("unix://{CONTAINERD}"),
            "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
            "authorization": {"mode": "AlwaysAllow"},
            "cgroupDriver": "cgroupfs",
            "cgroupsPerQOS": false,
            "enforceNodeAllocatable": [],
            "failSwapOn": false,
            "makeIPTablesUtilChains": false,
            "resolvConf": "",
            "oomScoreAdj": 0,
            "volumePluginDir": self.folder.join("flex-volumes"),
            // The machine's disk may be nearly full of other things.
            "evictionHard": {"memory.available": "10Mi"},
            "imageGCHighThresholdPercent": 100,
        });
        self.write("kubelet.json", config)?;
        let arguments = "--config=kubelet.json --kubeconfig=kubeconfig --hostname-override=node";
        self.spawn("kubelet", &format!("{arguments} --node-ip={NODE_ADDRESS}"))
    }

    pub(super) fn write(&self, name: &str, content: impl ToString) -> Result<()> {
        Ok(fs_err::write(self.folder.join(name), content.to_string())?)
    }

    /// The arguments are split as a shell would split them.
    fn command(&self, program: &str, arguments: &str) -> Result<Command> {
        let mut command = Command::new(program);
        command.args(shlex::split(arguments).context("unbalanced quotes")?).current_dir(&self.folder);
        command.env("HOME", self.folder.join("home")).env("KUBECONFIG", self.folder.join("kubeconfig"));
        Ok(command)
    }

    pub(super) fn run(&self, program: &str, arguments: &str) -> Result<String> {
        Ok(measure::run(&mut self.command(program, arguments)?)?.stdout)
    }

    fn spawn(&mut self, program: &'static str, arguments: &str) -> Result<()> {
        let log = fs_err::File::create(self.folder.join(format!("{program}.log")))?.into_file();
        let child = self.command(program, arguments)?.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn();
        self.daemons.push((program, child.with_context(|| format!("cannot start {program}"))?));
        Ok(())
    }

    /// Waits for a command to succeed, unless a daemon ends first.
    fn until(&mut self, what: &str, program: &str, arguments: &str) -> Result<()> {
        let ended = eventually(what, || {
            let mut daemons = self.daemons.iter_mut();
            match daemons.find_map(|(name, child)| Some((*name, child.try_wait().ok()??))) {
                None => self.run(program, arguments).map(|_| None),
                ended => Ok(ended),
            }
        })?;
        if let Some((name, status)) = ended {
            bail!("{name} ended with {status}");
        }
        Ok(())
    }

    /// What may explain a failure.
    pub(super) fn report(&self) -> String {
        let logs = self.daemons.iter().map(|(name, _)| ("tail", format!("--lines=8 {name}.log")));
        let objects = [
            "get pods,leases --all-namespaces --output=wide",
            "get events --all-namespaces --field-selector=type=Warning",
            "get addons,installations,clusters --all-namespaces --output=wide",
            "logs --namespace=fitout-system --selector=app.kubernetes.io/name=fitout-hub --prefix --tail=40",
        ];
        let section = |(program, arguments): (&str, String)| {
            let said = self.run(program, &arguments).unwrap_or_else(|error| format!("{error:#}"));
            format!("\n$ {program} {arguments}\n{said}")
        };
        logs.chain(objects.map(|it| ("kubectl", format!("--request-timeout=10s {it}")))).map(section).collect()
    }
}

impl Drop for Cluster {
    /// The processes would end with the namespace, but the containers' cgroups would stay.
    fn drop(&mut self) {
        for (_, child) in self.daemons.iter_mut().filter(|(name, _)| *name != "containerd") {
            let _ = child.kill().and_then(|()| child.wait());
        }
        for task in self.run("ctr", "--namespace=k8s.io tasks list --quiet").unwrap_or_default().lines() {
            let _ = self.run("ctr", &format!("--namespace=k8s.io tasks delete --force {task}"));
        }
    }
}
