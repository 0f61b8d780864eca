//! One cluster's last run, from its add-ons' timings.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use jiff::{SignedDuration, Timestamp};

use super::{Row, Survey};
use crate::addon::AddonName;
use crate::record::{Activity, Owner, Timing};

/// A hub starts a run whenever something is due. Those that follow each other this closely count as one.
const SAME_BURST: SignedDuration = SignedDuration::from_secs(3);

pub struct Timeline<'a> {
    pub began: Timestamp,
    pub millis: u64,
    pub is_running: bool,
    /// In the order in which they started.
    pub lanes: Vec<Lane<'a>>,
    /// The chain that decided how long the run took, first to last.
    pub critical_path: Vec<&'a AddonName>,
}

pub struct Lane<'a> {
    pub row: &'a Row,
    pub spans: Vec<Span>,
    /// Whether its last span has no end on record.
    pub is_open: bool,
    /// The add-on that it waited for last.
    pub after: Option<&'a AddonName>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    pub activity: Activity,
    /// From the start of the run.
    pub millis: Range<u64>,
}

impl Lane<'_> {
    pub fn started(&self) -> Option<u64> {
        self.spans.iter().find(|span| span.activity == Activity::Applying).map(|span| span.millis.start)
    }

    pub fn ended(&self) -> u64 {
        self.spans.last().map_or(0, |span| span.millis.end)
    }

    pub fn spent(&self, activity: Activity) -> u64 {
        self.spans.iter().filter(|span| span.activity == activity).map(|it| it.millis.end - it.millis.start).sum()
    }
}

type Timed<'a> = (&'a Row, &'a Timing);

impl Survey {
    /// One cluster's runs, the latest first, each with the add-ons that no later one has worked on.
    pub fn timelines(&self, now: Timestamp) -> impl Iterator<Item = Timeline<'_>> {
        let mut left: Vec<_> = self.rows.iter().filter_map(|row| Some((&**row, row.timing.as_ref()?))).collect();
        std::iter::from_fn(move || Timeline::new(&take_last_run(&mut left, now), now))
    }
}

impl<'a> Timeline<'a> {
    fn new(timed: &[Timed<'a>], now: Timestamp) -> Option<Self> {
        let began = timed.iter().map(|(_, timing)| timing.began).min()?;
        let is_running = timed.iter().any(|(row, _)| is_at_work(row));
        let ended = timed.iter().map(|(_, timing)| timing.known_until()).chain(is_running.then_some(now)).max()?;
        let millis = |time: Timestamp| time.duration_since(began).as_millis().try_into().unwrap_or(0);
        let lane = |(row, timing): (_, &'_ Timing)| {
            let end = millis(timing.ended_millis.map_or(ended, |at| timing.at(at)));
            let marks = timing.marks.iter().map(|mark| (mark.activity, millis(timing.at(mark.at_millis))));
            let marks: Vec<_> = std::iter::once((Activity::Waiting, millis(timing.began))).chain(marks).collect();
            let ends = marks.iter().skip(1).map(|(_, at)| *at).chain([end]);
            let span = |(&(activity, from), to): (_, u64)| Span { activity, millis: from..to.max(from) };
            let spans = marks.iter().zip(ends).map(span).collect();
            Lane { row, spans, is_open: timing.is_open(), after: None }
        };
        let mut lanes: Vec<_> =
            timed.iter().map(|&timed| Lane { after: timed.1.after.as_ref(), ..lane(timed) }).collect();
        lanes.sort_by_key(|lane| (lane.started().is_none(), lane.started(), lane.ended(), &lane.row.name));
        Some(Timeline { began, millis: millis(ended), is_running, critical_path: critical_path(&lanes), lanes })
    }
}

fn take_last_run<'a>(timed: &mut Vec<Timed<'a>>, now: Timestamp) -> Vec<Timed<'a>> {
    let until = |row, timing: &Timing| if is_at_work(row) { now } else { timing.known_until() };
    timed.sort_by_key(|&(row, timing)| Reverse(until(row, timing)));
    let Some(mut began) = timed.iter().map(|(_, timing)| timing.began).max() else { return Vec::new() };
    for &(row, timing) in timed.iter() {
        let is_of_hub = matches!(row.managed_by, Some(Owner::Hub(_)));
        if is_of_hub && began.duration_since(until(row, timing)) <= SAME_BURST {
            began = began.min(timing.began);
        }
    }
    timed.extract_if(.., |(_, timing)| timing.began >= began).collect()
}

fn is_at_work(row: &Row) -> bool {
    row.is_in_run && !row.is_unreachable()
}

fn critical_path<'a>(lanes: &[Lane<'a>]) -> Vec<&'a AddonName> {
    let by_name: BTreeMap<_, _> = lanes.iter().map(|lane| (&lane.row.name, lane)).collect();
    let before = |lane: &&Lane<'a>| match lane.after {
        Some(name) => by_name.get(name).copied(),
        // On a hub, what it needs may have had a run of its own.
        None => {
            let needed = lane.row.needs.iter().filter_map(|need| by_name.get(&need.name).copied());
            let earlier = needed.filter(|it| !it.is_open && it.ended() <= lane.spans[0].millis.start);
            earlier.max_by_key(|it| it.ended())
        }
    };
    let last = lanes.iter().filter(|lane| lane.started().is_some()).max_by_key(|lane| (lane.ended(), lane.started()));
    let mut path: Vec<_> = std::iter::successors(last, before).take(lanes.len()).map(|lane| &lane.row.name).collect();
    path.reverse();
    path
}
