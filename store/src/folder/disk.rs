//! Durable reads and writes of the files under a root.

use std::{
    collections::BTreeSet,
    fmt::Write as _,
    fs::{self, File},
    hash::{BuildHasher, RandomState},
    io::{self, ErrorKind, Read, Seek, SeekFrom},
    iter,
    ops::Range,
    os::fd::AsFd,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
    time::SystemTime,
};

use bytes::Bytes;
use jiff::Timestamp;
use rustix::{
    buffer::spare_capacity,
    fs::{AtFlags, CWD, FileType, Mode, OFlags, Stat, fstat, openat, statat, unlinkat},
    path::Arg,
};

use super::{Fault, OWN_PREFIX, locks::Locked};
use crate::{Condition, Entry, Pieces, Version};

#[derive(Debug)]
pub(super) struct Disk {
    pub(super) root: PathBuf,
    /// Folders with deletions that are not yet durable. One fsync before the next write covers any number of them.
    unsynced: Mutex<BTreeSet<PathBuf>>,
}

impl Disk {
    pub(super) fn new(root: PathBuf) -> Self {
        Self { root, unsynced: Mutex::default() }
    }

    pub(super) fn path(&self, key: &str) -> io::Result<PathBuf> {
        if !is_key(key) {
            return Err(io::Error::new(ErrorKind::InvalidInput, "not a name inside the storage folder"));
        }
        Ok(self.root.join(key))
    }

    pub(super) fn stat(&self, key: &str) -> Result<Option<Entry>, Fault> {
        Ok(stat_at(&self.path(key)?)?.map(|stat| entry(key.to_owned(), &stat)))
    }

    pub(super) fn open(&self, key: &str) -> Result<File, Fault> {
        let file = found(File::open(self.path(key)?))?.ok_or(Fault::Missing)?;
        if file.metadata()?.is_file() { Ok(file) } else { Err(Fault::Missing) }
    }

    pub(super) fn get(&self, key: &str) -> Result<Option<(Bytes, Version)>, Fault> {
        let mut file = match self.open(key) {
            Err(Fault::Missing) => return Ok(None),
            other => other?,
        };
        let (version, mut data) = (version_of(&stat_of(&file)?), Vec::new());
        file.read_to_end(&mut data)?;
        Ok(Some((data.into(), version)))
    }

    pub(super) fn read(&self, key: &str, version: Option<&Version>, range: Range<u64>) -> Result<Bytes, Fault> {
        let mut file = self.open(key)?;
        if range.end > file.metadata()?.len() {
            return Err(Fault::Changed);
        }
        let length = range.end.saturating_sub(range.start);
        let mut data = Vec::with_capacity(length as usize);
        file.seek(SeekFrom::Start(range.start))?;
        (&file).take(length).read_to_end(&mut data)?;
        // Checked last, since another program may write the file in place while it is being read.
        let now = version_of(&stat_of(&file)?);
        if data.len() as u64 != length || version.is_some_and(|version| *version != now) {
            return Err(Fault::Changed);
        }
        Ok(data.into())
    }

    /// None for each file that is empty, is not there with this version and size, or cannot be read.
    pub(super) fn read_many(&self, files: &[(String, Version, u64)]) -> Vec<Option<Bytes>> {
        let mut read = Vec::with_capacity(files.len());
        for files in files.chunk_by(|(a, ..), (b, ..)| folder_of(a) == folder_of(b)) {
            let folder = self.path(&files[0].0).and_then(|path| File::open(parent(&path))).ok();
            read.extend(files.iter().map(|(key, version, size)| read_in(folder.as_ref()?, key, version, *size)));
        }
        read
    }

    pub(super) fn put(&self, key: &str, data: &Pieces, condition: &Condition) -> Result<Version, Fault> {
        let path = self.path(key)?;
        // A write that is bound to fail need not pay for an fsync first.
        check(&path, condition)?;
        self.write(&path, condition, |file| Ok(data.write_to(file)?))
    }

