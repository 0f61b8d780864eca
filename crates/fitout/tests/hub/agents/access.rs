//! Add-ons with a kubeconfig for the hub.

use serde_json::json;

use super::{Outpost, hub, with_token};
use crate::hosting::text_of;
use crate::support::yaml::config_map;
use crate::support::{Ran, Scene, tool};

const LOGIN: &str = "secret/apps-hub-kubeconfig";
const ROLE: &str = "
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: 'fitout:addons:apps'}
rules: [{apiGroups: [''], resources: [configmaps], verbs: [list]}]";

fn as_pod(on: &Outpost, arguments: &str) -> Ran {
    let secret = on.get(LOGIN);
    for key in secret["data"].as_object().unwrap().keys() {
        on.write(&format!(".mount/{key}"), &text_of(&secret, key));
    }
    Ran::of(
        &mut on.program(tool(fitout_sandbox::Tool::Kubectl), &format!("--kubeconfig .mount/kubeconfig {arguments}")),
    )
}

#[test]
fn an_add_on_gets_an_account_of_its_own_in_its_clusters_namespace() {
    let (fleet, _hub) = hub();
    let (edge, _agent) = Outpost::joined(&fleet, "edge");
    let pushed = Outpost::new(&fleet, "pushed");
    pushed.order(&format!("add --from-kubeconfig {}", pushed.cluster().kubeconfig().display())).ok();
    let declare = |access| {
        let spec = format!("clusters: {{}}\nhubAccess: {access}");
        fleet.declare("apps", &spec, &[&config_map("settings", "", "")]).until_ready("addon/apps");
    };
    fleet.apply(ROLE);
    declare(true);
    let token = |on: &Outpost| text_of(&on.get(LOGIN), "token");
    for (on, other) in [(&edge, &pushed), (&pushed, &edge)] {
        let mailbox = fleet.within(&text_of(&on.get(LOGIN), "namespace"));
        as_pod(on, "get configmaps").ok();
        as_pod(on, "get secret orders").exits(1).says("orbidden");
        as_pod(on, &format!("get configmaps -n {}", text_of(&other.get(LOGIN), "namespace"))).exits(1).says("orbidden");

        let first = token(on);
        on.patch(LOGIN, json!({"metadata": {"annotations": {"fitout.dev/renew-at": "2020-01-01T00:00:00Z"}}}));
        fleet.until("the token is renewed", || token(on) != first);
        let second = token(on);
        mailbox.delete("serviceaccount/addon-apps");
        fleet.until("a token that has leaked is replaced", || token(on) != second);
        as_pod(on, "get configmaps").ok();
    }

    edge.link.cut();
    edge.delete("configmap/settings");
    fleet.until("it is repaired without the hub", || edge.exists("configmap/settings"));
    edge.link.mend();

    let tokens = [&edge, &pushed].map(|on| (token(on), text_of(&on.get(LOGIN), "namespace")));
    declare(false);
    assert!(!edge.exists(LOGIN) && !pushed.exists(LOGIN));
    for (token, namespace) in tokens {
        fleet.until("its account ends", || !fleet.within(&namespace).exists("serviceaccount/addon-apps"));
        with_token(&fleet, &token, &format!("-n {namespace} get configmaps")).exits(1);
    }
}

#[test]
fn the_command_line_can_only_rehearse_it() {
    let scene = Scene::on(crate::support::fleet::Fleet::member_for("a", "").plane.sandbox.clone());
    scene.addon("apps", "hubAccess: true", &[&config_map("settings", "", "")]);
    scene.fitout("check apps.yaml").ok();
    let writes = scene.writes_during(|| _ = scene.fitout("apply apps.yaml").exits(2).says("only a hub can give"));
    assert!(writes.iter().all(|write| write.contains("-state")), "{writes:?}");
    scene.fitout("apply apps.yaml --sandbox").ok();
    let grant = r#"fitout.dev/grant: '{"kind": "Hub", "addon": "apps"}'"#;
    scene.addon("thief", "hubAccess: true", &[&config_map("login", grant, "").replace("ConfigMap", "Secret")]);
    scene.fitout("check thief.yaml").exits(2).says("asks for an account on the hub");
}
