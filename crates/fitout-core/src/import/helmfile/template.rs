//! Having Helmfile render a release's `.gotmpl` files, with no secret fetched.
//!
//! `helmfile build --embed-values` would resolve every `ref+` in them, and read `yes` otherwise than Helm.
//! So each is rendered by a helmfile of our own, which gives it the same data and returns its text.

use std::path::PathBuf;
use std::sync::LazyLock;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::State;
use crate::diagnostic::Diagnostic;
use crate::json::Lenient;
use crate::yaml;

static FETCH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b(fetchSecretValue|expandSecretRefs)\b(\(?)").expect("the pattern is valid"));

/// Which of the two evaluations, and so which stand-ins.
#[derive(Clone, Copy, PartialEq)]
pub enum Variant {
    First,
    Second,
}

pub fn fetches_secrets(template: &str) -> bool {
    FETCH.is_match(template)
}

/// A Go template or an HCL file in which a call for a secret gives the reference, altered in the second variant.
pub fn defused(template: &str, variant: Variant) -> String {
    let harmless = |call: &Captures| {
        let is_hcl = !call[2].is_empty();
        let function = match (&call[1], variant, is_hcl) {
            ("fetchSecretValue", Variant::Second, _) => "upper",
            ("fetchSecretValue", Variant::First, true) => "trimspace",
            ("fetchSecretValue", Variant::First, false) => "trim",
            (_, _, true) => "merge",
            (_, _, false) => "deepCopy",
        };
        format!("{function}{}", &call[2])
    };
    FETCH.replace_all(template, harmless).into_owned()
}

/// A `.gotmpl` file, as one release uses it.
pub struct Template {
    pub path: PathBuf,
    /// Whether the release is installed, without which Helmfile would never render it.
    pub is_wanted: bool,
    release: usize,
    name: String,
}

impl State {
    pub fn templates(&self) -> Vec<Template> {
        let of_release = |(release, body): (usize, &Value)| {
            let entries =
                ["values", "jsonPatches", "strategicMergePatches"].into_iter().flat_map(|key| body[key].items());
            let template = |name: &str| Template {
                path: self.path(release, name),
                is_wanted: self.is_wanted(release),
                release,
                name: name.to_owned(),
            };
            entries.filter_map(Value::as_str).filter(|name| name.ends_with(".gotmpl")).map(template).collect::<Vec<_>>()
        };
        self.releases().iter().enumerate().flat_map(of_release).collect()
    }

    /// The helmfile that renders `text`, when it is built in the template's folder.
    pub fn renderer(&self, template: &Template, text: &str, environment: &str) -> String {
        let (state, release) = (&self.body, &self.releases()[template.release]);
        let context = state["environments"][environment]["kubeContext"].text();
        let data = json!({
            "Values": state.get("renderedvalues").unwrap_or(&json!({})),
            "Environment": {"Name": environment, "KubeContext": context},
            "KubeContext": state["kubeContext"].text(),
            "Namespace": state["namespace"].text(),
            "Chart": state["chart"].text(),
            "Release": {
                "Name": release["name"].text(),
                "Namespace": release["namespace"].text(),
                "Chart": release["chart"].text(),
                "ChartVersion": release["version"].text(),
                "KubeContext": release["kubeContext"].text(),
                "Labels": release["labels"].text_map(),
            },
        });
        let (data, text) = (STANDARD.encode(yaml::to_string(&data)), STANDARD.encode(text));
        [
            &format!(r#"{{{{ $data := fromYaml (b64dec "{data}") }}}}"#),
            r#"{{ $_ := set $data "StateValues" $data.Values }}{{ $_ := set $data.Environment "Values" $data.Values }}"#,
            &format!(r#"{{{{ $text := b64dec "{text}" }}}}"#),
            r#"values: [{text: "{{ tpl $text $data | b64enc }}"}]"#,
            "releases: [{name: none, chart: none/none, installed: false}]\n",
        ]
        .join("\n")
    }

    /// Keeps what `helmfile build` printed for a [`renderer`](Self::renderer).
    pub fn keep_rendered(&mut self, template: Template, output: &[u8]) -> Result<(), Diagnostic> {
        let encoded = Self::all_in(output)?.pop().map(|mut state| state.body["renderedvalues"]["text"].take());
        let text = encoded.as_ref().and_then(Value::as_str).and_then(|text| STANDARD.decode(text).ok());
        let unknown = || {
            Diagnostic::new(format!("Helmfile printed nothing usable for {}", template.name))
                .hint("use Helmfile 1.0 or later; with none on the PATH, Fitout fetches one")
        };
        let text = text.ok_or_else(unknown)?;
        self.rendered.insert((template.release, template.name), text);
        Ok(())
    }
}
