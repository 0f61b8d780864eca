//! What every importer does alike.

use std::fs;

use serde_json::json;

use crate::common::{ACK, KONVOY, OCM, edited, given, line_of};
use crate::support::Ran;

#[test]
fn a_file_of_another_tool_says_what_it_looks_like() {
    for (text, importer, advice) in [
        (KONVOY, "ack", "import konvoy"),
        (ACK, "ocm", "import ack"),
        (OCM, "konvoy", "import ocm"),
        ("releases: [{name: web, chart: ./web}]", "konvoy", "import helmfile"),
        ("releases:\n{{ range .Values.all }}\n- name: {{ . }}\n{{ end }}", "ack", "import helmfile"),
        ("{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease}", "ocm", "import flux"),
        ("{apiVersion: v2, name: web, version: 1.0.0}", "konvoy", "import helm`"),
        ("{apiVersion: fitout.dev/v1alpha1, kind: Addon}", "ack", "fitout check"),
        ("{apiVersion: v1, kind: ConfigMap}", "konvoy", "nothing here looks like Konvoy's records"),
        ("", "ocm", "nothing here looks like"),
    ] {
        given(text).fitout(&format!("import {importer} in.yaml")).exits(2).says("in.yaml").says(advice);
    }
    given("").fitout("import ack ni.yaml").exits(2).says("no such file");
}

#[test]
fn whatever_is_not_taken_is_listed_with_its_place_and_without_its_value() {
    let text = edited(ACK, "  name: adot\n", "  name: adot\n  password: hunter2\n  unset: null\n");
    let text = edited(&text, "{name: logs}", "{name: logs, kind: Role}");
    let scene = given(&(text.clone() + "---\n{apiVersion: v1, kind: Service, metadata: {name: web}}\n---\n[a]\n"));
    let ran = scene
        .write("ocm.yaml", &format!("{OCM}---\na: 1\n---\nb: 2\n"))
        .fitout("import ack in.yaml ocm.yaml ./in.yaml")
        .ok();
    ran.says_at(&line_of(&text, "password"), "`spec.password` is not carried over")
        .says_at(&line_of(&text, "kind: Role"), "`spec.podIdentityAssociations.1.roleRef.from.kind`")
        .says("Service `web` is not imported")
        .says("this document is not imported")
        .says_at("ocm.yaml", "2 documents with no `kind`")
        .says("use `fitout import ocm`")
        .omits("hunter2")
        .omits("unset")
        .omits("finalizers");
}

#[test]
fn out_writes_one_file_a_document_and_overwrites_nothing() {
    let scene = given(ACK);
    let names = || {
        let mut names: Vec<_> =
            fs::read_dir(scene.path().join("out")).unwrap().map(|it| it.unwrap().file_name()).collect();
        names.sort();
        names
    };
    scene.write("out/telemetry.yaml", "mine");
    scene.fitout("import ack in.yaml --out out").exits(2).says("out/telemetry.yaml: the file exists already");
    assert_eq!(names(), ["telemetry.yaml"]);

    fs::remove_file(scene.path().join("out/telemetry.yaml")).unwrap();
    assert_eq!(scene.fitout("import ack in.yaml --out out").ok().stdout, "");
    assert_eq!(names(), ["network.yaml", "prod-eu.cluster.yaml", "telemetry.yaml"]);
    let file = fs::read_to_string(scene.path().join("out/network.yaml")).unwrap();
    let head = "apiVersion: fitout.dev/v1alpha1\nkind: Addon\nmetadata:\n  name: network\n  labels:\n    tier: base\nspec:\n  source:\n";
    assert!(file.starts_with(head), "{file}");
    assert!(scene.fitout("import ack in.yaml").ok().stdout.starts_with(&(file + "---\n")));
}

#[test]
fn a_list_on_standard_input_reads_as_its_items_do() {
    let scene = given(OCM);
    let items: Vec<_> = fitout_core::yaml::read("", OCM.as_bytes()).map(|it| it.unwrap().value).collect();
    scene.write("list.json", &json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string());
    let piped = Ran::of(scene.command("import ocm -").stdin(fs::File::open(scene.path().join("list.json")).unwrap()));
    assert_eq!(piped.ok().stdout, scene.fitout("import ocm in.yaml").ok().stdout);
}

#[test]
fn a_broken_or_encrypted_document_fails_the_whole_import() {
    let ran = given(&format!("{ACK}---\nspec: [\n")).fitout("import ack in.yaml").exits(2).says("in.yaml:");
    assert_eq!(ran.stdout, "");
    given(&format!("{ACK}sops: {{mac: x}}\n")).fitout("import ack in.yaml").exits(2).says("encrypted with SOPS");
}
