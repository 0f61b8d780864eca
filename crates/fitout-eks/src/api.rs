//! The calls, one for each thing that the engine asks.

use std::fmt;

use aws_config::SdkConfig;
use aws_sdk_eks::Client;
use aws_sdk_eks::types::{AddonNamespaceConfigRequest, ErrorDetail, UpdateStatus};
use fitout_core::addon::Tags;
use fitout_core::conflict::Mode;
use fitout_core::eks::{EksError, Fault, Listing, Live, Location, PodRoles, Wanted};
use fitout_core::version::Version;
use fitout_engine::{Answer, Eks, Endpoint, Identity, UpdateState};
use jiff::Timestamp;
use serde_json::{Map, Value};
use tokio::sync::OnceCell;

use crate::error::{lacking, of_call};
use crate::{Sdk, convert, token};

/// Of a hundred add-ons each, so far more than the catalog has.
const MOST_PAGES: usize = 200;

pub(crate) struct Api {
    sdk: Sdk,
    location: Location,
    identity: Identity,
    opened: OnceCell<(SdkConfig, Client)>,
}

impl Api {
    pub(crate) fn new(sdk: Sdk, location: Location, identity: Identity) -> Self {
        Self { sdk, location, identity, opened: OnceCell::new() }
    }

    async fn open(&self) -> Result<&(SdkConfig, Client), EksError> {
        let open = || async {
            let config = Box::pin(self.sdk.configure(&self.location, &self.identity)).await?;
            let client = Client::new(&config);
            Ok((config, client))
        };
        self.opened.get_or_try_init(open).await
    }

    async fn client(&self) -> Result<&Client, EksError> {
        Ok(&self.open().await?.1)
    }
}

fn found<T>(answer: Result<T, EksError>) -> Result<Option<T>, EksError> {
    match answer {
        Err(error) if error.fault == Fault::NotFound => Ok(None),
        answer => answer.map(Some),
    }
}

impl Eks for Api {
    fn location(&self) -> &Location {
        &self.location
    }

