//! Other tools' definitions, as Fitout's documents.
//!
//! An importer is a function from [`File`]s to an [`Outcome`]. It reads them with an [`Import`], takes the
//! [`Field`]s that it understands, and adds [`Document`]s. Whatever it did not take becomes a note.

pub mod ack;
mod document;
mod field;
pub mod flux;
pub mod helm;
pub mod helmfile;
pub mod konvoy;
pub mod ocm;
mod record;
pub mod release;
mod selector;
mod text;
mod tool;

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

pub use self::document::Document;
pub use self::field::Field;
use self::field::Log;
pub use self::record::Record;
pub use self::tool::Tool;
use crate::diagnostic::{Diagnostic, Place};
use crate::document::{Counts, Kind};
use crate::yaml::{Node, Stream};

/// A file of another tool's, or what one of its programs printed.
pub struct File {
    /// What messages call it.
    pub name: String,
    pub bytes: Vec<u8>,
}

pub struct Imported {
    /// By kind and name. Fitout reads each without an error.
    pub documents: Vec<Document>,
    /// What could not be carried over, or needs a look, by place. None quotes a value, which may be secret.
    pub notes: Vec<Diagnostic>,
}

pub type Outcome = Result<Imported, Vec<Diagnostic>>;

/// One run of an importer.
pub struct Import {
    tool: Tool,
    log: Rc<Log>,
    records: Vec<Record>,
    documents: Vec<Document>,
}

impl Import {
    pub fn new(tool: Tool) -> Self {
        Self { tool, log: Rc::default(), records: Vec::new(), documents: Vec::new() }
    }

    /// Every document of `files`, with a `List`'s members in its place. At least one must be the tool's.
    pub fn read(&mut self, files: &[File]) -> Result<Vec<Record>, Vec<Diagnostic>> {
        let records: Vec<_> = files.iter().flat_map(|file| self.parse(file)).collect();
        if records.iter().any(|record| record.tool() == Some(self.tool)) {
            return Ok(records);
        }
        let others = records.iter().find_map(|record| Some((record.tool()?, record.place())));
        let templates = || files.iter().find_map(|file| Some((Tool::of_text(&file.bytes)?, Place::file(&*file.name))));
        let broken = self.log.errors.take();
        Err(match others.or_else(templates).filter(|(tool, _)| *tool != self.tool) {
            Some((tool, place)) => vec![
                Diagnostic::new(format!("this looks like {}, not {}", tool.files(), self.tool.files()))
                    .at(place)
                    .hint(tool.advice()),
            ],
            None if !broken.is_empty() => broken,
            None => vec![
                Diagnostic::new(format!("nothing here looks like {}", self.tool.files()))
                    .at(files.first().filter(|_| files.len() == 1).map(|file| Place::file(&*file.name)))
                    .hint(self.tool.expected()),
            ],
        })
    }

    /// As [`read`](Self::read), for a tool whose own files are never encrypted.
    fn read_plain(&mut self, files: &[File]) -> Result<Vec<Record>, Vec<Diagnostic>> {
        let records = self.read(files)?;
        let is_encrypted = |record: &&Record| record.tool() == Some(self.tool) && record.peek("sops.mac").is_some();
        let refuse = |record: &Record| {
            let hint = "its values would be written in the clear; move them to a values file, and encrypt that";
            Diagnostic::new("the document is encrypted with SOPS").at(record.place()).hint(hint)
        };
        let problems: Vec<_> = records.iter().filter(is_encrypted).map(refuse).collect();
        if problems.is_empty() { Ok(records) } else { Err(problems) }
    }

    /// Fails the import for want of `what`, unless a broken document may be the cause.
    fn lacks(&self, what: &str, hint: &str) {
        if self.log.errors.borrow().is_empty() {
            self.error(Diagnostic::new(format!("the files hold no {what}")).hint(hint));
        }
    }

    /// The documents of one file, whoever's they are. Its syntax errors fail the import.
    pub fn parse(&mut self, file: &File) -> Vec<Record> {
        let (name, first) = (file.name.as_str().into(), self.records.len());
        for node in Stream::new(&name, &file.bytes) {
            match node {
                Ok(node) => self.keep(&name, &node),
                Err(problem) => self.error(problem),
            }
        }
        self.records[first..].to_vec()
    }

    fn keep(&mut self, file: &Arc<str>, node: &Node) {
        match node.list_members() {
            Some(members) => members.iter().for_each(|member| self.keep(file, member)),
            None => self.records.push(Record::new(Field::root(file, node, &self.log))),
        }
    }

    /// Adds a document in which all text is plain text, even if it looks like a variable of Fitout's.
    pub fn add(&mut self, document: Document) {
        self.documents.push(document.escaped());
    }

    /// Adds a document that uses `${vars.*}`. Its other text must have been through [`Document::escaped`].
    pub(crate) fn add_with_variables(&mut self, document: Document) {
        self.documents.push(document);
    }

    pub fn note(&self, note: Diagnostic) {
        self.log.notes.borrow_mut().push(note);
    }

    /// Fails the import, once the rest has been read.
    pub fn error(&self, problem: Diagnostic) {
        self.log.errors.borrow_mut().push(problem);
    }

    /// Checks the documents as Fitout reads them, and lists what was not taken.
    pub fn finish(mut self) -> Outcome {
        let mut errors = self.log.errors.take();
        // A field with an error is missing from its document, which would be reported again.
        if errors.is_empty() {
            errors = self.problems();
        }
        if !errors.is_empty() {
            errors.sort();
            errors.dedup();
            return Err(errors);
        }
        let mut notes = self.log.notes.take();
        notes.extend(self.leftovers());
        notes.sort();
        notes.dedup();
        self.documents.sort_by(|a, b| (a.kind as u8, &a.name).cmp(&(b.kind as u8, &b.name)));
        Ok(Imported { documents: self.documents, notes })
    }

    fn leftovers(&self) -> Vec<Diagnostic> {
        // A file of something else is one note, however many documents it has.
        let is_stray = |record: &Record| record.kind().is_empty() && record.is_untouched();
        let runs = self.records.chunk_by(|a, b| is_stray(a) && is_stray(b) && a.place().file == b.place().file);
        let notes = |run: &[Record]| match run {
            [first, _, ..] => {
                vec![
                    Diagnostic::new(format!("{} documents with no `kind` are not imported", run.len()))
                        .at(first.place()),
                ]
            }
            _ => run.iter().flat_map(|record| record.leftovers(self.tool)).collect(),
        };
        runs.flat_map(notes).collect()
    }

    fn problems(&self) -> Vec<Diagnostic> {
        let (mut problems, mut seen, mut counts) = (Vec::new(), HashMap::new(), Counts::default());
        for document in &self.documents {
            let (kind, name) = (Kind::name(document.kind), &document.name);
            if let Some(first) = seen.insert((kind, name), &document.origin) {
                let message = format!("this would be a second {kind} `{name}`, after the one from {first}");
                let hint = "rename one of them, or import them apart";
                problems.push(Diagnostic::new(message).at(document.origin.clone()).hint(hint));
            }
            match document.check().map(|more| counts.add(more)) {
                Ok(Ok(())) => {}
                Ok(Err(too_many)) => return vec![too_many],
                Err(more) => problems.extend(more),
            }
        }
        problems
    }
}
