//! An add-on's revisions, and the diff between two.

use fitout_core::diff::{Change, ObjectDiff, Presence};
use fitout_core::record::Outcome;
use fitout_core::survey::{Row, Tone};
use fitout_core::yaml;
use maud::{Markup, html};
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::{Page, parts};
use crate::route::Route;
use crate::source::Compared;

const MOST_CHANGES: usize = 200;
const MOST_LINES: usize = 200;
/// After this, a diff of two long texts is correct but may not be the shortest.
const PATIENCE: std::time::Duration = std::time::Duration::from_millis(50);

pub(super) fn view(page: &Page, row: &Row, compared: Option<&Compared>) -> Markup {
    let lines = html! {
        @for (at, past) in row.history.iter().enumerate().rev() {
            @let tone = match past.outcome { Outcome::Healthy => Tone::Good, Outcome::Pending => Tone::Busy, Outcome::Failed => Tone::Failed };
            tr {
                th scope="row" { (past.revision) }
                td { (parts::or_dash(past.version.as_ref())) }
                td { (past.what()) }
                td { (parts::badge(tone, format!("{:?}", past.outcome))) }
                td.whole { (page.when(past.started_at)) }
                td { (parts::or_dash(past.took_millis.map(parts::duration))) }
                @if page.is_live() {
                    td { @if let Some(before) = row.history[..at].last() {
                        @let route = Route { from: Some(before.revision), to: Some(past.revision), ..page.route.clone() };
                        a href={ (route.address()) "#diff" } { "Since " (before.revision) }
                    } }
                }
            }
        }
    };
    let titles = ["Revision", "Version", "Operation", "Outcome", "Started", "Took", "Diff"];
    html! {
        section.history {
            h2 { "History" }
            @if row.history.is_empty() {
                p.quiet { "It has not started yet." }
            } @else {
                (parts::table("History", &titles[..titles.len() - usize::from(!page.is_live())], &lines))
            }
        }
        @if page.is_live() && (row.history.len() > 1 || compared.is_some()) {
            section #diff {
                h2 { "Diff " span.quiet { "Secrets' values and those from valuesFrom are hidden" } }
                (chooser(page, row))
                @match compared {
                    None => {},
                    Some(Err(problem)) => div.card.unreachable { (parts::problem(problem)) },
                    Some(Ok(objects)) if objects.is_empty() => p.quiet { "These revisions have the same objects." },
                    Some(Ok(objects)) => @for it in objects { (object(it)) },
                }
            }
        }
    }
}

fn chooser(page: &Page, row: &Row) -> Markup {
    let number = |back| row.history.iter().nth_back(back).map(|past| past.revision);
    let ends = [("From", "from", page.route.from.or(number(1))), ("To", "to", page.route.to.or(number(0)))];
    html! {
        form.filter action="addon#diff" {
            @if let Some(cluster) = page.cluster() { input type="hidden" name="cluster" value=(cluster); }
            input type="hidden" name="name" value=(row.name);
            @for (title, field, chosen) in ends {
                label {
                    (title) " revision"
                    select name=(field) { @for past in &row.history { option selected[chosen == Some(past.revision)] { (past.revision) } } }
                }
            }
            button { "Compare" }
        }
    }
}

fn object(ObjectDiff { resource, presence, changes }: &ObjectDiff) -> Markup {
    let word = match presence {
        Presence::Added => "+ added",
        Presence::Removed => "− removed",
        Presence::Changed => "~ changed",
    };
    html! {
        article.card.diff {
            h3 { span { (resource) } span.quiet { (word) } }
            @for it in changes.iter().take(MOST_CHANGES) { (change(it)) }
            @if changes.len() > MOST_CHANGES { p.quiet { "And " (changes.len() - MOST_CHANGES) " more fields." } }
        }
    }
}

fn change(Change { path, before, after }: &Change) -> Markup {
    let text = |value: &Option<Value>| match value {
        None => String::new(),
        Some(Value::String(text)) if text.contains('\n') => format!("{}\n", text.trim_end_matches('\n')),
        Some(value) => yaml::to_string(value),
    };
    let (before, after) = (text(before), text(after));
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(&before, &after);
    let lines: Vec<_> = diff.grouped_ops(2).iter().flatten().flat_map(|op| diff.iter_changes(op)).collect();
    html! {
        p { code { (path) } }
        pre {
            @if lines.is_empty() { span { "  a hidden value has changed\n" } }
            @for line in lines.iter().take(MOST_LINES) {
                @match line.tag() {
                    ChangeTag::Delete => del { "- " (line.value()) },
                    ChangeTag::Insert => ins { "+ " (line.value()) },
                    ChangeTag::Equal => span { "  " (line.value()) },
                }
            }
            @if lines.len() > MOST_LINES { span { "  and " (lines.len() - MOST_LINES) " more lines" } }
        }
    }
}
