//! `graph` in each of its formats.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::support::Scene;
use crate::support::order::marker;
use crate::support::yaml::deployment;

/// `app` needs `db`, which needs `network`; `side` needs `network` too.
fn platform() -> Scene {
    let scene = Scene::offline();
    scene.addon("network", "provides: [cni]", &[&marker("network")]);
    scene.addon("db", "provides: [sql]", &[&deployment("db", "", "")]);
    scene.addon("app", "requires: [{provides: sql}]", &[&marker("app")]);
    scene.addon("side", "", &[&deployment("side", "", "")]);
    scene
}

#[test]
fn every_format_marks_inferred_edges_and_the_critical_path() {
    let scene = platform();
    let graph = scene.fitout("graph . -o json").ok().json();
    assert_eq!(graph["criticalPath"], json!(["network", "db", "app"]));
    let marks = graph["edges"].as_array().unwrap().iter().map(|it| json!([it["from"], it["inferred"], it["critical"]]));
    assert_eq!(
        Vec::from_iter(marks),
        [json!(["app", false, true]), json!(["db", true, true]), json!(["side", true, false])]
    );
    let dot = scene.fitout("graph . -o dot").ok().stdout;
    for (edge, dashed, bold) in [("\"app\" -> \"db\"", false, true), ("\"side\" -> \"network\"", true, false)] {
        let line = dot.lines().find(|line| line.contains(edge)).unwrap();
        assert_eq!((line.contains("dashed"), line.contains("penwidth")), (dashed, bold), "{line}");
    }
    scene.fitout("graph . -o mermaid").ok().says("n3 ==>|").says("n2 -.->|").says("linkStyle 0,1 ");
    let svg = scene.fitout("graph . -o svg").ok().says("critical path").stdout;
    let line = svg.lines().find(|line| line.contains("<title>db needs network")).unwrap();
    assert!(line.contains("stroke-dasharray") && line.contains("stroke-width=\"3\""), "{line}");
}

#[test]
fn text_stays_text_in_every_format() {
    let scene = Scene::offline();
    let name = r#"'a"]<b>&\|`'"#;
    let class = format!("{{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {{name: {name}}}, handler: x}}");
    let user = crate::with_pod_field(&deployment("user", "", ""), &format!("runtimeClassName: {name}"));
    scene.addon("end", "", &[&class]).addon("user", "", &[&user]);
    scene.fitout("graph . -o dot").ok().says(r#"RuntimeClass a\"]<b>&amp;\\|`", "#);
    scene
        .fitout("graph . -o mermaid")
        .ok()
        .says("RuntimeClass a#34;#93;#60;b#62;#38;#92;#124;#96;\"|")
        .says("n0[\"end\"]");
    scene.fitout("graph . -o svg").ok().says("]&lt;b&gt;&amp;").omits("<b>");
}

fn attribute<'a>(element: &'a str, name: &str) -> &'a str {
    element.split(&format!(" {name}=\"")).nth(1).unwrap().split('"').next().unwrap()
}

/// Rectangles, as left, top, right and bottom, that together hold the path: a curve stays within its points.
fn hulls(path: &str) -> Vec<[f64; 4]> {
    let (mut hulls, mut at) = (Vec::new(), [0.0; 2]);
    for step in path.replace('C', ";C").replace('h', ";h").split(';') {
        let numbers: Vec<f64> = step[1..].split(' ').map(|number| number.parse().unwrap()).collect();
        let end = match numbers[..] {
            [by] => [at[0] + by, at[1]],
            [.., x, y] => [x, y],
            [] => unreachable!(),
        };
        hulls.extend((!step.starts_with('M')).then(|| [at[0], at[1].min(end[1]), end[0], at[1].max(end[1])]));
        at = end;
    }
    hulls
}

#[test]
fn in_the_picture_no_box_meets_another_or_a_line() {
    let (scene, mut random) = (Scene::offline(), StdRng::seed_from_u64(4));
    for at in 0..60 {
        let needed = (0..at).filter(|_| random.random_range(0..at) < 2).map(|other| format!("{{name: a{other}}}"));
        let spec = format!("requires: [{}]", needed.collect::<Vec<_>>().join(", "));
        scene.addon(&format!("a{at}"), &spec, &[&marker(&format!("a{at}"))]);
    }
    let svg = scene.fitout("graph . -o svg").ok().stdout;
    let of_class = |class: &'static str| svg.lines().filter(move |line| line.contains(&format!("class=\"{class}\"")));
    let boxes =
        of_class("addon").map(|line| ["x", "y", "width", "height"].map(|it| attribute(line, it).parse().unwrap()));
    let boxes: Vec<[f64; 4]> = boxes.map(|[x, y, width, height]: [f64; 4]| [x, y, x + width, y + height]).collect();
    let lines: Vec<_> = of_class("edge").flat_map(|line| hulls(attribute(line, "d"))).collect();
    assert!(boxes.len() == 60 && lines.len() > 100);
    for (at, a) in boxes.iter().enumerate() {
        for b in boxes[..at].iter().chain(&lines) {
            assert!(a[2] <= b[0] || b[2] <= a[0] || a[3] < b[1] || b[3] < a[1], "{a:?} meets {b:?}");
        }
    }
}
