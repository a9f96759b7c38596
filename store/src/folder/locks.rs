//! `flock` locks, which the kernel gives back when their process ends.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
};

use super::{
    Fault, OWN_PREFIX,
    disk::{Disk, create_folder, name_of, parent, stat_at, stat_of},
};
use crate::Lock;

/// A locked file or folder.
pub(super) struct Locked(pub(super) File);

impl Locked {
    pub(super) fn wait(file: File) -> io::Result<Self> {
        file.lock()?;
        Ok(Self(file))
    }

    /// Keeps out only those who call [`Self::wait`].
    pub(super) fn share(file: File) -> io::Result<Self> {
        file.lock_shared()?;
        Ok(Self(file))
    }

    /// The last holder may have removed or replaced the file after it was opened.
    pub(super) fn is_at(&self, path: &Path) -> io::Result<bool> {
        let ours = stat_of(&self.0)?;
        Ok(stat_at(path)?.is_some_and(|theirs| theirs.st_ino == ours.st_ino))
    }
}

impl Drop for Locked {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being started has a copy of the descriptor.
        let _ = self.0.unlock();
    }
}

/// Removes its file before it unlocks it, so that lock files do not pile up.
struct LockFile {
    path: PathBuf,
    _locked: Locked,
}

impl Drop for LockFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

impl Disk {
    fn lock_path(&self, key: &str) -> Result<PathBuf, Fault> {
        let name = name_of(key);
        Ok(self.path(key)?.with_file_name(format!("{OWN_PREFIX}lock-{name}")))
    }

    /// It asks with a shared lock, so that two who ask at once do not take each other for the holder.
    pub(super) fn is_locked(&self, key: &str) -> Result<bool, Fault> {
        let asked = match File::open(self.lock_path(key)?) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
            file => Locked(file?),
        };
        match asked.0.try_lock_shared() {
            Ok(()) => Ok(false),
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    pub(super) fn lock(&self, key: &str) -> Result<Lock, Fault> {
        let path = self.lock_path(key)?;
        create_folder(parent(&path))?;
        loop {
            let file = File::options().append(true).create(true).open(&path)?;
            let locked = match file.try_lock() {
                Ok(()) => Locked(file),
                Err(TryLockError::WouldBlock) => return Ok(Lock::Taken),
                Err(TryLockError::Error(error)) => return Err(error.into()),
            };
            if locked.is_at(&path)? {
                return Ok(Lock::Held(Box::new(LockFile { path, _locked: locked })));
            }
        }
    }
}
