//! `--from-task` and `sluice accept` in a local run: which Workflows they are for, and whether they can be met.

use anyhow::{anyhow, bail};
use kube::ResourceExt;
use sluice_crds::v1alpha1::{Workflow, WorkflowSpec};
use sluice_graph::Retry;
use sluice_model::did_you_mean;
use sluice_terminal::Usage;

use crate::{plan::Plan, saved::SavedObject};

/// A Workflow that lacks the task is only resumed.
pub fn request_for(retry: &Retry, spec: &WorkflowSpec) -> Retry {
    if spec.tasks.iter().any(|task| Some(task.name.as_str()) == retry.task()) { retry.clone() } else { Retry::Failed }
}

/// Refuses the request before anything runs.
pub async fn check(retry: &Retry, plan: &Plan, records: &[SavedObject]) -> anyhow::Result<()> {
    let Some(task) = retry.task() else { return Ok(()) };
    let workflows = plan.workflows.iter().map(|planned| &planned.object);
    let chosen: Vec<_> =
        workflows.clone().zip(records).filter(|(w, _)| request_for(retry, &w.spec) == *retry).collect();
    if chosen.is_empty() {
        let names = workflows.flat_map(|workflow| &workflow.spec.tasks).map(|task| task.name.as_str());
        bail!(Usage(format!("there is no task {task:?}{}", did_you_mean(task, names))));
    }
    for (workflow, record) in chosen {
        let name = workflow.name_any();
        let Some(mut status) = record.load::<Workflow>().await?.and_then(|saved| saved.status) else {
            bail!("swf/{name} has no earlier run in this storage; run it without --resume and --from-task");
        };
        // This run holds the lock, so the jobs of the saved one have gone or are going.
        status.tasks.iter_mut().for_each(|task| task.running.clear());
        retry.check(&workflow.spec, &status).map_err(|refusal| anyhow!("swf/{name}: {refusal}"))?;
    }
    Ok(())
}