    pub(super) fn copy(&self, mut source: File, version: &Version, to: &str) -> Result<(), Fault> {
        let fill = |file: &mut File| {
            io::copy(&mut source, file)?;
            if version_of(&stat_of(&source)?) == *version { Ok(()) } else { Err(Fault::Changed) }
        };
        self.write(&self.path(to)?, &Condition::Always, fill).map(drop)
    }

    pub(super) fn delete(&self, key: &str, version: Option<&Version>) -> Result<(), Fault> {
        self.deleting_in(parent(&self.path(key)?), |folder| remove(folder, key, version))
    }

    /// Gives those that it could not delete.
    pub(super) fn delete_many<'a>(&self, files: impl Iterator<Item = &'a (String, Version)>) -> Vec<(String, Version)> {
        let (mut files, mut left) = (files.peekable(), Vec::new());
        while let Some(first) = files.next() {
            let others = iter::from_fn(|| files.next_if(|(key, _)| folder_of(key) == folder_of(&first.0)));
            let mut in_folder = iter::once(first).chain(others);
            let delete = |folder: &File| {
                let stays = |(key, version): &&(String, Version)| {
                    !is_key(name_of(key)) || remove(folder, key, Some(version)).is_err()
                };
                left.extend(in_folder.by_ref().filter(stays).cloned());
                Ok(())
            };
            if !self.path(&first.0).is_ok_and(|path| self.deleting_in(parent(&path), delete).is_ok()) {
                left.push(first.clone());
            }
        }
        left
    }

    fn deleting_in(&self, folder: &Path, delete: impl FnOnce(&File) -> Result<(), Fault>) -> Result<(), Fault> {
        let Some(opened) = found(File::open(folder))? else { return Ok(()) };
        // No rename may come between a check and its removal. Another deletion may.
        let locked = Locked::share(opened)?;
        delete(&locked.0)?;
        drop(locked);
        // Also where the file was missing: a process that was killed may have removed it and never synced.
        self.unsynced.lock().unwrap_or_else(PoisonError::into_inner).insert(folder.to_owned());
        Ok(())
    }

    /// Fills a temporary file and moves it to `path`.
    pub(super) fn write(
        &self,
        path: &Path,
        condition: &Condition,
        fill: impl FnOnce(&mut File) -> Result<(), Fault>,
    ) -> Result<Version, Fault> {
        let temporary = path.with_file_name(format!("{OWN_PREFIX}tmp-{}", unique_id()));
        let mut file = create_new(&temporary)?;
        let written = (|| {
            fill(&mut file)?;
            let version = seal(&file)?;
            self.rename(&temporary, path, condition)?;
            Ok(version)
        })();
        if written.is_err() {
            // What is left, if this fails too, is a hidden file that nothing reads.
            let _ = fs::remove_file(&temporary);
        }
        written
    }

    /// Renames within a folder, durably. The folder's lock makes the check and the rename one step for all processes.
    pub(super) fn rename(&self, from: &Path, to: &Path, condition: &Condition) -> Result<(), Fault> {
        self.sync_deletions()?;
        let folder = File::open(parent(to))?;
        let locked = Locked::wait(folder.try_clone()?)?;
        check(to, condition)?;
        fs::rename(from, to)?;
        drop(locked);
        Ok(folder.sync_all()?)
    }

    fn sync_deletions(&self) -> io::Result<()> {
        // Held throughout, so that a second writer does not get ahead of the fsync.
        let mut unsynced = self.unsynced.lock().unwrap_or_else(PoisonError::into_inner);
        unsynced.iter().try_for_each(|folder| found(sync_folder(folder)).map(drop))?;
        unsynced.clear();
        Ok(())
    }
}

fn is_key(key: &str) -> bool {
    let is_refused = |name: &[u8]| matches!(name, b"" | b"." | b"..") || name.starts_with(OWN_PREFIX.as_bytes());
    !key.as_bytes().split(|byte| *byte == b'/').any(is_refused)
}

/// With its last slash.
fn folder_of(key: &str) -> &str {
    &key[..key.rfind('/').map_or(0, |slash| slash + 1)]
}

