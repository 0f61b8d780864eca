//! Each remote source, from a private TLS server to the cluster.

use serde_json::json;

use crate::servers::{Guard, PASSWORD, Server, USER, auth, ca_bundle, git, package, sha256};
use crate::support::order::marker;
use crate::support::{Ran, Scene};

#[test]
fn every_remote_source_installs_with_the_users_logins() {
    let (scene, server) = (Scene::new(), Server::start(Guard::Login));
    let chart = |name: &str| package(name, "1.2.0", &[("templates/all.yaml", marker(name).as_bytes())]);
    server.add_chart("repository", "1.2.0", &chart("repository"));
    server.push_chart("registry", "1.2.0", &chart("registry"));
    scene.write(".repos/app/deploy/object.yaml", &marker("cloned"));
    scene.write(".repos/app/deploy/kustomization.yaml", "resources: [object.yaml]");
    for arguments in [&["init"][..], &["add", "."], &["commit", "--message=first"], &["tag", "v1"]] {
        git(&scene.path().join(".repos/app"), arguments);
    }
    server.serve_git(&scene.path().join(".repos"));

    let url = format!("https://{USER}:{PASSWORD}@{}", server.host());
    let public = Server::start(Guard::Open);
    public.put("/plain.yaml", marker("plain"));
    let sources = [
        ("repository", format!("chart: {{repo: '{}', name: repository, version: 1.2.0}}", server.repository())),
        ("registry", format!("chart: {{repo: '{}', name: registry, version: 1.2.0}}", server.registry())),
        (
            "plain",
            format!("manifests: {{url: '{}', sha256: '{}'}}", public.url("/plain.yaml"), sha256(marker("plain"))),
        ),
        ("cloned", format!("git: {{url: '{}', ref: v1}}, kustomize: {{path: deploy}}", server.url("/git/app"))),
    ];
    for (name, source) in &sources {
        scene.document(name, &format!("{source}, caBundle: {}", json!(ca_bundle())), "");
    }
    let apply = || Ran::of(&mut scene.with_own_cache("apply ."));
    apply().exits(1).says("helm registry login").says("3 errors");

    let repository = json!({"name": "private", "url": server.repository(), "username": USER, "password": PASSWORD});
    scene.write(".home/.config/helm/repositories.yaml", &json!({"repositories": [repository]}).to_string());
    scene.write(".home/.docker/config.json", &json!({"auths": {server.host(): {"auth": auth()}}}).to_string());
    scene
        .write(".home/.gitconfig", "[credential]\nhelper = store\n")
        .write(".home/.git-credentials", &format!("{url}\n"));
    apply().ok().says("4 installed").omits(PASSWORD);
    assert!(sources.iter().all(|(name, _)| scene.exists(&format!("configmap/{name}"))));

    server.take_requests();
    public.take_requests();
    apply().ok().says("4 unchanged");
    let again: Vec<_> = server.take_requests().into_iter().chain(public.take_requests()).collect();
    assert!(again.is_empty(), "not cached: {again:?}");
}
