use crate::configure;
use crate::support::Scene;
use crate::support::yaml::deployment;

#[test]
fn each_mistake_has_its_place_and_a_hint() {
    let cases = [
        ("registries: [{source: 'https://quay.io', mirror: m.io}]", "with no `https://`"),
        ("registries: [{source: quay.io, mirror: harbor/quay}]", "`spec.registries.0.mirror` is not valid"),
        ("registries: [{source: quay.io}]", "has no `mirror`"),
        ("registries: [{source: docker.io/a, mirror: m.io}, {source: a/, mirror: n.io}]", "repeats a source"),
        ("imageOverrides: {Nginx: a}", "the key `Nginx`"),
        ("imageOverrides: {nginx: a, library/nginx: b}", "repeats an image"),
        ("imagePullPolicy: always", "`Always`"),
        ("imagePullSecret: [login]", "must be a map"),
        ("tolerations: [{value: a}]", "has no `key`"),
        ("tolerations: [{key: a, operator: Exists, value: b}]", "remove one"),
        ("tolerations: [{key: a, tolerationSeconds: 3}]", "`effect: NoExecute`"),
        ("proxy: {httpProxy: 'me:hunter2@proxy'}", "write a URL"),
        ("proxy: {noProxy: [.svc]}", "write one line"),
        ("proxy: {caBundle: ca.pem}", "BEGIN CERTIFICATE"),
        ("proxy: {caBundle: '-----BEGIN PRIVATE KEY-----hunter2'}", "private key"),
        ("resources: {limits: {memory: 1GB}}", "`512Mi`"),
        ("resources: {limits: {mem: 1}}", "unknown resource `mem`"),
        ("resources: {requests: {memory: 1Gi}, limits: {memory: 1G}}", "than its limit"),
        ("resources: [{containerID: 'deployment:a:b', resources: {limits: {cpu: 1}}}]", "deployments"),
        ("resources: [{containerID: '*:*-web:*', resources: {limits: {cpu: 1}}}]", "regular expression"),
        ("nodeSelecter: {a: b}", "`nodeSelector`"),
    ];
    let scene = Scene::offline();
    scene.addon("web", "", &[&deployment("web", "", "")]);
    for (spec, message) in cases {
        configure(&scene, "default", spec);
        scene.fitout("check .").exits(2).says("config-default.yaml:5:").says(message).says("hint").omits("hunter2");
    }
}
