//! The tree that a terminal shows during a run.

use std::collections::BTreeMap;
use std::time::Instant;

use console::{Style, truncate_str};
use fitout_core::addon::AddonName;
use fitout_core::graph::Graph;
use fitout_core::report::{AddonReport, Ending};

use super::tree::{Row, layout};
use super::{printable, seconds};

const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];

pub(super) enum Stage {
    Waiting(String),
    Working { since: Instant, on: String },
    Ended(Box<AddonReport>),
}

pub(super) struct LiveTree {
    rows: Vec<Row>,
    pub stages: BTreeMap<AddonName, Stage>,
    began: Instant,
}

impl LiveTree {
    pub(super) fn new(graph: &Graph) -> Self {
        let stages = graph.needs.keys().map(|name| (name.clone(), Stage::Waiting(String::new()))).collect();
        Self { rows: layout(graph), stages, began: Instant::now() }
    }

    /// What fits the terminal: when that is not all, the add-ons that say most.
    pub(super) fn frame(&self, height: usize, width: usize) -> String {
        let room = height.saturating_sub(3).max(1);
        let mut shown: Vec<_> = self.rows.iter().enumerate().collect();
        shown.sort_by_key(|(_, row)| match &self.stages[&row.name] {
            Stage::Working { .. } => 0,
            Stage::Ended(report) if report.result == Ending::Failed => 1,
            Stage::Waiting(_) => 2,
            Stage::Ended(_) => 3,
        });
        shown.truncate(room);
        shown.sort_by_key(|(index, _)| *index);
        let ended = self.stages.values().filter(|stage| matches!(stage, Stage::Ended(_))).count();
        let hidden = match self.rows.len() - shown.len() {
            0 => String::new(),
            count => format!(", {count} not shown"),
        };
        let footer = format!("{ended} of {} done, {}{hidden}", self.rows.len(), seconds(self.began.elapsed()));
        let lines = shown.iter().map(|(_, row)| self.line(row)).chain([paint(Style::new().dim(), &footer)]);
        lines.map(|line| truncate_str(&line, width.saturating_sub(1), "…").into_owned()).collect::<Vec<_>>().join("\n")
    }

    /// Every row, to leave on the screen.
    pub(super) fn whole(&self) -> String {
        self.rows.iter().map(|row| self.line(row)).collect::<Vec<_>>().join("\n")
    }

    fn line(&self, Row { name, label }: &Row) -> String {
        let (mark, style, time, text) = match &self.stages[name] {
            Stage::Waiting(needs) => ('·', Style::new().dim(), String::new(), format!("waiting for {needs}")),
            Stage::Working { since, on } => {
                let turn = self.began.elapsed().as_millis() / 100 % 10;
                (SPINNER[turn as usize], Style::new().cyan(), seconds(since.elapsed()), on.clone())
            }
            Stage::Ended(report) => {
                let (mark, style) = match report.result {
                    Ending::Failed => ('✗', Style::new().red()),
                    Ending::Blocked => ('⊘', Style::new().yellow()),
                    _ => ('✓', Style::new().green()),
                };
                let time = if report.result == Ending::Blocked { String::new() } else { seconds(report.took()) };
                (mark, style, time, super::summary::outcome(report))
            }
        };
        let is_quiet = matches!(self.stages[name], Stage::Waiting(_));
        let text = paint(if is_quiet { Style::new().dim() } else { Style::new() }, &printable(&text));
        format!("{} {label} {time:>6}  {text}", paint(style, &mark.to_string()))
    }
}

fn paint(style: Style, text: &str) -> String {
    style.for_stderr().apply_to(text).to_string()
}
