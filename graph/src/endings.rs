//! What the scheduler makes of an ending, for those who show a run.

use sluice_crds::v1alpha1::{Task, TaskPhase, TaskStatus, WorkflowSpec};
use sluice_model::Outcome;

use crate::{
    node::{failed_outcomes, route, wants_retry},
    routes::has_ended,
};

/// Whether an attempt of `task` that ends so has failed. One whose route asks for a retry has.
pub fn is_failure(spec: &WorkflowSpec, task: &Task, outcome: &Outcome) -> bool {
    let failed = failed_outcomes(spec, task);
    wants_retry(task, outcome, &failed) || outcome.is_failure(&failed)
}

/// The tasks that `task` has activated.
pub fn followed_route<'a>(spec: &WorkflowSpec, task: &'a Task, status: &TaskStatus) -> Vec<&'a String> {
    match status.outcome.as_ref().filter(|_| has_ended(status) && !spec.only_starting) {
        Some(outcome) => route(task, outcome, status.phase == TaskPhase::Failed),
        None => Vec::new(),
    }
}
