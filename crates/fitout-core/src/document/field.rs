//! One value of a document, and the readers of plain types.
//!
//! A reader is a function from a [`Field`] to `Option<T>`. It returns `None` only after an error was
//! noted, and reads all that it can either way. Readers are the only description of a document's
//! shape: to learn which fields exist, [`survey`] runs them over a document that has them all.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::fmt::{Display, Write};
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use serde_json::{Map, Value};

use crate::diagnostic::Diagnostic;
use crate::yaml::{Entry, Meaning, Node, Position, Shape};

/// Runs `reader` on a whole document.
pub(super) fn read<T>(
    file: &Arc<str>,
    node: &Node,
    reader: impl Fn(&Field) -> Option<T>,
) -> Result<T, Vec<Diagnostic>> {
    let survey = |field: &Field| drop(reader(field));
    let notes = Notes::new(file, Some(&survey));
    let value = reader(&Field { notes: &notes, node, path: String::new(), at: node.at });
    let problems = notes.problems.take();
    value.filter(|_| problems.is_empty()).ok_or(problems)
}

/// The path of every field that `reader` asks for, with `0` for a list's items.
pub(super) fn survey(reader: &dyn Fn(&Field)) -> Vec<Box<str>> {
    let file = "".into();
    let notes = Notes::new(&file, None);
    let node = Node { at: Position::START, shape: Shape::Map([].into()) };
    reader(&Field { notes: &notes, node: &node, path: String::new(), at: node.at });
    notes.surveyed.take().into_iter().collect()
}

pub(super) struct Notes<'a> {
    file: &'a Arc<str>,
    problems: RefCell<Vec<Diagnostic>>,
    surveyed: RefCell<BTreeSet<Box<str>>>,
    /// The document's reader. Absent during the survey itself.
    survey: Option<&'a dyn Fn(&Field)>,
    schema: OnceCell<Vec<Box<str>>>,
}

impl<'a> Notes<'a> {
    fn new(file: &'a Arc<str>, survey: Option<&'a dyn Fn(&Field)>) -> Self {
        Self { file, problems: RefCell::default(), surveyed: RefCell::default(), survey, schema: OnceCell::new() }
    }

    /// While surveying, every field counts as present and every list has one item.
    pub(super) fn surveying(&self) -> bool {
        self.survey.is_none()
    }

    pub(super) fn schema(&self) -> &[Box<str>] {
        self.schema.get_or_init(|| self.survey.map(survey).unwrap_or_default())
    }

    pub(super) fn report(&self, at: Position, message: String, hint: impl Display) {
        self.problems.borrow_mut().push(Diagnostic::new(message).at(at.in_file(self.file)).hint(hint.to_string()));
    }
}

pub(super) struct Field<'a> {
    pub(super) notes: &'a Notes<'a>,
    pub(super) node: &'a Node,
    pub(super) path: String,
    pub(super) at: Position,
}

impl<'a> Field<'a> {
    /// A scalar is placed at its value, and anything else at `key_at`.
    pub(super) fn child(&self, step: impl Display, key_at: Position, node: &'a Node) -> Self {
        // With room to spare, since growing a path for every field shows on a large catalog.
        let mut path = String::with_capacity(self.path.len() + 24);
        path.extend([self.path.as_str(), if self.path.is_empty() { "" } else { "." }]);
        let _ = write!(path, "{step}");
        let at = if node.text().is_some() { node.at } else { key_at };
        if self.notes.surveying() {
            self.notes.surveyed.borrow_mut().insert(path.as_str().into());
        }
        Self { notes: self.notes, node, path, at }
    }

    /// A map with no fields, in this one's place.
    pub(super) fn empty(&self) -> Self {
        static EMPTY: LazyLock<Node> = LazyLock::new(|| Node { at: Position::START, shape: Shape::Map([].into()) });
        Self { notes: self.notes, node: &EMPTY, path: self.path.clone(), at: self.at }
    }

    /// What a message calls this field.
    pub(super) fn subject(&self) -> String {
        if self.path.is_empty() { "the document".to_owned() } else { format!("`{}`", self.path) }
    }

    /// Notes an error whose message is this field's name and then `predicate`.
    pub(super) fn fail<T>(&self, predicate: impl Display, hint: impl Display) -> Option<T> {
        self.notes.report(self.at, format!("{} {predicate}", self.subject()), hint);
        None
    }

