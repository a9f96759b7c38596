//! `sluice lint`: every check that `sluice run` makes before it starts.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use crate::{local, manifests::Sources};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    sources: Sources,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let (manifests, ()) = args.sources.load_with(local::lint)?;
    for manifest in manifests {
        writeln!(io::stdout(), "{manifest} is valid")?;
    }
    Ok(ExitCode::SUCCESS)
}
