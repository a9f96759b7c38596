//! A local folder as a store. Each call does any work that may block on tokio's blocking threads.

mod disk;
mod listing;
mod locks;
mod uploads;

use std::{
    iter,
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use async_trait::async_trait;
use bytes::Bytes;

use self::disk::Disk;
pub(crate) use self::listing::Names;
use crate::{
    Bookmark, Condition, Entry, Error, Found, Lock, Need, Page, Pieces, Report, Result, Role, Store, Upload, Version,
    probe::{Probe, Probed},
};

/// Starts the name of every temporary, staged and lock file. No key has it, and no listing shows it.
const OWN_PREFIX: &str = ".sluice-";

/// A deletion may wait for the disk, as where freed blocks are discarded at once.
const DELETING_THREADS: usize = 32;

#[derive(Debug)]
pub(crate) struct Folder(Arc<Disk>);

impl Folder {
    /// Nothing is created until something is written.
    pub(crate) fn new(root: &str) -> Result<Self> {
        let root = std::path::absolute(root).map_err(|error| Error::Refused(format!("folder {root:?}: {error}")))?;
        Ok(Self(Arc::new(Disk::new(root))))
    }

    async fn with<T: Send + 'static>(
        &self,
        key: &str,
        work: impl FnOnce(&Disk, &str) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T> {
        let (disk, owned) = (self.0.clone(), key.to_owned());
        let done = tokio::task::spawn_blocking(move || work(&disk, &owned)).await;
        done.map_err(|error| Error::Unavailable(format!("{}: {error}", self.url(key))))?
            .map_err(|fault| fault.about(self.url(key)))
    }
}

/// An [`Error`] that has yet to be told which file it is about.
#[derive(Debug)]
enum Fault {
    Missing,
    Changed,
    Io(std::io::Error),
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self::Io(error)
    }
}

impl Fault {
    fn about(self, url: String) -> Error {
        use std::io::ErrorKind::*;
        let error = match self {
            Self::Missing => return Error::NotFound(url),
            Self::Changed => return Error::Changed(url),
            Self::Io(error) => error,
        };
        let way_out = match error.kind() {
            StorageFull | QuotaExceeded => "free some space",
            PermissionDenied | ReadOnlyFilesystem => "give this user access, or use another folder",
            NotADirectory | IsADirectory | AlreadyExists => "a file and a folder cannot share a name, so move one",
            InvalidFilename | InvalidInput => "use another name",
            InvalidData => "something other than Sluice changed it",
            _ => return Error::Unavailable(format!("{url}: {error}")),
        };
        Error::Refused(format!("{url}: {error}; {way_out}"))
    }
}

impl Probed for Folder {}

#[async_trait]
impl Store for Folder {
    fn url(&self, key: &str) -> String {
        self.0.root.join(key.trim_start_matches('/')).display().to_string()
    }

    async fn list(&self, prefix: &str, after: Option<&str>, limit: usize) -> Result<Vec<Entry>> {
        Ok(self.list_page(prefix, &Bookmark::after(after), limit).await?.entries)
    }

    async fn list_page(&self, prefix: &str, from: &Bookmark, limit: usize) -> Result<Page> {
        let from = from.clone();
        self.with(prefix, move |disk, prefix| disk.list(prefix, from, limit)).await
    }

    async fn folders(&self, prefix: &str) -> Result<Option<Vec<String>>> {
        self.with(prefix, Disk::folders).await.map(Some)
    }

    async fn stat(&self, key: &str) -> Result<Option<Entry>> {
        self.with(key, Disk::stat).await
    }

    async fn get(&self, key: &str) -> Result<Option<(Bytes, Version)>> {
        self.with(key, Disk::get).await
    }

    async fn read(&self, key: &str, version: Option<&Version>, range: Range<u64>) -> Result<Bytes> {
        let version = version.cloned();
        self.with(key, move |disk, key| disk.read(key, version.as_ref(), range)).await
    }

    async fn read_many(&self, objects: Vec<(String, Version, u64)>) -> Vec<Option<Bytes>> {
        let count = objects.len();
        self.with("", move |disk, _| Ok(disk.read_many(&objects))).await.unwrap_or_else(|_| vec![None; count])
    }

