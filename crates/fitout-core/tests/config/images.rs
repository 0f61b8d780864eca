use fitout_core::config::images;
use serde_json::json;

use crate::{applied, config, object, placed, pod_under, workload, yaml};

const EVERYTHING: &str = "registries: [{source: '*', mirror: m.io}]";
const DIGEST: &str = "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";

#[track_caller]
fn assert_moves(spec: &str, cases: &[(&str, &str)]) {
    for (image, expected) in cases {
        let pod = pod_under(spec, &format!("containers: [{{name: main, image: '{image}'}}]"));
        assert_eq!(pod["containers"][0]["image"], *expected, "{image}");
    }
}

#[test]
fn short_names_are_docker_hubs() {
    let cases = [
        ("coredns/coredns:1.13", "m.io/hub/coredns/coredns:1.13"),
        ("busybox", "m.io/hub/library/busybox"),
        ("docker.io/traefik:v3", "m.io/hub/library/traefik:v3"),
        ("index.docker.io/a/b", "m.io/hub/a/b"),
        ("localhost/a", "localhost/a"),
        ("registry:5000/a", "registry:5000/a"),
        ("auto", "auto"),
    ];
    assert_moves("registries: [{source: docker.io, mirror: m.io/hub/}]", &cases);
    assert_moves("registries: [{source: busybox, mirror: m.io}]", &[("busybox:1", "m.io/busybox:1")]);
}

#[test]
fn the_most_specific_whole_segments_win_in_any_order() {
    let (wide, narrow) = ("{source: quay.io, mirror: m.io/wide}", "{source: quay.io/ocm, mirror: m.io/narrow}");
    let (pinned, moved) = (format!("quay.io/ocm/a:1@{DIGEST}"), format!("m.io/narrow/a:1@{DIGEST}"));
    let cases = [
        (&*pinned, &*moved),
        ("quay.io/ocm-dev/a:1", "m.io/wide/ocm-dev/a:1"),
        ("quay.io.example.com/a", "quay.io.example.com/a"),
    ];
    assert_moves(&format!("registries: [{wide}, {narrow}]"), &cases);
    assert_moves(&format!("registries: [{narrow}, {wide}]"), &cases);
}

#[test]
fn rules_do_not_chain() {
    let spec = "registries: [{source: a.io, mirror: b.io/a}, {source: b.io, mirror: b.io/own}]";
    assert_moves(spec, &[("a.io/x", "b.io/a/x"), ("b.io/y", "b.io/own/y")]);
}

#[test]
fn a_rule_for_everything_keeps_the_registry_or_only_the_last_segment() {
    assert_moves(EVERYTHING, &[("nginx:1", "m.io/docker.io/library/nginx:1"), ("r.io:5000/a", "m.io/r.io-5000/a")]);
    assert_moves("registries: [{mirror: m.io/x}]", &[("quay.io/a/b:1", "m.io/x/b:1")]);
}

#[test]
fn an_override_beats_a_mirror_and_keeps_the_tag_unless_it_has_one() {
    let spec = "{registries: [{source: '*', mirror: m.io}],
        imageOverrides: {nginx: own.io/web, 'nginx:1': 'own.io/old:9', docker.io/a/b: 'own.io/b:2'}}";
    let (pinned, moved) = (format!("docker.io/library/nginx:2@{DIGEST}"), format!("own.io/web:2@{DIGEST}"));
    assert_moves(spec, &[(&pinned, &moved), ("nginx:1", "own.io/old:9"), (&format!("a/b@{DIGEST}"), "own.io/b:2")]);
    let newer = "{registries: [{source: a.io, mirror: m.io}], imageOverrides: {'a.io/x:1': 'a.io/x:2'}}";
    assert_moves(newer, &[("a.io/x:1", "a.io/x:2"), ("a.io/x:3", "m.io/x:3")]);
}

#[test]
fn images_move_in_arguments_and_variables() {
    let pod = pod_under(
        EVERYTHING,
        "containers:
          - name: main
            command: [run, --helper-image, 'busybox:stable', 'redis:6379']
            args: ['--reloader=quay.io/a/b:main', '--extra-images=a:1,c/d:x', 'team/tool:v1.2']
            env: [{name: CSI_IMAGE, value: 'team/csi:main'}, {name: RELATED_IMAGE_DB, value: own.io/db}]",
    );
    let expected = "
        name: main
        command: [run, --helper-image, 'm.io/docker.io/library/busybox:stable', 'redis:6379']
        args:
          - --reloader=m.io/quay.io/a/b:main
          - --extra-images=m.io/docker.io/library/a:1,m.io/docker.io/c/d:x
          - m.io/docker.io/team/tool:v1.2
        env: [{name: CSI_IMAGE, value: 'm.io/docker.io/team/csi:main'}, {name: RELATED_IMAGE_DB, value: m.io/own.io/db}]";
    assert_eq!(pod["containers"][0], yaml(expected));
}

