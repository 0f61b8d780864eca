//! Telling images from the rest in free text: arguments, variables and configuration files.
//!
//! Much else is shaped like an image: `apps/v1`, `nvidia.com/gpu:NoSchedule`, `redis:6379`. So it takes
//! evidence: a digest, a registry that is known to be one, a label such as `--helper-image`, or a version.

use std::collections::HashSet;

use super::name::{self, Image};

/// Public registries whose names do not give them away.
const REGISTRIES: [&str; 10] = [
    "azurecr.io",
    "docker.io",
    "ecr-public.aws.com",
    "ecr.aws",
    "gcr.io",
    "ghcr.io",
    "mcr.microsoft.com",
    "nvcr.io",
    "pkg.dev",
    "quay.io",
];
/// Labels of a host's name that do.
const REGISTRY_WORDS: [&str; 6] = ["cr", "dkr", "docker", "harbor", "reg", "registry"];

/// What a name stands for where it was found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Usage {
    Whole,
    /// An image whose tag is given elsewhere.
    Name,
    /// A path to which a program adds the names of images, such as Istio's `hub`.
    Folder,
}

/// Hears of each image, and answers with the text to put in its place.
pub(crate) type Visitor<'a> = dyn FnMut(&Image, Usage) -> Option<String> + 'a;

/// What the flag, variable or key before a value says about it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Label {
    Other,
    /// It has to do with images, as `IMAGE_FOR_BACKUPS` has, and `imagePullSecret` too.
    Mention,
    Image,
    Repository,
    Folder,
}

impl Label {
    pub(super) fn of(text: &str) -> Self {
        const LONGEST: usize = 253;
        let letters = text.chars().take(LONGEST).filter(char::is_ascii_alphabetic);
        let word: String = letters.map(|c| c.to_ascii_lowercase()).collect();
        let ends_with = |endings: &[&str]| endings.iter().any(|ending| word.ends_with(ending));
        match () {
            () if word == "hub" || ends_with(&["registry"]) => Self::Folder,
            () if ends_with(&["repository", "imagerepo"]) => Self::Repository,
            () if ends_with(&["image", "images", "imagename", "imageref", "img"]) => Self::Image,
            () if word.starts_with("relatedimage") => Self::Image,
            () if word.contains("image") => Self::Mention,
            () => Self::Other,
        }
    }
}

/// The hosts that count as registries.
pub(super) struct Hosts(pub HashSet<String>);

impl Hosts {
    fn has(&self, host: &str) -> bool {
        let host = name::canonical_host(host);
        let is_within = |domain: &&str| host.strip_suffix(domain).is_some_and(|it| it.is_empty() || it.ends_with('.'));
        self.0.contains(&host)
            || REGISTRIES.iter().any(is_within)
            || (!host.contains(':') && host.split('.').any(|label| REGISTRY_WORDS.contains(&label)))
    }

    /// `text` with its images replaced, if any is. `label` is what comes before it.
    pub(super) fn rewrite(&self, text: &str, mut label: Label, visit: &mut Visitor) -> Option<String> {
        let (mut rewritten, mut copied) = (String::new(), 0);
        for (start, word) in words(text) {
            let name = word.trim_end_matches([':', '/', '.']);
            let (before, after) = (&text[..start], &text[start + name.len()..]);
            let image = name.contains([':', '/']).then(|| name.parse::<Image>().ok()).flatten();
            let Some((usage, image)) = image.and_then(|it| Some((self.usage(&it, label, before, after)?, it))) else {
                // A list's dash and JSON's colon stand between a key and its value.
                label = if matches!(word, "-" | ":") { label } else { Label::of(word) };
                continue;
            };
            // A label speaks for a list, but not for whatever else follows.
            let next = after.trim_start_matches(|c: char| c.is_whitespace() || "\"'\\".contains(c));
            label = if next.starts_with(',') || next.starts_with("- ") { label } else { Label::Other };
            if let Some(replacement) = visit(&image, usage).filter(|replacement| replacement != name) {
                rewritten.extend([&text[copied..start], &replacement]);
                copied = start + name.len();
            }
        }
        (copied > 0).then(|| rewritten + &text[copied..])
    }

    fn usage(&self, image: &Image, label: Label, before: &str, after: &str) -> Option<Usage> {
        let is_fragment = before.ends_with(['$', '*', ')', '}', '%', '+', '~', '^'])
            || after.trim_start_matches([':', '/', '.']).starts_with('*');
        if is_fragment {
            return None;
        }
        let is_known = image.host().is_some_and(|host| self.has(host));
        if image.version().is_empty() {
            // Without its registry, a name may be one half of `registry` and `image`.
            return match label {
                Label::Image | Label::Repository if after.starts_with('/') => is_known.then_some(Usage::Folder),
                Label::Image if image.host().is_some() => Some(Usage::Name),
                Label::Image if after.starts_with(":{") || after.starts_with(":$") => Some(Usage::Name),
                Label::Repository if is_known => Some(Usage::Name),
                Label::Folder if is_known => Some(Usage::Folder),
                _ => None,
            };
        }
        let has_path = image.name().contains('/');
        let is_release = image.tag().is_some_and(is_release);
        let is_image = image.has_digest()
            || is_known
            || match label {
                Label::Image => true,
                Label::Mention => has_path || is_release,
                _ if image.host().is_some() => is_release && image.name().matches('/').count() > 1,
                _ => has_path && is_release,
            };
        is_image.then_some(if after.starts_with(['$', '{']) { Usage::Name } else { Usage::Whole })
    }
}

/// `latest`, `v2`, `1.2-alpine`; but no port.
fn is_release(tag: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    let is_dotted = tag.starts_with(is_digit) && tag.trim_start_matches(is_digit).starts_with('.');
    tag == "latest" || is_dotted || tag.strip_prefix('v').is_some_and(|rest| rest.starts_with(is_digit))
}

/// The longest runs of what a reference or a URL's start can be made of, each with its offset.
fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let is_part = |c: char| c.is_alphanumeric() || "._-/:@".contains(c);
    let mut end = 0;
    std::iter::from_fn(move || {
        let mut start = end + text[end..].find(is_part)?;
        // The `n` of a `\n` in nested JSON belongs to no word.
        if text[..start].ends_with('\\') && text[start..].starts_with(['n', 'r', 't']) {
            start += 1;
        }
        end = text[start..].find(|c| !is_part(c)).map_or(text.len(), |length| start + length);
        Some((start, &text[start..end]))
    })
    .filter(|(_, word)| !word.is_empty())
}
