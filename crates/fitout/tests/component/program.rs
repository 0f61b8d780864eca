//! The real program, run as its pod would run it.

use std::net::{SocketAddr, TcpListener};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use fitout_sandbox::{Package, Silent, Tool, Toolbox};
use serde_json::{Value, json};

use crate::rig::{APPLY, DEPLOYMENT, LEASE, Rig};
use crate::support::place::RUNTIME;
use crate::support::process::TETHER;
use crate::support::web::name_of;
use crate::support::yaml::deployment;
use crate::support::{block_on, eventually};

/// It is killed when dropped.
struct Program {
    child: Child,
    address: SocketAddr,
    folder: tempfile::TempDir,
}

impl Program {
    /// Its mounts are written to a folder. Only where it listens and keeps plugins is added to its command line.
    fn start(rig: &Rig, executable: &Path, pod: &Value) -> Self {
        let (folder, container) = (tempfile::tempdir().unwrap(), &pod["spec"]["containers"][0]);
        let (root, text) = (folder.path().display(), |value: &Value| value.as_str().unwrap().to_owned());
        for mount in container["volumeMounts"].as_array().unwrap() {
            let volume = pod["spec"]["volumes"].as_array().unwrap().iter().find(|it| it["name"] == mount["name"]);
            let (secret, path) = (&volume.unwrap()["secret"], format!("{root}{}", text(&mount["mountPath"])));
            std::fs::create_dir_all(&path).unwrap();
            for item in secret["items"].as_array().unwrap() {
                let content = rig.secret_text(&format!("secret/{}", text(&secret["secretName"])), &text(&item["key"]));
                std::fs::write(format!("{path}/{}", text(&item["path"])), content).unwrap();
            }
        }
        let flags =
            container["command"].as_array().unwrap()[1..].iter().map(|it| text(it).replace("=/", &format!("={root}/")));
        // On an address of its own, no other program can take the port first.
        let own = format!("127.78.{}.{}:0", rand::random::<u8>(), rand::random_range(1..255));
        let address = TcpListener::bind(own).unwrap().local_addr().unwrap();
        let mut command = Command::new("/bin/sh");
        command.args(["-c", TETHER, "controller-manager"]).arg(executable).args(flags).env_clear().process_group(0);
        command.args([format!("--bind-address={}", address.ip()), format!("--secure-port={}", address.port())]);
        command.arg(format!("--flex-volume-plugin-dir={root}/plugins"));
        let log = std::fs::File::create(folder.path().join("log")).unwrap();
        Self { child: command.stdin(Stdio::piped()).stderr(log).spawn().unwrap(), address, folder }
    }

    /// Its whole lines.
    fn log(&self) -> String {
        let mut log = std::fs::read_to_string(self.folder.path().join("log")).unwrap();
        log.truncate(log.rfind('\n').unwrap_or_default());
        log
    }

    /// The garbage collector gets its caches only once every controller has started.
    fn until_all_started(&mut self) {
        eventually("its controllers run", || {
            assert!(self.child.try_wait().unwrap().is_none(), "it has exited:\n{}", self.log());
            self.log().lines().any(|line| line.contains("Caches are synced") && line.contains("garbage collector"))
        });
    }

