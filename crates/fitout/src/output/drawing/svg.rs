//! A self-contained picture. Its text is monospaced, so that widths are known without a font.

use std::ops::RangeInclusive;

use anyhow::Context;

use super::layout::{BOX_HEIGHT, Layout};
use super::{Arrow, CRITICAL, Drawing, INFERRED, INK, Node, Style};
use crate::output::counted;

const MARGIN: f64 = 24.0;
/// Room for the heading and the legend.
const TOP: f64 = 88.0;
/// The room between columns grows with the steepest line in it.
const GUTTER: RangeInclusive<f64> = 96.0..=280.0;
const LEAST_WIDTH: f64 = 760.0;
/// A character's width at 13 and at 11 pixels.
const LARGE: f64 = 7.9;
const SMALL: f64 = 6.7;
const LONGEST_DETAIL: usize = 36;
const MOST_REASONS: usize = 60;
const ARROWHEAD: f64 = 9.0;

/// A column's left edge and width.
type Column = (f64, f64);

impl Drawing<'_> {
    pub(crate) fn svg(&self) -> anyhow::Result<String> {
        let layout = Layout::new(self.nodes.len(), &self.arrows)
            .context("this graph is too large for a picture; narrow it with --only, or use `-o dot`")?;
        let columns = self.columns(&layout);
        let width = columns.last().map_or(0.0, |(left, width)| left + width + MARGIN).max(LEAST_WIDTH);
        let mut body = self.legend();
        let mut arrows: Vec<_> = self.arrows.iter().zip(&layout.routes).collect();
        arrows.sort_by_key(|(arrow, _)| arrow.style);
        body.extend(arrows.into_iter().map(|(arrow, route)| self.arrow(arrow, route, &layout, &columns)));
        for (at, (node, slot)) in self.nodes.iter().zip(&layout.slots).enumerate() {
            if layout.loose.binary_search(&at).is_err() {
                body += &node.draw(columns[slot.column], TOP + slot.middle);
            }
        }
        let mut bottom = TOP + layout.height;
        body += &self.loose(&layout.loose, width, &mut bottom);
        body += &self.reasons(width, &mut bottom);
        let marker = |colour: &str| {
            format!(
                "<marker id=\"head-{}\" markerUnits=\"userSpaceOnUse\" markerWidth=\"{ARROWHEAD}\" markerHeight=\"9\" \
                 refY=\"4.5\" orient=\"auto-start-reverse\"><path d=\"M0 0L{ARROWHEAD} 4.5L0 9z\" fill=\"{colour}\"/></marker>",
                &colour[1..]
            )
        };
        let (markers, height) = ([INK, INFERRED, CRITICAL].map(marker).concat(), bottom + MARGIN);
        Ok(format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width:.0}\" height=\"{height:.0}\" \
             viewBox=\"0 0 {width:.0} {height:.0}\" font-family=\"Menlo, Consolas, 'DejaVu Sans Mono', monospace\" \
             font-size=\"13\" fill=\"#1f2328\">\n<defs>{markers}</defs>\n\
             <rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n{body}</svg>\n"
        ))
    }

    fn columns(&self, layout: &Layout) -> Vec<Column> {
        let mut widths = vec![0.0_f64; layout.slots.iter().map(|slot| slot.column + 1).max().unwrap_or_default()];
        for (at, (node, slot)) in self.nodes.iter().zip(&layout.slots).enumerate() {
            if layout.loose.binary_search(&at).is_err() {
                widths[slot.column] = widths[slot.column].max(node.width());
            }
        }
        let mut gutters = vec![*GUTTER.start(); widths.len()];
        for pair in layout.routes.iter().flat_map(|route| route.windows(2)) {
            let (left, right) = (&layout.slots[pair[0]], &layout.slots[pair[1]]);
            let wanted = ((left.middle - right.middle).abs() / 2.0).round().min(*GUTTER.end());
            gutters[left.column] = gutters[left.column].max(wanted);
        }
        let place = |left: &mut f64, (width, gutter)| Some((std::mem::replace(left, *left + width + gutter), width));
        widths.into_iter().zip(gutters).scan(MARGIN, place).collect()
    }

    fn legend(&self) -> String {
        let title = format!(
            "{}. Each arrow points to what is needed; the left starts first.",
            counted(self.nodes.len(), "add-on")
        );
        let entries =
            [("declared", false, false), ("inferred", false, true), ("critical path: the longest chain", true, false)];
        let mut text = heading(&title, MARGIN + 8.0);
        for (index, (meaning, is_critical, is_inferred)) in entries.into_iter().enumerate() {
            let (left, stroke) = (MARGIN + 150.0 * index as f64, stroke(Style { is_critical, is_inferred }, "start"));
            text += &format!("<path d=\"M{} 56h36\" {stroke}/>{}", left + ARROWHEAD, small(meaning, left + 54.0, 60.0));
        }
        text
    }

    fn arrow(&self, arrow: &Arrow, route: &[usize], layout: &Layout, columns: &[Column]) -> String {
        let points_left = route[0] == arrow.to;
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
            let ((left, width), y) = (columns[slot.column], TOP + slot.middle + port);
            let head = if at == arrow.to { ARROWHEAD } else { 0.0 };
            let bend = (last.0 + left) / 2.0;
            path += &match step {
                0 => format!("M{:.1} {y:.1}", left + width + head),
                _ => format!("C{bend:.1} {:.1} {bend:.1} {y:.1} {:.1} {y:.1}", last.1, left - head),
            };
            path.extend((!is_box).then(|| format!("h{width:.1}")));
            last = (left + width, y);
        }
        let stroke = stroke(arrow.style, if points_left { "start" } else { "end" });
        let title = format!("{}: {}", self.ends(arrow), arrow.reasons.join("; "));
        format!("<path class=\"edge\" d=\"{path}\" {stroke}><title>{}</title></path>\n", escaped(&title))
    }

    fn ends(&self, arrow: &Arrow) -> String {
        format!("{} needs {}", self.nodes[arrow.from].name, self.nodes[arrow.to].name)
    }

    /// The add-ons with no arrow, in rows.
    fn loose(&self, loose: &[usize], width: f64, bottom: &mut f64) -> String {
        const GAP: f64 = 14.0;
        let Some(widest) = loose.iter().map(|&at| self.nodes[at].width()).reduce(f64::max) else {
            return String::new();
        };
        let mut text = heading("Independent of the others", *bottom + 16.0);
        *bottom += 28.0;
        for row in loose.chunks((((width - 2.0 * MARGIN + GAP) / (widest + GAP)) as usize).max(1)) {
            for (index, &at) in row.iter().enumerate() {
                text +=
                    &self.nodes[at].draw((MARGIN + (widest + GAP) * index as f64, widest), *bottom + BOX_HEIGHT / 2.0);
            }
            *bottom += BOX_HEIGHT + GAP;
        }
        text
    }

    /// No file states the inferred edges, so their reasons are listed. On the lines they would overlap.
    fn reasons(&self, width: f64, bottom: &mut f64) -> String {
        let inferred: Vec<_> = self.arrows.iter().filter(|arrow| arrow.style.is_inferred).collect();
        if inferred.is_empty() {
            return String::new();
        }
        let mut text = heading("Inferred", *bottom + 20.0);
        *bottom += 24.0;
        let lines =
            inferred.iter().take(MOST_REASONS).map(|arrow| format!("{}: {}", self.ends(arrow), arrow.caption()));
        let rest = inferred.len().saturating_sub(MOST_REASONS);
        for line in lines.chain((rest > 0).then(|| format!("and {rest} more; point at a line to see its reasons"))) {
            *bottom += 17.0;
            text += &small(&shortened(&line, ((width - 2.0 * MARGIN) / SMALL) as usize), MARGIN, *bottom);
        }
        text
    }
}

