//! Copies inside a bucket, on the server. S3 copies at most 5 GB in one request.

use aws_sdk_s3::error::ProvideErrorMetadata;
use futures::{StreamExt, TryStreamExt, stream};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Bucket, quirks::paced};
use crate::{Entry, Error, Result, Store, Upload};

/// Small enough to be copied within the reply timeout, and large enough for S3's 5 TB in its 10,000 parts.
pub(super) const PART_BYTES: u64 = 525 << 20;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.').remove(b'~');

impl Bucket {
    pub(super) async fn copy_in_parts_of(&self, part_bytes: u64, from: &Entry, to: &str) -> Result<()> {
        let copied = self.send_copy(part_bytes, from, to).await;
        // SeaweedFS takes a missing source for a bad request.
        if matches!(copied, Err(Error::Refused(_))) && self.stat(&from.key).await?.is_none() {
            return Err(Error::NotFound(self.url_of(&from.key)));
        }
        copied
    }

    async fn send_copy(&self, part_bytes: u64, from: &Entry, to: &str) -> Result<()> {
        let source = utf8_percent_encode(&format!("{}/{}", self.name, self.full(&from.key)), ESCAPED).to_string();
        if from.size <= part_bytes {
            let request = self.client.copy_object().bucket(&self.name).key(self.full(to));
            let request = request.copy_source(source).copy_source_if_match(&from.version.0);
            return paced(|| request.clone().send()).await.map(drop).map_err(|error| self.explain(&from.key, error));
        }
        let upload = self.begin_upload(to, "").await?;
        let parts = stream::iter(0..from.size.div_ceil(part_bytes))
            .map(|index| self.copy_part(&source, from, &upload, index, part_bytes));
        let copied = match parts.buffered(4).try_collect::<Vec<_>>().await {
            Ok(tags) => self.complete(&upload, &tags, None).await.map_err(|error| match error {
                // From a copy, `NotFound` would mean that the source is gone.
                Error::NotFound(_) | Error::UploadBroken(_) => Error::Unavailable(format!("a copy failed: {error}")),
                other => other,
            }),
            Err(error) => Err(error),
        };
        if copied.is_err() {
            // The first error is the one that explains.
            let _ = self.abort_upload(&upload).await;
        }
        copied
    }

    async fn copy_part(&self, source: &str, from: &Entry, to: &Upload, index: u64, part_bytes: u64) -> Result<String> {
        let (start, end) = (index * part_bytes, from.size.min((index + 1) * part_bytes));
        let request = self.client.upload_part_copy().bucket(&self.name).key(self.full(&to.key)).upload_id(&to.id);
        let request = request.part_number(index as i32 + 1).copy_source(source).copy_source_if_match(&from.version.0);
        let reply = request.copy_source_range(format!("bytes={start}-{}", end - 1)).send().await;
        let reply = reply.map_err(|error| match error.code() {
            Some("NoSuchUpload") => Error::Unavailable(format!("{}: the copy's upload is gone", self.url_of(&to.key))),
            _ => self.explain(&from.key, error),
        })?;
        Ok(self.version(&to.key, reply.copy_part_result.and_then(|part| part.e_tag))?.0)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use sluice_model::Storage;
    use sluice_testbed::S3;

    use super::*;
    use crate::{Condition, MIN_PART_BYTES};

    #[tokio::test]
    async fn an_object_too_large_for_one_request_is_copied_in_parts() {
        let Some(s3) = S3::minio() else { return };
        let variables: HashMap<_, _> = s3.env().into_iter().collect();
        let bucket = Bucket::new(&Storage::default(), (S3::BUCKET, "p"), &|name| variables.get(name).cloned()).await;
        let data: Vec<u8> = (0..=250).cycle().take(MIN_PART_BYTES + 7).collect();
        bucket.put("a +b", data.clone().into(), Condition::Always).await.unwrap();
        let entry = bucket.stat("a +b").await.unwrap().unwrap();

        bucket.copy_in_parts_of(MIN_PART_BYTES as u64, &entry, "copy").await.unwrap();
        let (copy, version) = bucket.get("copy").await.unwrap().unwrap();
        assert!(copy == data && version.0.ends_with("-2\""));

        bucket.put("a +b", "new".into(), Condition::Always).await.unwrap();
        let stale = bucket.copy_in_parts_of(MIN_PART_BYTES as u64, &entry, "stale").await;
        assert!(matches!(stale, Err(Error::Changed(_))), "{stale:?}");
    }
}
