//! The `pipelet` step: users' own code in child processes, which docs/pipelets.md describes.

mod arguments;
mod calls;
mod files;
mod held;
mod pool;
mod process;
mod program;
mod protocol;
mod secrets;
mod stored;
mod task;
mod worker;

use std::path::Path;

use sluice_model::issuer::Pipelet;

pub use self::arguments::{Argument, Description};
pub(super) use self::pool::Pool;
use self::program::Program;
pub(crate) use self::stored::store_descriptions;
pub use self::stored::stored_descriptions;
use crate::Error;

/// Asks a pipelet what it takes, without making its instance. The defaults of passwords are left out.
pub async fn describe(pipelet: &Pipelet, scratch: &Path) -> Result<Description, Error> {
    let program = Program::new("pipelet".into(), pipelet, Vec::new(), scratch)?;
    Ok(program.describe().await?.1.without_passwords())
}
