//! Pinned Kubernetes tools and a throwaway control plane on loopback.
//!
//! A [`Toolbox`] finds or downloads programs. A [`Sandbox`] runs the real etcd, kube-apiserver and
//! kube-controller-manager, and simulates what nodes and a cloud would do. [`kept`] holds one across commands.

mod audit;
mod control_plane;
mod credentials;
mod error;
pub mod kept;
mod lock;
mod nodes;
mod process;
mod sandbox;
mod tools;

pub use audit::AuditEvent;
pub use error::{Error, Result};
pub use sandbox::{Options, Sandbox};
pub use tools::{Package, Progress, Silent, Tool, Toolbox};

/// The name of the one context in a sandbox's kubeconfig.
pub const CONTEXT: &str = "fitout-sandbox";

/// The user that a sandbox's kubeconfig logs in as.
pub const ADMIN_USER: &str = "fitout-sandbox-admin";

#[expect(deprecated, reason = "ring has no post-quantum ciphers, but the alternative needs a C build of aws-lc")]
fn ensure_tls_provider() {
    // This fails only when the caller has chosen a provider already, which serves as well.
    let _ = rustls::crypto::ring::default_provider().install_default();
}
