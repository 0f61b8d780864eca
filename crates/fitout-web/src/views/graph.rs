//! The dependency graph with each add-on's status, and beside it the root causes or the add-on that is picked.

use std::collections::{BTreeMap, BTreeSet};

use fitout_core::addon::AddonName;
use fitout_core::drawing::{ARROWHEAD, BOX_HEIGHT, Drawing, Frame, Line, Node, Picture};
use fitout_core::graph::Edge;
use fitout_core::survey::{Explanation, Tone};
use fitout_core::words::counted;
use maud::{Markup, html};

use super::{Page, causes, parts};
use crate::route::{Route, View};

const INSET: f64 = 36.0;
/// A box keeps its width from Waiting to Active, so that nothing moves during an install.
const ROOM_FOR_STATUS: usize = 21;
const LONGEST_DETAIL: usize = 34;
const LEAST_WIDTH: f64 = 760.0;
const MARGIN: f64 = 14.0;
/// A wider picture scrolls, where a narrower one is scaled to fit.
const WIDEST_SCALED: f64 = 2100.0;
/// A picture that is wider and lower than this takes the whole width, with the causes beneath it.
const FLAT: (f64, f64) = (1250.0, 520.0);

/// What a pick lights: the path to each root cause, or else the add-on's neighbours.
#[derive(Default)]
struct Lit<'a> {
    nodes: BTreeSet<&'a AddonName>,
    edges: BTreeSet<(&'a AddonName, &'a AddonName)>,
    roots: BTreeSet<&'a AddonName>,
}

/// Each add-on's edges, in both directions.
type Ties<'a> = BTreeMap<&'a AddonName, Vec<&'a Edge>>;

pub(super) fn view(page: &Page) -> Markup {
    let (order, mut edges) = page.survey.graph();
    // The timeline marks the path that was critical, where this one would be a guess.
    edges.iter_mut().for_each(|edge| edge.critical = false);
    let mut ties = Ties::new();
    edges
        .iter()
        .for_each(|edge| [&edge.from, &edge.to].into_iter().for_each(|end| ties.entry(end).or_default().push(edge)));
    let drawing = Drawing::of(&order, &edges, |name| Some(vec![detail(page, name)]));
    let picks = order.needs.keys().filter(|name| page.has_view_of(name));
    let picks: Vec<_> = picks.map(|name| (name, page.survey.explain(name))).collect();
    let picked = picks.first().filter(|_| page.is_live());
    let lit = picked.map(|(name, explanation)| Lit::new(name, explanation, &ties)).unwrap_or_default();
    let placed = drawing.picture(width_of, LEAST_WIDTH);
    let is_flat = placed.as_ref().is_some_and(|it| it.width > FLAT.0 && it.height < FLAT.1);
    html! {
        h1.unseen { "Graph" }
        div.split.flat[is_flat] {
            aside aria-label="Causes" {
                @for (name, explanation) in &picks { (pick(page, name, explanation, &ties)) }
                @if picked.is_none() { div.overview { (causes::troubles(page)) } }
            }
            div.figure {
                (legend(page))
                @match &placed {
                    Some(it) => div.scroll { (picture(page, &drawing, it, &lit)) },
                    None => p.note { "This graph is too large for a picture. The table beneath has its edges." },
                }
                details {
                    summary { (counted(edges.len(), "edge")) ", each with its reason" }
                    (reasons(page, &edges))
                }
            }
        }
    }
}

impl<'a> Lit<'a> {
    fn new(name: &'a AddonName, explanation: &Explanation<'a>, ties: &Ties<'a>) -> Self {
        let mut lit = Self { nodes: [name].into(), ..Self::default() };
        for chain in explanation.causes.iter().map(|cause| &cause.chain) {
            let names: BTreeSet<_> = chain.iter().map(|step| &step.row.name).collect();
            for row in chain.iter().map(|step| step.row) {
                lit.edges.extend(row.suspects.iter().filter(|it| names.contains(it)).map(|it| (&row.name, it)));
            }
            let roots = chain.iter().filter(|step| step.is_root && step.row.tone() != Tone::Good);
            lit.roots.extend(roots.map(|step| &step.row.name));
        }
        if lit.edges.is_empty() {
            lit.edges.extend(ties.get(name).into_iter().flatten().map(|edge| (&edge.from, &edge.to)));
        }
        lit.nodes.extend(lit.edges.iter().flat_map(|&(from, to)| [from, to]));
        lit
    }
}

