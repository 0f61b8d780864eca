//! A part of a foreign document, which knows its place and whether an importer has taken it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt::Display;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::{Map, Value};

use crate::diagnostic::{Diagnostic, Place};
use crate::document::unpack;
use crate::selector::Labels;
use crate::yaml::{Meaning, Node, Position, Shape};

/// Parts a path's steps, since keys may hold dots. No YAML file holds it unescaped.
const STEP: char = '\0';

#[derive(Default)]
pub(super) struct Log {
    pub(super) notes: RefCell<Vec<Diagnostic>>,
    pub(super) errors: RefCell<Vec<Diagnostic>>,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Use {
    /// Its parts are accounted for one by one.
    Entered,
    Taken,
}

/// What the fields of one document share.
struct Sheet {
    file: Arc<str>,
    uses: RefCell<HashMap<String, Use>>,
    log: Rc<Log>,
}

/// To find a field takes nothing, and to read it takes it. One of the wrong type reads as absent, and
/// fails the import.
#[derive(Clone)]
pub struct Field {
    sheet: Rc<Sheet>,
    pub(super) node: Node,
    path: String,
    at: Position,
}

impl Field {
    pub(super) fn root(file: &Arc<str>, node: &Node, log: &Rc<Log>) -> Self {
        let sheet = Sheet { file: file.clone(), uses: RefCell::default(), log: log.clone() };
        Self { sheet: Rc::new(sheet), node: node.clone(), path: String::new(), at: node.at }
    }

    fn child(&self, step: impl Display, at: Position, node: &Node) -> Self {
        Self { sheet: self.sheet.clone(), node: node.clone(), path: format!("{}{STEP}{step}", self.path), at }
    }

    fn mark(&self, new: Use) {
        let mut uses = self.sheet.uses.borrow_mut();
        if uses.get(&self.path).is_none_or(|old| *old < new) {
            uses.insert(self.path.clone(), new);
        }
    }

    pub fn place(&self) -> Place {
        self.at.in_file(&self.sheet.file)
    }

    /// What a message calls it, such as `` `spec.chart` ``.
    pub fn subject(&self) -> String {
        match self.path.strip_prefix(STEP) {
            Some(path) => format!("`{}`", path.replace(STEP, ".")),
            None => "the document".to_owned(),
        }
    }

    /// The field at a path such as `spec.chart.name`, unless it is empty.
    pub fn get(&self, path: &str) -> Option<Self> {
        path.split('.').try_fold(self.clone(), |field, key| field.key(key))
    }

    /// As [`get`](Self::get), for one key that may hold dots.
    pub fn key(&self, key: &str) -> Option<Self> {
        self.node.entries().or_else(|| self.mismatch("a map"))?;
        self.mark(Use::Entered);
        let entry = self.node.entry(key).filter(|entry| !entry.value.is_null())?;
        Some(self.child(key, entry.at, &entry.value))
    }

    /// As [`get`](Self::get), and fails the import if it is absent.
    pub fn required(&self, path: &str, example: &str) -> Option<Self> {
        let found = self.get(path);
        if found.is_none() && self.is_map() {
            let key = path.rsplit('.').next().unwrap_or(path);
            self.error(format!("has no `{path}`"), format!("add it, like `{key}: {example}`"));
        }
        found
    }

    /// The string at `path`, taken.
    pub(crate) fn text_at(&self, path: &str) -> Option<String> {
        self.get(path)?.text()
    }

    /// The items of the list at `path`, if there is one.
    pub(crate) fn items_at(&self, path: &str) -> Vec<Self> {
        self.get(path).map(|list| list.items()).unwrap_or_default()
    }

    /// The string at `path`, without taking or checking anything.
    pub fn peek(&self, path: &str) -> Option<&str> {
        path.split('.').try_fold(&self.node, |node, key| node.get(key))?.text()
    }

    pub fn is_map(&self) -> bool {
        self.node.entries().is_some()
    }

    /// A list's items, none of them taken.
    pub fn items(&self) -> Vec<Self> {
        let items = self.node.items().or_else(|| self.mismatch("a list")).unwrap_or_default();
        self.mark(Use::Entered);
        items.iter().enumerate().map(|(index, node)| self.child(index, node.at, node)).collect()
    }

    /// A map's keys and values, none of them taken. Of two with one key, this has the later.
    pub fn entries(&self) -> Vec<(String, Self)> {
        let entries = self.node.entries().or_else(|| self.mismatch("a map")).unwrap_or_default();
        self.mark(Use::Entered);
        let last: HashMap<_, _> = entries.iter().enumerate().map(|(index, it)| (&it.key.text, index)).collect();
        let kept = entries.iter().enumerate().filter(|(index, it)| last.get(&it.key.text) == Some(index));
        kept.map(|(_, it)| (it.key.text.to_string(), self.child(&it.key.text, it.at, &it.value))).collect()
    }

