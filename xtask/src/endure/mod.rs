//! `cargo xtask endure`: a hub and its clusters under a seeded stream of changes and faults.

mod vitals;
mod world;

use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::Args;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use self::vitals::Vitals;
use self::world::{ADDONS, MEMBERS, World};
use crate::binary::{Binary, Profile};
use crate::table;

/// The hub is killed only in this part of the run. One process then lives long enough to show a leak.
const KILLING: f64 = 1.0 / 3.0;

#[derive(Args)]
pub(crate) struct Endure {
    /// How long changes and faults go on
    #[arg(long, default_value = "30")]
    minutes: u64,
    /// The same seed gives the same changes and faults
    #[arg(long, default_value = "1")]
    seed: u64,
    /// Use this binary, in place of a debug build
    #[arg(long, value_name = "PATH")]
    fitout: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Act {
    Upgrade,
    EditObject,
    DeleteObject,
    DeleteAddon,
    CutLink,
    RestartServer,
    KillHub,
}

/// Each round has these in a new order, so that even a short run has them all.
const ROUND: [(Act, usize); 7] = [
    (Act::Upgrade, 7),
    (Act::EditObject, 3),
    (Act::DeleteObject, 2),
    (Act::DeleteAddon, 2),
    (Act::CutLink, 1),
    (Act::RestartServer, 1),
    (Act::KillHub, 1),
];

impl Endure {
    pub(crate) fn run(self) -> Result<()> {
        let binary = Binary::obtain(self.fitout.as_deref(), Profile::Debug)?;
        let (mut world, mut random) = (World::start(&binary)?, StdRng::seed_from_u64(self.seed));
        let (began, length) = (Instant::now(), Duration::from_secs(self.minutes * 60));
        let (mut done, mut vitals) = (Vec::new(), Vitals::default());
        let context = || format!("the run with the seed {} failed", self.seed);
        while began.elapsed() < length {
            let kills = began.elapsed() < length.mul_f64(KILLING);
            let acts = ROUND.iter().flat_map(|&(act, count)| std::iter::repeat_n(act, count));
            let mut round: Vec<_> = acts.map(|act| (random.random::<u64>(), act)).collect();
            round.sort_by_key(|(lot, _)| *lot);
            for (_, act) in round {
                let (addon, member, pause) =
                    (random.random_range(0..ADDONS), random.random_range(0..=MEMBERS), random.random_range(0..1500));
                if act != Act::KillHub || kills {
                    world.act(act, addon, member).with_context(|| format!("{act:?}")).with_context(context)?;
                    done.push(act);
                }
                sleep(Duration::from_millis(pause));
                if !kills {
                    vitals.take(&world.fleet)?;
                }
            }
        }
        let settling = Instant::now();
        world.settle().with_context(context)?;
        println!(
            "Seed {}: converged {:.0?} after {:.0?} of faults, with no orphan and no lost object.\n",
            self.seed,
            settling.elapsed(),
            settling - began
        );
        let count = |(act, _): (Act, _)| [format!("{act:?}"), done.iter().filter(|it| **it == act).count().to_string()];
        table::print(["Act", "Times"], &ROUND.map(count));
        vitals.judge().with_context(context)
    }
}
