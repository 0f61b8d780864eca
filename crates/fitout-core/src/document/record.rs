//! Maps with a fixed set of fields.

use super::field::Field;
use super::suggest;

/// A map being read. Its valid fields are those that its reader asks for, so a reader must ask for all
/// of them before it gives up on any with `?`.
pub(super) struct Record<'a> {
    pub(super) field: &'a Field<'a>,
    asked: Vec<&'static str>,
    lacks: Vec<Lack>,
}

/// Something missing. It is reported last, unless an unknown field was probably meant for it.
struct Lack {
    keys: Vec<&'static str>,
    hint: String,
}

/// Reads a map with `read`, then reports the fields that it did not ask for. `example` shows such a map.
pub(super) fn record<T>(field: &Field, example: &str, read: impl FnOnce(&mut Record) -> Option<T>) -> Option<T> {
    let entries = field.entries(format_args!("write it like `{example}`"))?;
    let mut record = Record { field, asked: Vec::with_capacity(32), lacks: Vec::new() };
    let value = read(&mut record);
    for entry in entries.iter().filter(|entry| !record.asked.contains(&&*entry.key.text)) {
        let guess = suggest::for_unknown_field(&entry.key.text, &field.path, &record.asked, field.notes.schema());
        record.lacks.retain(|lack| !lack.keys.iter().any(|key| guess.meant.contains(key)));
        field.notes.report(entry.at, format!("unknown field `{}` in {}", entry.key.text, field.subject()), guess.hint);
    }
    for Lack { keys, hint } in record.lacks {
        field.fail::<()>(format!("has no {}", suggest::either(&keys)), hint);
    }
    value
}

impl Record<'_> {
    /// A field that is left empty counts as absent.
    pub(super) fn has(&self, key: &str) -> bool {
        self.field.node.get(key).is_some_and(|node| !node.is_null())
    }

    pub(super) fn optional<T>(&mut self, key: &'static str, read: impl FnOnce(&Field) -> Option<T>) -> Option<T> {
        self.asked.push(key);
        let field = self.field;
        match field.node.entry(key) {
            Some(entry) if !entry.value.is_null() => read(&field.child(key, entry.at, &entry.value)),
            None if field.notes.surveying() => read(&field.child(key, field.at, field.node)),
            _ => None,
        }
    }

    /// `example` is a value for the hint when the field is missing.
    pub(super) fn required<T>(
        &mut self,
        key: &'static str,
        example: &str,
        read: impl FnOnce(&Field) -> Option<T>,
    ) -> Option<T> {
        if !self.has(key) {
            self.lacks.push(Lack { keys: vec![key], hint: format!("add it, like `{key}: {example}`") });
        }
        self.optional(key, read)
    }

    /// Accepts a field without looking at it.
    pub(super) fn ignore(&mut self, key: &'static str) {
        self.optional(key, |_| Some(()));
    }

    /// Refuses two fields that stand for the same thing.
    pub(super) fn exclude(&self, first: &str, second: &str) {
        if let Some(entry) = self.field.node.entry(second).filter(|_| self.has(first) && self.has(second)) {
            let message = format!("{} has both `{first}` and `{second}`", self.field.subject());
            self.field.notes.report(entry.at, message, "keep one of them");
        }
    }

    /// Insists on at least one of the fields asked for so far.
    pub(super) fn require_any(&mut self, hint: &str) {
        if !self.asked.iter().any(|key| self.has(key)) {
            self.lacks.push(Lack { keys: self.asked.clone(), hint: hint.to_owned() });
        }
    }

    /// Reads the one form whose fields are present. `hint` is for when there are none, or several.
    pub(super) fn one_of<T>(&mut self, hint: &str, forms: &[fn(&mut Record) -> Option<T>]) -> Option<T> {
        let (mut leading_keys, mut present) = (Vec::new(), Vec::new());
        for form in forms {
            let mut attempt = Record { field: self.field, asked: Vec::new(), lacks: Vec::new() };
            let value = form(&mut attempt);
            leading_keys.extend(attempt.asked.first());
            present.extend(attempt.asked.iter().find(|key| self.has(key)).map(|key| (*key, value, attempt.lacks)));
            self.asked.extend(attempt.asked);
        }
        if let [(first, ..), (second, ..), ..] = present[..] {
            return self.field.fail(format!("has both `{first}` and `{second}`"), hint);
        }
        let (_, value, lacks) =
            present.pop().unwrap_or(("", None, vec![Lack { keys: leading_keys, hint: hint.to_owned() }]));
        self.lacks.extend(lacks);
        value
    }
}
