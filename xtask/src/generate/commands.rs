//! The reference of commands and flags, from the binary's own help.

use std::process::Command;

use anyhow::Result;

use crate::binary::Binary;
use crate::measure;

pub(super) fn page(binary: &Binary) -> Result<String> {
    let root = help(binary, &[])?;
    let mut page = format!(
        "# Command-line reference\n\nThe flags of `fitout` itself work with every command.\n\n```text\n{root}```\n"
    );
    let shared: Vec<_> = entries(&root).iter().map(|entry| words(entry)).collect();
    let mut open: Vec<_> = subcommands(&root).rev().map(|name| vec![name]).collect();
    while let Some(path) = open.pop() {
        let text = help(binary, &path)?;
        open.extend(subcommands(&text).rev().map(|name| [path.clone(), vec![name]].concat()));
        let mut own = entries(&text);
        own.retain(|entry| !entry.trim_start().starts_with('-') || !shared.contains(&words(entry)));
        // A heading whose flags are all shared stands alone now.
        let own = own.concat();
        let parts: Vec<_> =
            own.trim_end().split("\n\n").filter(|part| part.contains('\n') || !part.ends_with(':')).collect();
        page += &format!("\n## fitout {}\n\n```text\n{}\n```\n", path.join(" "), parts.join("\n\n"));
    }
    Ok(page)
}

fn help(binary: &Binary, path: &[String]) -> Result<String> {
    Ok(measure::run(Command::new(binary.path()).args(path).arg("-h").env_clear().env("COLUMNS", "120"))?.stdout)
}

/// Its lines, each flag's joined with those that continue it.
fn entries(help: &str) -> Vec<String> {
    let lines: Vec<_> = help.split_inclusive('\n').collect();
    lines.chunk_by(|_, next| next.starts_with("        ")).map(<[&str]>::concat).collect()
}

fn words(entry: &str) -> String {
    entry.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn subcommands(help: &str) -> impl DoubleEndedIterator<Item = String> + use<> {
    let section = help.split("\n\n").find_map(|part| part.strip_prefix("Commands:\n")).unwrap_or_default();
    let names = entries(section).into_iter().filter_map(|entry| Some(entry.split_whitespace().next()?.to_owned()));
    names.filter(|name| name != "help")
}
