//! Places in what another program printed, whose lines would mean nothing to the user.

use std::collections::HashMap;

use crate::diagnostic::{Diagnostic, Place};
use crate::import::{File, Imported, Outcome};

/// Each piece of output is read as a file of its own, which stands for something that the user wrote.
#[derive(Default)]
pub(in crate::import) struct Derived(HashMap<String, Origin>);

struct Origin {
    place: Place,
    title: String,
}

impl Derived {
    /// `title` starts each message about it.
    pub(in crate::import) fn file(&mut self, text: String, place: Place, title: String) -> File {
        let name = format!("{title} at {place} (#{})", self.0.len() + 1);
        self.0.insert(name.clone(), Origin { place, title });
        File { name, bytes: text.into_bytes() }
    }

    pub(in crate::import) fn place(&self, place: &Place) -> Place {
        self.0.get(&*place.file).map_or(place, |origin| &origin.place).clone()
    }

    pub(in crate::import) fn relocate(&self, outcome: Outcome) -> Outcome {
        match outcome {
            Ok(Imported { documents, notes }) => Ok(Imported { documents, notes: self.moved(notes) }),
            Err(problems) => Err(self.moved(problems)),
        }
    }

    fn moved(&self, mut all: Vec<Diagnostic>) -> Vec<Diagnostic> {
        for problem in &mut all {
            let Some(Origin { place, title }) = problem.place.as_ref().and_then(|it| self.0.get(&*it.file)) else {
                continue;
            };
            if !problem.message.starts_with(title) {
                problem.message = format!("{title}: {}", problem.message);
            }
            problem.place = Some(place.clone());
        }
        all.sort();
        all.dedup();
        all
    }
}
