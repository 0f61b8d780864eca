//! One add-on: on one cluster, or across a fleet.

use std::collections::BTreeMap;
use std::sync::Arc;

use fitout_core::diagnostic::did_you_mean;
use fitout_core::fleet::Phase;
use fitout_core::survey::{Drifted, Fitness, ObjectHealth, Row, Tone};
use fitout_core::words::counted;
use maud::{Markup, html};

use super::filter::state_of;
use super::{Page, Record, causes, graph, history, parts, rollouts};
use crate::route::{Route, View};
use crate::source::Problem;

/// The troubled ones come first.
const MOST_OBJECTS: usize = 1000;

pub(super) fn view(page: &Page, record: &Record) -> Result<Markup, Problem> {
    let (name, rows) = (&page.route.name, page.survey.rows_of(&page.route.name));
    // On a hub's cluster, there may be a row about the Addon itself too.
    let own = rows.last().filter(|_| !page.is_fleet()).map(|row| &**row);
    let Some(row) = own.or_else(|| parts::worst(rows)) else {
        let hint = did_you_mean(name, page.survey.by_addon().map(|rows| rows[0].name.as_str()));
        return Err(Problem { message: format!("There is no add-on named {name} here."), hint });
    };
    let (mut explanation, edges) = (page.survey.explain(&row.name), page.survey.edges_of(&row.name));
    let standing = page.survey.addons.get(name).filter(|it| page.is_fleet() || it.phase() != Phase::Complete);
    explanation.rollouts.retain(|it| it.name != *name);
    explanation
        .causes
        .retain(|cause| page.is_fleet() || cause.chain.len() > 1 || cause.chain[0].row != row || row.issues.is_empty());
    Ok(html! {
        div.heading {
            h1 { (name) } (parts::status(row))
            a href=(page.to(View::Graph, &row.name)) { "Show in the graph" }
            @if page.cluster().is_some() && page.is_live() { a href=(Route::to(View::Addon, None, name).address()) { "On all clusters" } }
        }
        div.split.wide {
            aside aria-label="About" {
                (facts(page, row, rows))
                (graph::neighbours(page, &row.name, &Vec::from_iter(&edges), View::Addon))
            }
            div {
                section.issues {
                    @if !page.is_fleet() && !row.issues.is_empty() {
                        h2 { "Issues" }
                        div.card.(parts::class(row.tone())) { (parts::issues(&row.issues)) }
                    }
                    @if !explanation.causes.is_empty() { h2 { "Why it is not ready" } }
                    (causes::explanation(page, &explanation))
                    @if let Some(standing) = standing { (rollouts::card(page, standing)) }
                }
                @if page.is_fleet() { (spread(page, rows)) } @else { (recorded(page, record)) }
            }
        }
    })
}

fn facts(page: &Page, row: &Row, all: &[Arc<Row>]) -> Markup {
    let own = |text: Option<String>| text.filter(|_| !page.is_fleet());
    let versions = std::collections::BTreeSet::from_iter(all.iter().flat_map(|row| &row.version));
    let market = row.marketplace_information.as_ref().and_then(|it| it.product_url.clone().or(it.product_id.clone()));
    let facts = [
        ("Version", Some(parts::or_dash((!versions.is_empty()).then(|| fitout_core::words::few(versions))))),
        ("Revision", own((row.revision > 0).then(|| row.revision.to_string()))),
        ("Source", row.source.clone()),
        ("Catalog entry", row.catalog.as_ref().map(|entry| format!("{} {}", entry.name, entry.version))),
        ("Namespace", row.namespace.clone()),
        ("Hosted on", own(row.hosting_cluster.clone())),
        ("In EKS", own(row.eks.as_ref().map(|eks| eks.arn.clone().unwrap_or_else(|| eks.name.clone())))),
        ("Owner", row.owner.clone()),
        ("Publisher", row.publisher.clone()),
        ("Marketplace", market),
        ("Stack", row.stack.clone()),
        ("Managed by", row.managed_by.as_ref().map(ToString::to_string)),
        ("On conflict", row.resolve_conflicts.map(|mode| mode.to_string())),
    ];
    html! {
        dl.facts {
            @for (title, text) in facts { @if let Some(text) = text { dt { (title) } dd { (text) } } }
            @for (title, pairs) in [("Tags", &row.tags), ("Labels", &row.labels)] {
                @if !pairs.is_empty() { dt { (title) } dd { (parts::pairs(pairs)) } }
            }
            @for (title, time) in [("Created", row.created_at), ("Changed", row.modified_at)] {
                @if let Some(time) = time.filter(|_| !page.is_fleet()) { dt { (title) } dd { (page.when(time)) } }
            }
        }
    }
}

