//! One command that works on two clusters.

use fitout_sandbox::Tool;
use serde_json::{Value, json};

use super::{HOSTED, LOGIN, WEB, as_pod, clusters, make_due, text_of};
use crate::support::fleet::{Fleet, MEMBERS};
use crate::support::place::Place;
use crate::support::web::{HELD, has_issue, name_of};
use crate::support::yaml::{BROKEN, config_map, deployment, job};
use crate::support::{Ran, Running, Scene, eventually, tool};

struct Sites {
    /// The namespace `$ID` of the managed cluster, and the folder.
    managed: Place,
    b: Place,
    c: Place,
}

impl Sites {
    fn new(host: Option<&str>) -> Self {
        let id = Scene::offline().id;
        let [managed, b, c] = MEMBERS.map(|name| Fleet::member_for(name, &id));
        let mut file = json!({"apiVersion": "v1", "kind": "Config", "current-context": "at-a"});
        let parts = MEMBERS.iter().zip([&managed, &b, &c]).map(|(name, place)| {
            let own = place.plane.kubeconfig(place.cluster().server_url(), place.cluster().admin_token(), "default");
            serde_json::from_str::<Value>(&own.replace("\"test\"", &format!("\"at-{name}\""))).unwrap()
        });
        let parts: Vec<_> = parts.collect();
        for list in ["contexts", "clusters", "users"] {
            file[list] = parts.iter().map(|part| part[list][0].clone()).collect();
        }
        managed.write(".all", &file.to_string()).write("clusters.yaml", &clusters(host));
        Self { managed, b: b.within(HOSTED), c: c.within(HOSTED) }
    }

    fn command(&self, arguments: &str) -> std::process::Command {
        Scene::command(&self.managed, &format!("--kubeconfig .all {arguments}"))
    }

