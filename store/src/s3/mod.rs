//! An S3-compatible bucket as a store.

mod client;
mod copy;
mod errors;

use std::{fmt, ops::Range};

use async_trait::async_trait;
use aws_sdk_s3::{
    Client,
    primitives::DateTime,
    types::{CompletedMultipartUpload, CompletedPart},
};
use bytes::Bytes;
use jiff::Timestamp;
use sluice_model::Storage;

use crate::{
    Condition, Entry, Error, Lock, Result, Store, Upload, Version,
    probe::{Probed, probe},
};

/// The SDK repeats a request that fails, but not one whose body is cut.
const BODY_ATTEMPTS: u32 = 3;

pub(crate) struct Bucket {
    client: Client,
    name: String,
    /// Empty, or ends in `/`.
    prefix: String,
    /// None for AWS.
    endpoint: Option<String>,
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
        Self { client, name: name.to_owned(), prefix, endpoint }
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
    async fn check(&self, key: &str, version: Option<&Version>) -> Result<()> {
        match self.stat(key).await? {
            None => Err(Error::NotFound(self.url_of(key))),
            Some(entry) if version.is_some_and(|version| *version != entry.version) => {
                Err(Error::Changed(self.url_of(key)))
            }
            Some(_) => Ok(()),
        }
    }

    async fn complete(&self, upload: &Upload, tags: &[String], if_none_match: Option<String>) -> Result<()> {
        let parts = tags.iter().zip(1..).map(|(tag, n)| CompletedPart::builder().part_number(n).e_tag(tag).build());
        let parts = CompletedMultipartUpload::builder().set_parts(Some(parts.collect())).build();
        let request = self.client.complete_multipart_upload().bucket(&self.name).key(self.full(&upload.key));
        let request = request.upload_id(&upload.id).multipart_upload(parts).set_if_none_match(if_none_match);
        let request = request.customize();
        let request = if self.endpoint.is_some() { request.mutate_request(pad) } else { request };
        request.send().await.map(drop).map_err(|error| self.explain(&upload.key, error))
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

/// MinIO gives up a completion halfway when it sees its client go, which spoils the upload or loses it. It looks
/// for that only once it has read the whole body, and it stops reading at the end of the XML. So white space follows.
fn pad(request: &mut aws_sdk_s3::config::http::HttpRequest) {
    let Some(xml) = request.body().bytes() else { return };
    let padded = [xml, &[b' '; 16 << 10]].concat();
    request.headers_mut().insert("content-length", padded.len().to_string());
    *request.body_mut() = padded.into();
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
        let request = self.client.put_object().bucket(&self.name).key(self.full(key)).body(data.into());
        let request = match &condition {
            Condition::Always => request,
            Condition::Absent => request.if_none_match("*"),
            Condition::Is(version) => request.if_match(&version.0),
        };
        let request = request.customize();
        let request = if self.is_encrypted() { request.disable_payload_signing() } else { request };
        match request.send().await.map_err(|error| self.explain(key, error)) {
            Err(Error::NotFound(url)) if matches!(condition, Condition::Is(_)) => Err(Error::Changed(url)),
            reply => self.version(key, reply?.e_tag),
        }
    }
}

#[async_trait]
impl Store for Bucket {
    fn url(&self, key: &str) -> String {
        self.url_of(key)
    }

    async fn list(&self, prefix: &str, after: Option<&str>, limit: usize) -> Result<Vec<Entry>> {
        // MinIO answers 501 to a `start-after` from outside the prefix.
        let start = match after {
            Some(after) if after.starts_with(prefix) => Some(self.full(after)),
            Some(after) if after > prefix => return Ok(Vec::new()),
            _ => None,
        };
        let request = self.client.list_objects_v2().bucket(&self.name).prefix(self.full(prefix)).set_start_after(start);
        let (mut entries, mut token) = (Vec::new(), None);
        while entries.len() < limit {
            let page = request.clone().max_keys((limit - entries.len()).min(1000) as i32).set_continuation_token(token);
            let page = page.send().await.map_err(|error| self.explain(prefix, error))?;
            for object in page.contents.unwrap_or_default() {
                let key = object.key.as_deref().and_then(|key| key.strip_prefix(&self.prefix)).unwrap_or_default();
                // Consoles make an empty object for a folder.
                if key > after.unwrap_or_default() && !key.ends_with('/') {
                    entries.push(self.entry(key, object.size, object.e_tag, object.last_modified)?);
                }
            }
            token = page.next_continuation_token.filter(|_| page.is_truncated == Some(true));
            if token.is_none() {
                break;
            }
        }
        entries.sort_by(|a, b| a.key.cmp(&b.key));
        entries.truncate(limit);
        Ok(entries)
    }

