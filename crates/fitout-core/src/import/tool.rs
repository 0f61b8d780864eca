//! Telling whose a document is.

use super::Record;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Konvoy,
    Ack,
    Ocm,
    Helmfile,
    Flux,
    Helm,
    Fitout,
}

impl Tool {
    pub(super) fn of(record: &Record) -> Option<Self> {
        let is_in = |domain| record.group().strip_suffix(domain).is_some_and(|it| it.is_empty() || it.ends_with('.'));
        let has = |key| record.kind().is_empty() && record.node.get(key).is_some();
        let is_chart = has("name") && has("version") && matches!(record.peek("apiVersion"), Some("v1" | "v2"));
        let is_release = record.peek("type") == Some("helm.sh/release.v1");
        // As `helm list` prints it.
        let is_list = record.node.items().and_then(<[_]>::first).is_some_and(|it| it.get("app_version").is_some());
        Some(match () {
            () if is_in("kubeaddons.mesosphere.io") || is_in("konvoy.mesosphere.io") => Self::Konvoy,
            () if is_in("services.k8s.aws") => Self::Ack,
            () if is_in("open-cluster-management.io") => Self::Ocm,
            () if is_in("toolkit.fluxcd.io") => Self::Flux,
            () if is_in("fitout.dev") => Self::Fitout,
            () if has("releases") || has("helmfiles") || has("helmDefaults") => Self::Helmfile,
            () if is_chart || is_release || is_list => Self::Helm,
            () => return None,
        })
    }

    /// For a template, which is not YAML until its tool has run.
    pub(super) fn of_text(bytes: &[u8]) -> Option<Self> {
        let mut lines = bytes.split(|byte| *byte == b'\n');
        lines.any(|line| line.starts_with(b"releases:") || line.starts_with(b"helmfiles:")).then_some(Self::Helmfile)
    }

    /// What follows "looks like".
    pub(super) fn files(self) -> &'static str {
        match self {
            Self::Konvoy => "Konvoy's records",
            Self::Ack => "objects of AWS Controllers for Kubernetes",
            Self::Ocm => "objects of Open Cluster Management",
            Self::Helmfile => "a Helmfile",
            Self::Flux => "Flux's objects",
            Self::Helm => "a Helm chart or release",
            Self::Fitout => "Fitout's own documents",
        }
    }

    pub(super) fn advice(self) -> &'static str {
        match self {
            Self::Konvoy => "use `fitout import konvoy`",
            Self::Ack => "use `fitout import ack`",
            Self::Ocm => "use `fitout import ocm`",
            Self::Helmfile => "use `fitout import helmfile`",
            Self::Flux => "use `fitout import flux`",
            Self::Helm => "`fitout import helm` reads the releases on a cluster",
            Self::Fitout => "give them to `fitout check` as they are",
        }
    }

    pub(super) fn expected(self) -> &'static str {
        match self {
            Self::Konvoy => "give Addon and ClusterAddon records of `kubeaddons.mesosphere.io`",
            Self::Ack => "give Addon objects of `eks.services.k8s.aws`",
            Self::Ocm => {
                "give ClusterManagementAddOn objects of `addon.open-cluster-management.io`, and what they name"
            }
            Self::Helmfile => "give a helmfile.yaml, or its folder",
            Self::Flux => "give HelmRelease and Kustomization objects of `toolkit.fluxcd.io`, and their sources",
            Self::Helm => "check that --kubeconfig and --context name a cluster with Helm releases",
            Self::Fitout => "give Addon documents",
        }
    }
}
