use serde_json::Value;

use crate::support::{Ran, Scene};

pub(crate) const KONVOY: &str = include_str!("konvoy.yaml");
pub(crate) const ACK: &str = include_str!("ack.yaml");
pub(crate) const OCM: &str = include_str!("ocm.yaml");

/// A scene with `text` in `in.yaml`.
pub(crate) fn given(text: &str) -> Scene {
    let scene = Scene::offline();
    scene.write("in.yaml", text);
    scene
}

/// As `str::replace`, but `old` must be there.
pub(crate) fn edited(text: &str, old: &str, new: &str) -> String {
    assert!(text.contains(old), "the fixture has no `{old}`");
    text.replace(old, new)
}

/// `FILE:LINE:` of the first line of `text` that holds `part`.
pub(crate) fn line_of(text: &str, part: &str) -> String {
    format!("in.yaml:{}:", 1 + text.lines().position(|line| line.contains(part)).unwrap())
}

impl Ran {
    /// An item of the `List` that `-o json` printed.
    pub(crate) fn item(&self, kind: &str, name: &str) -> Value {
        let is_it = |item: &&Value| item["kind"] == kind && item["metadata"]["name"] == name;
        let list = self.json();
        list["items"].as_array().unwrap().iter().find(is_it).cloned().unwrap_or_default()
    }

    pub(crate) fn spec(&self, addon: &str) -> Value {
        let spec = self.item("Addon", addon)["spec"].take();
        assert!(spec.is_object(), "there is no Addon {addon} in\n{}", self.text());
        spec
    }

    /// Asserts that one line has both.
    pub(crate) fn says_at(self, place: &str, text: &str) -> Self {
        let all = self.text();
        assert!(all.lines().any(|line| line.contains(place) && line.contains(text)), "no `{place} {text}` in\n{all}");
        self
    }
}
