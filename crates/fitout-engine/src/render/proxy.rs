//! A read-only stand-in for the API server, private to one run of Helm. It tells Helm of the APIs that
//! the cluster will serve, answers `lookup` from the live cluster, and notes what was asked.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use fitout_core::addon::AddonName;
use fitout_core::apis::{Apis, Resource, Scope};
use http::header::CONTENT_TYPE;
use http::{StatusCode, Uri};
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::lookups::{self, Lookups};
use crate::cluster::Kubernetes;
use crate::cluster::{AGGREGATED, Cluster, ClusterError};
use crate::event::Events;

pub(super) struct Proxy {
    folder: tempfile::TempDir,
    shared: Arc<Shared>,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

struct Shared {
    /// Without one, nothing that is looked up exists.
    cluster: Option<Cluster>,
    events: Events,
    addon: AddonName,
    kubernetes: Kubernetes,
    /// Resources by group, then version.
    groups: BTreeMap<String, BTreeMap<String, Vec<Resource>>>,
    lookups: Mutex<Result<Lookups, ClusterError>>,
}

impl Proxy {
    pub(super) async fn start(
        cluster: Option<&Cluster>,
        addon: &AddonName,
        kubernetes: &Kubernetes,
        apis: &Apis,
        events: &Events,
    ) -> std::io::Result<Self> {
        let shared = Arc::new(Shared {
            cluster: cluster.cloned(),
            events: events.clone(),
            addon: addon.clone(),
            kubernetes: kubernetes.clone(),
            groups: by_group(apis),
            lookups: Mutex::new(Ok(Lookups::new())),
        });
        // Other users of this machine can reach the port, but cannot guess the path.
        let secret = format!("/{:032x}", rand::random::<u128>());
        let routes = Router::new().route("/{*path}", axum::routing::get(answer)).with_state(shared.clone());
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "fitout", "cluster": {"server": format!("http://{}{secret}", listener.local_addr()?)}}],
            "contexts": [{"name": "fitout", "context": {"cluster": "fitout"}}],
            "current-context": "fitout",
        });
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("fitout-helm-").permissions(private).tempdir()?;
        let server = axum::serve(listener, Router::new().nest(&secret, routes)).into_future();
        let proxy = Self { folder, shared, _server: AbortOnDropHandle::new(tokio::spawn(server)) };
        fs_err::write(proxy.kubeconfig(), kubeconfig.to_string())?;
        Ok(proxy)
    }

    pub(super) fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub(super) fn kubeconfig(&self) -> PathBuf {
        self.folder().join("kubeconfig")
    }

    /// What was looked up, or why the cluster could not say.
    pub(super) fn finish(self) -> Result<Lookups, ClusterError> {
        self.shared.lookups.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

fn by_group(apis: &Apis) -> BTreeMap<String, BTreeMap<String, Vec<Resource>>> {
    let mut groups: BTreeMap<String, BTreeMap<String, Vec<Resource>>> = BTreeMap::new();
    let known = apis.resources().map(|resource| (&resource.api_version, Some(resource.clone())));
    for (api_version, resource) in known.chain(apis.unavailable().iter().map(|api_version| (api_version, None))) {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        groups.entry(group.to_owned()).or_default().entry(version.to_owned()).or_default().extend(resource);
    }
    groups
}

async fn answer(State(shared): State<Arc<Shared>>, uri: Uri) -> Response {
    match uri.path().trim_matches('/').split('/').collect::<Vec<_>>()[..] {
        ["version"] => {
            let Kubernetes { reported, version } = &shared.kubernetes;
            let (major, minor) = (version.major().to_string(), version.minor().to_string());
            Json(json!({"gitVersion": reported, "major": major, "minor": minor})).into_response()
        }
        [root @ ("api" | "apis")] => {
            ([(CONTENT_TYPE, AGGREGATED)], shared.discovery(root == "api").to_string()).into_response()
        }
        ["api", version] => shared.resource_list("", version),
        ["apis", group, version] => shared.resource_list(group, version),
        ["api" | "apis", ..] => shared.look_up(uri.path()).await,
        _ => refusal(StatusCode::NOT_FOUND, "NotFound", "not found"),
    }
}

const VERBS: [&str; 2] = ["get", "list"];

impl Shared {
    fn discovery(&self, core: bool) -> Value {
        let describe = |group: &str, version: &str, resource: &Resource| {
            json!({
                "resource": resource.plural,
                "responseKind": {"group": group, "version": version, "kind": resource.kind.kind},
                "scope": if resource.scope == Scope::Cluster { "Cluster" } else { "Namespaced" },
                "singularResource": resource.kind.kind.to_lowercase(),
                "verbs": VERBS,
            })
        };
        let groups = self.groups.iter().filter(|(group, _)| group.is_empty() == core).map(|(group, versions)| {
            let versions = versions.iter().map(|(version, resources)| {
                let resources: Vec<_> = resources.iter().map(|resource| describe(group, version, resource)).collect();
                json!({"version": version, "freshness": "Current", "resources": resources})
            });
            json!({"metadata": {"name": group}, "versions": versions.collect::<Vec<_>>()})
        });
        json!({"apiVersion": "apidiscovery.k8s.io/v2", "kind": "APIGroupDiscoveryList", "items": groups.collect::<Vec<_>>()})
    }

    fn resource_list(&self, group: &str, version: &str) -> Response {
        let Some(resources) = self.groups.get(group).and_then(|versions| versions.get(version)) else {
            return refusal(StatusCode::NOT_FOUND, "NotFound", "the server could not find the requested resource");
        };
        let describe = |resource: &Resource| {
            let namespaced = resource.scope == Scope::Namespaced;
            json!({"name": resource.plural, "kind": resource.kind.kind, "namespaced": namespaced, "verbs": VERBS})
        };
        let resources: Vec<_> = resources.iter().map(describe).collect();
        let group_version = format!("{group}/{version}");
        let group_version = group_version.trim_start_matches('/');
        Json(json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": group_version, "resources": resources}))
            .into_response()
    }

    async fn look_up(&self, path: &str) -> Response {
        let Some(cluster) = &self.cluster else { return refusal(StatusCode::NOT_FOUND, "NotFound", "not found") };
        let result = cluster.get(path.to_owned()).await;
        let mut lookups = self.lookups.lock().unwrap_or_else(PoisonError::into_inner);
        let answer = match result {
            Ok(answer) => answer,
            Err(error) => {
                let response = refusal(StatusCode::FORBIDDEN, "Forbidden", &error.to_string());
                *lookups = Err(error);
                return response;
            }
        };
        if let Some(found) = answer.as_ref().filter(|it| it["kind"] == "Secret" || it["kind"] == "SecretList") {
            let secrets = found["items"].as_array().map_or(std::slice::from_ref(found), Vec::as_slice);
            self.events.conceal(|redactor| secrets.iter().for_each(|secret| redactor.learn_from_secret(secret)));
        }
        let response = match &answer {
            Some(object) => Json(object).into_response(),
            None => refusal(StatusCode::NOT_FOUND, "NotFound", "not found"),
        };
        if let Ok(lookups) = &mut *lookups {
            lookups.insert(path.to_owned(), answer.and_then(|answer| lookups::digest(answer, &self.addon)));
        }
        response
    }
}

fn refusal(code: StatusCode, reason: &str, message: &str) -> Response {
    let status = json!({
        "apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code.as_u16(), "reason": reason, "message": message,
    });
    (code, Json(status)).into_response()
}
