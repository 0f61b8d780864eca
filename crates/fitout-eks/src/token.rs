//! The bearer token of an EKS cluster: a presigned `sts:GetCallerIdentity`, which the cluster sends on to AWS.

use std::time::{Duration, SystemTime};

use aws_config::SdkConfig;
use aws_credential_types::provider::ProvideCredentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use fitout_core::eks::{EksError, Fault};
use jiff::Timestamp;

use crate::error::of_credentials;

const CLUSTER_HEADER: &str = "x-k8s-aws-id";
/// The cluster takes a token for 15 minutes, whatever its URL says.
const LIFETIME: Duration = Duration::from_mins(14);
const STATED_LIFETIME: Duration = Duration::from_secs(60);

pub(crate) async fn mint(config: &SdkConfig, cluster: &str) -> Result<(String, Timestamp), EksError> {
    let (Some(provider), Some(region)) = (config.credentials_provider(), config.region()) else {
        return Err(unsigned("there are no credentials"));
    };
    let credentials = provider.provide_credentials().await.map_err(|error| of_credentials(&error))?;
    let (now, region): (_, &str) = (SystemTime::now(), region.as_ref());
    let expiry = credentials.expiry().map_or(now + LIFETIME, |expiry| expiry.min(now + LIFETIME));

    let mut settings = SigningSettings::default();
    settings.signature_location = SignatureLocation::QueryParams;
    settings.expires_in = Some(STATED_LIFETIME);
    let identity = credentials.into();
    let parameters = SigningParams::builder().identity(&identity).region(region).name("sts").time(now);
    let parameters = parameters.settings(settings).build().map_err(unsigned)?.into();
    let url = format!("https://sts.{region}.{}/?Action=GetCallerIdentity&Version=2011-06-15", domain(region));
    let request =
        SignableRequest::new("GET", url.as_str(), [(CLUSTER_HEADER, cluster)].into_iter(), SignableBody::empty());
    let (signature, _) = sign(request.map_err(unsigned)?, &parameters).map_err(unsigned)?.into_parts();
    let mut request = http::Request::get(&url).body(()).map_err(unsigned)?;
    signature.apply_to_request_http1x(&mut request);
    let token = format!("k8s-aws-v1.{}", URL_SAFE_NO_PAD.encode(request.uri().to_string()));
    Ok((token, Timestamp::try_from(expiry).map_err(unsigned)?))
}

fn domain(region: &str) -> &'static str {
    match region.rsplitn(3, '-').last() {
        Some("cn") => "amazonaws.com.cn",
        Some("eusc-de") => "amazonaws.eu",
        Some("us-iso") => "c2s.ic.gov",
        Some("us-isob") => "sc2s.sgov.gov",
        Some("us-isof") => "csp.hci.ic.gov",
        Some("eu-isoe") => "cloud.adc-e.uk",
        _ => "amazonaws.com",
    }
}

fn unsigned(cause: impl std::fmt::Display) -> EksError {
    EksError::new(Fault::NoCredentials, format!("a token for the cluster cannot be signed: {cause}"))
}

#[test]
fn each_partition_has_its_own_domain() {
    let domains = ["eu-west-1", "us-gov-east-1", "cn-north-1", "eusc-de-east-1", "us-isob-east-1"].map(domain);
    assert_eq!(domains, ["amazonaws.com", "amazonaws.com", "amazonaws.com.cn", "amazonaws.eu", "sc2s.sgov.gov"]);
}
