//! Who gets in, what they can see, and how that ends.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P384_SHA384_FIXED_SIGNING, EcdsaKeyPair};
use serde_json::{Value, json};

use super::{Outpost, hub, pack, unpack, with_token};
use crate::support::fleet::Fleet;
use crate::support::web::{has_issue, uid};
use crate::support::yaml::config_map;

const SPEC: &str = "clusters: {}\nresolveConflicts: Overwrite";

fn claims(token: &str) -> Value {
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1).unwrap()).unwrap()).unwrap()
}

/// The token as this test's API server would have signed it with that expiry. It issues none that is so short.
fn expiring(fleet: &Fleet, token: &str, seconds_from_now: i64) -> String {
    let (mut claims, now) = (claims(token), jiff::Timestamp::now().as_second());
    (claims["iat"], claims["nbf"], claims["exp"]) =
        (json!(now - 7200), json!(now - 7200), json!(now + seconds_from_now));
    let text = format!("{}.{}", token.split('.').next().unwrap(), BASE64_URL_SAFE_NO_PAD.encode(claims.to_string()));
    let key = std::fs::read(fleet.cluster().kubeconfig().with_file_name("service-accounts.key")).unwrap();
    let (key, random) = (pem::parse(key).unwrap(), SystemRandom::new());
    let key = EcdsaKeyPair::from_pkcs8(&ECDSA_P384_SHA384_FIXED_SIGNING, key.contents(), &random).unwrap();
    format!("{text}.{}", BASE64_URL_SAFE_NO_PAD.encode(key.sign(&random, text.as_bytes()).unwrap()))
}

fn life(token: &str) -> i64 {
    claims(token)["exp"].as_i64().unwrap() - claims(token)["iat"].as_i64().unwrap()
}

/// The hub's first token lasts two hours.
fn until_renewed(outpost: &Outpost) {
    outpost.fleet.until("the token is renewed", || life(&outpost.token()) > 7200);
}

fn invitation(outpost: &Outpost) -> (Value, String) {
    let read = |text: &str| fitout_core::yaml::read("file", text.as_bytes()).next().unwrap().unwrap().value;
    let body = unpack(&read(&std::fs::read_to_string(outpost.path().join("invitation.yaml")).unwrap())["body"]);
    let token = read(body["kubeconfig"].as_str().unwrap())["users"][0]["user"]["token"].as_str().unwrap().to_owned();
    (body, token)
}

