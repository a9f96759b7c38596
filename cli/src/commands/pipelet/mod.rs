//! `sluice pipelet`: look at a pipelet and try it, with no manifest and no storage.

mod describe;
mod test;

use std::process::ExitCode;

use anyhow::Context;
use sluice_model::issuer::Pipelet;
use sluice_store::scratch::{self, ScratchFolder};
use sluice_terminal::Usage;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a pipelet's arguments, as text or as JSON Schema
    Describe(describe::Args),
    /// Run a pipelet over a sample file and print its items, touching no state
    Test(test::Args),
}

#[derive(clap::Args)]
struct PipeletArgs {
    /// module:Class, path/to/file.py, or path/to/file.py:Class
    pipelet: String,
    /// PIPELET is the command line of a program that speaks the line protocol, as in 'node price.js'
    #[arg(long)]
    command: bool,
}

impl PipeletArgs {
    fn spec(&self) -> Result<Pipelet, Usage> {
        let text = &self.pipelet;
        if self.command {
            let words = shlex::split(text).ok_or_else(|| Usage(format!("{text:?} has a quote that is not closed")))?;
            return Ok(Pipelet { command: Some(words), ..Pipelet::default() });
        }
        Ok(Pipelet { python: Some(text.clone()), ..Pipelet::default() })
    }
}

fn validated(spec: Pipelet) -> Result<Pipelet, Usage> {
    spec.validate("pipelet").map(|()| spec).map_err(|invalid| Usage(invalid.to_string()))
}

pub async fn run(command: Command) -> anyhow::Result<ExitCode> {
    let scratch = ScratchFolder::new_in(&scratch::folder()).context("cannot make a temporary folder")?;
    let work = async {
        match command {
            Command::Describe(args) => describe::run(&args, scratch.path()).await,
            Command::Test(args) => test::run(args, scratch.path()).await,
        }
    };
    // Caught, so that the pipelet's processes and the folder are cleared away.
    tokio::select! {
        result = work => result,
        _ = tokio::signal::ctrl_c() => Ok(ExitCode::from(130)),
    }
}
