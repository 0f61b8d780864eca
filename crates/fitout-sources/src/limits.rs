//! Stated limits, far above real use. `docs/sources.md` lists them.

use std::time::Duration;

pub(crate) const MIB: u64 = 1 << 20;

pub(crate) const MANIFEST_FILE: u64 = fitout_core::limits::FILE_BYTES as u64;
pub(crate) const MANIFEST_FOLDER: u64 = 256 * MIB;
/// A chart with its subcharts, packed or unpacked. Helm has the same limit.
pub(crate) const CHART: u64 = 100 * MIB;
pub(crate) const SUBCHART_DEPTH: usize = 16;
/// A remote catalog, packed or unpacked.
pub(crate) const CATALOG: u64 = 256 * MIB;
/// In one folder or artifact. Links, or an archive of empty files, could otherwise make any number.
pub(crate) const FILES: usize = 100_000;
pub(crate) const INDEX: u64 = 256 * MIB;
/// An OCI manifest, a token or a page of tags.
pub(crate) const REGISTRY_ANSWER: u64 = 16 * MIB;
pub(crate) const TAG_PAGES: usize = 1000;
pub(crate) const REDIRECTS: usize = 10;

/// For a program that runs for a hub's tenant.
pub(crate) const PROGRAM_OUTPUT: u64 = 64 * MIB;
pub(crate) const PROGRAM_MEMORY: u64 = 1024 * MIB;
#[cfg(target_os = "linux")]
pub(crate) const PROGRAM_FILE: u64 = 1024 * MIB;

pub(crate) const CONNECT: Duration = Duration::from_secs(15);
/// How long a server or a credential helper may stay silent.
pub(crate) const SILENCE: Duration = Duration::from_secs(60);
pub(crate) const TRANSFER: Duration = Duration::from_secs(600);
/// The pause before each retry.
pub(crate) const BACKOFF: [Duration; 3] =
    [Duration::from_millis(200), Duration::from_millis(600), Duration::from_millis(1800)];
pub(crate) const RETRY_AFTER: Duration = Duration::from_secs(20);
