//! A hub's clusters and their add-ons, for people and for programs.

use std::collections::{BTreeMap, BTreeSet};

use console::style;
use fitout_core::addon::AddonName;
use fitout_core::survey::{Cause, Explanation, Row, Standing, Step, Survey};
use fitout_hub::client::{Action, Change};
use serde_json::{Value, json};

use super::status::{ago, or_dash, with_remarks};
use super::{counted, few, issues, printable, rollouts, table, titles};

fn state(row: &Row) -> String {
    with_remarks(row) + if row.cluster.is_none() && row.issues.is_empty() { " for a cluster to match" } else { "" }
}

pub(crate) fn text(rows: &[&Row]) -> String {
    let mut cells = vec![titles(["NAME", "CLUSTER", "NAMESPACE", "VERSION", "REVISION", "STATUS", "MODIFIED"])];
    cells.extend(rows.iter().map(|row| {
        vec![
            row.name.to_string(),
            or_dash(row.cluster.as_ref()),
            or_dash(row.namespace.as_ref()),
            or_dash(row.version.as_ref()),
            or_dash(Some(row.revision).filter(|revision| *revision > 0)),
            state(row),
            or_dash(row.modified_at.map(ago)),
        ]
    }));
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for row in rows.iter().filter(|row| !row.issues.is_empty()) {
        alike.entry((&row.name, issues(&row.issues, "  ", true))).or_default().extend(row.cluster.as_ref());
    }
    let details = alike.iter().map(|((name, issues), clusters)| {
        let on = if clusters.is_empty() { String::new() } else { format!(" on {}", few(clusters)) };
        format!("\n{}{on}\n{issues}", style(name).bold())
    });
    table(&cells) + &details.collect::<String>()
}

/// An Addon's issues, cluster by cluster.
pub(super) fn issues_of(standing: &Standing, indent: &str) -> String {
    let of_cluster = standing.status.issues.chunk_by(|a, b| a.cluster == b.cluster).map(|found| {
        let own: Vec<_> = found.iter().map(|it| it.issue.clone()).collect();
        match &found[0].cluster {
            Some(cluster) => {
                format!("{indent}on {}\n{}", printable(cluster), issues(&own, &format!("{indent}  "), true))
            }
            None => issues(&own, indent, true),
        }
    });
    of_cluster.collect()
}

pub(crate) fn trouble(standing: &Standing) -> String {
    let name = style(printable(&standing.name)).for_stderr().bold();
    format!("\n{name}: {}\n{}", printable(standing.message()), issues_of(standing, "  "))
}

pub(crate) fn pushed(changes: &[Change], namespace: &str) -> String {
    let line = |Change { kind, name, action, clusters, is_retained }: &Change| {
        let what = match action {
            Action::None => return None,
            Action::Create => "created".to_owned(),
            Action::Update => "updated".to_owned(),
            Action::Prune if clusters.is_empty() => "pruned".to_owned(),
            Action::Prune if *is_retained => format!("pruned, which leaves it running on {}", few(clusters)),
            Action::Prune => format!("pruned, which uninstalls it from {}", few(clusters)),
        };
        Some(format!("{kind:?} {}: {what}\n", printable(name)))
    };
    let lines: Vec<_> = changes.iter().filter_map(line).collect();
    let unchanged = changes.len() - lines.len();
    match lines.len() {
        0 => format!("No changes for the hub's namespace {namespace}: {} unchanged\n", counted(unchanged, "object")),
        count => {
            let changes = counted(count, "change");
            format!("{}Pushed to the hub's namespace {namespace}: {changes}, {unchanged} unchanged\n", lines.concat())
        }
    }
}

/// For each cluster, how many of its add-ons are healthy, and how many it has.
fn counts(survey: &Survey) -> BTreeMap<&str, (usize, usize)> {
    let mut counts: BTreeMap<_, _> = survey.clusters.keys().map(|name| (name.as_str(), (0, 0))).collect();
    for row in &survey.rows {
        if let Some((healthy, all)) = row.cluster.as_deref().and_then(|name| counts.get_mut(name)) {
            (*healthy, *all) = (*healthy + usize::from(row.is_healthy()), *all + 1);
        }
    }
    counts
}

