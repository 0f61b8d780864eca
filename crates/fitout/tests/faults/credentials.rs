//! Credential plugins whose tokens and certificates expire or are refused.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::proxy::{Fault, Proxy};
use crate::scenario::{AT_THE_GATE, Stage, gated, open_gate};
use crate::support::tls;
use crate::support::{Scene, eventually};

const LIFETIME: Duration = Duration::from_secs(2);
/// How much longer the proxy takes a credential, so that a busy machine does not fail the test.
const GRACE: Duration = Duration::from_secs(7);

fn plugin(script: &str) -> Value {
    let version = "client.authentication.k8s.io/v1";
    json!({"exec": {"apiVersion": version, "interactiveMode": "Never", "command": "sh", "args": ["-c", script]}})
}

/// Counts its runs, and prints what the test has issued.
fn counting_plugin() -> Value {
    plugin("echo >> .runs; cat .credential")
}

fn runs(scene: &Scene) -> usize {
    std::fs::read_to_string(scene.path().join(".runs")).unwrap().lines().count()
}

/// A credential as the proxy sees it, and as a plugin prints it.
type Credential = (Vec<u8>, Value);

fn token() -> Credential {
    let token = format!("secret-{:x}", rand::random::<u64>());
    (token.clone().into(), json!({"token": token}))
}

fn certificate() -> Credential {
    let (certificate, key) = tls::issue();
    let status = json!({"clientCertificateData": certificate.pem(), "clientKeyData": key.serialize_pem()});
    (certificate.der().to_vec(), status)
}

fn issue(scene: &Scene, mut status: Value, lifetime: Duration) {
    status["expirationTimestamp"] = json!(Timestamp::now() + lifetime);
    let printed = json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status});
    scene.write(".next", &printed.to_string());
    std::fs::rename(scene.path().join(".next"), scene.path().join(".credential")).unwrap();
}

fn a_long_wait_outlasts(new: fn() -> Credential) {
    let scene = Scene::new();
    gated(&scene);
    let issued = Arc::new(Mutex::new(HashMap::<Vec<u8>, Instant>::new()));
    let known = issued.clone();
    let proxy = Proxy::start(&scene, move |request| match known.lock().unwrap().get(&request.credential) {
        Some(at) if at.elapsed() < LIFETIME + GRACE => Fault::None,
        _ => Fault::Refuse(401),
    });
    proxy.log_in_as(&counting_plugin());
    let rotate = || {
        let (seen, status) = new();
        issued.lock().unwrap().insert(seen, Instant::now());
        issue(&scene, status, LIFETIME);
    };
    rotate();
    let mut run = proxy.spawn("apply .");
    eventually("ten seconds of requests", || {
        rotate();
        let span = proxy.log().first().map(|(request, _)| request.at.elapsed());
        span > Some(Duration::from_secs(10)) && proxy.count(|it, _| it.is_watch()) > 0 || !run.is_running()
    });
    run.until(AT_THE_GATE);
    open_gate(&scene);
    eventually("the run ends", || {
        rotate();
        !run.is_running()
    });
    run.finish().ok();
    assert_eq!(proxy.faults(), 0, "an expired credential was sent");
}

#[test]
fn tokens_are_renewed_before_they_expire() {
    a_long_wait_outlasts(token);
}

#[test]
fn certificates_are_renewed_before_they_expire() {
    a_long_wait_outlasts(certificate);
}

#[test]
fn the_plugin_runs_once_even_for_a_token_in_its_last_minute() {
    let scene = Scene::new();
    let proxy = Proxy::start(&scene, |_| Fault::None);
    proxy.log_in_as(&counting_plugin());
    issue(&scene, token().1, Duration::from_secs(59));
    proxy.fitout("status").ok();
    assert_eq!(runs(&scene), 1);
}

#[test]
fn a_refused_credential_is_replaced() {
    for new in [token, certificate] {
        let scene = Scene::new();
        let ((revoked, first), (_, second)) = (new(), new());
        issue(&scene, second, Duration::from_secs(3600));
        scene.write(".first", &json!({"status": first}).to_string());
        let proxy = Proxy::start(&scene, move |request| {
            if request.is_write() && request.credential == revoked { Fault::Refuse(401) } else { Fault::None }
        });
        proxy.log_in_as(&plugin("if [ -e .runs ]; then cat .credential; else cat .first; fi; echo >> .runs"));
        proxy.fitout(Stage::First.prepare(&scene)).ok();
        assert_eq!((proxy.faults(), runs(&scene)), (1, 2));
    }
}

#[test]
fn a_second_refusal_in_a_row_is_an_authentication_failure() {
    let scene = Scene::new();
    let proxy = Proxy::start(&scene, |_| Fault::Refuse(401));
    proxy.log_in_as(&counting_plugin());
    issue(&scene, token().1, Duration::from_secs(3600));
    proxy.fitout("status").exits(1).says("authentication failed").says("log in").omits("secret-");
    assert_eq!((proxy.faults(), runs(&scene)), (2, 2));
}

#[test]
fn a_login_that_is_refused_during_a_wait_ends_it() {
    let scene = Scene::new();
    gated(&scene);
    let proxy = Proxy::start(&scene, |request| if request.is_watch() { Fault::Refuse(401) } else { Fault::None });
    proxy.fitout("apply .").exits(1).says("authentication failed").omits("timed out");
}

#[test]
fn a_broken_plugin_is_explained_and_its_output_is_not_shown() {
    let scene = Scene::new();
    let proxy = Proxy::start(&scene, |_| Fault::None);
    let mut missing = plugin("");
    missing["exec"]["command"] = "./no-such-plugin".into();
    missing["exec"]["installHint"] = "ask the platform team".into();
    for (user, reason) in [
        (plugin("echo secret-1; echo the login is over >&2; exit 3"), "the login is over"),
        (plugin("echo secret-1"), "printed no ExecCredential"),
        (plugin(r#"echo '{"status": {}}'"#), "neither a token nor a certificate"),
        (missing, "ask the platform team"),
    ] {
        proxy.log_in_as(&user);
        proxy.fitout("status").exits(1).says("authentication failed").says(reason).omits("secret-");
    }
    assert!(proxy.log().is_empty());
}
