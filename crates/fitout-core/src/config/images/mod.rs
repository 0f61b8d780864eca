//! Container images: their names, where objects mention them, and the rules that move them.

mod find;
mod name;
mod rules;
mod text;

use std::collections::{BTreeMap, BTreeSet};

pub(super) use self::find::{Finder, may_hold_images};
pub use self::name::Image;
pub(super) use self::rules::Rules;
pub use self::rules::{Mirror, Registry, Source};
use super::Configured;
use crate::object::Object;

/// The images in `objects`, each as its source names it, with what it became if a rule matched it.
pub fn list<'a>(
    objects: impl Iterator<Item = &'a Object>,
    configured: &Configured,
) -> BTreeMap<String, Option<String>> {
    let mut bodies: Vec<_> = objects.filter(|it| may_hold_images(it)).map(|it| (&it.id().kind, it.body())).collect();
    let mirrors = configured.images.values().filter_map(|image| name::host(image));
    let finder = Finder::new(mirrors, bodies.iter().map(|(_, body)| body));
    let mut found = BTreeSet::new();
    for (kind, body) in &mut bodies {
        finder.rewrite(kind, body, &mut |image, _| {
            found.insert(image.as_str().to_owned());
            None
        });
    }
    let matched: Vec<_> = configured.images.iter().filter(|(_, now)| found.contains(*now)).collect();
    for (_, now) in &matched {
        found.remove(*now);
    }
    let matched = matched.into_iter().map(|(was, now)| (was.clone(), Some(now.clone())));
    found.into_iter().map(|image| (image, None)).chain(matched).collect()
}
