//! What the workshops of one hub process share, and each tenant's part of it.

use std::io;
use std::path::PathBuf;
use std::process::Output;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use fitout_core::diagnostic::{Cause, Diagnostic};
use fitout_core::digest::Digest;
use fitout_sources::{Fetcher, Logins, run_bounded};
use tokio::process::Command;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::memo::Memo;
use super::shared::{Made, Remembered, Unfetched};
use super::workshop::{Tools, cores};
use super::{Programs, RenderError, Workshop};
use crate::InUse;
use crate::event::Events;

const KEPT_RENDERS: usize = 32 << 20;
const KEPT_SOURCES: usize = 32 << 20;
/// A program that runs longer gives up its turn, and shares the processors with the next.
const TURN: Duration = Duration::from_secs(2);

pub struct Foundry {
    cache_dir: PathBuf,
    logins: Logins,
    tools: Arc<Tools>,
    /// For programs. Work in this process has turns of its own, so that no repair waits for Helm.
    turns: Semaphore,
    shares: InUse<String, Share>,
    /// By tenant, source and patience.
    lanes: InUse<(String, String, Duration), Lane>,
    pub(super) rendered: Memo<Made, RenderError>,
    pub(super) fetched: Memo<Remembered, Unfetched>,
    runs: AtomicU64,
    pub(super) shared: AtomicU64,
}

/// How much one tenant may have going at once.
struct Share {
    programs: Semaphore,
    /// Fewer than there are turns.
    computations: Arc<Semaphore>,
}

/// Keeps one slow chart from using up its tenant's share.
struct Lane {
    places: Semaphore,
    timeouts: AtomicU64,
}

/// A workshop's place in a foundry.
pub(crate) struct Tenancy {
    pub(super) foundry: Arc<Foundry>,
    pub(super) tenant: String,
    pub(super) patience: Duration,
    share: Arc<Share>,
}

impl Foundry {
    pub fn new(cache_dir: PathBuf, programs: impl Programs + 'static) -> Arc<Self> {
        Arc::new(Self {
            cache_dir,
            logins: Logins::from_env().for_tenant(),
            tools: Tools::new(programs),
            turns: Semaphore::new(cores() + 1),
            shares: InUse::default(),
            lanes: InUse::default(),
            rendered: Memo::new(KEPT_RENDERS),
            fetched: Memo::new(KEPT_SOURCES),
            runs: AtomicU64::new(0),
            shared: AtomicU64::new(0),
        })
    }

    /// For one run in the hub namespace `tenant`. A fetch or a program that takes longer than `patience` fails.
    pub fn workshop(self: &Arc<Self>, tenant: &str, events: Events, patience: Duration) -> Arc<Workshop> {
        let cache = self.cache_dir.join("tenants").join(Digest::of(&tenant).as_str());
        let share = || Share { programs: Semaphore::new(3 * cores()), computations: Semaphore::new(cores()).into() };
        let share = self.shares.get(tenant.to_owned(), share);
        let tenancy = Tenancy { foundry: self.clone(), tenant: tenant.to_owned(), patience, share };
        Workshop::with(Fetcher::new(cache, self.logins.clone()), self.tools.clone(), events, Some(tenancy))
    }

    /// How often Helm or Kustomize has rendered, and how often a render was shared instead.
    pub fn renders(&self) -> (u64, u64) {
        (self.runs.load(Ordering::Relaxed), self.shared.load(Ordering::Relaxed))
    }
}

impl Tenancy {
    /// Renders the source that has this `digest`. `None` if that took too long, and the program was killed.
    pub(super) async fn run(&self, command: &mut Command, stdin: &str, digest: &str) -> Option<io::Result<Output>> {
        let lane = || Lane { places: Semaphore::new(cores()), timeouts: AtomicU64::new(0) };
        let lane = self.foundry.lanes.get((self.tenant.clone(), digest.to_owned(), self.patience), lane);
        let timeouts = lane.timeouts.load(Ordering::Relaxed);
        let _place = lane.places.acquire().await;
        // Otherwise a hundred clusters would sit out the same timeout in turn.
        if lane.timeouts.load(Ordering::Relaxed) != timeouts {
            return None;
        }
        let (_share, turn) = (self.share.programs.acquire().await, self.foundry.turns.acquire().await);
        self.foundry.runs.fetch_add(1, Ordering::Relaxed);
        let mut run = std::pin::pin!(timeout(self.patience, run_bounded(command, stdin.as_bytes())));
        let ended = timeout(TURN, &mut run).await;
        drop(turn);
        let ended = if let Ok(ended) = ended { ended } else { run.await };
        lane.timeouts.fetch_add(ended.is_err().into(), Ordering::Relaxed);
        ended.ok()
    }

    pub(super) async fn leave_to_compute(&self) -> Option<OwnedSemaphorePermit> {
        self.share.computations.clone().acquire_owned().await.ok()
    }

    pub(super) fn too_slow(&self, doing: &str) -> Diagnostic {
        Diagnostic::new(format!("{doing} took longer than {}", humantime::format_duration(self.patience)))
            .because(Cause::Slowness)
    }
}
