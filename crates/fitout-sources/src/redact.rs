//! Keeps the passwords and tokens that URLs can carry out of messages.

pub(crate) use fitout_core::source::shown as url;

/// Another program's message on one line, with every URL in it redacted.
pub(crate) fn text(text: &str) -> String {
    let word = |word: &str| {
        let parts = word.split('\'').map(|part| if part.contains("://") { url(part) } else { part.to_owned() });
        parts.collect::<Vec<_>>().join("'")
    };
    text.split_whitespace().map(word).collect::<Vec<_>>().join(" ")
}
