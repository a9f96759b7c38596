//! Why a slot's run ended badly.

use std::io;

use sluice_model::Invalid;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a slot's run ended badly, classed by what happens next. Nothing is lost in either case.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// Someone must act. The message names the cause and the way out.
    #[error("{0}")]
    Stalled(String),
    /// Running the slot again may work: storage or Redis stayed unreachable, or another writer took over.
    #[error("{0}")]
    Interrupted(String),
}

impl From<sluice_store::Error> for Error {
    fn from(error: sluice_store::Error) -> Self {
        match error {
            sluice_store::Error::Refused(message) => Self::Stalled(message),
            other => Self::Interrupted(other.to_string()),
        }
    }
}

/// The only files that the issuer opens itself are its scratch files.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Stalled(format!("cannot use the scratch folder: {error}; give it room, or set SLUICE_SCRATCH_DIR"))
    }
}

impl From<Invalid> for Error {
    fn from(invalid: Invalid) -> Self {
        Self::Stalled(invalid.to_string())
    }
}