    fn cluster(&self) -> Answer<'_, Endpoint> {
        Box::pin(async move {
            let answer = self.client().await?.describe_cluster().name(&self.location.cluster).send().await;
            let cluster = answer.map_err(of_call("DescribeCluster"))?.cluster.ok_or_else(|| lacking("cluster"))?;
            let server = cluster.endpoint.filter(|server| server.starts_with("https://"));
            let Some((server, authority)) = server.zip(cluster.certificate_authority.and_then(|it| it.data)) else {
                let message = format!("the EKS cluster {} has no API server yet", self.location.cluster);
                return Err(EksError::new(Fault::Passing, message));
            };
            Ok(Endpoint {
                arn: cluster.arn.ok_or_else(|| lacking("ARN"))?,
                server,
                authority,
                kubernetes: cluster.version.ok_or_else(|| lacking("version"))?,
            })
        })
    }

    fn token(&self) -> Answer<'_, (String, Timestamp)> {
        Box::pin(async move { token::mint(&self.open().await?.0, &self.location.cluster).await })
    }

    fn listings<'a>(&'a self, name: Option<&'a str>, kubernetes: &'a str) -> Answer<'a, Vec<Listing>> {
        Box::pin(async move {
            let call = self.client().await?.describe_addon_versions().kubernetes_version(kubernetes).max_results(100);
            let (call, mut listings, mut next) = (call.set_addon_name(name.map(str::to_owned)), Vec::new(), None);
            for _ in 0..MOST_PAGES {
                let page = call.clone().set_next_token(next).send().await.map_err(of_call("DescribeAddonVersions"));
                let Some(page) = found(page)? else { return Ok(listings) };
                for info in page.addons.unwrap_or_default() {
                    convert::add_listing(&mut listings, info, kubernetes);
                }
                next = page.next_token.filter(|token| !token.is_empty());
                if next.is_none() {
                    return Ok(listings);
                }
            }
            Err(lacking("last page"))
        })
    }

    fn schema<'a>(&'a self, name: &'a str, version: &'a Version) -> Answer<'a, Option<Map<String, Value>>> {
        Box::pin(async move {
            let call = self.client().await?.describe_addon_configuration().addon_name(name);
            match call.addon_version(version.to_string()).send().await.map_err(of_call("DescribeAddonConfiguration")) {
                Ok(answer) => Ok(answer.configuration_schema.and_then(|text| serde_json::from_str(&text).ok())),
                // An installed version may have left the catalog.
                Err(error) if matches!(error.fault, Fault::NotFound | Fault::Rejected) => Ok(None),
                Err(error) => Err(error),
            }
        })
    }

    fn addon<'a>(&'a self, name: &'a str) -> Answer<'a, Option<Live>> {
        Box::pin(async move {
            let call = self.client().await?.describe_addon().cluster_name(&self.location.cluster).addon_name(name);
            let Some(answer) = found(call.send().await.map_err(of_call("DescribeAddon")))? else { return Ok(None) };
            convert::live(answer.addon.ok_or_else(|| lacking("add-on"))?).map(Some)
        })
    }

    fn pod_roles<'a>(&'a self, live: &'a Live) -> Answer<'a, PodRoles> {
        Box::pin(async move {
            let mut roles = PodRoles::new();
            for arn in &live.associations {
                let call =
                    self.client().await?.describe_pod_identity_association().cluster_name(&self.location.cluster);
                let id = arn.rsplit_once('/').map_or(arn.as_str(), |(_, id)| id);
                let answer = call.association_id(id).send().await.map_err(of_call("DescribePodIdentityAssociation"));
                let association = found(answer)?.and_then(|answer| answer.association);
                roles.extend(association.and_then(|it| it.service_account.zip(it.role_arn)));
            }
            Ok(roles)
        })
    }

    fn create<'a>(&'a self, wanted: &'a Wanted, mode: Mode, token: &'a str) -> Answer<'a, Option<String>> {
        Box::pin(async move {
            let namespace = |name: &String| AddonNamespaceConfigRequest::builder().namespace(name).build();
            let call = self.client().await?.create_addon().cluster_name(&self.location.cluster);
            let call = call
                .addon_name(&wanted.name)
                .addon_version(wanted.version.to_string())
                .set_namespace_config(wanted.namespace.as_ref().map(namespace))
                .set_configuration_values((!wanted.values.is_empty()).then(|| wanted.values_text()))
                .set_service_account_role_arn(wanted.role.clone())
                .set_pod_identity_associations(convert::associations(wanted)?.filter(|all| !all.is_empty()))
                .set_tags(convert::tags(&wanted.tags))
                .resolve_conflicts(convert::mode(mode))
                .client_request_token(token);
            call.send().await.map(|answer| answer.addon?.addon_arn).map_err(of_call("CreateAddon"))
        })
    }

    fn update<'a>(&'a self, wanted: &'a Wanted, live: &'a Live, mode: Mode, token: &'a str) -> Answer<'a, String> {
        Box::pin(async move {
            // Some versions take no configuration at all.
            let has_values = !wanted.values.is_empty() || !live.has_values(&wanted.values);
            let call = self.client().await?.update_addon().cluster_name(&self.location.cluster);
            let call = call
                .addon_name(&wanted.name)
                .addon_version(wanted.version.to_string())
                .set_configuration_values(has_values.then(|| wanted.values_text()))
                .set_service_account_role_arn(wanted.role.clone())
                .set_pod_identity_associations(convert::associations(wanted)?)
                .resolve_conflicts(convert::mode(mode))
                .client_request_token(token);
            let answer = call.send().await.map_err(of_call("UpdateAddon"))?;
            answer.update.and_then(|update| update.id).ok_or_else(|| lacking("update"))
        })
    }

    fn update_state<'a>(&'a self, name: &'a str, id: &'a str) -> Answer<'a, UpdateState> {
        Box::pin(async move {
            let call = self.client().await?.describe_update().name(&self.location.cluster).addon_name(name);
            let answer = call.update_id(id).send().await.map_err(of_call("DescribeUpdate"))?;
            let update = answer.update.ok_or_else(|| lacking("update"))?;
            let issue = |it: ErrorDetail| {
                convert::issue(it.error_code.as_ref().map(|code| code.as_str()), it.error_message, it.resource_ids)
            };
            Ok(match update.status {
                Some(UpdateStatus::Successful) => UpdateState::Done,
                Some(UpdateStatus::Failed | UpdateStatus::Cancelled) => {
                    UpdateState::Failed(update.errors.unwrap_or_default().into_iter().map(issue).collect())
                }
                _ => UpdateState::Underway,
            })
        })
    }

    fn delete<'a>(&'a self, name: &'a str, preserve: bool) -> Answer<'a, ()> {
        Box::pin(async move {
            let call = self.client().await?.delete_addon().cluster_name(&self.location.cluster).addon_name(name);
            found(call.preserve(preserve).send().await.map_err(of_call("DeleteAddon"))).map(drop)
        })
    }

    fn tag<'a>(&'a self, arn: &'a str, tags: &'a Tags) -> Answer<'a, ()> {
        Box::pin(async move {
            let call = self.client().await?.tag_resource().resource_arn(arn).set_tags(convert::tags(tags));
            call.send().await.map(drop).map_err(of_call("TagResource"))
        })
    }

    fn untag<'a>(&'a self, arn: &'a str, keys: &'a [String]) -> Answer<'a, ()> {
        Box::pin(async move {
            let call = self.client().await?.untag_resource().resource_arn(arn).set_tag_keys(Some(keys.to_vec()));
            call.send().await.map(drop).map_err(of_call("UntagResource"))
        })
    }
}

/// Without its key.
impl fmt::Debug for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.location.fmt(f)
    }
}
