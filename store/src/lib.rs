//! S3 and a local folder behind one small trait, and the records that jobs keep there. Start with [`Store`], and
//! [`Jobs`] for the records.

mod error;
mod folder;
mod jobs;
mod pieces;
mod probe;
mod s3;
pub mod scratch;
mod store;

pub use error::*;
pub use jobs::*;
pub use pieces::Pieces;
pub use probe::{Finding, Need, Report, Role, Verdict};
pub use store::*;

/// The folder of Sluice's own records for a namespace. Its name keeps it from ever being an input.
pub fn records_folder(namespace: &str) -> String {
    format!("_sluice/{namespace}")
}
