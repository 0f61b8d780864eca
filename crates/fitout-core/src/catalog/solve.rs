//! Choosing one version of each catalog add-on, such that all fit the cluster and each other.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use petgraph::graphmap::DiGraphMap;
use pubgrub::{Dependencies, DependencyProvider, PackageResolutionStatistics, PubGrubError, Ranges};

use super::index::{Index, Meaning};
use super::{Offer, Platform, Request, clash, default_of};
use crate::addon::{Addon, AddonName, Requirement, Target};
use crate::diagnostic::Diagnostic;
use crate::document::Declared;
use crate::graph::Profile;
use crate::limits;
use crate::version::Version;

/// An add-on whose version is to be chosen.
pub struct Wish<'a> {
    pub declared: &'a Declared,
    pub request: Option<&'a Request>,
    /// What the lock file holds it to.
    pub pin: Option<&'a Version>,
    /// Newest first.
    pub offers: &'a [Offer],
}

/// An add-on whose version is not to be chosen: one with another source, or one that is only installed.
pub struct Peer {
    pub profile: Profile,
    pub is_installed: bool,
}

pub struct Solution {
    /// For each wish, the index of its offer, unless it is part of a problem.
    pub chosen: Vec<Option<usize>>,
    pub problems: Vec<Diagnostic>,
    /// For each wish that is part of a problem, the index of that.
    pub blamed: BTreeMap<usize, usize>,
}

/// A requirement that holds whichever versions are chosen, and so narrows one wish from the start.
pub(super) struct Demand<'a> {
    pub(super) asker: &'a AddonName,
    pub(super) is_installed: bool,
    pub(super) requirement: &'a Requirement,
}

/// The solver's "versions" are indexes: into a wish's offers, or into an `AnyOf`'s providers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Package {
    Root,
    Wish(usize),
    AnyOf(usize),
}

type Indexes = Ranges<usize>;

/// A versioned requirement, and the wishes that could meet it.
pub(super) struct Tie<'a> {
    pub(super) demand: Demand<'a>,
    pub(super) providers: Vec<usize>,
    /// One of them has been given up, so it is left out, and the rest can still be judged.
    is_moot: bool,
}

/// What a requirement comes to.
#[derive(Clone, Copy, PartialEq)]
enum Bond {
    None,
    Barred,
    Tie(usize),
}

impl Bond {
    fn tie(self) -> Option<usize> {
        if let Self::Tie(tie) = self { Some(tie) } else { None }
    }
}

pub(super) struct Puzzle<'a> {
    pub(super) wishes: &'a [Wish<'a>],
    pub(super) platform: &'a Platform,
    pub(super) ties: Vec<Tie<'a>>,
    /// The ties that always hold, by their one provider.
    pub(super) demands: Vec<Vec<usize>>,
    /// Those that always hold and have several providers.
    choices: Vec<usize>,
    /// The ties that each offer of each wish brings.
    pub(super) brought: Vec<Vec<Vec<usize>>>,
    /// The offers, by wish, that need another version of an add-on whose version is given.
    barred: BTreeSet<(usize, usize)>,
    /// For each wish, the others of which an offer requires just it.
    pub(super) askers: Vec<BTreeSet<usize>>,
    /// Each wish's possible offers, the most wanted first. One that has been given up has none.
    domains: Vec<Vec<usize>>,
    /// Dependants choose before what they require.
    turns: Vec<usize>,
    steps_left: std::cell::Cell<usize>,
}

/// A requirement that no add-on could meet at any version is not the solver's to report, and moves nothing.
pub fn solve(wishes: &[Wish], peers: &[Peer], platform: &Platform) -> Solution {
    const EXPLAINED: usize = 20;
    let mut puzzle = Puzzle::new(wishes, peers, platform);
    let hopeless = (0..wishes.len()).filter(|&wish| puzzle.domains[wish].is_empty());
    let mut blamed: BTreeMap<_, _> = hopeless.clone().zip(0..).collect();
    let mut problems: Vec<_> = hopeless.map(|wish| clash::alone(&puzzle, wish)).collect();
    let mut chosen = vec![None; wishes.len()];
    for _ in 0..EXPLAINED {
        for tie in &mut puzzle.ties {
            tie.is_moot = tie.providers.iter().any(|&wish| puzzle.domains[wish].is_empty());
        }
        match pubgrub::resolve(&puzzle, Package::Root, 0_usize) {
            Ok(selected) => {
                for (package, offer) in selected {
                    if let Package::Wish(wish) = package {
                        chosen[wish] = Some(offer);
                    }
                }
                break;
            }
            Err(PubGrubError::NoSolution(proof)) => {
                let (involved, problem) = clash::between(&puzzle, &proof);
                involved.iter().for_each(|&wish| puzzle.domains[wish].clear());
                blamed.extend(involved.into_iter().map(|wish| (wish, problems.len())));
                problems.push(problem);
            }
            Err(_) => {
                let message = format!("no versions were found within the limit of {} tries", limits::SOLVER_STEPS);
                problems.push(Diagnostic::new(message).hint("give some of the add-ons exact versions"));
                break;
            }
        }
    }
    Solution { chosen, problems, blamed }
}