    fn has_started(&self, controller: &str) -> bool {
        self.log().contains(&format!(r#""Started controller" controller="{controller}-controller""#))
    }

    /// Asks as Prometheus would: by the Service's name, trusting the caller's CA alone.
    fn health(&self, rig: &Rig) -> String {
        let name = format!("kube-controller-manager.{}.svc", rig.host.namespace);
        let authority = reqwest::Certificate::from_pem(rig.secret_text("secret/ca", "ca.crt").as_bytes()).unwrap();
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([authority]).resolve(&name, self.address);
        let request = client.build().unwrap().get(format!("https://{name}:{}/healthz", self.address.port()));
        RUNTIME.block_on(async { request.send().await.unwrap().text().await.unwrap() })
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The program takes the Lease under the machine's name. So a pod of that name replaces the Deployment's:
/// its ReplicaSet adopts it, and deletes the one that is cheaper to lose.
fn become_the_pod(rig: &Rig, pod: &Value) {
    let name = rustix::system::uname().nodename().to_str().unwrap().to_lowercase();
    let metadata = json!({"name": name, "annotations": {"controller.kubernetes.io/pod-deletion-cost": "1"}});
    rig.host.apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod["spec"]}).to_string());
    eventually("it runs", || rig.host.get(&format!("pod/{name}"))["status"]["phase"] == "Running");
    rig.host.patch(&format!("pod/{name}"), json!({"metadata": {"labels": pod["metadata"]["labels"]}}));
    eventually("it is the only pod", || rig.host.list("pod").iter().map(name_of).eq([&name]));
}

fn check_log_parser(rig: &Rig, log: &str) {
    let parser = rig.host.kubectl("get clusterparser kube-controller-manager-parser.klusterlet-$ID -o json");
    let parser = serde_json::from_str::<Value>(&parser).unwrap()["spec"]["regex"].take();
    let pattern = regex::Regex::new(parser["regex"].as_str().unwrap()).unwrap();
    // fluent-bit's `%L` is a fraction of a second.
    let format = parser["timeFormat"].as_str().unwrap().replace("%L", "%f");
    let mut messages = Vec::new();
    // A value of several lines goes on indented.
    for line in log.lines().filter(|line| !line.starts_with(char::is_whitespace)) {
        let fields = pattern.captures(line).unwrap_or_else(|| panic!("it does not parse: {line}"));
        jiff::fmt::strtime::parse(&format, &fields[parser["timeKey"].as_str().unwrap()]).unwrap();
        assert!(fields["source"].contains(".go:") && fields["pid"].parse::<u32>().is_ok(), "{line}");
        messages.push(format!("{} {}", &fields["severity"], &fields["log"]));
    }
    assert!(messages.iter().any(|it| it == "I successfully acquired lease kube-system/kube-controller-manager"));
}

fn story(executable: PathBuf, version: &str) {
    let rig = Rig::new();
    let networks = "podNetworks: [10.8.0.0/16, 'fd00:8::/56'], serviceNetworks: [127.96.0.0/16]";
    let config = "{nodeCIDRMaskSize: 25, featureGates: {StatefulSetAutoDeletePVC: true}}";
    rig.give_secrets().declare(&format!("targetVersion: {version}, {networks}, config: {config}"));
    let mut apply = rig.begin_apply();
    let pod = rig.pod(1);
    let mut program = Program::start(&rig, &executable, &pod);
    assert_eq!(rig.until_issue("which is none of its pods")["status"], "Creating");
    assert!(apply.is_running());
    become_the_pod(&rig, &pod);
    apply.finish().ok().says("1 installed");
    assert_eq!(rig.status()["status"], "Active");

    program.until_all_started();
    assert!(program.log().contains(&format!("version=\"v{version}\"")), "{}", program.log());
    let workloads = rig.target.within("default");
    workloads.apply(&deployment("web", "", ""));
    eventually("the Deployment has a pod", || workloads.get("deployment/web")["status"]["availableReplicas"] == 1);
    eventually("a node has its ranges", || {
        let ranges = workloads.kubectl("get node sandbox-1 -o jsonpath={.spec.podCIDRs}");
        ranges.contains("/25") && ranges.contains("/64")
    });
    assert_eq!(program.health(&rig), "ok");
    check_log_parser(&rig, &program.log());
    let before = rig.writes();
    rig.fitout(APPLY).ok().says("1 unchanged");
    assert_eq!(rig.writes(), before);

    let none = "{namespace: 0, resourceQuota: 0, serviceAccountToken: 0}";
    let no_api = "{api/all: false, resource.k8s.io/v1beta1: false, certificates.k8s.io/v1alpha1: false, \
        certificates.k8s.io/v1beta1: false, internal.apiserver.k8s.io/v1alpha1: false, storage.k8s.io/v1beta1: false, \
        storagemigration.k8s.io/v1alpha1: false}";
    let variants = [
        (format!("isWorkerless: true, controllerWorkers: {none}"), "deployment", "node-lifecycle"),
        (format!("runtimeConfig: {no_api}"), "garbage-collector", "deployment"),
    ];
    for (generation, (values, running, stopped)) in (2..).zip(variants) {
        drop(program);
        // Its successor would wait for it to expire.
        rig.target.delete(LEASE);
        let apply = rig.declare(&format!("targetVersion: {version}, {values}")).begin_apply();
        let pod = rig.pod(generation);
        program = Program::start(&rig, &executable, &pod);
        program.until_all_started();
        assert_eq!((program.has_started(running), program.has_started(stopped)), (true, false), "{}", program.log());
        become_the_pod(&rig, &pod);
        apply.finish().ok().says("1 upgraded");
    }

    drop(program);
    rig.fitout("delete kcm --yes").ok();
    assert_eq!((rig.host.exists(DEPLOYMENT), rig.host.list("pod").len()), (false, 0));
}

fn pinned() -> Toolbox {
    Toolbox::from_env().unwrap().with_search_path([])
}

#[test]
fn version_1_34_leads_and_works_with_what_is_rendered() {
    story(block_on(pinned().locate(Tool::KubeControllerManager, &Silent)).unwrap(), "1.34.3");
}

#[test]
fn version_1_33_leads_and_works_with_what_is_rendered() {
    let toolbox = pinned().with_package(Tool::KubeControllerManager, Package::previous_server());
    story(block_on(toolbox.locate(Tool::KubeControllerManager, &Silent)).unwrap(), "1.33.4");
}
