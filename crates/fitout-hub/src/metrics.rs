//! What the hub tells Prometheus. No label names a cluster or an add-on, so a fleet of any size has the
//! same few series.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use prometheus_client::encoding::text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::{Metric, Registry};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunKind {
    Apply,
    Repair,
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Planner,
    Shard,
}

type Labels<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    registry: Registry,
    runs: Family<Labels<2>, Counter>,
    run_seconds: Family<Labels<1>, Histogram, fn() -> Histogram>,
    plan_seconds: Histogram,
    leading: Family<Labels<1>, Gauge>,
    installations: Census,
    clusters: Census,
    rollouts: Census,
    renders: Counter,
    shared_renders: Counter,
    fights: Counter,
    tasks: Gauge,
    is_ready: AtomicBool,
}

/// Counts by one label. A value that has been seen stays, at zero, so that its graph does not break off.
struct Census {
    label: &'static str,
    gauges: Family<Labels<1>, Gauge>,
    seen: Mutex<BTreeSet<String>>,
}

impl Metrics {
    pub fn new() -> Self {
        fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        let mut registry = Registry::with_prefix("fitout");
        registry.register("build", "The hub's version", Info::new([("version", env!("CARGO_PKG_VERSION"))]));
        let to = &mut registry;
        let mut census = |name, label, help| Census {
            label,
            gauges: add(to, name, help, Family::default()),
            seen: Mutex::default(),
        };
        // From 10 ms to 11 minutes.
        let seconds: fn() -> Histogram = || Histogram::new(exponential_buckets(0.01, 2.0, 17));
        let metrics = Self {
            installations: census("installations", "status", "Installations by status"),
            clusters: census("clusters", "ready", "Clusters by readiness"),
            rollouts: census("rollouts", "phase", "Addons by the phase of their rollout"),
            runs: add(to, "runs", "Runs of the engine on a cluster that have ended", Family::default()),
            run_seconds: add(to, "run_duration_seconds", "How long they took", Family::new_with_constructor(seconds)),
            plan_seconds: add(to, "plan_duration_seconds", "How long planning took", seconds()),
            leading: add(to, "leading", "Whether this process holds the role's Lease", Family::default()),
            renders: add(to, "renders", "Renders that were carried out", Counter::default()),
            shared_renders: add(to, "renders_shared", "Renders that an identical one saved", Counter::default()),
            fights: add(to, "fights", "Times that another controller kept undoing repairs", Counter::default()),
            tasks: add(to, "tasks", "Tasks of the process that have not ended", Gauge::default()),
            is_ready: AtomicBool::new(false),
            registry,
        };
        // `rate` misses the first increment of a series that did not start at zero.
        for kind in [RunKind::Apply, RunKind::Repair, RunKind::Delete] {
            for succeeded in [true, false] {
                metrics.runs.get_or_create_owned(&run_labels(kind, succeeded));
            }
        }
        metrics.set_leading(Role::Planner, false);
        metrics.set_leading(Role::Shard, false);
        metrics
    }

    pub(crate) fn run_ended(&self, kind: RunKind, succeeded: bool, took: Duration) {
        self.runs.get_or_create(&run_labels(kind, succeeded)).inc();
        self.run_seconds.get_or_create(&[label("kind", kind)]).observe(took.as_secs_f64());
    }

    pub fn planned(&self, took: Duration) {
        self.plan_seconds.observe(took.as_secs_f64());
    }

    pub(crate) fn set_leading(&self, role: Role, is_leading: bool) {
        self.leading.get_or_create(&[label("role", role)]).set(is_leading.into());
    }

    pub(crate) fn set_installations(&self, by_status: BTreeMap<String, usize>) {
        self.installations.set(&by_status);
    }

    pub(crate) fn set_clusters(&self, ready: usize, not_ready: usize) {
        self.clusters.set(&[("true".to_owned(), ready), ("false".to_owned(), not_ready)].into());
    }

    pub(crate) fn set_rollouts(&self, by_phase: BTreeMap<String, usize>) {
        self.rollouts.set(&by_phase);
    }

    /// Both count from the start of the process.
    pub(crate) fn set_renders(&self, done: u64, shared: u64) {
        self.renders.inner().fetch_max(done, Ordering::Relaxed);
        self.shared_renders.inner().fetch_max(shared, Ordering::Relaxed);
    }

    pub(crate) fn fight_noticed(&self) {
        self.fights.inc();
    }

    pub fn set_ready(&self, is_ready: bool) {
        self.is_ready.store(is_ready, Ordering::Relaxed);
    }

    pub fn is_ready(&self) -> bool {
        self.is_ready.load(Ordering::Relaxed)
    }

    /// In the OpenMetrics text format.
    pub fn encode(&self) -> String {
        let tasks = tokio::runtime::Handle::try_current().map_or(0, |runtime| runtime.metrics().num_alive_tasks());
        self.tasks.set(i64::try_from(tasks).unwrap_or(i64::MAX));
        let mut encoded = String::new();
        // Writing to a string does not fail.
        let _ = text::encode(&mut encoded, &self.registry);
        encoded
    }
}

impl Default for Metrics {
    fn default() -> Self {
        Self::new()
    }
}

impl Census {
    fn set(&self, counts: &BTreeMap<String, usize>) {
        let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        seen.extend(counts.keys().cloned());
        for value in &*seen {
            let count = counts.get(value).map_or(0, |count| i64::try_from(*count).unwrap_or(i64::MAX));
            self.gauges.get_or_create(&[(self.label, value.clone())]).set(count);
        }
    }
}

fn label(name: &'static str, value: impl std::fmt::Debug) -> (&'static str, String) {
    (name, format!("{value:?}").to_lowercase())
}

fn run_labels(kind: RunKind, succeeded: bool) -> Labels<2> {
    [label("kind", kind), ("result", if succeeded { "success" } else { "failure" }.to_owned())]
}
