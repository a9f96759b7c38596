//! `keepJobsFor`: a job that has ended prunes the old jobs of its Workflow or CronWorkflow.

use std::time::Duration;

use jiff::Timestamp;
use sluice_issuer::Pruning;
use sluice_model::messages::{JobSpec, Report};
use sluice_store::JobOwner;

use crate::{Error, stop::Stop};

/// The run waits for this, so a large backlog is left to later runs.
const TIME_ALLOWED: Duration = Duration::from_secs(30);

/// A failure to prune is a warning in the attempt's report, and changes no outcome.
pub(super) async fn after(
    attempt: impl Future<Output = Result<Report, Error>>,
    spec: &JobSpec,
    stop: &Stop,
) -> Result<Report, Error> {
    let mut report = attempt.await?;
    let Some(keep) = spec.keep_jobs_for else { return Ok(report) };
    let cron = spec.run_context.as_ref().and_then(|run| run.cron_workflow.clone());
    let pruning = Pruning {
        owner: Some(cron.map_or_else(|| JobOwner::Workflow(spec.workflow.clone()), JobOwner::CronWorkflow)),
        ended_before: Timestamp::now().checked_sub(keep.0).unwrap_or(Timestamp::MIN),
        except_flow: Some(spec.flow_id.clone()),
        dry_run: false,
    };
    let prune = async { pruning.run(&sluice_store::open(&spec.storage, "").await?, &spec.namespace).await };
    match stop.asked.run_until_cancelled(tokio::time::timeout(TIME_ALLOWED, prune)).await {
        Some(Ok(Ok(pruned))) => {
            for (issuer, jobs) in pruned.kept_for {
                tracing::info!("keepJobsFor: {jobs} old jobs are kept until the issuer {issuer:?} has read them");
            }
        }
        Some(Ok(Err(error))) => report.warnings.push(format!("keepJobsFor: old jobs were not pruned: {error}")),
        Some(Err(_)) => tracing::warn!("keepJobsFor: a later run will prune the rest; sluice prune does it now"),
        None => {}
    }
    Ok(report)
}
