//! Flux's sources, as an Addon's.

use std::path::{Component, Path, PathBuf};

use serde_json::{Value, json};

use super::tree::{Id, Object, Tree};
use crate::import::Field;
use crate::import::release::{Missing, in_repository, oci_reference};
use crate::json::Lenient;
use crate::version::Range;

impl Tree {
    fn source(&self, id: &Id) -> Result<&Object, Missing> {
        let missing = || Missing::new(format!("the {id} is not among the files"), "import it with them");
        let source = self.find(id).ok_or_else(missing)?;
        source.take_header();
        Ok(source)
    }

    /// The chart of a HelmRelease.
    pub(super) fn chart(&self, release: &Object) -> Result<Value, Missing> {
        let mut source = match release.record.get("spec.chartRef") {
            None => match release.record.required("spec.chart.spec", "{chart: podinfo, sourceRef: ...}") {
                Some(spec) => self.chart_by_spec(release, &spec)?,
                None => Value::Null,
            },
            Some(reference) => {
                let source = self.source(&release.id.beside("", &reference.value()))?;
                match (source.id.kind.as_str(), source.record.get("spec")) {
                    ("HelmChart", Some(spec)) => self.chart_by_spec(source, &spec)?,
                    ("OCIRepository", _) => oci_chart(source)?,
                    _ => return Err(unsupported(&source.id)),
                }
            }
        };
        // An object from a cluster tells which version of a range is running.
        let status = &release.body["status"];
        let running = status["history"][0]["chartVersion"].as_str().or(status["lastAppliedRevision"].as_str());
        let is_range = source["chart"]["version"].text().parse::<Range>().is_ok_and(|range| !range.is_exact());
        if let Some(running) = running.filter(|_| is_range) {
            // From an OCIRepository, Flux adds the digest.
            let is_marked = !release.body["spec"]["chartRef"].is_null();
            source["chart"]["version"] =
                running.split_once('+').filter(|_| is_marked).map_or(running, |it| it.0).into();
        }
        Ok(source)
    }

    fn chart_by_spec(&self, owner: &Object, spec: &Field) -> Result<Value, Missing> {
        let name = spec.required("chart", "podinfo").and_then(|name| name.text()).unwrap_or_default();
        let reference = spec.required("sourceRef", "{kind: HelmRepository, name: podinfo}").map(|it| it.value());
        let version = spec.text_at("version");
        spec.get("reconcileStrategy").iter().for_each(Field::take);
        for files in ["valuesFiles", "valuesFile"].iter().filter_map(|key| spec.get(key)) {
            if ![json!("values.yaml"), json!(["values.yaml"]), json!([])].contains(&files.value()) {
                files.note("is not carried over", "copy these files from the chart, and name them in `valuesFiles`");
            }
        }
        let source = self.source(&owner.id.beside("HelmRepository", &reference.unwrap_or_default()))?;
        match source.id.kind.as_str() {
            "HelmRepository" => {
                source.record.get("spec.type").iter().for_each(Field::take);
                Ok(with_login(source, in_repository(&url(source), &name, version.as_deref())?))
            }
            "GitRepository" => self.in_git(&source.id, "chart", &inside(&name)),
            _ => Err(unsupported(&source.id)),
        }
    }

    /// A source of the kind `content` at `path` in a GitRepository.
    pub(super) fn in_git(&self, id: &Id, content: &str, path: &Path) -> Result<Value, Missing> {
        if id.kind != "GitRepository" {
            return Err(unsupported(id));
        }
        let source = self.source(id)?;
        let named = |key| source.record.text_at(&format!("spec.ref.{key}"));
        let [commit, name, tag, branch] = ["commit", "name", "tag", "branch"].map(named);
        let short = |name: String| {
            ["refs/heads/", "refs/tags/"].iter().find_map(|it| name.strip_prefix(it)).unwrap_or(&name).to_owned()
        };
        let mut reference = commit.or(name.map(short));
        if reference.is_none() && named("semver").is_some() {
            // An object from a cluster tells which tag that is.
            let tag = source.body["status"]["artifact"]["revision"].text().split_once('@');
            let missing = || Missing::new(format!("the {id} follows a range of tags"), "give it one `ref.tag`");
            reference = Some(tag.ok_or_else(missing)?.0.to_owned());
        }
        let reference = reference.or(tag).or(branch).unwrap_or_else(|| "master".to_owned());
        let path = if path == Path::new("") { Path::new(".") } else { path };
        Ok(with_login(source, json!({"git": {"url": url(source), "ref": reference}, content: {"path": path}})))
    }

