//! Gathering catalog entries from the files, from folders, Git and OCI, and from the starter catalog.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use fitout_core::addon::AddonName;
use fitout_core::catalog::{Catalog, Entry, Location, Offer, STARTER, Shelf};
use fitout_core::diagnostic::{Diagnostic, Place};
use fitout_core::document::{self, Document, Flaw};
use fitout_core::lock::CatalogPin;
use fitout_core::version::Version;
use fitout_core::words::counted;
use futures::future::try_join_all;

use crate::error::Error;
use crate::load::{self, Documents, NamedCatalog};
use crate::render::Workshop;

pub(super) struct Stock {
    pub catalog: Catalog,
    /// What could not be read of the files' own entries, which is reported anyway.
    own_flaws: BTreeSet<Flaw>,
    /// What could not be read of downloaded catalogs, by their rank. It matters only to add-ons that it may be about.
    foreign: Vec<(usize, BTreeSet<Flaw>, Vec<Diagnostic>)>,
}

#[derive(Default)]
struct Found {
    shelf: Shelf,
    entries: Vec<(Arc<Document<Entry>>, Arc<PathBuf>)>,
    problems: Vec<Diagnostic>,
    flaws: BTreeSet<Flaw>,
    pin: Option<CatalogPin>,
}

/// The newest state of every catalog that the documents name, unless that leaves one of `wanted` in doubt.
pub async fn open_catalog(workshop: &Workshop, documents: &Documents, wanted: &[AddonName]) -> Result<Catalog, Error> {
    if !documents.problems.is_empty() {
        return Err(Error::Invalid(documents.problems.clone()));
    }
    let stock = open(workshop, documents, &mut BTreeMap::new()).await?;
    wanted.iter().try_for_each(|name| stock.versions(name, None, None).map(drop)).map_err(Error::Invalid)?;
    Ok(stock.catalog)
}

impl Documents {
    /// All versions of each of `names`, from the catalogs at `pins`, or why they cannot be had.
    pub async fn offers(
        &self,
        workshop: &Workshop,
        mut pins: BTreeMap<String, CatalogPin>,
        names: BTreeMap<AddonName, Place>,
    ) -> Result<BTreeMap<AddonName, Result<Vec<Offer>, Vec<Diagnostic>>>, Error> {
        let stock = open(workshop, self, &mut pins).await?;
        let copy = |it: &Offer| Offer { document: it.document.clone(), base: it.base.clone(), shelf: it.shelf.clone() };
        let offers = |(name, asked_at): (AddonName, Place)| {
            let versions = stock.versions(&name, None, Some(asked_at)).map(|offers| offers.iter().map(copy).collect());
            (name, versions)
        };
        Ok(names.into_iter().map(offers).collect())
    }

    /// The names of the entries in the files themselves.
    pub fn entry_names(&self) -> BTreeMap<AddonName, Place> {
        self.entries.iter().map(|(entry, _)| (entry.spec.name.clone(), entry.written.place("spec.name"))).collect()
    }
}

/// Reads each catalog at its pin, if it has one, and leaves in `pins` what was read.
pub(super) async fn open(
    workshop: &Workshop,
    documents: &Documents,
    pins: &mut BTreeMap<String, CatalogPin>,
) -> Result<Stock, Error> {
    let mut stock = Stock { catalog: Catalog::default(), own_flaws: documents.flaws.clone(), foreign: Vec::new() };
    let has_own = !documents.entries.is_empty() || documents.flaws.iter().any(|flaw| matches!(flaw, Flaw::Entry(_)));
    let mut all = Vec::new();
    if has_own {
        let shelf = Shelf { title: "the files".to_owned(), is_own: true, ..Shelf::default() };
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
    for (rank, Found { shelf, entries, mut problems, mut flaws, .. }) in all.into_iter().chain(found).enumerate() {
        let (title, is_own) = (shelf.title.clone(), shelf.is_own && !documents.is_on_hub);
        for (name, problem) in stock.catalog.add(Shelf { rank, ..shelf }, entries) {
            flaws.insert(Flaw::Entry(name.to_string()));
            problems.push(problem.about(&name));
        }
        match problems.first() {
            None => {}
            Some(_) if is_own => invalid.extend(problems),
            Some(first) => {
                let first = Diagnostic { hint: None, ..first.clone() };
                workshop
                    .events
                    .note(None, format!("{title} has {}; the first is {first}", counted(problems.len(), "error")));
                stock.foreign.push((rank, flaws, problems));
            }
        }
    }
    if invalid.is_empty() { Ok(stock) } else { Err(Error::Invalid([documents.problems.clone(), invalid].concat())) }
}

impl Stock {
    /// Refuses an add-on if what could not be read might have been the version to take. An earlier catalog
    /// would have had all its versions; in its own, only a `pin` that is there rules that out.
    pub(super) fn versions(
        &self,
        name: &AddonName,
        pin: Option<&Version>,
        asked_at: Option<Place>,
    ) -> Result<&[Offer], Vec<Diagnostic>> {
        let (flaw, offers) = (Flaw::Entry(name.to_string()), self.catalog.versions(name));
        if self.own_flaws.contains(&flaw) || (offers.is_err() && self.own_flaws.contains(&Flaw::Unknown)) {
            return Err(Vec::new());
        }
        let found_in = offers.as_ref().map_or(usize::MAX, |offers| offers[0].shelf.rank);
        let is_pinned = offers.as_ref().is_ok_and(|offers| offers.iter().any(|it| Some(&it.entry().version) == pin));
        for (rank, flaws, problems) in self.foreign.iter().filter(|(rank, ..)| *rank <= found_in) {
            let is_earlier = *rank < found_in;
            let about = match flaws.contains(&flaw) && (is_earlier || !is_pinned) {
                true => Some(name),
                false if is_earlier && flaws.contains(&Flaw::Unknown) => None,
                false => continue,
            };
            return Err(problems.iter().filter(|problem| problem.addon.as_ref() == about).cloned().collect());
        }
        offers.map_err(|problem| vec![problem.at(asked_at)])
    }
}

fn starter() -> Found {
    let (contents, base) = (document::read("<starter catalog>", STARTER.as_bytes()), Arc::new(PathBuf::from(".")));
    Found {
        shelf: Shelf { title: "the starter catalog".to_owned(), ..Shelf::default() },
        entries: contents.entries.into_iter().map(|entry| (entry.into(), base.clone())).collect(),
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
            (load::tidy(&named.base.join(path)), None)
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
