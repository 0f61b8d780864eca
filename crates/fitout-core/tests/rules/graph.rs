use std::collections::{BTreeMap, BTreeSet};

use fitout_core::graph::{Graph, Profile, broken_by};
use fitout_core::schedule::{Decision, Schedule};

use crate::inferred::infer;
use crate::{name, object, profile};

fn resolve(wanted: &[Profile]) -> (Graph, Vec<String>) {
    let (graph, unmet) = Graph::resolve(wanted, &[], None);
    (graph, unmet.iter().map(|unmet| unmet.problem.to_string()).collect())
}

fn edges(graph: &Graph) -> Vec<String> {
    graph.edges().iter().map(|edge| format!("{}>{}", edge.from, edge.to)).collect()
}

#[test]
fn an_unmet_requirement_gets_its_near_miss() {
    for (requirement, expected) in [
        ("{name: databse}", "did you mean `database`?"),
        ("{name: sql}", "write `provides: sql`"),
        ("{provides: database}", "write `name: database`"),
        ("{provides: sql, version: '>=3'}", "but database is version 2.0.0"),
        ("{name: elsewhere}", "optional: true"),
    ] {
        let asker = profile("app", &format!("requires: [{requirement}]"));
        let (_, problems) = resolve(&[profile("database", "version: 2.0.0, provides: [sql]"), asker]);
        assert!(problems.len() == 1 && problems[0].contains(expected), "{requirement}: {problems:?}");
    }
}

#[test]
fn each_cycle_is_shown_whole_and_its_dependants_are_not_blamed() {
    let needs = |name, other: &str| profile(name, &format!("requires: [{{name: {other}}}]"));
    let (_, mut problems) =
        resolve(&[needs("a", "b"), needs("b", "c"), needs("c", "a"), needs("d", "a"), needs("e", "e")]);
    problems.sort();
    assert_eq!(problems.len(), 2);
    assert!(problems[0].contains(": a -> b -> c -> a\n") && problems[1].contains(": e -> e\n"), "{problems:?}");
}

#[test]
fn a_cycle_with_a_way_out_blocks_only_what_it_must_when_that_way_fails() {
    let (graph, problems) = resolve(&[
        profile("aside", "requires: [{name: b, optional: true}]"),
        profile("b", "requires: [{provides: x}]"),
        profile("c", "provides: [x], requires: [{name: b}]"),
        profile("exit", "provides: [x]"),
    ]);
    assert_eq!(problems, [""; 0]);
    let (mut schedule, _) = Schedule::new(&graph, BTreeMap::new(), BTreeSet::new(), BTreeSet::new());
    schedule.end(&name("exit"), false);
    assert!(schedule.is_idle());
    let decisions: BTreeMap<_, _> = schedule.give_up(None).into_iter().collect();
    assert_eq!(decisions["aside"], Decision::Start);
    assert!(matches!((&decisions["b"], &decisions["c"]), (Decision::Block(_), Decision::Block(_))));
}

#[test]
fn a_promised_kind_outranks_an_optional_entry_and_yields_to_a_mandatory_one() {
    for (optional, expected) in [(true, "user>operator"), (false, "operator>user")] {
        let spec = format!("providesAPIs: [example.com/v1/Thing], requires: [{{name: user, optional: {optional}}}]");
        let thing = [object("example.com/v1/Thing", "t", "")];
        let graph = infer(&[("operator", &spec, &[]), ("user", "", &thing)]);
        assert_eq!((edges(&graph), graph.notes.len()), (vec![expected.to_owned()], 1));
    }
}

#[test]
fn an_upgrade_may_not_strand_an_installed_add_on() {
    let installed = [profile("db", "version: 1.0.0"), profile("app", "requires: [{name: db, version: ^1}]")];
    assert_eq!(broken_by(&[profile("db", "version: 1.1.0")], &installed), []);
    assert_eq!(broken_by(&[profile("db", "version: 2.0.0")], &installed)[0].0, name("db"));
    assert_eq!(broken_by(&[profile("db", "version: 2.0.0"), profile("app", "")], &installed), []);
}
