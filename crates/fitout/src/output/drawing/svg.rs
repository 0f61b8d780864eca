//! A self-contained picture. Its text is monospaced, so that widths are known without a font.

use anyhow::Context;
use fitout_core::drawing::{ARROWHEAD, BOX_HEIGHT, Drawing, Frame, Line, Node, SMALL, Style};

use super::{CRITICAL, INFERRED, INK, colour};
use crate::output::counted;

const MARGIN: f64 = 24.0;
/// Room for the heading and the legend.
const TOP: f64 = 88.0;
const LEAST_WIDTH: f64 = 712.0;
const LONGEST_DETAIL: usize = 36;
const MOST_REASONS: usize = 60;

pub(crate) fn svg(drawing: &Drawing) -> anyhow::Result<String> {
    let picture = drawing
        .picture(width_of, LEAST_WIDTH)
        .context("this graph is too large for a picture; use `-o dot`, or narrow files with --only")?;
    let mut body = legend(drawing.nodes.len());
    body.extend(picture.lines.iter().map(|it| line(drawing, it)));
    body.extend(picture.loose_heading.map(|y| heading("Independent of the others", y)));
    body.extend(drawing.nodes.iter().zip(&picture.frames).map(|(it, frame)| node(it, *frame)));
    let mut bottom = picture.height;
    body += &reasons(drawing, picture.width, &mut bottom);
    let marker = |colour: &str| {
        format!(
            "<marker id=\"head-{}\" markerUnits=\"userSpaceOnUse\" markerWidth=\"{ARROWHEAD}\" markerHeight=\"9\" \
             refY=\"4.5\" orient=\"auto-start-reverse\"><path d=\"M0 0L{ARROWHEAD} 4.5L0 9z\" fill=\"{colour}\"/></marker>",
            &colour[1..]
        )
    };
    let markers = [INK, INFERRED, CRITICAL].map(marker).concat();
    let (width, height) = (picture.width + 2.0 * MARGIN, TOP + bottom + MARGIN);
    Ok(format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width:.0}\" height=\"{height:.0}\" \
         viewBox=\"0 0 {width:.0} {height:.0}\" font-family=\"Menlo, Consolas, 'DejaVu Sans Mono', monospace\" \
         font-size=\"13\" fill=\"#1f2328\">\n<defs>{markers}</defs>\n\
         <rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n\
         <g transform=\"translate({MARGIN} {TOP})\">\n{body}</g></svg>\n"
    ))
}

fn legend(addons: usize) -> String {
    let title = format!("{}. Each arrow points to what is needed; the left starts first.", counted(addons, "add-on"));
    let entries =
        [("declared", false, false), ("inferred", false, true), ("critical path: the longest chain", true, false)];
    let mut text = heading(&title, -56.0);
    for (index, (meaning, is_critical, is_inferred)) in entries.into_iter().enumerate() {
        let (left, stroke) = (150.0 * index as f64, stroke(Style { is_critical, is_inferred }, "start"));
        text += &format!("<path d=\"M{} -32h36\" {stroke}/>{}", left + ARROWHEAD, small(meaning, left + 54.0, -28.0));
    }
    text
}

fn line(drawing: &Drawing, Line { arrow, path, points_left }: &Line) -> String {
    let stroke = stroke(arrow.style, if *points_left { "start" } else { "end" });
    let title = format!("{}: {}", drawing.ends(arrow), arrow.reasons.join("; "));
    format!("<path class=\"edge\" d=\"{path}\" {stroke}><title>{}</title></path>\n", escaped(&title))
}

/// No file states the inferred edges, so their reasons are listed. On the lines they would overlap.
fn reasons(drawing: &Drawing, width: f64, bottom: &mut f64) -> String {
    let inferred: Vec<_> = drawing.arrows.iter().filter(|arrow| arrow.style.is_inferred).collect();
    if inferred.is_empty() {
        return String::new();
    }
    let mut text = heading("Inferred", *bottom + 20.0);
    *bottom += 24.0;
    let lines = inferred.iter().take(MOST_REASONS).map(|it| format!("{}: {}", drawing.ends(it), it.caption()));
    let rest = inferred.len().saturating_sub(MOST_REASONS);
    for line in lines.chain((rest > 0).then(|| format!("and {rest} more; point at a line to see its reasons"))) {
        *bottom += 17.0;
        text += &small(&shortened(&line, (width / SMALL) as usize), 0.0, *bottom);
    }
    text
}

fn width_of(node: &Node) -> f64 {
    let detail = console::measure_text_width(&shortened(&node.detail, LONGEST_DETAIL));
    node.text_width(detail) + 24.0
}

fn node(node: &Node, Frame { left, middle, width }: Frame) -> String {
    let (fill, stroke, weight) = if node.is_critical { ("#fff1e5", CRITICAL, 2) } else { ("#f6f8fa", "#8c959f", 1) };
    let (top, x) = (middle - BOX_HEIGHT / 2.0, left + 12.0);
    let (baseline, detail) = match node.detail.is_empty() {
        true => (middle + 4.5, String::new()),
        false => (middle - 2.5, small(&shortened(&node.detail, LONGEST_DETAIL), x, middle + 12.5)),
    };
    format!(
        "<g class=\"addon\"><rect x=\"{left:.1}\" y=\"{top:.1}\" width=\"{width:.1}\" height=\"{BOX_HEIGHT}\" rx=\"6\" \
         fill=\"{fill}\" stroke=\"{stroke}\" stroke-width=\"{weight}\"/>\
         <text x=\"{x:.1}\" y=\"{baseline:.1}\">{}</text>{detail}</g>\n",
        node.name
    )
}

/// A line's attributes. `head` is the end that has the arrowhead.
fn stroke(style: Style, head: &str) -> String {
    let (colour, width) = (colour(style), if style.is_critical { 3.0 } else { 1.3 });
    let dashes = if style.is_inferred { " stroke-dasharray=\"6 4\"" } else { "" };
    format!(
        "fill=\"none\" stroke=\"{colour}\" stroke-width=\"{width}\"{dashes} marker-{head}=\"url(#head-{})\"",
        &colour[1..]
    )
}

fn heading(text: &str, y: f64) -> String {
    format!("<text x=\"0\" y=\"{y:.1}\" font-weight=\"bold\">{}</text>\n", escaped(text))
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
