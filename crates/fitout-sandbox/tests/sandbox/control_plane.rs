use std::{net::TcpListener, num::NonZeroU16, os::unix::fs::PermissionsExt, path::Path};

use fitout_sandbox::{ADMIN_USER, Error, Options, Sandbox, Silent, Tool, Toolbox};
use serde_json::{Value, json};

use crate::support::{Cluster, SHARED, processes_in, start, write_script};

const CONFIG_MAPS: &str = "/api/v1/namespaces/default/configmaps";
const ANNOUNCEMENT: &str = "/api/v1/namespaces/kube-public/configmaps/fitout-sandbox";

/// Registers a webhook that cannot answer, for ConfigMaps labelled `guarded`, and returns such a ConfigMap.
async fn guard_config_maps(cluster: &Cluster, silent_server: &TcpListener) -> Value {
    let configuration = json!({
        "metadata": {"name": "guard"},
        "webhooks": [{
            "name": "guard.example.com",
            "clientConfig": {"url": format!("https://{}", silent_server.local_addr().unwrap())},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}],
            "objectSelector": {"matchLabels": {"guarded": "yes"}},
            "sideEffects": "None", "admissionReviewVersions": ["v1"], "timeoutSeconds": 1,
        }],
    });
    cluster.create("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", configuration).await;
    json!({"metadata": {"generateName": "guarded-", "labels": {"guarded": "yes"}}})
}

#[tokio::test]
async fn by_default_it_announces_itself_and_calls_no_webhook() {
    let cluster = Cluster::shared().await;
    assert_eq!(cluster.get(ANNOUNCEMENT).await["data"]["webhooks"], "false");
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let guarded = guard_config_maps(&cluster, &server).await;
    // This gives the API server time to learn of the webhook.
    cluster.deploy("default", "unguarded").await;
    assert!(cluster.send("POST", CONFIG_MAPS, guarded).await.is_ok());
}

#[tokio::test]
async fn the_address_and_certificate_work_but_only_with_the_token() {
    let certificate = reqwest::Certificate::from_pem(SHARED.ca_pem().as_bytes()).unwrap();
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([certificate]).build().unwrap();
    let request = || client.get(format!("{}/api/v1/secrets", SHARED.server_url()));
    assert_eq!(request().bearer_auth(SHARED.admin_token()).send().await.unwrap().status(), 200);
    assert_eq!(request().send().await.unwrap().status(), 403);
}

#[test]
fn the_api_server_on_loopback_is_all_that_other_users_can_reach() {
    let state = SHARED.kubeconfig().parent().unwrap();
    assert_eq!(state.metadata().unwrap().permissions().mode() & 0o777, 0o700);

    let descriptors: Vec<_> = processes_in(state)
        .iter()
        .flat_map(|process| std::fs::read_dir(process.join("fd")).unwrap().flatten())
        .filter_map(|descriptor| std::fs::read_link(descriptor.path()).ok())
        .collect();
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(|table| std::fs::read_to_string(table).unwrap_or_default());
    let mut listening: Vec<_> = tables
        .iter()
        .flat_map(|table| table.lines())
        .map(|row| row.split_whitespace().collect::<Vec<_>>())
        .filter(|row| row[3] == "0A" && descriptors.contains(&format!("socket:[{}]", row[9]).into()))
        .map(|row| row[1])
        .collect();
    listening.dedup();
    let port: u16 = SHARED.server_url().rsplit(':').next().unwrap().parse().unwrap();
    assert_eq!(listening, [format!("0100007F:{port:04X}")]);
}

#[tokio::test]
async fn the_audit_log_has_the_admins_requests_and_none_of_the_machinery() {
    let cluster = Cluster::shared().await;
    cluster.deploy("default", "noisy").await;
    let path = cluster.create(CONFIG_MAPS, json!({"metadata": {"name": "audited"}})).await;
    cluster.send("PATCH", &format!("{path}?dryRun=All"), json!({"data": {"a": "b"}})).await.unwrap();
    cluster.send("DELETE", &path, json!({"dryRun": ["All"]})).await.unwrap();
    cluster.delete(&path, "Background").await;
    cluster.get(&path).await;

    let events = SHARED.audit_events().unwrap();
    assert!(events.iter().all(|event| [ADMIN_USER, "system:anonymous"].contains(&event.user.as_str())));
    let seen: Vec<_> = events
        .iter()
        .filter(|event| event.uri.starts_with(&path) && event.user_agent == "sandbox-tests")
        .map(|event| (event.verb.as_str(), event.is_write, event.is_dry_run, event.code))
        .collect();
    let expected = [
        ("patch", true, true, 200),
        ("delete", true, true, 200),
        ("delete", true, false, 200),
        ("get", false, false, 404),
    ];
    assert_eq!(seen, expected);
}

#[tokio::test]
async fn a_sandbox_with_other_options_survives_a_restart_and_goes_when_dropped() {
    let sandbox =
        start(Options { webhooks: true, announce: false, nodes: NonZeroU16::MIN, ..Options::default() }).await;
    let cluster = Cluster::at(sandbox.kubeconfig()).await;
    assert!(cluster.get(ANNOUNCEMENT).await.is_null());
    assert_eq!(cluster.get("/api/v1/nodes").await["items"].as_array().unwrap().len(), 1);
    assert!(matches!(sandbox.audit_events(), Err(Error::AuditOff)));
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let guarded = guard_config_maps(&cluster, &server).await;
    let before = cluster.deploy("default", "before").await;

    let state = sandbox.kubeconfig().parent().unwrap().to_owned();
    let processes = processes_in(&state);
    sandbox.restart_api_server().await.unwrap();
    assert_ne!(processes_in(&state), processes);
    let cluster = Cluster::at(sandbox.kubeconfig()).await;
    assert_eq!(cluster.get(&before).await["status"]["availableReplicas"], 2);
    cluster.deploy("default", "after").await;
    let processes = processes_in(&state);
    sandbox.restart_controllers().await.unwrap();
    cluster.deploy("default", "later").await;
    assert_ne!(processes_in(&state), processes);
    let refusal = cluster.send("POST", CONFIG_MAPS, guarded).await.unwrap_err();
    assert!(refusal.to_string().contains("guard.example.com"), "{refusal}");

    drop(sandbox);
    assert_eq!(processes_in(&state), [] as [&Path; 0]);
    assert!(!state.exists());
}

#[tokio::test]
async fn a_lost_port_is_retried_and_any_other_failure_is_reported_with_its_log() {
    let programs = tempfile::tempdir().unwrap();
    let script = r#"
        [ -e tried ] || { touch tried; echo "bind: address already in use"; exit 1; }
        echo "$PWD"; echo "unknown flag"; exit 7"#;
    write_script(&programs.path().join(Tool::KubeApiserver.program()), script);
    let toolbox = Toolbox::from_env().unwrap().with_search_path([programs.path().to_owned()]);

    let error = Sandbox::start(&toolbox, Options::default(), &Silent).await.unwrap_err();
    let Error::Exited { program: "kube-apiserver", status, log } = error else { panic!("{error:?}") };
    assert_eq!(status.code(), Some(7));
    let (state, complaint) = log.split_once('\n').unwrap();
    assert_eq!(complaint, "unknown flag");
    assert_eq!(processes_in(Path::new(state)), [] as [&Path; 0]);
    assert!(!Path::new(state).exists());
}
