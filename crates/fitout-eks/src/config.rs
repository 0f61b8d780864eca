//! The SDK's configuration: its HTTP client, the region, and who calls.

use std::sync::Arc;
use std::time::Duration;

use aws_config::retry::RetryConfig;
use aws_config::sts::AssumeRoleProvider;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_sdk_eks::config::{RuntimeComponents, SharedHttpClient};
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::Provider;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::{Builder, Connector};
use fitout_core::eks::is_region;
use fitout_core::eks::{EksError, Fault, Location};
use fitout_engine::{Aws, Eks, Identity, Key};
use tokio::sync::OnceCell;

use crate::api::Api;

const ATTEMPTS: u32 = 5;
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(20);
const LONGEST_SESSION_NAME: usize = 64;

/// It reads no file and no variable until the first call, so a user without EKS pays nothing for it.
#[derive(Clone, Debug, Default)]
pub struct Sdk {
    http: Arc<OnceCell<SharedHttpClient>>,
}

impl Aws for Sdk {
    fn eks(&self, location: Location, identity: Identity) -> Arc<dyn Eks> {
        Arc::new(Api::new(self.clone(), location, identity))
    }
}

impl Sdk {
    pub(crate) async fn configure(&self, location: &Location, identity: &Identity) -> Result<SdkConfig, EksError> {
        let http = self.http.get_or_init(|| async { http_client() }).await.clone();
        let timeouts = TimeoutConfig::builder().operation_attempt_timeout(ATTEMPT_TIMEOUT).build();
        let region = match &location.region {
            Some(region) => Some(Region::new(region.clone())),
            None => configured_region(&http).await,
        };
        let region = region.filter(|region| is_region(region.as_ref())).ok_or_else(|| {
            let message = format!("the region of {} is not known: name it, or set AWS_REGION", location.cluster);
            EksError::new(Fault::Misplaced, message)
        })?;
        let mut loader = aws_config::defaults(BehaviorVersion::latest())
            .http_client(http)
            .region(region)
            .retry_config(RetryConfig::standard().with_max_attempts(ATTEMPTS))
            .timeout_config(timeouts);
        if let Some(Key { id, secret, token }) = &identity.key {
            loader = loader.credentials_provider(Credentials::new(id, secret, token.clone(), None, "Secret"));
        }
        let config = loader.load().await;
        let Some(role) = &location.role else { return Ok(config) };
        let session: String = identity.session.chars().take(LONGEST_SESSION_NAME).collect();
        let assumed =
            AssumeRoleProvider::builder(role.to_string()).session_name(session).configure(&config).build().await;
        Ok(config.into_builder().credentials_provider(SharedCredentialsProvider::new(assumed)).build())
    }
}

/// From the environment, the profile or the instance.
async fn configured_region(http: &SharedHttpClient) -> Option<Region> {
    let config =
        aws_config::defaults(BehaviorVersion::latest()).http_client(http.clone()).no_credentials().load().await;
    config.region().cloned()
}

/// The SDK's default one, but on ring.
fn http_client() -> SharedHttpClient {
    Builder::new().build_with_connector_fn(|settings, components| {
        let mut connector = Connector::builder().tls_provider(Provider::Rustls(CryptoMode::Ring));
        connector.set_connector_settings(settings.cloned());
        connector.set_sleep_impl(components.and_then(RuntimeComponents::sleep_impl));
        connector.proxy_config(ProxyConfig::from_env()).build()
    })
}
