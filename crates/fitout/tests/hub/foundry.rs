//! Fetching and rendering for tenants, from revisions that are written by hand. No cluster is needed.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use fitout_core::diagnostic::{Cause, Diagnostic};
use fitout_core::digest::Digest;
use fitout_engine::load::{Loaded, SecretData};
use fitout_engine::{Access, Error, Events, Foundry, Program, Programs, Untrusted, Work, prepare_offline};
use fitout_sandbox::Tool;
use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use serde_json::{Value, json};

use crate::servers::{Guard, PASSWORD, Server, USER, ca_bundle, package};
use crate::support::place::RUNTIME;
use crate::support::{Ran, Scene, eventually, tool};

const AMPLE: Duration = Duration::from_secs(600);

/// A `helm` in the scene's `bin` that keeps its environment in `bin/seen`. It never ends for the release `slow`, whose
/// process ids go to `bin/slow`, and never stops printing for `loud`.
pub(crate) fn watched_helm(scene: &Scene) -> PathBuf {
    let (bin, helm) = (scene.path().join("bin"), tool(Tool::Helm));
    let script = format!(
        "#!/bin/sh
{{ echo \"helm $1 $2\"; env; }} >>{0}/seen
case $2 in *slow) while kill -0 $PPID; do sleep 1; done & echo $! >>{0}/slow; wait;; loud) exec yes;; esac
exec {1} \"$@\"",
        bin.display(),
        helm.display()
    );
    // A file that this process wrote may be open in another test's fork, and so be too busy to run.
    Ran::of(&mut scene.write("bin/helm.sh", &script).program("install", "bin/helm.sh bin/helm")).ok();
    bin.join("helm")
}

pub(crate) fn lines(scene: &Scene, file: &str) -> Vec<String> {
    std::fs::read_to_string(scene.path().join(file)).unwrap_or_default().lines().map(str::to_owned).collect()
}

struct Renderers([PathBuf; 2]);

impl Programs for Renderers {
    fn locate(&self, program: Program) -> BoxFuture<'_, Result<PathBuf, Diagnostic>> {
        std::future::ready(Ok(self.0[program as usize].clone())).boxed()
    }
}

struct Hub {
    scene: Scene,
    foundry: Arc<Foundry>,
}

impl Hub {
    fn new() -> Self {
        let scene = Scene::offline();
        let foundry =
            Foundry::new(scene.path().join("cache"), Renderers([watched_helm(&scene), tool(Tool::Kustomize)]));
        Self { scene, foundry }
    }

    /// A revision of a chart whose ConfigMap holds `data`.
    fn chart(&self, name: &str, data: &str) -> Value {
        let template = format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\ndata:\n  a: {data}");
        self.scene.chart(name, "", &[&template]);
        revision(name, json!({"source": {"chart": {"path": name}}, "files": {name: Digest::of(&data)}}))
    }

    async fn render(&self, tenant: &str, revision: &Value) -> Result<String, Diagnostic> {
        self.render_with(tenant, revision, None, AMPLE).await
    }

    async fn render_with(
        &self,
        tenant: &str,
        revision: &Value,
        login: Option<SecretData>,
        patience: Duration,
    ) -> Result<String, Diagnostic> {
        let work: Work = serde_json::from_value(revision.clone()).unwrap();
        let name = work.addon.name().clone();
        let input = work.open("a", self.scene.path().to_owned(), login).map_err(|problems| problems[0].clone())?;
        let workshop = self.foundry.workshop(tenant, Events::new(drop), patience);
        match prepare_offline(&workshop, &Loaded::of(vec![input]), &[], None).await {
            Ok(set) => Ok(set.objects(&name).map(|object| object.json()).collect()),
            Err(Error::Invalid(problems) | Error::Unavailable(problems)) => Err(problems[0].clone()),
            Err(other) => panic!("{other}"),
        }
    }

    /// What each of four clusters gets, and how often a program ran for them.
    fn for_four(&self, revision: &Value) -> (Vec<String>, u64) {
        let before = self.foundry.renders().0;
        let all = RUNTIME.block_on(join_all([(); 4].map(|()| self.render("one", revision))));
        (all.into_iter().map(Result::unwrap).collect(), self.foundry.renders().0 - before)
    }
}