impl Node<'_> {
    fn width(&self) -> f64 {
        let detail = console::measure_text_width(&shortened(&self.detail, LONGEST_DETAIL));
        (self.name.as_str().len() as f64 * LARGE).max(detail as f64 * SMALL).ceil() + 24.0
    }

    fn draw(&self, (left, width): Column, middle: f64) -> String {
        let (fill, stroke, weight) =
            if self.is_critical { ("#fff1e5", CRITICAL, 2) } else { ("#f6f8fa", "#8c959f", 1) };
        let (top, x) = (middle - BOX_HEIGHT / 2.0, left + 12.0);
        let (baseline, detail) = match self.detail.is_empty() {
            true => (middle + 4.5, String::new()),
            false => (middle - 2.5, small(&shortened(&self.detail, LONGEST_DETAIL), x, middle + 12.5)),
        };
        format!(
            "<g class=\"addon\"><rect x=\"{left:.1}\" y=\"{top:.1}\" width=\"{width:.1}\" height=\"{BOX_HEIGHT}\" rx=\"6\" \
             fill=\"{fill}\" stroke=\"{stroke}\" stroke-width=\"{weight}\"/>\
             <text x=\"{x:.1}\" y=\"{baseline:.1}\">{}</text>{detail}</g>\n",
            self.name
        )
    }
}

/// A line's attributes. `head` is the end that has the arrowhead.
fn stroke(style: Style, head: &str) -> String {
    let (colour, width) = (style.colour(), if style.is_critical { 3.0 } else { 1.3 });
    let dashes = if style.is_inferred { " stroke-dasharray=\"6 4\"" } else { "" };
    format!(
        "fill=\"none\" stroke=\"{colour}\" stroke-width=\"{width}\"{dashes} marker-{head}=\"url(#head-{})\"",
        &colour[1..]
    )
}

fn heading(text: &str, y: f64) -> String {
    format!("<text x=\"{MARGIN}\" y=\"{y:.1}\" font-weight=\"bold\">{}</text>\n", escaped(text))
}

fn small(text: &str, x: f64, y: f64) -> String {
    format!("<text x=\"{x:.1}\" y=\"{y:.1}\" font-size=\"11\" fill=\"{INK}\">{}</text>\n", escaped(text))
}

fn shortened(text: &str, longest: usize) -> String {
    console::truncate_str(text, longest, "…").into_owned()
}

/// XML has no way to write U+FFFE and U+FFFF.
fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace(['\u{fffe}', '\u{ffff}'], " ")
}