    async fn stat(&self, key: &str) -> Result<Option<Entry>> {
        let reply = self.client.head_object().bucket(&self.name).key(self.full(key)).send().await;
        let reply = found(reply.map_err(|error| self.explain(key, error)))?;
        reply.map(|head| self.entry(key, head.content_length, head.e_tag, head.last_modified)).transpose()
    }

    async fn get(&self, key: &str) -> Result<Option<(Bytes, Version)>> {
        found(self.fetch(key, None, None).await)
    }

    async fn read(&self, key: &str, version: Option<&Version>, range: Range<u64>) -> Result<Bytes> {
        if range.is_empty() {
            return self.check(key, version).await.map(|()| Bytes::new());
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
        if version.is_some() && self.endpoint.is_some() && found(self.check(key, version).await)?.is_none() {
            return Ok(());
        }
        let request = self.client.delete_object().bucket(&self.name).key(self.full(key));
        let reply = request.set_if_match(version.map(|version| version.0.clone())).send().await;
        found(reply.map_err(|error| self.explain(key, error))).map(drop)
    }

    async fn copy(&self, from: &Entry, to: &str) -> Result<()> {
        self.copy_in_parts_of(copy::PART_BYTES, from, to).await
    }

    async fn begin_upload(&self, key: &str) -> Result<Upload> {
        let reply = self.client.create_multipart_upload().bucket(&self.name).key(self.full(key)).send().await;
        let id = reply.map_err(|error| self.explain(key, error))?.upload_id;
        let id = id.ok_or_else(|| Error::Unavailable(format!("{}: the reply names no upload", self.url_of(key))))?;
        Ok(Upload { key: key.to_owned(), id })
    }

    async fn put_part(&self, upload: &Upload, number: u32, data: Bytes) -> Result<String> {
        let request = self.client.upload_part().bucket(&self.name).key(self.full(&upload.key)).upload_id(&upload.id);
        let request = request.part_number(number as i32).body(data.into()).customize();
        let request = if self.is_encrypted() { request.disable_payload_signing() } else { request };
        let reply = request.send().await.map_err(|error| self.explain(&upload.key, error))?;
        Ok(self.version(&upload.key, reply.e_tag)?.0)
    }

    async fn complete_upload(&self, upload: &Upload, tags: &[String]) -> Result<()> {
        match self.complete(upload, tags, Some("*".into())).await {
            // The object that is in the way is this upload's own.
            Err(Error::Changed(url)) if !self.upload_exists(upload).await? => Err(Error::NotFound(url)),
            result => result,
        }
    }

    async fn abort_upload(&self, upload: &Upload) -> Result<()> {
        let request = self.client.abort_multipart_upload().bucket(&self.name).key(self.full(&upload.key));
        found(request.upload_id(&upload.id).send().await.map_err(|error| self.explain(&upload.key, error))).map(drop)
    }

    async fn upload_exists(&self, upload: &Upload) -> Result<bool> {
        let request = self.client.list_parts().bucket(&self.name).key(self.full(&upload.key)).upload_id(&upload.id);
        Ok(found(request.max_parts(1).send().await.map_err(|error| self.explain(&upload.key, error)))?.is_some())
    }

    async fn lock(&self, _key: &str) -> Result<Lock> {
        Ok(Lock::Unsupported)
    }

    async fn probe(&self, folder: &str) -> Result<()> {
        let way_out = "use a store that enforces If-Match and If-None-Match, such as AWS S3, MinIO or SeaweedFS";
        probe(self, folder, way_out).await
    }
}
