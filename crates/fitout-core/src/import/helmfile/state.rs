//! One helmfile, with its bases, templates and environment evaluated.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::diagnostic::Diagnostic;
use crate::import::Field;
use crate::json::Lenient;
use crate::yaml;

/// What has done its work by the time that Helmfile prints a state.
const EVALUATED: [&str; 18] = [
    "bases",
    "chart",
    "commonLabels",
    "defaultInherit",
    "environments",
    "filepath",
    "helmBinary",
    "helmfiles",
    "kubeContext",
    "kustomizeBinary",
    "lockFilePath",
    "missingFileHandler",
    "missingFileHandlerConfig",
    "namespace",
    "releases",
    "renderedvalues",
    "templates",
    "values",
];

/// Settings that are read through [`State::setting`], or are about work that Fitout always or never does.
pub(super) const SETTINGS: [&str; 13] = [
    "atomic",
    "createNamespace",
    "devel",
    "forceConflicts",
    "kubeContext",
    "plainHttp",
    "rollbackOnFailure",
    "skipDeps",
    "skipRefresh",
    "takeOwnership",
    "timeout",
    "wait",
    "waitForJobs",
];

pub struct State {
    pub(super) source: PathBuf,
    pub(super) body: Value,
    /// What each release's templates gave, by its index and the file's name as it has it.
    pub(super) rendered: HashMap<(usize, String), Vec<u8>>,
}

impl State {
    /// The states in the output of `helmfile build`, in order of path.
    pub fn all_in(output: &[u8]) -> Result<Vec<Self>, Diagnostic> {
        let text = String::from_utf8_lossy(output);
        let mut states = Vec::new();
        // Hooks and `exec` may have printed something before the first.
        for part in format!("\n{text}").split("\n---\n#  Source: ").skip(1) {
            let (source, rest) = part.split_once('\n').unwrap_or((part, ""));
            let name = format!("what Helmfile makes of {source}");
            if let Some(document) = yaml::read(&name, rest.as_bytes()).next() {
                let body = document?.value;
                // For the files of a folder, Helmfile puts the working directory before a path that is whole.
                let whole = Some(Path::new(body["filepath"].text())).filter(|path| path.is_absolute());
                let source = whole.unwrap_or(Path::new(source)).to_owned();
                states.push(Self { source, body, rendered: HashMap::new() });
            }
        }
        states.sort_by(|a, b| a.source.cmp(&b.source));
        Ok(states)
    }

    pub(super) fn releases(&self) -> &[Value] {
        self.body["releases"].items()
    }

    /// What tells a release from the others of its file.
    pub(super) fn id(&self, index: usize) -> [String; 3] {
        ["name", "namespace", "kubeContext"].map(|key| self.releases()[index][key].text().to_owned())
    }

    /// A release's own setting, or else that of `helmDefaults`.
    pub(super) fn setting(&self, index: usize, key: &str) -> &Value {
        self.releases()[index].get(key).unwrap_or(&self.body["helmDefaults"][key])
    }

    pub(super) fn folder(&self) -> &Path {
        self.source.parent().unwrap_or(Path::new("/"))
    }

    /// A file of values or patches that a release names.
    pub(super) fn path(&self, index: usize, name: &str) -> PathBuf {
        self.folder().join(format!("{}{name}", self.releases()[index]["valuesPathPrefix"].text()))
    }

    /// As Helmfile decides it: by `installed`, and by the value that `condition` names.
    pub(super) fn is_wanted(&self, index: usize) -> bool {
        let release = &self.releases()[index];
        let holds = |path: &str| path.split('.').fold(&self.body["renderedvalues"], |value, key| &value[key]) == true;
        release["installed"] != false && release["condition"].as_str().is_none_or(holds)
    }

    /// What is left to account for. Helmfile prints every default, and those are left out too.
    pub(super) fn settings(&self) -> Value {
        let mut settings = self.body.as_object().cloned().unwrap_or_default();
        settings.retain(|key, _| !EVALUATED.contains(&key.as_str()));
        if let Some(Value::Object(defaults)) = settings.get_mut("helmDefaults") {
            defaults.retain(|key, value| !SETTINGS.contains(&key.as_str()) && *value != false && *value != 0);
        }
        if let Some(Value::Array(repositories)) = settings.get_mut("repositories") {
            // By name, for a note to tell which one it means.
            let named = repositories.drain(..).map(|it| (it["name"].text().to_owned(), it)).collect();
            settings.insert("repositories".to_owned(), Value::Object(named));
        }
        json!(settings)
    }
}

/// Takes what the releases carry over of a state's [`settings`](State::settings).
pub(super) fn account_for(settings: &Field) {
    drop(settings.get("helmDefaults").map(|defaults| defaults.entries()));
    for (_, repository) in settings.get("repositories").map(|all| all.entries()).unwrap_or_default() {
        let fields = |keys: &[&str]| keys.iter().filter_map(|key| repository.get(key)).collect::<Vec<_>>();
        fields(&["name", "url", "oci", "plainHttp"]).iter().for_each(Field::take);
        let login = fields(&["username", "password", "caFile", "certFile", "keyFile", "passCredentials"]);
        if !login.is_empty() {
            login.iter().for_each(Field::take);
            let hint = "Fitout uses the logins of `helm repo add` and `helm registry login`, as Helmfile has made them";
            let unread = fields(&["verify", "keyring", "skipTLSVerify", "managed", "registryConfig"]);
            unread.iter().for_each(|field| field.note("is not carried over", "Fitout has no such setting"));
            repository.note("has a login, which is not written", hint);
        }
    }
}

/// The line of each `name:` among the releases. The file may be a template, which no parser reads.
pub(super) fn lines_of_names(text: &str) -> HashMap<&str, u32> {
    let (mut lines, mut is_in_releases) = (HashMap::new(), false);
    for (line, number) in text.lines().zip(1..) {
        if line.starts_with(|c: char| c.is_ascii_alphabetic()) {
            is_in_releases = line.starts_with("releases:");
        }
        let rest = line.trim_start_matches([' ', '-', '{']).strip_prefix("name:").filter(|_| is_in_releases);
        if let Some(name) = rest.and_then(|rest| rest.split([',', '}', '#']).next()) {
            lines.entry(name.trim().trim_matches(['"', '\''])).or_insert(number);
        }
    }
    lines
}
