//! An S3-compatible bucket as a store.

mod client;
mod copy;
mod errors;
mod listing;
mod quirks;
mod uploads;

use std::{fmt, ops::Range};

use async_trait::async_trait;
use aws_sdk_s3::{Client, operation::head_object::HeadObjectOutput, primitives::DateTime};
use bytes::Bytes;
use jiff::Timestamp;
use sluice_model::Storage;
use tokio::sync::Mutex;

use self::{
    quirks::{Quirks, paced},
    uploads::WRITE_ID,
};
use crate::{
    Condition, Entry, Error, Found, Lock, Need, Pieces, Report, Result, Role, Store, Upload, Version,
    probe::{Probe, Probed},
};

/// The SDK repeats a request that fails, but not one whose body is cut.
const BODY_ATTEMPTS: u32 = 3;

/// The endpoint, URL and role of each store that has passed a probe, which the slots of one process need not repeat.
static PASSED: Mutex<Vec<(Option<String>, String, Role)>> = Mutex::const_new(Vec::new());

pub(crate) struct Bucket {
    client: Client,
    name: String,
    /// Empty, or ends in `/`.
    prefix: String,
    /// None for AWS.
    endpoint: Option<String>,
    quirks: Quirks,
}

impl fmt::Debug for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.url_of(""))
    }
}

impl Bucket {
    pub(crate) async fn new(storage: &Storage, (name, prefix): (&str, &str), own: crate::Variables<'_>) -> Self {
        let (client, endpoint) = client::connect(storage, own).await;
        let prefix = if prefix.is_empty() { String::new() } else { format!("{prefix}/") };
        Self { client, name: name.to_owned(), prefix, endpoint, quirks: Quirks::default() }
    }

    fn full(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }

    fn url_of(&self, key: &str) -> String {
        format!("s3://{}/{}{key}", self.name, self.prefix)
    }

    /// TLS guards a body as well as signing its hash does, and for less.
    fn is_encrypted(&self) -> bool {
        self.endpoint.as_ref().is_none_or(|endpoint| endpoint.starts_with("https://"))
    }

    /// Some stores quote an ETag in one reply and not in another.
    fn version(&self, key: &str, e_tag: Option<String>) -> Result<Version> {
        let e_tag = e_tag.ok_or_else(|| {
            Error::Refused(format!("{}: the reply has no ETag; check that storage.endpoint is S3", self.url_of(key)))
        })?;
        Ok(Version(format!("\"{}\"", e_tag.trim_matches('"'))))
    }

    fn entry(&self, key: &str, size: Option<i64>, e_tag: Option<String>, time: Option<DateTime>) -> Result<Entry> {
        let modified = time.and_then(|time| Timestamp::from_nanosecond(time.as_nanos()).ok()).unwrap_or_default();
        let size = size.unwrap_or_default().unsigned_abs();
        Ok(Entry { key: key.to_owned(), size, version: self.version(key, e_tag)?, modified })
    }

    /// Fails unless the object exists and has `version`.
    async fn require(&self, key: &str, version: Option<&Version>) -> Result<()> {
        match self.stat(key).await? {
            None => Err(Error::NotFound(self.url_of(key))),
            Some(entry) if version.is_some_and(|version| *version != entry.version) => {
                Err(Error::Changed(self.url_of(key)))
            }
            Some(_) => Ok(()),
        }
    }

    async fn head(&self, key: &str) -> Result<Option<HeadObjectOutput>> {
        let request = self.client.head_object().bucket(&self.name).key(self.full(key));
        match request.clone().send().await {
            Err(error) if errors::status(&error) == Some(404) => {}
            reply => return reply.map(Some).map_err(|error| self.explain(key, error)),
        }
        // The reply to a HEAD has no body, and so no error code. That to a GET has.
        match self.fetch(key, None, Some("bytes=0-0".into())).await {
            Err(Error::NotFound(_)) => Ok(None),
            // An empty object has no such range.
            Ok(_) | Err(Error::Changed(_)) => request.send().await.map(Some).map_err(|error| self.explain(key, error)),
            Err(error) => Err(error),
        }
    }

