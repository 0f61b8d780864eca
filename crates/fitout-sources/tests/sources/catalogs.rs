//! Catalogs in git repositories and registries, and the sources of their entries.

use std::path::Path;

use fitout_core::source::{CatalogSource, Git, Remote};
use fitout_sources::{CatalogFolder, FetchError};
use serde_json::json;
use tar::EntryType;
use walkdir::WalkDir;

use crate::git::{commit, host};
use crate::servers::{Guard, Layer, Server, ca_bundle, package, sha256, tgz};
use crate::user::{User, assert_error, source};

pub(crate) fn in_git(url: &str, path: &str) -> CatalogSource {
    let git = Git { url: url.to_owned(), reference: Some("main".to_owned()) };
    CatalogSource { remote: Remote::Git { git, path: path.into() }, ca_bundle: Some(ca_bundle()) }
}

pub(crate) fn in_registry(server: &Server, name: &str) -> CatalogSource {
    let oci = format!("{}/{name}", server.oci());
    CatalogSource { remote: Remote::Oci { oci }, ca_bundle: Some(ca_bundle()) }
}

async fn fetch(user: &User, source: &CatalogSource, revision: Option<&str>) -> Result<CatalogFolder, FetchError> {
    user.fetcher().catalog(source, &user.path(""), revision).await
}

/// `path=text` of each file.
pub(crate) fn files(catalog: &CatalogFolder) -> Vec<String> {
    let paths = WalkDir::new(&catalog.folder).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    let show = |path: &Path| {
        format!("{}={}", path.strip_prefix(&catalog.folder).unwrap().display(), std::fs::read_to_string(path).unwrap())
    };
    paths.filter(|path| path.is_file()).map(|path| show(&path)).collect()
}

/// An archive of one header, which the `tar` crate would not write by itself.
fn archive_of(name: &str, kind: EntryType, size: u64) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    archive.append(&header, std::io::empty()).unwrap();
    archive.into_inner().unwrap().finish().unwrap()
}

#[tokio::test]
async fn a_git_catalog_follows_its_branch_unless_given_a_revision() {
    let user = User::new();
    let (first, server) = (commit(&user, "first"), host(&user));
    let source = in_git(&server.url("/git/app"), "deploy");
    let old = fetch(&user, &source, None).await.unwrap();
    assert_eq!((&old.revision, &old.folder), (&first, &old.root.join("deploy")));

    let second = commit(&user, "second");
    server.take_requests();
    assert_eq!(files(&fetch(&user, &source, Some(&first)).await.unwrap()), ["a.yaml=first"]);
    assert!(server.take_requests().is_empty());
    assert_eq!(fetch(&user, &source, None).await.unwrap().revision, second);
    std::fs::remove_dir_all(user.path("cache")).unwrap();
    assert_eq!(files(&fetch(&user, &source, Some(&first)).await.unwrap()), ["a.yaml=first"]);
    assert_error(&fetch(&user, &source, Some("main")).await.unwrap_err(), true, "is not a commit");
}

#[tokio::test]
async fn nothing_in_a_git_catalog_may_lead_out() {
    let user = User::new();
    user.write("repos/app/docs/notes.txt", "");
    commit(&user, "first");
    for (path, expected) in [("..", "leads out"), ("depoly", "did you mean `deploy`"), ("docs", "holds no")] {
        assert_error(&fetch(&user, &in_git("repos/app", path), None).await.unwrap_err(), true, expected);
    }
    user.link("repos/app/docs/link", &user.write("private", "").display().to_string());
    commit(&user, "second");
    assert_error(&fetch(&user, &in_git("repos/app", "deploy"), None).await.unwrap_err(), true, "docs/link leads out");
}

#[tokio::test]
async fn artifacts_of_oras_flux_and_helm_are_unpacked() {
    let (user, server) = (User::new(), Server::start(Guard::Open));
    let folder = Layer::oras_folder("all", tgz([("all/a.yaml", "1"), ("all/.git/config", "")]));
    let signature = Layer::new("application/vnd.cncf.helm.chart.provenance.v1.prov", "signed");
    server.push_artifact("team/oras", "v1", &[folder, Layer::oras_file("more/b.yaml", "2"), signature]);
    server.push_artifact("flux", "latest", &[Layer::flux(tgz([("./a.yaml", "1"), ("more/b.yaml", "2")]))]);
    server.push_chart("helm", "1.0.0+7", &package("helm", "1.0.0+7", &[("values.yaml", b""), ("a.yaml", b"1")]));
    for (name, expected) in [
        ("team/oras:v1", &["all/a.yaml=1", "more/b.yaml=2"][..]),
        ("flux", &["a.yaml=1", "more/b.yaml=2"]),
        ("charts/helm:1.0.0+7", &["a.yaml=1"]),
    ] {
        assert_eq!(files(&fetch(&user, &in_registry(&server, name), None).await.unwrap()), expected);
    }
    for (name, expected) in [
        ("team/oras:v2", "did you mean `v1`?"),
        ("other", "was not found"),
        ("../flux", "is not `oci://host/repository`"),
        ("flux:a/b", "is not `oci://host/repository`"),
        ("flux@sha256:12", "is not `oci://host/repository`"),
    ] {
        assert_error(&fetch(&user, &in_registry(&server, name), None).await.unwrap_err(), true, expected);
    }
}

