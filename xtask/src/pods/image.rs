//! Container images of this machine's programs, in the format of `docker save`.

use std::collections::BTreeSet;
use std::env;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::json;
use sha2::{Digest, Sha256};
use tar::{Builder, EntryType, Header};

pub(super) struct Image {
    pub name: &'static str,
    /// Taken from the `PATH`, with the libraries that they load.
    pub programs: &'static [&'static str],
    pub entrypoint: &'static [&'static str],
}

impl Image {
    pub(super) fn write(&self, to: &Path) -> Result<()> {
        let layer = self.layer()?;
        let config = json!({
            "os": "linux",
            "architecture": "amd64",
            "config": {"Entrypoint": self.entrypoint, "Env": ["PATH=/bin"], "User": "65532:65532"},
            "rootfs": {"type": "layers", "diff_ids": [format!("sha256:{}", hex::encode(Sha256::digest(&layer)))]},
        });
        let manifest = json!([{"Config": "config.json", "RepoTags": [self.name], "Layers": ["layer.tar"]}]);
        let mut archive = Builder::new(fs_err::File::create(to)?);
        add(&mut archive, "layer.tar", &layer)?;
        add(&mut archive, "config.json", config.to_string().as_bytes())?;
        add(&mut archive, "manifest.json", manifest.to_string().as_bytes())?;
        Ok(archive.finish()?)
    }

    fn layer(&self) -> Result<Vec<u8>> {
        let (mut layer, mut libraries) = (Builder::new(Vec::new()), BTreeSet::new());
        for name in self.programs {
            let search = env::var_os("PATH").unwrap_or_default();
            let path = env::split_paths(&search).map(|folder| folder.join(name)).find(|path| path.is_file());
            let path = path.with_context(|| format!("no {name} on the PATH"))?;
            add(&mut layer, &format!("bin/{name}"), &fs_err::read(&path)?)?;
            // For a static program this fails, and names nothing.
            let loaded = String::from_utf8(Command::new("ldd").arg(&path).output()?.stdout)?;
            libraries.extend(loaded.split_whitespace().filter_map(|word| Some(word.strip_prefix('/')?.to_owned())));
        }
        for library in libraries {
            add(&mut layer, &library, &fs_err::read(format!("/{library}"))?)?;
        }
        Ok(layer.into_inner()?)
    }
}

fn add(archive: &mut Builder<impl std::io::Write>, name: &str, content: &[u8]) -> std::io::Result<()> {
    let mut header = Header::new_gnu();
    header.set_entry_type(EntryType::Regular);
    header.set_mode(0o755);
    header.set_size(content.len() as u64);
    archive.append_data(&mut header, name, content)
}