#[test]
fn images_move_in_custom_resources_and_config_maps() {
    let resource = |spec| object("example.com/v1", "Database", "db", json!({"spec": yaml(spec)}));
    let file = |text: &str| object("v1", "ConfigMap", "c", json!({"data": {"file": text}}));
    let before = [
        resource(
            "{imageName: 'postgres:17', backup: {repository: nvcr.io/team, image: driver},
              proxy: {image: {registry: quay.io, repository: a/b, tag: v1}}}",
        ),
        file("pod:\n  image: busybox:1.28 # é\n{\"hub\": \"docker.io/istio\", \"image\": \"proxyv2\"}"),
        file("image: quay.io/a/b:{{ .Tag }}\n\"x\\nquay.io/a/c:1\""),
    ];
    let after = [
        resource(
            "{imageName: 'm.io/docker.io/library/postgres:17', backup: {repository: m.io/nvcr.io/team, image: driver},
              proxy: {image: {registry: m.io/quay.io, repository: a/b, tag: v1}}}",
        ),
        file(
            "pod:\n  image: m.io/docker.io/library/busybox:1.28 # é\n{\"hub\": \"m.io/docker.io/istio\", \"image\": \"proxyv2\"}",
        ),
        file("image: m.io/quay.io/a/b:{{ .Tag }}\n\"x\\nm.io/quay.io/a/c:1\""),
    ];
    assert_eq!(applied(EVERYTHING, &before), after);
}

#[test]
fn what_only_looks_like_an_image_stays() {
    let lookalikes = [
        "cert-manager.io/v1",
        "app.kubernetes.io/name",
        "--taint=node-role.kubernetes.io/master:NoSchedule",
        "nvidia.com/gpu:1",
        "https://quay.io/a/b:1",
        "oci://ghcr.io/a/b:1.0",
        "--server=redis.cache.svc:6379",
        "kube-system/dns:53",
        "--image-pull-secret=kube-system/login",
        "--image-service=images:8080",
        "--repository=github.com/team/app",
        "--image=ghcr.io/team/*",
        "$(REGISTRY)/team/app:1.0",
        "/var/lib/images:/data",
        "defaultRegistry: docker.io",
    ];
    let schema = json!({"spec": {"description": "such as quay.io/a/b:1", "default": "quay.io/a/b:1"}});
    let objects = [
        workload("Deployment", "web", &json!({"containers": [{"name": "main", "args": lookalikes}]}).to_string()),
        object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "a.example.com", schema),
        object("v1", "Secret", "s", json!({"stringData": {"image": "quay.io/a/b:1"}})),
        object("example.com/v1", "Note", "n", json!({"spec": {"description": "quay.io/a/b:1"}})),
    ];
    assert_eq!(applied(EVERYTHING, &objects), objects);
}

#[test]
fn the_list_says_what_each_image_became() {
    let pod = "containers: [{name: a, image: 'quay.io/a:1', args: [--image, 'b/c:2']}, {name: b, image: m.io/d}]";
    let mut objects = placed(&[workload("Deployment", "web", pod)]);
    let configured = config("registries: [{source: quay.io, mirror: m.io}]").apply(&mut objects, "home");
    let listed = images::list(objects.iter().map(|(object, _)| object), &configured);
    assert_eq!(json!(listed), json!({"quay.io/a:1": "m.io/a:1", "b/c:2": null, "m.io/d": "m.io/d"}));
}

#[test]
fn an_image_in_parts_moves_with_its_tag() {
    let spec = "{registries: [{source: '*', mirror: m.io}], imageOverrides: {quay.io/a/b: 'm.io/fixed:2', 'quay.io/a/c:1': m.io/c}}";
    let cases = [
        ("{registry: quay.io, repository: a/b, tag: '1'}", "{registry: m.io, repository: fixed, tag: '2'}"),
        ("{registry: quay.io, repository: a/c, tag: '1'}", "{registry: m.io, repository: c, tag: '1'}"),
        ("{image: {repository: a/d, tag: 11.0.0}}", "{image: {repository: m.io/docker.io/a/d, tag: 11.0.0}}"),
        ("{image: a/d, version: 7}", "{image: m.io/docker.io/a/d, version: 7}"),
        ("{image: 'a/d:1', repository: 'https://x'}", "{image: 'm.io/docker.io/a/d:1', repository: 'https://x'}"),
        ("{git: {repository: a/d, tag: v1}}", "{git: {repository: a/d, tag: v1}}"),
        ("{run: 'warm --image a/d:1 redis:6379'}", "{run: 'warm --image m.io/docker.io/a/d:1 redis:6379'}"),
    ];
    for (written, expected) in cases {
        let thing = object("example.com/v1", "Thing", "a", json!({"spec": yaml(written)}));
        assert_eq!(applied(spec, &[thing])[0]["spec"], yaml(expected), "{written}");
    }
}
