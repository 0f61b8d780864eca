//! `cargo xtask bench`: a release build against the critical path, against Helmfile, on the corpus, as a hub and as an agent.

mod catalog;
mod chart;
mod charts;
pub(crate) mod figure;
mod graph;
mod helmfile;
mod hub;
mod import;
mod scale;
mod trial;
mod ui;
mod workload;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};

use self::figure::Figure;
use self::figure::Target::Under;
use self::figure::Unit::Megabytes;
use self::graph::Graph;
use self::helmfile::Helmfile;
use self::trial::Trial;
use crate::binary::{Binary, Profile};
use crate::corpus::cycle::{Cycle, Start};
use crate::corpus::entries::{self, Entry};
use crate::corpus::sets;
use crate::table;

const DEFAULT_CORPUS: &str = "../shared/corpus";

#[derive(Args)]
pub(crate) struct Bench {
    /// A table with the columns name, provides, requires and ready_after_s
    #[arg(default_value = "../shared/bench/konvoy-graph.tsv")]
    graph: PathBuf,
    /// A corpus folder to measure peak memory on [default: ../shared/corpus]
    corpus: Option<PathBuf>,
    /// Measure these parts, and not all
    #[arg(long, value_name = "PART", value_delimiter = ',')]
    only: Vec<Part>,
    /// A folder with the corpus's upstream charts, each under its add-on's name
    #[arg(long, value_name = "FOLDER")]
    charts: Option<PathBuf>,
    /// The concurrencies among which Helmfile's best is sought; 0 is no limit
    #[arg(long, value_name = "N", value_delimiter = ',', default_value = "0,4,8")]
    concurrency: Vec<usize>,
    /// Draw the graph's first install as a chart, in SVG
    #[arg(long, value_name = "FILE")]
    draw: Option<PathBuf>,
    /// How often to measure everything
    #[arg(long, value_name = "N", default_value = "3")]
    runs: NonZeroUsize,
    /// Use this binary and build none
    #[arg(long, value_name = "PATH")]
    fitout: Option<PathBuf>,
    #[command(flatten)]
    hub: hub::Size,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Graph,
    Corpus,
    Charts,
    Scale,
    Catalog,
    Import,
    Hub,
    Simulated,
    Agent,
    Ui,
}

impl Bench {
    pub(crate) fn run(self) -> Result<()> {
        let wants = |part| self.only.is_empty() || self.only.contains(&part);
        let has_graph = !wants(Part::Graph) || self.graph.exists();
        ensure!(has_graph, "there is no graph at {}; give one as the first argument", self.graph.display());
        let binary = Binary::obtain(self.fitout.as_deref(), Profile::Release)?;
        let mut figures = Vec::new();
        if wants(Part::Graph) {
            let graph = Graph::read(&self.graph)?;
            println!("Add-ons: {}. Critical path: {:.1?}.", graph.nodes.len(), graph.critical_path);
            let helmfile = Helmfile::new(&self.concurrency);
            let trials = self.repeat("Graph", || Trial::run(&binary, &graph, &helmfile))?;
            self.draw.iter().try_for_each(|file| fs_err::write(file, chart::svg(&graph, &trials)))?;
            figures.extend(trial::figures(&graph, &trials));
        }
        match &self.charts {
            _ if !wants(Part::Charts) => {}
            None => eprintln!("Skipped the upstream charts: --charts names no folder."),
            Some(folder) => {
                let entries = entries::read(self.corpus.as_deref().unwrap_or(Path::new(DEFAULT_CORPUS)), Some(folder))?;
                let helmfile = Helmfile::new(&self.concurrency);
                figures.extend(charts::figures(
                    &self.repeat("Charts", || charts::Trial::run(&binary, &entries, &helmfile))?,
                ));
            }
        }
        if wants(Part::Scale) {
            figures.extend(scale::figures(&self.repeat("Scale", || scale::Trial::run(&binary))?));
        }
        if wants(Part::Corpus) {
            let entries = self.corpus_entries()?;
            let sets = sets::split(&entries)?;
            let peaks = self.repeat("Corpus", || peak_megabytes(&binary, &sets))?.into_iter().flatten().collect();
            figures.push(Figure::new("Corpus: peak memory", Megabytes, Some(Under(300.0)), peaks));
        }
        if wants(Part::Catalog) {
            figures.extend(catalog::figures(&self.repeat("Catalog", || catalog::Trial::run(&binary))?));
        }
        if wants(Part::Import) {
            figures.extend(import::figures(&self.repeat("Import", || import::Trial::run(&binary))?));
        }
        if wants(Part::Hub) {
            figures.extend(hub::figures(&self.repeat("Hub", || hub::Trial::run(&binary, self.hub))?, self.hub));
        }
        if wants(Part::Simulated) {
            figures
                .extend(hub::crowd::figures(&self.repeat("Simulated", || hub::crowd::Trial::run(&binary, self.hub))?));
        }
        if wants(Part::Agent) {
            figures.extend(hub::agent::figures(&self.repeat("Agent", || hub::agent::Trial::run(&binary, self.hub))?));
        }
        if wants(Part::Ui) {
            let fleet = ui::LargeFleet::write()?;
            figures.extend(ui::figures(&self.repeat("Dashboard", || ui::Trial::run(&binary, &fleet))?));
        }
        println!("Runs: {}. Cores: {}.\n", self.runs, std::thread::available_parallelism()?);
        let rows: Vec<_> = figures.iter().map(Figure::row).collect();
        table::print(["Figure", "Median", "Range", "Target", "Result"], &rows);
        let missed = figures.iter().filter(|figure| figure.is_missed()).count();
        ensure!(missed == 0, "targets missed: {missed}");
        Ok(())
    }

    fn repeat<T>(&self, part: &str, trial: impl Fn() -> Result<T>) -> Result<Vec<T>> {
        (1..=self.runs.get()).inspect(|run| eprintln!("{part}: run {run} of {}", self.runs)).map(|_| trial()).collect()
    }

    fn corpus_entries(&self) -> Result<Vec<Entry>> {
        match &self.corpus {
            Some(folder) => entries::read(folder, None),
            None if Path::new(DEFAULT_CORPUS).exists() => entries::read(Path::new(DEFAULT_CORPUS), None),
            None => {
                eprintln!("There is no corpus at {DEFAULT_CORPUS}, so memory is not measured.");
                Ok(Vec::new())
            }
        }
    }
}

/// The highest of any command on any set.
fn peak_megabytes(binary: &Binary, sets: &[Vec<&Entry>]) -> Result<Option<f64>> {
    let mut peaks = Vec::new();
    for set in sets {
        let cycle = Cycle::run(binary, set, Start::Empty);
        peaks.extend(cycle.peak_megabytes());
        if let Some(failure) = cycle.failures.into_iter().next() {
            return Err(failure.context("the corpus failed"));
        }
    }
    Ok(peaks.into_iter().reduce(f64::max))
}
