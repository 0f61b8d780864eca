//! A hub that hosts one Cluster's add-ons on another.

use serde_json::json;

use super::{HOSTED, LOGIN, WEB, annotations, as_pod, make_due, text_of};
use crate::support::fleet::Fleet;
use crate::support::web::has_issue;
use crate::support::yaml::deployment;

const ADDON: &str = "addon/web";
const INSTALLATION: &str = "installation/web.$ID";

#[test]
fn an_add_on_follows_its_clusters_annotations_and_is_kept_healthy_on_both() {
    let fleet = Fleet::own();
    let _hub = fleet.run("");
    let (managed, b) = (fleet.member("a"), fleet.member("b").within(HOSTED));
    fleet.register_as("$ID", &fleet.credentials(&managed, managed.cluster().server_url()));
    let host_on = |host| fleet.patch("cluster/$ID", json!({"metadata": {"annotations": annotations(host)}}));
    let spec = "clusterName: $ID\nresolveConflicts: Overwrite";
    fleet.declare("web", spec, &[WEB]).until_ready(ADDON);

    host_on(Some("b"));
    fleet.until_status(ADDON, |status| status["issues"].to_string().contains("is `b`, and there is no Cluster"));
    assert!(managed.exists("deployment/web"));

    // Entry 44 of the pitfalls.
    let link = fleet.register_linked("b");
    fleet.until("it is hosted", || b.exists("deployment/web"));
    assert_eq!((managed.exists("deployment/web"), managed.list("pod").len()), (false, 0));
    fleet.until_status(INSTALLATION, |status| status["revision"] == 2 && status["status"] == "Active");
    as_pod(&b, "get configmaps").ok().says("read-by-api");

    b.delete("service/web").patch("configmap/mounted", json!({"data": {"level": "debug"}}));
    managed.delete("role/web");
    fleet.until("the drift is repaired", || {
        b.exists("service/web") && managed.exists("role/web") && b.get("configmap/mounted")["data"]["level"] == "info"
    });
    // With no event at that time, only the hub's own timer can notice.
    let (token, soon) = (text_of(&b.get(LOGIN), "token"), jiff::Timestamp::now() + jiff::SignedDuration::from_secs(3));
    b.patch(LOGIN, json!({"metadata": {"annotations": {"fitout.dev/renew-at": soon}}}));
    fleet.until("the token is renewed", || text_of(&b.get(LOGIN), "token") != token);
    assert!(fleet.log().iter().all(|line| !line.contains(&token)));

    link.cut();
    fleet.until_status(INSTALLATION, |status| status["status"] == "Degraded" && has_issue(status, "HostUnreachable"));
    let token = text_of(&b.get(LOGIN), "token");
    make_due(&b);
    link.mend();
    fleet.until("what fell due meanwhile is done", || text_of(&b.get(LOGIN), "token") != token);
    fleet.until_ready(INSTALLATION);

    host_on(None);
    fleet.until("it is back", || managed.exists("deployment/web"));
    assert_eq!((b.exists("deployment/web"), b.list("pod").len()), (false, 0));
    fleet.until_status(INSTALLATION, |status| status["revision"] == 3 && status["status"] == "Active");

    host_on(Some("b"));
    let second = deployment("second", "", "") + "          envFrom: [{secretRef: {name: theirs}}]\n";
    fleet.declare("web", spec, &[WEB, &second]);
    fleet.until("it is hosted again", || b.exists("deployment/second"));
    fleet.until_ready(ADDON);
    managed.apply("{apiVersion: v1, kind: Secret, metadata: {name: theirs}, data: {it: YQ==}}");
    fleet.until("the pod has a copy", || b.list("secret").iter().any(|secret| secret["data"]["it"] == "YQ=="));
    fleet.delete(ADDON);
    fleet.until_gone(ADDON);
    assert_eq!((b.list("deployment").len(), b.exists(LOGIN), managed.exists("role/web")), (0, false, false));
}
