use serde_json::json;

use crate::common::{TEMPLATES, repository};
use crate::support::Scene;
use crate::support::yaml::config_map;

#[test]
fn what_helm_3_installed_is_imported_and_applied_with_no_restart_and_then_upgraded() {
    let (scene, server) = (Scene::new(), repository());
    scene.local_chart("charts/store", TEMPLATES);
    scene.write("web.yaml", "{replicas: 2, greeting: '${vars.name} and $${cluster.name}', answer: 'no', unset: null}");
    let install = format!("install web app --repo {} --version 1.0.0 --create-namespace", server.repository());
    scene.helm_3(&format!("{install} -f web.yaml --set auth.password=correct-horse,account=123456789012"));
    scene.helm_3("install db.main charts/store --labels tier=data");
    scene.helm_3("upgrade db.main charts/store --set zone=b");

    let import = format!("import helm -n $ID --repo app={} --repo charts", server.repository());
    let writes = scene.writes_during(|| {
        let ran = scene.fresh(&format!("{import} -o json")).ok().omits("correct-horse");
        let reference = json!({"kind": "Secret", "name": "web", "key": "password", "targetPath": "auth.password"});
        assert_eq!(ran.spec("web")["valuesFrom"], json!([reference]));
        assert_eq!(ran.item("db-main")["metadata"]["labels"], json!({"tier": "data"}));
        let source = json!({"chart": {"path": "charts/store"}});
        let expected =
            json!({"source": source, "name": "db.main", "namespace": scene.id, "adopt": true, "values": {"zone": "b"}});
        assert_eq!(ran.spec("db-main"), expected);
    });
    assert_eq!(writes, [""; 0]);

    scene.fresh(&format!("{import} --out out")).ok().says("`auth.password` is read back from the release's own Secret");
    scene.assert_moves_in(2);
    scene.assert_upgrades("web");
    scene.fresh(&import).exits(2).says("has no Helm release");
}

#[test]
fn secret_values_that_no_key_holds_are_copied_on_request_and_never_written() {
    let scene = Scene::new();
    scene.local_chart("charts/web", TEMPLATES).write(
        "values.yaml",
        "
auth: {password: correct-horse, existingSecret: mine, user: app}
webhook: https://hooks.example.com/T0/battery-staple
env: [{name: MODE, value: fast}, {name: API_TOKEN, value: tr0ub4dor}]
database: postgres://app:hunter2@db/app",
    );
    scene.helm_3("install web charts/web --create-namespace -f values.yaml");
    let import = |flags: &str| {
        let ran = scene.fresh(&format!("import helm web -n $ID --repo web=charts/web {flags}"));
        ["correct-horse", "battery-staple", "tr0ub4dor", "hunter2"].iter().fold(ran, |ran, secret| ran.omits(secret))
    };
    let ran = import("-o json").ok().says("are not written: `database`, `env`, `webhook`").says("--create-secrets");
    assert_eq!(ran.spec("web")["values"], json!({"auth": {"existingSecret": "mine", "user": "app"}}));
    assert!(!scene.exists("secret/web-imported-values"));

    scene.kubectl("create secret generic web-imported-values --from-literal mine=stays");
    import("--create-secrets --out out").exits(2).says("exists, with other values");
    scene.kubectl("delete secret web-imported-values");
    import("--create-secrets").ok().says("web-imported-values holds `auth.password`, `database`, `env`, `webhook`");
    import("--create-secrets --out out").ok();
    scene.assert_moves_in(1);
}

#[test]
fn the_catalog_supplies_a_repository_and_a_missing_one_is_named() {
    let scene = Scene::new();
    for chart in ["traefik", "homemade", "gone"] {
        scene.local_chart(chart, &config_map(chart, "", ""));
        scene.helm_3(&format!("install {chart} ./{chart} --create-namespace --set size=1"));
    }
    scene.helm_3("uninstall gone --keep-history");
    scene.kubectl("create secret generic torn --type helm.sh/release.v1 --from-literal release=torn");
    scene.kubectl("label secret torn owner=helm name=torn status=deployed version=1");
    scene.kubectl("label secret sh.helm.release.v1.traefik.v1 status=pending-upgrade --overwrite");

    let ran = scene.fresh("import helm -n $ID -o json").ok();
    assert_eq!(ran.names(), ["homemade", "traefik"]);
    let chart = json!({"repo": "https://traefik.github.io/charts", "name": "traefik", "version": "1.0.0"});
    assert_eq!(ran.spec("traefik")["source"], json!({"chart": chart}));
    assert_eq!(
        [&ran.spec("homemade")["enabled"], &ran.spec("homemade")["values"]],
        [&json!(false), &json!({"size": 1})]
    );
    ran.says("/homemade: the repository of the chart `homemade` is not known")
        .says("--repo homemade=URL")
        .says("/traefik: the chart `traefik` is taken to be from https://traefik.github.io/charts")
        .says("/traefik: it is pending-upgrade")
        .says("/gone: it is uninstalled")
        .says("/torn: its record cannot be read");

    let ran = scene.fresh("import helm homemade -n $ID --repo https://me:hunter2@127.0.0.1:1/charts -o json").ok();
    assert_eq!(ran.spec("homemade")["source"]["chart"]["repo"], "https://127.0.0.1:1/charts");
    ran.omits("hunter2").says("the login in the URL");
    scene.fresh("import helm -n $ID nothing").exits(2).says("has no Helm release `nothing`");
    scene.fresh("import helm ./traefik").exits(2).says("reads a cluster");
    scene.fresh("import helm --repo a=s3://bucket").exits(2).says("write it like");
    scene.fresh("import helm --repo a=nowhere").exits(2).says("nowhere: there is no such file or folder");
}

#[test]
fn a_large_number_in_a_secret_keeps_its_digits() {
    let scene = Scene::new();
    let secret =
        "apiVersion: v1\nkind: Secret\nmetadata: {name: web}\ndata:\n  pin: {{ toString .Values.pin | b64enc }}";
    scene.local_chart("web", secret).helm_3("install web ./web --create-namespace --set pin=12345678");
    // A chart's own folder needs no name.
    scene.fresh("import helm -n $ID --repo ./web --create-secrets --out out").ok().says("holds `pin`");
    assert!(!scene.read("out/web.yaml").contains("12345678"));
    let plan = scene.fresh("plan out -o json").ok().json();
    assert_eq!(plan["addons"][0]["steps"][0]["changes"], json!([]), "{plan:#}");
}
