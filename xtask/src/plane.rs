//! A fresh control plane, and a bare client for it.

use anyhow::Result;
use fitout_sandbox::{AuditEvent, Options, Sandbox, Silent, Toolbox};
use futures::{StreamExt, TryStreamExt, stream};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Certificate, Client, Method};
use serde_json::Value;
use tokio::runtime::Runtime;

/// Tells the benchmark's own requests from Fitout's in an audit log.
pub(crate) const AGENT: &str = "xtask";
/// As many as Fitout has under way.
const AT_ONCE: usize = 24;

pub(crate) struct Plane {
    pub sandbox: Sandbox,
    pub client: Client,
    pub runtime: Runtime,
}

impl Plane {
    pub(crate) fn start(toolbox: &Toolbox, options: Options) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let sandbox = runtime.block_on(Sandbox::start(toolbox, Options { audit: true, ..options }, &Silent))?;
        let authority = Certificate::from_pem(sandbox.ca_pem().as_bytes())?;
        let client = Client::builder()
            .no_proxy()
            .pool_idle_timeout(std::time::Duration::from_millis(500))
            .user_agent(AGENT)
            .tls_certs_only([authority])
            .build()?;
        Ok(Self { sandbox, client, runtime })
    }

    /// A body is a merge patch. An object that is not there reads as null.
    pub(crate) fn request(&self, method: Method, path: &str, body: Option<Value>) -> Result<Value> {
        let mut request = self.client.request(method.clone(), format!("{}{path}", self.sandbox.server_url()));
        if let Some(body) = body {
            request = request.header(CONTENT_TYPE, "application/merge-patch+json").body(body.to_string());
        }
        self.runtime.block_on(async {
            let answer = request.bearer_auth(self.sandbox.admin_token()).send().await?;
            let is_absent = method == Method::GET && answer.status() == 404;
            Ok(if is_absent { Value::Null } else { answer.error_for_status()?.json().await? })
        })
    }

    pub(crate) fn get(&self, path: &str) -> Result<Value> {
        self.request(Method::GET, path, None)
    }

    /// Applies each object on the server, at its path.
    pub(crate) fn apply_all(&self, objects: impl IntoIterator<Item = (String, Value)>) -> Result<()> {
        let send = async |(path, object): (String, Value)| {
            let request =
                self.client.patch(format!("{}{path}?fieldManager={AGENT}&force=true", self.sandbox.server_url()));
            let request = request.header(CONTENT_TYPE, "application/apply-patch+yaml").body(object.to_string());
            request.bearer_auth(self.sandbox.admin_token()).send().await?.error_for_status()?.bytes().await.map(drop)
        };
        Ok(self.runtime.block_on(stream::iter(objects).map(send).buffer_unordered(AT_ONCE).try_collect::<()>())?)
    }

    /// Kills the API server, and starts another on the same data.
    pub(crate) fn restart(&self) -> Result<()> {
        Ok(self.runtime.block_on(self.sandbox.restart_api_server())?)
    }

    pub(crate) fn writes(&self) -> Result<Vec<AuditEvent>> {
        Ok(self.sandbox.audit_events()?.into_iter().filter(|event| event.is_write).collect())
    }
}