fn revision(name: &str, spec: Value) -> Value {
    let addon = json!({"metadata": {"name": name}, "spec": spec});
    json!({"format": 1, "addon": addon, "values": [], "config": {}, "hubValues": {}, "secrets": []})
}

#[test]
fn a_render_is_shared_within_a_tenant_unless_it_is_each_clusters_own() {
    let hub = Hub::new();
    let plain = hub.chart("plain", "b");
    assert_eq!((hub.for_four(&plain).1, hub.for_four(&plain).1), (1, 0));
    assert_eq!(hub.foundry.renders(), (1, 7));
    RUNTIME.block_on(hub.render("two", &plain)).unwrap();
    assert_eq!(hub.foundry.renders(), (2, 7));

    assert_eq!(hub.for_four(&hub.chart("constant", "{{ tpl \"b\" . }}")).1, 2);
    let (mut passwords, _) = hub.for_four(&hub.chart("password", "x{{ randAlphaNum 20 }}"));
    passwords.sort();
    passwords.dedup();
    assert_eq!(passwords.len(), 4);

    let mut secret = plain.clone();
    secret["secrets"] = json!(["s3cret"]);
    assert_eq!(hub.for_four(&secret).1, 4);
    assert_eq!(hub.for_four(&hub.chart("curious", "x{{ len (lookup \"v1\" \"Secret\" \"\" \"\") }}")).1, 4);

    hub.scene.write("app/kustomization.yaml", "configMapGenerator: [{name: built}]");
    let built = revision("app", json!({"source": {"kustomize": {"path": "app"}}, "files": {"app": Digest::of(&1)}}));
    let (all, runs) = hub.for_four(&built);
    assert!(runs == 1 && all[3].contains("built"), "{runs} {all:?}");

    // Cargo sets these for every test.
    assert!(lines(&hub.scene, "bin/seen").iter().all(|line| !line.starts_with("CARGO")));
}

#[test]
fn a_program_that_takes_or_prints_too_much_is_stopped() {
    let hub = Hub::new();
    let slow = hub.chart("slow", "b");
    RUNTIME.block_on(async {
        let render = |patience| hub.render_with("one", &slow, None, patience);
        // The patience covers fetching too, so it grows until the program is reached.
        for patience in (0..).map(|round| Duration::from_millis(100 << round)) {
            let problem = render(patience).await.unwrap_err();
            assert_eq!(problem.cause, Cause::Slowness, "{problem}");
            if !lines(&hub.scene, "bin/slow").is_empty() {
                break;
            }
        }
        let problem = hub.render("one", &hub.chart("loud", "b")).await.unwrap_err();
        assert!(problem.message.contains("printed more than the limit"), "{problem}");
    });
    let child = lines(&hub.scene, "bin/slow").remove(0);
    let is_alive = || std::fs::read_to_string(format!("/proc/{child}/stat")).is_ok_and(|stat| !stat.contains(") Z"));
    eventually("the program's child has ended", || !is_alive());
}

#[test]
#[cfg(target_os = "linux")]
fn a_chart_cannot_have_all_the_memory() {
    let hub = Hub::new();
    // It holds on to the memory until it is stopped.
    let large =
        r#"{{ $a := repeat 1100000000 "a" }}{{ $n := until 100000 }}{{ range $n }}{{ range $n }}{{ end }}{{ end }}"#;
    let problem = RUNTIME.block_on(hub.render("one", &hub.chart("large", &format!("{large}{{{{ len $a }}}}"))));
    assert!(problem.as_ref().is_err_and(|problem| problem.message.contains("more memory")), "{problem:?}");
}

