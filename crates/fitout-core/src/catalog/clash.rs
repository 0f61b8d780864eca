//! Saying why no version will do.

use std::collections::{BTreeMap, BTreeSet};

use pubgrub::{DerivationTree, External, Ranges};

use super::solve::{Demand, Package, Puzzle, Wish};
use super::{Misfit, Request};
use crate::diagnostic::{BULLET, Diagnostic};
use crate::lock::FILE_NAME;
use crate::version::Version;

const LISTED: usize = 5;
const REASONS: usize = 12;

/// For a wish that has no version even before the others choose theirs.
pub(super) fn alone(puzzle: &Puzzle, index: usize) -> Diagnostic {
    let wish = &puzzle.wishes[index];
    let (name, all) = (wish.addon().name(), 0..wish.offers.len());
    let asked: Vec<_> = match wish.pin {
        Some(pin) => all.clone().filter(|&offer| wish.offers[offer].entry().version == *pin).collect(),
        None => wish.preferences(puzzle.platform),
    };
    let misfit = |&offer: &usize| wish.offers[offer].entry().misfit(puzzle.platform);
    let misfits: Option<Vec<Misfit>> = asked.iter().map(misfit).collect();
    let message = match (&asked[..], misfits) {
        ([], _) => match (wish.pin, wish.request) {
            (Some(pin), _) => format!("{FILE_NAME} pins {name} to {pin}, which the catalog no longer has"),
            (None, request) => {
                let (entry, wanted) = (wish.offers[0].entry(), request.unwrap_or(&Request::Latest));
                let message = format!("the catalog has no version {wanted} of {}", entry.name);
                return at_request(wish, message).hint(format!("it has {}", listed(wish, near(wish, wanted))));
            }
        },
        ([only], Some(misfits)) => {
            let pinned = wish.pin.map(|_| format!(", which {FILE_NAME} pins,")).unwrap_or_default();
            format!("{name} {}{pinned} does not support {}", wish.offers[*only].entry().version, misfits[0])
        }
        (_, Some(misfits)) => {
            let within = wish.request.filter(|it| **it != Request::Latest).map(|range| format!(" in {range}"));
            let lacks: BTreeSet<_> = misfits.iter().map(ToString::to_string).collect();
            let lacks = Vec::from_iter(lacks).join(" with ");
            format!("no version of {name}{} supports {lacks}", within.unwrap_or_default())
        }
        (_, None) => format!("no version of {name} meets all of these:{}", bullets(limits_on(puzzle, index))),
    };
    at_request(wish, message).hint(way_out(puzzle, index))
}

