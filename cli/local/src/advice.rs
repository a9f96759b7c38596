//! What to do about a local run that did not succeed. It names only what can help.

use sluice_crds::v1alpha1::{TaskPhase, TaskStatus, Workflow, WorkflowPhase};
use sluice_graph::Retry;
use sluice_views::status_of;

/// The way out that a failure names when no retry can get past it.
const NEEDS_A_FRESH_RUN: [&str; 3] = ["start a fresh run", "; change flowId", "\"superseded\""];

/// `title` names the Workflow, and `storage` is where it was saved.
pub fn advice(title: &str, workflow: &Workflow, storage: &str) -> Vec<String> {
    let status = status_of(workflow);
    match status.phase {
        WorkflowPhase::Succeeded => return Vec::new(),
        WorkflowPhase::Suspended => {
            return vec![format!("{title}: suspend: true starts nothing; remove that to run it.")];
        }
        _ => {}
    }
    // A generated name is not found again from the manifest.
    let resume = match workflow.metadata.generate_name {
        Some(_) => format!("run sluice retry {title} --storage {storage}"),
        None => "run again with --resume".to_owned(),
    };
    let failed: Vec<_> = status.tasks.iter().filter(|task| task.phase == TaskPhase::Failed).collect();
    let failed_on_totals = |task: &&TaskStatus| task.counts.is_some() && !task.failed_checks.is_empty();
    let mut lines = Vec::new();
    if NEEDS_A_FRESH_RUN.iter().any(|words| status.message.contains(words)) {
        lines.push("This run cannot go on; the next one starts afresh.".to_owned());
    } else if !failed.is_empty() && failed.iter().all(failed_on_totals) {
        // The issuer would count the same items again, so they must be made anew.
        let rerun = main_source(workflow)
            .or(failed.first().map(|task| task.name.as_str()))
            .map(|task| format!("If the items are wrong, mend the cause and {resume} --from-task {task}."));
        lines.extend(rerun);
    } else if failed.is_empty() {
        lines.push(format!("To go on with this run, {resume}."));
    } else {
        lines.push(format!("Mend the cause, then {resume} to rerun only what did not finish."));
    }
    for task in failed.iter().filter(|task| !task.failed_checks.is_empty()) {
        lines.push(format!(
            "If the items are right as they are: sluice accept {title} {} --storage {storage}",
            task.name
        ));
    }
    if status.tasks.iter().any(|task| task.attempts > 0) {
        lines.push(format!("For whole logs: sluice logs {title} --storage {storage}"));
    }
    lines
}

/// The task that stored most items, if the run may go on from there.
fn main_source(workflow: &Workflow) -> Option<&str> {
    let status = status_of(workflow);
    let source = status.tasks.iter().filter(|task| task.items > 0).max_by_key(|task| task.items)?;
    Retry::FromTask(source.name.clone()).check(&workflow.spec, status).ok().map(|()| source.name.as_str())
}
