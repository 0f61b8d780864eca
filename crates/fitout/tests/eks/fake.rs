//! EKS and STS on loopback: the routes, who calls, and the faults that a test orders.

use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::Router;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, post};
use fitout_sandbox::Sandbox;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use crate::front::Front;
use crate::support::place::RUNTIME;
use crate::world::{self, ARN, Answer, CLUSTER, Refusal, World};

pub(crate) const OWN_KEY: &str = "MADEUPOWNKEY";
/// Of every key.
pub(crate) const SECRET: &str = "made-up-secret";

#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub operation: &'static str,
    /// The ID of the key that signed it.
    pub key: String,
    /// The body, with the query's parameters.
    pub request: Value,
}

pub(crate) enum Mishap {
    Refuse(u16, &'static str),
    /// The call takes effect, and a gateway times out.
    LoseAnswer,
    /// The call takes effect, and no answer ever comes.
    FallSilent,
    /// Somebody else creates the add-on first.
    Race(Value),
}

#[derive(Default)]
pub(crate) struct Service {
    pub world: World,
    pub calls: Vec<Call>,
    /// Each befalls the next call of its operation.
    pub mishaps: Vec<(&'static str, Mishap)>,
    pub cluster: Value,
}

type Shared = Arc<Mutex<Service>>;
type Pairs = Vec<(String, String)>;

pub(crate) struct Fake {
    pub front: Front,
    url: String,
    service: Shared,
    _server: AbortOnDropHandle<()>,
}

impl Fake {
    pub(crate) fn before(sandbox: &Sandbox) -> Self {
        let front = Front::before(sandbox);
        let authority = json!({"data": front.authority});
        let arn = format!("{ARN}:cluster/{CLUSTER}");
        let cluster = json!({"arn": arn, "version": "1.34", "endpoint": front.url, "certificateAuthority": authority});
        let service = Arc::new(Mutex::new(Service { cluster, ..Service::default() }));
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let routes = Router::new().route("/", post(sts)).route("/{*path}", any(eks)).with_state(service.clone());
        let server = RUNTIME.spawn(async { axum::serve(listener, routes).await.unwrap() });
        Self { front, url, service, _server: AbortOnDropHandle::new(server) }
    }

    /// `command` has a cleared environment and an empty home.
    pub(crate) fn equip(&self, command: &mut Command) {
        command.env("AWS_ENDPOINT_URL", &self.url).env("AWS_EC2_METADATA_DISABLED", "true");
        command.env("AWS_ACCESS_KEY_ID", OWN_KEY).env("AWS_SECRET_ACCESS_KEY", SECRET);
    }

    pub(crate) fn service(&self) -> MutexGuard<'_, Service> {
        self.service.lock().unwrap()
    }

    /// The add-on, or null.
    pub(crate) fn addon(&self, name: &str) -> Value {
        self.service().world.addons.get(name).cloned().unwrap_or_default()
    }

    pub(crate) fn edit(&self, name: &str, field: &str, value: impl Into<Value>) {
        self.service().world.addons.get_mut(name).unwrap()[field] = value.into();
    }

    pub(crate) fn order(&self, operation: &'static str, mishaps: impl IntoIterator<Item = Mishap>) {
        self.service().mishaps.extend(mishaps.into_iter().map(|mishap| (operation, mishap)));
    }

    pub(crate) fn requests(&self, operation: &str) -> Vec<Value> {
        self.service().calls.iter().filter(|it| it.operation == operation).map(|it| it.request.clone()).collect()
    }

    /// The operations that could change something, of those called during `action`.
    pub(crate) fn mutations_during<T>(&self, action: impl FnOnce() -> T) -> Vec<&'static str> {
        let before = self.service().calls.len();
        action();
        let mutates = |operation: &&str| !operation.starts_with("Describe") && *operation != "AssumeRole";
        self.service().calls[before..].iter().map(|call| call.operation).filter(mutates).collect()
    }
}

impl Service {
    fn receive(&mut self, operation: &'static str, headers: &HeaderMap, request: &Value) -> Option<Mishap> {
        let authorization = headers["authorization"].to_str().unwrap();
        let key = authorization.split_once("Credential=").unwrap().1.split('/').next().unwrap().to_owned();
        self.calls.push(Call { operation, key, request: request.clone() });
        let at = self.mishaps.iter().position(|(it, _)| *it == operation)?;
        Some(self.mishaps.remove(at).1)
    }

