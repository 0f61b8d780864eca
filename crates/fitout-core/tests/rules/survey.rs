use std::sync::Arc;

use fitout_core::issue::{Issue, IssueCode};
use fitout_core::record::Activity::{Applying, Rendering, TurningReady, Waiting};
use fitout_core::record::{Activity, Owner, Status, Timing};
use fitout_core::survey::{Row, Survey};
use jiff::Timestamp;

use crate::name;

fn row(addon: &str, cluster: Option<&str>, status: Status, suspects: &[&str]) -> Row {
    let suspects = suspects.iter().copied().map(name).collect();
    Row { status, suspects, is_ready: status == Status::Active, ..Row::new(name(addon), cluster.map(str::to_owned)) }
}

fn survey(rows: impl IntoIterator<Item = Row>) -> Survey {
    let mut rows: Vec<_> = rows.into_iter().map(Arc::new).collect();
    rows.sort_by_key(|row| (row.name.clone(), row.cluster.clone()));
    Survey { rows, ..Survey::default() }
}

fn troubles(survey: &Survey) -> Vec<String> {
    survey.troubles().iter().map(|it| format!("{} {:?} {}", it.row.name, it.clusters, it.blocked.len())).collect()
}

#[test]
fn root_causes_are_grouped_across_clusters_and_the_most_urgent_comes_first() {
    let cluster = |at, base| {
        [
            row("base", at, base, &[]),
            row("mid", at, Status::Waiting, &["base"]),
            row("top", at, Status::Waiting, &["mid"]),
        ]
    };
    let rows = [("a", Status::Creating), ("b", Status::CreateFailed), ("c", Status::CreateFailed)];
    let survey = survey(rows.into_iter().flat_map(|(at, base)| cluster(Some(at), base)));
    assert_eq!(troubles(&survey), [r#"base {"b", "c"} 2"#, r#"base {"a"} 2"#]);
}

#[test]
fn trouble_of_its_own_is_a_root_cause_and_so_is_one_member_of_a_ring() {
    let issues = vec![Issue::new(IssueCode::ConfigurationConflict, "edited")];
    let own = Row { issues, ..row("own", None, Status::Degraded, &["base"]) };
    assert_eq!(troubles(&survey([row("base", None, Status::CreateFailed, &[]), own])), ["base {} 1", "own {} 0"]);

    let ring = survey([row("a", None, Status::Degraded, &["b"]), row("b", None, Status::Degraded, &["a"])]);
    assert_eq!(troubles(&ring), ["a {} 1"]);
    assert_eq!(Vec::from_iter(ring.chain(&ring.rows[0]).iter().map(|step| step.is_root)), [false, true]);
}

fn timed(row: Row, began: i64, marks: &[(Activity, u64)], ended_millis: Option<u64>, after: Option<&str>) -> Row {
    let mut timing =
        Timing { ended_millis, after: after.map(name), ..Timing::new(Timestamp::from_second(began).unwrap()) };
    marks.iter().for_each(|&(activity, at)| timing.mark(activity, at));
    Row { timing: Some(timing), ..row }
}

#[test]
fn a_timeline_has_one_run_but_on_a_hub_all_that_follow_each_other_closely() {
    let lanes = |owner: Owner| {
        let run = |addon, began| {
            let row = Row { managed_by: Some(owner.clone()), ..row(addon, None, Status::Active, &[]) };
            timed(row, began, &[(Applying, 10)], Some(4000), None)
        };
        let survey = survey([run("old", 0), run("first", 100), run("second", 105), run("third", 110)]);
        let timeline = survey.timelines(Timestamp::MAX).next().unwrap();
        (Vec::from_iter(timeline.lanes.iter().map(|lane| lane.row.name.to_string())).join(" "), timeline.millis)
    };
    assert_eq!(lanes(Owner::CommandLine), ("third".to_owned(), 4000));
    assert_eq!(lanes(Owner::Hub("fleet".to_owned())), ("first second third".to_owned(), 14_000));
}

#[test]
fn an_open_lane_grows_only_while_its_run_lives() {
    let millis = |is_in_run| {
        let first = timed(row("first", None, Status::Active, &[]), 0, &[(Applying, 0)], Some(1000), None);
        let second = Row { is_in_run, ..row("second", None, Status::Creating, &[]) };
        let survey = survey([first, timed(second, 0, &[(Applying, 1000)], None, Some("first"))]);
        let timeline = survey.timelines(Timestamp::from_second(9).unwrap()).next().unwrap();
        assert_eq!(timeline.critical_path, [&name("first"), &name("second")]);
        (timeline.is_running, timeline.lanes[1].spent(Waiting), timeline.lanes[1].spent(Applying))
    };
    assert_eq!(millis(true), (true, 1000, 8000));
    assert_eq!(millis(false), (false, 1000, 0));
}

#[test]
fn a_timing_stays_small_and_leaves_out_what_took_no_time() {
    let mut timing = Timing::new(Timestamp::UNIX_EPOCH);
    for (activity, at) in
        [(Rendering, 1), (Waiting, 2), (Applying, 50), (Waiting, 51), (Applying, 52), (TurningReady, 53)]
    {
        timing.mark(activity, at);
    }
    assert_eq!(
        Vec::from_iter(timing.marks.iter().map(|it| (it.activity, it.at_millis))),
        [(Applying, 50), (TurningReady, 53)]
    );
    (1..=1000).for_each(|wave| timing.mark([TurningReady, Applying][wave % 2], 100 * wave as u64));
    assert!(timing.marks.len() <= 12 && timing.marks.is_sorted_by_key(|mark| mark.at_millis));
    assert_eq!(timing.activity(), TurningReady);
}
