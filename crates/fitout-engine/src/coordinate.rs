//! Running one job for each add-on of a graph, each from the moment that its needs hold.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use fitout_core::addon::AddonName;
use fitout_core::graph::{Fact, Graph, Need};
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::report::{AddonReport, Ending, Report, millis};
use fitout_core::schedule::{Decision, Decisions, Schedule};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use crate::event::{Event, Events};

/// Tells the coordinator whether a fact holds.
pub(crate) type Verdicts = mpsc::UnboundedSender<(Fact, bool)>;

/// A job's view of the schedule.
pub(crate) struct Gate(watch::Receiver<Signal>);

/// A decision, and the add-on whose end led to it.
type Signal = (Decision, Option<AddonName>);

impl Gate {
    pub(crate) fn awaited(&self) -> Vec<Need> {
        match &self.0.borrow().0 {
            Decision::Wait(needs) => needs.clone(),
            Decision::Start | Decision::Block(_) => Vec::new(),
        }
    }

    /// The add-on that it waited for last, once it has passed.
    pub(crate) fn opened_by(&self) -> Option<AddonName> {
        self.0.borrow().1.clone()
    }

    /// Waits for the job's turn, or for the need that blocks it.
    pub(crate) async fn pass(&mut self) -> Result<(), Need> {
        let decided =
            self.0.wait_for(|(decision, _)| !matches!(decision, Decision::Wait(_))).await.map(|it| it.0.clone());
        match decided {
            Ok(Decision::Block(need)) => Err(need),
            Ok(_) => Ok(()),
            // The coordinator is gone, and has aborted this job.
            Err(_) => std::future::pending().await,
        }
    }
}

pub(crate) fn blocked_by(need: &Need) -> Issue {
    let (message, hint) = match (need, need.addons().first()) {
        (Need::Addon { .. }, Some(first)) => {
            (format!("needs {need}, which is not ready"), format!("see `fitout why {first}`"))
        }
        (Need::Running { .. }, Some(first)) => {
            (format!("needs {need}, which is not ready: {}", need.reason()), format!("see `fitout why {first}`"))
        }
        (_, Some(provider)) => (format!("needs {need}, which is not there"), format!("see `fitout why {provider}`")),
        (_, None) => {
            (format!("needs {need}, which the cluster does not have"), "add an add-on that provides it".to_owned())
        }
    };
    Issue::new(IssueCode::DependencyNotReady, message).hint(hint)
}

#[derive(Default)]
pub(crate) struct Outset {
    /// Whether each add-on that is needed, and not in the graph, is ready.
    pub outside: BTreeMap<AddonName, bool>,
    pub holding: BTreeSet<Fact>,
    /// The add-ons that are in place and unchanged.
    pub settled: BTreeSet<AddonName>,
    /// How long each add-on waits for a fact, once nothing else is going on.
    pub patience: BTreeMap<AddonName, Duration>,
}

pub(crate) struct Coordinator {
    events: Events,
    verdicts: Verdicts,
    heard: mpsc::UnboundedReceiver<(Fact, bool)>,
    gates: BTreeMap<AddonName, watch::Sender<Signal>>,
    /// When each add-on was let through, and after which other.
    starts: BTreeMap<AddonName, (Duration, Option<AddonName>)>,
    began: Instant,
}

impl Coordinator {
    pub(crate) fn new(events: &Events) -> Self {
        let (verdicts, heard) = mpsc::unbounded_channel();
        Self {
            events: events.clone(),
            verdicts,
            heard,
            gates: BTreeMap::new(),
            starts: BTreeMap::new(),
            began: Instant::now(),
        }
    }

    pub(crate) fn verdicts(&self) -> Verdicts {
        self.verdicts.clone()
    }

    pub(crate) async fn run<J>(
        mut self,
        graph: Arc<Graph>,
        outset: Outset,
        job: impl Fn(&AddonName, Gate) -> J,
    ) -> Report
    where
        J: Future<Output = AddonReport> + Send + 'static,
    {
        self.gates = graph
            .needs
            .keys()
            .map(|name| (name.clone(), watch::Sender::new((Decision::Wait(Vec::new()), None))))
            .collect();
        let (mut schedule, first) = Schedule::new(&graph, outset.outside, outset.holding, outset.settled);
        self.announce(first, |_| None);
        let mut jobs: JoinSet<_> = self.gates.iter().map(|(name, gate)| job(name, Gate(gate.subscribe()))).collect();
        let (mut report, mut last_work) = (Report::default(), self.began);
        while !jobs.is_empty() {
            let (mut expiry, now) = (None, Instant::now());
            if schedule.is_idle() && self.heard.is_empty() {
                self.announce(schedule.waive_optional_facts(), |_| None);
                let deadlines =
                    schedule.awaiting_facts().map(|name| (last_work + outset.patience[name], Some(name.clone())));
                // With no fact to wait for, those who still wait are waiting for each other.
                expiry = schedule.is_idle().then(|| deadlines.min().unwrap_or((now, None)));
            }
            tokio::select! {
                biased;
                Some((fact, holds)) = self.heard.recv() => {
                    let provider = |name: &AddonName| {
                        let need = graph.needs[name].iter().find(|need| need.fact() == Some(&fact))?;
                        need.awaited_addons().first().cloned()
                    };
                    self.announce(schedule.decide(&fact, holds), provider);
                }
                Some(joined) = jobs.join_next() => {
                    let ended = self.timed(joined.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())));
                    self.events.send(Event::Ended(Box::new(ended.clone())));
                    self.announce(schedule.end(&ended.name, ended.result.is_success()), |_| Some(ended.name.clone()));
                    if ended.result != Ending::Blocked {
                        last_work = Instant::now();
                    }
                    report.addons.push(ended);
                }
                Some(name) = async { let (at, name) = expiry?; sleep_until(at).await; Some(name) } => {
                    self.announce(schedule.give_up(name.as_ref()), |_| None);
                }
            }
        }
        report.addons.sort_by(|a, b| a.name.cmp(&b.name));
        report
    }

    fn announce(&mut self, decisions: Decisions, cause: impl Fn(&AddonName) -> Option<AddonName>) {
        for (addon, decision) in decisions {
            match &decision {
                Decision::Wait(needs) => {
                    self.events.send(Event::Waiting { addon: addon.clone(), needs: needs.clone() })
                }
                Decision::Start => {
                    self.starts.insert(addon.clone(), (self.began.elapsed(), cause(&addon)));
                    self.events.send(Event::Started(addon.clone()));
                }
                Decision::Block(_) => {}
            }
            self.gates[&addon].send_replace((decision, cause(&addon)));
        }
    }

    fn timed(&mut self, report: AddonReport) -> AddonReport {
        let ended = self.began.elapsed();
        let (started, after) = self.starts.remove(&report.name).unwrap_or((ended, None));
        AddonReport { started_millis: millis(started), ended_millis: millis(ended), after, ..report }
    }
}
