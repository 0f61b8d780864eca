//! `status`, `why`, `graph` and `plan` across a hub's clusters.

use serde_json::{Value, json};

use super::{HEAD, SELECTED, find};
use crate::support::fleet::Fleet;
use crate::support::yaml::{BROKEN, config_map, deployment};

#[test]
fn trouble_is_shown_cluster_by_cluster_and_followed_to_its_root() {
    let fleet = Fleet::shared();
    let [base, web] = ["$ID-base", "$ID-web"].map(|name| fleet.expand(name));
    ["a", "b", "c"].iter().for_each(|name| _ = fleet.label(name, Some("yes")));
    let clusters = "clusters:
  selector: {matchLabels: {$ID: 'yes'}}
  overrides: [{selector: {matchLabels: {name: c}}, values: {works: true}}]";
    let template = format!(
        "{{{{ if .Values.works }}}}\n{}{{{{ else }}}}\n{}{{{{ end }}}}",
        config_map("base", "", ""),
        deployment("base", "", BROKEN)
    );
    fleet.chart(&base, clusters, &[&template]);
    fleet.addon(
        &web,
        &format!("{SELECTED}\nrequires: [{{name: $ID-base}}]\ntags: {{team: $ID}}"),
        &[&config_map("web", "", "")],
    );
    fleet.fitout("push . -n fleet").ok();
    fleet.until_ready("installation/$ID-web.c");
    for cluster in ["a", "b"] {
        fleet.until_status(&format!("installation/$ID-web.{cluster}"), |status| status["waitingFor"] == json!([base]));
        fleet.until_status(&format!("installation/$ID-base.{cluster}"), |it| {
            it["issues"].to_string().contains("ImagePullBackOff")
        });
    }

    let rows = fleet.fitout("status --hub -n fleet --tag team=$ID -o json").ok().json()["addons"].clone();
    let words: Value =
        rows.as_array().unwrap().iter().map(|it| json!([it["name"], it["cluster"], it["status"]])).collect();
    assert_eq!(words, json!([[web, "a", "Waiting"], [web, "b", "Waiting"], [web, "c", "Active"]]));
    let local = fleet.member("c").fitout("status $ID-web -o json").ok().addon(&web);
    assert!(local.as_object().unwrap().keys().all(|key| rows[2].get(key).is_some()), "{local}");
    for key in ["namespace", "revision", "managedBy", "tags"] {
        assert_eq!(rows[2][key], local[key]);
    }
    fleet.fitout("status $ID-base -n fleet --cluster b").ok().says("ImagePullBackOff").omits("Active");
    fleet.fitout("status -n fleet --cluster nowhere").exits(2).says("no Cluster named `nowhere`");

    // The two clusters' messages settle one after the other.
    let ask = || fleet.fitout("why $ID-web --hub -n fleet -o json").ok().json();
    fleet.until("both clusters have one cause", || ask()["causes"].as_array().unwrap().len() == 1);
    let why = ask();
    assert_eq!((&why["rootCauses"], &why["healthy"]), (&json!([base]), &json!(["c"])));
    assert_eq!(
        Value::from_iter(why["causes"].as_array().unwrap().iter().map(|it| it["clusters"].clone())),
        json!([["a", "b"]])
    );
    fleet
        .fitout("why $ID-web -n fleet")
        .ok()
        .says("On a, b")
        .says("ImagePullBackOff")
        .says(&format!("Root cause: {base}"));

    let graph = fleet.fitout("graph --hub -n fleet -o json").ok().json();
    assert_eq!(find(&graph["edges"], "from", &web)["to"], base);
    assert_eq!(find(&graph["addons"], "name", &base)["clusters"], json!(["a", "b", "c"]));
    fleet.fitout("graph -n fleet --cluster a").ok().says(&format!("─ {web}"));
    for format in ["dot", "mermaid", "svg"] {
        fleet.fitout(&format!("graph -n fleet -o {format}")).ok().says(&format!("requires {base}"));
    }
    fleet.fitout("graph . --hub").exits(2);

    // Its worker would otherwise go on waiting for the pods.
    fleet.delete("addon/$ID-web").delete("addon/$ID-base");
}

#[test]
fn a_dead_cluster_is_named_and_hides_no_other() {
    let fleet = Fleet::shared();
    let (web, dead) = (fleet.expand("$ID-web"), fleet.expand("$ID-dead"));
    let link = crate::support::link::Link::to(&fleet.member("a").plane);
    link.cut();
    fleet.label("b", Some("yes")).register_as(&dead, &fleet.plane.kubeconfig(&link.url, "none", "default"));
    fleet.label(&dead, Some("yes")).addon(&web, SELECTED, &[&config_map("web", "", "size: '1'")]);
    fleet.fitout("push . -n fleet").ok();
    fleet.until_ready("installation/$ID-web.b");
    fleet.until_status("cluster/$ID-dead", |_| true);

    let rows = fleet.fitout("status $ID-web -n fleet -o json").ok().json()["addons"].clone();
    assert_eq!(find(&rows, "cluster", &dead)["issues"][0]["code"], "ClusterUnreachable");
    fleet.fitout("why $ID-web -n fleet").ok().says(&format!("On {dead}")).says("unreachable").says("is Active on b");
    fleet.fitout("cluster list -n fleet").ok().says("NotReady");

    fleet.addon(&web, SELECTED, &[&config_map("web", "", "size: '2'")]);
    fleet.fitout("plan . -n fleet").exits(1).says(r#""1" → "2""#).says(&format!("No plan for {dead}"));
    let plans = fleet.fitout("plan . -n fleet -o json").exits(1).json()["clusters"].clone();
    assert_eq!(
        (&plans[0]["name"], &plans[0]["hasChanges"], &plans[1]["name"]),
        (&json!("b"), &json!(true), &json!(dead))
    );
    fleet.fitout("plan . -n fleet --cluster b --exit-code -o markdown").exits(3).omits(&dead);
    assert_eq!(fleet.member("b").get("configmap/web")["data"]["size"], "1");
    fleet.delete("cluster/$ID-dead");

    fleet.write(".dead", &fleet.plane.kubeconfig(&link.url, "none", "default"));
    fleet.fitout("status --hub --kubeconfig .dead").exits(1).says("cannot reach the hub");
}

#[test]
fn an_addon_that_reaches_no_cluster_is_listed_with_its_issue() {
    let fleet = Fleet::shared().within("$ID-lost");
    let source = "{manifests: {inline: '{}'}}";
    fleet.apply(&format!("{HEAD}\nkind: Addon\nmetadata: {{name: web}}\nspec: {{source: {source}}}"));
    let status = fleet.until_status("addon/web", |status| status["issues"][0].is_object());
    let row = fleet.fitout("status -n $ID-lost -o json").ok().addon("web");
    assert_eq!((&row["cluster"], &row["issues"][0]["message"]), (&Value::Null, &status["issues"][0]["message"]));
    fleet.fitout("why web -n $ID-lost").ok().says("On the hub").says("InvalidInput");
    fleet.member("a").fitout("status --hub").exits(1).says("this cluster is not a hub");
}
