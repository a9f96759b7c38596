//! `sluice run`: a driver of the scheduler and the runner with no cluster. Jobs are child processes, and issuers run
//! in this one.

mod board;
mod environment;
mod feeds;
mod issuer;
mod job;
mod plan;
mod record;
mod signals;
mod summary;
mod workflow;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use futures::future::join_all;
use sluice_crds::v1alpha1::Workflow;
use sluice_model::Storage;
use tokio_util::sync::CancellationToken;

pub use self::plan::lint;
use self::{
    board::Board,
    plan::{Plan, Purpose},
    signals::Signals,
};
use crate::{exit::Usage, manifests::Sources};

const DEFAULT_STORAGE: &str = "sluice-data";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    sources: Sources,
    /// Where objects with no storage of their own keep their data [default: ./sluice-data]
    #[arg(long, value_name = "FOLDER|URL")]
    storage: Option<String>,
    /// The address of the S3-compatible store that --storage is in
    #[arg(long, value_name = "URL", env = "SLUICE_ENDPOINT")]
    endpoint: Option<String>,
    /// Keep the Issuers waiting for more input until Ctrl-C
    #[arg(short, long)]
    watch: bool,
    /// Go on with each Workflow's last run, without rerunning what finished
    #[arg(long)]
    resume: bool,
    /// Show the jobs' output as it comes, not only the end of a failed job's
    #[arg(long)]
    logs: bool,
}

#[derive(Clone, Copy, Default)]
struct Options {
    watch: bool,
    resume: bool,
    logs: bool,
}

/// What the drivers of one run share.
struct Run {
    options: Options,
    board: Board,
    signals: Signals,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let url = args.storage.clone().unwrap_or_else(|| DEFAULT_STORAGE.into());
    let storage = Storage { endpoint: args.endpoint.filter(|_| url.contains("://")), url, ..Storage::default() };
    storage.validate().map_err(|invalid| match invalid.field.as_str() {
        "url" => Usage(format!("--storage: {}, or name a folder", invalid.message)),
        _ => Usage(format!("--{invalid}")),
    })?;
    let (manifests, plan) =
        args.sources.load_with(|manifests, extent| Plan::new(manifests, extent, &storage, Purpose::Run))?;
    for manifest in &manifests {
        if args.resume && manifest.workflow_spec().is_some() && manifest.written["metadata"]["name"].is_null() {
            let way_out = "give the name that its run got to sluice retry NAME --storage FOLDER";
            return Err(Usage(format!("--resume: {manifest} gets a new name each time; {way_out}")).into());
        }
        if let Some(own) = manifest.storage().filter(|own| args.storage.is_some() && own.url != storage.url) {
            tracing::warn!("{manifest} has its own storage, {}, so --storage does not apply to it", own.url);
        }
    }
    let parameters = args.sources.parameters.into_iter().collect();
    let plan = plan.with_parameters(&parameters);
    execute(plan, Options { watch: args.watch, resume: args.resume, logs: args.logs }).await
}

/// `sluice retry` for Workflows that a local run saved in `storage`: goes on with them in the current folder.
pub async fn retry(workflows: Vec<Workflow>, storage: &Storage) -> anyhow::Result<ExitCode> {
    execute(Plan::of_saved(workflows, storage).await?, Options { resume: true, ..Options::default() }).await
}

async fn execute(plan: Plan, options: Options) -> anyhow::Result<ExitCode> {
    let run = Run { options, board: Board::new(), signals: Signals::listen()? };
    let (workflow_records, issuer_records) = record::claim_all(&plan, &run).await?;

    let workflows_ended = CancellationToken::new();
    let issuers_ended: Vec<_> = plan.issuers.iter().map(|_| CancellationToken::new()).collect();
    let workflows = async {
        let _ended = workflows_ended.drop_guard_ref();
        let records = plan.workflows.iter().zip(&workflow_records);
        join_all(records.map(|(planned, record)| workflow::drive(planned, &plan, record, &run))).await
    };
    if plan.workflows.is_empty() {
        workflows_ended.cancel();
    }
    let issuers = plan.issuers.iter().zip(&issuer_records).zip(feeds::feeders(&plan.issuers)).zip(&issuers_ended);
    let issuers = issuers.map(|(((planned, record), feeders), ended)| {
        let upstream = feeders.iter().map(|feeder| issuers_ended[*feeder].clone()).chain([workflows_ended.clone()]);
        let driven = issuer::drive(planned, upstream.collect(), record, &run);
        async move {
            let _ended = ended.drop_guard_ref();
            driven.await
        }
    });

    let (workflows, issuers) = tokio::select! {
        views = async { tokio::join!(workflows, join_all(issuers)) } => views,
        never = run.board.follow(&run.signals) => match never {},
    };
    run.board.clear();
    let views: Vec<_> = workflows.into_iter().chain(issuers).collect();
    // The exit code tells how the run went, even if nobody reads this.
    let _ = write!(io::stdout(), "{}", summary::closing(&views, &plan));
    Ok(if views.iter().all(|view| view.failure().is_none()) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
