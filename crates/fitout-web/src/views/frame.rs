//! What surrounds a view: the heading, the tabs, the counts, and any word of an outage.

use std::collections::BTreeMap;

use fitout_core::survey::{Scope, Tone};
use fitout_core::words::counted;
use maud::{DOCTYPE, Markup, html};

use super::filter::state_of;
use super::{Medium, Page, parts};
use crate::feed::Look;
use crate::route::{Route, View};
use crate::source::Problem;

const ICON: &str = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16' fill='%232563c9'%3E\
    %3Cpath d='M1 5.500h5v5H1zM10 1h5v5h-5zM10 10h5v5h-5zM6 7.300h1.500V3H10v1.300H8.800v7.400H10V13H7.500V8.700H6z'/%3E%3C/svg%3E";

pub(crate) fn document(title: &str, head: &Markup, body: &Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Fitout" }
                link rel="icon" href=(ICON);
                (head)
            }
            body { (body) }
        }
    }
}

pub(crate) fn masthead(title: &str, state: &Markup) -> Markup {
    html! { header.masthead { span.brand { img src=(ICON) alt=""; "Fitout" } span.title { (title) } span.state { (state) } } }
}

pub(crate) fn live(page: &Page, title: &str, look: &Look, content: &Markup) -> Markup {
    let head = html! {
        link rel="stylesheet" href="style.css";
        script type="module" src="live.js" {}
    };
    let state = match (&look.outage, &look.survey) {
        (Some(_), _) => parts::badge(Tone::Unreachable, "Not connected"),
        (None, None) => parts::badge(Tone::Busy, "Connecting"),
        (None, Some(_)) => parts::badge(Tone::Good, "Live"),
    };
    let body = html! {
        a.skip href="#content" { "Skip to the content" }
        p.banner.failed #offline role="alert" hidden {}
        div #page.stale[look.outage.is_some()] {
            (masthead(title, &state))
            div #outage role="alert" {
                @if let Some((problem, since)) = &look.outage {
                    section.banner.failed {
                        p {
                            (parts::sign(Tone::Unreachable))
                            @if look.survey.is_some() {
                                strong { "Stale: nothing new has come since shortly before " (parts::clock(*since)) "." }
                            } @else {
                                strong { "Nothing can be read." }
                            }
                            " Fitout keeps trying."
                        }
                        (parts::problem(problem))
                    }
                }
            }
            div { @if look.survey.is_some() { (navigation(page, &counts(page))) } }
            main #content tabindex="-1" { (content) }
        }
    };
    let subject = Some(page.route.name.as_str()).filter(|name| !name.is_empty()).unwrap_or(page.route.view.title());
    document(&format!("{subject} · {}", page.cluster().unwrap_or(title)), &head, &body)
}

pub(crate) fn notice(problem: &Problem) -> Markup {
    html! { div.empty { h1 { (problem.message) } (parts::hint(problem.hint.as_deref())) } }
}

pub(crate) fn tabs(scope: &Scope) -> &'static [View] {
    match scope {
        Scope::Fleet => &[View::Fleet, View::Graph, View::Timeline, View::Rollouts],
        Scope::Cluster | Scope::Member(_) => &[View::Graph, View::Timeline, View::Addons],
    }
}

pub(crate) fn navigation(page: &Page, counts: &Markup) -> Markup {
    let has_fleet = !matches!(page.medium, Medium::Report { has_fleet: false, .. });
    html! {
        div.bar {
            nav aria-label="Views" {
                @if let Some(cluster) = page.cluster() {
                    @if has_fleet { a href=(page.href(&Route::to(View::Fleet, None, ""))) { "Fleet" } span aria-hidden="true" { "›" } }
                    strong.cluster { (cluster) }
                }
                @for &view in tabs(&page.survey.scope) {
                    a href=(page.href(&Route::to(view, page.cluster(), ""))) aria-current=[(view == page.route.view).then_some("page")] {
                        (view.title())
                    }
                }
            }
            (counts)
        }
    }
}

/// How many rows have each status. Each count leads to those rows.
pub(crate) fn counts(page: &Page) -> Markup {
    let mut counts = BTreeMap::<_, (Tone, usize)>::new();
    for row in &page.survey.rows {
        let (tone, count) = counts.entry(state_of(row)).or_insert((Tone::Good, 0));
        (*tone, *count) = (row.tone().min(*tone), *count + 1);
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, (tone, _))| *tone);
    let view = if page.is_fleet() { View::Fleet } else { View::Addons };
    html! {
        p.counts role="status" {
            @if page.is_fleet() { span.quiet { (counted(page.survey.clusters.len(), "cluster")) } }
            @for (state, (tone, count)) in counts {
                @let route = Route { status: state.to_owned(), ..Route::to(view, page.cluster(), "") };
                a href=(page.href(&route)) data-filter=(state) { (parts::badge(tone, format!("{count} {state}"))) }
            }
        }
    }
}
