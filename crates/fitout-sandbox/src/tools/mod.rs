//! Finds programs on the machine, or else in the cache, which it fills on first use.

mod catalog;
mod install;

use std::{
    collections::HashMap,
    env,
    os::unix::fs::PermissionsExt,
    path::{self, Path, PathBuf},
};

pub use catalog::{Package, Tool};
use etcetera::BaseStrategy;
use install::Install;
use rattler_conda_types::{Channel, ChannelConfig, Subdir};
use reqwest::Url;

use crate::{Error, Result};

pub(crate) const CACHE_DIR_VARIABLE: &str = "FITOUT_CACHE_DIR";

/// Hears of downloads. Every `start` is followed by a `finish`, after a failure too.
pub trait Progress: Send + Sync {
    /// The download of `package` (name, version and build) has begun.
    fn start(&self, package: &str, total_bytes: Option<u64>);
    /// This many more bytes have arrived.
    fn advance(&self, bytes: u64);
    fn finish(&self);
}

/// A [`Progress`] that shows nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Silent;

impl Progress for Silent {
    fn start(&self, _package: &str, _total_bytes: Option<u64>) {}
    fn advance(&self, _bytes: u64) {}
    fn finish(&self) {}
}

/// Where programs come from.
#[derive(Clone, Debug)]
pub struct Toolbox {
    cache_dir: PathBuf,
    search_path: Vec<PathBuf>,
    channel: Channel,
    overrides: HashMap<Tool, Package>,
    is_offline: bool,
}

impl Toolbox {
    /// Looks in `KUBEBUILDER_ASSETS`, then on `PATH`, then in `tools` under `cache_dir`.
    pub fn new(cache_dir: impl Into<PathBuf>) -> Self {
        let cache_dir = cache_dir.into();
        let cache_dir = path::absolute(&cache_dir).unwrap_or(cache_dir);
        let assets = env::var_os("KUBEBUILDER_ASSETS").and_then(|folder| path::absolute(folder).ok());
        // A relative entry on PATH would let a folder of add-ons bring its own `helm`.
        let path = env::var_os("PATH").unwrap_or_default();
        let search_path = assets.into_iter().chain(env::split_paths(&path).filter(|dir| dir.is_absolute())).collect();
        let channel = Channel::from_name("conda-forge", &ChannelConfig::default_with_root_dir(cache_dir.clone()));
        Self { cache_dir, search_path, channel, overrides: HashMap::new(), is_offline: false }
    }

    /// The cache is `FITOUT_CACHE_DIR`, or else `fitout` in the user's cache folder.
    pub fn from_env() -> Result<Self> {
        if let Some(folder) = env::var_os(CACHE_DIR_VARIABLE).filter(|folder| !folder.is_empty()) {
            return Ok(Self::new(folder));
        }
        let folders = etcetera::choose_base_strategy().map_err(|_| Error::NoCacheDir)?;
        Ok(Self::new(folders.cache_dir().join("fitout")))
    }

    /// Searches these folders in place of `KUBEBUILDER_ASSETS` and `PATH`. With none, every tool is the pinned one.
    pub fn with_search_path(self, folders: impl IntoIterator<Item = PathBuf>) -> Self {
        Self { search_path: folders.into_iter().collect(), ..self }
    }

    /// Downloads from a mirror of the channel.
    pub fn with_channel(self, url: Url) -> Self {
        Self { channel: Channel::from_url(url), ..self }
    }

    /// Downloads nothing.
    pub fn offline(self) -> Self {
        Self { is_offline: true, ..self }
    }

    /// Pins a tool to another package.
    pub fn with_package(mut self, tool: Tool, package: Package) -> Self {
        self.overrides.insert(tool, package);
        self
    }

    pub fn cache_dir(&self) -> &Path {
        &self.cache_dir
    }

    /// The tool's path, if it can be had without a download.
    pub fn installed(&self, tool: Tool) -> Option<PathBuf> {
        let searched: &[PathBuf] = if tool == Tool::Helm3 { &[] } else { &self.search_path };
        let cached = self.package_dir(&self.package(tool));
        searched.iter().chain([&cached]).map(|folder| folder.join(tool.program())).find(|path| is_executable(path))
    }

    /// The tool's path, after downloading it if need be. Any number of tasks and processes may ask at once.
    pub async fn locate(&self, tool: Tool, progress: &dyn Progress) -> Result<PathBuf> {
        if let Some(path) = self.installed(tool) {
            return Ok(path);
        }
        if !cfg!(all(target_os = "linux", target_arch = "x86_64")) {
            return Err(Error::UnsupportedPlatform { tool });
        }
        if self.is_offline {
            return Err(Error::Offline { tool });
        }
        let package = self.package(tool);
        let install = Install {
            tool,
            url: format!("{}{}", self.channel.platform_url(Subdir::Linux64), package.file),
            folder: self.package_dir(&package),
            programs: Tool::USUAL
                .into_iter()
                .filter(|&other| other != tool && self.package(other) == package)
                .chain([tool])
                .map(Tool::program)
                .collect(),
            package,
        };
        install.run(progress).await
    }

    fn package(&self, tool: Tool) -> Package {
        self.overrides.get(&tool).cloned().unwrap_or_else(|| tool.pinned())
    }

    fn package_dir(&self, package: &Package) -> PathBuf {
        self.cache_dir.join("tools").join(package.stem())
    }
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
}
