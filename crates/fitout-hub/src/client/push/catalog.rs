//! The catalog entries that go along with the Addons.

use std::collections::{BTreeMap, BTreeSet};

use fitout_core::addon::AddonName;
use fitout_core::catalog::Offer;
use fitout_core::diagnostic::Diagnostic;
use fitout_core::digest::Digest;
use fitout_core::document;
use fitout_core::json::Lenient;
use fitout_core::lock::{FILE_NAME, Lock, Pin, request_of};
use fitout_engine::Workshop;
use fitout_engine::load::Documents;

use super::check::Uses;
use super::{Destination, Item, invalid, pins_of};
use crate::Error;
use crate::api::Kind;

/// Every version of the names that are used. With no Addon, it is a catalog that is pushed.
pub(super) async fn offers(
    workshop: &Workshop,
    documents: &Documents,
    addons: &[Item],
    uses: &BTreeMap<AddonName, Uses>,
    lock: &Lock,
    to: &Destination<'_>,
) -> Result<Vec<Offer>, Error> {
    let mut names = if addons.is_empty() { documents.entry_names() } else { BTreeMap::new() };
    let (mut held, mut is_pinned) = (Vec::new(), true);
    for (template, item) in documents.templates().zip(addons).filter(|(template, _)| template.uses_catalog()) {
        let (uses, place) = (uses.get(&template.name), item.written.place("spec.source.catalog.name"));
        let literal = item.body["spec"]["source"]["catalog"]["name"].text().parse::<AddonName>().ok();
        let own = uses.into_iter().flat_map(|uses| uses.entries.iter().cloned()).chain(literal.clone());
        names.extend(own.map(|name| (name, place.clone())));
        let written = template.literal.iter().filter_map(|addon| request_of(&addon.spec.source));
        let requests: BTreeSet<_> = uses.map_or_else(|| written.collect(), |uses| uses.requests.clone());
        let pins = pins_of(lock, item.name());
        let pins: Vec<_> =
            pins.clusters.into_values().chain(pins.default).filter(|it| requests.contains(&it.request)).collect();
        is_pinned &= requests.iter().all(|request| pins.iter().any(|pin| pin.request == *request));
        held.extend(pins.into_iter().filter_map(|pin| Some((literal.clone()?, pin, item))));
    }
    if names.is_empty() {
        return Ok(Vec::new());
    }
    // As for one cluster, a version that is yet to be chosen is looked for among the newest entries.
    let revisions = lock.clusters.values().chain([&lock.plain]).flat_map(|pins| pins.catalogs.clone());
    let found = documents.offers(workshop, revisions.filter(|_| is_pinned).collect(), names).await?;
    let mut problems = Vec::from_iter(
        held.iter().filter_map(|(name, pin, addon)| check_pin(pin, found.get(name)?.as_ref().ok()?, addon)),
    );
    let names_no_catalog = documents.catalogs.is_empty() && !documents.has_entries();
    let mut sent = Vec::new();
    for (name, offers) in found {
        let on_hub = to.holdings.into_iter().flat_map(|holdings| holdings.of(Kind::AddonVersion));
        let on_hub: Vec<_> =
            on_hub.filter(|(_, it)| it["spec"]["name"] == name.as_str()).map(|(name, _)| name).collect();
        let is_foreign =
            |offers: &[Offer]| on_hub.iter().any(|name| offers.iter().all(|it| it.document.name != **name));
        match offers {
            // The hub's own entries come before the starter catalog.
            Ok(offers) if names_no_catalog && is_foreign(&offers) => {}
            Ok(offers) => sent.extend(offers),
            Err(_) if !on_hub.is_empty() || (to.holdings.is_none() && names_no_catalog) => {}
            Err(found) => problems.extend(found),
        }
    }
    if problems.is_empty() { Ok(sent) } else { Err(invalid(problems)) }
}

/// On the hub every entry is the user's own, so this is the last place to notice that another's has changed.
fn check_pin(pin: &Pin, offers: &[Offer], addon: &Item) -> Option<Diagnostic> {
    let (name, version) = (addon.name(), pin.version.as_ref()?);
    let what = match offers.iter().find(|offer| offer.entry().version == *version) {
        None => "is gone",
        Some(offer) if !offer.shelf.is_own && pin.entry.as_deref() != Some(offer.entry().digest().as_str()) => {
            "has changed"
        }
        Some(_) => return None,
    };
    let problem =
        Diagnostic::new(format!("the catalog's entry for {name} {version} {what} since {FILE_NAME} pinned it"));
    let hint = format!("if that is expected, accept it with `fitout lock --update={name}`");
    Some(problem.at(addon.written.place("spec.source")).hint(hint))
}

/// In files an entry's object name means nothing, but on a hub one version must be one object.
pub(super) fn items(offers: &[Offer], to: &Destination) -> Vec<Item> {
    let live = to.holdings.into_iter().flat_map(|holdings| holdings.of(Kind::AddonVersion));
    let live: BTreeMap<_, _> =
        live.map(|(name, it)| ((it["spec"]["name"].text(), it["spec"]["version"].text()), name)).collect();
    let mut taken: BTreeSet<_> = live.values().map(|name| name.to_string()).collect();
    let item = |offer: &Offer| {
        let mut item = to.item(Kind::AddonVersion, document::Kind::AddonVersion, &offer.document.written);
        let identity = (item.body["spec"]["name"].text(), item.body["spec"]["version"].text());
        let name = match live.get(&identity) {
            Some(name) => name.to_string(),
            None if taken.insert(item.name().to_owned()) => item.name().to_owned(),
            None => format!("{}-{:.10}", identity.0, Digest::of(&identity).as_str()),
        };
        if name != item.name() {
            item.body["metadata"]["name"] = name.into();
            item.body["metadata"]["annotations"] = serde_json::json!({});
            to.mark(&mut item);
        }
        item
    };
    offers.iter().map(item).collect()
}
