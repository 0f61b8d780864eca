//! The programs that Fitout runs, and the conda-forge packages that they are pinned to.

use std::fmt;

/// A program that a [`Toolbox`](super::Toolbox) can provide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tool {
    Etcd,
    KubeApiserver,
    KubeControllerManager,
    Helm,
    Kustomize,
    Kubectl,
    Helmfile,
    /// Always the pinned release, since a `helm` on `PATH` may be of any version.
    Helm3,
    Sops,
    KubeScheduler,
    Kubelet,
}

impl Tool {
    /// Those that come out of a package whenever it is downloaded. The two that run real pods must be asked for.
    pub const USUAL: [Self; 9] = [
        Self::Etcd,
        Self::KubeApiserver,
        Self::KubeControllerManager,
        Self::Helm,
        Self::Kustomize,
        Self::Kubectl,
        Self::Helmfile,
        Self::Helm3,
        Self::Sops,
    ];

    /// What a sandbox runs.
    pub const CONTROL_PLANE: [Self; 3] = [Self::Etcd, Self::KubeApiserver, Self::KubeControllerManager];

    /// The name of the executable file.
    pub fn program(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::KubeApiserver => "kube-apiserver",
            Self::KubeControllerManager => "kube-controller-manager",
            Self::Helm | Self::Helm3 => "helm",
            Self::Kustomize => "kustomize",
            Self::Kubectl => "kubectl",
            Self::Helmfile => "helmfile",
            Self::Sops => "sops",
            Self::KubeScheduler => "kube-scheduler",
            Self::Kubelet => "kubelet",
        }
    }

    pub(super) fn pinned(self) -> Package {
        let (file, sha256) = match self {
            Self::Etcd => {
                ("etcd-3.4.16-ha8f183a_0.tar.bz2", "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4")
            }
            Self::KubeApiserver | Self::KubeControllerManager | Self::KubeScheduler => (
                "kubernetes-server-1.34.3-h6950dcc_0.conda",
                "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
            ),
            Self::Kubelet => (
                "kubernetes-node-1.34.3-h6950dcc_0.conda",
                "d1f62e267993e810823d9feecd9937b0295115d285a703e345630a9df4131c16",
            ),
            Self::Helm => (
                "kubernetes-helm-4.2.0-h519d9b9_0.conda",
                "3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b",
            ),
            Self::Kustomize => {
                ("kustomize-5.8.1-ha8f183a_0.conda", "be2209a7226f840c39efa6a794706dbabcea5638fa4c31c658b513a95d3c8856")
            }
            Self::Kubectl => (
                "kubernetes-client-1.34.3-h6950dcc_0.conda",
                "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e",
            ),
            Self::Helmfile => {
                ("helmfile-1.5.2-hfc2019e_0.conda", "4af62a6f581b3c221948ad513ac23d125853b5c64799b98239596853d49493ea")
            }
            Self::Helm3 => (
                "kubernetes-helm-3.19.0-h519d9b9_0.conda",
                "fe3c66055645592d83f85603ad03392cb1df5fa205786f6b3dd5e8548009a899",
            ),
            Self::Sops => {
                ("go-sops-3.13.1-hfc2019e_1.conda", "598feb84ead805c0e51c23eda80f109448a697752a54e98972ed2d0200d3e2a9")
            }
        };
        Package { file: file.to_owned(), sha256: sha256.to_owned() }
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Helm3 { "helm3" } else { self.program() })
    }
}

/// A conda package for `linux-64` that has static programs under `bin/`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Package {
    /// The file's name in the channel, ending in `.conda` or `.tar.bz2`.
    pub file: String,
    /// The file's digest, in lower-case hexadecimal.
    pub sha256: String,
}

impl Package {
    /// The control plane of the minor version before the pinned one.
    pub fn previous_server() -> Self {
        Self {
            file: "kubernetes-server-1.33.4-hc050d84_0.conda".to_owned(),
            sha256: "a961963d4f91b4763933e3ca79fe67572a9a3a3826b1dfea4e159d0aca2f4cb9".to_owned(),
        }
    }

    /// Name, version and build.
    pub(super) fn stem(&self) -> &str {
        self.file.trim_end_matches(".conda").trim_end_matches(".tar.bz2")
    }
}