/// The status, with the version on one cluster and with a count on many.
fn detail(page: &Page, name: &AddonName) -> String {
    let rows = page.survey.rows_of(name.as_str());
    let Some(row) = parts::worst(rows) else { return "not the hub's".to_owned() };
    let text = match &row.version {
        _ if page.is_fleet() && row.cluster.is_some() => {
            let alike = rows.iter().filter(|it| (it.tone(), it.status) == (row.tone(), row.status)).count();
            format!("{} · {alike}/{}", parts::words(row), rows.len())
        }
        Some(version) => format!("{} · {version}", parts::words(row)),
        None => parts::words(row),
    };
    if text.chars().count() > LONGEST_DETAIL {
        text.chars().take(LONGEST_DETAIL - 1).chain(['…']).collect()
    } else {
        text
    }
}

fn width_of(node: &Node) -> f64 {
    let detail = node.detail.chars().count().max(ROOM_FOR_STATUS);
    node.text_width(detail) + INSET + 8.0
}

fn legend(page: &Page) -> Markup {
    let sample = |class, text| html! { span { svg aria-hidden="true" { path.edge.(class) d="M0 6h28" {} } (text) } };
    html! {
        p.legend {
            (sample("declared", "declared")) (sample("inferred", "inferred"))
            span { "Arrows point to what is needed. Pick an add-on to follow it to its root cause." }
            @if page.is_fleet() { span { "Each shows its worst status, and on how many clusters." } }
        }
    }
}

fn picture(page: &Page, drawing: &Drawing, picture: &Picture, lit: &Lit) -> Markup {
    let (width, height) = (picture.width + 2.0 * MARGIN, picture.height + MARGIN);
    // A report holds many graphs, and a marker in a hidden one is not drawn.
    let head = format!("head_{}", page.route.cluster);
    html! {
        svg.graph.scaled[width <= WIDEST_SCALED].picking[!lit.nodes.is_empty()] width=(width.round()) height=(height.round())
            viewBox=(format!("-{MARGIN} -{MARGIN} {width:.0} {height:.0}")) role="group" aria-label="Dependency graph" {
            defs {
                marker id=(head) markerUnits="userSpaceOnUse" markerWidth=(ARROWHEAD) markerHeight="9" refY="4.5" orient="auto-start-reverse" {
                    path.head d=(format!("M0 0L{ARROWHEAD} 4.5L0 9z")) {}
                }
            }
            g {
                @for Line { arrow, path, points_left } in &picture.lines {
                    @let ends = (drawing.nodes[arrow.from].name, drawing.nodes[arrow.to].name);
                    @let (kind, marker) = (kind(arrow.style.is_inferred), format!("url(#{head})"));
                    path.edge.(kind).lit[lit.edges.contains(&ends)] d=(path) data-edge={ (ends.0) ":" (ends.1) }
                        marker-start=[points_left.then_some(&marker)] marker-end=[(!points_left).then_some(&marker)] {
                        title { (drawing.ends(arrow)) " (" (kind) "): " (arrow.reasons.join("; ")) }
                    }
                }
            }
            g { @for (it, frame) in drawing.nodes.iter().zip(&picture.frames) { (node(page, it, *frame, lit)) } }
            @if let Some(y) = picture.loose_heading { text.heading y=(y.round()) { "Independent of the others" } }
        }
    }
}

fn kind(is_inferred: bool) -> &'static str {
    if is_inferred { "inferred" } else { "declared" }
}

