//! Notices that a Secret has changed. Variables keep the old value, so the slot must then start in a new pod.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

const POLL: Duration = Duration::from_secs(2);

/// The keys of the Secrets that are mounted in the subfolders of one folder, as they were.
pub(super) struct Secrets {
    folder: PathBuf,
    values: BTreeMap<PathBuf, Vec<u8>>,
}

impl Secrets {
    pub fn read(folder: &Path) -> Self {
        let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        // The kubelet's own entries are folders, which cannot be read as files.
        let values =
            entries(folder.into()).flat_map(entries).filter_map(|key| Some((key.clone(), fs::read(key).ok()?)));
        Self { folder: folder.into(), values: values.collect() }
    }

    pub fn have_changed(&self) -> bool {
        Self::read(&self.folder).values != self.values
    }

    pub async fn until_changed(&self) {
        while !self.have_changed() {
            tokio::time::sleep(POLL).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_new_value_is_a_change_and_a_rewrite_of_the_same_one_is_not() {
        let folder = tempfile::tempdir().unwrap();
        let volume = folder.path().join("0");
        // As the kubelet does it.
        let write = |version: &str, value: &str| {
            fs::create_dir_all(volume.join(version)).unwrap();
            fs::write(volume.join(version).join("key"), value).unwrap();
            symlink(version, volume.join("..next")).unwrap();
            fs::rename(volume.join("..next"), volume.join("..data")).unwrap();
        };
        write("..1", "old");
        symlink("..data/key", volume.join("key")).unwrap();
        let secrets = Secrets::read(folder.path());
        write("..2", "old");
        assert!(!secrets.have_changed());
        write("..3", "new");
        assert!(secrets.have_changed());
    }
}
