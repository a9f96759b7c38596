//! The local disk that a process may use while it runs, and the clearing of what killed processes left there.

use std::{
    env,
    fs::{self, File},
    io,
    os::unix::fs::MetadataExt,
    path::{self, Path, PathBuf},
};

use tempfile::TempDir;

const PREFIX: &str = "sluice-scratch-";

/// Where scratch files go. One that has no name needs no clearing.
pub fn folder() -> PathBuf {
    env::var_os("SLUICE_SCRATCH_DIR").map_or_else(env::temp_dir, PathBuf::from)
}

/// A folder that goes when this is dropped or, if the process is killed, when the next one is made beside it.
#[derive(Debug)]
pub struct ScratchFolder {
    folder: TempDir,
    /// Locked for as long as the folder is in use. The system unlocks it however the process ends.
    _lock: File,
}

impl ScratchFolder {
    pub fn new_in(parent: &Path) -> io::Result<Self> {
        let parent = path::absolute(parent)?;
        remove_abandoned(&parent);
        loop {
            let folder = TempDir::with_prefix_in(PREFIX, &parent)?;
            // Until it is locked, another process may take it for abandoned.
            let lock = match File::open(folder.path()) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                lock => lock?,
            };
            // Where the file system has no locks, nothing is ever taken for abandoned.
            _ = lock.lock();
            if folder.path().exists() {
                return Ok(Self { folder, _lock: lock });
            }
        }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// Removes this user's scratch folders in `parent` that no process holds.
pub fn remove_abandoned(parent: &Path) {
    let user = nix::unistd::geteuid().as_raw();
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() == user)
            && let Ok(lock) = File::open(entry.path())
            && lock.try_lock().is_ok()
        {
            _ = fs::remove_dir_all(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_folder_clears_those_of_killed_processes_and_no_others() {
        let parent = tempfile::tempdir().unwrap();
        let live = ScratchFolder::new_in(parent.path()).unwrap();
        let [killed, foreign, link] =
            [&format!("{PREFIX}a"), "notes", &format!("{PREFIX}b")].map(|name| parent.path().join(name));
        for folder in [&killed, &foreign] {
            fs::create_dir(folder).unwrap();
            fs::write(folder.join("file"), "text").unwrap();
        }
        std::os::unix::fs::symlink(&foreign, link).unwrap();
        let next = ScratchFolder::new_in(parent.path()).unwrap();
        assert!(!killed.exists() && live.path().exists() && next.path().exists() && foreign.join("file").exists());
    }
}
