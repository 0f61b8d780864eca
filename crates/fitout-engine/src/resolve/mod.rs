//! Settling what floats: each catalog add-on gets its entry, and each range or branch its pin.

mod catalogs;
mod lock_file;
mod pins;
pub(crate) mod platform;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use fitout_core::addon::AddonName;
use fitout_core::catalog::{self, Offer, Peer, Platform, Wish};
use fitout_core::diagnostic::{Diagnostic, did_you_mean};
use fitout_core::graph::Profile;
use fitout_core::lock::{self, Pin, Pins};
use fitout_core::source::{Chart, Content};
use fitout_core::version::{Range, Version};

pub use self::catalogs::open_catalog;
pub use self::lock_file::LockChange;
use crate::error::Error;
use crate::load::{Documents, Input, Loaded, ValuesLayer};
use crate::render::Workshop;
use crate::session::Session;

/// What charts are rendered for when no version is given: the sandbox's.
const ASSUMED_KUBERNETES: &str = "v1.34.3";

pub fn assumed_kubernetes() -> Version {
    Version::of_cluster(ASSUMED_KUBERNETES).expect("the constant is a version")
}

#[derive(Clone, Debug, Default)]
pub struct ResolveOptions {
    /// The name of a `Cluster` document.
    pub cluster: Option<String>,
    pub lock_file: Option<PathBuf>,
    /// In place of a lock file's.
    pub pins: Option<Pins>,
    /// Whose pins may move. An empty list means everybody's.
    pub update: Option<Vec<AddonName>>,
    /// Refuse what the lock file does not pin.
    pub locked: bool,
    /// Say which catalog add-ons the lock file does not pin.
    pub notes_unpinned: bool,
    /// Only choose versions, and fetch no source.
    pub pins_nothing: bool,
    /// The stack whose add-ons leave the cluster unless they are in the files.
    pub pruned_stack: Option<String>,
}

