//! A drawing's coordinates, from its top left corner.

use std::ops::RangeInclusive;

use super::layout::{BOX_HEIGHT, Layout};
use super::{Arrow, Drawing, Node, Style};

/// Lines stop this far short of the box that they point to.
pub const ARROWHEAD: f64 = 9.0;
/// The room between columns grows with the steepest line in it.
const GUTTER: RangeInclusive<f64> = 64.0..=280.0;
const GAP: f64 = 14.0;

pub struct Picture<'a> {
    /// One for each node, in their order.
    pub frames: Vec<Frame>,
    /// In the order in which they are painted.
    pub lines: Vec<Line<'a>>,
    /// The baseline of a heading for the add-ons with no arrow, which stand in rows beneath the others.
    pub loose_heading: Option<f64>,
    pub width: f64,
    pub height: f64,
}

#[derive(Clone, Copy)]
pub struct Frame {
    pub left: f64,
    pub middle: f64,
    pub width: f64,
}

pub struct Line<'a> {
    pub arrow: &'a Arrow,
    /// In SVG's notation, from left to right.
    pub path: String,
    pub points_left: bool,
}

/// A column's left edge and width.
type Column = (f64, f64);

impl Drawing<'_> {
    /// `None` if it would be too large.
    pub fn picture(&self, width_of: impl Fn(&Node) -> f64, least_width: f64) -> Option<Picture<'_>> {
        let layout = Layout::new(self.nodes.len(), &self.arrows)?;
        let widths: Vec<_> = self.nodes.iter().map(width_of).collect();
        let columns = columns(&layout, &widths);
        let frame = |slot: &super::layout::Slot| {
            let (left, width) = columns[slot.column];
            Frame { left, middle: slot.middle, width }
        };
        let lines =
            self.arrows.iter().zip(&layout.routes).map(|(arrow, route)| self.line(arrow, route, &layout, &columns));
        let mut picture = Picture {
            frames: layout.slots[..self.nodes.len()].iter().map(frame).collect(),
            lines: lines.collect(),
            loose_heading: None,
            width: columns.last().map_or(0.0, |(left, width)| left + width).max(least_width),
            height: layout.height,
        };
        picture.lines.sort_by_key(|line| line.arrow.style);
        picture.place_loose(&layout.loose, &widths);
        Some(picture)
    }

    fn line<'a>(&self, arrow: &'a Arrow, route: &[usize], layout: &Layout, columns: &[Column]) -> Line<'a> {
        // Each style meets a box at a height of its own, on the side that it comes from, so that none hides another.
        let spread: f64 = match arrow.style {
            Style { is_critical: true, .. } => 8.0,
            Style { is_inferred: true, .. } => 15.0,
            Style { .. } => 0.0,
        };
        let (mut path, mut last) = (String::new(), (0.0, 0.0));
        for (step, &at) in route.iter().enumerate() {
            let (slot, is_box) = (&layout.slots[at], at < self.nodes.len());
            let neighbour = &layout.slots[route[step.abs_diff(1)]];
            let port = if is_box { spread.copysign(neighbour.middle - slot.middle) } else { 0.0 };
            let ((left, width), y) = (columns[slot.column], slot.middle + port);
            let head = if at == arrow.to { ARROWHEAD } else { 0.0 };
            let bend = (last.0 + left) / 2.0;
            path += &match step {
                0 => format!("M{:.1} {y:.1}", left + width + head),
                _ => format!("C{bend:.1} {:.1} {bend:.1} {y:.1} {:.1} {y:.1}", last.1, left - head),
            };
            path.extend((!is_box).then(|| format!("h{width:.1}")));
            last = (left + width, y);
        }
        Line { arrow, path, points_left: route[0] == arrow.to }
    }
}

fn columns(layout: &Layout, of_nodes: &[f64]) -> Vec<Column> {
    let mut widths = vec![0.0_f64; layout.slots.iter().map(|slot| slot.column + 1).max().unwrap_or_default()];
    for (at, (width, slot)) in of_nodes.iter().zip(&layout.slots).enumerate() {
        if layout.loose.binary_search(&at).is_err() {
            widths[slot.column] = widths[slot.column].max(*width);
        }
    }
    let mut gutters = vec![*GUTTER.start(); widths.len()];
    for pair in layout.routes.iter().flat_map(|route| route.windows(2)) {
        let (left, right) = (&layout.slots[pair[0]], &layout.slots[pair[1]]);
        let wanted = ((left.middle - right.middle).abs() / 3.0).round().min(*GUTTER.end());
        gutters[left.column] = gutters[left.column].max(wanted);
    }
    let place = |left: &mut f64, (width, gutter)| Some((std::mem::replace(left, *left + width + gutter), width));
    widths.into_iter().zip(gutters).scan(0.0, place).collect()
}

impl Picture<'_> {
    fn place_loose(&mut self, loose: &[usize], widths: &[f64]) {
        let Some(width) = loose.iter().map(|&at| widths[at]).reduce(f64::max) else { return };
        (self.loose_heading, self.width) = (Some(self.height + 16.0), self.width.max(width));
        self.height += 28.0;
        for row in loose.chunks((((self.width + GAP) / (width + GAP)) as usize).max(1)) {
            for (index, &at) in row.iter().enumerate() {
                self.frames[at] =
                    Frame { left: (width + GAP) * index as f64, middle: self.height + BOX_HEIGHT / 2.0, width };
            }
            self.height += BOX_HEIGHT + GAP;
        }
    }
}
