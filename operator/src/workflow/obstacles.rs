//! Shows a job that cannot start: its cause at once, and the run as stalled if that lasts.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use sluice_crds::v1alpha1::{Standing, Workflow, WorkflowPhase, WorkflowStatus};
use sluice_graph::job_key;

use super::observe::PodsByName;
use crate::pod;

/// The reason in the conditions of a run with a job that cannot start.
pub(crate) const CANNOT_START: &str = "CannotStart";

const STALL_AFTER: SignedDuration = SignedDuration::from_mins(5);

/// Puts what keeps the jobs from starting into `status`, which follows `before`. Gives when to look again.
pub(super) fn show(
    workflow: &Workflow,
    before: &WorkflowStatus,
    status: &mut WorkflowStatus,
    pods: &PodsByName,
    now: Timestamp,
) -> Option<Timestamp> {
    let obstacle = status.stopped.is_none().then(|| first(workflow, status, pods, now)).flatten();
    let Some((task, cause)) = obstacle else {
        status.cannot_start = None;
        return None;
    };
    let since = before.cannot_start.as_ref().map_or(now, |blocked| blocked.since.0);
    let message = format!("task {task:?} cannot start: {cause}");
    status.cannot_start = Some(sluice_crds::v1alpha1::CannotStart { task, since: Time(since) });
    if status.phase != WorkflowPhase::Running {
        return None;
    }
    let stall_at = since.checked_add(STALL_AFTER).ok().filter(|time| now < *time);
    let standing = if stall_at.is_some() { Standing::Reconciling } else { Standing::Stalled };
    status.conditions =
        standing.conditions(CANNOT_START, &message, true, &before.conditions, status.observed_generation, now);
    status.message = message;
    if stall_at.is_none() {
        status.phase = WorkflowPhase::Stalled;
    }
    stall_at
}

/// The first task with a job that cannot start, and why. A lack of room is no obstacle while another job of the run
/// works, since that will make some.
fn first(workflow: &Workflow, status: &WorkflowStatus, pods: &PodsByName, now: Timestamp) -> Option<(String, String)> {
    let (name, mut short_of_room, mut is_working) = (workflow.name_any(), None, false);
    for (task, attempt) in status.running().filter(|(_, attempt)| !attempt.overdue) {
        let cause = match pods.get(&job_key(&name, status, &task.name, attempt.part, attempt.history.attempt())) {
            _ if attempt.refused => task.waiting.clone(),
            pod => pod.and_then(|pod| pod::obstacle(pod, now)),
        };
        match cause {
            None => is_working = true,
            Some(cause) if pod::is_lack_of_room(&cause) => _ = short_of_room.get_or_insert((task.name.clone(), cause)),
            Some(cause) => return Some((task.name.clone(), cause)),
        }
    }
    short_of_room.filter(|_| !is_working)
}
