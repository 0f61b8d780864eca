use serde_json::json;

use crate::common::repository;
use crate::servers::git;
use crate::support::Scene;
use crate::support::yaml::{config_map, deployment, widget_crd};

/// `id` is `NAMESPACE/NAME`, and `spec` has lines that are not indented.
fn object(kind: &str, id: &str, spec: &str) -> String {
    let group = match kind {
        "HelmRelease" => "helm.toolkit.fluxcd.io/v2",
        "Kustomization" => "kustomize.toolkit.fluxcd.io/v1",
        _ => "source.toolkit.fluxcd.io/v1",
    };
    let (namespace, name) = id.split_once('/').unwrap();
    let spec: String = spec.trim().lines().map(|line| format!("  {line}\n")).collect();
    format!("---\napiVersion: {group}\nkind: {kind}\nmetadata: {{name: {name}, namespace: {namespace}}}\nspec:\n{spec}")
}

fn release(id: &str, more: &str) -> String {
    let source = "{kind: HelmRepository, name: shop, namespace: flux-system}";
    object(
        "HelmRelease",
        id,
        &format!("chart: {{spec: {{chart: app, version: 1.0.0, sourceRef: {source}}}}}\n{}", more.trim()),
    )
}

fn shop(url: &str) -> String {
    object("HelmRepository", "flux-system/shop", &format!("url: {url}"))
}

fn kustomization(name: &str, more: &str) -> String {
    let spec = format!("sourceRef: {{kind: GitRepository, name: flux-system}}\nprune: true\n{}", more.trim());
    object("Kustomization", &format!("flux-system/{name}"), &spec)
}

