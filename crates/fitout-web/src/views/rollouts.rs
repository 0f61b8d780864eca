//! How far each Addon's change has spread, stage by stage.

use fitout_core::fleet::{Phase, StageStatus};
use fitout_core::survey::{Standing, Tone};
use fitout_core::words::{counted, few};
use maud::{Markup, html};

use super::{Page, parts};
use crate::route::{Route, View};

/// Above the matrix.
const SHOWN: usize = 3;

pub(super) fn view(page: &Page) -> Markup {
    html! {
        h1.unseen { "Rollouts" }
        div.cards { @for standing in by_urgency(page) { (card(page, standing)) } }
    }
}

pub(super) fn under_way(page: &Page) -> Markup {
    let mut open = by_urgency(page);
    open.retain(|standing| standing.phase() != Phase::Complete);
    html! {
        @for standing in open.iter().take(SHOWN) { (card(page, standing)) }
        @if open.len() > SHOWN {
            p.more { a href=(page.href(&Route::to(View::Rollouts, None, ""))) { "All " (open.len()) " open rollouts" } }
        }
    }
}

fn by_urgency<'a>(page: &Page<'a>) -> Vec<&'a Standing> {
    let mut all: Vec<_> = page.survey.addons.values().collect();
    all.sort_by_key(|standing| tone(standing));
    all
}

fn tone(standing: &Standing) -> Tone {
    match standing.phase() {
        Phase::RolledBack => Tone::Failed,
        Phase::Paused => Tone::Ailing,
        Phase::Progressing => Tone::Busy,
        Phase::Complete => Tone::Good,
    }
}

pub(super) fn card(page: &Page, standing: &Standing) -> Markup {
    let (counts, phase) = (standing.status.clusters, standing.phase());
    let held = if standing.is_paused && phase != Phase::Paused { ", paused" } else { "" };
    let link = page.href(&Route::to(View::Addon, page.cluster(), &standing.name));
    html! {
        article.card.rollout.(parts::class(tone(standing))) data-rollout=(standing.name) {
            h3 { span { "Rollout of " a href=(link) { (standing.name) } } (parts::badge(tone(standing), format!("{phase:?}{held}"))) }
            p.message { (parts::prose(standing.rollout_message())) }
            p.quiet {
                (counts.updated) " of " (counted(counts.total, "cluster")) " have been given it"
                @if counts.unreachable > 0 { ", and " (counts.unreachable) " cannot be reached" } "."
                @if !standing.status.versions.is_empty() { " Versions: " (few(&standing.status.versions)) "." }
            }
            ol.stages { @for it in &standing.status.rollout.stages { (stage(it)) } }
            @if matches!(phase, Phase::Paused | Phase::RolledBack) { (parts::hint(Some(&standing.rollout_hint()))) }
        }
    }
}

fn stage(stage: &StageStatus) -> Markup {
    let shares = [
        (stage.done, "done", Tone::Good),
        (stage.soaking, "soaking", Tone::Busy),
        (stage.underway, "under way", Tone::Busy),
        (stage.failed, "failed", Tone::Failed),
        (stage.hindered, "hindered", Tone::Unreachable),
        (stage.pending, "pending", Tone::Waiting),
    ];
    let shares: Vec<_> = shares.into_iter().filter(|(count, ..)| *count > 0).collect();
    let total: f64 = shares.iter().map(|(count, ..)| *count as f64).sum();
    let percent = |count: f64| format!("{:.2}%", 100.0 * count / total);
    let starts = shares.iter().scan(0.0, |sum, (count, ..)| Some(std::mem::replace(sum, *sum + *count as f64)));
    let words: Vec<_> = shares.iter().map(|(count, word, _)| format!("{count} {word}")).collect();
    html! {
        li {
            strong { (stage.name) }
            svg.progress aria-hidden="true" {
                @for ((count, _, tone), start) in shares.iter().zip(starts) {
                    rect class=(parts::class(*tone)) x=(percent(start)) width=(percent(*count as f64)) height="100%" {}
                }
            }
            span { @if words.is_empty() { "no clusters" } @else { (words.join(", ")) } }
        }
    }
}