#[test]
fn an_agent_gets_nothing_until_it_is_accepted_and_then_only_its_own_clusters_work() {
    let (fleet, _hub) = hub();
    let edge = Outpost::new(&fleet, "edge");
    fleet.declare("web", SPEC, &[&config_map("settings", "", "a: b")]);
    edge.invite("").until_reason("NoAgent");
    edge.order("accept --timeout 1s").exits(1).says("no agent asks to join as edge");
    let fingerprint = edge.install();
    assert_eq!(edge.install(), fingerprint);
    let agent = edge.start_pod();
    assert_eq!(edge.until_reason("NotAccepted")["agent"]["request"], fingerprint);
    fleet.fitout("cluster list -n $ID").ok().says(&fingerprint).says("fitout cluster accept edge");
    edge.order(&format!("accept --fingerprint {}", "0".repeat(32))).exits(2).says(&fingerprint);

    let (mailbox, (_, invited)) = (edge.mailbox(), invitation(&edge));
    for refused in ["get secret join", "get secret orders", "get secrets", "create token agent"] {
        with_token(&fleet, &invited, &format!("-n {} {refused}", mailbox.namespace)).exits(1).says("orbidden");
    }
    assert!(mailbox.list("serviceaccount?labelSelector=fitout.dev/mailbox").is_empty());
    assert!(mailbox.list("secret").len() == 2 && !edge.exists("configmap/settings"));

    edge.order(&format!("accept --fingerprint {fingerprint}")).ok();
    fleet.until_ready("addon/web");
    assert!(edge.exists("configmap/settings") && agent.is_ready());
    until_renewed(&edge);
    let token = edge.token();
    assert_eq!((life(&token), life(&invited)), (30 * 24 * 3600, 3600));
    assert!(fleet.log().iter().all(|line| !line.contains(&token) && !line.contains(&invited)));
    // What `agent install` deployed is what the hub wants, so no pod is replaced.
    assert_eq!(edge.within("fitout-agent").get(super::POD)["metadata"]["generation"], 1);

    let orders = edge.own("orders");
    let other = fleet.fitout("cluster invite other -n $ID").ok().stdout;
    edge.write("other.yaml", &other)
        .fitout("agent install other.yaml")
        .exits(2)
        .says("has the agent of")
        .says("--take-over");
    let theirs = fleet.get("cluster/other")["status"]["agent"]["namespace"].as_str().unwrap().to_owned();
    with_token(&fleet, &token, &format!("-n {} get secret {orders}", mailbox.namespace)).ok();
    for refused in [
        format!("-n {theirs} get secret orders"),
        format!("-n {theirs} get secrets"),
        format!("-n {theirs} patch configmap report -p {{}}"),
        format!("-n {theirs} create token agent"),
        format!("-n {} create configmap more", mailbox.namespace),
        format!("-n {} patch secret {orders} -p {{}}", mailbox.namespace),
        "-n $ID get secrets".to_owned(),
        "-n $ID get installations".to_owned(),
        "get namespaces".to_owned(),
    ] {
        with_token(&fleet, &token, &refused).exits(1).says("orbidden");
    }

    edge.order("revoke").ok();
    with_token(&fleet, &token, &format!("-n {} get secret {orders}", mailbox.namespace)).exits(1);
    assert!(
        mailbox.list("secret").iter().all(|secret| ["join", "welcome"].contains(&crate::support::web::name_of(secret)))
    );
    fleet.until_status(&edge.installation("web"), |status| has_issue(status, "ClusterUnreachable"));
    let home = edge.within("fitout-system");
    fleet.until("it lets go", || {
        agent.has_said("the hub refuses this agent") && !home.exists("secret/fitout-agent-orders")
    });
    with_token(&fleet, &token, "get --raw /api").exits(1).says("logged in");
    edge.fitout("agent install invitation.yaml").exits(2).says("revoked or replaced");
    let kept = uid(&edge, "configmap/settings");
    edge.patch("configmap/settings", json!({"data": {"a": "edited"}}));

    // Another invitation makes it another agent, which the same pod takes up.
    let second = edge.invite("").install();
    assert_ne!(second, fingerprint);
    assert_eq!(edge.until_reason("NotAccepted")["agent"]["request"], second);
    assert_eq!(edge.get("configmap/settings")["data"]["a"], "edited");
    edge.order("accept").ok().says(&second);
    fleet.until("it repairs again", || edge.get("configmap/settings")["data"]["a"] == "b");

    // An agent that is replaced must get nothing of its successor's, even while its token is remembered.
    until_renewed(&edge);
    let (replaced, spare) =
        (edge.token(), with_token(&fleet, &edge.token(), &format!("-n {} create token default", mailbox.namespace)));
    mailbox.patch("secret/join", json!({"metadata": {"finalizers": ["example.com/stay"]}, "immutable": true}));
    let third = edge.invite("").install();
    edge.order(&format!("accept --fingerprint {third}")).ok();
    for refused in [format!("create token {}", edge.own("agent")), format!("get secret {}", edge.own("orders"))] {
        with_token(&fleet, &replaced, &format!("-n {} {refused}", mailbox.namespace)).exits(1);
    }
    let spare = spare.ok().stdout;
    fleet.until("what it made ends", || with_token(&fleet, spare.trim(), "get --raw /api").code == Some(1));

    mailbox.patch("configmap/report", json!({"metadata": {"finalizers": ["example.com/stay"]}}));
    edge.order("remove").ok();
    fleet.until_gone(&format!("namespace/{}", mailbox.namespace));
    assert_eq!(uid(&edge, "configmap/settings"), kept);
}

#[test]
fn an_invitation_that_fails_after_its_first_write_is_no_invalid_input() {
    let (fleet, _hub) = super::hub();
    fleet.document("fitout-agent", "component: agent", "clusters: {selector: {matchLabels: {env: edge}}}");
    fleet.fitout("push . -n $ID").ok();
    fleet.fitout("cluster invite lost -n $ID").exits(1).says("does not select lost");
    assert!(fleet.exists("cluster/lost"));
}