/// For wishes that rule each other out. Returns those wishes too.
pub(super) fn between(
    puzzle: &Puzzle,
    proof: &DerivationTree<Package, Ranges<usize>, String>,
) -> (BTreeSet<usize>, Diagnostic) {
    let (mut involved, mut ties) = (BTreeSet::new(), BTreeMap::<(usize, String), BTreeSet<usize>>::new());
    let (mut unvisited, mut seen, mut reasons) = (vec![proof], BTreeSet::new(), Vec::new());
    while let Some(step) = unvisited.pop() {
        match step {
            DerivationTree::Derived(derived) if derived.shared_id.is_none_or(|id| seen.insert(id)) => {
                unvisited.extend([&*derived.cause1, &*derived.cause2]);
            }
            DerivationTree::External(External::FromDependencyOf(from, offers, to, _)) => {
                involved.extend([from, to].into_iter().filter_map(|package| match package {
                    Package::Wish(wish) => Some(*wish),
                    Package::Root | Package::AnyOf(_) => None,
                }));
                match (*from, *to) {
                    (Package::Root, Package::AnyOf(tie)) => reasons.push(demanded(&puzzle.ties[tie].demand)),
                    (Package::Wish(wish), _) => {
                        let brought =
                            puzzle.brought[wish].iter().enumerate().filter(|(offer, _)| offers.contains(offer));
                        for (offer, &tie) in brought.flat_map(|(offer, ties)| ties.iter().map(move |tie| (offer, tie)))
                        {
                            if *to == Package::AnyOf(tie)
                                || matches!(puzzle.ties[tie].providers[..], [it] if *to == Package::Wish(it))
                            {
                                ties.entry((wish, puzzle.ties[tie].demand.requirement.to_string()))
                                    .or_default()
                                    .insert(offer);
                            }
                        }
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }
    for ((wish, requirement), offers) in ties {
        let wish = &puzzle.wishes[wish];
        reasons.push(format!("{} {} requires {requirement}", wish.addon().name(), listed(wish, offers)));
    }
    reasons.extend(involved.iter().flat_map(|&wish| limits_on(puzzle, wish)));
    let wishes = || involved.iter().map(|&wish| &puzzle.wishes[wish]);
    let can_move = |&&wish: &&usize| puzzle.wishes[wish].pin.is_some() && puzzle.domain(wish, None).len() > 1;
    let pinned: Vec<_> =
        involved.iter().filter(can_move).map(|&it| puzzle.wishes[it].addon().name().as_str()).collect();
    let hint = match pinned.is_empty() {
        true => "loosen one of these, or leave out one of the add-ons".to_owned(),
        false => format!("let the pins move with --update={}, or loosen one of these", pinned.join(",")),
    };
    let place = wishes().next().map(|wish| wish.declared.place("spec.source.catalog.version"));
    let problem = Diagnostic::new(format!("no versions meet all of these:{}", bullets(reasons))).at(place).hint(hint);
    (involved, problem)
}

/// What narrows a wish, whatever the others choose.
fn limits_on(puzzle: &Puzzle, index: usize) -> Vec<String> {
    let wish = &puzzle.wishes[index];
    let (name, all) = (wish.addon().name(), 0..wish.offers.len());
    let mut reasons: Vec<_> = puzzle.demands[index].iter().map(|&tie| demanded(&puzzle.ties[tie].demand)).collect();
    if let Some(pin) = wish.pin {
        reasons.push(format!("{FILE_NAME} pins {name} to {pin}"));
        return reasons;
    }
    if let Some(Request::Range(range)) = wish.request {
        reasons.push(format!("{} asks for {name} {range}", wish.declared.place("spec.source.catalog.version")));
    }
    let mut misfits: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for offer in all.clone().filter(|&offer| wish.is_requested(offer)) {
        if let Some(misfit) = wish.offers[offer].entry().misfit(puzzle.platform) {
            misfits.entry(misfit.to_string()).or_default().push(offer);
        }
    }
    reasons.extend(
        misfits.into_iter().map(|(lack, offers)| format!("{name} {} does not support {lack}", listed(wish, offers))),
    );
    reasons.push(format!("the catalog has {name} {}", listed(wish, all)));
    reasons
}

fn demanded(Demand { asker, is_installed, requirement }: &Demand) -> String {
    format!("{asker}{} requires {requirement}", if *is_installed { ", which is installed," } else { "" })
}

/// Names a version that would do, were the pin or the request out of the way.
fn way_out(puzzle: &Puzzle, index: usize) -> String {
    let wish = &puzzle.wishes[index];
    let (name, version) = (wish.addon().name(), |offer: usize| &wish.offers[offer].entry().version);
    if let Some(offer) = puzzle.domain(index, None).into_iter().find(|&offer| objection(puzzle, index, offer).is_none())
    {
        let described =
            puzzle.platform.kubernetes.as_ref().map(|it| format!(" --kube-version {}.{}", it.major(), it.minor()));
        return format!(
            "{} would do: move to it with `fitout lock PATH --update={name}{}`",
            version(offer),
            described.unwrap_or_default()
        );
    }
    let mut fitting: Vec<_> =
        (0..wish.offers.len()).filter(|&offer| !puzzle.domain(index, Some(version(offer))).is_empty()).collect();
    fitting.sort_by_key(|&offer| version(offer).is_pre_release());
    match (fitting.iter().find(|&&offer| objection(puzzle, index, offer).is_none()), fitting.first()) {
        (Some(&offer), _) => format!("{} would do: change `version`", version(offer)),
        (None, Some(&offer)) => format!(
            "{} would fit the cluster, but {}",
            version(offer),
            objection(puzzle, index, offer).unwrap_or_default()
        ),
        _ if puzzle.demands[index].is_empty() => "no version in the catalog would do".to_owned(),
        _ => "no version in the catalog would do: loosen one of the requirements".to_owned(),
    }
}

/// A dependant that rules the offer out at every version that it could have.
fn objection(puzzle: &Puzzle, index: usize, offer: usize) -> Option<String> {
    puzzle.askers[index].iter().find_map(|&asker| {
        let unmet = |own: usize| {
            let ties =
                puzzle.brought[asker][own].iter().map(|&tie| &puzzle.ties[tie]).filter(|tie| tie.providers == [index]);
            ties.map(|tie| tie.demand.requirement).find(|requirement| !puzzle.wishes[index].meets(offer, requirement))
        };
        let all: Vec<_> = puzzle.domain(asker, None).into_iter().map(unmet).collect::<Option<_>>()?;
        Some(format!("{} requires {}", puzzle.wishes[asker].addon().name(), all.first()?))
    })
}

/// The offers on either side of a version that is not there.
fn near(wish: &Wish, wanted: &Request) -> std::ops::Range<usize> {
    let digits = wanted.to_string();
    let bound =
        digits.trim_start_matches(|c: char| !c.is_ascii_digit()).split([' ', ',']).next().map(str::parse::<Version>);
    let at = bound.and_then(Result::ok).map_or(0, |it| wish.offers.partition_point(|offer| offer.entry().version > it));
    let end = (at.saturating_sub(LISTED / 2) + LISTED).min(wish.offers.len());
    end.saturating_sub(LISTED)..end
}

fn listed(wish: &Wish, offers: impl IntoIterator<Item = usize>) -> String {
    let versions: Vec<_> = offers.into_iter().map(|offer| wish.offers[offer].entry().version.to_string()).collect();
    match &versions[..] {
        [newest, .., oldest] if versions.len() > LISTED => {
            format!("{oldest} to {newest} ({} versions)", versions.len())
        }
        _ => versions.join(", "),
    }
}

fn bullets(mut reasons: Vec<String>) -> String {
    let mut seen = BTreeSet::new();
    reasons.retain(|reason| seen.insert(reason.clone()));
    if let more @ 2.. = reasons.len().saturating_sub(REASONS) {
        reasons.splice(REASONS.., [format!("and {more} more")]);
    }
    reasons.iter().map(|reason| format!("{BULLET}{reason}")).collect()
}

fn at_request(wish: &Wish, message: String) -> Diagnostic {
    Diagnostic::new(message).at(wish.declared.place("spec.source.catalog.version"))
}