    pub(super) fn mismatch<T>(&self, wanted: &str, hint: impl Display) -> Option<T> {
        self.fail(format!("must be {wanted}, but is {}", self.node.describe()), hint)
    }

    /// The entries of a map, with an error for each key that is written twice.
    pub(super) fn entries(&self, hint: impl Display) -> Option<&'a [Entry]> {
        let entries = self.node.entries().or_else(|| self.mismatch("a map", hint))?;
        let repeats = |(index, entry): (usize, &Entry)| entries[..index].iter().any(|it| it.key.text == entry.key.text);
        // For a few keys, comparing them is quicker than hashing.
        if entries.len() > 16 || entries.iter().enumerate().any(repeats) {
            self.refuse_duplicates(entries, |key| key.key.text.to_string());
        }
        Some(entries)
    }

    fn refuse_duplicates(&self, entries: &[Entry], key_of: fn(&Entry) -> String) {
        let mut seen = HashMap::new();
        for entry in entries.iter().filter(|entry| !entry.merged) {
            if let Some(earlier) = seen.insert(key_of(entry), entry.at) {
                let message = format!("duplicate key `{}` in {}", entry.key.text, self.subject());
                let missing_separator = if self.path.is_empty() { ", or put `---` between the documents" } else { "" };
                self.notes.report(
                    entry.at,
                    message,
                    format!("it is on line {} too: keep one{missing_separator}", earlier.line),
                );
            }
        }
    }

    fn refuse_duplicates_within(&self, node: &Node) {
        let entries = node.entries().unwrap_or_default();
        self.refuse_duplicates(entries, |entry| entry.key.to_key());
        let children = entries.iter().map(|entry| &entry.value).chain(node.items().unwrap_or_default());
        children.for_each(|child| self.refuse_duplicates_within(child));
    }
}

/// Any scalar as it was written, so that `1.10`, `1234567` and `y` need no quotes.
pub(super) fn text(field: &Field) -> Option<String> {
    match field.node.text() {
        Some("") => field.fail("is empty", "give it a value, or leave it out"),
        Some(text) => Some(text.to_owned()),
        None => field.mismatch("a string", "write one value after the colon, in quotes if it starts with `[` or `{`"),
    }
}

/// A string that passes `is_valid`. `rule` says what does.
pub(super) fn checked(field: &Field, is_valid: impl Fn(&str) -> bool, rule: &str) -> Option<String> {
    let text = text(field)?;
    if is_valid(&text) { Some(text) } else { field.fail("is not valid", rule) }
}

/// A type that is written as a string, and whose error says how.
pub(super) fn parsed<T: FromStr<Err: Display>>(field: &Field) -> Option<T> {
    text(field)?.parse().map_or_else(|rule| field.fail("is not valid", rule), Some)
}

/// One of a few words.
pub(super) fn word<T: Copy>(field: &Field, words: &[(&str, T)]) -> Option<T> {
    let text = text(field)?;
    words.iter().find(|(word, _)| *word == text).map(|(_, value)| *value).or_else(|| {
        let words: Vec<_> = words.iter().map(|(word, _)| *word).collect();
        field.fail("is not valid", format!("write {}", super::suggest::either(&words)))
    })
}

pub(super) fn boolean(field: &Field) -> Option<bool> {
    match &field.node.shape {
        Shape::Scalar(scalar) if let Meaning::Bool(flag) = scalar.meaning => Some(flag),
        _ => field.mismatch("a boolean", "write `true` or `false`, without quotes"),
    }
}

/// A map of anything, read as Helm reads values.
pub(super) fn values(field: &Field) -> Option<Map<String, Value>> {
    field.refuse_duplicates_within(field.node);
    field.node.to_map().or_else(|| field.mismatch("a map", "indent `key: value` lines below it, with no `|` or `-`"))
}

pub(super) fn list<T>(item: impl Fn(&Field) -> Option<T>) -> impl Fn(&Field) -> Option<Vec<T>> {
    move |field| {
        let items = match field.node.items() {
            Some(items) => items,
            None if field.notes.surveying() => std::slice::from_ref(field.node),
            None => return field.mismatch("a list", "start each item with `- `, or put the items in `[ ]`"),
        };
        let read: Vec<_> =
            items.iter().enumerate().map(|(index, node)| item(&field.child(index, node.at, node))).collect();
        read.into_iter().collect()
    }
}
