//! `cargo xtask bench`: a release build against the critical path, against Helmfile, on the corpus, as a hub and as an agent.

mod catalog;
mod figure;
mod graph;
mod hub;
mod import;
mod trial;
mod ui;
mod workload;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};

use self::figure::Figure;
use self::figure::Target::{AtLeast, AtMost, Under, Zero};
use self::figure::Unit::{Count, Megabytes, Seconds, Times};
use self::graph::Graph;
use self::trial::Trial;
use crate::binary::{Binary, Profile};
use crate::corpus::cycle::{Cycle, Start};
use crate::corpus::entries::{self, Entry};
use crate::corpus::sets;
use crate::rig::Observed;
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
    Catalog,
    Import,
    Hub,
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
            figures.extend(graph_figures(&graph, &self.repeat("Graph", || Trial::run(&binary, &graph))?));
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

fn graph_figures(graph: &Graph, trials: &[Trial]) -> Vec<Figure> {
    let of = |name, unit, target, sample: &dyn Fn(&Trial) -> f64| {
        Figure::new(name, unit, target, trials.iter().map(sample).collect())
    };
    let time = |step: &Observed| step.process.time.as_secs_f64();
    let writes = |step: &Observed| step.writes.len() as f64;
    let renders = |step: &Observed| step.helm_runs as f64;
    let over_path = |step: &Observed| time(step) / graph.critical_path.as_secs_f64();
    let lead = |trial: &Trial, step: &Observed| time(&trial.helmfile_unchanged) / time(step);
    vec![
        of("Install: time", Seconds, None, &|t| time(&t.install)),
        of("Install: over the critical path", Times, Some(AtMost(1.5)), &|t| over_path(&t.install)),
        of("Install: writes", Count, None, &|t| writes(&t.install)),
        of("Install: Helm runs", Count, None, &|t| renders(&t.install)),
        of("Unchanged apply: time", Seconds, None, &|t| time(&t.unchanged)),
        of("Unchanged apply: faster than Helmfile", Times, Some(AtLeast(20.0)), &|t| lead(t, &t.unchanged)),
        of("Unchanged apply: writes", Count, Some(Zero), &|t| writes(&t.unchanged)),
        of("Unchanged apply: Helm runs", Count, Some(Zero), &|t| renders(&t.unchanged)),
        of("Unchanged plan: time", Seconds, None, &|t| time(&t.plan)),
        of("Unchanged plan: faster than Helmfile", Times, Some(AtLeast(20.0)), &|t| lead(t, &t.plan)),
        of("Unchanged plan: writes", Count, Some(Zero), &|t| writes(&t.plan)),
        of("Unchanged plan: Helm runs", Count, Some(Zero), &|t| renders(&t.plan)),
        of("One changed: time", Seconds, None, &|t| time(&t.one_changed)),
        of("One changed: writes", Count, None, &|t| writes(&t.one_changed)),
        of("One changed: writes to other add-ons", Count, Some(Zero), &|t| t.stray_writes as f64),
        of("One changed: Helm runs", Count, None, &|t| renders(&t.one_changed)),
        of("Helmfile install: time", Seconds, None, &|t| time(&t.helmfile_install)),
        of("Helmfile install: over the critical path", Times, None, &|t| over_path(&t.helmfile_install)),
        of("Helmfile unchanged: time", Seconds, None, &|t| time(&t.helmfile_unchanged)),
        of("Helmfile unchanged: writes", Count, None, &|t| writes(&t.helmfile_unchanged)),
    ]
}
