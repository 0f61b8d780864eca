//! Every view in one file that loads nothing. Its links are anchors, so it can be read without its script.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use fitout_core::report::Report;
use fitout_core::survey::{Scope, Survey, Tone};
use fitout_core::words::{counted, seconds};
use jiff::Timestamp;
use maud::{Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use crate::STYLE;
use crate::route::{Route, View};
use crate::source::Problem;
use crate::views::{Medium, Page, Record, frame, parts};

const SCRIPT: &str = include_str!("../assets/report.js");
/// Of a fleet, this many clusters get views of their own, those in trouble first.
const DETAILED: usize = 20;
/// Likewise for add-ons, each of whose pages may follow a chain through all the others.
const DETAILED_ADDONS: usize = 300;

/// The `apply` that a report is about.
pub enum Run {
    Ended(Report),
    /// It ended before its add-ons did.
    Stopped(Vec<Problem>),
}

impl Run {
    /// Passes every message through `mask`.
    pub fn mask(&mut self, mask: impl Fn(&mut String)) {
        let mask = |message: &mut String, hint: &mut Option<String>| {
            mask(message);
            hint.iter_mut().for_each(&mask);
        };
        match self {
            Self::Ended(report) => {
                report
                    .addons
                    .iter_mut()
                    .flat_map(|it| &mut it.issues)
                    .for_each(|it| mask(&mut it.message, &mut it.hint));
            }
            Self::Stopped(problems) => problems.iter_mut().for_each(|it| mask(&mut it.message, &mut it.hint)),
        }
    }
}

pub fn report(title: &str, survey: &Result<Survey, Problem>, run: Option<&Run>, now: Timestamp) -> String {
    let hash = |text: &str| BASE64_STANDARD.encode(Sha256::digest(text));
    let policy = format!(
        "default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'; img-src data:; base-uri 'none'; form-action 'none'",
        hash(STYLE),
        hash(SCRIPT)
    );
    let head = html! {
        meta http-equiv="Content-Security-Policy" content=(policy);
        style { (PreEscaped(STYLE)) }
    };
    let body = html! {
        (frame::masthead(title, &html! { "Report of " (parts::clock(now)) }))
        @if let Some(run) = run { (outcome(run)) }
        main.report #content {
            @match survey {
                Ok(survey) => (views(survey, now)),
                Err(problem) => (frame::notice(problem)),
            }
        }
        script type="module" { (PreEscaped(SCRIPT)) }
    };
    frame::document(&format!("Report on {title}"), &head, &body).into_string()
}

fn views(survey: &Survey, now: Timestamp) -> Markup {
    let mut worst = BTreeMap::from_iter(survey.clusters.keys().map(|name| (name.as_str(), Tone::Good)));
    for (cluster, row) in survey.rows.iter().filter_map(|row| Some((row.cluster.as_deref()?, row))) {
        worst.entry(cluster).and_modify(|tone| *tone = row.tone().min(*tone));
    }
    let by_urgency: BTreeSet<_> = worst.into_iter().map(|(name, tone)| (tone, name)).collect();
    let clusters: BTreeSet<_> = by_urgency.into_iter().take(DETAILED).map(|(_, name)| name).collect();
    let all = survey.by_addon().filter_map(parts::worst).map(|row| (row.tone(), row.name.as_str()));
    let addons: BTreeSet<_> =
        BTreeSet::from_iter(all).into_iter().take(DETAILED_ADDONS).map(|(_, name)| name).collect();
    let medium = Medium::Report { clusters: &clusters, addons: &addons, has_fleet: survey.scope == Scope::Fleet };
    html! {
        (sections(survey, medium, now))
        @if survey.scope == Scope::Fleet {
            @for name in &clusters { (sections(&survey.of_member(name), medium, now)) }
        }
        @if survey.by_addon().count() > DETAILED_ADDONS {
            p.note { (DETAILED_ADDONS) " add-ons have pages of their own here, those in trouble first. " code { "fitout ui" } " has all." }
        }
        @if survey.clusters.len() > DETAILED {
            p.note {
                (DETAILED) " of " (survey.clusters.len()) " clusters have a graph, a timeline and pages of their own here, "
                "those in trouble first. " code { "fitout report --cluster NAME" } " covers any other."
            }
        }
    }
}

fn sections(survey: &Survey, medium: Medium, now: Timestamp) -> Markup {
    let cluster = if let Scope::Member(name) = &survey.scope { Some(name.as_str()) } else { None };
    let tabs = frame::tabs(&survey.scope).iter().map(|view| Route::to(*view, cluster, ""));
    let any = Page { survey, route: &Route::default(), medium, now };
    let names = survey.by_addon().map(|rows| &rows[0].name).filter(|name| any.has_view_of(name));
    let (addons, counts) = (names.map(|name| Route::to(View::Addon, cluster, name.as_str())), frame::counts(&any));
    html! {
        @for route in tabs.chain(addons) {
            @let page = Page { survey, route: &route, medium, now };
            @let own = survey.rows_of(&route.name).first().filter(|_| survey.scope == Scope::Cluster);
            section.view id=(route.anchor()) {
                (frame::navigation(&page, &counts))
                (page.content(&Record { row: own.cloned(), ..Record::default() }).unwrap_or_else(|it| frame::notice(&it)))
            }
        }
    }
}

fn outcome(run: &Run) -> Markup {
    let report = match run {
        Run::Ended(report) => report,
        Run::Stopped(problems) => {
            return html! {
                section.banner.failed #run {
                    p { (parts::sign(Tone::Failed)) strong { "The apply stopped with " (counted(problems.len(), "error")) "." } }
                    @for problem in problems { (parts::problem(problem)) }
                }
            };
        }
    };
    let (tone, verdict) = if report.is_success() { (Tone::Good, "succeeded") } else { (Tone::Failed, "failed") };
    html! {
        details.banner.(parts::class(tone)) #run {
            summary { (parts::sign(tone)) strong { "The apply " (verdict) ": " } (report.totals()) "." }
            div.scroll { table {
                thead { tr { th { "Add-on" } th { "Result" } th { "Took" } th { "Issues" } } }
                tbody { @for addon in &report.addons {
                    tr {
                        th scope="row" { (addon.name) }
                        td { (addon.result.word()) }
                        td { (seconds(addon.took())) }
                        td { (parts::issues(&addon.issues)) }
                    }
                } }
            } }
        }
    }
}
