//! Mirror rules and overrides: what an image becomes.

use std::collections::{HashMap, HashSet};
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::name::{self, Image};
use super::text::Usage;
use crate::config::{Config, serde_as_str};

const EVERY_REGISTRY: &str = "*";

/// Images beneath `source` are pulled from beneath `mirror`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Registry {
    /// A registry, with as many whole path segments as wanted. `*` is any, which becomes part of the path.
    /// Without a source, every image keeps only its last segment.
    #[serde(default, skip_serializing_if = "Source::is_empty")]
    pub source: Source,
    /// What takes the place of `source`, such as `registry.example.com/quay`.
    pub mirror: Mirror,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Source(String);

#[derive(Clone, Debug, PartialEq)]
pub struct Mirror(String);

#[derive(Debug, thiserror::Error)]
#[error("write a registry or a path in one, like `quay.io/team`, with no `https://` and no tag; or `'*'` for any")]
pub struct InvalidSource;

#[derive(Debug, thiserror::Error)]
#[error("write a registry or a path in one, like `registry.example.com:5000/quay`, with no `https://` and no tag")]
pub struct InvalidMirror;

impl Source {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The same text for every way to write this source. Both that match everything are empty.
    pub(crate) fn canonical(&self) -> String {
        if self.is_empty() || self.0 == EVERY_REGISTRY { String::new() } else { canonical_prefix(&self.0) }
    }
}

impl Mirror {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Source {
    type Err = InvalidSource;

    fn from_str(text: &str) -> Result<Self, InvalidSource> {
        let prefix = text.strip_suffix('/').unwrap_or(text);
        let is_valid = matches!(text, "" | EVERY_REGISTRY) || name::is_host(prefix) || name::is_name(prefix);
        is_valid.then(|| Self(prefix.to_owned())).ok_or(InvalidSource)
    }
}

impl FromStr for Mirror {
    type Err = InvalidMirror;

    fn from_str(text: &str) -> Result<Self, InvalidMirror> {
        let prefix = text.strip_suffix('/').unwrap_or(text);
        let is_valid = name::is_host(prefix) || (name::host(prefix).is_some() && name::is_name(prefix));
        is_valid.then(|| Self(prefix.to_owned())).ok_or(InvalidMirror)
    }
}

serde_as_str!(Source);
serde_as_str!(Mirror);

fn canonical_prefix(prefix: &str) -> String {
    if name::is_host(prefix) { name::canonical_host(prefix) } else { name::with_host(prefix) }
}

/// A config's image rules, indexed by canonical name.
#[derive(Default)]
pub(crate) struct Rules<'a> {
    overrides: HashMap<String, &'a Image>,
    replacements: HashSet<String>,
    sources: HashMap<String, &'a Mirror>,
    mirrors: HashSet<String>,
    catch_all: Option<&'a Registry>,
}

impl<'a> Rules<'a> {
    /// `None` if there are none.
    pub(crate) fn of(config: &'a Config) -> Option<Self> {
        let mut rules = Self::default();
        for (image, replacement) in config.image_overrides.iter().flatten() {
            rules.overrides.insert(image.canonical(), replacement);
            rules.replacements.insert(replacement.canonical());
        }
        for registry in config.registries.iter().flatten() {
            rules.mirrors.insert(canonical_prefix(registry.mirror.as_str()));
            let source = registry.source.canonical();
            if source.is_empty() {
                rules.catch_all = Some(registry);
                continue;
            }
            // `busybox` may mean an owner on Docker Hub, or an image that has none.
            rules.sources.entry(name::in_library(&source)).or_insert(&registry.mirror);
            rules.sources.insert(source, &registry.mirror);
        }
        (!rules.overrides.is_empty() || !rules.mirrors.is_empty()).then_some(rules)
    }

    /// What the rules show to be registries.
    pub(crate) fn hosts(&self) -> impl Iterator<Item = &str> {
        let names = self.overrides.keys().chain(self.sources.keys()).chain(&self.mirrors).chain(&self.replacements);
        names.filter_map(|name| name.split('/').next())
    }

    /// What `image` becomes, which is itself if it is where a rule would put it. `None` if no rule matches.
    pub(crate) fn apply(&self, image: &Image, usage: Usage) -> Option<String> {
        let name = if usage == Usage::Folder { name::with_host(image.name()) } else { image.full_name() };
        if let Some(replacement) = self.override_of(image, &name) {
            return Some(match replacement.version() {
                version if version.is_empty() || usage != Usage::Whole => {
                    format!("{}{}", replacement.name(), image.version())
                }
                _ => replacement.as_str().to_owned(),
            });
        }
        if self.replacements.contains(&name) || self.replacements.contains(&image.canonical()) {
            return Some(image.as_str().to_owned());
        }
        for prefix in std::iter::successors(Some(&*name), |prefix| Some(prefix.rsplit_once('/')?.0)) {
            if let Some(Mirror(mirror)) = self.sources.get(prefix) {
                let rest = &name[prefix.len()..];
                // A registry alone is no image.
                let is_bare = rest.is_empty() && usage != Usage::Folder && !mirror.contains('/');
                let rest = if is_bare { last_segment(&name) } else { rest };
                return Some(format!("{mirror}{rest}{}", image.version()));
            }
            if self.mirrors.contains(prefix) {
                return Some(image.as_str().to_owned());
            }
        }
        let Registry { source, mirror: Mirror(mirror) } = self.catch_all?;
        Some(match usage {
            // A port's colon cannot stand in a path.
            _ if !source.is_empty() => format!("{mirror}/{}{}", name.replace(':', "-"), image.version()),
            Usage::Folder => mirror.clone(),
            Usage::Whole | Usage::Name => format!("{mirror}{}{}", last_segment(&name), image.version()),
        })
    }

    fn override_of(&self, image: &Image, name: &str) -> Option<&'a Image> {
        let tag = image.tag().map(|tag| format!(":{tag}")).unwrap_or_default();
        [image.version(), &tag, ""].iter().find_map(|version| self.overrides.get(&format!("{name}{version}")).copied())
    }
}

/// With its `/`.
fn last_segment(name: &str) -> &str {
    &name[name.rfind('/').unwrap_or_default()..]
}
