//! Lists a folder in the byte order of its keys, entering only the subfolders that can hold what is asked for.

use std::{fs, io, path::Path, sync::Arc};

use rustix::fs::{Mode, OFlags, open};

use super::{
    Fault, OWN_PREFIX,
    disk::{Disk, entry, found, stat_in},
};
use crate::{Bookmark, Page};

/// The sorted keys of one folder, and how many of them a listing has passed.
#[derive(Clone, Debug)]
pub(crate) struct Names {
    keys: Arc<[String]>,
    passed: usize,
}

impl Names {
    fn new(mut keys: Vec<String>) -> Self {
        keys.sort_unstable();
        Self { keys: keys.into(), passed: 0 }
    }

    fn next(&mut self) -> Option<String> {
        self.passed += 1;
        self.keys.get(self.passed - 1).cloned()
    }
}

impl Disk {
    /// A folder's names can only be read all at once, so the bookmark keeps them. Only what is taken costs a stat.
    pub(super) fn list(&self, prefix: &str, from: Bookmark, limit: usize) -> Result<Page, Fault> {
        let (wanted, mut open_folders) = (Wanted::After(from.after.as_deref().unwrap_or_default()), from.open_folders);
        if open_folders.is_empty() {
            open_folders.push(Names::new(self.first_children(prefix, wanted)?));
        }
        let root = open(&self.root, OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
        let Some(root) = found(root.map_err(Into::into))? else { return Ok(Page::default()) };
        let mut entries = Vec::new();
        while entries.len() < limit
            && let Some(names) = open_folders.last_mut()
        {
            match names.next() {
                None => _ = open_folders.pop(),
                Some(key) if key.ends_with('/') => {
                    open_folders.push(Names::new(children(&self.root.join(&key), &key, "", wanted)?))
                }
                Some(key) => entries.extend(stat_in(&root, &key)?.map(|stat| entry(key, &stat))),
            }
        }
        Ok(Page { entries, next: (!open_folders.is_empty()).then_some(Bookmark { after: None, open_folders }) })
    }

    pub(super) fn folders(&self, prefix: &str) -> Result<Vec<String>, Fault> {
        let (mut pending, mut folders) = (self.first_children(prefix, Wanted::Folders)?, Vec::new());
        while let Some(key) = pending.pop() {
            pending.extend(children(&self.root.join(&key), &key, "", Wanted::Folders)?);
            folders.push(key);
        }
        folders.sort_unstable();
        Ok(folders)
    }

    fn first_children(&self, prefix: &str, wanted: Wanted<'_>) -> io::Result<Vec<String>> {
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
fn children(path: &Path, folder: &str, start: &str, wanted: Wanted<'_>) -> io::Result<Vec<String>> {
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
            keys.push(key);
        }
    }
    Ok(keys)
}
