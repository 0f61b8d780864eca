//! How the command line finds a cluster in Amazon EKS.

use std::sync::Arc;

use clap::Args;
use fitout_core::diagnostic::Diagnostic;
use fitout_core::document::Document;
use fitout_core::eks::Location;
use fitout_core::identity::RoleArn;
use fitout_core::site::Cluster;
use fitout_eks::Sdk;
use fitout_engine::{Aws, Eks, EksAccess, Identity};

use crate::options::dns_label;

#[derive(Args, Clone)]
pub(crate) struct EksOptions {
    /// The cluster's name in Amazon EKS; with no --kubeconfig or --context, your AWS credentials reach it
    #[arg(long, global = true, value_name = "NAME")]
    eks_cluster: Option<String>,
    /// Its region, in place of that of the AWS configuration
    #[arg(long, global = true, value_name = "REGION", requires = "eks_cluster", value_parser = dns_label)]
    eks_region: Option<String>,
    /// An IAM role to assume for it
    #[arg(long, global = true, value_name = "ARN", requires = "eks_cluster")]
    eks_role: Option<RoleArn>,
}

impl EksOptions {
    /// The flags may give another role than the Cluster does, but no other cluster.
    pub(crate) fn api(&self, cluster: Option<&Document<Cluster>>) -> Result<Option<Arc<dyn Eks>>, Diagnostic> {
        let Self { eks_cluster, eks_region: region, eks_role: role } = self.clone();
        let mut location = eks_cluster.map(|cluster| Location { cluster, region, role });
        if let Some((cluster, eks)) = cluster.and_then(|it| Some((it, it.spec.eks.as_ref()?))) {
            let place = cluster.written.place("spec.eks");
            let own = eks.location().map_err(|error| Diagnostic::new(error.message).at(place.clone()))?;
            let given = location.unwrap_or_else(|| own.clone());
            if given.cluster != own.cluster || given.region.iter().zip(&own.region).any(|(given, own)| given != own) {
                let problem =
                    Diagnostic::new(format!("the Cluster {} is another EKS cluster than the flags name", cluster.name));
                return Err(problem.at(place).hint("leave out --eks-cluster, or pick another --cluster"));
            }
            location = Some(Location { region: own.region.or(given.region), role: given.role.or(own.role), ..own });
        }
        Ok(location.map(|location| Sdk::default().eks(location, Identity::ambient())))
    }

    pub(crate) fn access(
        &self,
        cluster: Option<&Document<Cluster>>,
        has_kubeconfig: bool,
    ) -> Result<EksAccess, Diagnostic> {
        Ok(match self.api(cluster)? {
            Some(api) if has_kubeconfig => EksAccess::Beside(api),
            Some(api) => EksAccess::Through(api),
            None => EksAccess::Recorded(Arc::new(Sdk::default())),
        })
    }

    /// For `what` would otherwise go to the kubeconfig's current cluster.
    pub(crate) fn refuse_for(&self, what: &str) -> Result<(), Diagnostic> {
        let problem = Diagnostic::new(format!("--eks-cluster does not apply to {what}")).hint("leave it out");
        self.eks_cluster.as_ref().map_or(Ok(()), |_| Err(problem))
    }
}