    /// Counts all of it as dealt with.
    pub fn take(&self) {
        self.mark(Use::Taken);
    }

    /// Any scalar as it was written: `1.10`, not `1.1`.
    pub fn text(&self) -> Option<String> {
        self.take();
        let text = if self.node.is_null() { Some("") } else { self.node.text() };
        text.map(str::to_owned).or_else(|| self.mismatch("a string"))
    }

    pub fn boolean(&self) -> Option<bool> {
        self.take();
        match &self.node.shape {
            Shape::Scalar(scalar) if let Meaning::Bool(flag) = scalar.meaning => Some(flag),
            _ => self.mismatch("a boolean"),
        }
    }

    /// A map of strings.
    pub fn labels(&self) -> Labels {
        self.entries().into_iter().filter_map(|(key, value)| Some((key, value.text()?))).collect()
    }

    /// One of `words` in any letter case, as it is spelt there.
    pub fn word(&self, words: &[&'static str]) -> Option<&'static str> {
        let text = self.text()?;
        let word = words.iter().find(|word| word.eq_ignore_ascii_case(&text)).copied();
        if word.is_none() {
            self.error("is not valid", format!("write one of `{}`", words.join("`, `")));
        }
        word
    }

    /// Anything, read as Helm reads values.
    pub fn value(&self) -> Value {
        self.take();
        self.node.to_value()
    }

    /// A map of anything, written in place or as YAML or JSON in a string.
    pub fn values(&self) -> Option<Map<String, Value>> {
        self.take();
        match unpack(&self.node) {
            Ok(node) => node.to_map().or_else(|| Self { node, ..self.clone() }.mismatch("a map")),
            Err(Diagnostic { place, message, hint, .. }) => {
                let line = place.and_then(|place| place.line).map(|line| format!(" (its line {line})"));
                self.error(format!("is not valid: {message}{}", line.unwrap_or_default()), hint.unwrap_or_default());
                None
            }
        }
    }

    /// Takes it with a note, in which `what` follows its path: "is not carried over: ...".
    pub fn note(&self, what: impl Display, hint: impl Into<String>) {
        self.take();
        self.remark(what, hint);
    }

    /// As [`note`](Self::note), but its parts are still accounted for one by one.
    pub fn remark(&self, what: impl Display, hint: impl Into<String>) {
        self.sheet.log.notes.borrow_mut().push(self.diagnostic(what).hint(hint));
    }

    /// As [`note`](Self::note), with a message that names it in its own way.
    pub(super) fn note_as(&self, message: String, hint: &str) {
        self.take();
        self.sheet.log.notes.borrow_mut().push(Diagnostic::new(message).at(self.place()).hint(hint));
    }

    /// Fails the import, with `what` after its path.
    pub fn error(&self, what: impl Display, hint: impl Into<String>) {
        self.sheet.log.errors.borrow_mut().push(self.diagnostic(what).hint(hint));
    }

    fn diagnostic(&self, what: impl Display) -> Diagnostic {
        Diagnostic::new(format!("{} {what}", self.subject())).at(self.place())
    }

    fn mismatch<T>(&self, wanted: &str) -> Option<T> {
        let hint = "check its indentation and its quotes";
        self.error(format!("must be {wanted}, but is {}", self.node.describe()), hint);
        None
    }

    /// Takes the fields at `paths`, if there are any, without entering the document.
    pub(super) fn excuse(&self, paths: &[&[&str]]) {
        let key = |steps: &[&str]| steps.iter().map(|step| format!("{STEP}{step}")).collect();
        self.sheet.uses.borrow_mut().extend(paths.iter().map(|steps| (key(steps), Use::Taken)));
    }

    pub(super) fn is_untouched(&self) -> bool {
        !self.sheet.uses.borrow().contains_key(&self.path)
    }

    /// The outermost parts that hold something and were not taken.
    pub(super) fn leftovers(&self, into: &mut Vec<Self>) {
        let used = self.sheet.uses.borrow().get(&self.path).copied();
        match (used, &self.node.shape) {
            (Some(Use::Taken), _) => {}
            (Some(Use::Entered), Shape::Map(_)) => self.entries().iter().for_each(|(_, it)| it.leftovers(into)),
            (Some(Use::Entered), Shape::List(_)) => self.items().iter().for_each(|it| it.leftovers(into)),
            (_, Shape::Map(entries)) if entries.is_empty() => {}
            (_, Shape::List(items)) if items.is_empty() => {}
            _ if self.node.is_null() => {}
            _ => into.push(self.clone()),
        }
    }
}
