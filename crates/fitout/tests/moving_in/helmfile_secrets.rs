use serde_json::json;

use crate::common::KEY;
use crate::support::yaml::config_map;
use crate::support::{Ran, Scene};

#[test]
fn a_releases_sops_file_is_named_and_still_overrides_its_values() {
    let scene = Scene::offline();
    scene.local_chart(
        "c",
        &config_map("c", "", "login: '{{ .Values.db.user }}:{{ .Values.db.word }}@{{ .Values.db.host }}'"),
    );
    scene.encrypt("secrets.yaml", "db: {word: correct-horse, host: hidden-host}").write(
        "helmfile.yaml",
        "
releases:
  - {name: web, namespace: n, chart: ./c, secrets: [secrets.yaml], values: [{db: {user: app, word: unset}}],
     set: [{name: db.host, value: db}]}",
    );
    let with_key = |arguments| Ran::of(scene.command(arguments).env("SOPS_AGE_KEY", KEY)).ok();
    let ran = with_key("import helmfile . -o json").omits("correct-horse").says("with 0 notes");
    assert_eq!(ran.spec("web")["valuesFiles"], json!(["secrets.yaml"]));
    with_key("import helmfile . --out out");
    with_key("render out --show-secrets").says("app:correct-horse@db");
}

#[test]
fn whatever_is_made_from_a_secret_is_left_out_and_named() {
    let scene = Scene::offline();
    scene.local_chart("c", &config_map("c", "", "")).write("vault.txt", "battery-staple");
    scene.encrypt("sealed.yaml", "{word: correct-horse, pin: 4711, flag: true, host_unencrypted: db}");
    scene.write(
        "env.yaml.gotmpl",
        "fetched: {{ fetchSecretValue \"ref+file://vault.txt\" }}\nlink: ref+file://vault.txt",
    );
    scene.write("plain.yaml", "{size: 1, fromPlainFile: 'ref+file://vault.txt'}").write(
        "values.yaml.gotmpl",
        r#"
host: {{ .Values.host_unencrypted }}
password: written-in-git
encoded: {{ .Values.word | b64enc }}
nested: {pin: {{ .Values.pin }}, kept: 1}
list: [a, 'pg://{{ .Values.word }}']
fetched: {{ .Values.fetched | sha256sum }}
direct: {{ "ref+file://vault.txt" | fetchSecretValue | b64enc }}
linked: {{ .Values.link }}
login: {{ requiredEnv "CI_TOKEN" }}
apiKey: {{ exec "cat" (list "vault.txt") }}
"#,
    );
    scene.write(
        "helmfile.yaml.gotmpl",
        "
environments:
  default: {values: [env.yaml.gotmpl], secrets: [sealed.yaml]}
---
releases:
  - name: web
    namespace: n
    chart: ./c
    values: [plain.yaml, values.yaml.gotmpl]
    set: [{name: inSet, value: {{ .Values.word }} }]
    strategicMergePatches: [{kind: ConfigMap, metadata: {name: c}, data: {a: {{ .Values.word }} } }]
  - {name: maybe, namespace: n, chart: ./c, installed: {{ .Values.flag }} }
",
    );
    let mut import = scene.command("import helmfile . -o json");
    let ran = Ran::of(import.env("SOPS_AGE_KEY", KEY).env("CI_TOKEN", "tr0ub4dor")).ok();
    let expected = json!({
        "source": {"chart": {"path": "c"}}, "namespace": "n", "adopt": true,
        "valuesFrom": [{"kind": "Secret", "name": "web-imported-values"}],
        "values": {"size": 1, "host": "db", "password": "written-in-git", "nested": {"kept": 1}},
    });
    assert_eq!(ran.spec("web"), expected);
    let ran =
        ["correct-horse", "battery-staple", "tr0ub4dor", "4711"].iter().fold(ran, |ran, secret| ran.omits(secret));
    ran.says(
        "`apiKey`, `direct`, `encoded`, `fetched`, `fromPlainFile`, `inSet`, `linked`, `list`, `login`, `nested.pin`",
    )
    .says("release `web`: patch 1 holds a secret")
    .says("release `maybe`: more than its values depends on a secret");
}

#[test]
fn what_is_made_from_a_variable_is_left_out_and_a_command_is_named() {
    let scene = Scene::offline();
    scene.local_chart("c", &config_map("c", "", "")).write("word.txt", "rod").write(
        "helmfile.yaml.gotmpl",
        r#"releases:
  - name: web
    namespace: prod
    chart: ./c
    values:
      - encoded: {{ env "DB_PASSWORD" | b64enc }}
        short: {{ env "PW2" }}
        password: {{ env "WORD" }}
        token: {{ readFile "word.txt" }}
        zone: {{ env "ZONE" }}
        printed: {{ exec "cat" (list "word.txt") }}
"#,
    );
    let variables = [("DB_PASSWORD", "correct-horse"), ("PW2", "prod"), ("WORD", "prod"), ("ZONE", "b")];
    let ran = Ran::of(scene.command("import helmfile . -o json").envs(variables)).ok();
    assert_eq!(ran.spec("web")["values"], json!({"zone": "b", "printed": "rod"}));
    ran.says("`encoded`, `password`, `short`, `token`").says("helmfile.yaml.gotmpl:11: what `exec` printed");
}
