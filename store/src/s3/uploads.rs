//! Completes multipart uploads, and tells what each store's answer to that means.

use std::sync::atomic::Ordering::Relaxed;

use aws_sdk_s3::{
    Config,
    config::retry::RetryConfig,
    error::{ProvideErrorMetadata, SdkError},
    operation::complete_multipart_upload::CompleteMultipartUploadError,
    types::{CompletedMultipartUpload, CompletedPart},
};

use super::{
    Bucket,
    errors::status,
    quirks::{paced, pad},
};
use crate::{Error, Result, Store, Upload};

/// The name of the write id in an object's user metadata.
pub(super) const WRITE_ID: &str = "sluice-write-id";

impl Bucket {
    pub(super) async fn complete(&self, upload: &Upload, tags: &[String], if_none_match: Option<&str>) -> Result<()> {
        let url = self.url_of(&upload.key);
        // Asked first, since after a 500 an upload may be gone because that very request completed it.
        if self.quirks.hides_gone_uploads.load(Relaxed) && self.is_gone(upload).await {
            return Err(Error::UploadBroken(format!("{url}: its upload is gone")));
        }
        let parts = tags.iter().zip(1..).map(|(tag, n)| CompletedPart::builder().part_number(n).e_tag(tag).build());
        let parts = CompletedMultipartUpload::builder().set_parts(Some(parts.collect())).build();
        let request = self.client.complete_multipart_upload().bucket(&self.name).key(self.full(&upload.key));
        let request = request.upload_id(&upload.id).multipart_upload(parts);
        let request = request.set_if_none_match(if_none_match.map(str::to_owned));
        let send = || {
            let once = Config::builder().retry_config(RetryConfig::disabled());
            let request = request.clone().customize().config_override(once);
            if self.endpoint.is_some() { request.mutate_request(pad) } else { request }.send()
        };
        match paced(send).await {
            Ok(reply) if reply.e_tag.is_some() || reply.key.is_some() => Ok(()),
            Ok(_) => Err(Error::Unavailable(format!("{url}: the reply to the completion names no object"))),
            Err(error) => Err(self.explain_completion(upload, error)),
        }
    }

    /// False where the store does not say.
    async fn is_gone(&self, upload: &Upload) -> bool {
        matches!(self.upload_exists(upload).await, Ok(false))
    }

    fn explain_completion(&self, upload: &Upload, error: SdkError<CompleteMultipartUploadError>) -> Error {
        let url = self.url_of(&upload.key);
        let code = error.code().unwrap_or_default();
        let said = format!("{code} {}", error.message().unwrap_or_default());
        let broken = Error::UploadBroken(format!("{url}: its upload cannot be completed ({})", said.trim_end()));
        match code {
            "InvalidPart" | "InvalidPartOrder" | "EntityTooSmall" | "ConditionalRequestConflict" => broken,
            // Only `NoSuchUpload` says that the upload is gone.
            "NoSuchKey" => {
                self.quirks.hides_gone_uploads.store(true, Relaxed);
                Error::Unavailable(format!("{url}: the completion was answered with NoSuchKey"))
            }
            _ => {
                if status(&error) == Some(500) && self.endpoint.is_some() {
                    self.quirks.hides_gone_uploads.store(true, Relaxed);
                }
                self.explain_or(&upload.key, error, Some(broken))
            }
        }
    }
}