pub(crate) fn clusters_json(survey: &Survey) -> Value {
    let clusters = survey.clusters.iter().zip(counts(survey).into_values()).map(|((name, it), (healthy, total))| {
        json!({
            "name": name,
            "ready": it.status.is_ready(),
            "suspended": it.is_suspended,
            "message": it.trouble(),
            "id": it.status.id,
            "version": it.status.version,
            "agent": it.status.agent,
            "labels": it.labels,
            "addons": {"healthy": healthy, "total": total},
        })
    });
    json!({"clusters": clusters.collect::<Vec<_>>()})
}

pub(crate) fn clusters(survey: &Survey) -> String {
    let (mut rows, mut troubles) = (vec![titles(["NAME", "STATUS", "VERSION", "ADD-ONS", "LABELS"])], String::new());
    for ((name, member), (healthy, total)) in survey.clusters.iter().zip(counts(survey).into_values()) {
        let word = match member.trouble() {
            _ if member.is_suspended => style("Suspended").yellow(),
            None => style("Ready").green(),
            Some(_) => style("NotReady").red(),
        };
        let labels: Vec<_> = member.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let (version, labels) = (or_dash(member.status.version.as_ref()), printable(&labels.join(",")));
        rows.push(vec![printable(name), word.to_string(), version, format!("{healthy}/{total}"), labels]);
        troubles
            .extend(member.trouble().map(|it| format!("\n{}\n  {}\n", style(printable(name)).bold(), printable(it))));
    }
    table(&rows) + &troubles
}

fn roots<'a>(cause: &Cause<'a>) -> impl Iterator<Item = &'a str> {
    cause.chain.iter().filter(|step| step.is_root).map(|step| step.row.name.as_str())
}

pub(crate) fn why_json(name: &AddonName, Explanation { causes, healthy, rollouts }: &Explanation) -> Value {
    let cause = |cause: &Cause| {
        let addons: Vec<_> = cause.chain.iter().map(|step| step.row).collect();
        json!({"clusters": cause.clusters, "rootCauses": roots(cause).collect::<Vec<_>>(), "addons": addons})
    };
    json!({
        "name": name,
        "rootCauses": causes.iter().flat_map(roots).collect::<BTreeSet<_>>(),
        "causes": causes.iter().map(cause).collect::<Vec<_>>(),
        "healthy": healthy,
        "rollouts": rollouts.iter().copied().map(rollouts::one).collect::<Vec<_>>(),
    })
}

pub(crate) fn why(name: &AddonName, Explanation { causes, healthy, rollouts }: &Explanation) -> String {
    let mut parts: Vec<_> = rollouts.iter().copied().map(rollouts::hold).collect();
    for cause @ Cause { clusters, chain } in causes {
        let mut text = match &clusters[..] {
            [] => "On the hub:\n".to_owned(),
            [_] => format!("On {}:\n", few(clusters)),
            [first, ..] => format!("On {}, as on {}:\n", few(clusters), printable(first)),
        };
        for Step { row, depth, is_root } in chain {
            let indent = "   ".repeat(*depth + 1);
            let branch = if *depth == 0 { indent.clone() } else { format!("{}└─ ", &indent[3..]) };
            let revision = Some(row.revision).filter(|it| *it > 0).map(|it| format!(" (revision {it})"));
            text += &format!("{branch}{} is {}{}\n", style(&row.name).bold(), state(row), revision.unwrap_or_default());
            text += &issues(&row.issues, &format!("{indent}   "), *is_root);
            match (row.issues.is_empty(), &row.cluster) {
                (true, Some(_)) if row.held.awaits_turn => {
                    text += &format!("{indent}   Its rollout has not come here yet.\n")
                }
                (true, None) => text += &format!("{indent}   It is on no cluster: none matches it, or no hub runs.\n"),
                _ => {}
            }
        }
        if chain.len() > 1 {
            text += &format!("   Root cause: {}\n", roots(cause).collect::<Vec<_>>().join(", "));
        }
        parts.push(text);
    }
    match (healthy.is_empty(), parts.is_empty()) {
        (false, _) => parts.push(format!("{} is Active on {}.\n", style(name).bold(), few(healthy))),
        (true, true) => parts.push(format!("{} is not meant for this cluster.\n", style(name).bold())),
        (true, false) => {}
    }
    parts.join("\n")
}
