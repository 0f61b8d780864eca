//! What a namespace of the hub can reach, and what it cannot.
//!
//! These tests share a hub of their own. Its tenant `one` has the Clusters `a` and `b`, and `two` has `c`.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::foundry::{lines, watched_helm};
use crate::servers::{Guard, PASSWORD, Server, USER, auth, ca_bundle, package};
use crate::support::fleet::{Fleet, condition};
use crate::support::process::Process;

const CANARY: &str = "of-the-hub-alone";

struct Tenants {
    home: Fleet,
    /// Open to all, and behind a login that the hub's own user has.
    open: Server,
    private: Server,
    _process: Process,
}

static TENANTS: LazyLock<Tenants> = LazyLock::new(|| {
    let (home, private) = (Fleet::own(), Server::start(Guard::Login));
    let (one, two) = (home.within("one"), home.within("two"));
    [(&one, "a"), (&one, "b"), (&two, "c")].into_iter().for_each(|(tenant, name)| tenant.register(name));
    home.write("docker/config.json", &json!({"auths": {private.host(): {"auth": auth()}}}).to_string());
    let bin = watched_helm(&home).with_file_name("");
    let mut command = home.hub_command(&home.administrator("tenancy"), "");
    // Ports come round again, so a cache that outlived the run could hold another chart for the same address.
    let cache =
        home.with_own_cache("").get_envs().find(|(name, _)| *name == "FITOUT_CACHE_DIR").unwrap().1.unwrap().to_owned();
    command.env("FITOUT_CACHE_DIR", cache);
    command.env("PATH", format!("{}:{}", bin.display(), std::env::var("PATH").unwrap()));
    command.env_remove("KUBEBUILDER_ASSETS");
    command.env("DOCKER_CONFIG", home.path().join("docker")).env("HUB_PASSWORD", CANARY);
    Tenants { _process: home.start(command), home, open: Server::start(Guard::Open), private }
});

fn tenant(namespace: &str) -> Fleet {
    TENANTS.home.within(namespace)
}

fn settings(name: &str, value: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata:\n  value: {value}")
}

fn secret(name: &str, data: Value) -> String {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data}).to_string()
}

impl Fleet {
    /// Applies the Addon `$ID-name`, for every Cluster of the namespace unless `spec` names one.
    fn ask_for(&self, name: &str, mut spec: Value) {
        spec["namespace"] = "$ID".into();
        if spec["clusterName"].is_null() {
            spec["clusters"] = json!({});
        }
        let metadata = json!({"name": format!("$ID-{name}")});
        self.apply(
            &json!({"apiVersion": "fitout.dev/v1alpha1", "kind": "Addon", "metadata": metadata, "spec": spec})
                .to_string(),
        );
    }

    /// Serves a chart of one template, and returns its source.
    fn served(&self, name: &str, template: &str) -> Value {
        let archive = package(name, "1.0.0", &[("templates/all.yaml", self.expand(template).as_bytes())]);
        TENANTS.open.add_chart(name, "1.0.0", &archive);
        json!({"chart": {"repo": TENANTS.open.repository(), "name": name, "version": "1.0.0"}, "caBundle": ca_bundle()})
    }

    #[track_caller]
    fn until_it_says(&self, object: &str, words: &str) {
        let status = self.until_status(object, |status| status.to_string().contains(words));
        assert_ne!(condition(&status, "Ready")["status"], "True", "{status}");
    }

    fn value_on(&self, member: &str, name: &str) -> Value {
        self.member(member).get(&format!("configmap/{name}"))["data"]["value"].clone()
    }
}

#[test]
fn another_namespaces_cluster_and_secrets_are_out_of_reach() {
    let (one, two) = (tenant("one"), tenant("two"));
    two.apply(&secret("theirs", json!({"username": USER, "password": PASSWORD, "values.yaml": "a: b"})));
    let mut source = one.served("reach", &settings("reach", "here"));
    one.ask_for("cluster", json!({"source": source, "clusterName": "c"}));
    one.ask_for(
        "values",
        json!({"source": source, "valuesFrom": [{"from": "hub", "kind": "Secret", "name": "theirs"}]}),
    );
    let named = json!([{"from": "hub", "kind": "Secret", "name": "theirs", "namespace": "two"}]);
    let spec = json!({"source": source, "valuesFrom": named});
    let addon = json!({"apiVersion": "fitout.dev/v1alpha1", "kind": "Addon", "metadata": {"name": "a"}, "spec": spec});
    assert!(one.offer(&addon).1["message"].as_str().unwrap().contains("`namespace` cannot go with `from: hub`"));
    source["secretRef"] = json!({"name": "theirs"});
    one.ask_for("login", json!({"source": source}));

    one.until_it_says("addon/$ID-cluster", "there is no Cluster named");
    one.until_it_says("addon/$ID-values", "theirs on the hub does not exist");
    one.until_it_says("addon/$ID-login", "theirs");
    assert!(["a", "b", "c"].iter().all(|member| one.value_on(member, "reach").is_null()));
}

