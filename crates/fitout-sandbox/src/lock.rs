//! Locks between processes. The kernel releases one when its holder dies, so none is ever stale.

use std::{fs::TryLockError, io, path::Path, time::Duration};

use crate::{Error, Result};

/// An exclusive lock on a file, held until dropped.
pub(crate) struct Lock(fs_err::File);

impl Lock {
    /// Waits for the lock. It polls, because a blocking wait could not be cancelled by Ctrl-C.
    pub(crate) async fn acquire(path: &Path) -> Result<Self> {
        let file = fs_err::File::options().create(true).truncate(false).write(true).open(path)?;
        while !was_granted(file.try_lock())? {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Ok(Self(file))
    }

    pub(crate) async fn acquire_within(path: &Path, limit: Duration) -> Result<Self> {
        let outcome = tokio::time::timeout(limit, Self::acquire(path)).await;
        outcome.map_err(|_| Error::Locked { path: path.to_owned(), limit })?
    }

    pub(crate) fn is_held(path: &Path) -> io::Result<bool> {
        match fs_err::File::open(path) {
            Ok(file) => Ok(!was_granted(file.try_lock_shared())?),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(error) => Err(error),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing alone leaves it held while a child that another thread has just forked shares the descriptor.
        let _ = self.0.unlock();
    }
}

fn was_granted(attempt: Result<(), TryLockError>) -> io::Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}
