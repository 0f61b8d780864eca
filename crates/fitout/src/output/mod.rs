//! Everything that people and programs read. Data goes to stdout, and the rest to stderr.

pub(crate) mod drawing;
pub(crate) mod errors;
pub(crate) mod fleet;
pub(crate) mod fleet_graph;
mod live;
pub(crate) mod plan;
pub(crate) mod progress;
pub(crate) mod rollouts;
pub(crate) mod status;
pub(crate) mod summary;
pub(crate) mod tree;

use std::io::{self, Write};

use console::{Alignment, measure_text_width, pad_str};
use fitout_core::issue::Issue;
pub(crate) use fitout_core::words::{counted, few, printable, seconds};

/// A reader that has had enough, such as `head`, is no failure.
pub(crate) fn print(text: &str) -> io::Result<()> {
    match io::stdout().lock().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

pub(crate) fn print_json(value: &impl serde::Serialize) -> io::Result<()> {
    print(&(serde_json::to_string_pretty(value)? + "\n"))
}

/// Writes a line to stderr. If that is closed, there is nowhere to say so.
pub(crate) fn say(line: &str) {
    let _ = writeln!(io::stderr().lock(), "{line}");
}

pub(crate) fn table(rows: &[Vec<String>]) -> String {
    let width =
        |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| measure_text_width(cell)).max();
    let widths: Vec<_> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let cells: Vec<_> =
            row.iter().zip(&widths).map(|(cell, width)| pad_str(cell, *width, Alignment::Left, None)).collect();
        cells.join("   ").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

/// What became of a field that `manager` now owns, or nobody does.
fn what_drifted(manager: Option<&str>) -> String {
    manager.map_or_else(|| "was removed".to_owned(), |manager| format!("was changed by {manager}"))
}

/// A hint's lines. Those after the first are for pasting.
fn hint(hint: &str, indent: &str) -> String {
    let lines = hint.lines().map(printable).enumerate();
    lines.map(|(index, line)| format!("{indent}{}{line}\n", if index == 0 { "hint: " } else { "  " })).collect()
}

/// Issues, with a hint that several in a row share given once.
fn issues(issues: &[Issue], indent: &str, with_hints: bool) -> String {
    let mut text = String::new();
    for alike in issues.chunk_by(|a, b| a.hint == b.hint) {
        text.extend(alike.iter().map(|issue| format!("{indent}{:?}: {}\n", issue.code, printable(&issue.message))));
        text.extend(alike[0].hint.as_ref().filter(|_| with_hints).map(|it| hint(it, &format!("{indent}  "))));
    }
    text
}

/// The first row of a table.
pub(crate) fn titles<const N: usize>(titles: [&str; N]) -> Vec<String> {
    titles.map(str::to_owned).to_vec()
}