#[test]
fn a_slow_chart_that_many_clusters_ask_for_leaves_turns_for_the_others() {
    let hub = Hub::new();
    let (mut slow, quick) = (hub.chart("slow", "b"), hub.chart("quick", "b"));
    slow["secrets"] = json!(["never shared"]);
    RUNTIME.block_on(async {
        let crowd = join_all((0..100).map(|_| hub.render("one", &slow)));
        let others = async {
            while lines(&hub.scene, "bin/slow").is_empty() {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            (hub.render("one", &quick).await.unwrap(), hub.render("two", &quick).await.unwrap())
        };
        tokio::select! {
            _ = others => {}
            ended = crowd => panic!("{:?}", ended[0]),
        }
    });
}

#[test]
fn one_tenants_download_spares_no_other_its_login() {
    let (hub, server) = (Hub::new(), Server::start(Guard::Login));
    server.add_chart("web", "1.0.0", &package("web", "1.0.0", &[]));
    let chart = json!({"repo": server.repository(), "name": "web", "version": "1.0.0"});
    let private = revision("web", json!({"source": {"chart": chart, "caBundle": ca_bundle()}}));
    let login = SecretData::from([("username".into(), USER.into()), ("password".into(), PASSWORD.into())]);
    RUNTIME.block_on(async {
        assert!(hub.render("one", &private).await.unwrap_err().message.contains("refused access"));
        hub.render_with("one", &private, Some(login), AMPLE).await.unwrap();
        assert!(hub.render("two", &private).await.unwrap_err().message.contains("refused access"));
    });
}

#[test]
fn a_revision_that_is_written_by_hand_opens_no_door() {
    let hub = Hub::new();
    hub.chart("web", "b");
    let (inline, sent) = (json!({"manifests": {"inline": "# none"}}), Digest::of(&1));
    let outside = Scene::offline();
    let folder = outside.chart("other", "", &[]).path().join("other");
    let encrypted = json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"},
        "data": {"a": "ENC[AES256_GCM,data:YQ==,iv:YQ==,tag:YQ==,type:str]"},
        "sops": {"mac": "ENC[AES256_GCM,data:YQ==,iv:YQ==,tag:YQ==,type:str]", "version": "3.9.0"},
    });
    for (spec, words) in [
        (json!({"source": {"chart": {"path": "web"}}}), "was not sent with the Addon"),
        (json!({"source": {"chart": {"path": folder}}, "files": {"web": sent}}), "leads out of"),
        (json!({"source": {"chart": {"path": "web"}}, "files": {"../web": sent}}), "files"),
        (json!({"source": {"chart": {"path": "web"}}, "files": {"web": "../a"}}), "files"),
        (json!({"source": {"git": {"url": folder}, "chart": {"path": "web"}}}), "is on this machine"),
        (json!({"source": inline, "patches": [{"path": "web/Chart.yaml"}]}), "no patch file"),
        (json!({"source": inline, "name": "--help"}), "name"),
        (json!({"source": {"manifests": {"inline": encrypted.to_string()}}}), "does not decrypt"),
    ] {
        let problem = RUNTIME.block_on(hub.render("one", &revision("web", spec.clone()))).unwrap_err();
        assert!(problem.message.contains(words), "{spec}: {problem}");
    }
    for files in [json!({"../web": sent}), json!({"web": "../a"})] {
        let work: Work = serde_json::from_value(revision("web", json!({"source": inline, "files": files}))).unwrap();
        assert_eq!(work.archive(), None);
    }
    assert_eq!(hub.foundry.renders(), (0, 0));
}

/// Only reads the text: nothing is connected to.
#[test]
fn a_tenants_server_is_reached_by_tls_and_is_not_link_local() {
    let read = |cluster: &str| {
        let context = "current-context: a\ncontexts: [{name: a, context: {cluster: a}}]";
        let text = format!("{context}\nclusters: [{{name: a, cluster: {{{cluster}}}}}]");
        RUNTIME.block_on(Access { untrusted: Some(Untrusted(text.as_bytes().into())), ..Access::default() }.config())
    };
    for (cluster, words) in [
        ("server: 'https://169.254.1.1'", "link-local"),
        ("server: 'https://[fe80::1]:6443'", "link-local"),
        ("server: 'https://example.com', proxy-url: 'http://169.254.1.1'", "link-local"),
        ("server: 'http://example.com'", "not https://"),
        ("server: 'example.com:80'", "not https://"),
    ] {
        assert!(read(cluster).is_err_and(|refusal| refusal.to_string().contains(words)), "{cluster}");
    }
    read("server: 'https://10.0.0.1:6443', proxy-url: 'http://proxy.example.com'").unwrap();
}