pub(super) fn name_of(key: &str) -> &str {
    &key[folder_of(key).len()..]
}

/// `folder` is the one that holds the key's file.
fn read_in(folder: &File, key: &str, version: &Version, size: u64) -> Option<Bytes> {
    let name = Some(name_of(key)).filter(|name| is_key(name) && size > 0)?;
    let open = |flags| openat(folder, name, flags | OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK, Mode::empty());
    // Noting the time of a read takes longer than the read. Only a file's owner may leave that out.
    let file = open(OFlags::NOATIME).or_else(|_| open(OFlags::empty())).ok()?;
    let mut data = Vec::with_capacity(size as usize);
    let length = rustix::io::read(&file, spare_capacity(&mut data)).ok()?;
    let is_as_asked = |stat: Stat| is_file(&stat) && version_of(&stat) == *version;
    (length as u64 == size && fstat(&file).is_ok_and(is_as_asked)).then(|| data.into())
}

/// `folder` is the one that holds the key's file.
fn remove(folder: &File, key: &str, version: Option<&Version>) -> Result<(), Fault> {
    let name = name_of(key);
    match stat_in(folder, name)? {
        Some(stat) if version.is_some_and(|version| *version != version_of(&stat)) => Err(Fault::Changed),
        Some(_) => Ok(found(unlinkat(folder, name, AtFlags::empty()).map_err(Into::into)).map(drop)?),
        None => Ok(()),
    }
}

fn check(path: &Path, condition: &Condition) -> Result<(), Fault> {
    let holds = match condition {
        Condition::Always => true,
        Condition::Absent => stat_at(path)?.is_none(),
        Condition::Is(version) => stat_at(path)?.is_some_and(|stat| version_of(&stat) == *version),
    };
    if holds { Ok(()) } else { Err(Fault::Changed) }
}

/// Makes a written file durable, with a version of its own: the kernel's file times only tick every few milliseconds.
pub(super) fn seal(file: &File) -> io::Result<Version> {
    file.set_modified(SystemTime::now())?;
    file.sync_all()?;
    Ok(version_of(&stat_of(file)?))
}

/// Leaves out the inode, so that a storage folder can be moved or restored and keep its versions.
pub(super) fn version_of(stat: &Stat) -> Version {
    let mut text = String::with_capacity(32);
    _ = write!(text, "{:x}.{:x}-{:x}", stat.st_mtime, stat.st_mtime_nsec, stat.st_size);
    Version(text)
}

pub(super) fn entry(key: String, stat: &Stat) -> Entry {
    let modified = Timestamp::new(stat.st_mtime, stat.st_mtime_nsec as i32).unwrap_or_default();
    Entry { key, size: stat.st_size as u64, version: version_of(stat), modified }
}

/// None unless it is a file.
pub(super) fn stat_at(path: &Path) -> io::Result<Option<Stat>> {
    stat_in(CWD, path)
}

/// The same. A path from an open folder takes less time to follow than one from the root.
pub(super) fn stat_in(folder: impl AsFd, path: impl Arg) -> io::Result<Option<Stat>> {
    Ok(found(statat(folder, path, AtFlags::empty()).map_err(Into::into))?.filter(is_file))
}

pub(super) fn stat_of(file: &File) -> io::Result<Stat> {
    Ok(fstat(file)?)
}

fn is_file(stat: &Stat) -> bool {
    FileType::from_raw_mode(stat.st_mode).is_file()
}

pub(super) fn found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}

pub(super) fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

pub(super) fn unique_id() -> String {
    format!("{:016x}", RandomState::new().hash_one(SystemTime::now()))
}

pub(super) fn create_new(path: &Path) -> io::Result<File> {
    create_folder(parent(path))?;
    File::create_new(path)
}

pub(super) fn create_folder(folder: &Path) -> io::Result<()> {
    if folder.is_dir() {
        return Ok(());
    }
    create_folder(parent(folder))?;
    match fs::create_dir(folder) {
        Err(error) if !folder.is_dir() => Err(error),
        _ => sync_folder(parent(folder)),
    }
}

pub(super) fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}
