//! Helm matches a schema's patterns with Go's engine, whose syntax is nearly that of the `regex` crate.

use std::sync::LazyLock;

use regex::Regex;

static REPETITION: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"^\{[0-9]+(,[0-9]*)?\}").ok());

/// The same pattern for the `regex` crate. Go's classes are ASCII, and it takes as plain text a brace
/// that repeats nothing, or a `[` or `&&` within a class.
pub(super) fn from_go(pattern: &str) -> String {
    let (mut rest, mut translated) = (pattern, String::new());
    // Where the members of the open class start.
    let mut class = None;
    while let Some(letter) = rest.chars().next() {
        let mut length = letter.len_utf8();
        let at = pattern.len() - rest.len();
        match (letter, class) {
            ('\\', _) => length = escape(rest, class.is_some(), &mut translated),
            ('[', None) => {
                length += usize::from(rest.starts_with("[^"));
                class = Some(at + length);
                translated.push_str(&rest[..length]);
            }
            ('[', Some(_)) if rest.starts_with("[:") && rest.contains(":]") => {
                length = rest.find(":]").map_or(length, |end| end + 2);
                translated.push_str(&rest[..length]);
            }
            (']', Some(start)) if at > start => {
                class = None;
                translated.push(']');
            }
            ('-', Some(start)) if at == start || translated.ends_with(['-', ']']) => translated.push_str(r"\-"),
            ('[' | ']' | '&' | '~', Some(_)) | ('}', None) => translated.extend(['\\', letter]),
            ('{', None) => match REPETITION.as_ref().and_then(|repetition| repetition.find(rest)) {
                Some(repetition) => {
                    length = repetition.len();
                    translated.push_str(repetition.as_str());
                }
                None => translated.push_str(r"\{"),
            },
            _ => translated.push(letter),
        }
        rest = &rest[length..];
    }
    translated
}

/// Translates the escape that `text` starts with, and returns its length.
fn escape(text: &str, in_class: bool, translated: &mut String) -> usize {
    let letter = text[1..].chars().next();
    let mut length = 1 + letter.map_or(0, char::len_utf8);
    translated.push_str(match letter {
        Some('d') => "[0-9]",
        Some('D') => "[^0-9]",
        Some('w') => "[0-9A-Za-z_]",
        Some('W') => "[^0-9A-Za-z_]",
        Some('s') => r"[\t\n\f\r ]",
        Some('S') => r"[^\t\n\f\r ]",
        Some('<' | '>' | '_') => &text[1..2],
        Some('Q') if !in_class => {
            let quoted = text[2..].split(r"\E").next().unwrap_or_default();
            translated.push_str(&regex::escape(quoted));
            return text.len().min(quoted.len() + 4);
        }
        Some('p' | 'P' | 'x') if text[2..].starts_with('{') => {
            length = text.find('}').map_or(text.len(), |end| end + 1);
            &text[..length]
        }
        _ => &text[..length],
    });
    length
}
