//! The order in which add-ons start if each takes equally long.

use std::collections::{BTreeMap, VecDeque};

use crate::addon::AddonName;
use crate::graph::{Graph, Need};

impl Graph {
    /// Each add-on with the one that lets it start, in the order in which they can start.
    pub fn start_order(&self) -> Vec<(&AddonName, Option<&AddonName>)> {
        let is_inside = |need: &&Need| {
            !need.awaited_addons().is_empty() && need.addons().iter().all(|it| self.needs.contains_key(it))
        };
        let mut open: BTreeMap<_, Vec<_>> =
            self.needs.iter().map(|(name, needs)| (name, needs.iter().filter(is_inside).collect())).collect();
        let mut waiters: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (name, needs) in &open {
            needs
                .iter()
                .flat_map(|need| need.addons())
                .for_each(|needed| waiters.entry(needed).or_default().push(*name));
        }
        let mut ready: VecDeque<_> =
            open.extract_if(.., |_, needs| needs.is_empty()).map(|(name, _)| (name, None)).collect();
        let mut order = Vec::new();
        while let Some((name, parent)) = ready.pop_front() {
            order.push((name, parent));
            for waiter in waiters.remove(name).unwrap_or_default() {
                let Some(needs) = open.get_mut(waiter) else { continue };
                needs.retain(|need| !need.addons().contains(name));
                if needs.is_empty() {
                    open.remove(waiter);
                    ready.push_back((waiter, Some(name)));
                }
            }
        }
        order
    }

    /// The longest chain of add-ons that wait for each other, first to last. With no waits it is empty.
    pub fn critical_path(&self) -> Vec<&AddonName> {
        let order = self.start_order();
        let parents: BTreeMap<_, _> = order.iter().filter_map(|(name, parent)| Some((*name, (*parent)?))).collect();
        let last = order.last().map(|(name, _)| *name).filter(|name| parents.contains_key(name));
        let mut path: Vec<_> = std::iter::successors(last, |name| parents.get(name).copied()).collect();
        path.reverse();
        path
    }
}