    async fn put(&self, key: &str, data: Bytes, condition: Condition) -> Result<Version> {
        self.with(key, move |disk, key| disk.put(key, &data.into(), &condition)).await
    }

    async fn put_pieces(&self, key: &str, data: Pieces) -> Result<Version> {
        self.with(key, move |disk, key| disk.put(key, &data, &Condition::Always)).await
    }

    fn ready_to_write(&self, data: Pieces) -> Pieces {
        data
    }

    async fn delete(&self, key: &str, version: Option<&Version>) -> Result<()> {
        let version = version.cloned();
        self.with(key, move |disk, key| disk.delete(key, version.as_ref())).await
    }

    async fn delete_many(&self, objects: Vec<(String, Version)>) -> Vec<(String, Version)> {
        // Threads that take turns work on neighbouring files, which a disk frees sooner than scattered ones.
        let shared = Arc::new((objects, AtomicUsize::new(0)));
        let delete = |_| {
            let shared = Arc::clone(&shared);
            self.with("", move |disk, _| {
                let (objects, next) = &*shared;
                Ok(disk.delete_many(iter::from_fn(|| objects.get(next.fetch_add(1, Relaxed)))))
            })
        };
        let threads = shared.0.len().min(DELETING_THREADS);
        let left: Result<Vec<_>> = futures::future::join_all((0..threads).map(delete)).await.into_iter().collect();
        left.map_or_else(|_| shared.0.clone(), |left| left.concat())
    }

    async fn copy(&self, from: &Entry, to: &str) -> Result<()> {
        let version = from.version.clone();
        let source = self.with(&from.key, Disk::open).await?;
        match self.with(to, move |disk, to| disk.copy(source, &version, to)).await {
            Err(Error::Changed(_)) => Err(Error::Changed(self.url(&from.key))),
            other => other,
        }
    }

    async fn begin_upload(&self, key: &str, write_id: &str) -> Result<Upload> {
        let write_id = write_id.to_owned();
        let id = self.with(key, move |disk, key| disk.begin_upload(key, &write_id)).await?;
        Ok(Upload { key: key.to_owned(), id })
    }

    async fn put_part(&self, upload: &Upload, _number: u32, data: Pieces) -> Result<String> {
        let id = upload.id.clone();
        self.with(&upload.key, move |disk, key| disk.put_part(key, &id, &data)).await
    }

    async fn complete_upload(&self, upload: &Upload, tags: &[String]) -> Result<()> {
        let (id, tags) = (upload.id.clone(), tags.to_vec());
        self.with(&upload.key, move |disk, key| disk.complete_upload(key, &id, &tags)).await
    }

    async fn abort_upload(&self, upload: &Upload) -> Result<()> {
        let id = upload.id.clone();
        self.with(&upload.key, move |disk, key| disk.abort_upload(key, &id)).await
    }

    async fn upload_exists(&self, upload: &Upload) -> Result<bool> {
        let id = upload.id.clone();
        self.with(&upload.key, move |disk, key| disk.upload_exists(key, &id)).await
    }

    async fn written_by(&self, key: &str, write_id: &str) -> Result<Found> {
        let write_id = write_id.to_owned();
        self.with(key, move |disk, key| disk.written_by(key, &write_id)).await
    }

    fn completes_atomically(&self) -> bool {
        true
    }

    fn whole(&self) -> Option<(Arc<dyn Store>, String)> {
        let root = self.0.root.canonicalize().ok()?;
        let key = root.to_str()?.strip_prefix('/').filter(|key| !key.is_empty())?;
        Some((Arc::new(Self::new("/").ok()?), format!("{key}/")))
    }

    async fn lock(&self, key: &str) -> Result<Lock> {
        self.with(key, Disk::lock).await
    }

    async fn is_locked(&self, key: &str) -> Result<Option<bool>> {
        self.with(key, Disk::is_locked).await.map(Some)
    }

    /// All else is this module's own work, and does not depend on the file system.
    async fn check(&self, folder: &str, role: Role) -> Result<Report> {
        match role {
            Role::State => Probe::new(self, folder, role).run(&[Need::ConditionalWrites]).await,
            Role::Output => Ok(Report { url: self.url(""), findings: Vec::new() }),
        }
    }
}
