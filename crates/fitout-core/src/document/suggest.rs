//! Guesses at what the author of a mistake meant.

use crate::diagnostic::near_misses;

/// What Helm, Helmfile, Flux and Argo CD call our fields, where the spelling gives no clue.
const SYNONYMS: [(&str, &str); 12] = [
    ("branch", "ref"),
    ("chart", "name"),
    ("checksum", "sha256"),
    ("commit", "ref"),
    ("current", "ready"),
    ("dependencies", "requires"),
    ("dependsOn", "requires"),
    ("helm", "chart"),
    ("needs", "requires"),
    ("tag", "ref"),
    ("url", "repo"),
    ("valuesKey", "key"),
];

pub(super) struct Guess<'a> {
    pub(super) hint: String,
    /// The fields of this map that the unknown one stands for, or belongs inside.
    pub(super) meant: Vec<&'a str>,
}

/// `key` is unknown in the map at `path`, whose fields are `valid`. `schema` has the path of every field.
pub(super) fn for_unknown_field<'a>(key: &str, path: &str, valid: &[&'a str], schema: &'a [Box<str>]) -> Guess<'a> {
    let spelt = |meant: Vec<&'a str>| Guess { hint: format!("did you mean {}?", either(&meant)), meant };
    if let Some(synonym) = valid.iter().find(|name| SYNONYMS.contains(&(key, name))) {
        return spelt(vec![synonym]);
    }
    let here = steps(path);
    let mut homes: Vec<_> = schema
        .iter()
        .map(|field| steps(field))
        .filter_map(|mut field| (field.pop() == Some(key)).then_some(field))
        .filter_map(|home| Some((distance(&here, &home)?, home)))
        .collect();
    homes.sort();
    if let Some((nearest, _)) = homes.first() {
        let homes = homes.iter().filter(|(distance, _)| distance == nearest).map(|(_, home)| home);
        let meant = homes.clone().filter_map(|home| home.get(here.len()).copied()).collect();
        let places: Vec<_> = homes.map(|home| describe(home)).collect();
        return Guess { hint: format!("`{key}` belongs {}", places.join(" or ")), meant };
    }
    match near_misses(key, valid.iter().copied()).first() {
        Some(near) => spelt(vec![near]),
        None => Guess { hint: format!("the fields here are `{}`", valid.join("`, `")), meant: Vec::new() },
    }
}

/// The keys of a path, without its list indexes.
fn steps(path: &str) -> Vec<&str> {
    path.split('.').filter(|step| step.starts_with(|c: char| c.is_ascii_alphabetic())).collect()
}

/// How far a field would have slipped from `home`; `None` where that is not a likely slip.
fn distance(here: &[&str], home: &[&str]) -> Option<usize> {
    match (here, home) {
        ([_], [_]) => Some(1),
        _ => (here.starts_with(home) || home.starts_with(here)).then(|| here.len().abs_diff(home.len())),
    }
}

fn describe(home: &[&str]) -> String {
    if home.is_empty() { "at the top level".to_owned() } else { format!("under `{}`", home.join(".")) }
}

/// Whether `text` is `word` but for its case and a slip or two.
pub(super) fn resembles(text: &str, word: &str) -> bool {
    text.len().abs_diff(word.len()) <= 2 && strsim::osa_distance(&text.to_lowercase(), &word.to_lowercase()) <= 2
}

/// "`a`, `b` or `c`".
pub(super) fn either(words: &[&str]) -> String {
    match words {
        [front @ .., last] if !front.is_empty() => format!("`{}` or `{last}`", front.join("`, `")),
        _ => format!("`{}`", words.concat()),
    }
}