impl Wish<'_> {
    pub(super) fn addon(&self) -> &Addon {
        &self.declared.addon
    }

    pub(super) fn is_requested(&self, offer: usize) -> bool {
        match self.request {
            Some(Request::Range(range)) => range.contains(&self.offers[offer].entry().version),
            Some(Request::Latest) | None => true,
        }
    }

    /// Whether the add-on meets `requirement` at this offer, given that its name or labels match.
    pub(super) fn meets(&self, offer: usize, requirement: &Requirement) -> bool {
        let (spec, entry) = (&self.addon().spec, self.offers[offer].entry());
        let is_provided = match &requirement.target {
            Target::Capability { provides } => spec.provides.contains(provides) || entry.provides.contains(provides),
            _ => true,
        };
        let version = spec.version.as_ref().unwrap_or(&entry.version);
        is_provided && requirement.version.as_ref().is_none_or(|range| range.contains(version))
    }

    /// A pre-release is taken only if it is asked for, is the default, or is all that there is.
    pub(super) fn preferences(&self, platform: &Platform) -> Vec<usize> {
        let default = default_of(self.offers, platform).filter(|_| self.request.is_none());
        let is_early = |offer: usize| self.offers[offer].entry().version.is_pre_release();
        let takes_any = matches!(self.request, Some(Request::Range(_))) || (0..self.offers.len()).all(is_early);
        let others = (0..self.offers.len()).filter(|&offer| Some(offer) != default && (takes_any || !is_early(offer)));
        default.into_iter().chain(others).filter(|&offer| self.is_requested(offer)).collect()
    }
}

impl<'a> Puzzle<'a> {
    fn new(wishes: &'a [Wish<'a>], peers: &'a [Peer], platform: &'a Platform) -> Self {
        let (index, mut ties, mut shared) = (Index::new(wishes, peers), Vec::new(), BTreeMap::new());
        let mut add = |demand: Demand<'a>| match index.meaning(demand.asker, demand.requirement) {
            Meaning::Settled => Bond::None,
            Meaning::Barred => Bond::Barred,
            Meaning::Wishes(providers) => {
                let narrows = |&wish: &usize| {
                    (0..wishes[wish].offers.len()).any(|it| !wishes[wish].meets(it, demand.requirement))
                };
                if !providers.iter().all(narrows) {
                    return Bond::None;
                }
                ties.push(Tie { demand, providers, is_moot: false });
                Bond::Tie(ties.len() - 1)
            }
        };
        let mut bonds = |asker: &'a AddonName, is_installed, requires: &'a [Requirement]| -> Vec<Bond> {
            let bond = |requirement| {
                let demand = Demand { asker, is_installed, requirement };
                match index.key(asker, requirement) {
                    Some(key) => *shared.entry(key).or_insert_with(|| add(demand)),
                    None => add(demand),
                }
            };
            requires.iter().filter(|it| !it.optional).map(bond).collect()
        };
        let mut fixed = Vec::new();
        peers.iter().for_each(|it| fixed.extend(bonds(&it.profile.name, it.is_installed, &it.profile.requires)));
        wishes.iter().for_each(|wish| fixed.extend(bonds(wish.addon().name(), false, &wish.addon().spec.requires)));
        let fixed: BTreeSet<_> = fixed.into_iter().filter_map(Bond::tie).collect();
        let (mut brought, mut barred) = (vec![Vec::new(); wishes.len()], BTreeSet::new());
        for (at, wish) in wishes.iter().enumerate() {
            for (offer, entry) in wish.offers.iter().map(Offer::entry).enumerate() {
                let bonds = bonds(wish.addon().name(), false, &entry.requires);
                barred.extend(bonds.contains(&Bond::Barred).then_some((at, offer)));
                brought[at].push(bonds.into_iter().filter_map(Bond::tie).collect::<Vec<_>>());
            }
        }
        let mut askers = vec![BTreeSet::new(); wishes.len()];
        for (wish, &tie) in
            brought.iter().enumerate().flat_map(|(wish, it)| it.iter().flatten().map(move |tie| (wish, tie)))
        {
            if let [only] = ties[tie].providers[..] {
                askers[only].insert(wish);
            }
        }

        let (mut demands, mut choices) = (vec![Vec::new(); wishes.len()], Vec::new());
        for tie in fixed {
            match ties[tie].providers[..] {
                [only] => demands[only].push(tie),
                _ => choices.push(tie),
            }
        }
        let (domains, turns, steps_left) = (Vec::new(), Vec::new(), limits::SOLVER_STEPS.into());
        let mut puzzle =
            Self { wishes, platform, ties, demands, choices, brought, barred, askers, domains, turns, steps_left };
        puzzle.domains = (0..wishes.len()).map(|wish| puzzle.domain(wish, wishes[wish].pin)).collect();
        puzzle.turns = puzzle.turns();
        puzzle
    }

    /// The offers that fit the request, the cluster and every demand.
    pub(super) fn domain(&self, index: usize, pin: Option<&Version>) -> Vec<usize> {
        let wish = &self.wishes[index];
        let mut domain = match pin {
            Some(pin) => Vec::from_iter(wish.offers.iter().position(|offer| offer.entry().version == *pin)),
            None => wish.preferences(self.platform),
        };
        domain.retain(|&offer| {
            wish.offers[offer].entry().misfit(self.platform).is_none()
                && self.demands[index].iter().all(|&tie| wish.meets(offer, self.ties[tie].demand.requirement))
        });
        // With nothing else, the graph says what such a one lacks.
        domain.sort_by_key(|&offer| self.barred.contains(&(index, offer)));
        domain
    }

    fn turns(&self) -> Vec<usize> {
        // A tie with several providers is a node too, after the wishes, since many may share it.
        let (mut graph, count) = (DiGraphMap::<usize, ()>::new(), self.wishes.len());
        let node = |&tie: &usize| if let [only] = self.ties[tie].providers[..] { only } else { count + tie };
        for (wish, brought) in self.brought.iter().enumerate() {
            graph.add_node(wish);
            graph.extend(brought.iter().flatten().map(|tie| (wish, node(tie))));
        }
        for (tie, Tie { providers, .. }) in self.ties.iter().enumerate().filter(|(_, it)| it.providers.len() > 1) {
            graph.extend(providers.iter().map(|&provider| (count + tie, provider)));
        }
        let mut turns = vec![0; self.wishes.len()];
        // Components come dependencies first.
        for (turn, wish) in
            petgraph::algo::kosaraju_scc(&graph).into_iter().flatten().filter(|&node| node < count).rev().enumerate()
        {
            turns[wish] = turn;
        }
        turns
    }

    fn dependency(&self, tie: usize) -> Option<(Package, Indexes)> {
        match &self.ties[tie].providers[..] {
            _ if self.ties[tie].is_moot => None,
            &[only] => Some(self.meeting(only, tie)),
            providers => Some((Package::AnyOf(tie), Ranges::between(0_usize, providers.len()))),
        }
    }

    fn meeting(&self, index: usize, tie: usize) -> (Package, Indexes) {
        let (wish, requirement) = (&self.wishes[index], self.ties[tie].demand.requirement);
        (Package::Wish(index), set_of((0..wish.offers.len()).filter(|&offer| wish.meets(offer, requirement))))
    }
}

