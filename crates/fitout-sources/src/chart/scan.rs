//! What a chart may ask of the cluster, judged from its text.
//!
//! In doubt the answer is yes: a false alarm costs a render, and a miss gives a wrong one.

use std::borrow::Cow;
use std::collections::BTreeSet;

use crate::NamedApis;

/// How an action uses `.Capabilities.APIVersions`, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ApiUse {
    None,
    /// Each `Has` is followed by the name in quotes.
    ByLiteral,
    ByName,
    Whole,
}

/// Whether these files may call `lookup`, and the APIs that they may ask about.
pub(super) fn scan<'a>(files: impl Iterator<Item = (&'a str, &'a [u8])>) -> (bool, NamedApis) {
    let texts: Vec<_> = files.filter_map(|(path, bytes)| template_text(path, bytes)).collect();
    let mut calls_lookup = false;
    let (mut api_use, mut asked) = (ApiUse::None, BTreeSet::new());
    let relevant =
        texts.iter().filter(|text| ["lookup", "Capabilities", "APIVersions"].iter().any(|word| text.contains(word)));
    for action in relevant.flat_map(|text| actions(text)) {
        let words: Vec<_> = action.split(|letter| !is_word(letter)).filter(|word| !word.is_empty()).collect();
        if words.contains(&"lookup") {
            calls_lookup = true;
            // It fails while the API is not served.
            asked.extend(api_names(&[action.into()]));
        }
        let literals = literals_asked_for(action).filter(|_| !words.iter().any(|word| word.ends_with("Capabilities")));
        api_use = api_use.max(if literals.is_some() { ApiUse::ByLiteral } else { use_of_apis(&words) });
        asked.extend(literals.into_iter().flatten().map(str::to_owned));
    }
    let named_apis = match api_use {
        ApiUse::None => NamedApis::None,
        ApiUse::ByLiteral => NamedApis::Some(asked),
        ApiUse::ByName => NamedApis::Some(api_names(&texts)),
        ApiUse::Whole => NamedApis::All,
    };
    (calls_lookup, named_apis)
}

/// Whether two renders of the same values may differ. `tpl` can call any function, by a name that is put together.
pub(super) fn may_generate<'a>(files: impl Iterator<Item = (&'a str, &'a [u8])>) -> bool {
    const STARTS: [&str; 6] = ["rand", "gen", "uuid", "date", "htmlDate", "encrypt"];
    const OTHERS: [&str; 6] = ["tpl", "now", "ago", "shuffle", "bcrypt", "htpasswd"];
    let is_chancy = |word: &str| OTHERS.contains(&word) || STARTS.iter().any(|start| word.starts_with(start));
    let mut texts = files.filter(|(path, _)| path.starts_with("templates/")).map(|(_, it)| String::from_utf8_lossy(it));
    texts.any(|text| actions(&text).flat_map(|action| action.split(|letter| !is_word(letter))).any(is_chancy))
}

pub(super) fn wants_facts<'a>(files: impl Iterator<Item = (&'a str, &'a [u8])>) -> bool {
    let mut texts = files.filter_map(|(path, bytes)| template_text(path, bytes));
    texts.any(|text| fitout_core::hosting::CHART_FACTS.iter().any(|name| text.contains(name)))
}

/// Beside templates and values, `tpl` can run any file that `.Files` reaches.
fn template_text<'a>(path: &str, bytes: &'a [u8]) -> Option<Cow<'a, str>> {
    if path.starts_with("templates/") || path == "values.yaml" {
        return Some(String::from_utf8_lossy(bytes));
    }
    if path.starts_with("crds/") || path.starts_with("README") || path.ends_with(".md") {
        return None;
    }
    str::from_utf8(bytes).ok().filter(|text| text.contains("{{")).map(Cow::Borrowed)
}

/// What stands between each `{{` and its `}}`, except comments.
fn actions(mut text: &str) -> impl Iterator<Item = &str> {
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
fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '_' | '.' | '$' | '/')
}

/// `None` unless the action uses `APIVersions`, and only as `APIVersions.Has "name"`.
fn literals_asked_for(action: &str) -> Option<Vec<&str>> {
    let literals = action.split("APIVersions").skip(1).map(|rest| {
        let (literal, _) = rest.strip_prefix(".Has")?.trim_start().strip_prefix('"')?.split_once('"')?;
        (!literal.contains('\\')).then_some(literal)
    });
    literals.collect::<Option<Vec<_>>>().filter(|literals| !literals.is_empty())
}

fn use_of_apis(words: &[&str]) -> ApiUse {
    let any = |functions: &[&str]| words.iter().any(|word| functions.contains(word));
    // A name that is put together is in no string of the chart.
    let by_name = || if any(&["print", "printf", "join", "replace"]) { ApiUse::Whole } else { ApiUse::ByName };
    let use_of = |word: &&str| match word.rsplit('.').next() {
        _ if word.ends_with(".APIVersions.Has") => by_name(),
        Some("APIVersions") if any(&["has", "mustHas", ".Has"]) && !any(&["range"]) => by_name(),
        Some("APIVersions") => ApiUse::Whole,
        Some("Capabilities") if words.len() == 1 || any(&["toYaml", "toJson", "toPrettyJson"]) => ApiUse::Whole,
        _ => ApiUse::None,
    };
    words.iter().map(use_of).max().unwrap_or(ApiUse::None)
}

fn api_names(texts: &[Cow<'_, str>]) -> BTreeSet<String> {
    let lines = texts.iter().flat_map(|text| text.lines()).filter(|line| line.contains("/v") || line.contains("v1/"));
    lines
        .flat_map(|line| {
            line.split(|letter: char| !(letter.is_ascii_alphanumeric() || matches!(letter, '.' | '-' | '/')))
        })
        .filter(|word| is_api(word))
        .map(str::to_owned)
        .collect()
}

fn is_api(word: &str) -> bool {
    let is_group =
        |group: &str| group.starts_with(|first: char| first.is_ascii_alphanumeric()) && group == group.to_lowercase();
    let is_kind = |kind: &str| kind.starts_with(|first: char| first.is_ascii_uppercase()) && !kind.contains(['.', '-']);
    match word.split('/').collect::<Vec<_>>()[..] {
        ["v1", kind] => is_kind(kind),
        [group, version] => is_group(group) && is_version(version),
        [group, version, kind] => is_group(group) && is_version(version) && is_kind(kind),
        _ => false,
    }
}

/// `v1` and `v2beta1`, and also the likes of `v1api20230101` that some operators serve.
fn is_version(version: &str) -> bool {
    version.strip_prefix('v').is_some_and(|rest| {
        rest.starts_with(|first: char| first.is_ascii_digit())
            && rest.chars().all(|letter| letter.is_ascii_digit() || letter.is_ascii_lowercase())
    })
}
