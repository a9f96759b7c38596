//! Lists a folder in the byte order of its keys, entering only the subfolders that can hold what is asked for.

use std::{cmp::Reverse, collections::BinaryHeap, fs, io, path::Path};

use rustix::fs::{Mode, OFlags, open};

use super::{
    Fault, OWN_PREFIX,
    disk::{Disk, entry, found, stat_in},
};
use crate::Entry;

impl Disk {
    pub(super) fn list(&self, prefix: &str, after: &str, limit: usize) -> Result<Vec<Entry>, Fault> {
        // A heap sorts only as much as is taken, and only what is taken costs a stat.
        let mut pending = BinaryHeap::from(self.first_children(prefix, Wanted::After(after))?);
        let root = open(&self.root, OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
        let Some(root) = found(root.map_err(Into::into))? else { return Ok(Vec::new()) };
        let mut entries = Vec::new();
        while entries.len() < limit
            && let Some(Reverse(key)) = pending.pop()
        {
            if key.ends_with('/') {
                pending.extend(children(&self.root.join(&key), &key, "", Wanted::After(after))?);
            } else if let Some(stat) = stat_in(&root, &key)? {
                entries.push(entry(key, &stat));
            }
        }
        Ok(entries)
    }

    pub(super) fn folders(&self, prefix: &str) -> Result<Vec<String>, Fault> {
        let (mut pending, mut folders) = (self.first_children(prefix, Wanted::Folders)?, Vec::new());
        while let Some(Reverse(key)) = pending.pop() {
            pending.extend(children(&self.root.join(&key), &key, "", Wanted::Folders)?);
            folders.push(key);
        }
        Ok(folders)
    }

    fn first_children(&self, prefix: &str, wanted: Wanted<'_>) -> io::Result<Vec<Reverse<String>>> {
        let (folder, start) = prefix.split_at(prefix.rfind('/').map_or(0, |slash| slash + 1));
        let path = folder.strip_suffix('/').map_or_else(|| Ok(self.root.clone()), |folder| self.path(folder))?;
        children(&path, folder, start, wanted)
    }
}

#[derive(Clone, Copy)]
enum Wanted<'a> {
    Folders,
    /// The files that sort after this key, and the folders that may hold some.
    After(&'a str),
}

/// The keys in one folder whose names begin with `start`. A subfolder's ends in `/`, which sorts it as its keys sort.
/// A link to a folder is not one, so no walk can loop.
fn children(path: &Path, folder: &str, start: &str, wanted: Wanted<'_>) -> io::Result<Vec<Reverse<String>>> {
    let mut keys = Vec::new();
    for child in found(fs::read_dir(path))?.into_iter().flatten() {
        let child = child?;
        let is_folder = found(child.file_type())?.is_some_and(|kind| kind.is_dir());
        let after = match wanted {
            Wanted::After(after) => after,
            Wanted::Folders if is_folder => "",
            Wanted::Folders => continue,
        };
        let name = child.file_name();
        let Some(name) = name.to_str() else {
            tracing::warn!("{} is not read, because its name is not UTF-8; rename it", child.path().display());
            continue;
        };
        if !name.starts_with(start) || name.starts_with(OWN_PREFIX) {
            continue;
        }
        let key = [folder, name, if is_folder { "/" } else { "" }].concat();
        if key.as_str() > after || (is_folder && after.starts_with(&key)) {
            keys.push(Reverse(key));
        }
    }
    Ok(keys)
}
