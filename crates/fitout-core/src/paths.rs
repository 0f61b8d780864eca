//! What the text of a path or an address says about it.

use std::path::{Component, Path};

/// Whether it names something beneath a folder, and cannot leave that.
pub fn is_plain(path: &str) -> bool {
    !path.is_empty() && Path::new(path).components().all(|it| matches!(it, Component::Normal(_)))
}

pub fn is_yaml_or_json(path: &Path) -> bool {
    path.extension().is_some_and(|it| ["yaml", "yml", "json"].iter().any(|known| it.eq_ignore_ascii_case(known)))
}

pub fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// Whether git reads this repository from the disk.
pub fn is_local_repository(url: &str) -> bool {
    url.starts_with("file://") || url.split_once(':').is_none_or(|(before, _)| before.contains('/'))
}