    async fn fetch(&self, key: &str, version: Option<&Version>, range: Option<String>) -> Result<(Bytes, Version)> {
        let request = self.client.get_object().bucket(&self.name).key(self.full(key));
        let request = request.set_if_match(version.map(|version| version.0.clone())).set_range(range);
        let mut attempt = 1;
        loop {
            let reply = request.clone().send().await.map_err(|error| self.explain(key, error))?;
            match reply.body.collect().await {
                Ok(body) => return Ok((body.into_bytes(), self.version(key, reply.e_tag)?)),
                Err(_) if attempt < BODY_ATTEMPTS => attempt += 1,
                Err(error) => {
                    let (url, cause) = (self.url_of(key), errors::causes(&error));
                    return Err(Error::Unavailable(format!("{url}: the connection was cut: {cause}")));
                }
            }
        }
    }
}

fn found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::NotFound(_)) => Ok(None),
        other => other.map(Some),
    }
}

#[async_trait]
impl Probed for Bucket {
    async fn put_unchecked(&self, key: &str, data: Bytes, condition: Condition) -> Result<Version> {
        let (data, if_none_match) = (&data, &(condition == Condition::Absent).then(|| "*".to_owned()));
        let put = |if_match: Option<String>| async move {
            let send = || {
                let request = self.client.put_object().bucket(&self.name).key(self.full(key)).body(data.clone().into());
                let request =
                    request.set_if_match(if_match.clone()).set_if_none_match(if_none_match.clone()).customize();
                if self.is_encrypted() { request.disable_payload_signing() } else { request }.send()
            };
            self.version(key, paced(send).await.map_err(|error| self.explain(key, error))?.e_tag)
        };
        let Condition::Is(version) = &condition else { return put(None).await };
        match self.if_match(key, version, |e_tag| put(Some(e_tag))).await {
            Err(Error::NotFound(url)) => Err(Error::Changed(url)),
            written => written,
        }
    }

    async fn list_unsorted(&self, prefix: &str, after: Option<&str>, limit: usize) -> Result<Vec<Entry>> {
        self.list_as_served(prefix, after, limit).await
    }
}

#[async_trait]
impl Store for Bucket {
    fn url(&self, key: &str) -> String {
        self.url_of(key)
    }

    async fn list(&self, prefix: &str, after: Option<&str>, limit: usize) -> Result<Vec<Entry>> {
        self.list_sorted(prefix, after, limit).await
    }

    async fn stat(&self, key: &str) -> Result<Option<Entry>> {
        let reply = self.head(key).await?;
        reply.map(|head| self.entry(key, head.content_length, head.e_tag, head.last_modified)).transpose()
    }

    async fn get(&self, key: &str) -> Result<Option<(Bytes, Version)>> {
        found(self.fetch(key, None, None).await)
    }

    async fn read(&self, key: &str, version: Option<&Version>, range: Range<u64>) -> Result<Bytes> {
        if range.is_empty() {
            return self.require(key, version).await.map(|()| Bytes::new());
        }
        let (data, _) = self.fetch(key, version, Some(format!("bytes={}-{}", range.start, range.end - 1))).await?;
        if data.len() as u64 == range.end - range.start { Ok(data) } else { Err(Error::Changed(self.url_of(key))) }
    }

    async fn put(&self, key: &str, data: Bytes, condition: Condition) -> Result<Version> {
        // MinIO lets `If-Match` pass when there is no object.
        if matches!(condition, Condition::Is(_)) && self.endpoint.is_some() && self.stat(key).await?.is_none() {
            return Err(Error::Changed(self.url_of(key)));
        }
        self.put_unchecked(key, data, condition).await
    }

    async fn delete(&self, key: &str, version: Option<&Version>) -> Result<()> {
        // MinIO ignores `If-Match` on a delete.
        if version.is_some() && self.endpoint.is_some() && found(self.require(key, version).await)?.is_none() {
            return Ok(());
        }
        let delete = |if_match| async move {
            let request = self.client.delete_object().bucket(&self.name).key(self.full(key)).set_if_match(if_match);
            found(paced(|| request.clone().send()).await.map_err(|error| self.explain(key, error))).map(drop)
        };
        match version {
            Some(version) => self.if_match(key, version, |e_tag| delete(Some(e_tag))).await,
            None => delete(None).await,
        }
    }