/// Which clusters have which version and status.
fn spread(page: &Page, rows: &[Arc<Row>]) -> Markup {
    const NAMED: usize = 12;
    let mut groups = BTreeMap::<_, Vec<&Row>>::new();
    for row in rows.iter().filter(|row| row.cluster.is_some()) {
        groups.entry((row.tone(), state_of(row), std::cmp::Reverse(&row.version))).or_default().push(row);
    }
    let lines = html! {
        @for ((tone, state, version), rows) in &groups {
            tr {
                td { (parts::badge(*tone, state)) }
                td { (parts::or_dash(version.0.as_ref())) }
                td { (rows.len()) }
                td {
                    @for (index, row) in rows.iter().take(NAMED).enumerate() {
                        @if index > 0 { ", " }
                        a href=(page.link_to_row(View::Addon, row)) { (parts::or_dash(row.cluster.as_ref())) }
                    }
                    @if rows.len() > NAMED { " and " (rows.len() - NAMED) " more" }
                }
            }
        }
    };
    html! { h2 { "Clusters" } (parts::table("Clusters", &["Status", "Version", "Count", "Clusters"], &lines)) }
}

/// What only the cluster's own record tells.
fn recorded(page: &Page, record: &Record) -> Markup {
    html! {
        div {
            @if let Some(problem) = &record.problem {
                div.card.unreachable {
                    h3 { @if record.row.is_some() { "Stale: the cluster's own record cannot be read now" } @else { "Objects, drift and history are in the cluster's own record" } }
                    (parts::problem(problem))
                }
            }
        }
        @match &record.row {
            Some(row) => { (drift(row)) (objects(row)) (history::view(page, row, record.compared.as_deref())) }
            None if record.problem.is_some() => {}
            None if page.is_live() => p.note { "The cluster's own record of it has not been found yet." },
            None => p.note { (parts::prose("Objects, drift and history are in the cluster's own record: `fitout report --context NAME` has them.")) },
        }
    }
}

fn drift(row: &Row) -> Markup {
    let (preserved, drifted): (Vec<_>, Vec<_>) = row.drift.iter().partition(|it| row.preserves(it));
    let list = |title, meaning, fields: Vec<&Drifted>| {
        let lines = html! {
            @for Drifted { resource, field, manager } in &fields {
                tr {
                    td { (resource) }
                    td { code { (field) } }
                    td { @match manager { Some(name) => { "changed by " (name) }, None => "removed" } }
                }
            }
        };
        html! {
            section {
                @if !fields.is_empty() {
                    h2 { (title) " " span.quiet { (meaning) } }
                    (parts::table(title, &["Object", "Field", "What happened"], &lines))
                }
            }
        }
    };
    html! {
        (list("Drift", "fields that others have changed or removed", drifted))
        (list("Preserved fields", "edits that an apply leaves as they are", preserved))
    }
}

fn objects(row: &Row) -> Markup {
    let mut objects: Vec<_> = row.objects.iter().collect();
    objects.sort_by_key(|object| object.health);
    let lines = html! {
        @for ObjectHealth { resource, health } in objects.iter().take(MOST_OBJECTS) {
            @let (tone, word) = match health {
                Fitness::Failing => (Tone::Failed, "Failing"),
                Fitness::Missing => (Tone::Failed, "Missing"),
                Fitness::Progressing => (Tone::Busy, "Not ready"),
                Fitness::Unknown => (Tone::Unreachable, "Cannot be read"),
                Fitness::Absent => (Tone::Waiting, "Not there"),
                Fitness::Healthy => (Tone::Good, "Healthy"),
            };
            tr { th scope="row" { (resource) } td { (parts::badge(tone, word)) } }
        }
    };
    html! {
        section.objects {
            h2 { "Objects " span.quiet { (objects.len()) @if row.drift.is_empty() && !objects.is_empty() { ", no drift" } } }
            @if objects.is_empty() {
                p.quiet { @if row.eks.is_some() { "Amazon EKS manages them." } @else { "None has been applied." } }
            } @else {
                (parts::table("Objects", &["Object", "Health"], &lines))
            }
            @if objects.len() > MOST_OBJECTS { p.quiet { "And " (counted(objects.len() - MOST_OBJECTS, "more object")) "." } }
        }
    }
}
