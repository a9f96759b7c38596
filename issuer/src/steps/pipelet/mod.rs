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
mod task;
mod worker;

use std::path::Path;

use sluice_model::issuer::Pipelet;

pub use self::arguments::{Argument, Description};
pub(super) use self::pool::Pool;
use self::program::Program;
use crate::Error;

/// Asks a pipelet what it takes, without making its instance. The defaults of passwords are left out.
pub async fn describe(pipelet: &Pipelet, scratch: &Path) -> Result<Description, Error> {
    let program = Program::new("pipelet".into(), pipelet, Vec::new(), scratch)?;
    let (_, mut description) = program.describe().await?;
    description.arguments.iter_mut().filter(|argument| argument.is_password()).for_each(|hidden| hidden.default = None);
    Ok(description)
}