#[test]
fn the_hubs_own_cluster_is_not_a_tenants() {
    let three = tenant("three");
    three.declare("$ID-unplaced", "", &[&settings("unplaced", "here")]);
    three.apply("{apiVersion: fitout.dev/v1alpha1, kind: Cluster, metadata: {name: in-cluster}, spec: {}}");
    three.declare("$ID-named", "clusterName: in-cluster", &[&settings("named", "here")]);
    three.until_it_says("addon/$ID-unplaced", "only an Addon in fitout-system");
    three.until_it_says("cluster/in-cluster", "in-cluster-kubeconfig does not exist");
    assert!(!TENANTS.home.exists("configmap/unplaced") && !TENANTS.home.exists("configmap/named"));
}

#[test]
fn a_kubeconfig_runs_no_program_and_names_no_file() {
    let four = tenant("four");
    let (member, mark) = (four.member("a"), four.path().join("ran"));
    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "touch", "args": [mark]});
    let provider = json!({"name": "gcp", "config": {"cmd-path": "touch", "cmd-args": mark}});
    let file = json!(four.write("token", member.cluster().admin_token()).path().join("token"));
    for (holder, field, value) in [
        ("user", "exec", exec),
        ("user", "auth-provider", provider),
        ("user", "tokenFile", file.clone()),
        ("user", "client-certificate", file.clone()),
        ("user", "client-key", file.clone()),
        ("cluster", "certificate-authority", file),
    ] {
        let mut config: Value =
            serde_json::from_str(&member.plane.kubeconfig(member.cluster().server_url(), "", "a")).unwrap();
        config["users"][0]["user"] = json!({});
        config[format!("{holder}s")][0][holder][field] = value;
        four.register_as(&field.to_lowercase(), &config.to_string());
        four.until_it_says(&format!("cluster/{}", field.to_lowercase()), &format!("the kubeconfig has `{field}`"));
    }
    assert!(!mark.exists());
}

#[test]
fn the_hubs_disk_is_not_read() {
    let two = tenant("two");
    let folder = two.chart("local", "", &[&settings("local", "here")]).path().join("local");
    two.ask_for("path", json!({"source": {"chart": {"path": folder}}}));
    two.ask_for("git", json!({"source": {"git": {"url": folder}, "chart": {"path": "."}}}));
    let source = two.served("disk", &settings("local", "here"));
    two.ask_for("file", json!({"source": source, "valuesFiles": [folder.join("Chart.yaml")]}));
    two.until_it_says("addon/$ID-path", "the hub's disk is not read");
    two.until_it_says("addon/$ID-git", "is on this machine");
    two.until_it_says("addon/$ID-file", "the hub's disk is not read");
    assert!(two.value_on("c", "local").is_null());
}

#[test]
fn a_kustomization_has_no_base_outside_its_repository() {
    let (two, elsewhere) = (tenant("two"), Server::without_tls(Guard::Open));
    elsewhere.put("/a.yaml", settings("based", "here"));
    two.write("base/kustomization.yaml", "configMapGenerator: [{name: based}]");
    two.write("repos/app/own/kustomization.yaml", "resources: [../shared]");
    two.write("repos/app/shared/kustomization.yaml", "resources: [a.yaml]");
    two.write("repos/app/shared/a.yaml", &settings("built", "here"));
    two.write("repos/app/far/kustomization.yaml", &format!("resources: ['{}']", elsewhere.url("/a.yaml")));
    let outside = format!("resources: ['{}{}/base']", "../".repeat(20), two.path().display());
    two.write("repos/app/out/kustomization.yaml", &outside);
    for arguments in [&["init"][..], &["add", "."], &["commit", "--message=all"]] {
        crate::servers::git(&two.path().join("repos/app"), arguments);
    }
    TENANTS.open.serve_git(&two.path().join("repos"));
    for path in ["own", "far", "out"] {
        let git = json!({"url": TENANTS.open.url("/git/app")});
        two.ask_for(path, json!({"source": {"git": git, "kustomize": {"path": path}, "caBundle": ca_bundle()}}));
    }
    two.until_it_says("addon/$ID-far", "which a hub does not allow");
    two.until_it_says("addon/$ID-out", "leads out of the git repository");
    two.until_ready("addon/$ID-own");
    assert_eq!(two.value_on("c", "built"), "here");
    assert!(elsewhere.take_requests().is_empty());
}

