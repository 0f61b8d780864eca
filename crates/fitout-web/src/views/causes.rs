//! What is blocked, by what, and where.

use fitout_core::issue::IssueCode;
use fitout_core::record::Status;
use fitout_core::survey::{Cause, Explanation, Row, Step, Tone, Trouble};
use fitout_core::words::{counted, few};
use maud::{Markup, html};

use super::{Page, parts, rollouts};
use crate::route::{Route, View};

const SHOWN: usize = 6;
const STEPS_SHOWN: usize = 10;
const ISSUES_SHOWN: usize = 3;

/// A card for each root cause.
pub(super) fn troubles(page: &Page) -> Markup {
    let troubles = page.survey.troubles();
    let unread: usize = page.survey.rows.iter().map(|row| row.unreadable.len()).sum();
    html! {
        @if troubles.is_empty() {
            article.card.good { h3 { span { "Nothing is blocked" } (parts::badge(Tone::Good, "All Active")) } }
        }
        @for trouble in troubles.iter().take(SHOWN) { (card(page, trouble)) }
        @if troubles.len() > SHOWN {
            @let view = if page.is_fleet() { View::Fleet } else { View::Addons };
            @let route = Route { status: "Trouble".to_owned(), ..Route::to(view, page.cluster(), "") };
            p.more { a href=(page.href(&route)) data-filter="Trouble" { (troubles.len() - SHOWN) " more" } }
        }
        @if let Some(row) = page.survey.rows.iter().find(|row| !row.unreadable.is_empty()) {
            article.card.unreachable {
                h3 { span { (counted(unread, "object")) " not judged" } (parts::badge(Tone::Unreachable, "Unknown")) }
                p.message {
                    "You may not list them, or their API is down. The first is " (row.unreadable[0]) ", of "
                    a href=(page.to(View::Addon, &row.name)) { (row.name) } "."
                }
            }
        }
    }
}

fn card(page: &Page, Trouble { row, clusters, blocked }: &Trouble) -> Markup {
    html! {
        article.card.trouble.(parts::class(row.tone())) data-root=(row.name) {
            @if row.is_unreachable() {
                h3 { span { @if clusters.len() == 1 { (few(clusters)) } @else { (counted(clusters.len(), "cluster")) } } (parts::badge(Tone::Unreachable, "Unreachable")) }
                @if let Some(at) = row.issues.iter().rposition(|it| it.code == IssueCode::ClusterUnreachable) {
                    (parts::issues(&row.issues[at..=at]))
                }
            } @else {
                h3 { a href=(page.link_to_row(View::Addon, row)) { (row.name) } (parts::status(row)) }
                (reason(row, 1))
                @if !blocked.is_empty() {
                    p { strong { "Holds up " (counted(blocked.len(), "add-on")) ": " } (few(blocked)) }
                }
            }
            @if page.is_fleet() && !clusters.is_empty() { (places(page, row, clusters.iter().copied())) }
        }
    }
}

/// Links to the add-on in the graphs of the first few clusters.
fn places<'a>(page: &Page, row: &Row, clusters: impl ExactSizeIterator<Item = &'a str>) -> Markup {
    let count = clusters.len();
    html! {
        p {
            strong { "On " (counted(count, "cluster")) ": " }
            @for (index, name) in clusters.take(SHOWN).enumerate() {
                @if index > 0 { ", " }
                a href=(page.href(&Route::to(View::Graph, Some(name), row.name.as_str()))) { (name) }
            }
            @if count > SHOWN { " and " (count - SHOWN) " more" }
        }
    }
}

/// Why a root cause is as it is.
fn reason(row: &Row, most: usize) -> Markup {
    let fallback = match row.status {
        _ if row.held.awaits_turn => Some("Its rollout has not come here yet."),
        Status::Waiting if row.cluster.is_none() && row.namespace.is_none() => {
            Some("It is on no cluster: none matches it, or no hub runs.")
        }
        _ => None,
    };
    // An object that is merely slow says less than one that fails.
    let failing = row.objects.iter().min_by_key(|object| object.health).map(|object| &object.resource);
    let mut issues = row.issues.clone();
    issues.sort_by_key(|issue| match issue.code {
        IssueCode::Interrupted => 0,
        code if !code.can_follow_from_a_dependency() || issue.resources.first() == failing => 1,
        _ => 2,
    });
    issues.truncate(most);
    html! {
        (parts::issues(&issues))
        @if row.issues.len() > most { p.quiet { "And " (counted(row.issues.len() - most, "more issue")) "." } }
        @if let Some(text) = fallback.filter(|_| issues.is_empty()) { p.message { (text) } }
        @if row.status == Status::Waiting && !row.waiting_for.is_empty() && row.cluster.is_none() {
            p.message { (parts::prose("Nothing that it waited for is in trouble now. If no run is at work, `fitout apply` starts it.")) }
        }
    }
}

/// The chain from an add-on to its root cause, for each group of clusters that has another.
pub(super) fn explanation(page: &Page, explanation: &Explanation) -> Markup {
    html! {
        @for Cause { clusters, chain } in explanation.causes.iter().take(SHOWN) {
            div.cause {
                @if page.is_fleet() && !clusters.is_empty() { (places(page, chain[0].row, clusters.iter().copied())) }
                @let shown: Vec<_> = (0..chain.len()).filter(|&at| at < STEPS_SHOWN || chain[at].is_root).take(2 * STEPS_SHOWN).collect();
                ol.chain { @for &at in &shown { (step(page, &chain[at], &chain[..at])) } }
                @if shown.len() < chain.len() { p.quiet { "And " (counted(chain.len() - shown.len(), "other add-on")) " on the way." } }
            }
        }
        @if explanation.causes.len() > SHOWN { p.quiet { "And " (counted(explanation.causes.len() - SHOWN, "other cause")) "." } }
        @for standing in &explanation.rollouts {
            @if page.is_live() || page.is_fleet() { (rollouts::card(page, standing)) }
        }
    }
}

fn step(page: &Page, Step { row, depth, is_root }: &Step, before: &[Step]) -> Markup {
    let is_branch = before.len() > STEPS_SHOWN || before.last().is_some_and(|last| last.depth >= *depth);
    let user = is_branch.then(|| before.iter().rfind(|step| step.depth < *depth)).flatten();
    let is_culprit = *is_root && row.tone() != Tone::Good;
    html! {
        li.(parts::class(row.tone())).root[is_culprit] data-name=(row.name) {
            h3 {
                span {
                    @if *depth > 0 { span.quiet { @if let Some(user) = user { (user.row.name) " " } "needs " } }
                    a href=(page.link_to_row(View::Addon, row)) { (row.name) }
                }
                (parts::status(row))
            }
            @if *is_root {
                @if is_culprit { p.verdict { "Root cause" } }
                (reason(row, ISSUES_SHOWN))
            } @else if row.tone() < Tone::Busy {
                (reason(row, 1))
            }
        }
    }
}
