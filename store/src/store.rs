//! The operations that Sluice needs of its storage.

use std::{fmt::Debug, ops::Range, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sluice_model::Storage;

use crate::{
    Error, Pieces, Report, Result, Role,
    folder::{Folder, Names},
    s3::Bucket,
};

/// Every part of an upload but the last has at least this size, as S3 requires.
pub const MIN_PART_BYTES: usize = 5 << 20;

/// Tells one content of an object from another: its ETag.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Version(pub String);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Relative to the storage's URL, with `/` between folders.
    pub key: String,
    pub size: u64,
    pub version: Version,
    pub modified: Timestamp,
}

/// Where a listing in pages goes on. The default is its start.
#[derive(Clone, Debug, Default)]
pub struct Bookmark {
    pub(crate) after: Option<String>,
    /// The local folders that the listing is in, the innermost last.
    pub(crate) open_folders: Vec<Names>,
}

impl Bookmark {
    pub(crate) fn after(key: Option<&str>) -> Self {
        Self { after: key.map(str::to_owned), ..Self::default() }
    }
}

#[derive(Debug, Default)]
pub struct Page {
    pub entries: Vec<Entry>,
    /// None when there are no more.
    pub next: Option<Bookmark>,
}

/// When a write may take effect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Condition {
    Always,
    Absent,
    Is(Version),
}

/// An object that is being uploaded. It is not listed and cannot be read until the upload is completed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Upload {
    pub key: String,
    pub id: String,
}

/// Whose object has a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Found {
    Absent,
    Ours,
    Other,
}

/// What a store grants to one who asks for a lock.
pub enum Lock {
    /// Ours until this is dropped or the process ends.
    Held(Box<dyn Send + Sync>),
    /// A live process has it.
    Taken,
    /// The store has no locks, so its users keep leases with heartbeats.
    Unsupported,
}

/// A write that has returned is durable, and a reader sees all of an object or none of it.
#[async_trait]
pub trait Store: Debug + Send + Sync {
    /// A key as users write it, for messages: `s3://bucket/prefix/key`, or a path.
    fn url(&self, key: &str) -> String;

    /// The first `limit` objects whose keys start with `prefix` and sort after `after`, in byte order, subfolders
    /// included. Fewer than `limit` means that there are no more.
    async fn list(&self, prefix: &str, after: Option<&str>, limit: usize) -> Result<Vec<Entry>>;

    /// The next objects of a listing in pages, each as it is now. One that was added since the first page may be left out.
    async fn list_page(&self, prefix: &str, from: &Bookmark, limit: usize) -> Result<Page> {
        let entries = self.list(prefix, from.after.as_deref(), limit).await?;
        let last = entries.last().filter(|_| entries.len() == limit);
        Ok(Page { next: last.map(|last| Bookmark::after(Some(&last.key))), entries })
    }

    /// The folders whose keys start with `prefix`, each with its last slash, where they can be found for less than a
    /// listing of their objects.
    async fn folders(&self, _prefix: &str) -> Result<Option<Vec<String>>> {
        Ok(None)
    }

    async fn stat(&self, key: &str) -> Result<Option<Entry>>;

    async fn get(&self, key: &str) -> Result<Option<(Bytes, Version)>>;

    /// Exactly these bytes of an object. Fails with `Changed` unless it still has `version`, where one is given.
    async fn read(&self, key: &str, version: Option<&Version>, range: Range<u64>) -> Result<Bytes>;

    /// Reads small objects whole, each given with its version and size, where doing many at once is cheaper. Gives None
    /// for each that it has not read, of which [`Self::read`] tells more, and for an empty one.
    async fn read_many(&self, objects: Vec<(String, Version, u64)>) -> Vec<Option<Bytes>> {
        vec![None; objects.len()]
    }

    /// Fails with `Changed` when the condition does not hold.
    async fn put(&self, key: &str, data: Bytes, condition: Condition) -> Result<Version>;

    /// As [`Self::put`], with no condition.
    async fn put_pieces(&self, key: &str, data: Pieces) -> Result<Version> {
        self.put(key, data.join(), Condition::Always).await
    }

    /// The same bytes as this store writes them, so that a caller who sends them more than once has them joined once.
    fn ready_to_write(&self, data: Pieces) -> Pieces {
        data.join().into()
    }

