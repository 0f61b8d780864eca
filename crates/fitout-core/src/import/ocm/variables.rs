//! A template's `{{NAME}}` as Fitout's variables. Fitout never substitutes in a manifest, so they go in patches.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::configs::Configs;
use crate::import::Field;

pub(super) const CLUSTER_NAME: &str = "CLUSTER_NAME";
pub(super) const HUB_KUBECONFIG: &str = "HUB_KUBECONFIG";
pub(super) const INSTALL_NAMESPACE: &str = "INSTALL_NAMESPACE";
pub(super) const HUB_MOUNT: &str = "/managed/hub-kubeconfig";
/// Stands for a `$` that Fitout would take for the start of a variable, or for an escape.
const DOLLAR: &str = "dollar-sign";

/// OCM takes whatever is between the braces for a name.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)\{\{(.*?)\}\}").expect("the pattern is valid"));

#[derive(Clone)]
pub(super) enum Meaning {
    Text(String),
    /// Such as `cluster.name`.
    Variable(String),
}

impl fmt::Display for Meaning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            Self::Variable(name) => write!(f, "${{{name}}}"),
        }
    }
}

/// The variables of one add-on.
pub(super) struct Variables<'a> {
    /// The configs that it has on some cluster, and `None` if it has none on some.
    pub(super) in_use: BTreeSet<Option<&'a str>>,
    pub(super) namespace: Meaning,
    pub(super) configs: &'a mut Configs,
}

impl Variables<'_> {
    /// Fills in what is the same on every cluster, and gives a patch for the rest.
    pub(super) fn patch(&mut self, manifest: &mut Value, origin: &Field) -> Option<Value> {
        let mut operations = Vec::new();
        self.visit(manifest, "", origin, &mut operations);
        let metadata = &manifest["metadata"];
        let target = [("kind", &manifest["kind"]), ("name", &metadata["name"]), ("namespace", &metadata["namespace"])];
        // A `-` needs no escape outside brackets, and reads better without.
        let pattern = |(key, text): (_, &Value)| Some((key, regex::escape(text.as_str()?).replace("\\-", "-")));
        let target: Value = target.into_iter().filter_map(pattern).collect();
        (!operations.is_empty()).then(|| json!({"target": target, "patch": operations}))
    }

    fn visit(&mut self, value: &mut Value, pointer: &str, origin: &Field, operations: &mut Vec<Value>) {
        match value {
            Value::String(text) if PLACEHOLDER.is_match(text) => match &self.parts(text, origin)[..] {
                [Meaning::Text(filled)] => text.clone_from(filled),
                parts => operations.push(json!({"op": "replace", "path": pointer, "value": self.join(parts, origin)})),
            },
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.visit(item, &format!("{pointer}/{index}"), origin, operations);
                }
            }
            Value::Object(fields) => {
                for (key, field) in fields {
                    if PLACEHOLDER.is_match(key) {
                        origin.remark(
                            "has a variable in a key, which stays as it is written",
                            "set that key with a patch",
                        );
                    }
                    let step = self.plain(&key.replace('~', "~0").replace('/', "~1"), origin);
                    self.visit(field, &format!("{pointer}/{step}"), origin, operations);
                }
            }
            _ => {}
        }
    }

    /// Text and variables in turn, with text at both ends.
    fn parts(&mut self, text: &str, origin: &Field) -> Vec<Meaning> {
        let (mut parts, mut run, mut end) = (Vec::new(), String::new(), 0);
        for found in PLACEHOLDER.captures_iter(text) {
            run.push_str(&text[end..found.get_match().start()]);
            end = found.get_match().end();
            match self.meaning(&found[1], origin) {
                Meaning::Text(text) => run.push_str(&text),
                variable => parts.extend([Meaning::Text(std::mem::take(&mut run)), variable]),
            }
        }
        parts.push(Meaning::Text(run + &text[end..]));
        parts
    }

    fn meaning(&mut self, name: &str, origin: &Field) -> Meaning {
        let defining = self.in_use.iter().flatten().filter(|config| self.configs.defines(config, name)).count();
        let is_name = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let default = match name {
            CLUSTER_NAME => return Meaning::Variable("cluster.name".to_owned()),
            INSTALL_NAMESPACE => return self.namespace.clone(),
            HUB_KUBECONFIG if defining == 0 => return Meaning::Text(format!("{HUB_MOUNT}/kubeconfig")),
            HUB_KUBECONFIG => format!("{HUB_MOUNT}/kubeconfig"),
            _ if !is_name(name) => {
                origin
                    .remark("has `{{ }}` around what is no variable's name", "it stays as text, where OCM removed it");
                return Meaning::Text(format!("{{{{{name}}}}}"));
            }
            _ => String::new(),
        };
        if defining < self.in_use.len() {
            if default.is_empty() {
                let hint = "as in OCM it is empty there; the DeploymentConfig `default` says so";
                origin.remark(format!("uses `{name}`, which no config defines for some clusters"), hint);
            }
            self.configs.set_default(name, &default, origin.place());
        }
        Meaning::Variable(format!("vars.{name}"))
    }

    fn join(&mut self, parts: &[Meaning], origin: &Field) -> String {
        let write = |part: &Meaning| match part {
            Meaning::Text(text) => self.plain(text, origin),
            variable => variable.to_string(),
        };
        parts.iter().map(write).collect()
    }

    /// `text`, written so that it stays text even beside a variable. A doubled `$` cannot do that.
    fn plain(&mut self, text: &str, origin: &Field) -> String {
        if !(text.ends_with('$') || text.contains("${vars.") || text.contains("${cluster.")) {
            return text.to_owned();
        }
        self.configs.set_default(DOLLAR, "$", origin.place());
        text.replace('$', &format!("${{vars.{DOLLAR}}}"))
    }
}