    /// The source of a Kustomization and its folder there, through an ArtifactGenerator that copies it.
    pub(super) fn folder_of(&self, kustomization: &Object) -> (Id, PathBuf) {
        let spec = &kustomization.body["spec"];
        let (id, path) = (kustomization.id.beside("GitRepository", &spec["sourceRef"]), inside(spec["path"].text()));
        if id.kind != "ExternalArtifact" {
            return (id, path);
        }
        let original = self.of_kind("ArtifactGenerator").find_map(|generator| {
            let spec = &generator.body["spec"];
            let artifact = spec["artifacts"].items().iter().find(|it| it["name"] == *id.name)?;
            artifact["copy"].items().iter().rev().find_map(|copy| {
                let (alias, from) = copy["from"].text().strip_prefix('@')?.strip_suffix("**")?.split_once('/')?;
                let rest = path.strip_prefix(inside(copy["to"].text().strip_prefix("@artifact")?)).ok()?;
                let source = spec["sources"].items().iter().find(|it| it["alias"] == alias)?;
                Some((generator.id.beside("", source), inside(from).components().chain(rest.components()).collect()))
            })
        });
        original.unwrap_or((id, path))
    }
}

/// Flux takes `./a`, `/a` and `a` alike.
fn inside(path: &str) -> PathBuf {
    Path::new(path).components().filter(|part| !matches!(part, Component::CurDir | Component::RootDir)).collect()
}

fn unsupported(id: &Id) -> Missing {
    Missing::new(format!("Fitout has no source like the {id}"), "keep its content in Git, or in a local folder")
}

fn url(source: &Object) -> String {
    let url = source.record.required("spec.url", "https://example.com").and_then(|url| url.text()).unwrap_or_default();
    let is_plain = source.record.get("spec.insecure").and_then(|flag| flag.boolean()) == Some(true);
    if is_plain { url.replacen("oci://", "oci+http://", 1) } else { url }
}

fn oci_chart(source: &Object) -> Result<Value, Missing> {
    source.record.get("spec.layerSelector").iter().for_each(Field::take);
    if let Some(digest) = source.record.get("spec.ref.digest") {
        digest.note("is not carried over", "`fitout lock` pins the digest of a version");
    }
    let [range, tag] = ["spec.ref.semver", "spec.ref.tag"].map(|path| source.record.text_at(path));
    // A tag cannot hold a `+`, so Helm writes `_`.
    let version = range.or(tag.filter(|tag| tag != "latest").map(|tag| tag.replace('_', "+")));
    let url = url(source);
    let (repository, name, _) = oci_reference(&url);
    Ok(with_login(source, in_repository(repository, name, version.as_deref())?))
}

fn with_login(source: &Object, mut converted: Value) -> Value {
    if let Some(reference) = source.record.get("spec.secretRef") {
        converted["secretRef"] = json!({"name": reference.text_at("name")});
        let hint =
            "the command line uses your own Helm, Docker and Git logins; on a hub, copy the Secret beside the Addon";
        reference.note("is read only on a hub", hint);
    }
    if let Some(provider) = source.record.get("spec.provider").filter(|it| it.text().is_some_and(|it| it != "generic"))
    {
        provider.note("is not carried over", "log in with that provider's Docker or Git credential helper");
    }
    converted
}
