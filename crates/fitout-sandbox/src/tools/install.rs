//! Downloads a package, verifies it, and moves each of its programs into the cache whole.

use std::{
    fs::Permissions,
    io::{self, BufReader, Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use rattler_package_streaming::{read::stream_tar_bz2, seek::stream_conda_content};
use sha2::{Digest, Sha256};

use super::{Package, Progress, Tool, is_executable};
use crate::{Error, Result, lock::Lock};

const ATTEMPTS: u32 = 3;
const STALL_LIMIT: Duration = Duration::from_secs(60);

pub(super) struct Install {
    pub(super) tool: Tool,
    pub(super) package: Package,
    pub(super) url: String,
    pub(super) folder: PathBuf,
    /// Every tool in the package, so that one download serves them all.
    pub(super) programs: Vec<&'static str>,
}

impl Install {
    pub(super) async fn run(self, progress: &dyn Progress) -> Result<PathBuf> {
        let program = self.folder.join(self.tool.program());
        if let Some(tools) = self.folder.parent() {
            fs_err::create_dir_all(tools)?;
        }
        let lock = Lock::acquire(&self.folder.with_added_extension("lock")).await?;
        if is_executable(&program) {
            return Ok(program);
        }
        let staging = Staging::create(self.folder.with_added_extension("partial"), lock)?;
        let archive = staging.path.join(&self.package.file);
        self.download(&archive, progress).await?;

        let unpack = move || {
            let unpacked = staging.path.join("bin");
            self.unpack(&archive, &unpacked)
                .map_err(|source| Error::Unpack { package: self.package.file.clone(), source })?;
            fs_err::create_dir_all(&self.folder)?;
            self.programs.iter().try_for_each(|name| fs_err::rename(unpacked.join(name), self.folder.join(name)))?;
            drop(staging);
            Ok(program)
        };
        tokio::task::spawn_blocking(unpack).await.map_err(io::Error::other)?
    }

    async fn download(&self, archive: &Path, progress: &dyn Progress) -> Result<()> {
        let mut attempt = 1;
        let actual = loop {
            match self.download_once(archive, progress).await {
                Err(Error::Download { source, .. }) if attempt < ATTEMPTS && is_transient(&source) => {
                    tokio::time::sleep(Duration::from_millis(500) * attempt).await;
                    attempt += 1;
                }
                outcome => break outcome?,
            }
        };
        let Package { file, sha256 } = self.package.clone();
        if actual == sha256 { Ok(()) } else { Err(Error::Checksum { package: file, expected: sha256, actual }) }
    }

    /// Returns the SHA-256 of what it wrote.
    async fn download_once(&self, archive: &Path, progress: &dyn Progress) -> Result<String> {
        let failed = |source| Error::Download { tool: self.tool, package: self.package.file.clone(), source };
        crate::ensure_tls_provider();
        let client = reqwest::Client::builder()
            .user_agent(concat!("fitout/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(STALL_LIMIT)
            .read_timeout(STALL_LIMIT)
            .build()
            .map_err(failed)?;
        let response = client.get(&self.url).send().await;
        let mut response = response.and_then(reqwest::Response::error_for_status).map_err(failed)?;

        progress.start(self.package.stem(), response.content_length());
        let _finish = FinishOnDrop(progress);
        let mut file = fs_err::File::create(archive)?;
        let mut digest = Sha256::new();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            file.write_all(&chunk)?;
            digest.update(&chunk);
            progress.advance(chunk.len() as u64);
        }
        Ok(hex::encode(digest.finalize()))
    }

    fn unpack(&self, archive: &Path, into: &Path) -> io::Result<()> {
        fs_err::create_dir(into)?;
        let file = BufReader::new(fs_err::File::open(archive)?);
        let tarball: Box<dyn Read> = if self.package.file.ends_with(".conda") {
            Box::new(stream_conda_content(file).map_err(io::Error::other)?.into_inner())
        } else {
            Box::new(stream_tar_bz2(file).into_inner())
        };
        let mut missing = self.programs.clone();
        for entry in tar::Archive::new(tarball).entries()? {
            let mut entry = entry?;
            let path = entry.path()?;
            let Some(index) = missing.iter().position(|program| path == Path::new("bin").join(program)) else {
                continue;
            };
            let mut program = fs_err::File::create(into.join(missing.swap_remove(index)))?;
            io::copy(&mut entry, &mut program)?;
            program.set_permissions(Permissions::from_mode(0o755))?;
            // Without this, a power cut could leave an empty program under the final name.
            program.sync_all()?;
            if missing.is_empty() {
                return Ok(());
            }
        }
        Err(io::Error::other(format!("it has no bin/{}", missing.join(", bin/"))))
    }
}

fn is_transient(error: &reqwest::Error) -> bool {
    error.status().is_none_or(|status| status.is_server_error() || status == reqwest::StatusCode::TOO_MANY_REQUESTS)
}

/// A scratch folder that belongs to the holder of the package's lock. Its name is fixed, so that the next
/// attempt clears away what a killed one left.
struct Staging {
    path: PathBuf,
    _lock: Lock,
}

impl Staging {
    fn create(path: PathBuf, lock: Lock) -> io::Result<Self> {
        remove_if_present(&path)?;
        fs_err::create_dir(&path)?;
        Ok(Self { path, _lock: lock })
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let _ = remove_if_present(&self.path);
    }
}

fn remove_if_present(folder: &Path) -> io::Result<()> {
    if folder.exists() { fs_err::remove_dir_all(folder) } else { Ok(()) }
}

struct FinishOnDrop<'a>(&'a dyn Progress);

impl Drop for FinishOnDrop<'_> {
    fn drop(&mut self) {
        self.0.finish();
    }
}
