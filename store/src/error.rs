//! Storage errors, classed by what the caller does next.

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The store itself said that the object or the upload does not exist. A 404 with no S3 error code is not that.
    #[error("{0} does not exist")]
    NotFound(String),
    /// A condition did not hold (412). After a lost reply, the caller's own write may be the cause.
    #[error("{0} was changed by another writer")]
    Changed(String),
    /// This upload will never be completed, so its data needs a new one. That says nothing of earlier tries.
    #[error("{0}")]
    UploadBroken(String),
    /// It may work if it is tried again: a timeout, a cut connection, 409 or 5xx. A write may have taken effect.
    #[error("{0}")]
    Unavailable(String),
    /// It will not work until someone acts: a missing bucket, wrong keys, a full disk, a newer format. The message
    /// names the cause and the way out.
    #[error("{0}")]
    Refused(String),
}
