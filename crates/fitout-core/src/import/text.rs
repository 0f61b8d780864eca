//! Names and URLs, made fit for a document.

use std::collections::HashSet;

use super::Field;

const LONGEST_NAME: usize = 63;

/// Hands out names that an add-on or any other document may have, and none twice.
#[derive(Default)]
pub(super) struct FirstCome(HashSet<String>);

impl FirstCome {
    /// `wanted` as a DNS label. If that is taken, `qualifier` and then a number tell it apart.
    pub(super) fn claim(&mut self, wanted: &str, qualifier: &str) -> String {
        let plain = [label(wanted, LONGEST_NAME), label(&format!("{wanted}-{qualifier}"), LONGEST_NAME)];
        // From the count on, so that many of one name do not each try every number.
        let numbered = (self.0.len()..).map(|number| format!("{}-{number}", label(wanted, LONGEST_NAME - 8)));
        let name = plain.into_iter().chain(numbered).find(|name| !self.0.contains(name)).unwrap_or_default();
        self.0.insert(name.clone());
        name
    }
}

pub(super) fn label(text: &str, longest: usize) -> String {
    let fit = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
    text.chars().map(fit).take(longest).collect::<String>().trim_matches('-').to_owned()
}

/// Takes the URL in `field`, and leaves out any login with a note.
pub(super) fn url_without_login(field: &Field, hint: &str) -> Option<String> {
    let url = field.text().filter(|url| !url.is_empty())?;
    let start = url.find("://").map_or(0, |at| at + "://".len());
    // A password may hold a `/` that nobody escaped, so an `@` after a `:` counts wherever it is.
    let is_login =
        |at: &usize| url[start..start + at].split('/').next().is_some_and(|it| it.len() == *at || it.contains(':'));
    let Some(length) = url[start..].rfind('@').filter(is_login) else { return Some(url) };
    field.note("has a login, which is left out", hint);
    Some(format!("{}{}", &url[..start], &url[start + length + 1..]))
}
