use std::fs;

use fitout_sandbox::Tool;

use crate::rendered;
use crate::support::yaml::config_map;
use crate::support::{Ran, Scene, tool};

/// The bytes of this key spell "fitout test key, guards nothing!".
const KEY: &str = "AGE-SECRET-KEY-1VE5HGMM4WSS8GETNWSSXKETE9SSXWATPWFJ8XGRWDA6XS6TWVUSSDNZKAK";
const RECIPIENT: &str = "age16punt7w86uy95lz3493g42rpdesmqufusy7v67yhgqa9czlzzfmqlynchd";
const SECRET: &str = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {password: correct-horse}\n";

fn encrypt(scene: &Scene, file: &str, options: &str, text: &str) {
    scene.write(file, text);
    Ran::of(&mut scene.program(tool(Tool::Sops), &format!("encrypt --age {RECIPIENT} {options} -i {file}"))).ok();
}

fn with_key(scene: &Scene, arguments: &str) -> Ran {
    Ran::of(scene.command(arguments).env("SOPS_AGE_KEY", KEY))
}

#[test]
fn render_masks_decrypted_values_wherever_they_land() {
    let scene = Scene::offline();
    let values = "{password: correct-horse, pin: 12345678, answer: 'no', host_unencrypted: db.example.com}";
    encrypt(&scene, "secrets.yaml", "", values);
    let template = "apiVersion: v1
kind: ConfigMap
metadata: {name: out}
data:
  url: 'pg://{{ .Values.password }}@{{ .Values.host_unencrypted }}'
  pin: '{{ .Values.pin }}'
  answer: {{ toJson .Values.answer }}
---
{apiVersion: v1, kind: Secret, metadata: {name: derived}, data: {hash: {{ sha1sum .Values.password }} } }";
    scene.chart("web", "valuesFiles: [secrets.yaml]", &[template]);

    with_key(&scene, "render .").ok().omits("correct-horse").omits("2345678");
    let ran = with_key(&scene, "render . -o json").ok();
    assert_eq!(rendered(&ran, "out")["data"]["url"], "pg://(hidden)@db.example.com");
    assert_eq!(rendered(&ran, "derived")["data"]["hash"], "(hidden)");
    let shown = rendered(&with_key(&scene, "render . -o json --show-secrets").ok(), "out");
    assert_eq!(shown["data"]["url"], "pg://correct-horse@db.example.com");
    assert_eq!(shown["data"]["answer"], "no");
}

#[test]
fn manifests_patches_and_kustomized_objects_are_decrypted_too() {
    let scene = Scene::offline();
    scene.addon("plain", "patches: [{path: patch.json}]", &[]);
    encrypt(&scene, "plain/objects.yaml", "", &format!("{SECRET}---\n{}", config_map("c", "", "a: b")));
    encrypt(
        &scene,
        "patch.json",
        "",
        r#"{"kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"a": "battery-staple"}}"#,
    );
    scene.document("overlay", "kustomize: {path: overlay}", "");
    scene.write("overlay/kustomization.yaml", "{resources: [secret.yaml], namePrefix: prod-}");
    encrypt(&scene, "overlay/secret.yaml", "--encrypted-regex ^stringData$", SECRET);

    let ran = with_key(&scene, "render . -o json --show-secrets").ok().omits("ENC[").omits("sops");
    assert_eq!(rendered(&ran, "c")["data"]["a"], "battery-staple");
    for name in ["login", "prod-login"] {
        assert_eq!(rendered(&ran, name)["data"]["password"], "Y29ycmVjdC1ob3JzZQ==");
    }
    with_key(&scene, "render .").ok().says("name: login").omits("battery-staple").omits("Y29ycmVjdC1ob3JzZQ");
}

#[test]
fn a_missing_key_and_an_edited_file_are_told_apart() {
    let scene = Scene::offline();
    encrypt(&scene, "secrets.yaml", "", "{password: correct-horse, host_unencrypted: a}");
    scene.chart("web", "valuesFiles: [secrets.yaml]", &["{{ fail .Values.password }}"]);
    scene.fitout("check .").exits(1).says("secrets.yaml").says("SOPS_AGE_KEY_FILE");
    with_key(&scene, "check . -o json").exits(2).says("(hidden)").omits("correct-horse");

    let edited =
        fs::read_to_string(scene.path().join("secrets.yaml")).unwrap().replace("unencrypted: a", "unencrypted: b");
    scene.write("secrets.yaml", &edited);
    with_key(&scene, "check .").exits(2).says("MAC mismatch").says("sops edit");
}

#[test]
fn an_unchanged_addon_is_applied_again_without_the_key() {
    let scene = Scene::new();
    encrypt(&scene, "secrets.yaml", "", "password: correct-horse");
    scene.chart("web", "valuesFiles: [secrets.yaml]", &[&config_map("out", "", "a: {{ .Values.password }} ")]);
    with_key(&scene, "apply .").ok().omits("correct-horse");
    assert_eq!(scene.get("configmap/out")["data"]["a"], "correct-horse");
    assert_eq!(scene.writes_during(|| drop(scene.fitout("apply .").ok())), [""; 0]);

    // The record alone says what to mask in the conflict.
    scene.kubectl(r#"patch configmap out -p '{"data": {"a": "by-hand"}}'"#);
    scene.fitout("apply .").exits(1).says("by-hand").omits("correct-horse");
}

#[test]
fn a_plan_shows_neither_the_old_secret_nor_the_new() {
    let scene = Scene::new();
    encrypt(&scene, "secrets.yaml", "", "password: correct-horse");
    scene.chart("web", "valuesFiles: [secrets.yaml]", &[&config_map("out", "", "url: 'pg://{{ .Values.password }}'")]);
    with_key(&scene, "plan . -o json").ok().omits("correct-horse");
    with_key(&scene, "apply .").ok();
    encrypt(&scene, "secrets.yaml", "", "password: battery-staple");
    for format in ["", "-o json", "-o markdown"] {
        with_key(&scene, &format!("plan . {format}")).ok().says("pg://(hidden)").omits("-horse").omits("-staple");
    }
}
