//! Exit codes. 0: succeeded. 1: failed. 2: invalid manifest or usage, and nothing was done.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use sluice_manifests::Faults;
use sluice_terminal::Usage;

/// Prints a command's error, and gives the code to exit with.
pub fn code(result: anyhow::Result<ExitCode>) -> ExitCode {
    let error = match result {
        Ok(code) => return code,
        Err(error) => error,
    };
    // Only a bare write error is taken for the reader of our output leaving, as `head` does.
    if error.chain().count() == 1 && error.downcast_ref().is_some_and(is_closed_pipe) {
        return ExitCode::SUCCESS;
    }
    let (text, code) = match error.downcast_ref::<Faults>() {
        Some(faults) => (faults.to_string(), 2),
        None => (format!("error: {error:#}"), if error.is::<Usage>() { 2 } else { 1 }),
    };
    let _ = writeln!(io::stderr(), "{text}");
    ExitCode::from(code)
}

fn is_closed_pipe(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}