fn set_of(indexes: impl Iterator<Item = usize>) -> Indexes {
    use std::ops::Bound::{Excluded, Included};
    let mut indexes: Vec<_> = indexes.collect();
    indexes.sort_unstable();
    indexes.chunk_by(|a, b| a + 1 == *b).map(|run| (Included(run[0]), Excluded(run[0] + run.len()))).collect()
}

#[derive(Debug, thiserror::Error)]
#[error("too many tries")]
pub(super) struct Exhausted;

impl DependencyProvider for Puzzle<'_> {
    type P = Package;
    type V = usize;
    type VS = Indexes;
    type Priority = Reverse<usize>;
    type M = String;
    type Err = Exhausted;

    fn prioritize(&self, package: &Package, _: &Indexes, _: &PackageResolutionStatistics) -> Self::Priority {
        Reverse(match package {
            Package::Wish(wish) => self.turns[*wish],
            // Last, when it can see which provider meets it anyway.
            Package::Root | Package::AnyOf(_) => usize::MAX,
        })
    }

    fn choose_version(&self, package: &Package, allowed: &Indexes) -> Result<Option<usize>, Exhausted> {
        Ok(match *package {
            Package::Root => Some(0),
            Package::Wish(wish) => self.domains[wish].iter().copied().find(|offer| allowed.contains(offer)),
            Package::AnyOf(tie) => (0..self.ties[tie].providers.len()).find(|provider| allowed.contains(provider)),
        })
    }

    fn get_dependencies(
        &self,
        package: &Package,
        &at: &usize,
    ) -> Result<Dependencies<Package, Indexes, String>, Exhausted> {
        let dependencies: Vec<_> = match *package {
            Package::Root => {
                let open = self.domains.iter().enumerate().filter(|(_, domain)| !domain.is_empty());
                let wishes = open.map(|(wish, domain)| (Package::Wish(wish), set_of(domain.iter().copied())));
                wishes.chain(self.choices.iter().filter_map(|&tie| self.dependency(tie))).collect()
            }
            Package::Wish(wish) => {
                let others = self.brought[wish][at].iter().filter(|&&tie| self.ties[tie].providers != [wish]);
                others.filter_map(|&tie| self.dependency(tie)).collect()
            }
            Package::AnyOf(tie) => vec![self.meeting(self.ties[tie].providers[at], tie)],
        };
        Ok(Dependencies::Available(dependencies.into_iter().collect()))
    }

    fn should_cancel(&self) -> Result<(), Exhausted> {
        self.steps_left.set(self.steps_left.get().checked_sub(1).ok_or(Exhausted)?);
        Ok(())
    }
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?}")
    }
}
