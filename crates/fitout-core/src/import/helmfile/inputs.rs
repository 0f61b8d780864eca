//! What templates take from outside the files: environment variables, and the output of commands.

use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::State;
use crate::diagnostic::{Diagnostic, Place};
use crate::import::release::looks_secret;
use crate::json::Lenient;

static ACTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)\{\{.*?\}\}").expect("the pattern is valid"));
static EXEC: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[\s({|](exec|envExec)\s").expect("the pattern is valid"));

/// The shell's `PWD` is a folder.
pub(super) fn is_credential(name: &str, text: &str) -> bool {
    !matches!(name, "PWD" | "OLDPWD") && looks_secret(name, text)
}

/// Other values for those of `variables` that look like credentials.
pub fn stand_ins(variables: &[(String, String)]) -> Vec<(String, String)> {
    // A template may calculate with a number, or decode text as base64.
    let other = |text: &str| match text.parse::<u64>() {
        Ok(2) => "3",
        Ok(_) => "2",
        Err(_) => "U0VBTEVELTI=",
    };
    let credentials = variables.iter().filter(|(name, text)| is_credential(name, text));
    credentials.map(|(name, text)| (name.clone(), other(text).to_owned())).collect()
}

/// Whether `template` has the variable's name as a word of its own.
pub fn names_variable(template: &str, name: &str) -> bool {
    template.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').any(|word| word == name)
}

/// A note for each command that `template` runs, since nothing tells whether its output is secret.
pub fn note_commands(file: &str, template: &str) -> Vec<Diagnostic> {
    let note = |start: usize| {
        let line = u32::try_from(template[..start].matches('\n').count() + 1).ok();
        Diagnostic::new("what `exec` printed is written as it is, unless it looks like a credential")
            .at(Place { line, ..Place::file(file) })
            .hint("if it is secret, move it from the add-on's `values` to a Secret or a SOPS file before you commit")
    };
    ACTION.find_iter(template).filter(|it| EXEC.is_match(it.as_str())).map(|it| note(it.start())).collect()
}

/// Whether each line of `text` stands in `file` as a scalar or a line of its own, and not as a part of one.
pub(super) fn has_whole(file: &str, text: &str) -> bool {
    let has_line = |line: &str| {
        file.match_indices(line).any(|(at, _)| {
            let before = file[..at].trim_end_matches(['"', '\'']).trim_end_matches([' ', '\t']);
            let after = file[at + line.len()..].trim_start_matches(['"', '\'']).trim_start_matches([' ', '\t']);
            (before.is_empty()
                || before.ends_with(['\n', ':', '[', ','])
                || before.ends_with(" -")
                || before.ends_with("\n-"))
                && (after.is_empty() || after.starts_with(['\r', '\n', ',', ']', '}', '#']))
        })
    };
    text.lines().map(str::trim).filter(|line| !line.is_empty()).all(has_line)
}

impl State {
    /// The files that Helmfile may have evaluated for it in `environment`, as far as the state tells.
    pub fn evaluated_files(&self, environment: &str) -> Vec<PathBuf> {
        let lists = [&self.body["bases"], &self.body["values"], &self.body["environments"][environment]["values"]];
        let named = lists.into_iter().flat_map(|list| list.items()).filter_map(Value::as_str);
        let templates = self.templates().into_iter().map(|template| template.path);
        named.map(|name| self.folder().join(name)).chain(templates).chain([self.source.clone()]).collect()
    }
}
