//! Choosing versions.

use std::collections::BTreeMap;
use std::sync::Arc;

use fitout_core::catalog::{Catalog, Platform, STARTER, Shelf, Wish, solve};
use fitout_core::document::{self, Binding};
use fitout_core::site::Site;
use fitout_core::source::Content;
use fitout_core::version::{Range, Version};

use crate::properties::Random;

const HEAD: &str = "---\napiVersion: fitout.dev/v1alpha1\nkind:";

fn entry(name: &str, version: &str, spec: &str) -> String {
    let spec = format!("name: {name}, version: {version}, source: {{manifests: {{inline: x}}}}, {spec}");
    format!("{HEAD} AddonVersion\nmetadata: {{name: any}}\nspec: {{{spec}}}\n")
}

fn wish(name: &str, version: &str, spec: &str) -> String {
    let version = if version.is_empty() { String::new() } else { format!("version: '{version}'") };
    format!(
        "{HEAD} Addon\nmetadata: {{name: {name}}}\nspec: {{source: {{catalog: {{name: {name}, {version}}}}}, {spec}}}\n"
    )
}

/// The versions of the Addons in their order, or the problems.
fn choose(documents: &[String], kubernetes: &str) -> Result<Vec<String>, String> {
    let contents = document::read("f", documents.concat().as_bytes());
    assert_eq!(contents.problems, []);
    let mut catalog = Catalog::default();
    catalog.add(Shelf::default(), contents.entries.into_iter().map(|entry| (entry, Arc::default())).collect());
    let kubernetes: Version = kubernetes.parse().unwrap();
    let site = Site { cluster: None, clusters: &BTreeMap::new(), configs: &BTreeMap::new(), kubernetes: &kubernetes };
    let bound = contents.addons.iter().map(|template| match template.bind(site).unwrap() {
        Binding::Wanted(bound) => bound.declared,
        Binding::Absent(_) => unreachable!(),
    });
    let declared: Vec<_> = bound.collect();
    let wishes = declared.iter().map(|declared| match &declared.addon.spec.source.content {
        Content::Catalog { name, version } => {
            Wish { declared, request: version.as_ref(), pin: None, offers: catalog.versions(name).unwrap() }
        }
        _ => unreachable!(),
    });
    let wishes: Vec<_> = wishes.collect();
    let solution = solve(&wishes, &[], &Platform { kubernetes: Some(kubernetes.clone()), ..Platform::default() });
    if !solution.problems.is_empty() {
        return Err(solution.problems.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"));
    }
    Ok(wishes
        .iter()
        .zip(solution.chosen)
        .map(|(wish, at)| wish.offers[at.unwrap()].entry().version.to_string())
        .collect())
}

#[test]
fn a_request_is_exact_a_range_latest_or_the_default_of_the_cluster_version() {
    let catalog = [
        entry(
            "a",
            "v1.0.0-eksbuild.9",
            "compatibilities: [{clusterVersion: 1.30, default: true}, {clusterVersion: 1.31}]",
        ),
        entry(
            "a",
            "v1.0.0-eksbuild.10",
            "compatibilities: [{clusterVersion: 1.30}, {clusterVersion: 1.31, default: true}]",
        ),
        entry("a", "1.1.0", ""),
        entry("a", "2.0.0", "requires: [{cluster: {version: '>=1.31'}}]"),
        entry("a", "3.0.0-rc.1", ""),
    ];
    for (request, kubernetes, expected) in [
        ("", "1.30.4", "v1.0.0-eksbuild.9"),
        ("", "1.31.0", "v1.0.0-eksbuild.10"),
        ("", "1.32.0", "2.0.0"),
        ("latest", "1.30.0", "1.1.0"),
        ("latest", "1.31.0", "2.0.0"),
        ("~1.0", "1.30.0", "v1.0.0-eksbuild.10"),
        ("1.0.0-eksbuild.9", "1.31.0", "v1.0.0-eksbuild.9"),
        (">=2.0.0-0", "1.31.0", "3.0.0-rc.1"),
    ] {
        let documents = [catalog.concat(), wish("a", request, "")];
        assert_eq!(choose(&documents, kubernetes).unwrap(), [expected], "`{request}` on {kubernetes}");
    }
}

#[test]
fn dependants_choose_first_and_step_back_if_they_must() {
    let catalog = [
        entry("base", "1.0.0", "provides: [old]"),
        entry("base", "2.0.0", ""),
        entry("top", "1.0.0", ""),
        entry("top", "2.0.0", "requires: [{name: base, version: '<2'}]"),
    ]
    .concat();
    let with = |wishes: &[String]| choose(&[catalog.clone(), wishes.concat()], "1.34").unwrap();
    assert_eq!(with(&[wish("base", "", ""), wish("top", "", "")]), ["1.0.0", "2.0.0"]);
    assert_eq!(with(&[wish("base", "2", ""), wish("top", "", "")]), ["2.0.0", "1.0.0"]);
    assert_eq!(with(&[wish("base", "", ""), wish("top", "1", "requires: [{provides: old}]")]), ["1.0.0", "1.0.0"]);
}

#[test]
fn a_clash_shows_its_requirements_and_no_others() {
    let catalog = [
        entry("base", "1.0.0", ""),
        entry("base", "2.0.0", ""),
        entry("old", "1.0.0", "requires: [{name: base, version: '<2'}]"),
        entry("old", "1.1.0", "requires: [{name: base, version: '<2'}]"),
        entry("new", "1.0.0", "requires: [{name: base, version: '>=2'}]"),
        entry("bystander", "1.0.0", ""),
    ];
    let wishes = ["base", "old", "new", "bystander"].map(|name| wish(name, "", ""));
    let error = choose(&[catalog.concat(), wishes.concat()], "1.34").unwrap_err();
    for line in ["- old 1.1.0, 1.0.0 requires base <2\n", "- new 1.0.0 requires base >=2\n"] {
        assert!(error.contains(line) && !error.contains("bystander"), "{error}");
    }
    let asking = [wish("base", "1", ""), wish("bystander", "", "requires: [{name: base, version: '>=2'}]")];
    let error = choose(&[catalog.concat(), asking.concat()], "1.34").unwrap_err();
    assert!(
        error.contains("- bystander requires base >=2\n  - f:35:48 asks for base 1\n")
            && error.contains("2.0.0 would do"),
        "{error}"
    );
}

/// Against trying every combination.
#[test]
fn a_solution_is_found_exactly_when_there_is_one() {
    const NAMES: [&str; 4] = ["a", "b", "c", "d"];
    let mut solved = 0;
    for seed in 0..300 {
        let mut random = Random(seed);
        let (mut documents, mut needs) = (Vec::new(), BTreeMap::new());
        for (addon, version) in (0..4).flat_map(|addon| (1..=3).map(move |version| (addon, version))) {
            let mut range = |_| {
                (
                    (addon + 1 + random.below(3)) % 4,
                    format!("{}{}", ["<=", ">=", "="][random.below(3)], 1 + random.below(3)),
                )
            };
            let own = [range(0), range(1)];
            let written = own.iter().map(|(other, range)| format!("{{name: {}, version: '{range}'}}", NAMES[*other]));
            documents.push(entry(
                NAMES[addon],
                &version.to_string(),
                &format!("requires: [{}]", written.collect::<Vec<_>>().join(", ")),
            ));
            needs.insert((addon, version.to_string()), own);
        }
        documents.extend(NAMES.map(|name| wish(name, "", "")));
        let holds = |chosen: &[String]| {
            let mut all = chosen.iter().enumerate().flat_map(|(addon, version)| &needs[&(addon, version.clone())]);
            all.all(|(other, range)| range.parse::<Range>().unwrap().contains(&chosen[*other].parse().unwrap()))
        };
        let is_solvable =
            (0..81).any(|code: usize| holds(&[1, 3, 9, 27].map(|place| (code / place % 3 + 1).to_string())));
        match choose(&documents, "1.34") {
            Ok(chosen) => {
                assert!(holds(&chosen), "seed {seed}");
                solved += 1;
            }
            Err(error) => assert!(!is_solvable && error.contains("requires"), "seed {seed}: {error}"),
        }
    }
    assert!((30..270).contains(&solved), "both outcomes must be common, but {solved} were solved");
}

#[test]
fn the_starter_catalog_is_sound_and_says_where_each_addon_is_from() {
    let contents = document::read("starter", STARTER.as_bytes());
    assert_eq!(contents.problems, []);
    assert!(contents.entries.len() >= 12);
    for entry in contents.entries.iter().map(|document| &document.spec) {
        assert!(entry.description.is_some() && entry.publication.publisher.is_some(), "{}", entry.name);
        assert!(entry.source.path().is_none() || entry.source.git.is_some(), "{} names a local path", entry.name);
    }
}
