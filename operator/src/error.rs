//! Why a reconciliation ended early, classed by what happens next.

use sluice_model::Invalid;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Someone must act. The object gets the condition `Stalled`, and waits for a change.
    #[error("{message}")]
    Stalled { reason: &'static str, message: String },
    /// We acted on an old copy. The newer one is on its way, so this is no failure.
    #[error("the object has changed or is gone")]
    Outdated,
    /// The API server refused or did not answer. It is asked again, with backoff.
    #[error("{}", describe(.0))]
    Api(#[source] kube::Error),
}

impl Error {
    /// A panic stalls the object that led to it, and no other.
    pub(crate) fn from_panic(panic: &(dyn std::any::Any + Send)) -> Self {
        let words = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        let cause = words.unwrap_or("no reason given");
        let message = format!("the operator failed on this object ({cause}); undo its last edit, and report this bug");
        Self::Stalled { reason: INTERNAL_ERROR, message }
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) if status.is_conflict() => Self::Outdated,
            other => Self::Api(other),
        }
    }
}

/// The fault's field must be named from the top of the object, as `spec.input`.
impl From<Invalid> for Error {
    fn from(invalid: Invalid) -> Self {
        Self::Stalled { reason: INVALID_SPEC, message: invalid.to_string() }
    }
}

pub(crate) const INVALID_SPEC: &str = "InvalidSpec";
pub(crate) const INTERNAL_ERROR: &str = "InternalError";

/// The API server's own words, without the dump of its reply.
pub(crate) fn describe(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        other => other.to_string(),
    }
}

/// Takes an object that is already gone for a success.
pub(crate) fn unless_gone<T>(result: kube::Result<T>) -> Result<(), Error> {
    match result {
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
        other => Ok(other.map(drop)?),
    }
}
