//! `versions` and `schema` for the add-ons that Amazon EKS manages. Neither needs the cluster's API server.

use std::sync::Arc;

use console::style;
use fitout_core::addon::AddonName;
use fitout_core::catalog::Request;
use fitout_core::diagnostic::Diagnostic;
use fitout_core::eks::{self, EksSource, Keeping, Listing, Offered};
use fitout_core::version::Version;
use fitout_engine::load::Documents;
use fitout_engine::{ClusterError, Eks, Error, assumed_kubernetes};
use serde_json::{Value, json};

use crate::app::App;
use crate::options::{Format, Lookup};
use crate::output::{print, print_json, printable, table, titles};

pub(super) struct EksCatalog {
    api: Arc<dyn Eks>,
    kubernetes: String,
    /// The add-on that was asked about.
    source: Option<EksSource>,
}

impl EksCatalog {
    /// `None` unless `--eks` was given, or `name` is an Addon in the files with `source.eks`.
    pub(super) async fn open(
        app: &App,
        documents: &Documents,
        lookup: &Lookup,
        name: Option<&AddonName>,
    ) -> Result<Option<Self>, Error> {
        let is_declared = documents.templates().any(|it| Some(&it.name) == name && it.uses_eks());
        if !is_declared && !lookup.eks {
            return Ok(None);
        }
        let cluster = lookup.cluster.as_deref().map(|name| documents.cluster(name)).transpose()?;
        let api = app.eks().api(cluster)?.ok_or_else(|| {
            Diagnostic::new("nothing says which cluster in Amazon EKS is meant")
                .hint("pass --cluster with a Cluster that has `spec.eks`, or --eks-cluster")
        })?;
        let kubernetes = match &lookup.described.kube_version {
            Some(version) => format!("{}.{}", version.major(), version.minor()),
            None => api.cluster().await.map_err(ClusterError::Eks)?.kubernetes,
        };
        let mut source = name.map(|name| EksSource { name: name.to_string(), version: None });
        if is_declared {
            let loaded = documents.bind(cluster, &kubernetes.parse().unwrap_or_else(|_| assumed_kubernetes()));
            let addon = loaded.inputs.iter().map(|input| &input.declared.addon).find(|it| Some(it.name()) == name);
            source = addon.and_then(|addon| addon.eks()).cloned();
            if source.is_none() {
                let absent = Diagnostic::new("that add-on is not enabled here").hint("pick another --cluster");
                return Err(Error::Invalid(if loaded.problems.is_empty() { vec![absent] } else { loaded.problems }));
            }
        }
        Ok(Some(Self { api, kubernetes, source }))
    }

    async fn listings(&self) -> Result<Vec<Listing>, Error> {
        let name = self.source.as_ref().map(|source| source.name.as_str());
        Ok(self.api.listings(name, &self.kubernetes).await.map_err(ClusterError::Eks)?)
    }

    async fn installed(&self, source: &EksSource) -> Result<Option<Version>, Error> {
        Ok(self.api.addon(&source.name).await.map_err(ClusterError::Eks)?.map(|live| live.version))
    }

    pub(super) async fn print_versions(&self, format: Format) -> anyhow::Result<()> {
        let listings = self.listings().await?;
        let Some(source) = &self.source else { return Ok(self.print_addons(&listings, format)?) };
        let any = EksSource { version: None, ..source.clone() };
        eks::choose(&any, &listings, &self.kubernetes).map_err(Error::from)?;
        let installed = self.installed(source).await?;
        let (mut list, mut rows) = (Vec::new(), vec![titles(["VERSION", "ARCHITECTURES", ""])]);
        for Listing { publication, versions, .. } in listings.iter().filter(|it| it.name == source.name) {
            for Offered { version, is_default, architectures } in versions {
                let is_installed = installed.as_ref() == Some(version);
                list.push(json!({
                    "version": version,
                    "default": is_default,
                    "installed": is_installed,
                    "fits": true,
                    "architectures": architectures,
                    "owner": publication.owner,
                    "publisher": publication.publisher,
                    "marketplaceInformation": publication.marketplace_information,
                }));
                let marks =
                    [is_default.then(|| style("default").green()), is_installed.then(|| style("installed").cyan())];
                let marks: Vec<_> = marks.iter().flatten().map(ToString::to_string).collect();
                rows.push(vec![version.to_string(), printable(&architectures.join(", ")), marks.join(", ")]);
            }
        }
        Ok(match format {
            Format::Json => {
                print_json(&json!({"name": source.name, "kubernetesVersion": self.kubernetes, "versions": list}))
            }
            Format::Text => print(&table(&rows)),
        }?)
    }

    fn print_addons(&self, listings: &[Listing], format: Format) -> std::io::Result<()> {
        let (mut list, mut rows) = (Vec::new(), vec![titles(["NAME", "DEFAULT", "PUBLISHER"])]);
        for listing in listings {
            let (default, publisher) = (listing.default_version(), listing.publication.publisher.as_deref());
            list.push(json!({"name": listing.name, "default": default, "publisher": publisher}));
            let default = default.map_or("-".to_owned(), Version::to_string);
            rows.push(vec![printable(&listing.name), default, printable(publisher.unwrap_or("-"))]);
        }
        match format {
            Format::Json => print_json(&json!({"kubernetesVersion": self.kubernetes, "addons": list})),
            Format::Text => print(&table(&rows)),
        }
    }

    /// Of the version that is asked for, or else the one that `apply` would leave it at.
    pub(super) async fn schema(&self, request: Option<&Request>) -> Result<Option<Value>, Error> {
        let Some(mut source) = self.source.clone() else { return Ok(None) };
        let installed = if request.is_some() { None } else { self.installed(&source).await? };
        source.version = request.cloned().or(source.version);
        let version = match eks::kept(&source, installed.as_ref(), Keeping::SameRequest) {
            Some(version) => version.clone(),
            None => eks::choose(&source, &self.listings().await?, &self.kubernetes)?,
        };
        Ok(self.api.schema(&source.name, &version).await.map_err(ClusterError::Eks)?.map(Value::from))
    }
}