    async fn copy(&self, from: &Entry, to: &str) -> Result<()> {
        self.copy_in_parts_of(copy::PART_BYTES, from, to).await
    }

    async fn begin_upload(&self, key: &str, write_id: &str) -> Result<Upload> {
        let request = self.client.create_multipart_upload().bucket(&self.name).key(self.full(key));
        let reply = if write_id.is_empty() { request } else { request.metadata(WRITE_ID, write_id) }.send().await;
        let id = reply.map_err(|error| self.explain(key, error))?.upload_id;
        let id = id.ok_or_else(|| Error::Unavailable(format!("{}: the reply names no upload", self.url_of(key))))?;
        Ok(Upload { key: key.to_owned(), id })
    }

    async fn put_part(&self, upload: &Upload, number: u32, data: Pieces) -> Result<String> {
        let request = self.client.upload_part().bucket(&self.name).key(self.full(&upload.key)).upload_id(&upload.id);
        let request = request.part_number(number as i32).body(data.join().into()).customize();
        let request = if self.is_encrypted() { request.disable_payload_signing() } else { request };
        let reply = request.send().await.map_err(|error| self.explain(&upload.key, error))?;
        Ok(self.version(&upload.key, reply.e_tag)?.0)
    }

    async fn complete_upload(&self, upload: &Upload, tags: &[String]) -> Result<()> {
        self.complete(upload, tags, Some("*")).await
    }

    async fn abort_upload(&self, upload: &Upload) -> Result<()> {
        let request = self.client.abort_multipart_upload().bucket(&self.name).key(self.full(&upload.key));
        found(request.upload_id(&upload.id).send().await.map_err(|error| self.explain(&upload.key, error))).map(drop)
    }

    async fn upload_exists(&self, upload: &Upload) -> Result<bool> {
        let request = self.client.list_parts().bucket(&self.name).key(self.full(&upload.key)).upload_id(&upload.id);
        Ok(found(request.max_parts(1).send().await.map_err(|error| self.explain(&upload.key, error)))?.is_some())
    }

    async fn written_by(&self, key: &str, write_id: &str) -> Result<Found> {
        let Some(head) = self.head(key).await? else { return Ok(Found::Absent) };
        let stamp = head.metadata().and_then(|metadata| metadata.get(WRITE_ID));
        Ok(if write_id.is_empty() || stamp.is_some_and(|id| id == write_id) { Found::Ours } else { Found::Other })
    }

    async fn may_complete_twice(&self, key: &str) -> Result<bool> {
        // A listing's reply names the server.
        match self.list_as_served(key, None, 1).await {
            Ok(_) | Err(Error::Refused(_)) => Ok(self.quirks.orders_by_folder()),
            Err(error) => Err(error),
        }
    }

    fn completes_atomically(&self) -> bool {
        self.endpoint.is_none()
    }

    fn whole(&self) -> Option<(std::sync::Arc<dyn Store>, String)> {
        let (client, name, endpoint) = (self.client.clone(), self.name.clone(), self.endpoint.clone());
        let whole = Self { client, name, prefix: String::new(), endpoint, quirks: Quirks::default() };
        (!self.prefix.is_empty()).then(|| (std::sync::Arc::new(whole) as _, self.prefix.clone()))
    }

    async fn lock(&self, _key: &str) -> Result<Lock> {
        Ok(Lock::Unsupported)
    }

    async fn check(&self, folder: &str, role: Role) -> Result<Report> {
        let needs: &[_] = match role {
            Role::State => {
                &[Need::ConditionalWrites, Need::OrderedListings, Need::Uploads, Need::ConditionalCompletion]
            }
            Role::Output => &[Need::Uploads, Need::ConditionalCompletion],
        };
        Probe::new(self, folder, role).run(needs).await
    }

    async fn probe(&self, folder: &str, role: Role) -> Result<()> {
        let subject = (self.endpoint.clone(), self.url_of(""), role);
        if !PASSED.lock().await.contains(&subject) {
            self.check(folder, role).await?.require()?;
            PASSED.lock().await.push(subject);
        }
        Ok(())
    }
}
