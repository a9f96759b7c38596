//! Every subcommand, in the order in which `--help` lists them.

mod check_storage;
mod completions;
mod control;
mod forget;
mod graph;
mod history;
mod init;
mod item_formats;
mod items;
mod jobs;
mod lint;
mod list;
mod logs;
mod operator;
mod pipelet;
mod prune;
mod publish;
mod rejects;
mod run;
mod runner;
mod schema;
mod status;
mod submit;
mod trace;
mod ui;

use std::{
    io::{self, Write},
    process::ExitCode,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a first manifest and a Dockerfile for the Scrapy project in this folder
    Init(init::Args),
    /// Run manifests on this machine, with no cluster
    Run(run::Args),
    /// Check manifests without running them
    Lint(lint::Args),
    /// Start Workflows on a cluster, from manifests or from a CronWorkflow
    Submit(submit::Args),
    /// List Workflows, CronWorkflows and Issuers
    #[command(visible_alias = "ls")]
    List(list::Args),
    /// Show a Workflow's tasks or an Issuer's slots, and why each waits
    Status(status::Args),
    /// Print the logs of jobs or of an Issuer's slots
    Logs(logs::Args),
    /// Rerun what failed, was cancelled or was blocked in a Workflow
    Retry(control::RetryArgs),
    /// Overrule a failed check, and go on with the run
    Accept(control::AcceptArgs),
    /// Stop a Workflow's jobs gracefully, and start no more
    Cancel(control::Args),
    /// Pause a Workflow, a CronWorkflow or an Issuer
    Suspend(control::Args),
    /// Undo `suspend`
    Resume(control::Args),
    /// Draw tasks and issuers as Mermaid or DOT
    Graph(graph::Args),
    /// List job records
    Jobs(jobs::Args),
    /// Show how each part did, run by run
    History(history::Args),
    /// Print the items of jobs, or of the batches in a folder, as JSON Lines
    Items(items::Args),
    /// Show where an id was crawled, rejected and delivered, and whether it is remembered
    Trace(trace::Args),
    /// Have an issuer forget ids, so that it issues them again
    Forget(forget::Args),
    /// List what an issuer set aside, or give it back to the issuer
    #[command(subcommand)]
    Rejects(rejects::Command),
    /// Delete the items and logs of old jobs, and keep their records
    Prune(prune::Args),
    /// Settle batches that a stalled issuer may or may not have published
    Publish(publish::Args),
    /// Try all that the guarantee needs of a store, and say what it lacks
    CheckStorage(check_storage::Args),
    /// Serve a read-only dashboard on this machine
    Ui(ui::Args),
    /// Print the JSON Schema of the manifests, for editors
    Schema,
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
    /// `grammar` gives the whole command line, of which this is a part.
    pub async fn run(self, grammar: fn() -> clap::Command) -> anyhow::Result<ExitCode> {
        let done = match self {
            Self::Run(args) => return run::run(args).await,
            Self::Lint(args) => return lint::run(&args),
            Self::Completions(args) => return completions::run(&args, grammar()),
            Self::Pipelet(command) => return pipelet::run(command).await,
            Self::Operator(args) => return operator::run(*args).await,
            Self::Runner(command) => return runner::run(command).await,
            Self::Submit(args) => return submit::run(args).await,
            Self::Status(args) => return status::run(args).await,
            Self::Retry(args) => return control::retry(args).await,
            Self::Accept(args) => return control::accept(args).await,
            Self::Init(args) => init::run(args).await,
            Self::Schema => schema::run(),
            Self::List(args) => list::run(args).await,
            Self::Logs(args) => logs::run(args).await,
            Self::Cancel(args) => control::cancel(args).await,
            Self::Suspend(args) => control::suspend(args, true).await,
            Self::Resume(args) => control::suspend(args, false).await,
            Self::Graph(args) => graph::run(args).await,
            Self::Jobs(args) => jobs::run(args).await,
            Self::History(args) => history::run(args).await,
            Self::Items(args) => items::run(args).await,
            Self::Trace(args) => trace::run(args).await,
            Self::Forget(args) => forget::run(args).await,
            Self::Rejects(command) => rejects::run(command).await,
            Self::Prune(args) => prune::run(args).await,
            Self::Publish(args) => publish::run(args).await,
            Self::CheckStorage(args) => check_storage::run(args).await,
            Self::Ui(args) => ui::run(args).await,
            Self::Version => Ok(write!(io::stdout(), "{}", grammar().render_version())?),
        };
        done.map(|()| ExitCode::SUCCESS)
    }
}
