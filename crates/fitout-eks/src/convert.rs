//! Between the SDK's types and Fitout's.

use std::collections::HashMap;

use aws_sdk_eks::types::{
    Addon, AddonInfo, AddonPodIdentityAssociations, AddonStatus, AddonVersionInfo, MarketplaceInformation,
    ResolveConflicts,
};
use fitout_core::addon::Tags;
use fitout_core::catalog::{Marketplace, Publication};
use fitout_core::conflict::Mode;
use fitout_core::eks::{EksError, Fault, Listing, Live, Offered, Wanted};
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::record::Status;

use crate::error::lacking;

pub(crate) fn live(addon: Addon) -> Result<Live, EksError> {
    let status = match addon.status.ok_or_else(|| lacking("status"))? {
        AddonStatus::Active => Status::Active,
        AddonStatus::Creating => Status::Creating,
        AddonStatus::CreateFailed => Status::CreateFailed,
        AddonStatus::Degraded => Status::Degraded,
        AddonStatus::Deleting => Status::Deleting,
        AddonStatus::DeleteFailed => Status::DeleteFailed,
        AddonStatus::UpdateFailed => Status::UpdateFailed,
        // One that is newer than this program is waited out too.
        _ => Status::Updating,
    };
    let issues = addon.health.and_then(|health| health.issues).unwrap_or_default().into_iter();
    Ok(Live {
        name: addon.addon_name.ok_or_else(|| lacking("name"))?,
        arn: addon.addon_arn.ok_or_else(|| lacking("ARN"))?,
        status,
        version: addon.addon_version.and_then(|it| it.parse().ok()).ok_or_else(|| lacking("version"))?,
        namespace: addon.namespace_config.and_then(|config| config.namespace),
        values: addon.configuration_values.unwrap_or_default(),
        role: addon.service_account_role_arn.filter(|arn| !arn.is_empty()),
        associations: addon.pod_identity_associations.unwrap_or_default(),
        tags: addon.tags.unwrap_or_default().into_iter().collect(),
        issues: issues
            .map(|it| issue(it.code.as_ref().map(|code| code.as_str()), it.message, it.resource_ids))
            .collect(),
        publication: publication(addon.owner, addon.publisher, addon.marketplace_information),
    })
}

/// A code that Fitout lacks goes into the message.
pub(crate) fn issue(code: Option<&str>, message: Option<String>, resources: Option<Vec<String>>) -> Issue {
    let (code, message) = (code.unwrap_or("Unknown"), message.unwrap_or_else(|| "EKS gives no reason".to_owned()));
    let issue = match serde_json::from_value(code.into()) {
        Ok(code) => Issue::new(code, message),
        Err(_) => Issue::new(IssueCode::InternalFailure, format!("{code}: {message}")),
    };
    Issue { resources: resources.unwrap_or_default(), ..issue }
}

/// One add-on's versions may come on several pages.
pub(crate) fn add_listing(listings: &mut Vec<Listing>, info: AddonInfo, kubernetes: &str) {
    let offered = |it: AddonVersionInfo| {
        let is_default =
            it.compatibilities().iter().any(|it| it.default_version && it.cluster_version() == Some(kubernetes));
        Some(Offered {
            version: it.addon_version?.parse().ok()?,
            is_default,
            architectures: it.architecture.unwrap_or_default(),
        })
    };
    let Some(name) = info.addon_name else { return };
    let at = listings.iter().position(|it| it.name == name).unwrap_or(listings.len());
    if at == listings.len() {
        let publication = publication(info.owner, info.publisher, info.marketplace_information);
        listings.push(Listing { name, publication, versions: Vec::new() });
    }
    let versions = &mut listings[at].versions;
    versions.extend(info.addon_versions.unwrap_or_default().into_iter().filter_map(offered));
    versions.sort_by(|a, b| b.version.cmp(&a.version));
}

fn publication(owner: Option<String>, publisher: Option<String>, sold: Option<MarketplaceInformation>) -> Publication {
    let marketplace_information = sold.map(|it| Marketplace { product_id: it.product_id, product_url: it.product_url });
    Publication { owner, publisher, marketplace_information }
}

pub(crate) fn mode(mode: Mode) -> ResolveConflicts {
    match mode {
        Mode::None => ResolveConflicts::None,
        Mode::Overwrite => ResolveConflicts::Overwrite,
        Mode::Preserve => ResolveConflicts::Preserve,
    }
}

pub(crate) fn tags(tags: &Tags) -> Option<HashMap<String, String>> {
    (!tags.is_empty()).then(|| tags.clone().into_iter().collect())
}

pub(crate) fn associations(wanted: &Wanted) -> Result<Option<Vec<AddonPodIdentityAssociations>>, EksError> {
    let association = |(account, role): (&String, &String)| {
        let built = AddonPodIdentityAssociations::builder().service_account(account).role_arn(role).build();
        built.map_err(|error| EksError::new(Fault::Rejected, error.to_string()))
    };
    wanted.pod_roles.as_ref().map(|roles| roles.iter().map(association).collect()).transpose()
}