    fn fitout(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    #[track_caller]
    fn apply(&self) -> Ran {
        self.fitout("apply . --cluster $ID").ok()
    }

    fn status(&self) -> Value {
        self.fitout("status -o json").ok().addon("web")
    }

    fn writes_during(&self, action: impl FnOnce()) -> Vec<String> {
        let mut there = Vec::new();
        let here = self.managed.writes_during(|| there = self.b.writes_during(action));
        [here, there].concat()
    }

    /// On the managed cluster, on `b` and on `c`.
    fn pods(&self) -> [usize; 3] {
        [&self.managed, &self.b, &self.c].map(|place| place.list("pod").len())
    }
}

#[test]
fn plan_apply_drift_and_deletion_cover_both_clusters() {
    let sites = Sites::new(Some("b"));
    let Sites { managed, b, .. } = &sites;
    let farewell = job("farewell", "addon.open-cluster-management.io/addon-pre-delete: ''", "");
    let orphan = "addon.open-cluster-management.io/deletion-orphan: '', addon.open-cluster-management.io/hosted-manifest-location: hosting";
    managed.addon("web", "", &[WEB, &farewell, &config_map("orphan", orphan, "")]);
    let plan = || drop(sites.fitout("plan . --cluster $ID").ok().says(&b.expand("Deployment klusterlet-$ID/web on b")));
    assert_eq!(sites.writes_during(plan), [""; 0]);

    let token = (sites.apply(), text_of(&b.get(LOGIN), "token")).1;
    sites.fitout("apply . --context at-a").exits(2).says("web is hosted on b, and no Cluster is picked");
    assert_eq!((sites.pods(), b.exists("job/farewell"), b.exists("role/web")), ([0, 1, 0], false, false));
    as_pod(b, "get configmaps").ok().says("read-by-api");
    as_pod(b, "get secrets").exits(1).says(&b.expand("system:serviceaccount:$ID:web"));
    assert_eq!(sites.writes_during(|| drop(sites.apply())), [""; 0]);
    let status = sites.status();
    assert_eq!((&status["status"], &status["hostingCluster"]), (&json!("Active"), &json!("b")));

    b.patch("configmap/mounted", json!({"data": {"level": "debug"}})).delete("service/web");
    managed.delete("role/web");
    let status = sites
        .fitout("status")
        .ok()
        .says("Degraded")
        .says(&b.expand("Service klusterlet-$ID/web on b: it has been deleted"));
    status.says(&b.expand("Role $ID/web: it has been deleted")).says(".data.level").omits(&token);
    sites.fitout("apply . --cluster $ID").exits(1).says("editor");
    sites.fitout("apply . --cluster $ID --resolve-conflicts Overwrite").ok();
    assert_eq!((b.get("configmap/mounted")["data"]["level"].as_str(), b.exists("service/web")), (Some("info"), true));

    let writes = sites.writes_during(|| drop(sites.fitout("delete web --yes").ok().says("orphan")));
    let at = |end: &str| writes.iter().position(|write| write.ends_with(end)).unwrap();
    assert!(at("/jobs/farewell") < at("/deployments/web"), "{writes:?}");
    let left = |kind| b.list(&format!("{kind}?labelSelector=fitout.dev/managed"));
    assert_eq!(left("configmap").iter().map(name_of).collect::<Vec<_>>(), ["orphan"]);
    assert_eq!(["deployment", "job", "secret", "service", "serviceaccount"].map(|kind| left(kind).len()), [0; 5]);
    assert!(!managed.exists("serviceaccount/web") && !managed.exists("role/web"));
}

#[test]
fn credentials_are_renewed_when_due_edited_or_outlived_by_their_account() {
    let sites = Sites::new(Some("b"));
    let Sites { managed, b, .. } = &sites;
    managed.addon("web", "", &[WEB]);
    sites.apply();
    let (mut tokens, pod) = (vec![text_of(&b.get(LOGIN), "token")], b.list("pod")[0]["metadata"]["uid"].clone());
    let mut renews = |word: &str| {
        assert_eq!(sites.status()["status"], word);
        sites.fitout("plan . --cluster $ID --exit-code").exits(3);
        sites.apply();
        let token = text_of(&b.get(LOGIN), "token");
        assert!(!tokens.contains(&token));
        tokens.push(token);
        // The API server may remember the old account for a moment.
        eventually("the new token works", || as_pod(b, "get configmaps").code == Some(0));
    };
    make_due(b);
    assert!(has_issue(&sites.status(), "CredentialsExpiring"));
    renews("Active");
    b.patch(LOGIN, json!({"data": {"token": null}}));
    renews("Degraded");
    b.delete(LOGIN);
    renews("Degraded");
    managed.delete("serviceaccount/web");
    renews("Degraded");
    assert_eq!((&b.list("pod")[0]["metadata"]["uid"], &sites.status()["revision"]), (&pod, &json!(1)));
}

/// Entry 44 of the pitfalls.
#[test]
fn a_change_of_mode_never_has_two_copies_running() {
    let sites = Sites::new(None);
    let Sites { managed, b, c } = &sites;
    let web = |pod| managed.addon("web", "", &[&deployment("web", "", pod)]);
    web("");
    sites.apply();

    // The new pod is held back, and the run is killed while it waits.
    web(HELD).write("clusters.yaml", &clusters(Some("b")));
    sites.fitout("plan . --cluster $ID").ok().says("it stops before its successor starts");
    let run = Running::of(&mut sites.command("apply . --cluster $ID"));
    eventually("the hosted Deployment exists", || b.exists("deployment/web"));
    assert_eq!((sites.pods()[0], managed.exists("deployment/web")), (0, false));
    drop(run);

    // A pod that will not go holds its successor back.
    eventually("it has a pod", || sites.pods()[1] == 1);
    let pod = format!("pod/{}", name_of(&b.list("pod")[0]));
    b.patch(&pod, json!({"metadata": {"finalizers": ["example.com/hold"]}}));
    web("").write("clusters.yaml", &clusters(Some("c")));
    let run = Running::of(&mut sites.command("apply . --cluster $ID"));
    eventually("the old pod is told to go", || b.get(&pod)["metadata"]["deletionTimestamp"].is_string());
    assert!(!c.exists("deployment/web"));
    b.patch(&pod, json!({"metadata": {"finalizers": null}}));
    run.finish().ok();
    assert_eq!((sites.pods(), b.exists(LOGIN)), ([0, 0, 1], false));

    // The cluster that it has left for good is no longer needed.
    sites.fitout("rollback web 1 --hosting-context b=gone").ok();
    assert_eq!((sites.pods(), c.exists(LOGIN), &sites.status()["hostingCluster"]), ([1, 0, 0], false, &Value::Null));
}

#[test]
fn a_hosted_pod_that_cannot_start_fails_its_add_on_with_the_reason() {
    let sites = Sites::new(Some("b"));
    sites.managed.addon("web", "", &[&deployment("web", "", BROKEN)]);
    let mut run = Running::of(&mut sites.command("apply . --cluster $ID"));
    run.until("ImagePullBackOff");
    sites.fitout("why web").says("ImagePullBackOff").says("/web on b");
}

#[test]
fn a_hosting_cluster_that_is_away_or_another_is_refused_before_any_write() {
    let sites = Sites::new(Some("b"));
    sites.managed.addon("web", "", &[WEB]).addon("local", "hosted: false", &[&config_map("local", "", "")]);
    sites.apply();
    let refusals = || {
        let with = |context: &str, command: &str| sites.fitout(&format!("{command} --hosting-context b={context}"));
        with("gone", "apply . --cluster $ID").exits(1).says("the hosting cluster b cannot be reached").says("`gone`");
        with("at-c", "apply . --cluster $ID").exits(1).says("another cluster than last time");
        with("at-a", "apply . --cluster $ID").exits(1).says("the managed cluster itself");
        sites.managed.write("clusters.yaml", &clusters(None));
        with("gone", "apply . --cluster $ID").exits(1).says("the hosting cluster b cannot be reached");
        with("gone", "delete web --yes").exits(1).says("--preserve");
        let status = with("gone", "status -o json").ok();
        assert!(has_issue(&status.addon("web"), "HostUnreachable") && status.addon("web")["status"] == "Degraded");
        assert_eq!(status.addon("local")["status"], "Active");
    };
    assert_eq!(sites.writes_during(refusals), [""; 0]);
    sites.fitout("delete web --yes --preserve --hosting-context b=gone").ok().says("keeps Fitout's marks");
    assert_eq!((sites.status(), sites.pods()), (Value::Null, [0, 1, 0]));
}

#[test]
fn a_hosted_chart_gets_its_pull_secret_and_keeps_the_password_that_it_looks_up() {
    let sites = Sites::new(Some("b"));
    let Sites { managed, b, .. } = &sites;
    managed
        .create_namespace()
        .kubectl("create secret docker-registry login --docker-username u --docker-password hunter22");
    let config = "spec: {imagePullSecret: {name: login, namespace: $ID}}";
    managed.write(
        "config.yaml",
        &format!("apiVersion: fitout.dev/v1alpha1\nkind: DeploymentConfig\nmetadata: {{name: default}}\n{config}"),
    );
    let password = r#"{{ $old := lookup "v1" "Secret" .Release.Namespace "password" }}
{apiVersion: v1, kind: Secret, metadata: {name: password}, data: {it: {{ dig "data" "it" (randAlphaNum 20 | b64enc) $old | quote }} }}"#;
    let web = deployment("web", "", "v: '{{ .Values.v }}'") + "          envFrom: [{secretRef: {name: password}}]\n";
    let [first, second] = ["values: {v: 1}", "values: {v: 2}"].map(|values| {
        managed.chart("web", values, &[password, &web]);
        sites.apply();
        b.get("secret/password")["data"].take()
    });
    assert!(first.is_object() && first == second);
    assert_eq!(b.get("secret/login")["data"], managed.get("secret/login")["data"]);
    assert_eq!(sites.writes_during(|| drop(sites.apply())), [""; 0]);
}

#[test]
fn a_secret_that_the_add_on_does_not_fill_is_followed_from_either_cluster() {
    let sites = Sites::new(Some("b"));
    let Sites { managed, b, .. } = &sites;
    b.create_namespace().apply("{apiVersion: v1, kind: Secret, metadata: {name: local}, stringData: {it: there}}");
    let mounts =
        "          envFrom: [{secretRef: {name: issued}}, {secretRef: {name: local}}, {secretRef: {name: nowhere}}]\n";
    let empty = "{apiVersion: v1, kind: Secret, metadata: {name: issued}}";
    managed.addon("web", "", &[empty, &(deployment("web", "", HELD) + mounts)]);
    let run = Running::of(&mut sites.command("apply . --cluster $ID"));
    eventually("it has a pod", || sites.pods()[1] == 1);
    let pod = b.list("pod").remove(0);
    let mounted = |index: usize| {
        let name = pod["spec"]["containers"][0]["envFrom"][index]["secretRef"]["name"].as_str().unwrap();
        b.get(&format!("secret/{name}"))["data"]["it"].take()
    };
    assert_eq!((mounted(0), mounted(1)), (Value::Null, json!("dGhlcmU=")));

    // As a controller would, while the pod waits for it. The value is no text.
    managed.patch("secret/issued", json!({"data": {"it": "/w=="}}));
    eventually("the copy follows", || mounted(0) == "/w==");
    b.patch(
        &format!("pod/{}", name_of(&pod)),
        json!({"metadata": {"annotations": {"sandbox.fitout.dev/ready-after": null}}}),
    );
    run.finish().ok().says("nowhere, which does not exist");
    assert_eq!(sites.writes_during(|| drop(sites.apply())), [""; 0]);
    assert_eq!(sites.status()["issues"], json!([]));

    managed.patch("secret/issued", json!({"data": {"it": null}}));
    assert!(has_issue(&sites.status(), "CredentialsExpiring"));
    sites.apply();
    assert_eq!((mounted(0), &sites.status()["issues"]), (Value::Null, &json!([])));
}

#[test]
fn a_helm_release_is_adopted_before_it_is_hosted() {
    let sites = Sites::new(Some("b"));
    let chart = |spec| sites.managed.chart(&sites.managed.expand("$ID-web"), spec, &[&deployment("web", "", "")]);
    Ran::of(&mut chart("adopt: true").program(tool(Tool::Helm), "install $ID-web ./$ID-web -n $ID --create-namespace"))
        .ok();
    sites.fitout("apply . --cluster $ID").exits(2).says("its Helm release would go on running");
    for (spec, pods) in [("adopt: true\nhosted: false", [1, 0, 0]), ("adopt: true", [0, 1, 0])] {
        chart(spec);
        sites.apply();
        assert_eq!(sites.pods(), pods);
    }
}

#[test]
fn a_rehearsal_has_a_sandbox_for_the_host_too() {
    let scene = Scene::offline();
    scene.write("clusters.yaml", &clusters(Some("b"))).addon("web", "", &[WEB]);
    assert_eq!(scene.fitout("apply . --cluster $ID --sandbox -o json").ok().addon("web")["result"], "Installed");
}
