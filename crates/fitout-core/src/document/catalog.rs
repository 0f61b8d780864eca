//! The readers of an `AddonVersion`'s spec and of a `Catalog`'s.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::field::{Field, boolean, checked, list, parsed, text, values};
use super::record::record;
use super::{addon, embedded, names, requires, source};
use crate::catalog::{Compatibility, Entry, Location, Marketplace, Publication};
use crate::source::{CatalogSource, Content, Remote};

pub(super) fn entry(field: &Field) -> Option<Entry> {
    record(field, "{name: web, version: 1.0.0, source: {chart: {path: ./chart}}}", |fields| {
        let name = fields.required("name", "cert-manager", parsed);
        let version = fields.required("version", "1.2.3", parsed);
        let source = fields.required("source", "{chart: {path: ./chart}}", |field| match source::source(field)? {
            source if matches!(source.content, Content::Catalog { .. }) => {
                field.fail("cannot be another catalog entry", "give a `chart`, `kustomize` or `manifests`")
            }
            source if matches!(source.content, Content::Eks(_)) => {
                field.fail("cannot be an EKS add-on", "EKS has its own catalog, so write `source.eks` in the Addon")
            }
            source => Some(source),
        });
        Some(Entry {
            description: fields.optional("description", text),
            namespace: fields.optional("namespace", names::namespace),
            values: fields.optional("values", values).unwrap_or_default(),
            provides: fields.optional("provides", list(names::capability)).unwrap_or_default(),
            provides_apis: fields.optional("providesAPIs", list(addon::provided_api)).unwrap_or_default(),
            requires: fields.optional("requires", list(requires::requirement)).unwrap_or_default(),
            configuration_schema: fields.optional("configurationSchema", |field| embedded::read(field, values)),
            compatibilities: fields.optional("compatibilities", list(compatibility)).unwrap_or_default(),
            architectures: fields.optional("architectures", list(parsed)).map(BTreeSet::from_iter).unwrap_or_default(),
            publication: Publication {
                owner: fields.optional("owner", text),
                publisher: fields.optional("publisher", text),
                marketplace_information: fields.optional("marketplaceInformation", marketplace),
            },
            files: fields.optional("files", source::files).unwrap_or_default(),
            name: name?,
            version: version?,
            source: source?,
        })
    })
}

fn compatibility(field: &Field) -> Option<Compatibility> {
    record(field, "{clusterVersion: \"1.33\", default: true}", |fields| {
        let default = fields.optional("default", boolean).unwrap_or_default();
        Some(Compatibility { default, cluster_version: fields.required("clusterVersion", "\"1.33\"", parsed)? })
    })
}

fn marketplace(field: &Field) -> Option<Marketplace> {
    record(field, "{productID: abc123, productURL: https://example.com/product}", |fields| {
        Some(Marketplace {
            product_id: fields.optional("productID", text),
            product_url: fields.optional("productURL", |field| source::url(field, &["https://", "http://"])),
        })
    })
}

pub(super) fn location(field: &Field) -> Option<Location> {
    record(field, "{path: ./catalog}", |fields| {
        let ca_bundle = fields.optional("caBundle", source::certificates);
        let location = fields.one_of(
            "give one of `path`, `git` with an optional `path` inside it, `oci`, and `starter: true`",
            &[
                |fields| {
                    let path: Option<PathBuf> = fields.optional("path", parsed);
                    let Some(git) = fields.optional("git", source::git) else { return path.map(Location::Folder) };
                    let path = path.unwrap_or_else(|| ".".into());
                    source::check_inside(fields.field, &path)?;
                    Some(remote(Remote::Git { git, path }))
                },
                |fields| fields.optional("oci", oci).map(|oci| remote(Remote::Oci { oci })),
                |fields| fields.optional("starter", requires::insisted).map(|()| Location::Starter),
            ],
        );
        match location? {
            Location::Remote(source) => Some(Location::Remote(CatalogSource { ca_bundle, ..source })),
            local => Some(local),
        }
    })
}

fn remote(remote: Remote) -> Location {
    Location::Remote(CatalogSource { remote, ca_bundle: None })
}

fn oci(field: &Field) -> Option<String> {
    let is_reference = |text: &str| source::is_url(text, &source::OCI_SCHEMES) && text.matches('/').count() > 2;
    checked(field, is_reference, "write it like `oci://registry.example.com/platform/catalog:stable`")
}
