//! Where the time went in one cluster's last run.

use std::collections::BTreeSet;

use fitout_core::issue::IssueCode;
use fitout_core::record::Activity;
use fitout_core::survey::{Lane, Span, Timeline, Tone};
use fitout_core::words::counted;
use maud::{Markup, html};

use super::{Page, parts};
use crate::route::View;

const ACTIVITIES: [(Activity, &str, &str); 4] = [
    (Activity::Waiting, "waits", "Waiting"),
    (Activity::Rendering, "renders", "Rendering"),
    (Activity::Applying, "applies", "Applying"),
    (Activity::TurningReady, "readies", "Turning ready"),
];
/// The record is written when an add-on starts and when it ends, so what it does in between is told afterwards.
const OPEN: (&str, &str) = ("works", "Applying or turning ready");

const RUNS_SHOWN: usize = 3;

pub(super) fn view(page: &Page) -> Markup {
    let latest = page.survey.rows.iter().filter_map(|row| Some((row.timing.as_ref()?.began, row.cluster.as_deref()?)));
    let member = latest.max().filter(|_| page.is_fleet()).map(|(_, cluster)| page.survey.of_member(cluster));
    let shown = Page { survey: member.as_ref().unwrap_or(page.survey), ..*page };
    let timelines: Vec<_> = shown.survey.timelines(page.now).take(RUNS_SHOWN).collect();
    let Some((last, earlier)) = timelines.split_first() else {
        return html! { div.empty { h1 { "No run is on record." } p { "The next one that changes an add-on shows here." } } };
    };
    html! {
        h1 {
            @match last.is_running {
                true => "Running for ",
                false if last.lanes.iter().any(|lane| lane.row.has_issue(IssueCode::Interrupted)) => "The last run was interrupted, after at least ",
                false => "The last run took ",
            }
            (parts::duration(last.millis))
            @if let Some(cluster) = shown.cluster() { " on " (cluster) }
        }
        p.quiet {
            "It began " (page.when(last.began)) " and worked on " (last.lanes.len()) " of " (counted(shown.survey.by_addon().count(), "add-on")) "."
            @if member.is_some() { " That is the fleet's latest. A cluster's name in the matrix leads to its own." }
        }
        (run(&shown, last))
        @for timeline in earlier {
            h2 { "An earlier run, " (page.when(timeline.began)) " " span.quiet { "without the add-ons that later ones worked on" } }
            (run(&shown, timeline))
        }
    }
}

fn run(page: &Page, Timeline { millis, lanes, critical_path, .. }: &Timeline) -> Markup {
    let (scale, critical) = (Scale::of(*millis), BTreeSet::from_iter(critical_path.iter().copied()));
    html! {
        p.critical {
            @if !critical_path.is_empty() { strong { "★ Critical path: " } }
            @for (index, name) in critical_path.iter().enumerate() {
                @if index > 0 { " → " }
                a href=(page.to(View::Addon, name)) { (name) }
            }
        }
        p.legend {
            @let open = lanes.iter().any(|lane| lane.is_open && lane.started().is_some()).then_some(OPEN);
            @for (class, title) in ACTIVITIES.map(|(_, class, title)| (class, title)).into_iter().chain(open) {
                span { svg.sample aria-hidden="true" { rect.span.(class) width="100%" {} } (title) }
            }
        }
        div.scroll tabindex="0" role="region" aria-label="Timeline" {
            table.timeline {
                thead { tr {
                    th scope="col" { "Add-on" }
                    th scope="col" { "Status" }
                    th.track scope="col" aria-label="Time" { (scale.axis()) }
                    @for (.., title) in ACTIVITIES { th.number scope="col" { (title) } }
                } }
                tbody { @for it in lanes { (lane(page, it, &scale, critical.contains(&it.row.name))) } }
            }
        }
    }
}

fn lane(page: &Page, lane: &Lane, scale: &Scale, is_critical: bool) -> Markup {
    let look = |index: usize, span: &Span| match ACTIVITIES.iter().find(|(activity, ..)| *activity == span.activity) {
        Some((Activity::Applying, ..)) | None if lane.is_open && index + 1 == lane.spans.len() => OPEN,
        found => found.map_or(OPEN, |&(_, class, title)| (class, title)),
    };
    let has_failed = lane.row.tone() == Tone::Failed;
    html! {
        tr.critical[is_critical] data-name=(lane.row.name) {
            th scope="row" {
                span.star { @if is_critical { span role="img" aria-label="On the critical path:" { "★" } } }
                a href=(page.to(View::Addon, &lane.row.name)) { (lane.row.name) }
            }
            td { (parts::status(lane.row)) }
            td.track {
                svg aria-hidden="true" {
                    @for at in scale.ticks() { line.grid x1=(scale.at(at)) x2=(scale.at(at)) y2="100%" {} }
                    @for (index, span) in lane.spans.iter().enumerate().filter(|(_, span)| !span.millis.is_empty()) {
                        @let ((class, title), length) = (look(index, span), span.millis.end - span.millis.start);
                        rect.span.(class).failed[has_failed && index + 1 == lane.spans.len()] x=(scale.at(span.millis.start)) width=(scale.at(length)) {
                            title {
                                (title) ": " (parts::duration(length))
                                @if let Some(name) = lane.after.filter(|_| span.activity == Activity::Waiting) { ", last for " (name) }
                            }
                        }
                    }
                }
            }
            @for (activity, class, _) in ACTIVITIES {
                td.number.(class) { (parts::or_dash(Some(lane.spent(activity)).filter(|it| *it > 0).map(parts::duration))) }
            }
        }
    }
}

struct Scale {
    millis: u64,
    step: u64,
}

impl Scale {
    fn of(millis: u64) -> Self {
        const MOST_TICKS: u64 = 7;
        const STEPS: [u64; 12] = [10, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 15_000, 30_000, 60_000];
        let fitting = STEPS.into_iter().find(|step| millis / step < MOST_TICKS);
        Self {
            millis: millis.max(1),
            step: fitting.unwrap_or_else(|| (millis / MOST_TICKS + 1).next_multiple_of(60_000)),
        }
    }

    fn at(&self, millis: u64) -> String {
        format!("{:.2}%", 100.0 * millis as f64 / self.millis as f64)
    }

    fn ticks(&self) -> impl Iterator<Item = u64> {
        (0..=self.millis / self.step).map(|index| index * self.step)
    }

    fn axis(&self) -> Markup {
        html! {
            svg aria-hidden="true" {
                @for at in self.ticks() {
                    text x=(self.at(at)) y="16" { @if at == 0 { "0" } @else { (parts::duration(at).replace(".0s", "s")) } }
                }
            }
        }
    }
}
