//! The `sluice` command. Each subcommand has a module of its own.

// `println!` panics on a closed pipe. `writeln!(stdout, ..)?` ends the command quietly instead.
#![warn(clippy::print_stdout, clippy::print_stderr)]

mod arguments;
mod attempts;
mod commands;
mod completions;
mod exit;
mod lint;
mod local;
mod logging;
mod logs;
mod manifests;
mod operator;
mod pipelet;
mod place;
mod runner;
mod slots;
mod terminal;
mod topology;
mod ui;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use anyhow::Context;
use clap::{Parser, Subcommand};

/// Crawl pipelines for Scrapy, on Kubernetes or on a laptop.
#[derive(Parser)]
#[command(name = "sluice", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    logging: logging::Args,
}

#[derive(Subcommand)]
enum Command {
    /// Run manifests on this machine, with no cluster
    Run(local::Args),
    /// Check manifests without running them
    Lint(lint::Args),
    #[command(flatten)]
    Operate(commands::Command),
    /// Serve a read-only dashboard on this machine
    Ui(ui::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
    /// Describe or test a pipelet
    #[command(subcommand)]
    Pipelet(pipelet::Command),
    /// Run the Kubernetes controllers, as the Helm chart does
    Operator(Box<operator::Args>),
    /// Print the version
    Version,
    /// Run a job or an issuer slot for a driver
    #[command(subcommand, hide = true)]
    Runner(runner::Command),
}

impl Command {
    async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Run(args) => local::run(args).await,
            Self::Lint(args) => lint::run(&args),
            Self::Operate(command) => command.run().await,
            Self::Ui(args) => ui::run(args).await,
            Self::Completions(args) => completions::run(&args, <Cli as clap::CommandFactory>::command()),
            Self::Pipelet(command) => pipelet::run(command).await,
            Self::Operator(args) => operator::run(*args).await,
            Self::Version => {
                write!(io::stdout(), "{}", <Cli as clap::CommandFactory>::command().render_version())?;
                Ok(ExitCode::SUCCESS)
            }
            Self::Runner(command) => runner::run(command).await,
        }
    }
}

fn main() -> ExitCode {
    let matches = <Cli as clap::CommandFactory>::command().get_matches_from(arguments::reordered(std::env::args_os()));
    let is_service = matches!(matches.subcommand_name(), Some("operator" | "runner"));
    let cli = <Cli as clap::FromArgMatches>::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    cli.logging.start(is_service);
    exit::code(run(cli.command))
}

/// glibc keeps up to eight heaps for each core of the node, and what is freed in one cannot be used by another. Blocks
/// of items pass from thread to thread, so one heap for each usable core takes a third less memory, and no more time.
#[cfg(target_env = "gnu")]
#[allow(unsafe_code)]
fn limit_heaps() {
    let cores = sluice_issuer::cpu::threads() as i32;
    // SAFETY: it takes only numbers, and no other thread has started.
    unsafe { nix::libc::mallopt(nix::libc::M_ARENA_MAX, cores) };
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    #[cfg(target_env = "gnu")]
    limit_heaps();
    // Tokio starts a worker for each CPU that the standard library finds, which honours a cgroup's CPU limit.
    let runtime = tokio::runtime::Runtime::new().context("cannot start threads")?;
    let result = runtime.block_on(command.run());
    // A thread that is blocked, as on standard input, must not keep the process alive.
    runtime.shutdown_background();
    result
}
