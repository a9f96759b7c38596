//! `sluice lint`: every check that `sluice run` makes before it starts.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use sluice_manifests::{Completeness, Manifest, Sources};

use crate::flags::ManifestArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    manifests: ManifestArgs,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let (manifests, ()) = args.manifests.sources().load_with(sluice_local::lint)?;
    for manifest in manifests {
        sluice_local::show_warnings(&manifest);
        writeln!(io::stdout(), "{manifest} is valid")?;
    }
    Ok(ExitCode::SUCCESS)
}

/// The objects, checked as by `sluice lint`, except that they may name Issuers which are on a cluster already.
pub fn load(sources: &Sources) -> anyhow::Result<Vec<Manifest>> {
    Ok(sources.load_with(|manifests, _| sluice_local::lint(manifests, Completeness::Partial))?.0)
}
