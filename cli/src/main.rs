//! The `sluice` command: arguments, and calls into the libraries beside this folder. Start with `commands`, where each
//! subcommand has a module of its own.

// `println!` panics on a closed pipe. `writeln!(stdout, ..)?` ends the command quietly instead.
#![warn(clippy::print_stdout, clippy::print_stderr)]

mod arguments;
mod commands;
mod exit;
mod flags;
mod logging;
mod output;

use std::process::ExitCode;

use anyhow::Context;
use clap::Parser;

use crate::commands::Command;

/// Crawl pipelines for Scrapy, on Kubernetes or on a laptop.
#[derive(Parser)]
#[command(name = "sluice", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    logging: logging::Args,
}

fn main() -> ExitCode {
    let matches = <Cli as clap::CommandFactory>::command().get_matches_from(arguments::reordered(std::env::args_os()));
    let is_service = matches!(matches.subcommand_name(), Some("operator" | "runner"));
    let cli = <Cli as clap::FromArgMatches>::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    cli.logging.start(is_service);
    exit::code(run(cli.command))
}

/// Blocks of items pass from thread to thread, and are freed as fast as they are made.
#[cfg(target_env = "gnu")]
#[allow(unsafe_code)]
fn tune_heaps() {
    use nix::libc::{M_ARENA_MAX, M_MMAP_THRESHOLD, M_MXFAST, M_TRIM_THRESHOLD, mallopt};
    let settings = [
        // The default is eight heaps for each core of the node, and what is freed in one cannot be used by another.
        // A few take a third less memory. With only one for each usable core, threads would wait for each other's locks.
        (M_ARENA_MAX, sluice_issuer::cpu::threads() as i32 + 1),
        // Memory that goes back to the kernel costs a fault for each page when it is needed again. glibc raises its
        // thresholds to these by itself, as it frees larger blocks.
        (M_MMAP_THRESHOLD, 32 << 20),
        (M_TRIM_THRESHOLD, 64 << 20),
        // Small chunks that are kept unmerged would all be merged at the next large request.
        (M_MXFAST, 0),
    ];
    for (setting, value) in settings {
        // SAFETY: it takes only numbers, and no other thread has started.
        unsafe { mallopt(setting, value) };
    }
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    #[cfg(target_env = "gnu")]
    tune_heaps();
    // Tokio starts a worker for each CPU that the standard library finds, which honours a cgroup's CPU limit.
    let runtime = tokio::runtime::Runtime::new().context("cannot start threads")?;
    let result = runtime.block_on(command.run(<Cli as clap::CommandFactory>::command));
    // A thread that is blocked, as on standard input, must not keep the process alive.
    runtime.shutdown_background();
    result
}
