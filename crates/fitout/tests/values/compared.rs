//! Fitout's readers against the programs that they imitate. Inputs are seeded, so a failure repeats.

use std::collections::BTreeMap;

use fitout_core::version::{Range, Version};
use fitout_core::{manifest, patch, yaml};
use fitout_sandbox::Tool;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::support::{Ran, Scene, tool};

struct Random(StdRng);

impl Random {
    fn new(seed: u64) -> Self {
        Self(StdRng::seed_from_u64(seed))
    }

    /// One of the options, which `¦` separates.
    fn pick(&mut self, options: &'static str) -> &'static str {
        options.split('¦').collect::<Vec<_>>().choose(&mut self.0).unwrap()
    }

    fn repeat(&mut self, most: usize, separator: &str, mut one: impl FnMut(&mut Self) -> String) -> String {
        (0..self.0.random_range(1..=most)).map(|_| one(self)).collect::<Vec<_>>().join(separator)
    }

    fn scalar(&mut self) -> String {
        let pieces = "0¦0¦1¦7¦9¦12¦0x¦0o¦0b¦e¦E3¦f¦_¦.¦+¦-1¦1:3¦y¦No¦ON¦off¦tRUE¦null¦~¦.inf¦.NaN¦=¦2001-01-01¦é";
        self.repeat(3, "", |random| random.pick(pieces).to_owned())
    }

    /// The value of a top-level key, with each `@` replaced by a scalar.
    fn yaml(&mut self) -> String {
        let shapes = "@¦@¦@¦@¦{@: a}¦[@, '@']¦\"@\\t\\u00e9\\\n  @\"¦@ # note¦@\n  @\n\n  @¦!!str @¦\n- @\n-\n- - @¦\
                      |\n  @\n\n    @\n¦|+\n  @\n\n¦>-\n  @\n  @\n\n   @¦\n  a: &x @\n  b: *x\n  c: 1\n  c: @¦\
                      \n  a: &x {k: @, l: @}\n  b: {k: 1, <<: *x, l: @}¦\n  ? @\n  : @¦'@¦[@¦*missing¦@: @";
        let shape = self.pick(shapes);
        shape.chars().map(|c| if c == '@' { self.scalar() } else { c.to_string() }).collect()
    }

    fn version(&mut self, numbers: &'static str) -> String {
        let (prefix, core) = (self.pick("¦¦¦v"), self.repeat(3, ".", |random| random.pick(numbers).to_owned()));
        format!("{prefix}{core}{}", self.pick("¦¦¦¦¦¦-0¦-rc.1¦-rc.10¦-a¦+k3s1"))
    }

    fn range(&mut self) -> String {
        let bound = |random: &mut Self| random.version("0¦0¦1¦1¦2¦2¦x¦*");
        let comparison = |random: &mut Self| random.pick("¦=¦!=¦>¦>=¦=>¦<¦<=¦~¦~>¦^¦>= ").to_owned() + &bound(random);
        self.repeat(2, " || ", |random| match random.pick(" ¦ ¦, ¦, ¦ - ") {
            " - " => format!("{} - {}", bound(random), bound(random)),
            separator => random.repeat(2, separator, comparison),
        })
    }
}

fn kubectl_patch(scene: &Scene, arguments: &str) -> Vec<Value> {
    let ran = Ran::of(&mut scene.program(tool(Tool::Kubectl), &format!("patch --local -o json {arguments}")));
    serde_json::Deserializer::from_str(&ran.stdout).into_iter().map(Result::unwrap).collect()
}

/// What a template that prints JSON gives, or Helm's error.
fn helm(scene: &Scene, template: &str, values: &Value) -> Result<Value, String> {
    scene.chart("probe", "", &[&format!("result: {template}")]).write("values.json", &values.to_string());
    let ran = Ran::of(&mut scene.program(tool(Tool::Helm), "template probe ./probe --values values.json"));
    let document = yaml::read("helm", ran.stdout.as_bytes()).next().ok_or(ran.stderr)?;
    Ok(document.unwrap().value["result"].take())
}

#[test]
fn yaml_is_read_or_refused_as_kubectl_does() {
    let (scene, mut random) = (Scene::offline(), Random::new(1));
    let cases: Vec<_> = (0..1500)
        .map(|case| format!("apiVersion: a.b/v1\nkind: A\nmetadata: {{name: c{case}}}\nspec: {}\n", random.yaml()))
        .collect();
    // One file each, since kubectl goes on to the next file after an error.
    for (case, text) in cases.iter().enumerate() {
        scene.write(&format!("cases/{case}.yaml"), text);
    }
    let theirs: BTreeMap<_, _> = (kubectl_patch(&scene, "--type json -p [] -f cases").into_iter())
        .map(|object| (object["metadata"]["name"].as_str().unwrap().to_owned(), object))
        .collect();
    assert!((1000..1400).contains(&theirs.len()), "kubectl read {} files", theirs.len());
    let differences = cases.iter().enumerate().filter_map(|(case, text)| {
        let ours = manifest::read("f", text.as_bytes()).ok().map(|objects| objects[0].0.body()["spec"].take());
        let theirs = theirs.get(&format!("c{case}")).map(|object| object["spec"].clone());
        (ours != theirs)
            .then(|| format!("{:?}: {ours:?}, but kubectl {theirs:?}", text.split_once("spec: ").unwrap().1))
    });
    let differences: Vec<_> = differences.collect();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn helm_reads_back_the_values_that_it_is_sent() {
    let (scene, mut random) = (Scene::offline(), Random::new(2));
    let values: Value = (0..2000).map(|_| (random.scalar(), json!([random.scalar(), random.yaml()]))).collect();
    scene.chart("probe", "", &["result: {{ toJson .Values }}"]).write("values.yaml", &yaml::to_string(&values));
    let ran = Ran::of(&mut scene.program(tool(Tool::Helm), "template probe ./probe --values values.yaml")).ok();
    let (_, json) = ran.stdout.split_once("result: ").unwrap();
    assert_eq!(serde_json::from_str::<Value>(json).unwrap(), values);
}

#[test]
fn ranges_match_what_helms_do() {
    let (scene, mut random) = (Scene::offline(), Random::new(3));
    let ranges: Vec<_> = (0..400).map(|_| random.range()).collect();
    let versions: Vec<_> = (0..40).map(|_| random.version("0¦1¦2¦3")).collect();
    let template =
        "[{{ range $r := .Values.ranges }}[{{ range $.Values.versions }}{{ semverCompare $r . }},{{ end }}],{{ end }}]";
    let theirs = helm(&scene, template, &json!({"ranges": ranges, "versions": versions})).unwrap();
    let differences = ranges.iter().enumerate().filter_map(|(row, text)| {
        let range: Range = text.parse().unwrap_or_else(|_| panic!("Helm takes {text}"));
        let differs = |(column, version): &(usize, &String)| {
            theirs[row][column] != range.contains(&version.parse::<Version>().unwrap())
        };
        let (column, version) = versions.iter().enumerate().find(differs)?;
        Some(format!("{version} in {text}: Helm says {}", theirs[row][column]))
    });
    let differences: Vec<_> = differences.collect();
    assert!(differences.is_empty(), "{}", differences.join("\n"));

    for text in [">>1", "1.2.3.4", "latest", "1 ||", "1.2 -"] {
        let theirs = helm(&scene, "{{ semverCompare .Values.range \"1.0.0\" }}", &json!({"range": text}));
        assert!(theirs.is_err() && text.parse::<Range>().is_err(), "{text}");
    }
}

#[test]
fn strategic_merge_gives_what_kubectls_does() {
    let deployment = "apiVersion: apps/v1
kind: Deployment
metadata: {name: web, finalizers: [a/a, b/b], labels: {a: a, b: b}}
spec:
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1}}
  template:
    spec:
      initContainers: [{name: first}, {name: second}, {name: third}]
      containers:
        - name: main
          args: [a, b]
          env: [{name: A, value: a}, {name: B, value: b}, {name: C, value: c}]
          ports: [{containerPort: 80}, {containerPort: 443}]
          volumeMounts: [{name: v, mountPath: /a}, {name: v, mountPath: /b}]
      hostAliases: [{ip: 10.0.0.1, hostnames: [a]}]
      imagePullSecrets: [{name: a}]
      tolerations: [{key: a}]
      topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1}]
      volumes: [{name: v, emptyDir: {}}, {name: w, emptyDir: {}}]";
    let in_pod = [
        "initContainers: [{name: second, image: b}]",
        "initContainers: [{name: third}, {name: new}, {name: first}]",
        "initContainers: [{name: only}, {$patch: replace}]",
        "containers: [{name: sidecar}, {name: main, args: [c], env: [{name: B, $patch: delete}, {name: D, value: d}]}]",
        "containers: [{name: main, ports: [{containerPort: 443, name: tls}], volumeMounts: [{mountPath: /b, name: w}]}]",
        "hostAliases: [{ip: 10.0.0.2}], imagePullSecrets: [{name: b}], tolerations: [{key: b}]",
        "topologySpreadConstraints: [{topologyKey: zone, maxSkew: 2}], volumes: [{name: w, emptyDir: null, secret: {}}]",
    ];
    let whole = [
        "metadata: {finalizers: [c/c, b/b], labels: {a: null, c: c}}",
        "spec: {strategy: {$retainKeys: [type], type: Recreate}}",
        "spec: {strategy: {$patch: replace, type: Recreate}}",
    ];
    let scene = Scene::offline();
    scene.write("web.yaml", deployment);
    let in_pod = in_pod.map(|text| format!("spec: {{template: {{spec: {{{text}}}}}}}"));
    for text in in_pod.iter().map(String::as_str).chain(whole) {
        let mut placed = manifest::read("f", deployment.as_bytes()).unwrap();
        let edits = patch::read("f", text.as_bytes(), Some(&patch::Target::default())).unwrap();
        edits[0].apply(&mut placed, "default").unwrap();
        scene.write("patch.yaml", text);
        assert_eq!(kubectl_patch(&scene, "-f web.yaml --patch-file patch.yaml"), [placed[0].0.body()], "{text}");
    }
}
