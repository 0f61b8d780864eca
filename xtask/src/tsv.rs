//! Tab-separated files with a header row, in which `-` stands for none.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};

pub(crate) struct Row<'a>(BTreeMap<&'a str, &'a str>);

impl Row<'_> {
    pub(crate) fn text(&self, column: &str) -> Result<&str> {
        self.0.get(column).copied().with_context(|| format!("there is no column `{column}`"))
    }

    pub(crate) fn list(&self, column: &str, separator: char) -> Result<Vec<&str>> {
        Ok(self.text(column)?.split(separator).filter(|item| !matches!(*item, "" | "-")).collect())
    }
}

pub(crate) fn read<T>(file: &Path, parse: impl Fn(&Row) -> Result<T>) -> Result<Vec<T>> {
    let text = fs_err::read_to_string(file)?;
    let mut lines = text.lines().zip(1..).filter(|(line, _)| !line.is_empty());
    let columns: Vec<_> = lines.next().into_iter().flat_map(|(header, _)| header.split('\t')).collect();
    let row = |line: &str| {
        let cells: Vec<_> = line.split('\t').collect();
        ensure!(cells.len() == columns.len(), "{} cells under {} columns", cells.len(), columns.len());
        parse(&Row(columns.iter().copied().zip(cells).collect()))
    };
    let rows = lines.map(|(line, number)| row(line).with_context(|| format!("{}:{number}", file.display())));
    let rows = rows.collect::<Result<Vec<_>>>()?;
    ensure!(!rows.is_empty(), "{} has no rows", file.display());
    Ok(rows)
}