fn node(page: &Page, Node { name, detail, .. }: &Node, Frame { left, middle, width }: Frame, lit: &Lit) -> Markup {
    let tone = parts::worst(page.survey.rows_of(name.as_str())).map_or(Tone::Unreachable, |row| row.tone());
    let is_picked = name.as_str() == page.route.name;
    let link =
        if is_picked { page.href(&Route::to(View::Graph, page.cluster(), "")) } else { page.to(View::Graph, name) };
    html! {
        a.node.(parts::class(tone)).lit[lit.nodes.contains(name)].root[lit.roots.contains(name)].picked[is_picked]
            href=(link) data-name=(name) data-stay aria-label={ (name) ": " (detail) } aria-current=[is_picked.then_some("true")]
            transform=(format!("translate({left:.0} {:.0})", middle - BOX_HEIGHT / 2.0)) {
            rect width=(width) height=(BOX_HEIGHT) rx="7" {}
            circle cx="19" cy="20" r="10" {}
            text.glyph x="19" y="24.5" { (parts::glyph(tone)) }
            text.name x=(INSET) y="17" { (name) }
            text.detail x=(INSET) y="32" { (detail) }
            text.flag x=(width - 2.0) y="-4" { "root cause" }
        }
    }
}

fn pick(page: &Page, name: &AddonName, explanation: &Explanation, ties: &Ties) -> Markup {
    // A report's script lights the graph from these.
    let lit = (!page.is_live()).then(|| Lit::new(name, explanation, ties));
    let words = |words: Vec<String>| words.join(" ");
    let edges = lit.as_ref().map(|lit| words(lit.edges.iter().map(|(from, to)| format!("{from}:{to}")).collect()));
    let roots = lit.as_ref().map(|lit| words(lit.roots.iter().map(ToString::to_string).collect()));
    html! {
        section.pick id=(Route::to(View::Graph, page.cluster(), name.as_str()).anchor()) data-name=(name) data-edges=[edges] data-roots=[roots] {
            h2 {
                @match parts::worst(page.survey.rows_of(name.as_str())) {
                    Some(row) if explanation.causes.is_empty() => { a href=(page.to(View::Addon, name)) { (name) } (parts::status(row)) }
                    Some(_) => span { "Why " (name) " is not ready" },
                    None => span { (name) " is not managed by this hub" },
                }
                a.close href=(page.href(&Route::to(View::Graph, page.cluster(), ""))) data-stay { "Close" }
            }
            (causes::explanation(page, explanation))
            (neighbours(page, name, ties.get(name).map_or(&[], Vec::as_slice), View::Graph))
        }
    }
}

/// What an add-on needs, and what needs it, with the reasons. Each leads to its `view`.
pub(super) fn neighbours(page: &Page, name: &AddonName, edges: &[&Edge], view: View) -> Markup {
    let (needs, users): (Vec<&Edge>, Vec<&Edge>) = edges.iter().partition(|edge| edge.from == *name);
    html! {
        @for (title, edges) in [("Needs", needs), ("Needed by", users)].into_iter().filter(|(_, edges)| !edges.is_empty()) {
            h3.minor { (title) }
            ul.ties { @for edge in edges {
                @let other = if edge.from == *name { &edge.to } else { &edge.from };
                li {
                    a href=(page.to(view, other)) data-stay[view == View::Graph] { (other) } " "
                    span.kind.(kind(edge.inferred)) { (kind(edge.inferred)) } " " span.quiet { (edge.reason) }
                }
            } }
        }
    }
}

fn reasons(page: &Page, edges: &[Edge]) -> Markup {
    let rows = html! {
        @for Edge { from, to, reason, inferred, .. } in edges {
            tr {
                @for name in [from, to] { td { a href=(page.to(View::Addon, name)) { (name) } } }
                td { span.kind.(kind(*inferred)) { (kind(*inferred)) } }
                td { (reason) }
            }
        }
    };
    parts::table("Edges", &["Add-on", "Needs", "Edge", "Reason"], &rows)
}
