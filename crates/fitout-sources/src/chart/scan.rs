//! What a chart may ask of the cluster, judged from its text.
//!
//! In doubt the answer is yes: a false alarm costs a render and its random values, and a miss gives a wrong one.

use std::borrow::Cow;

pub(super) fn calls_lookup<'a>(files: impl Iterator<Item = (&'a str, &'a [u8])>) -> bool {
    let mut texts = files.filter_map(|(path, bytes)| template_text(path, bytes)).filter(|text| text.contains("lookup"));
    texts.any(|text| actions(&text).flat_map(words).any(|word| word == "lookup"))
}

/// Whether two renders of the same values may differ. `tpl` can call any function, by a name that is put together.
pub(super) fn may_generate<'a>(files: impl Iterator<Item = (&'a str, &'a [u8])>) -> bool {
    const STARTS: [&str; 6] = ["rand", "gen", "uuid", "date", "htmlDate", "encrypt"];
    const OTHERS: [&str; 6] = ["tpl", "now", "ago", "shuffle", "bcrypt", "htpasswd"];
    let is_chancy = |word: &str| OTHERS.contains(&word) || STARTS.iter().any(|start| word.starts_with(start));
    let mut texts = files.filter(|(path, _)| path.starts_with("templates/")).map(|(_, it)| String::from_utf8_lossy(it));
    texts.any(|text| actions(&text).flat_map(words).any(is_chancy))
}

pub(super) fn wants_facts<'a>(files: impl Iterator<Item = (&'a str, &'a [u8])>) -> bool {
    let mut texts = files.filter_map(|(path, bytes)| template_text(path, bytes));
    texts.any(|text| fitout_core::hosting::CHART_FACTS.iter().any(|name| text.contains(name)))
}

/// Beside templates and values, `tpl` can run any file that `.Files` reaches.
pub(super) fn template_text<'a>(path: &str, bytes: &'a [u8]) -> Option<Cow<'a, str>> {
    if path.starts_with("templates/") || path == "values.yaml" {
        return Some(String::from_utf8_lossy(bytes));
    }
    if path.starts_with("crds/") || path.starts_with("README") || path.ends_with(".md") {
        return None;
    }
    str::from_utf8(bytes).ok().filter(|text| text.contains("{{")).map(Cow::Borrowed)
}

/// What stands between each `{{` and its `}}`, except comments.
pub(super) fn actions(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        loop {
            text = text.split_once("{{")?.1;
            match text.strip_prefix("- ").unwrap_or(text).strip_prefix("/*") {
                Some(comment) => text = comment.split_once("*/")?.1,
                None => {
                    let (action, rest) = text.split_at(action_length(text.as_bytes()));
                    text = rest;
                    return Some(action);
                }
            }
        }
    })
}

/// A `}}` inside a string does not end the action.
fn action_length(text: &[u8]) -> usize {
    let mut quote = None;
    let mut bytes = text.iter().copied().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match (quote, byte) {
            (None, b'}') if text[at..].starts_with(b"}}") => return at,
            (None, b'"' | b'`') => quote = Some(byte),
            (None | Some(b'"'), b'\\') => _ = bytes.next(),
            (Some(b'"'), b'"' | b'\n') | (Some(b'`'), b'`') => quote = None,
            _ => {}
        }
    }
    text.len()
}

/// A word is a function, a chain of fields such as `$.Values.a`, or a name such as `apps/v1`.
pub(super) fn words(action: &str) -> impl Iterator<Item = &str> {
    let is_in_word = |letter: char| letter.is_alphanumeric() || matches!(letter, '_' | '.' | '$' | '/');
    action.split(move |letter| !is_in_word(letter)).filter(|word| !word.is_empty())
}
