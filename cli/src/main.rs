//! The `sluice` command. Each subcommand has a module of its own.

use std::process::ExitCode;

use clap::Parser;

/// Crawl pipelines for Scrapy, on Kubernetes or on a laptop.
#[derive(Parser)]
#[command(name = "sluice", version)]
struct Cli {}

fn main() -> ExitCode {
    Cli::parse();
    ExitCode::SUCCESS
}
