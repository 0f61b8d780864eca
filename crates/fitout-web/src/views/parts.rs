//! Small pieces that several views use.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use fitout_core::issue::Issue;
use fitout_core::survey::{Row, Tone};
use jiff::Timestamp;
use maud::{Markup, html};

use crate::source::Problem;

pub(crate) fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Failed => "failed",
        Tone::Ailing => "ailing",
        Tone::Unreachable => "unreachable",
        Tone::Busy => "busy",
        Tone::Waiting => "waiting",
        Tone::Good => "good",
    }
}

/// Tells the tones apart without colour.
pub(super) fn glyph(tone: Tone) -> &'static str {
    match tone {
        Tone::Failed => "✕",
        Tone::Ailing => "!",
        Tone::Unreachable => "?",
        Tone::Busy => "↻",
        Tone::Waiting => "…",
        Tone::Good => "✓",
    }
}

pub(crate) fn sign(tone: Tone) -> Markup {
    html! { i.sign aria-hidden="true" { (glyph(tone)) } }
}

pub(super) fn badge(tone: Tone, text: impl Display) -> Markup {
    html! { span.badge.(class(tone)) { (sign(tone)) (text) } }
}

/// "Creating, stuck", "Active, drifted"
pub(super) fn words(row: &Row) -> String {
    let is_stuck = row.status.is_transient() && row.tone() == Tone::Ailing;
    let remarks = is_stuck
        .then_some("stuck")
        .into_iter()
        .chain(row.is_held_back().then_some("upgrade waits"))
        .chain(row.remarks());
    let is_kept = row.drift.iter().all(|drifted| row.preserves(drifted));
    let remarks = remarks.map(|remark| if is_kept && remark == "drifted" { "edits preserved" } else { remark });
    remarks.fold(row.status.to_string(), |text, remark| format!("{text}, {remark}"))
}

pub(super) fn status(row: &Row) -> Markup {
    badge(row.tone(), words(row))
}

/// The first of those that most call for attention.
pub(crate) fn worst(rows: &[Arc<Row>]) -> Option<&Row> {
    rows.iter().map(|row| &**row).min_by_key(|row| row.tone())
}

pub(super) fn or_dash(text: Option<impl Display>) -> String {
    text.map_or_else(|| "–".to_owned(), |text| text.to_string())
}

pub(crate) fn clock(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}

pub(super) fn duration(millis: u64) -> String {
    if millis < 1000 { format!("{millis}ms") } else { fitout_core::words::seconds(Duration::from_millis(millis)) }
}

/// Labels or tags.
pub(super) fn pairs(pairs: &BTreeMap<String, String>) -> Markup {
    html! { @for (key, value) in pairs { span.pair title={ (key) "=" (value) } { (key) "=" (value) } " " } }
}

/// A hint, with what stands in backticks as code.
pub(super) fn prose(text: &str) -> Markup {
    html! { @for (index, part) in text.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}

pub(super) fn hint(hint: Option<&str>) -> Markup {
    html! { @if let Some(hint) = hint { p.hint { "Next: " (prose(hint)) } } }
}

pub(crate) fn problem(problem: &Problem) -> Markup {
    html! { p.message { (problem.message) } (hint(problem.hint.as_deref())) }
}

/// With a hint that several in a row share given once.
pub(crate) fn issues(issues: &[Issue]) -> Markup {
    html! {
        @for alike in issues.chunk_by(|a, b| a.hint == b.hint) {
            @for issue in alike { p.message { span.code { (format!("{:?}", issue.code)) } " " (issue.message) } }
            (hint(alike[0].hint.as_deref()))
        }
    }
}

/// A table that scrolls sideways in a narrow window, by keyboard too.
pub(super) fn table(label: &str, titles: &[&str], rows: &Markup) -> Markup {
    html! {
        div.scroll tabindex="0" role="region" aria-label=(label) {
            table {
                thead { tr { @for title in titles { th scope="col" { (title) } } } }
                tbody { (rows) }
            }
        }
    }
}
