//! A graph of add-ons with the time that each takes to start.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fitout_core::addon::is_dns_label;

use crate::tsv;

pub(super) struct Graph {
    pub nodes: Vec<Node>,
    /// How long an installer that itself takes no time would need.
    pub critical_path: Duration,
}

pub(super) struct Node {
    pub name: String,
    pub provides: Vec<String>,
    pub requires: Vec<Need>,
    pub ready_after: Duration,
}

pub(super) enum Need {
    Addon(String),
    /// Written `@name`.
    Capability(String),
}

impl Need {
    pub(super) fn is_met_by(&self, node: &Node) -> bool {
        match self {
            Self::Addon(name) => node.name == *name,
            Self::Capability(name) => node.provides.contains(name),
        }
    }
}

impl Graph {
    pub(super) fn read(file: &Path) -> Result<Self> {
        let need = |text: &str| match text.strip_prefix('@') {
            Some(capability) => Need::Capability(capability.to_owned()),
            None => Need::Addon(text.to_owned()),
        };
        let nodes = tsv::read(file, |row| {
            let name = row.text("name")?;
            ensure!(is_dns_label(name), "`{name}` cannot name an add-on");
            let seconds = row.text("ready_after_s")?.parse().context("ready_after_s is no number")?;
            Ok(Node {
                name: name.to_owned(),
                provides: row.list("provides", ',')?.into_iter().map(str::to_owned).collect(),
                requires: row.list("requires", ',')?.into_iter().map(need).collect(),
                ready_after: Duration::try_from_secs_f64(seconds)?,
            })
        })?;
        Ok(Self { critical_path: critical_path(&nodes)?, nodes })
    }

    /// The add-on whose change is likeliest to spill over to others.
    pub(super) fn most_needed(&self) -> Option<&Node> {
        let needs = || self.nodes.iter().flat_map(|node| &node.requires);
        self.nodes.iter().max_by_key(|node| needs().filter(|need| need.is_met_by(node)).count())
    }
}

/// Settles the earliest finisher first, so that a capability counts from its first provider.
fn critical_path(nodes: &[Node]) -> Result<Duration> {
    let mut ready: BTreeMap<usize, Duration> = BTreeMap::new();
    while ready.len() < nodes.len() {
        let met =
            |need: &Need| ready.iter().filter(|(at, _)| need.is_met_by(&nodes[**at])).map(|(_, time)| *time).min();
        let finish = |node: &Node| {
            let start = node.requires.iter().try_fold(Duration::ZERO, |start, need| Some(start.max(met(need)?)))?;
            Some(start.saturating_add(node.ready_after))
        };
        let waiting = || (0..nodes.len()).filter(|index| !ready.contains_key(index));
        let (time, index) =
            waiting().filter_map(|index| Some((finish(&nodes[index])?, index))).min().with_context(|| {
                let names: Vec<_> = waiting().map(|index| nodes[index].name.as_str()).collect();
                format!("a cycle or an unmet requirement holds up {}", names.join(", "))
            })?;
        ready.insert(index, time);
    }
    Ok(ready.into_values().max().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(rows: &str) -> Result<Graph> {
        let file = tempfile::NamedTempFile::new()?;
        fs_err::write(file.path(), format!("name provides requires ready_after_s\n{rows}").replace(' ', "\t"))?;
        Graph::read(file.path())
    }

    #[test]
    fn a_capability_counts_from_its_first_provider() {
        let graph = read("app - @disk,base 4\nslow disk - 6\nfast disk base 2\nbase - - 1").unwrap();
        assert_eq!(graph.critical_path, Duration::from_secs(7));
        assert_eq!(graph.most_needed().unwrap().name, "base");
    }

    #[test]
    fn a_cycle_is_refused() {
        assert!(read("a - b 1\nb - a 1\nc - - 1").is_err_and(|error| error.to_string().ends_with("a, b")));
    }
}