    /// A missing object is no error. Fails with `Changed`, and leaves the object, when it no longer has `version`.
    /// It is durable before any later `put`, `copy` or `complete_upload` through this store takes effect.
    async fn delete(&self, key: &str, version: Option<&Version>) -> Result<()>;

    /// Deletes as [`Self::delete`] does, where doing many at once is cheaper. Gives those that it has not deleted.
    async fn delete_many(&self, objects: Vec<(String, Version)>) -> Vec<(String, Version)> {
        objects
    }

    /// Copies an object of any size. Fails with `NotFound`, or with `Changed` when it no longer has its version.
    async fn copy(&self, from: &Entry, to: &str) -> Result<()>;

    /// The object will carry `write_id`: up to 64 ASCII letters, digits and dashes, or none if it is empty.
    async fn begin_upload(&self, key: &str, write_id: &str) -> Result<Upload>;

    /// Stores part `number`, counted from 1 and sent in order, and returns its tag. Sending it again replaces it.
    async fn put_part(&self, upload: &Upload, number: u32, data: Pieces) -> Result<String>;

    /// Makes the object appear, in one try: only after `Unavailable` may a call that failed have taken effect. No error
    /// says whether an earlier call did, which is for [`Self::written_by`] to tell.
    ///
    /// - `NotFound`: the upload is gone, because it was completed, aborted, swept or lost.
    /// - `Changed`: an object has the key, which may be this upload's own. Some stores then end the upload.
    /// - `UploadBroken`: it takes a new upload.
    ///
    /// But for [`Self::may_complete_twice`], an upload makes its object once. Completing it again fails, or succeeds without effect.
    async fn complete_upload(&self, upload: &Upload, tags: &[String]) -> Result<()>;

    /// A missing upload is no error.
    async fn abort_upload(&self, upload: &Upload) -> Result<()>;

    /// True can be trusted only where [`Self::completes_atomically`]: SeaweedFS says it of any upload.
    async fn upload_exists(&self, upload: &Upload) -> Result<bool>;

    /// Whether the object at `key` came from an upload with this write id. With an empty id any object is ours, since
    /// the first release stamped none.
    async fn written_by(&self, key: &str, write_id: &str) -> Result<Found>;

    /// Whether an upload that is gone, and was neither aborted nor swept, is certain to have made its object. Only then
    /// does a witness upload prove a publish. True of a folder and of AWS.
    fn completes_atomically(&self) -> bool;

    /// Whether a crash in a completion can leave both the object and an upload that makes it a second time, once a
    /// reader has taken it. True of SeaweedFS.
    async fn may_complete_twice(&self, _key: &str) -> Result<bool> {
        Ok(false)
    }

    async fn lock(&self, key: &str) -> Result<Lock>;

    /// The whole bucket or file system that this store is a folder of, with that folder's key, which ends in `/`.
    fn whole(&self) -> Option<(Arc<dyn Store>, String)> {
        None
    }

    /// Whether a live process has this lock, found out without writing. None where the store has no locks.
    async fn is_locked(&self, _key: &str) -> Result<Option<bool>> {
        Ok(None)
    }

    /// Tries what the guarantee needs of a store in this role, with objects in `folder` that it removes again.
    async fn check(&self, folder: &str, role: Role) -> Result<Report>;

    /// Refuses a store that lacks anything for this role.
    async fn probe(&self, folder: &str, role: Role) -> Result<()> {
        self.check(folder, role).await?.require()
    }
}

/// Opens a bucket or a folder. The `AWS_*` keys are read from variables that start with `credentials_prefix`, where
/// those are set, and otherwise found by the SDK's usual chain.
pub async fn open(storage: &Storage, credentials_prefix: &str) -> Result<Arc<dyn Store>> {
    open_with(storage, &|name| std::env::var(format!("{credentials_prefix}{name}")).ok()).await
}

/// Gives the value of an `AWS_*` variable that is meant for one store, as those of its Secret are.
pub type Variables<'a> = &'a (dyn Fn(&str) -> Option<String> + Sync);

/// As [`open`], with the store's own variables from anywhere.
pub async fn open_with(storage: &Storage, own: Variables<'_>) -> Result<Arc<dyn Store>> {
    storage.validate().map_err(|invalid| Error::Refused(format!("storage.{invalid}")))?;
    Ok(match storage.bucket() {
        Some(bucket) => Arc::new(Bucket::new(storage, bucket, own).await),
        None => Arc::new(Folder::new(&storage.url)?),
    })
}