    fn answer(&mut self, operation: &str, path: &[&str], request: &Value, query: &Pairs) -> Answer {
        let (world, text) = (&mut self.world, |field: &str| request[field].as_str());
        if path[0] == "clusters" && path[1] != CLUSTER {
            return Err((404, "ResourceNotFoundException", format!("No cluster found for name: {}.", path[1])));
        }
        let removed: Vec<_> = query.iter().filter(|(key, _)| key == "tagKeys").map(|(_, it)| it.as_str()).collect();
        match operation {
            "DescribeCluster" => Ok(json!({"cluster": self.cluster})),
            "CreateAddon" => world.once(request, |world| world.create(request)),
            "UpdateAddon" => world.once(request, |world| world.update(path[3], request)),
            "DescribeAddon" => world.describe(path[3]),
            "DeleteAddon" => world.delete(path[3]),
            "DescribeUpdate" => world.describe_update(text("addonName").unwrap(), path[3]),
            "DescribePodIdentityAssociation" => world.describe_association(path[3]),
            "DescribeAddonConfiguration" => Ok(json!({"configurationSchema": world::schema().to_string()})),
            "DescribeAddonVersions" => {
                let page = text("nextToken").map_or(0, |token| token.parse().unwrap());
                Ok(world::versions(text("addonName"), text("kubernetesVersion").unwrap(), page))
            }
            _ => world.retag(&path[1..].join("/"), &request["tags"], &removed),
        }
    }
}

async fn eks(
    State(service): State<Shared>,
    Path(path): Path<String>,
    Query(query): Query<Pairs>,
    method: Method,
    headers: HeaderMap,
    body: String,
) -> Response {
    let path: Vec<_> = path.split('/').collect();
    let operation = match (method.as_str(), &path[..]) {
        ("GET", ["clusters", _]) => "DescribeCluster",
        ("POST", ["clusters", _, "addons"]) => "CreateAddon",
        ("GET", ["clusters", _, "addons", _]) => "DescribeAddon",
        ("DELETE", ["clusters", _, "addons", _]) => "DeleteAddon",
        ("POST", ["clusters", _, "addons", _, "update"]) => "UpdateAddon",
        ("GET", ["clusters", _, "updates", _]) => "DescribeUpdate",
        ("GET", ["clusters", _, "pod-identity-associations", _]) => "DescribePodIdentityAssociation",
        ("GET", ["addons", "supported-versions"]) => "DescribeAddonVersions",
        ("GET", ["addons", "configuration-schemas"]) => "DescribeAddonConfiguration",
        ("POST", ["tags", ..]) => "TagResource",
        ("DELETE", ["tags", ..]) => "UntagResource",
        _ => return refusal((400, "UnknownOperationException", path.join("/"))),
    };
    let mut request: Value = serde_json::from_str(&body).unwrap_or_default();
    query.iter().for_each(|(key, value)| request[key] = value.as_str().into());
    let mishap = service.lock().unwrap().receive(operation, &headers, &request);
    match &mishap {
        Some(Mishap::Refuse(status, code)) => return refusal((*status, *code, format!("not now: {operation}"))),
        Some(Mishap::Race(other)) => {
            service.lock().unwrap().world.install(request["addonName"].as_str().unwrap(), other.clone())
        }
        _ => {}
    }
    let answer = service.lock().unwrap().answer(operation, &path, &request, &query);
    match answer {
        _ if matches!(mishap, Some(Mishap::FallSilent)) => std::future::pending().await,
        _ if matches!(mishap, Some(Mishap::LoseAnswer)) => StatusCode::GATEWAY_TIMEOUT.into_response(),
        Ok(answer) => axum::Json(answer).into_response(),
        Err(error) => refusal(error),
    }
}

fn refusal((status, code, message): Refusal) -> Response {
    let body = axum::Json(json!({"message": message}));
    (StatusCode::from_u16(status).unwrap(), [("x-amzn-errortype", code)], body).into_response()
}

/// `AssumeRole`. The role `…/NAME` has the key `ROLE-NAME`.
async fn sts(State(service): State<Shared>, headers: HeaderMap, form: String) -> Response {
    let Query(form) = Query::<Pairs>::try_from_uri(&format!("/?{form}").parse::<Uri>().unwrap()).unwrap();
    let request = Value::from_iter(form);
    assert_eq!(request["Action"], "AssumeRole");
    if let Some(Mishap::Refuse(status, code)) = service.lock().unwrap().receive("AssumeRole", &headers, &request) {
        let error =
            format!("<ErrorResponse><Error><Code>{code}</Code><Message>not trusted</Message></Error></ErrorResponse>");
        return (StatusCode::from_u16(status).unwrap(), error).into_response();
    }
    let role = request["RoleArn"].as_str().unwrap().rsplit('/').next().unwrap();
    let expiry = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(1);
    format!(
        "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>ROLE-{role}</AccessKeyId>\
         <SecretAccessKey>{SECRET}</SecretAccessKey><SessionToken>made/up+session</SessionToken>\
         <Expiration>{expiry:.0}</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>"
    )
    .into_response()
}
