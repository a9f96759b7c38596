//! Local runs: a driver of the scheduler and the runner with no cluster. Jobs are child processes, and issuers run in
//! this one. Start with [`run`]: `plan` checks the objects together, which is also all of [`lint`], then `workflow` and
//! `issuer` each drive one object, `saved` keeps its status in storage, and `progress` and `summary` tell the user.

#![warn(clippy::print_stdout, clippy::print_stderr)]

mod advice;
mod environment;
mod issuer;
mod job;
mod notify;
mod outage;
mod plan;
mod progress;
mod retries;
mod saved;
mod signals;
mod summary;
mod workflow;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use futures::future::join_all;
use sluice_crds::{Resource, v1alpha1::Workflow};
use sluice_graph::{Retry, issuer_warnings, workflow_warnings};
use sluice_manifests::{Manifest, Sources};
use sluice_model::Storage;
use sluice_terminal::{Usage, note};
use tokio_util::sync::CancellationToken;

use self::{
    plan::{Plan, Purpose},
    progress::ProgressDisplay,
    signals::Signals,
};

pub use self::plan::lint;

pub const DEFAULT_STORAGE: &str = "sluice-data";

/// The flags of `sluice run`.
#[derive(Clone, Default)]
pub struct Options {
    pub watch: bool,
    pub resume: bool,
    /// What a resumed run does beside rerunning what did not finish.
    pub retry: Retry,
    /// The time of a fresh run, as it was typed.
    pub at: Option<String>,
    pub logs: bool,
    pub notify: bool,
    /// The storage was named, and is not the default.
    pub has_storage_flag: bool,
}

/// What the drivers of one run share.
struct LocalRun {
    options: Options,
    progress: ProgressDisplay,
    signals: Signals,
    /// What each Workflow holds of the pools, and waits for.
    pools: tokio::sync::watch::Sender<std::collections::BTreeMap<String, sluice_graph::PoolClaims>>,
}

/// `storage` is for the objects that have none of their own.
pub async fn run(sources: Sources, storage: &Storage, options: Options) -> anyhow::Result<ExitCode> {
    let (manifests, plan) =
        sources.load_with(|manifests, completeness| Plan::new(manifests, completeness, storage, Purpose::Run))?;
    if plan.workflows.is_empty() && options.at.is_some() {
        return Err(Usage("--at: only a Workflow's run has a time; leave it out".into()).into());
    }
    for manifest in &manifests {
        show_warnings(manifest);
        if options.resume && manifest.workflow_spec().is_some() && manifest.written["metadata"]["name"].is_null() {
            let way_out = "give the name that its run got to sluice retry NAME --storage FOLDER";
            return Err(Usage(format!("--resume: {manifest} gets a new name each time; {way_out}")).into());
        }
        if let Some(own) = manifest.storage().filter(|own| options.has_storage_flag && own.url != storage.url) {
            tracing::warn!("{manifest} has its own storage, {}, so --storage does not apply to it", own.url);
        }
    }
    let parameters = sources.parameters.into_iter().collect();
    let plan = plan.with_parameters(&parameters);
    execute(plan, options).await
}

/// Tells of what is valid, and is probably a slip.
pub fn show_warnings(manifest: &Manifest) {
    let warnings = match &manifest.resource {
        Resource::Issuer(issuer) => issuer_warnings(&issuer.spec),
        _ => manifest.workflow_spec().map(workflow_warnings).unwrap_or_default(),
    };
    for warning in warnings {
        note(&format!("warning: {}", manifest.fault(manifest.in_workflow_spec(warning.under("spec")))));
    }
}

/// `sluice retry` and `sluice accept` for Workflows that a local run saved in `storage`: goes on with them in the current folder.
pub async fn retry(
    workflows: Vec<Workflow>,
    storage: &Storage,
    retry: Retry,
    notify: bool,
) -> anyhow::Result<ExitCode> {
    execute(Plan::of_saved(workflows, storage).await?, Options { resume: true, retry, notify, ..Options::default() })
        .await
}

async fn execute(plan: Plan, options: Options) -> anyhow::Result<ExitCode> {
    let run =
        LocalRun { options, progress: ProgressDisplay::new(), signals: Signals::listen()?, pools: Default::default() };
    let (workflow_records, issuer_records) = saved::claim_all(&plan, &run).await?;
    retries::check(&run.options.retry, &plan, &workflow_records).await?;

    let workflows_ended = CancellationToken::new();
    let issuers_ended: Vec<_> = plan.issuers.iter().map(|_| CancellationToken::new()).collect();
    let workflows = async {
        let _ended = workflows_ended.drop_guard_ref();
        let records = plan.workflows.iter().zip(&workflow_records);
        join_all(records.map(async |(planned, record)| {
            let ended = workflow::drive(planned, &plan, record, &run).await;
            notify::tell(&planned.object, &ended, record, &run).await;
            ended
        }))
        .await
    };
    if plan.workflows.is_empty() {
        workflows_ended.cancel();
    }
    let issuers = plan.issuers.iter().zip(&issuer_records).zip(&issuers_ended);
    let issuers = issuers.map(|((planned, record), ended)| {
        let upstream =
            planned.waits_for.iter().map(|feeder| issuers_ended[*feeder].clone()).chain([workflows_ended.clone()]);
        let driven = issuer::drive(planned, upstream.collect(), record, &run);
        let run = &run;
        async move {
            let _ended = ended.drop_guard_ref();
            let ended = driven.await;
            notify::tell(&planned.object, &ended, record, run).await;
            ended
        }
    });

    let records: Vec<_> = workflow_records.iter().chain(&issuer_records).collect();
    let (workflows, issuers) = tokio::select! {
        views = async { tokio::join!(workflows, join_all(issuers)) } => views,
        never = run.progress.follow(&run.signals) => match never {},
        never = saved::keep_beating(&records) => match never {},
    };
    join_all(records.iter().map(|record| record.leave())).await;
    run.progress.clear();
    let views: Vec<_> = workflows.into_iter().chain(issuers).collect();
    // The exit code tells how the run went, even if nobody reads this.
    let _ = write!(io::stdout(), "{}", summary::closing(&views, &plan));
    Ok(if views.iter().all(|view| view.failure().is_none()) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