#[tokio::test]
async fn a_tag_is_followed_and_a_digest_is_fetched_once() {
    let (user, server) = (User::new(), Server::without_tls(Guard::Open));
    let push = |text: &str| server.push_artifact("addons", "stable", &[Layer::oras_file("a.yaml", text)]);
    let (first, second, source) = (push("1"), push("2"), in_registry(&server, "addons:stable"));
    assert_eq!(fetch(&user, &source, None).await.unwrap().revision, second);
    assert_eq!(files(&fetch(&user, &source, Some(&first)).await.unwrap()), ["a.yaml=1"]);

    server.take_requests();
    assert_eq!(files(&fetch(&user, &source, Some(&second)).await.unwrap()), ["a.yaml=2"]);
    assert_eq!(fetch(&user, &in_registry(&server, &format!("addons@{first}")), None).await.unwrap().revision, first);
    assert!(server.take_requests().is_empty());
    fetch(&user, &source, None).await.unwrap();
    assert!(server.take_requests().iter().all(|seen| !seen.path.contains("/blobs/")));
}

#[tokio::test]
async fn the_manifest_and_each_layer_must_match_their_digests() {
    let (user, server) = (User::new(), Server::start(Guard::Open));
    let revision = server.push_artifact("addons", "latest", &[Layer::oras_file("a.yaml", "1")]);
    let source = in_registry(&server, "addons");
    server.put(&format!("/v2/addons/blobs/sha256:{}", sha256("1")), "2");
    assert_error(&fetch(&user, &source, None).await.unwrap_err(), true, &format!("not {}", sha256("1")));
    server.put(&format!("/v2/addons/manifests/{revision}"), r#"{"layers": []}"#);
    assert_error(&fetch(&user, &source, Some(&revision)).await.unwrap_err(), true, &revision["sha256:".len()..]);
}

#[tokio::test]
async fn an_artifact_may_hold_only_plain_files_inside_its_folder() {
    let (user, server) = (User::new(), Server::start(Guard::Open));
    let outside = user.path("a.yaml").display().to_string();
    let packed = |name: &str, kind, size| vec![Layer::flux(archive_of(name, kind, size))];
    for (layers, expected) in [
        (packed("../../../../a.yaml", EntryType::Regular, 0), "is outside its folder"),
        (packed(&outside, EntryType::Regular, 0), "is outside its folder"),
        (vec![Layer::oras_file("../../../../a.yaml", "")], "is outside its folder"),
        (packed("a.yaml", EntryType::Symlink, 0), "is a link"),
        (packed("a.yaml", EntryType::Link, 0), "is a link"),
        (packed("a.yaml", EntryType::Regular, 1 << 30), "larger than the limit of 256 MiB"),
        (packed("a.yaml", EntryType::Regular, 1 << 20), "cannot unpack"),
        (vec![Layer::flux(b"<html>".to_vec())], "cannot unpack"),
        (vec![Layer::oras_file("a", ""), Layer::oras_file("a/b.yaml", "")], "`a/b.yaml` cannot be made"),
        (Vec::new(), "it holds no files"),
    ] {
        server.push_artifact("addons", "latest", &layers);
        assert_error(&fetch(&user, &in_registry(&server, "addons"), None).await.unwrap_err(), true, expected);
    }
    assert!(!user.path("a.yaml").exists());
}

#[tokio::test]
async fn an_entry_reads_nothing_outside_its_catalog() {
    let user = User::new();
    let outside = user.write("outside/a.yaml", "private").display().to_string();
    user.write("root/shared/a.yaml", "a: 1");
    user.write_chart("root/entries/web", "1.0.0", "dependencies: [{name: db, repository: 'file://../../../db'}]");
    user.write("root/entries/overlay/kustomization.yaml", "resources: [../base]");
    user.write("root/entries/base/kustomization.yaml", "Components: [../../../outside]");
    user.write("root/entries/cloning/kustomization.yaml", format!("resources: ['file://{outside}']"));
    commit(&user, "first");
    let (fetcher, base, root) = (user.fetcher(), user.path("root/entries"), user.path("root"));
    let fetch = async |value| fetcher.fetch_within(&source(value), &base, &root).await;

    fetch(json!({"manifests": {"path": "../shared"}})).await.unwrap();
    for (kind, path) in
        [("manifests", "../../outside"), ("manifests", &outside), ("chart", "web"), ("kustomize", "overlay")]
    {
        assert_error(&fetch(json!({kind: {"path": path}})).await.unwrap_err(), true, "leads out of the catalog");
    }
    assert_error(&fetch(json!({"kustomize": {"path": "cloning"}})).await.unwrap_err(), true, "is on this machine");
    for url in ["../../repos/app".to_owned(), format!("file://{}", user.path("repos/app").display())] {
        let error = fetch(json!({"git": {"url": url}, "manifests": {"path": "deploy"}})).await.unwrap_err();
        assert_error(&error, true, "is on this machine");
    }
    user.link("root/shared/b.yaml", &outside);
    assert_error(&fetch(json!({"manifests": {"path": "../shared"}})).await.unwrap_err(), true, "b.yaml leads out");
}
