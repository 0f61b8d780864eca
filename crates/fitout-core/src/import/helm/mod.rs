//! The releases that Helm has recorded on a cluster.

mod rendered;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use self::rendered::Rendered;
use super::release::{
    Converted, Disk, Missing, Names, Outcome, Repository, Withheld, adopting, in_repository, set_source, take_out,
};
use super::{Document, Import, Tool};
use crate::catalog::Catalog;
use crate::diagnostic::{Diagnostic, Place};
use crate::json::Lenient;
use crate::selector::Labels;
use crate::source::{Chart, Content};

/// The labels that Helm gives a record, beside those of `helm install --labels`.
const HELMS_LABELS: [&str; 6] = ["name", "owner", "status", "version", "createdAt", "modifiedAt"];

/// One revision of a release, as Helm 3 and 4 store it.
#[derive(Deserialize)]
pub struct Revision {
    #[serde(default)]
    pub manifest: String,
    pub hooks: Option<Vec<Hook>>,
    pub chart: StoredChart,
    /// The values that the user gave.
    pub config: Option<Map<String, Value>>,
    /// Where it is installed, which under Flux need not be where it is recorded.
    #[serde(default)]
    pub namespace: String,
}

#[derive(Deserialize)]
pub struct Hook {
    pub manifest: String,
}

#[derive(Deserialize)]
pub struct StoredChart {
    pub metadata: Value,
    pub schema: Option<String>,
}

impl Revision {
    /// All that it rendered, hooks too.
    pub fn text(&self) -> String {
        let hooks = self.hooks.iter().flatten().map(|hook| hook.manifest.as_str());
        std::iter::once(self.manifest.as_str()).chain(hooks).collect::<Vec<_>>().join("\n---\n")
    }

    /// The user's values, as a values file has to have them to render the same.
    pub fn values(&self) -> Map<String, Value> {
        self.values_for(&Rendered::of(self))
    }

    fn values_for(&self, rendered: &Rendered) -> Map<String, Value> {
        let mut values = self.config.clone().unwrap_or_default();
        // A schema may insist on a number.
        if self.chart.schema.as_ref().is_none_or(String::is_empty) {
            values.values_mut().for_each(|value| rendered.keep_digits(value));
        }
        values
    }
}

pub struct Release {
    pub name: String,
    /// Where it is recorded.
    pub namespace: String,
    /// Those of its latest record, which tell its `status`.
    pub labels: Labels,
    /// The deployed one, or else the latest. `None` if its record cannot be read.
    pub revision: Option<Revision>,
}

/// Where charts are looked for, since Helm does not record that.
pub struct Options<'a> {
    pub repositories: &'a [Repository],
    pub catalog: &'a Catalog,
    pub disk: &'a dyn Disk,
    /// Whether all secret values go to a new Secret, in place of being read from the release's own.
    pub creates_secrets: bool,
}

pub fn import(releases: Vec<Release>, options: &Options) -> Outcome {
    let (mut import, mut withheld) = (Import::new(Tool::Helm), Vec::new());
    let running: Vec<_> = releases.iter().filter_map(|it| Some((it, it.usable(&import)?))).collect();
    let mut names = Names::among(running.iter().map(|(release, _)| release.name.as_str()));
    for (release, revision) in running {
        let namespace = if revision.namespace.is_empty() { &release.namespace } else { &revision.namespace };
        let mut addon = adopting(&names.give(&release.name, namespace), &release.name, namespace, release.place());
        addon.labels = release.labels.clone();
        addon.labels.retain(|key, _| !HELMS_LABELS.contains(&key.as_str()));
        set_source(&import, &mut addon, source(&import, release, revision, options));
        let rendered = Rendered::of(revision);
        if rendered.is_fluxs() {
            let hint = "`fitout import flux` also carries over its source, its order and its post-renderers";
            import.note(release.diagnostic("Flux manages this release").hint(hint));
        }
        let paths = set_values(&import, &mut addon, revision, &rendered, options.creates_secrets);
        withheld.extend(Withheld::of(&mut addon, paths).map(|it| it.recorded_in(&release.namespace)));
        import.add(addon);
    }
    Ok(Converted { imported: import.finish()?, withheld })
}

