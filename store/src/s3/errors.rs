//! Classes the SDK's errors by what the caller does next, and words them for the user.
//!
//! Only an S3 error code is believed about an object. A bare status may come from any proxy on the way.

use std::error::Error as StdError;

use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};

use super::Bucket;
use crate::Error;

impl Bucket {
    pub(super) fn explain<E>(&self, key: &str, error: SdkError<E>) -> Error
    where
        E: StdError + ProvideErrorMetadata + 'static,
    {
        self.explain_or(key, error, None)
    }

    /// `unknown` is the error for a 400 whose code means nothing else here.
    pub(super) fn explain_or<E>(&self, key: &str, error: SdkError<E>, unknown: Option<Error>) -> Error
    where
        E: StdError + ProvideErrorMetadata + 'static,
    {
        let (url, server) = (self.url_of(key), self.endpoint.as_deref().unwrap_or("AWS S3"));
        let refused = |message: &str| Error::Refused(format!("{url}: {message}"));
        let SdkError::ServiceError(reply) = &error else {
            return match causes(&error) {
                cause if cause.contains("credentials") || cause.contains("SSO token") => refused(&format!(
                    "no keys were found ({cause}); set storage.secretRef or the AWS_* variables, or log in to the profile"
                )),
                cause if matches!(error, SdkError::ConstructionFailure(_)) => refused(&cause),
                cause if cause.contains("certificate") => refused(&format!(
                    "{server} is not trusted ({cause}); add a CA bundle to the image, or name one in SSL_CERT_FILE"
                )),
                cause => Error::Unavailable(format!("{url}: cannot reach {server}: {cause}")),
            };
        };
        let (status, code) = (reply.raw().status().as_u16(), error.code().unwrap_or_default());
        let said = format!("{status} {code} {}", error.message().unwrap_or_default());
        let said = said.trim_end();
        match (status, code) {
            (_, "NoSuchBucket") => refused(&format!(
                "the bucket {:?} does not exist at {server}; create it, or correct storage.url",
                self.name
            )),
            (_, "InvalidAccessKeyId" | "SignatureDoesNotMatch" | "InvalidToken") => refused(&format!(
                "{server} does not accept the keys ({code}); correct AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            )),
            (_, "RequestTimeTooSkewed") => refused(&format!("the clock here differs from that of {server}; set it")),
            (301, _) | (_, "AuthorizationHeaderMalformed" | "IllegalLocationConstraintException") => {
                refused(&format!("the bucket is in another region ({said}); set storage.region"))
            }
            _ if code.starts_with("KMS.") && status < 500 && !code.contains("Throttling") || said.contains("kms:") => {
                refused(&format!(
                    "the bucket's KMS key cannot be used ({said}); allow kms:GenerateDataKey and kms:Decrypt"
                ))
            }
            (401 | 403, _) => {
                refused(&format!("access is denied ({said}); check the keys, and that their policy covers this prefix"))
            }
            (_, "NoSuchKey" | "NoSuchUpload") => Error::NotFound(url),
            // The SDK makes up the code `NotFound` for a 404 with no body.
            (404, _) | (412 | 416, "") => Error::Unavailable(format!(
                "{url}: {server} answered {status}, but not as S3 does; if that lasts, check storage.endpoint"
            )),
            (412 | 416, _) => Error::Changed(url),
            (400 | 411, _) if said.contains("MD5") || said.to_lowercase().contains("checksum") => refused(&format!(
                "the bucket requires checksums on writes, as Object Lock does ({said}); use a bucket without it"
            )),
            (501 | 507, _) => refused(&format!("{server} answered {said}")),
            // A copy or a completion that fails late does so in the body of a 200.
            (200 | 408 | 409 | 429 | 500.., _)
            | (_, "RequestTimeout" | "IncompleteBody" | "ExpiredToken" | "KMS.ThrottlingException") => {
                Error::Unavailable(format!("{url}: {server} answered {said}"))
            }
            (400, _)
                if !code.is_empty()
                    && let Some(unknown) = unknown =>
            {
                unknown
            }
            _ => refused(&format!("{server} answered {said}; check storage.endpoint and storage.url")),
        }
    }
}

pub(super) fn status<E>(error: &SdkError<E>) -> Option<u16> {
    error.raw_response().map(|reply| reply.status().as_u16())
}

/// The SDK's own message is as short as "dispatch failure": the reason is further down.
pub(super) fn causes(error: &(dyn StdError + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| (*error).source());
    let messages: Vec<_> = chain.map(ToString::to_string).collect();
    messages[messages.len().saturating_sub(2)..].join(": ")
}
