use fitout_core::version::{Range, Version};

fn version(text: &str) -> Version {
    text.parse().unwrap()
}

fn assert_ranges(cases: &[(&str, &str, &str)]) {
    for (text, inside, outside) in cases {
        let range: Range = text.parse().unwrap();
        inside.split_whitespace().for_each(|each| assert!(range.contains(&version(each)), "{each} is in {text}"));
        outside.split_whitespace().for_each(|each| assert!(!range.contains(&version(each)), "{each} is not in {text}"));
    }
}

/// The answers are those of `semverCompare` in Helm 4.2.
#[test]
fn ranges_agree_with_helm() {
    assert_ranges(&[
        ("1.2.3", "1.2.3 1.2.3+k", "1.2.4 v1.4.9 1.2.3-rc.1"),
        ("=1.2.3+b", "1.2.3+k", "1.2.4"),
        ("1.2", "1.2 1.2.4", "1.3.0 1"),
        ("1.x", "1 v1.4.9", "2 0.3 1.3.0-a"),
        ("*", "0.0.0 2024.01.05", "2.0.0-a"),
        ("!=1.2.3", "1.2.4", "1.2.3 1.3.0-a"),
        ("!=1.2.x", "1.3.0", "1.2.4"),
        ("!=1", "2", "1.3.0"),
        (">1.2", "1.3.0 2", "1.2.4"),
        (">1", "2", "v1.4.9"),
        (">= v1.2.3", "1.2.3 2024.01.05", "1.2 2.0.0-a"),
        ("=>1.2.3-0", "1.2.3-rc.1 2.0.0-a", "1.2"),
        (">1.2.3-rc.2", "1.2.3-rc.10 1.2.3", "1.2.3-rc.1"),
        ("<1.2", "1", "1.2 1.0.0-a"),
        ("<=1.2", "1.2.4", "1.3.0"),
        ("<=1", "v1.4.9", "2"),
        ("~1.2.3", "1.2.4", "1.2 1.3.0"),
        ("~>1", "1.3.0", "2"),
        ("~0.0.0", "2", ""),
        ("^1.2", "v1.4.9", "1 2"),
        ("^0.2.3", "0.2.9", "0.3"),
        ("^0.0.3", "0.0.3", "0.0.4"),
        ("^0.0", "0.0.4", "0.1.0"),
        ("^0", "0.3", "1"),
        (">=1.2 <2", "1.3.0", "1 2"),
        (">=1.2.0-0 <2", "1.3.0-a", "2"),
        ("1.2 - 1.4, !=1.3", "1.2 v1.4.9", "1.3.0 2"),
        ("^0 || >=1.2.3-0", "0.3 1.2.4-0", "1 1.0.0-a"),
    ]);
}

#[test]
fn an_eks_build_is_a_revision_of_its_release() {
    assert_ranges(&[
        (">=1.19.0", "v1.19.2-eksbuild.1", "v1.18.0-eksbuild.9"),
        ("1.19.2", "v1.19.2-eksbuild.1", "v1.19.3-eksbuild.1"),
        (">1.19.2", "v1.19.3-eksbuild.1", "v1.19.2-eksbuild.1"),
        (">=v1.19.2-eksbuild.2", "v1.19.2-eksbuild.10 1.20", "v1.19.2-eksbuild.1 1.19.2 1.20.0-rc.1"),
    ]);
}

#[test]
fn versions_are_ordered_by_precedence_and_keep_their_text() {
    let rising = "1-1 1.0-a 1.0.0-rc.2 1.0.0-rc.10 v1 1.0.0-eksbuild.2 1.0.0-eksbuild.10 1.9 1.10 2024.01.05";
    assert!(rising.split(' ').map(version).is_sorted_by(|low, high| low < high));
    assert_eq!(version("v1.30"), version("1.30.0+k3s1"));
    assert_eq!(serde_json::to_value(version("v1.30")).unwrap(), "v1.30");
    assert_eq!(serde_json::from_str::<Range>(r#"">= 1.2,<2""#).unwrap().to_string(), ">= 1.2,<2");
}

#[test]
fn a_cluster_version_loses_its_vendor_suffix() {
    for text in ["v1.31.4-eks-2d5f260", "v1.31.4+k3s1", "v1.31.4-gke.1000", "v1.31.4"] {
        let version = Version::of_cluster(text).unwrap();
        assert_eq!((version.to_string().as_str(), version.major(), version.minor()), ("v1.31.4", 1, 31));
    }
}

#[test]
fn what_helm_refuses_is_refused() {
    for text in ["", "V1", "1.", "1.x", "1.2.3.4", "1.2.3-01", "1.2.3+", "1.2.3-a_b", "99999999999999999999"] {
        assert!(text.parse::<Version>().is_err(), "{text}");
    }
    for text in ["", "latest", ">=", ">=1.2<2", ">=1 ||", ">=1,", ">=1 && <2", "==1.2.3", "1.2 -1.4"] {
        assert!(text.parse::<Range>().is_err(), "{text}");
    }
}
