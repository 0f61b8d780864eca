//! Where boxes and lines go. Each add-on stands in a column right of those that it needs. A line that
//! skips a column gets a lane of its own there, so lines bend only between columns and cross no box.

use std::collections::BTreeMap;

use super::Arrow;

pub const BOX_HEIGHT: f64 = 40.0;
const BOX_ROOM: f64 = BOX_HEIGHT + 14.0;
const LANE_ROOM: f64 = 16.0;
const SWEEPS: usize = 12;
/// Lanes can grow with the square of the add-ons.
const MOST_SLOTS: usize = 200_000;

pub(super) struct Layout {
    /// The nodes, by their numbers, and then the lanes.
    pub slots: Vec<Slot>,
    /// For each arrow, the slots that it passes, left to right.
    pub routes: Vec<Vec<usize>>,
    /// The nodes with no arrow, which have no place yet.
    pub loose: Vec<usize>,
    pub height: f64,
}

#[derive(Default)]
pub(super) struct Slot {
    pub column: usize,
    pub middle: f64,
    room: f64,
    left: Vec<usize>,
    right: Vec<usize>,
}

impl Layout {
    /// `None` if the picture would be too large.
    pub(super) fn new(nodes: usize, arrows: &[Arrow]) -> Option<Self> {
        let slots = columns(nodes, arrows).into_iter().map(|column| Slot { column, room: BOX_ROOM, ..Slot::default() });
        let mut layout = Self { slots: slots.collect(), routes: Vec::new(), loose: Vec::new(), height: 0.0 };
        layout.route(arrows)?;
        let mut is_placed = vec![false; layout.slots.len()];
        let mut groups: Vec<_> = (0..nodes).map(|node| layout.group_of(node, &mut is_placed)).collect();
        groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
        for group in groups {
            match group[..] {
                [] => {}
                [only] => layout.loose.push(only),
                _ => layout.arrange(&group),
            }
        }
        Some(layout)
    }

    /// Arrows of one style share their lanes if they have the same left end and direction.
    fn route(&mut self, arrows: &[Arrow]) -> Option<()> {
        let (mut lanes, mut passed) = (BTreeMap::new(), 0);
        for arrow in arrows {
            let mut ends = [arrow.to, arrow.from];
            ends.sort_by_key(|&end| self.slots[end].column);
            let mut route = vec![ends[0]];
            for column in self.slots[ends[0]].column + 1..self.slots[ends[1]].column {
                route.push(*lanes.entry((ends[0], ends[0] == arrow.to, arrow.style, column)).or_insert_with(|| {
                    self.slots.push(Slot { column, room: LANE_ROOM, ..Slot::default() });
                    self.slots.len() - 1
                }));
            }
            route.push(ends[1]);
            for pair in route.windows(2) {
                if !self.slots[pair[1]].left.contains(&pair[0]) {
                    self.slots[pair[1]].left.push(pair[0]);
                    self.slots[pair[0]].right.push(pair[1]);
                }
            }
            passed += route.len();
            self.routes.push(Some(route).filter(|_| passed <= MOST_SLOTS)?);
        }
        Some(())
    }

    /// The slots that are connected to `start` and not placed yet, depth first.
    fn group_of(&self, start: usize, is_placed: &mut [bool]) -> Vec<usize> {
        let (mut group, mut unvisited) = (Vec::new(), vec![start]);
        while let Some(at) = unvisited.pop() {
            if !std::mem::replace(&mut is_placed[at], true) {
                group.push(at);
                unvisited.extend(self.slots[at].left.iter().chain(self.slots[at].right.iter().rev()));
            }
        }
        group
    }

    /// Places a group beneath the earlier ones. Sweeping right and left, each slot moves towards its
    /// neighbours in the column before, which straightens lines and undoes crossings.
    fn arrange(&mut self, group: &[usize]) {
        let mut columns: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        group.iter().for_each(|&at| columns.entry(self.slots[at].column).or_default().push(at));
        let mut columns: Vec<_> = columns.into_values().collect();
        for column in &columns {
            self.settle(column.iter().map(|&at| (at, 0.0)).collect());
        }
        for sweep in 0..=SWEEPS {
            for column in &mut columns {
                let wish = |&at: &usize| {
                    let Slot { left, right, middle, .. } = &self.slots[at];
                    let others = if sweep % 2 == 0 { left } else { right };
                    let sum: f64 = others.iter().map(|&other| self.slots[other].middle).sum();
                    (at, if others.is_empty() { *middle } else { sum / others.len() as f64 })
                };
                let mut wishes: Vec<_> = column.iter().map(wish).collect();
                wishes.sort_by(|a, b| a.1.total_cmp(&b.1));
                *column = wishes.iter().map(|(at, _)| *at).collect();
                self.settle(wishes);
            }
            columns.reverse();
        }
        let edges =
            group.iter().map(|&at| &self.slots[at]).map(|it| (it.middle - it.room / 2.0, it.middle + it.room / 2.0));
        let (top, bottom) = edges.fold((f64::MAX, f64::MIN), |all, one| (all.0.min(one.0), all.1.max(one.1)));
        group.iter().for_each(|&at| self.slots[at].middle += self.height - top);
        self.height += bottom - top + LANE_ROOM;
    }

    /// Puts a column's slots as near to their wishes as their order allows: those that would overlap
    /// move as one block.
    fn settle(&mut self, wishes: Vec<(usize, f64)>) {
        // Each block's size, and the sum of where its slots would have the column begin.
        let mut blocks: Vec<(usize, f64)> = Vec::new();
        let (mut offsets, mut taken) = (Vec::new(), 0.0);
        for &(at, wish) in &wishes {
            let offset = taken + self.slots[at].room / 2.0;
            let mut block = (1, wish - offset);
            while let Some(last) = blocks.pop_if(|last| last.1 / last.0 as f64 > block.1 / block.0 as f64) {
                block = (block.0 + last.0, block.1 + last.1);
            }
            blocks.push(block);
            offsets.push(offset);
            taken += self.slots[at].room;
        }
        let starts = blocks.into_iter().flat_map(|(size, sum)| std::iter::repeat_n(sum / size as f64, size));
        for (((at, _), offset), start) in wishes.into_iter().zip(offsets).zip(starts) {
            self.slots[at].middle = start + offset;
        }
    }
}

/// Each node's column. Add-ons may use each other's definitions; of such a cycle, the one that starts
/// first stands leftmost.
fn columns(nodes: usize, arrows: &[Arrow]) -> Vec<usize> {
    let (mut open, mut neighbours) = (vec![0; nodes], vec![Vec::new(); nodes]);
    for arrow in arrows {
        open[arrow.from] += 1;
        neighbours[arrow.to].push((arrow.from, true));
        neighbours[arrow.from].push((arrow.to, false));
    }
    let (mut columns, mut is_done) = (vec![0; nodes], vec![false; nodes]);
    let (mut free, mut in_order): (Vec<_>, _) = ((0..nodes).filter(|&node| open[node] == 0).collect(), 0..nodes);
    while let Some(node) = free.pop().or_else(|| in_order.next()) {
        if std::mem::replace(&mut is_done[node], true) {
            continue;
        }
        for &(other, is_user) in neighbours[node].iter().filter(|(other, _)| !is_done[*other]) {
            columns[other] = columns[other].max(columns[node] + 1);
            open[other] -= usize::from(is_user);
            free.extend((open[other] == 0).then_some(other));
        }
    }
    columns
}
