//! Lists a folder in the byte order of its keys, entering only the subfolders that can hold what is asked for.

use std::{cmp::Reverse, collections::BinaryHeap, fs, io, path::Path};

use super::{
    Fault, OWN_PREFIX,
    disk::{Disk, entry, file_metadata, found},
};
use crate::Entry;

impl Disk {
    pub(super) fn list(&self, prefix: &str, after: &str, limit: usize) -> Result<Vec<Entry>, Fault> {
        let (folder, start) = prefix.split_at(prefix.rfind('/').map_or(0, |slash| slash + 1));
        let path = folder.strip_suffix('/').map_or_else(|| Ok(self.root.clone()), |folder| self.path(folder))?;
        // A heap sorts only as much as is taken, and only what is taken costs a stat.
        let mut pending = BinaryHeap::from(children(&path, folder, start, after)?);
        let mut entries = Vec::new();
        while entries.len() < limit
            && let Some(Reverse(key)) = pending.pop()
        {
            let path = self.root.join(&key);
            if key.ends_with('/') {
                pending.extend(children(&path, &key, "", after)?);
            } else if let Some(metadata) = file_metadata(&path)? {
                entries.push(entry(key, &metadata));
            }
        }
        Ok(entries)
    }
}

/// The keys in one folder whose names begin with `start`. A subfolder's ends in `/`, which sorts it as its keys sort.
/// A link to a folder is not one, so no walk can loop.
fn children(path: &Path, folder: &str, start: &str, after: &str) -> io::Result<Vec<Reverse<String>>> {
    let mut keys = Vec::new();
    for child in found(fs::read_dir(path))?.into_iter().flatten() {
        let child = child?;
        let name = child.file_name();
        let Some(name) = name.to_str() else {
            tracing::warn!("{} is not read, because its name is not UTF-8; rename it", child.path().display());
            continue;
        };
        if !name.starts_with(start) || name.starts_with(OWN_PREFIX) {
            continue;
        }
        let is_folder = found(child.file_type())?.is_some_and(|kind| kind.is_dir());
        let key = [folder, name, if is_folder { "/" } else { "" }].concat();
        if key.as_str() > after || (is_folder && after.starts_with(&key)) {
            keys.push(Reverse(key));
        }
    }
    Ok(keys)
}
