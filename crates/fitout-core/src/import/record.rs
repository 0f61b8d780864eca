//! One whole document of another tool's.

use std::ops::Deref;

use super::{Field, Tool};
use crate::diagnostic::Diagnostic;
use crate::marks::LAST_APPLIED;
use crate::selector::Labels;

/// What an API server or `kubectl` adds to an object, and nobody wrote.
const BOOKKEEPING: [&[&str]; 12] = [
    &["apiVersion"],
    &["kind"],
    &["status"],
    &["metadata", "creationTimestamp"],
    &["metadata", "finalizers"],
    &["metadata", "generation"],
    &["metadata", "managedFields"],
    &["metadata", "ownerReferences"],
    &["metadata", "resourceVersion"],
    &["metadata", "selfLink"],
    &["metadata", "uid"],
    &["metadata", "annotations", LAST_APPLIED],
];

/// Its header can be looked at without taking anything. One that no importer enters is noted as a whole.
#[derive(Clone)]
pub struct Record(Field);

impl Deref for Record {
    type Target = Field;

    fn deref(&self) -> &Field {
        &self.0
    }
}

impl Record {
    pub(super) fn new(root: Field) -> Self {
        if root.peek("kind").is_some() {
            root.excuse(&BOOKKEEPING);
        }
        Self(root)
    }

    /// The API group, which is empty for Kubernetes' core kinds.
    pub fn group(&self) -> &str {
        self.peek("apiVersion").and_then(|text| text.split_once('/')).map_or("", |(group, _)| group)
    }

    pub fn kind(&self) -> &str {
        self.peek("kind").unwrap_or_default()
    }

    pub fn tool(&self) -> Option<Tool> {
        Tool::of(self)
    }

    /// Takes `metadata.name`, which it must have.
    pub fn name(&self) -> Option<String> {
        self.required("metadata.name", "traefik")?.text()
    }

    /// Whether it is of this API group and kind.
    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind() == kind && self.group() == group
    }

    /// Its `metadata.namespace` and `metadata.name`, without taking them. What is absent is empty.
    pub fn id(&self) -> (&str, &str) {
        (self.peek("metadata.namespace").unwrap_or_default(), self.peek("metadata.name").unwrap_or_default())
    }

    /// Takes its name and namespace, for an object that others only refer to.
    pub(crate) fn take_id(&self) {
        ["metadata.name", "metadata.namespace"].iter().filter_map(|path| self.get(path)).for_each(|it| it.take());
    }

    /// Takes `metadata.labels`.
    pub(crate) fn own_labels(&self) -> Labels {
        self.get("metadata.labels").map(|labels| labels.labels()).unwrap_or_default()
    }

    /// One annotation, not taken.
    pub fn annotation(&self, key: &str) -> Option<Field> {
        self.get("metadata.annotations")?.key(key)
    }

    /// Its annotations, none of them taken.
    pub fn annotations(&self) -> Vec<(String, Field)> {
        let all = self.get("metadata.annotations").map(|all| all.entries()).unwrap_or_default();
        all.into_iter().filter(|(key, _)| key != LAST_APPLIED).collect()
    }

    /// "HelmRelease `web`"
    pub fn title(&self) -> String {
        match (self.kind(), self.peek("metadata.name")) {
            ("", _) => "this document".to_owned(),
            (kind, None) => format!("this {kind}"),
            (kind, Some(name)) => format!("{kind} `{name}`"),
        }
    }

    pub(super) fn leftovers(&self, importer: Tool) -> Vec<Diagnostic> {
        if self.is_untouched() {
            let note = Diagnostic::new(format!("{} is not imported", self.title())).at(self.place());
            return vec![match self.tool().filter(|tool| *tool != importer) {
                Some(tool) => note.hint(format!("it looks like {}: {}", tool.files(), tool.advice())),
                None => note,
            }];
        }
        let mut fields = Vec::new();
        // Entered, so that bookkeeping alone does not make them leftovers.
        let metadata = self.node.get("metadata").and_then(|it| it.entries()).and_then(|_| self.key("metadata"));
        drop(metadata.and_then(|it| it.key("annotations")).filter(Field::is_map).map(|it| it.entries()));
        self.0.leftovers(&mut fields);
        let note =
            |field: &Field| Diagnostic::new(format!("{} is not carried over", field.subject())).at(field.place());
        fields.iter().map(note).collect()
    }
}
