//! Reading the lock file, and writing it so that runs for several clusters can share it.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use fitout_core::diagnostic::{Diagnostic, Place};
use fitout_core::document::read_lock;
use fitout_core::lock::{Lock, Pins};

use crate::error::Error;
use crate::load::{folder_of, label, read_file};

/// The pins of one run.
#[derive(Clone, Debug)]
pub struct LockChange {
    pub file: PathBuf,
    pub cluster: Option<String>,
    pub pins: Pins,
}

pub(super) fn read(file: Option<&Path>) -> Result<Lock, Error> {
    match file.filter(|file| file.exists()) {
        Some(file) => read_lock(&label(file), &read_file(file)?).map_err(Error::Invalid),
        None => Ok(Lock::default()),
    }
}

impl LockChange {
    /// Adds the pins to those in the file, which may be of other files in the folder. Returns whether
    /// the file changed.
    pub fn add(&self) -> Result<bool, Error> {
        self.edit(|pins| {
            pins.addons.extend(self.pins.addons.clone());
            pins.catalogs.extend(self.pins.catalogs.clone());
        })
    }

    /// As `add`, and drops the cluster's pins of add-ons that `has_left`.
    pub fn replace(&self, mut has_left: impl FnMut(&str) -> bool) -> Result<bool, Error> {
        self.edit(|pins| {
            pins.addons.retain(|name, _| self.pins.addons.contains_key(name) || !has_left(name));
            pins.addons.extend(self.pins.addons.clone());
            pins.catalogs.clone_from(&self.pins.catalogs);
        })
    }

    fn edit(&self, change: impl FnOnce(&mut Pins)) -> Result<bool, Error> {
        let unwritable = |error: io::Error| {
            let problem = Diagnostic::new(format!("cannot write it: {error}")).at(Place::file(label(&self.file)));
            Error::Unavailable(vec![
                problem.hint("name another place with --lock-file, or forbid changes with --locked"),
            ])
        };
        // The file is replaced whole, so it is the folder that runs take turns at.
        let turn = File::open(folder_of(&self.file)).and_then(|folder| folder.lock().map(|()| folder));
        let before = read(Some(&self.file))?;
        let mut lock = before.clone();
        change(lock.pins_mut(self.cluster.as_deref()));
        lock.clusters.retain(|_, pins| *pins != Pins::default());
        if lock == before {
            return Ok(false);
        }
        let _turn = turn.map_err(unwritable)?;
        write_whole(&self.file, &lock.to_text()).map_err(unwritable).map(|()| true)
    }
}

fn write_whole(file: &Path, text: &str) -> io::Result<()> {
    let target = file.canonicalize().unwrap_or_else(|_| file.to_owned());
    let mut draft =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder_of(&target))?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().sync_all()?;
    draft.persist(target).map(drop).map_err(|error| error.error)
}