#[test]
fn expired_tokens_and_spoilt_invitations_are_refused() {
    let (fleet, _hub) = hub();
    let edge = Outpost::new(&fleet, "edge");
    edge.order("invite --ttl 1m").exits(2).says("at least 10m");
    let (mut body, token) = invitation(edge.invite(""));
    with_token(&fleet, &expiring(&fleet, &token, 3600), "get --raw /api").ok();
    body["kubeconfig"] = body["kubeconfig"].as_str().unwrap().replace(&token, &expiring(&fleet, &token, -3600)).into();
    body["expiresAt"] = "2020-01-01T00:00:00Z".into();
    edge.write("old.yaml", &json!({"kind": "Invitation", "body": pack(&body)}).to_string());
    edge.fitout("agent install old.yaml")
        .exits(2)
        .says("the invitation expired at 2020")
        .says("fitout cluster invite edge");

    let first = std::fs::read_to_string(edge.path().join("invitation.yaml")).unwrap();
    edge.write("short.yaml", &first.lines().map(|line| format!("{line:.200}\n")).collect::<String>());
    edge.fitout("agent install short.yaml").exits(2).says("short.yaml: the invitation was cut short");
    edge.write("wrong.yaml", "kind: Addon").fitout("agent install wrong.yaml").exits(2).says("not an invitation");
    edge.invite("").write("first.yaml", &first);
    // The API server remembers a token for ten seconds.
    fleet.until("the first is ended", || with_token(&fleet, &token, "get --raw /api").code == Some(1));
    edge.fitout("agent install first.yaml").exits(2).says("revoked or replaced");
    assert!(!edge.exists("namespace/fitout-system"));

    let latest = std::fs::read_to_string(edge.path().join("invitation.yaml")).unwrap();
    edge.write("invitation.yaml", &format!("\u{feff}{}", latest.replace('\n', "\r\n"))).install();
    let agent = edge.start_pod();
    edge.order("accept").ok();
    until_renewed(&edge);
    let mut identity = edge.identity();
    identity["token"][0] = expiring(&fleet, &edge.token(), -3600).into();
    edge.within("fitout-system").patch("secret/fitout-agent", json!({"data": {"body": pack(&identity)}}));
    fleet.until("it is refused", || agent.has_said("the hub refuses this agent"));
    edge.until_reason("Unreachable");
}

#[test]
fn a_cluster_passes_between_a_kubeconfig_and_an_agent_with_nothing_reinstalled() {
    let (fleet, _hub) = hub();
    let edge = Outpost::new(&fleet, "edge");
    let add = format!("add --from-kubeconfig {}", edge.cluster().kubeconfig().display());
    edge.order(&add).ok();
    let declare = |value| fleet.declare("web", SPEC, &[&config_map("settings", "", value)]).until_ready("addon/web");
    declare("a: pushed");
    let first = uid(&edge, "configmap/settings");
    edge.order("invite").exits(2).says("--switch");
    edge.order("revoke").exits(2).says("has no agent");
    edge.invite("--switch").install();
    let agent = edge.start_pod();
    edge.order("accept").ok();
    declare("a: pulled");
    fleet.write("web.yaml", &format!("{:#}", json!({"apiVersion": "fitout.dev/v1alpha1", "kind": "Addon",
        "metadata": {"name": "new"}, "spec": {"source": {"manifests": {"inline": config_map("new", "", "")}}, "clusters": {}}})));
    fleet
        .fitout("plan web.yaml --hub -n $ID --exit-code")
        .exits(3)
        .says("no plan for edge: only its agent can reach it");

    // The agent cannot hear that it is revoked, and must stop all the same.
    let (mailbox, account) = (edge.mailbox(), edge.own("serviceaccount/agent"));
    edge.link.cut();
    edge.order(&add).ok().says("its agent is revoked");
    fleet.until("the agent stops", || agent.has_said("this cluster has no invitation"));
    declare("a: again");
    fleet.until_status(&edge.cluster_object(), |status| status["agent"].is_null());
    assert!(!mailbox.exists(&account));
    assert_eq!(
        (uid(&edge, "configmap/settings"), &edge.get("configmap/settings")["data"]["a"]),
        (first, &json!("again"))
    );

    // The same for a Cluster that is made anew, and so knows of no agent.
    edge.link.mend();
    edge.invite("--switch").install();
    edge.order("accept").ok();
    declare("a: pulled");
    edge.link.cut();
    edge.order("remove").ok();
    edge.order(&add).ok();
    fleet.until("it stops again", || !edge.within("fitout-system").exists("secret/fitout-agent"));
}
