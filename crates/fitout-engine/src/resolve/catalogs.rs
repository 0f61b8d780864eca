//! Gathering catalog entries from the files, from folders, Git and OCI, and from the starter catalog.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fitout_core::addon::AddonName;
use fitout_core::catalog::{Catalog, Entry, Location, Offer, STARTER, Shelf};
use fitout_core::diagnostic::{Diagnostic, Place, counted};
use fitout_core::document::{self, Document, Flaw};
use fitout_core::lock::CatalogPin;
use futures::future::try_join_all;

use crate::error::Error;
use crate::load::{self, Documents, NamedCatalog};
use crate::render::Workshop;

pub(super) struct Stock {
    pub catalog: Catalog,
    /// What could not be read of the files' own entries, which is reported anyway.
    own_flaws: BTreeSet<Flaw>,
    /// What could not be read of downloaded catalogs. It matters only to the add-ons that it is about.
    foreign: Vec<(BTreeSet<Flaw>, Vec<Diagnostic>)>,
    is_on_hub: bool,
}

#[derive(Default)]
struct Found {
    shelf: Shelf,
    entries: Vec<(Document<Entry>, Arc<PathBuf>)>,
    problems: Vec<Diagnostic>,
    flaws: BTreeSet<Flaw>,
    pin: Option<CatalogPin>,
}

/// The newest state of every catalog that the documents name.
pub async fn open_catalog(workshop: &Workshop, documents: &Documents) -> Result<Catalog, Error> {
    if !documents.problems.is_empty() {
        return Err(Error::Invalid(documents.problems.clone()));
    }
    Ok(open(workshop, documents, &mut BTreeMap::new()).await?.catalog)
}

/// Reads each catalog at its pin, if it has one, and leaves in `pins` what was read.
pub(super) async fn open(
    workshop: &Workshop,
    documents: &Documents,
    pins: &mut BTreeMap<String, CatalogPin>,
) -> Result<Stock, Error> {
    let mut stock = Stock {
        catalog: Catalog::default(),
        own_flaws: documents.flaws.clone(),
        foreign: Vec::new(),
        is_on_hub: documents.is_on_hub,
    };
    let has_own = !documents.entries.is_empty() || documents.flaws.iter().any(|flaw| matches!(flaw, Flaw::Entry(_)));
    let mut all = Vec::new();
    if has_own {
        let shelf = Shelf { title: "the files".to_owned(), is_own: true, root: None };
        all.push(Found { shelf, entries: documents.entries.clone(), ..Found::default() });
    } else if documents.catalogs.is_empty() {
        all.push(starter());
    }
    let reads = documents.catalogs.iter().map(|named| read(workshop, named, pins.get(&named.name)));
    let found = try_join_all(reads.collect::<Vec<_>>()).await?;
    *pins = documents
        .catalogs
        .iter()
        .zip(&found)
        .filter_map(|(it, found)| Some((it.name.clone(), found.pin.clone()?)))
        .collect();
    let mut invalid = Vec::new();
    for Found { shelf, entries, mut problems, mut flaws, .. } in all.into_iter().chain(found) {
        let (title, is_own) = (shelf.title.clone(), shelf.is_own && !documents.is_on_hub);
        for (name, problem) in stock.catalog.add(shelf, entries) {
            flaws.insert(Flaw::Entry(name.to_string()));
            problems.push(problem);
        }
        match problems.first() {
            None => {}
            Some(_) if is_own => invalid.extend(problems),
            Some(first) => {
                let first = Diagnostic { hint: None, ..first.clone() };
                workshop
                    .events
                    .note(None, format!("{title} has {}; the first is {first}", counted(problems.len(), "error")));
                stock.foreign.push((flaws, problems));
            }
        }
    }
    if invalid.is_empty() { Ok(stock) } else { Err(Error::Invalid([documents.problems.clone(), invalid].concat())) }
}

impl Stock {
    /// Refuses an add-on of which a version could not be read, since that might have been the one.
    pub(super) fn versions(&self, name: &AddonName, asked_at: Place) -> Result<&[Offer], Vec<Diagnostic>> {
        let (flaw, offers) = (Flaw::Entry(name.to_string()), self.catalog.versions(name));
        let is_affected =
            |flaws: &BTreeSet<Flaw>| flaws.contains(&flaw) || (offers.is_err() && flaws.contains(&Flaw::Unknown));
        if is_affected(&self.own_flaws) {
            return Err(Vec::new());
        }
        match self.foreign.iter().find(|(flaws, _)| is_affected(flaws)) {
            Some((_, problems)) if self.is_on_hub || !offers.as_ref().is_ok_and(|offers| offers[0].shelf.is_own) => {
                Err(problems.clone())
            }
            _ => offers.map_err(|problem| vec![problem.at(asked_at)]),
        }
    }
}

fn starter() -> Found {
    let (contents, base) = (document::read("<starter catalog>", STARTER.as_bytes()), Arc::new(PathBuf::from(".")));
    Found {
        shelf: Shelf { title: "the starter catalog".to_owned(), ..Shelf::default() },
        entries: contents.entries.into_iter().map(|entry| (entry, base.clone())).collect(),
        problems: contents.problems,
        ..Found::default()
    }
}

async fn read(workshop: &Workshop, named: &NamedCatalog, pin: Option<&CatalogPin>) -> Result<Found, Error> {
    let mut shelf = Shelf { title: format!("the catalog {}", named.name), ..Shelf::default() };
    let (folder, pin) = match &named.location {
        Location::Starter => return Ok(starter()),
        Location::Folder(path) => {
            shelf.is_own = true;
            let joined = named.base.join(path);
            (
                joined
                    .strip_prefix(".")
                    .ok()
                    .filter(|it| *it != Path::new(""))
                    .unwrap_or(&joined)
                    .components()
                    .collect(),
                None,
            )
        }
        Location::Remote(source) => {
            let request = source.remote.to_string();
            let revision = pin.filter(|pin| pin.request == request).map(|pin| pin.revision.as_str());
            let fetched = workshop
                .fetcher
                .catalog(source, &named.base, revision)
                .await
                .map_err(|error| Error::of_fetch(&error, &shelf.title, named.place.clone()))?;
            shelf.root = Some(fetched.root);
            (fetched.folder, Some(CatalogPin { request, revision: fetched.revision }))
        }
    };
    let title = shelf.root.clone().map(|root| (root, named.name.clone()));
    let Documents { entries, mut problems, flaws, .. } =
        workshop.compute(move || load::read_catalog(folder, title)).await;
    if entries.is_empty() && problems.is_empty() {
        let hint = "a catalog is .yaml, .yml or .json files with documents of `kind: AddonVersion`";
        return Err(Diagnostic::new(format!("{} has no entry", shelf.title)).at(named.place.clone()).hint(hint).into());
    }
    problems.dedup();
    Ok(Found { shelf, entries, problems, flaws, pin })
}
