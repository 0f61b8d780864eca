//! The reader of a lock file.

use std::collections::BTreeMap;

use super::field::{self, Field, parsed, text};
use super::names;
use super::record::{Record, record};
use crate::diagnostic::{Diagnostic, Place};
use crate::lock::{AddonPins, CatalogPin, FORMAT, Lock, Pin, Pins};
use crate::yaml::{Node, Stream};

/// An empty file pins nothing.
pub fn read_lock(file: &str, bytes: &[u8]) -> Result<Lock, Vec<Diagnostic>> {
    if let Some(line) = bytes.split(|byte| *byte == b'\n').position(|line| line.starts_with(b"<<<<<<< ")) {
        let place = Place { line: (line + 1).try_into().ok(), ..Place::file(file) };
        let hint = "keep either side, and run `fitout lock`";
        return Err(vec![Diagnostic::new("it has a merge conflict").at(place).hint(hint)]);
    }
    let file = file.into();
    let documents: Vec<_> = Stream::new(&file, bytes).collect::<Result<_, _>>().map_err(|problem| vec![problem])?;
    let refuse =
        |node: &Node, message: &str, hint| Err(vec![Diagnostic::new(message).at(node.at.in_file(&file)).hint(hint)]);
    match &documents[..] {
        [] => Ok(Lock::default()),
        [node] => match node.get("format").filter(|format| format.to_value().as_u64() > Some(FORMAT)) {
            Some(format) => refuse(format, "a newer Fitout wrote this lock file", "upgrade Fitout"),
            None => field::read(&file, node, lock),
        },
        [_, second, ..] => refuse(second, "a lock file holds one document", "restore it from version control"),
    }
}

fn lock(field: &Field) -> Option<Lock> {
    record(field, "{format: 1, addons: {}}", |fields| {
        fields.required("format", "1", parsed::<u64>);
        let clusters = fields.optional("clusters", |field| by_name(field, |field| record(field, "{addons: {}}", pins)));
        Some(Lock { plain: pins(fields)?, clusters: clusters.unwrap_or_default() })
    })
}

fn pins(fields: &mut Record) -> Option<Pins> {
    Some(Pins {
        catalogs: fields.optional("catalogs", |field| by_name(field, catalog)).unwrap_or_default(),
        addons: fields.optional("addons", |field| by_name(field, pin)).unwrap_or_default(),
    })
}

pub(super) fn addon_pins(field: &Field) -> Option<AddonPins> {
    record(field, "{default: {request: ..., digest: ...}}", |fields| {
        let clusters = fields.optional("clusters", |field| by_name(field, pin)).unwrap_or_default();
        Some(AddonPins { default: fields.optional("default", pin), clusters })
    })
}

fn by_name<T>(field: &Field, read: fn(&Field) -> Option<T>) -> Option<BTreeMap<String, T>> {
    names::keyed(field, "{name: ...}", (|_| true, ""), read)
}

fn catalog(field: &Field) -> Option<CatalogPin> {
    record(field, "{request: ..., revision: ...}", |fields| {
        let (request, revision) = (fields.required("request", "...", text), fields.required("revision", "...", text));
        Some(CatalogPin { request: request?, revision: revision? })
    })
}

fn pin(field: &Field) -> Option<Pin> {
    record(field, "{request: ..., version: 1.2.3, digest: ...}", |fields| {
        let (request, digest) =
            (fields.required("request", "...", text), fields.required("digest", "sha256:...", text));
        Some(Pin {
            version: fields.optional("version", parsed),
            chart_version: fields.optional("chartVersion", parsed),
            commit: fields.optional("commit", |field| {
                field::checked(field, crate::lock::is_commit, "a commit has 40 hex digits")
            }),
            entry: fields.optional("entry", text),
            request: request?,
            digest: digest?,
        })
    })
}
