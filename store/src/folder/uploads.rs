//! An upload is one hidden file beside its key, published by a rename.
//!
//! Each part is appended, and its tag is its place in the file. Unless a part was sent twice, the file is then the
//! object as it stands. The write id is an extended attribute, which the rename carries along.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Read, Seek, SeekFrom},
    ops::Range,
    path::{Path, PathBuf},
};

use rustix::fs::{XattrFlags, fgetxattr, fsetxattr};

use super::{
    Fault, OWN_PREFIX,
    disk::{Disk, create_new, found, parent, seal, stat_at, sync_folder, unique_id},
    locks::Locked,
};
use crate::{Condition, Found, Pieces};

const WRITE_ID: &str = "user.sluice.write-id";

impl Disk {
    fn staged(&self, key: &str, id: &str) -> io::Result<PathBuf> {
        if id.contains('/') {
            return Err(invalid("not an upload to a folder"));
        }
        Ok(self.path(key)?.with_file_name(format!("{OWN_PREFIX}upload-{id}")))
    }

    pub(super) fn begin_upload(&self, key: &str, write_id: &str) -> Result<String, Fault> {
        let id = unique_id();
        let path = self.staged(key, &id)?;
        // A name that is too long fails here, before anything is committed to it.
        stat_at(&self.path(key)?)?;
        stamp(&create_new(&path)?, write_id.as_bytes());
        sync_folder(parent(&path))?;
        Ok(id)
    }

    pub(super) fn put_part(&self, key: &str, id: &str, data: &Pieces) -> Result<String, Fault> {
        let staged = lock_staged(&self.staged(key, id)?)?;
        let start = staged.0.metadata()?.len();
        data.write_to(&staged.0)?;
        seal(&staged.0)?;
        Ok(format!("{start}-{}", start + data.len() as u64))
    }

    pub(super) fn complete_upload(&self, key: &str, id: &str, tags: &[String]) -> Result<(), Fault> {
        let parts = tags.iter().map(|tag| place(tag)).collect::<Option<Vec<_>>>();
        let parts = parts.ok_or_else(|| invalid("not the tag of a part"))?;
        let size: u64 = parts.iter().map(|part| part.end - part.start).sum();
        // Such parts would pass below for ones that were already put together.
        if parts.iter().all(|part| part.end <= size) && !parts.is_sorted_by(|a, b| a.end <= b.start) {
            return Err(invalid("its parts were not sent in order").into());
        }
        let path = self.staged(key, id)?;
        loop {
            let mut staged = lock_staged(&path)?;
            if staged.0.metadata()?.len() == size {
                return self.rename(&path, &self.path(key)?, &Condition::Absent);
            }
            self.write(&path, &Condition::Always, |file| {
                stamp(file, &stamp_of(&staged.0));
                Ok(copy_parts(&mut staged.0, &parts, file)?)
            })?;
        }
    }

    pub(super) fn abort_upload(&self, key: &str, id: &str) -> Result<(), Fault> {
        let path = self.staged(key, id)?;
        match lock_staged(&path) {
            Ok(_locked) => Ok(fs::remove_file(path)?),
            Err(Fault::Missing) => Ok(()),
            Err(fault) => Err(fault),
        }
    }

    pub(super) fn upload_exists(&self, key: &str, id: &str) -> Result<bool, Fault> {
        Ok(stat_at(&self.staged(key, id)?)?.is_some())
    }

    pub(super) fn written_by(&self, key: &str, write_id: &str) -> Result<Found, Fault> {
        match self.open(key) {
            Ok(file) if write_id.is_empty() || stamp_of(&file) == write_id.as_bytes() => Ok(Found::Ours),
            Ok(_) => Ok(Found::Other),
            Err(Fault::Missing) => Ok(Found::Absent),
            Err(fault) => Err(fault),
        }
    }
}

/// On a file system with no extended attributes the file then counts as another's, which loses nothing: in a folder
/// the witness tells that it was published.
fn stamp(file: &File, write_id: &[u8]) {
    let _ = fsetxattr(file, WRITE_ID, write_id, XattrFlags::empty());
}

fn stamp_of(file: &File) -> Vec<u8> {
    let mut write_id = [0; 256];
    let length = fgetxattr(file, WRITE_ID, &mut write_id[..]).unwrap_or(0);
    write_id[..length].to_vec()
}

/// The lock keeps a late part out of a file that has been published.
fn lock_staged(path: &Path) -> Result<Locked, Fault> {
    loop {
        let file = found(File::options().read(true).append(true).open(path))?.ok_or(Fault::Missing)?;
        let locked = Locked::wait(file)?;
        if locked.is_at(path)? {
            return Ok(locked);
        }
    }
}

fn copy_parts(from: &mut File, parts: &[Range<u64>], to: &mut File) -> io::Result<()> {
    for part in parts {
        from.seek(SeekFrom::Start(part.start))?;
        if io::copy(&mut (&*from).take(part.end - part.start), to)? != part.end - part.start {
            return Err(invalid("its staged file is shorter than its parts"));
        }
    }
    Ok(())
}

fn place(tag: &str) -> Option<Range<u64>> {
    let (start, end) = tag.split_once('-')?;
    Some(start.parse().ok()?..end.parse().ok()?).filter(|part| part.start <= part.end)
}

fn invalid(message: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, message)
}
