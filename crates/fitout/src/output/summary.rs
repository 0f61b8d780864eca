//! What a run ends with: failures and their hints, notes, totals and the critical path.

use std::fmt::Write;
use std::time::Duration;

use console::style;
use fitout_core::report::{AddonReport, Ending, Report};
use fitout_engine::Session;
use serde_json::json;

use super::{counted, issues, print, print_json, printable, seconds};
use crate::Exit;
use crate::app::App;
use crate::options::Format;

pub(crate) fn conclude(app: &App, session: &Session, report: &Report, format: Format) -> anyhow::Result<Exit> {
    app.display.finish();
    match format {
        Format::Text => print(&text(report, session, app.display.elapsed())?)?,
        Format::Json => {
            let path: Vec<_> = report.critical_path().iter().map(|addon| &addon.name).collect();
            print_json(&json!({"addons": report.addons, "criticalPath": path}))?;
        }
    }
    Ok(if report.is_success() { Exit::Done } else { Exit::Failed })
}

/// "installed 1.2.0 (5 created)"
pub(super) fn outcome(addon: &AddonReport) -> String {
    let tally = &addon.tally;
    let counts = [(tally.created, "created"), (tally.updated, "updated"), (tally.deleted, "deleted")];
    let counts: Vec<_> =
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}")).collect();
    let counts = if counts.is_empty() { String::new() } else { format!(" ({})", counts.join(", ")) };
    let version = addon.version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
    match (addon.result, addon.issues.first()) {
        (Ending::Blocked, Some(issue)) => format!("blocked: {}", issue.message),
        (Ending::Failed, Some(issue)) => format!("failed: {:?}", issue.code),
        (ending, _) => format!("{}{version}{counts}", ending.word()),
    }
}

fn text(report: &Report, session: &Session, elapsed: Duration) -> Result<String, std::fmt::Error> {
    let mut text = String::new();
    let with = |ending| report.addons.iter().filter(move |addon| addon.result == ending);
    for addon in with(Ending::Failed) {
        write!(
            text,
            "\n{}\n{}",
            style(format!("{} failed", addon.name)).red().bold(),
            issues(&addon.issues, "  ", true)
        )?;
    }
    for (index, addon) in with(Ending::Blocked).enumerate() {
        let gap = if index == 0 { "\n" } else { "" };
        writeln!(text, "{gap}{} is {}", style(&addon.name).yellow().bold(), printable(&outcome(addon)))?;
    }
    let mut notes = String::new();
    for addon in &report.addons {
        addon.tally.notes.iter().try_for_each(|note| writeln!(notes, "{}: {}", addon.name, printable(note)))?;
        if !addon.tally.kept.is_empty() {
            let how = match addon.result {
                Ending::Deleted => "kept, for a later install or for `kubectl delete`, since --purge was not given",
                _ => "kept, since only --purge deletes them",
            };
            writeln!(notes, "{}: {how}: {}", addon.name, some_of(&addon.tally.kept))?;
        }
    }
    if !notes.is_empty() {
        write!(text, "\n{notes}")?;
    }

    let totals = report.totals();
    let headline = format!(
        "{} on {}: {totals}, in {}",
        counted(report.addons.len(), "add-on"),
        printable(session.context()),
        seconds(elapsed)
    );
    writeln!(text, "\n{}", style(headline).bold())?;
    let path = report.critical_path();
    if let Some(last) = path.last() {
        let steps: Vec<_> = path.iter().map(|addon| format!("{} {}", addon.name, seconds(addon.took()))).collect();
        writeln!(text, "Critical path ({}): {}", seconds(Duration::from_millis(last.ended_millis)), steps.join(" → "))?;
    }
    if session.is_sandbox() && with(Ending::Deleted).next().is_none() {
        writeln!(
            text,
            "Not checked in a sandbox: no container ran, so no image was pulled and no webhook was called."
        )?;
        for addon in report.addons.iter().filter(|addon| !addon.tally.unchecked.is_empty()) {
            writeln!(text, "  {}: no operator made or reported on {}", addon.name, some_of(&addon.tally.unchecked))?;
        }
    }
    Ok(text)
}

/// The first few; `-o json` has them all.
fn some_of(objects: &[String]) -> String {
    fitout_core::words::first(4, objects)
}