#[test]
fn a_release_that_flux_made_is_taken_over_with_no_restart_and_then_upgraded() {
    let (scene, server) = (Scene::new(), repository());
    let crd = widget_crd("suspend: {type: boolean}").replace("$ID.example.com", "helm.toolkit.fluxcd.io");
    scene.write(".crd.yaml", &crd.replace("widget", "helmrelease").replace("Widget", "HelmRelease"));
    scene.kubectl("apply -f .crd.yaml");
    let flags = "--version 1.0.0 --create-namespace --set replicas=2,auth.password=correct-horse";
    scene.helm_3(&format!("install web app --repo {} {flags}", server.repository()));
    // What helm-controller and its post-renderers would have added.
    let labels = r#"{"helm.toolkit.fluxcd.io/name": "web", "helm.toolkit.fluxcd.io/namespace": "$ID"}"#;
    let patch = format!(r#"{{"metadata": {{"labels": {labels}}}, "spec": {{"revisionHistoryLimit": 3}}}}"#);
    scene.kubectl(&format!("patch deployment/web --field-manager helm-controller -p '{patch}'"));
    scene.kubectl("create secret generic login --from-literal word=correct-horse");
    let spec = "
values: {replicas: 2, auth: {password: overridden}}
valuesFrom: [{kind: Secret, name: login, valuesKey: word, targetPath: auth.password}]
postRenderers:
  - kustomize:
      patches: [{target: {kind: Deployment}, patch: '- {op: add, path: /spec/revisionHistoryLimit, value: 3}'}]";
    // With a `targetNamespace`, the record is not beside the objects.
    scene.helm_3(&format!("install $ID-far app --repo {} --version 1.0.0", server.repository()));
    scene.kubectl("delete secret -l owner=helm,name=$ID-far");
    let releases = release("$ID/web", spec) + &release("flux-system/far", "targetNamespace: $ID");
    scene.write("flux.yaml", &(shop(&server.repository()) + &releases));
    scene.fresh("import flux flux.yaml --out out").ok().says("-far` is in flux-system").says("with 1 note");
    scene.assert_moves_in(2);
    scene.assert_upgrades("web");
}

#[test]
fn a_clusters_folder_is_followed_through_its_kustomizations() {
    let (scene, server) = (Scene::offline(), repository());
    let origin = format!("url: file://{}\nref: {{branch: main}}", scene.path().display());
    let sync = object("GitRepository", "flux-system/flux-system", &origin)
        + &kustomization("flux-system", "path: ./clusters/prod");
    let own =
        "{apiVersion: v1, kind: Namespace, metadata: {name: flux-system, labels: {app.kubernetes.io/part-of: flux}}}";
    scene.write("clusters/prod/flux-system/sync.yaml", &sync).write("clusters/prod/flux-system/own.yaml", own);
    scene.write("clusters/prod/flux-system/kustomization.yaml", "resources: [sync.yaml, own.yaml]");
    let apps = "
path: ./apps/prod
dependsOn: [{name: infra}]
targetNamespace: shop
patches: [{target: {kind: HelmRelease}, patch: '- {op: add, path: /spec/timeout, value: 7m}'}]
images: [{name: app, newTag: '2'}]
postBuild:
  substitute: {size: '3'}
  substituteFrom: [{kind: ConfigMap, name: site}, {kind: Secret, name: private}]";
    scene.write(
        "clusters/prod/all.yaml",
        &(kustomization("web", apps) + &kustomization("infra", "path: infra\ninterval: 1h")),
    );
    let site = "{apiVersion: v1, kind: ConfigMap, metadata: {name: site, namespace: flux-system}, data: {zone: b}}";
    scene
        .write("infra/site.yaml", site)
        .write("infra/dns.yaml", &(shop(&server.repository()) + &release("dns/dns", "")));
    let values = "valuesFrom: [{kind: ConfigMap, name: extra}]\nvalues:\n  replicas: ${size}\n  zone: ${zone}\n  key: a-${hidden}\n  shell: $${HOME}";
    scene
        .write("apps/base/web.yaml", &release("base/web", values))
        .write("apps/base/kustomization.yaml", "resources: [web.yaml]");
    scene.write(
        "apps/prod/more.yaml",
        &[config_map("extra", "", "values.yaml: ''"), deployment("worker", "", "")].join("---\n"),
    );
    scene.write("apps/prod/kustomization.yaml", "resources: [../base, more.yaml]");
    for arguments in [&["init"][..], &["add", "."], &["commit", "--message=first"]] {
        git(scene.path(), arguments);
    }

    let ran = scene.fresh("import flux clusters/prod -o json").ok();
    let mut names = ran.names();
    names.sort();
    assert_eq!(names, ["dns", "infra", "web", "web-config", "web-config-images"]);
    let web = ran.spec("web");
    assert_eq!([&web["namespace"], &web["timeout"]], ["shop", "7m"]);
    assert_eq!(web["values"], json!({"replicas": 3, "zone": "b", "shell": "${HOME}"}));
    assert_eq!(web["requires"], json!([{"name": "dns"}, {"name": "infra"}, {"name": "web-config"}]));
    assert_eq!(ran.spec("infra")["source"]["manifests"], json!({"path": "infra"}));
    ran.says("apps/base/web.yaml: secret values of the release `web` are not written: `key`")
        .says("Kustomization `flux-system` holds only Flux's objects")
        .says("intervals are not carried over")
        .omits("is not imported");

    scene.fresh("import flux clusters/prod --out .out").ok();
    scene.fresh("render .out").ok().says("image: app:2").says("replicas: 3").says("name: site").omits("HelmRelease");
}

#[test]
fn a_helm_releases_fields_and_sources_are_carried_over_or_named() {
    let long = "a-release-whose-name-is-longer-than-what-helm-allows-for-one";
    let full = "
targetNamespace: edge
timeout: 10m
dependsOn: [{name: oci}, {name: elsewhere, namespace: other}]
upgrade: {remediation: {retries: 3}}
driftDetection: {mode: enabled, ignore: [{paths: [/spec/replicas, /data/a.b~1c], target: {kind: Deployment}}]}
valuesFrom: [{kind: ConfigMap, name: common, optional: true}]
values: {text: '${vars.x}'}
commonMetadata: {labels: {team: edge}}
serviceAccountName: tenant";
    let by_chart =
        |kind, name| format!("chart: {{spec: {{chart: ./charts/a, sourceRef: {{kind: {kind}, name: {name}}}}}}}");
    let files = [
        shop("https://127.0.0.1:1/shop"),
        release("apps/full", full),
        release(&format!("apps/{long}"), ""),
        object("OCIRepository", "apps/oci", "url: oci://127.0.0.1:1/charts/a\ninsecure: true\nref: {semver: 1.x}"),
        object("HelmRelease", "apps/oci", "chartRef: {kind: OCIRepository, name: oci}")
            + "status: {history: [{chartVersion: 1.4.0+0123abcd}]}\n",
        object(
            "GitRepository",
            "apps/git",
            "url: ssh://git@127.0.0.1:1/a\nref: {tag: v1}\nsecretRef: {name: deploy-key}",
        ),
        object("HelmRelease", "apps/git", &by_chart("GitRepository", "git")),
        object("HelmRelease", "apps/lost", &by_chart("HelmRepository", "absent")),
        object(
            "Kustomization",
            "apps/remote",
            "sourceRef: {kind: GitRepository, name: git}\npath: ./deploy\nforce: true",
        ),
        release("apps/live", "values: {auth: {password: correct-horse}}")
            .replace("{name: live,", "{uid: a1, name: live,"),
    ];
    let scene = Scene::offline();
    let ran = scene.write("flux.yaml", &files.concat()).fresh("import flux . -o json").ok().omits("correct-horse");
    let expected = json!({
        "source": {"chart": {"repo": "https://127.0.0.1:1/shop", "name": "app", "version": "1.0.0"}},
        "name": "edge-full", "namespace": "edge", "adopt": true, "timeout": "10m", "onFailure": "Rollback",
        "requires": [{"name": "elsewhere", "optional": true}, {"name": "oci"}],
        "resolveConflicts": {"onCreate": "None", "onUpdate": "Overwrite"},
        "ignoreFields": [{"kind": "Deployment", "paths": [".spec.replicas", ".data[\"a.b/c\"]"]}],
        "valuesFrom": [{"kind": "ConfigMap", "name": "common", "namespace": "apps", "optional": true}],
        "values": {"text": "$${vars.x}"},
        "patches": [{"target": {"name": ".*"}, "patch": {"metadata": {"labels": {"team": "edge"}}}}],
    });
    assert_eq!(ran.spec("full"), expected);
    assert_eq!(ran.spec(long)["name"], format!("{}-{}", &long[..40], &crate::servers::sha256(long)[..12]));
    let chart = json!({"repo": "oci+http://127.0.0.1:1/charts", "name": "a", "version": "1.4.0"});
    assert_eq!(ran.spec("oci")["source"]["chart"], chart);
    let git = json!({"url": "ssh://git@127.0.0.1:1/a", "ref": "v1"});
    assert_eq!(
        ran.spec("git")["source"],
        json!({"git": git, "chart": {"path": "charts/a"}, "secretRef": {"name": "deploy-key"}})
    );
    let remote = ran.spec("remote");
    assert_eq!([&remote["source"]["kustomize"]["path"], &remote["onImmutableChange"]], ["deploy", "Replace"]);
    assert_eq!(ran.spec("lost")["enabled"], false);
    ran.says("flux.yaml:21:3: `spec.serviceAccountName` is not carried over")
        .says("names the HelmRelease other/elsewhere, which is not among the files")
        .says("Helm's record of `edge-full` is in apps")
        .says("the HelmRepository apps/absent is not among the files, so the add-on `lost` is disabled")
        .says("the folder of Kustomization `remote` was not looked into");
}

#[test]
fn bad_input_is_refused_with_its_place() {
    let refused = |text: &str| Scene::offline().write("in/a.yaml", text).fresh("import flux in").exits(2);
    let shop = shop("https://127.0.0.1:1/shop");
    refused("releases: [{name: a, chart: b/c}]").says("looks like a Helmfile").says("fitout import helmfile");
    refused(&config_map("a", "", "")).says("nothing here looks like Flux's objects");
    refused(&shop).says("no HelmRelease or Kustomization");
    refused(&(release("a/b", "") + "---\nkey: [")).says("in/a.yaml:");
    refused(&object("HelmRelease", "a/b", "interval: 1h")).says("in/a.yaml:2:1: the document has no `spec.chart.spec`");
    refused(&(release("a/b", "dependsOn: c") + &shop)).says("in/a.yaml:7:3: `spec.dependsOn` must be a list");
    refused(&(release("a/b", "timeout: soon") + &shop)).says("in/a.yaml:7:3: as the Addon `b`");
    refused(&(release("a/b", "") + &release("a/b", "timeout: 1m"))).says("is defined again").says("one cluster");
    let scene = Scene::offline();
    scene.write("in/kustomization.yaml", "resources: [absent.yaml]");
    scene.fresh("import flux in").exits(2).says("in: kustomize failed").says("absent.yaml");
}

#[test]
fn an_objects_own_marks_are_carried_over_or_named() {
    let mark = |name, mark| config_map(name, &format!("kustomize.toolkit.fluxcd.io/{mark}"), "");
    let objects = [
        mark("annotated", "prune: disabled"),
        mark("labelled", "prune: Disabled").replace("annotations", "labels"),
        mark("once", "ssa: IfNotPresent"),
        mark("never", "ssa: Ignore"),
        mark("paused", "reconcile: disabled"),
    ];
    let checks =
        "path: raw\nhealthChecks: [{kind: ConfigMap, name: once}, {kind: Deployment, name: far, namespace: b}]";
    let scene = Scene::offline();
    scene.write("raw/all.yaml", &objects.join("---\n")).write("cluster/all.yaml", &kustomization("raw", checks));
    let ran = scene.fresh("import flux cluster --out out").ok().omits("healthChecks.0");
    ran.says("raw/all.yaml: `kustomize.toolkit.fluxcd.io/ssa: IfNotPresent` on the ConfigMap `once`")
        .says("ssa: Ignore` on the ConfigMap `never`")
        .says("reconcile: disabled` on the ConfigMap `paused`")
        .says("`spec.healthChecks.1` is not carried over: the Deployment `far`");
    assert_eq!(scene.fresh("render out").ok().stdout.matches("helm.sh/resource-policy: keep").count(), 2);
}

#[test]
fn a_kustomization_of_releases_alone_loses_nothing_silently() {
    let apps = "
path: apps
serviceAccountName: tenant
deletionPolicy: Orphan
commonMetadata: {labels: {team: a}}
postBuild: {substitute: {zone: b}, substituteFrom: [{kind: Secret, name: private}]}";
    let far = kustomization("far", "path: far\nkubeConfig: {secretRef: {name: other}}").replace("true", "false");
    let values = "upgrade: {force: true}\nvalues: {notes: {'${domain}/x': a}, zones: {'${zone}': a}, '${top}': a}";
    let scene = Scene::offline();
    scene.write("cluster/all.yaml", &(kustomization("apps", apps) + &far + &shop("https://127.0.0.1:1/shop")));
    scene.write("apps/web.yaml", &release("a/web", values)).write("far/db.yaml", &release("a/db", ""));
    let ran = scene.fresh("import flux cluster -o json").ok();
    assert_eq!([&ran.spec("db")["enabled"], &ran.spec("web")["enabled"]], [&json!(false), &json!(null)]);
    assert_eq!(ran.spec("web")["values"], json!({"zones": {"b": "a"}}));
    let lost = ["serviceAccountName", "deletionPolicy", "commonMetadata", "prune", "upgrade.force"];
    lost.iter()
        .fold(ran, |ran, key| ran.says(&format!("`spec.{key}` is not carried over")))
        .says("Kustomization flux-system/far names another cluster, so the add-on `db` is disabled")
        .says("are not written: `notes`")
        .says("the key `${top}` of its values")
        .omits("outside its values");
}

#[test]
fn a_live_objects_credentials_are_not_written() {
    let spec = r#"
values:
  DB_PASS: LIVE1
  smtp: {pwd: LIVE2}
  authKey: LIVE3
  secrets: {DB: LIVE4}
  secret: {name: own, stringData: {k: LIVE5}}
  args: [--password=LIVE6]
  command: [run, --token, LIVE7]
  config: "user: a\npassword: LIVE8\n"
  passwordSecret: name-only
  bypass: all
  flags: ['--password=$(WORD)', --token-file=/token]
postRenderers:
  - kustomize:
      patches:
        - {target: {kind: Pod}, patch: '- {op: add, path: /env/-, value: {name: DB_PASSWORD, value: LIVE9}}'}
        - {target: {kind: Secret}, patch: '- {op: add, path: /data/a, value: LIVE10}'}
        - {target: {kind: Pod}, patch: '- {op: add, path: /spec/priority, value: 3}'}"#;
    let live = release("a/web", spec).replace("{name: web,", "{uid: a1, name: web,");
    let scene = Scene::offline();
    scene.write("live.yaml", &(shop("https://127.0.0.1:1/shop") + &live));
    let ran = scene.fresh("import flux live.yaml -o json").ok().omits("LIVE");
    let flags = ["--password=$(WORD)", "--token-file=/token"];
    let kept = json!({"secret": {"name": "own"}, "passwordSecret": "name-only", "bypass": "all", "flags": flags});
    assert_eq!(ran.spec("web")["values"], kept);
    assert_eq!(ran.spec("web")["patches"].as_array().unwrap().len(), 1);
    ran.says("`spec.postRenderers.0.kustomize.patches.0` holds a secret");
}

#[test]
fn names_of_secrets_and_placeholders_are_written() {
    let values = json!({
        "envFromSecret": "env",
        "alertmanager": {"configSecret": "config"},
        "annotations": {"nginx.ingress.kubernetes.io/auth-secret": "login"},
        "privateKey": {"algorithm": "ECDSA", "size": 256, "rotationPolicy": "Always"},
        "secrets": {"provider": "vault"},
        "oauth": {"client_secret": "$__env{CLIENT}"},
        "oidc": "name: okta\nclientSecret: $oidc.okta.clientSecret\n",
        "sources": [{"password": "${WORD}"}],
    });
    let live = release("a/web", &format!("values: {values}")).replace("{name: web,", "{uid: a1, name: web,");
    let scene = Scene::offline();
    scene.write("live.yaml", &(shop("https://127.0.0.1:1/shop") + &live));
    assert_eq!(scene.fresh("import flux live.yaml -o json").ok().omits("postBuild").spec("web")["values"], values);
}

#[test]
fn a_variable_that_nothing_replaces_is_named() {
    let scene = Scene::offline();
    scene.write("apps.yaml", &(shop("https://127.0.0.1:1/shop") + &release("a/web", "values: {host: 'a.${domain}'}")));
    scene.fresh("import flux apps.yaml").ok().says("`web` has `${domain}`, and no Kustomization here replaces it");
}