#[test]
fn lookup_sees_only_the_target_cluster_and_helm_nothing_of_the_hub() {
    let one = tenant("one");
    TENANTS.home.within("default").apply(&settings("$ID-where", "hub"));
    one.member("a").within("default").apply(&settings("$ID-where", "a"));
    let found = r#"{{ dig "data" "value" "nowhere" (lookup "v1" "ConfigMap" "default" "$ID-where") }}"#;
    one.ask_for("lookup", json!({"source": one.served("lookup", &settings("found", found))}));
    one.until_ready("addon/$ID-lookup");
    assert_eq!([one.value_on("a", "found"), one.value_on("b", "found")], ["a", "nowhere"]);
    let seen = lines(&TENANTS.home, "bin/seen").join("\n");
    assert!(seen.contains("helm template") && !seen.contains(CANARY) && !seen.contains("DOCKER_CONFIG"), "{seen}");
}

#[test]
fn a_secret_beside_the_addon_is_its_only_login() {
    let (one, two, server) = (tenant("one"), tenant("two"), &TENANTS.private);
    let template = settings("private", &format!("'{}'", server.host()));
    server.push_chart("private", "1.0.0", &package("private", "1.0.0", &[("templates/a.yaml", template.as_bytes())]));
    let chart = json!({"repo": server.registry(), "name": "private", "version": "1.0.0"});
    let mut source = json!({"chart": chart, "caBundle": ca_bundle(), "secretRef": {"name": "registry"}});
    one.apply(&secret("registry", json!({"username": USER, "password": PASSWORD})));
    one.ask_for("private", json!({"source": source}));
    one.until_ready("addon/$ID-private");
    assert_eq!(one.value_on("a", "private"), server.host());

    source.as_object_mut().unwrap().remove("secretRef");
    two.ask_for("private", json!({"source": source}));
    two.until_it_says("addon/$ID-private", "refused access");
    assert!(two.value_on("c", "private").is_null() && !one.log().concat().contains(PASSWORD));
}

#[test]
fn values_from_the_hub_arrive_and_are_shown_nowhere() {
    let (two, licence) = (tenant("two"), "licence-0f-the-tenant");
    two.apply(&secret("licence", json!({"token": licence})));
    let from = json!([{"from": "hub", "kind": "Secret", "name": "licence", "key": "token", "targetPath": "token"}]);
    for (name, template) in [
        ("licensed", settings("licensed", "{{ .Values.token }}")),
        ("telling", "{{ fail (print \"cannot use \" .Values.token) }}".to_owned()),
        (
            "refused",
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {a: '!{{ .Values.token }}'}}}".to_owned(),
        ),
    ] {
        two.ask_for(name, json!({"source": two.served(name, &template), "valuesFrom": from}));
    }
    two.until_ready("addon/$ID-licensed");
    assert_eq!(two.value_on("c", "licensed"), licence);
    two.until_it_says("addon/$ID-telling", "cannot use");
    two.until_it_says("addon/$ID-refused", "Invalid value");
    two.until("an Event tells of the failure", || two.get("event").to_string().contains("cannot use"));
    let shown = ["addon", "installation", "event"].map(|kind| two.get(kind).to_string()).concat() + &two.log().concat();
    assert!(!shown.contains(licence) && !shown.contains(&BASE64_STANDARD.encode(licence)), "{shown}");
}

#[test]
fn a_slow_chart_and_an_invalid_addon_affect_only_themselves() {
    let (one, two) = (tenant("one"), tenant("two"));
    one.ask_for("slow", json!({"source": one.served("slow", &settings("slow", "here"))}));
    one.ask_for("broken", json!({"source": one.served("broken", "{{ end }}")}));
    one.declare("$ID-invalid", "clusters: {}\nhealth: [{kind: Pod, ready: 'staus.ready'}]", &[]);
    one.until("the slow chart is being rendered", || !lines(&TENANTS.home, "bin/slow").is_empty());
    for tenant in [&one, &two] {
        tenant.ask_for("sound", json!({"source": tenant.served("sound", &settings("sound", "here"))}));
    }
    one.until_it_says("addon/$ID-broken", "does not render");
    one.until_it_says("addon/$ID-invalid", "staus");
    one.until_ready("addon/$ID-sound");
    two.until_ready("addon/$ID-sound");
    assert!(one.value_on("a", "slow").is_null());
}

#[test]
fn clusters_share_a_render_but_not_a_password() {
    let one = tenant("one");
    one.ask_for("same", json!({"source": one.served("same", &settings("same", "here"))}));
    one.ask_for("random", json!({"source": one.served("random", &settings("random", "x{{ randAlphaNum 20 }}"))}));
    one.until_ready("addon/$ID-same");
    one.until_ready("addon/$ID-random");
    assert_eq!([one.value_on("a", "same"), one.value_on("b", "same")], ["here", "here"]);
    assert_ne!(one.value_on("a", "random"), one.value_on("b", "random"));
    one.member("a").delete("configmap/same");
    one.until("it is repaired", || one.value_on("a", "same") == "here");
    let run = one.expand("helm template $ID-same");
    assert_eq!(lines(&TENANTS.home, "bin/seen").iter().filter(|line| **line == run).count(), 1);
}
