//! A hub's objects, read on this machine as its planner reads them.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use fitout_core::digest::Digest;
use fitout_core::fleet::{HUB_NAMESPACE, OWN_CLUSTER};
use fitout_core::json::Lenient;
use fitout_core::source::Files;
use fitout_engine::Work;
use fitout_engine::load::{Documents, Input};
use tempfile::TempDir;

use super::{Holdings, Hub, as_document, is_leaving, name_of, part};
use crate::api::Kind;
use crate::blobs::Shelf;
use crate::{Error, archive};

pub(super) struct Objects {
    pub documents: Documents,
    /// For each object's title, its folder and the values that were decrypted for it.
    unpacked: BTreeMap<String, (PathBuf, BTreeSet<String>)>,
    _scratch: TempDir,
}

impl Objects {
    /// `unsent` are archives that the hub may lack. One that is missing shows as the error of the Addon that needs it.
    pub(super) async fn read(
        hub: &Hub,
        holdings: &Holdings,
        unsent: &BTreeMap<Digest, Vec<u8>>,
    ) -> Result<Self, Error> {
        // Decrypted files lie in it.
        let scratch = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o700)).tempdir()?;
        let (mut documents, mut unpacked) = (Documents::default(), BTreeMap::new());
        documents.own_cluster = (hub.namespace == HUB_NAMESPACE).then(|| OWN_CLUSTER.to_owned());
        let objects = Kind::ALL.into_iter().flat_map(|kind| holdings.of(kind).values()).filter(|it| !is_leaving(it));
        for (index, object) in objects.enumerate() {
            let (title, mut secrets) = (format!("{} {}", object["kind"].text(), name_of(object)), BTreeSet::new());
            let base = scratch.path().join(index.to_string());
            // Reading it is what checks the paths.
            if documents.add_object(&title, &as_document(object), base.clone()).is_empty() {
                for (path, digest) in part::<Files>(&object["spec"]["files"]) {
                    let bytes = match unsent.get(&digest) {
                        Some(bytes) => Some(bytes.clone()),
                        None => Shelf::Files.get(&hub.client, &hub.namespace, &digest).await?,
                    };
                    let files = bytes.map(|bytes| archive::unpack(&bytes, &base.join(path)));
                    secrets.extend(files.into_iter().flatten().flat_map(|it| it.secrets));
                }
            }
            fs_err::create_dir_all(&base)?;
            unpacked.insert(title, (base, secrets));
        }
        Ok(Self { documents, unpacked, _scratch: scratch })
    }

    /// The revision that one of its inputs comes to.
    pub(super) async fn work(&self, hub: &Hub, input: &Input) -> Result<Work, Error> {
        let (base, secrets) = &self.unpacked[&format!("Addon {}", input.declared.addon.name())];
        let mut work = Work::of(input, base)?;
        let of_entry =
            self.unpacked.values().filter(|(folder, _)| *folder == input.base).flat_map(|(_, secrets)| secrets);
        work.secrets = secrets.iter().chain(of_entry).cloned().collect();
        for from in work.wanted_from_hub().cloned().collect::<Vec<_>>() {
            let object = crate::stored::holder(&hub.client, &hub.namespace, &from).await?;
            work.keep_hub_value(&from, object.as_ref())?;
        }
        Ok(work)
    }
}
