//! A plan as a diff: in colour for a terminal, and as Markdown for a pull request.

use std::collections::BTreeMap;

use console::Style;
use fitout_core::conflict::Mode;
use fitout_core::diagnostic::Diagnostic;
use fitout_core::diff::Change;
use fitout_core::plan::{AddonAction, AddonPlan, FieldConflict, FieldDrift, ObjectAction, ObjectPlan, Plan};
use fitout_core::yaml;
use serde_json::{Value, json};
use similar::{ChangeTag, TextDiff};

use super::{issues, printable};

/// A value longer than this many lines is cut. `-o json` has it whole.
const LONGEST_VALUE: usize = 60;

/// One line of a diff. The sign stands first, where Markdown's highlighting looks for it.
struct Line {
    sign: char,
    depth: usize,
    text: String,
}

fn line(sign: char, depth: usize, text: impl AsRef<str>) -> Line {
    Line { sign, depth, text: printable(text.as_ref()) }
}

impl Line {
    fn plain(&self) -> String {
        format!("{} {}{}", self.sign, "  ".repeat(self.depth), self.text)
    }

    fn painted(&self) -> String {
        let style = match self.sign {
            '+' => Style::new().green(),
            '-' => Style::new().red(),
            '!' => Style::new().red().bold(),
            '~' | '±' => Style::new().yellow(),
            '>' => Style::new().cyan(),
            _ => Style::new().dim(),
        };
        style.apply_to(self.plain()).to_string()
    }
}

pub(crate) fn json(plan: &Plan) -> Value {
    json!({"hasChanges": plan.has_changes(), "addons": plan.addons})
}

pub(crate) fn text(plan: &Plan, context: &str) -> String {
    let mut text = String::new();
    for addon in plan.addons.iter().filter(|addon| is_worth_showing(addon)) {
        text += &format!("{}\n", console::style(heading(addon)).bold());
        text.extend(lines(addon).iter().map(|line| line.painted() + "\n"));
        text += "\n";
    }
    text + &console::style(totals(plan, context)).bold().to_string() + "\n"
}

fn escape(text: String) -> String {
    text.chars().map(|c| if "&<>*_`[]\\@".contains(c) { format!("&#{};", u32::from(c)) } else { c.into() }).collect()
}

/// In place of the plan of a cluster that has none.
pub(crate) fn failure(problems: &[Diagnostic], cluster: &str, is_markdown: bool) -> String {
    let heading = printable(&format!("No plan for {cluster}"));
    let lines = problems.iter().map(|problem| match is_markdown {
        true => format!("- {}\n", escape(printable(&problem.to_string()))),
        false => {
            let hint = problem.hint.as_ref().map(|hint| super::hint(hint, "    ")).unwrap_or_default();
            format!("  {}\n{hint}", printable(&Diagnostic { hint: None, ..problem.clone() }.to_string()))
        }
    });
    match is_markdown {
        true => format!("### {}\n\n{}", escape(heading), lines.collect::<String>()),
        false => format!("{}\n{}", console::style(heading).red().bold(), lines.collect::<String>()),
    }
}

pub(crate) fn markdown(plan: &Plan, context: &str) -> String {
    let mut text = format!("### {}\n", escape(totals(plan, context)));
    for addon in plan.addons.iter().filter(|addon| is_worth_showing(addon)) {
        let diff: String = lines(addon).iter().map(|line| line.plain() + "\n").collect();
        // No text in the diff can close a fence that is longer than its own backticks.
        let fence = "`".repeat(diff.split(|c| c != '`').map(str::len).max().unwrap_or_default().max(2) + 1);
        let open = if addon.action == AddonAction::Install && addon.issues.is_empty() { "" } else { " open" };
        text += &format!(
            "\n<details{open}><summary>{}</summary>\n\n{fence}diff\n{diff}{fence}\n\n</details>\n",
            escape(heading(addon))
        );
    }
    text
}

fn is_worth_showing(addon: &AddonPlan) -> bool {
    addon.action != AddonAction::None || !addon.steps.is_empty()
}

fn verb(action: AddonAction) -> &'static str {
    match action {
        AddonAction::Install => "install",
        AddonAction::Adopt => "adopt",
        AddonAction::Upgrade => "upgrade",
        AddonAction::Repair => "repair",
        AddonAction::Delete => "delete",
        AddonAction::None => "unchanged",
    }
}

fn heading(addon: &AddonPlan) -> String {
    let versions = match (&addon.installed_version, &addon.version) {
        (Some(old), Some(new)) if old.to_string() != new.to_string() => format!(" {old} → {new}"),
        (_, Some(version)) | (Some(version), None) => format!(" {version}"),
        (None, None) => String::new(),
    };
    let fails = if addon.issues.is_empty() { "" } else { ", which would fail" };
    printable(&format!("{}: {}{versions}{fails}", addon.name, verb(addon.action)))
}