impl Release {
    fn place(&self) -> Place {
        Place::file(format!("Helm release {}/{}", self.namespace, self.name))
    }

    fn diagnostic(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(message).at(self.place())
    }

    fn usable(&self, import: &Import) -> Option<&Revision> {
        let note = |message: &str, hint| import.note(self.diagnostic(message).hint(hint));
        match (self.labels.get("status").map_or("unknown", String::as_str), &self.revision) {
            ("uninstalled", _) => {
                note("it is uninstalled, and is not imported", "`helm uninstall` without --keep-history forgets it");
                return None;
            }
            (_, None) => note("its record cannot be read, so it is not imported", "see what `helm get values` says"),
            ("deployed", _) => {}
            ("failed", _) => note(
                "its latest revision failed, so the last deployed one is imported, if there is any",
                "`helm history` lists them; the plan shows what the failed one has changed",
            ),
            (status, _) => note(
                &format!("it is {status}, and cannot be adopted before that ends"),
                "wait for Helm, or finish with `helm rollback`, and import it again",
            ),
        }
        self.revision.as_ref()
    }
}

fn source(import: &Import, release: &Release, revision: &Revision, options: &Options) -> Result<Value, Missing> {
    let (chart, version) = (revision.chart.metadata["name"].text(), revision.chart.metadata["version"].text());
    let given = |name| options.repositories.iter().rfind(|it| it.name.as_deref() == name);
    if let Some(repository) = [Some(&*release.name), Some(chart), None].into_iter().find_map(given) {
        return repository.source(chart, Some(version), options.disk);
    }
    // Only its repository is taken, since an entry's own values would change the release.
    let offers = options.catalog.all().flat_map(|(_, offers)| offers);
    let candidates = offers.filter_map(|offer| match &offer.entry().source.content {
        Content::Chart(Chart::Repository { repo, name, version: offered }) if name == chart => {
            Some((offered != version, offer.shelf.rank, repo, offer))
        }
        _ => None,
    });
    let hint = format!("give its repository with --repo {chart}=URL");
    let Some((.., repo, offer)) = candidates.min_by_key(|(is_other, rank, ..)| (*rank, *is_other)) else {
        return Err(Missing::new(format!("the repository of the chart `{chart}` is not known"), hint));
    };
    let shown = crate::source::shown(repo);
    let message = format!("the chart `{chart}` is taken to be from {shown}, as in {}", offer.shelf.title);
    import.note(release.diagnostic(message).hint(format!("if it is another of that name, {hint}")));
    let mut source = in_repository(repo, chart, Some(version))?;
    if let Some(bundle) = &offer.entry().source.ca_bundle {
        source["caBundle"] = bundle.as_str().into();
    }
    Ok(source)
}

/// Returns the paths of the secret values for which the cluster has no Secret yet.
fn set_values(
    import: &Import,
    addon: &mut Document,
    revision: &Revision,
    rendered: &Rendered,
    creates_secrets: bool,
) -> Vec<Vec<String>> {
    let mut values = revision.values_for(rendered);
    let secrets = take_out(&mut values, None, &|key, text| rendered.is_secret(key, text));
    let (mut references, mut homeless) = (Vec::new(), Vec::new());
    for (path, value) in secrets {
        let is_nameable = !creates_secrets && !path.iter().any(String::is_empty);
        let Some((secret, key)) = value.as_str().filter(|_| is_nameable).and_then(|text| rendered.holder(text)) else {
            homeless.push(path);
            continue;
        };
        let escaped = |key: &String| key.replace('\\', "\\\\").replace('.', "\\.").replace('[', "\\[");
        let target = path.iter().map(escaped).collect::<Vec<_>>().join(".");
        let message = format!("the secret value `{target}` is read back from the release's own Secret `{secret}`");
        let hint = "a new cluster has no such Secret: keep the value in a SOPS file, or use --create-secrets";
        import.note(Diagnostic::new(message).at(addon.origin.clone()).hint(hint));
        references.push(json!({"kind": "Secret", "name": secret, "key": key, "targetPath": target}));
    }
    addon.set("valuesFrom", references);
    addon.set("values", values);
    homeless
}
