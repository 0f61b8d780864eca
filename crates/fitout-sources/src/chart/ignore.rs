//! `.helmignore`, by Helm's rules, which are not Git's.

use std::path::Path;

use glob::{MatchOptions, Pattern};

/// Helm adds this to every chart's rules.
const HIDDEN_TEMPLATES: &str = "templates/.?*";

pub(super) struct Rules(Vec<Rule>);

struct Rule {
    pattern: Pattern,
    negated: bool,
    folders_only: bool,
    /// Otherwise the pattern is matched against the last component.
    whole_path: bool,
}

impl Rules {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).chain([HIDDEN_TEMPLATES]);
        lines
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
            .map(|line| Rule::parse(line).ok_or_else(|| format!(".helmignore: Helm does not accept `{line}`")))
            .collect::<Result<_, _>>()
            .map(Self)
    }

    /// A negated rule brings nothing back: it ignores all that it does not match.
    pub(super) fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        self.0.iter().any(|rule| rule.matches(path, is_folder) != rule.negated)
    }
}

impl Rule {
    fn parse(line: &str) -> Option<Self> {
        if line.contains("**") {
            return None;
        }
        let rule = line.strip_prefix('!').unwrap_or(line);
        let rule = rule.strip_suffix('/').unwrap_or(rule);
        Some(Self {
            pattern: Pattern::new(&from_go(rule.strip_prefix('/').unwrap_or(rule))).ok()?,
            negated: line.starts_with('!'),
            folders_only: line.ends_with('/'),
            whole_path: rule.contains('/'),
        })
    }

    fn matches(&self, path: &Path, is_folder: bool) -> bool {
        let subject = if self.whole_path { path.as_os_str() } else { path.file_name().unwrap_or_default() };
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        (is_folder || !self.folders_only) && self.pattern.matches_with(&subject.to_string_lossy(), options)
    }
}

/// Go's patterns escape with a backslash, and negate a class with `^`.
fn from_go(pattern: &str) -> String {
    let mut translated = String::new();
    let mut letters = pattern.chars();
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => translated.extend(letters.next().map(|escaped| Pattern::escape(&escaped.to_string()))),
            '^' if translated.ends_with('[') => translated.push('!'),
            _ => translated.push(letter),
        }
    }
    translated
}
