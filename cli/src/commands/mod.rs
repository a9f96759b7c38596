//! The commands that act on a cluster or read storage.

mod control;
mod graph;
mod items;
mod jobs;
mod list;
mod logs;
mod publish;
mod rejects;
pub mod status;
mod submit;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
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
    /// Print the items of jobs, or of the batches in a folder, as JSON Lines
    Items(items::Args),
    /// List what an issuer set aside, or give it back to the issuer
    #[command(subcommand)]
    Rejects(rejects::Command),
    /// Settle batches that a stalled issuer may or may not have published
    Publish(publish::Args),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let done = match self {
            Self::Submit(args) => return submit::run(args).await,
            Self::Status(args) => return status::run(args).await,
            Self::Retry(args) => return control::retry(args).await,
            Self::List(args) => list::run(args).await,
            Self::Logs(args) => logs::run(args).await,
            Self::Cancel(args) => control::cancel(args).await,
            Self::Suspend(args) => control::suspend(args, true).await,
            Self::Resume(args) => control::suspend(args, false).await,
            Self::Graph(args) => graph::run(args).await,
            Self::Jobs(args) => jobs::run(args).await,
            Self::Items(args) => items::run(args).await,
            Self::Rejects(command) => rejects::run(command).await,
            Self::Publish(args) => publish::run(args).await,
        };
        done.map(|()| ExitCode::SUCCESS)
    }
}
