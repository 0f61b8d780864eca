use serde_json::{Value, json};

use crate::site::{APPLY, NOTHING, Site, document};
use crate::world::{self, DEFAULT, NEWEST, OLD};

#[test]
fn versions_and_schemas_come_from_every_page() {
    let site = Site::new();
    site.cni(OLD, "").apply();
    let listed = site.fitout("versions cni . --cluster prod -o json").ok().json();
    let rows =
        listed["versions"].as_array().unwrap().iter().map(|it| json!([it["version"], it["default"], it["installed"]]));
    assert_eq!(Value::from_iter(rows), json!([[NEWEST, false, false], [DEFAULT, true, false], [OLD, false, true]]));
    let all = site.fitout("versions --eks --eks-cluster prod --eks-region eu-west-1 --kube-version 1.31").ok();
    all.says("coredns").says("vpc-cni").says(DEFAULT);
    assert_eq!(site.eks.requests("DescribeAddonVersions").pop().unwrap()["kubernetesVersion"], "1.31");

    for (flags, version) in [("", OLD), ("--version latest", NEWEST)] {
        assert_eq!(site.fitout(&format!("schema cni . --cluster prod {flags}")).ok().json(), world::schema());
        let asked = site.eks.requests("DescribeAddonConfiguration").pop().unwrap();
        assert_eq!(asked, json!({"addonName": "vpc-cni", "addonVersion": version}));
    }
}

#[test]
fn a_version_stays_while_it_fits_and_moves_on_refresh() {
    let site = Site::new();
    site.cni(OLD, "").apply();
    assert_eq!(site.cni(">=1.18", "").apply(), NOTHING);
    site.fitout(&format!("{APPLY} --refresh")).ok();
    assert_eq!(site.eks.addon("vpc-cni")["addonVersion"], NEWEST);
}

#[test]
fn what_eks_would_refuse_is_found_before_any_write() {
    let site = Site::new();
    let writes = site.writes_during(|| {
        site.cni("2.0.0", "").fitout(APPLY).exits(2).says("EKS has no version 2.0.0 of vpc-cni").says(NEWEST);
        site.cni("", "values: {replica: 2}").fitout(APPLY).exits(2).says("cni.yaml:1:").says("`replicas`");
        site.write("cni.yaml", &document("Addon", "cni", "source: {eks: {name: vpc-cnj}}"));
        site.fitout(APPLY).exits(2).says("EKS has no add-on named `vpc-cnj`");
    });
    assert_eq!(writes, NOTHING);
    assert!(site.eks.requests("CreateAddon").is_empty());
}