fn totals(plan: &Plan, context: &str) -> String {
    let mut counts: BTreeMap<AddonAction, usize> = BTreeMap::new();
    plan.addons.iter().for_each(|addon| *counts.entry(addon.action).or_default() += 1);
    let count = |(action, count): (AddonAction, usize)| {
        format!("{count} {}{}", if action == AddonAction::None { "" } else { "to " }, verb(action))
    };
    let mut parts: Vec<_> = counts.into_iter().map(count).collect();
    let failing = plan.addons.iter().filter(|addon| !addon.issues.is_empty()).count();
    parts.extend((failing > 0).then(|| format!("{failing} would fail")));
    parts.extend(plan.addons.is_empty().then(|| "no add-on is enabled".to_owned()));
    printable(&match plan.has_changes() {
        true => format!("Plan for {context}: {}", parts.join(", ")),
        false => format!("No changes for {context}: {}", parts.join(", ")),
    })
}

fn lines(addon: &AddonPlan) -> Vec<Line> {
    let mut lines: Vec<_> = addon.notes.iter().map(|note| line('#', 0, note)).collect();
    addon.steps.iter().for_each(|step| object(step, &mut lines));
    lines.extend(
        issues(&addon.issues, "", true)
            .lines()
            .map(|text| line(if text.starts_with(' ') { ' ' } else { '!' }, 0, text)),
    );
    lines
}

fn object(step: &ObjectPlan, lines: &mut Vec<Line>) {
    let (sign, verb) = match step.action {
        ObjectAction::Create => ('+', "create"),
        ObjectAction::Adopt => ('~', "adopt"),
        ObjectAction::Update => ('~', "update"),
        ObjectAction::Replace => ('±', "replace"),
        ObjectAction::Hook => ('>', "hook"),
        ObjectAction::Prune => ('-', "prune"),
        ObjectAction::Keep => ('=', "keep"),
    };
    let unchecked = step.unchecked.as_ref().map(|reason| format!("not checked: {reason}"));
    let remarks: Vec<_> = step.reason.iter().chain(&unchecked).map(String::as_str).collect();
    let remarks = if remarks.is_empty() { String::new() } else { format!(" ({})", remarks.join("; ")) };
    lines.push(line(sign, 0, format!("{verb} {}{remarks}", step.id)));
    for FieldConflict { path, manager, resolution, .. } in &step.conflicts {
        lines.push(match resolution {
            Mode::None => line('!', 1, format!("conflict: {manager} set {path}")),
            Mode::Overwrite => line('!', 1, format!("conflict: {manager} set {path}, which is overwritten")),
            Mode::Preserve => line('#', 1, format!("conflict: {manager} set {path}, which is preserved")),
        });
    }
    for FieldDrift { path, manager } in
        step.drift.iter().filter(|drift| !step.conflicts.iter().any(|it| it.path == drift.path))
    {
        let what = super::what_drifted(manager.as_deref());
        lines.push(line('#', 1, format!("drift: {path} {what}")));
    }
    step.changes.iter().for_each(|it| change(it, lines));
}

fn change(Change { path, before, after }: &Change, lines: &mut Vec<Line>) {
    let is_short = |value: &Value| {
        !value.is_object() && !value.is_array() && !value.as_str().is_some_and(|text| text.contains('\n'))
    };
    let sign = match (before, after) {
        (None, _) => '+',
        (_, None) => '-',
        _ => '~',
    };
    if before.iter().chain(after).all(is_short) {
        let values: Vec<_> = before.iter().chain(after).map(Value::to_string).collect();
        return lines.push(line(sign, 1, format!("{path}: {}", values.join(" → "))));
    }
    lines.push(line(sign, 1, format!("{path}:")));
    let block = |value: &Option<Value>| {
        value.as_ref().map(|it| it.as_str().map_or_else(|| yaml::to_string(it), str::to_owned)).unwrap_or_default()
    };
    let (old, new) = (block(before), block(after));
    let diff = TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_lines(&old, &new);
    let mut body = Vec::new();
    for (index, group) in diff.grouped_ops(2).iter().enumerate() {
        body.extend((index > 0).then(|| line(' ', 2, "...")));
        body.extend(group.iter().flat_map(|op| diff.iter_changes(op)).map(|change| {
            let sign = match change.tag() {
                ChangeTag::Insert => '+',
                ChangeTag::Delete => '-',
                ChangeTag::Equal => ' ',
            };
            line(sign, 2, change.value().trim_end_matches('\n'))
        }));
    }
    let cut = body.len().saturating_sub(LONGEST_VALUE);
    lines.extend(body.into_iter().take(LONGEST_VALUE));
    lines.extend((cut > 0).then(|| line('#', 2, format!("{cut} more lines; -o json has them"))));
}
