//! Keeps the passwords and tokens that URLs can carry out of messages.

/// `url` without its user, password, query and fragment. It need not be valid: those are the ones
/// most often quoted.
pub(crate) fn url(url: impl AsRef<str>) -> String {
    let url = url.as_ref();
    if let Ok(mut parsed) = url::Url::parse(url)
        && parsed.set_password(None).is_ok()
        && parsed.set_username("").is_ok()
    {
        parsed.set_query(None);
        parsed.set_fragment(None);
        return parsed.into();
    }
    let (scheme, rest) = url.split_at(url.find("://").map_or(0, |at| at + "://".len()));
    let rest = rest.rsplit('@').next().unwrap_or_default();
    format!("{scheme}{}", rest.split(['?', '#']).next().unwrap_or_default())
}

/// Another program's message on one line, with every URL in it redacted.
pub(crate) fn text(text: &str) -> String {
    let word = |word: &str| {
        let parts = word.split('\'').map(|part| if part.contains("://") { url(part) } else { part.to_owned() });
        parts.collect::<Vec<_>>().join("'")
    };
    text.split_whitespace().map(word).collect::<Vec<_>>().join(" ")
}