/// The cluster that versions must fit.
#[derive(Clone, Copy)]
pub enum Fit<'a> {
    Live(&'a Session),
    Described(&'a Platform),
}

/// What is wrong with an add-on is among the result's problems, for `prepare` to report with its own.
pub async fn resolve(
    workshop: &Workshop,
    documents: &Documents,
    options: &ResolveOptions,
    fit: Fit<'_>,
) -> Result<Loaded, Error> {
    let cluster = options.cluster.as_deref().map(|name| documents.cluster(name)).transpose()?;
    let mut loaded = documents.bind(cluster, &fit.kubernetes().unwrap_or_else(assumed_kubernetes));
    let recorded = match &options.pins {
        Some(pins) => pins.clone(),
        None => lock_file::read(options.lock_file.as_deref())?.pins(options.cluster.as_deref()),
    };
    options.check_update(&loaded)?;
    let floating = loaded.inputs.iter().map(|it| &it.declared.addon);
    let requests: BTreeMap<_, _> =
        floating.filter_map(|addon| Some((addon.name().clone(), lock::request_of(&addon.spec.source)?))).collect();
    let mut pins = Pins { catalogs: recorded.catalogs.clone(), addons: BTreeMap::new() };
    for (name, request) in requests.iter().filter(|(name, _)| !options.moves(name)) {
        let holding = recorded.addons.get(name.as_str()).filter(|pin| pin.request == *request);
        pins.addons.extend(holding.map(|pin| (name.to_string(), pin.clone())));
    }
    if loaded.inputs.iter().any(is_from_catalog) {
        choose_entries(workshop, documents, options, fit, &mut loaded, &mut pins).await?;
    } else {
        pins.catalogs.clear();
    }
    pins::settle(workshop, options, &mut loaded, &requests, &mut pins).await;
    loaded.inputs.retain(|input| !loaded.unreadable.contains(input.declared.addon.name().as_str()));
    for input in &mut loaded.inputs {
        loaded.notes.extend(input.enter_namespace().map(|note| (input.declared.addon.name().clone(), note)));
    }
    let mut seen = BTreeSet::new();
    loaded.problems.retain(|problem| seen.insert(problem.clone()));
    pins::compare(&mut loaded, options, &recorded, pins);
    std::mem::take(&mut loaded.notes).into_iter().for_each(|(name, note)| workshop.events.note(Some(&name), note));
    Ok(loaded)
}

impl ResolveOptions {
    fn moves(&self, name: &AddonName) -> bool {
        self.update.as_ref().is_some_and(|names| names.is_empty() || names.contains(name))
    }

    fn check_update(&self, loaded: &Loaded) -> Result<(), Diagnostic> {
        let known = || loaded.inputs.iter().map(|input| input.declared.addon.name().as_str());
        let is_unknown = |name: &&AddonName| loaded.problems.is_empty() && !known().any(|it| it == name.as_str());
        let Some(name) = self.update.iter().flatten().find(is_unknown) else { return Ok(()) };
        let hint = did_you_mean(name.as_str(), known()).unwrap_or_else(|| "`fitout graph` lists them".to_owned());
        Err(Diagnostic::new(format!("--update names {name}, which is not an enabled add-on in the files")).hint(hint))
    }
}

fn is_from_catalog(input: &Input) -> bool {
    matches!(input.declared.addon.spec.source.content, Content::Catalog { .. })
}

async fn choose_entries(
    workshop: &Workshop,
    documents: &Documents,
    options: &ResolveOptions,
    fit: Fit<'_>,
    loaded: &mut Loaded,
    pins: &mut Pins,
) -> Result<(), Error> {
    let pin_of = |pins: &Pins, input: &Input| pins.addons.get(input.declared.addon.name().as_str()).cloned();
    let (mut wanting, others): (Vec<_>, Vec<_>) = loaded.inputs.iter_mut().partition(|input| is_from_catalog(input));
    // A version that is yet to be chosen is looked for among the newest entries.
    if wanting.iter().any(|input| pin_of(pins, input).is_none()) {
        pins.catalogs.clear();
    }
    let stock = catalogs::open(workshop, documents, &mut pins.catalogs).await?;
    let mut peers: Vec<_> = others.iter().map(|input| peer(input, pin_of(pins, input))).collect();
    let in_files: BTreeSet<_> =
        wanting.iter().chain(&others).map(|input| input.declared.addon.name().clone()).collect();
    let (platform, installed) = tokio::try_join!(fit.platform(&stock.catalog), fit.installed())?;
    let staying = installed.into_values().filter(|state| {
        !in_files.contains(state.name()) && (options.pruned_stack.is_none() || state.stack != options.pruned_stack)
    });
    peers.extend(staying.map(|state| Peer { profile: state.profile, is_installed: true }));

    let (mut wishes, mut failures) = (Vec::new(), Vec::new());
    for Input { declared, .. } in wanting.iter().map(|input| &**input) {
        let Content::Catalog { name, version } = &declared.addon.spec.source.content else { continue };
        let pin = pins.addons.get(declared.addon.name().as_str()).and_then(|pin| pin.version.as_ref());
        match stock.versions(name, pin, Some(declared.place("spec.source.catalog.name"))) {
            Ok(offers) => wishes.push(Wish { declared, request: version.as_ref(), pin, offers }),
            Err(problems) => failures.push((declared.addon.name().clone(), problems)),
        }
    }
    let solution = catalog::solve(&wishes, &peers, &platform);
    let mut chosen = BTreeMap::new();
    for (at, (wish, offer)) in wishes.iter().zip(solution.chosen).enumerate() {
        let name = wish.declared.addon.name().clone();
        match offer {
            Some(index) => drop(chosen.insert(name, (stock.catalog.versions(&wish.offers[0].entry().name)?, index))),
            None => {
                let problem =
                    solution.blamed.get(&at).map_or(solution.problems.last(), |&it| solution.problems.get(it));
                failures.push((name, Vec::from_iter(problem.cloned())));
            }
        }
    }
    for input in &mut wanting {
        if let Some((offers, index)) = chosen.remove(input.declared.addon.name()) {
            input.take_entry(&offers[index]);
            let newer = offers[..index].iter().map(Offer::entry).filter(|it| it.misfit(&platform).is_none());
            input.newer_version = newer.map(|it| it.version.clone()).find(|version| !version.is_pre_release());
        }
    }
    failures.into_iter().for_each(|(name, problems)| loaded.give_up(&name, problems));
    Ok(())
}

fn peer(input: &Input, pin: Option<Pin>) -> Peer {
    let addon = &input.declared.addon;
    let exact = match &addon.spec.source.content {
        Content::Chart(Chart::Repository { version, .. }) if version.parse().is_ok_and(|it: Range| it.is_exact()) => {
            version.parse().ok()
        }
        _ => None,
    };
    Peer { profile: Profile::new(addon, exact.or(pin.and_then(|pin| pin.chart_version))), is_installed: false }
}

impl Input {
    /// The end of a hint for what is too old for the cluster. Only the entry says that the newer one is not.
    pub(crate) fn newer_to_try(&self) -> String {
        self.newer_version.as_ref().map(|version| format!("; try the catalog's {version}")).unwrap_or_default()
    }

    fn take_entry(&mut self, offer: &Offer) {
        offer.document.complete(&mut self.declared);
        self.values.splice(..0, offer.document.values().map(ValuesLayer::Entry));
        self.schema = offer.document.schema();
        self.base = offer.base.to_path_buf();
        self.entry = Some((offer.entry().digest(), offer.shelf.clone()));
    }

    /// Moves it to its hosted namespace, or its config's. Returns a note if the config overrules it.
    fn enter_namespace(&mut self) -> Option<String> {
        let addon = &mut self.declared.addon;
        // Plain manifests cannot follow a namespace: their bindings would miss their accounts.
        let can_follow = !matches!(addon.spec.source.content, Content::Kustomize { .. } | Content::Manifests(_));
        if let Some(hosted) = addon.setting.host.as_ref().filter(|_| can_follow).map(|host| host.namespace.clone()) {
            let own = self.config.install_namespace.clone().unwrap_or_else(|| addon.namespace().to_owned());
            let read_here = addon.spec.values_from.iter_mut().filter(|from| !from.is_on_hub());
            read_here.filter(|from| from.namespace.is_none()).for_each(|from| from.namespace = Some(own.clone()));
            addon.spec.namespace = Some(hosted);
            return None;
        }
        let wanted = self.config.install_namespace.as_ref().filter(|_| addon.eks().is_none())?;
        let own = self.declared.addon.spec.namespace.replace(wanted.clone()).filter(|own| own != wanted)?;
        Some(format!("goes in the namespace {wanted}, not {own}, as its DeploymentConfig says"))
    }
}
