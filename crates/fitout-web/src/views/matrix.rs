//! A hub's clusters by its add-ons, the troubled ones first.

use std::collections::BTreeMap;
use std::sync::Arc;

use fitout_core::addon::AddonName;
use fitout_core::survey::{Member, Row, Scope, Survey, Tone};
use maud::{Markup, html};

use super::filter::{Filter, data, state_of};
use super::{Page, causes, parts, rollouts};
use crate::route::{Route, View};
use crate::source::Problem;

/// A live page holds about this many cells, however large the fleet is.
const CELLS: usize = 1500;
const FEWEST_CLUSTERS: usize = 10;

struct Line<'a> {
    name: &'a str,
    member: &'a Member,
    tone: Tone,
    cells: Vec<&'a Row>,
}

struct Column<'a> {
    name: &'a AddonName,
    /// The worst of its rows.
    row: &'a Row,
    good: usize,
    total: usize,
}

pub(super) fn view(page: &Page) -> Result<Markup, Problem> {
    let filter = Filter::new(page.route)?;
    let (lines, columns) = select(page, &filter);
    let is_chosen = |row: &&Arc<Row>| {
        let member = row.cluster.as_ref().and_then(|name| page.survey.clusters.get_key_value(name));
        member.is_none_or(|(name, member)| filter.admits(name, &member.labels))
    };
    let rows = page.survey.rows.iter().filter(is_chosen).cloned().collect();
    let chosen = Survey { scope: Scope::Fleet, rows, ..Survey::default() };
    let size = if page.is_live() { CELLS / columns.len().max(1) } else { lines.len() }.max(FEWEST_CLUSTERS);
    let pages = lines.len().div_ceil(size).max(1);
    let number = page.route.page.unwrap_or(1).clamp(1, pages);
    let turn = |number, text, relation| {
        html! { a href=(page.href(&Route { page: Some(number), ..page.route.clone() })) rel=(relation) data-stay { (text) } }
    };
    Ok(html! {
        h1.unseen { "Fleet" }
        div.split.fleet {
            aside aria-label="Causes" {
                @if page.survey.rows.is_empty() { (page.emptiness()) } @else { (causes::troubles(&Page { survey: &chosen, ..*page })) }
                (rollouts::under_way(page))
            }
            div {
                (filter.form(page, "Cluster"))
                p.quiet.shown {
                    "Clusters: " output { (lines.len()) } " of " (page.survey.clusters.len())
                    @if pages > 1 {
                        ". Page " (number) " of " (pages) " "
                        span { @if number > 1 { (turn(number - 1, "Previous", "prev")) } } " "
                        span { @if number < pages { (turn(number + 1, "Next", "next")) } }
                    }
                }
                div.scroll.tall tabindex="0" role="region" aria-label="Clusters by add-ons" {
                    table.matrix {
                        thead { tr {
                            th scope="col" { "Cluster" }
                            @for Column { name, row, good, total } in &columns {
                                th scope="col" data-tags=[data(page, &row.tags)] {
                                    a href=(page.to(View::Addon, name)) { (name) }
                                    small { (good) "/" (total) " Active" }
                                }
                            }
                        } }
                        tbody { @for it in lines.iter().skip((number - 1) * size).take(size) { (line(page, it, &columns)) } }
                    }
                }
            }
        }
    })
}

fn select<'a>(page: &Page<'a>, filter: &Filter) -> (Vec<Line<'a>>, Vec<Column<'a>>) {
    let clusters = page.survey.clusters.iter().filter(|(name, member)| filter.admits(name, &member.labels));
    let line = |(name, member): (&'a String, &'a Member)| {
        let tone = if member.trouble().is_some() { Tone::Unreachable } else { Tone::Good };
        (name.as_str(), Line { name, member, tone, cells: Vec::new() })
    };
    let (mut lines, mut columns): (BTreeMap<_, _>, _) = (clusters.map(line).collect(), Vec::<Column>::new());
    for row in page.survey.rows.iter().filter(|row| filter.admits_row(row)) {
        let Some(line) = row.cluster.as_deref().and_then(|name| lines.get_mut(name)) else { continue };
        line.tone = line.tone.min(row.tone());
        line.cells.push(row);
        let is_good = usize::from(row.tone() == Tone::Good);
        match columns.last_mut().filter(|column| *column.name == row.name) {
            Some(column) => {
                (column.good, column.total) = (column.good + is_good, column.total + 1);
                column.row = std::cmp::min_by_key(column.row, row, |row| row.tone());
            }
            None => columns.push(Column { name: &row.name, row, good: is_good, total: 1 }),
        }
    }
    let mut lines: Vec<_> =
        lines.into_values().filter(|line| !line.cells.is_empty() || !filter.narrows_rows()).collect();
    lines.sort_by_key(|line| line.tone);
    columns.sort_by_key(|column| column.row.tone());
    (lines, columns)
}

fn line(page: &Page, Line { name, member, cells, .. }: &Line, columns: &[Column]) -> Markup {
    html! {
        tr data-name=(name) data-labels=[data(page, &member.labels)] {
            th scope="row" {
                a href=(page.href(&Route::to(View::Graph, Some(name), ""))) { (name) }
                @if let Some(trouble) = member.trouble() { " " span title=(trouble) { (parts::badge(Tone::Unreachable, "Unreachable")) } }
                @if member.is_suspended { " " (parts::badge(Tone::Waiting, "Suspended")) }
                small { (parts::pairs(&member.labels)) }
            }
            @for column in columns {
                @match cells.binary_search_by_key(&column.name, |row| &row.name) {
                    Ok(at) => (cell(page, cells[at])),
                    Err(_) => td {},
                }
            }
        }
    }
}

fn cell(page: &Page, row: &Row) -> Markup {
    let (tone, words) = (row.tone(), parts::words(row));
    let is_plain = tone == Tone::Good && words == row.status.word();
    html! {
        td class=(parts::class(tone)) data-status=(state_of(row)) {
            a href=(page.link_to_row(View::Addon, row)) title=(words) {
                (parts::glyph(tone)) " " (parts::or_dash(row.version.as_ref()))
                @if !is_plain { small { (words) } }
            }
        }
    }
}
