//! What a driver tells the scheduler, and what it is told to do.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{EnvVar, ResourceRequirements};
use sluice_crds::v1alpha1::{Standing, WorkflowPhase, WorkflowStatus};
use sluice_model::{
    Object,
    messages::{JobSpec, Report},
};

use crate::summary::{MAX_STALL_BYTES, cut, shorten};

/// News of one job. One whose key is not running is ignored, so an event may be sent twice.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    /// [`JobSpec::key`].
    pub key: String,
    pub change: Change,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// The runner reported. An interruption is a timeout or a cancellation if the scheduler asked for it, and
    /// otherwise the same as [`Self::Lost`].
    Ended(Box<Report>),
    /// The job was killed for the memory that it used.
    OutOfMemory,
    /// The runner could not start, or died without a report, for this reason. The outcome is `failed`.
    Crashed(String),
    /// The job is gone through no fault of its own, for this reason. It starts again and spends no retry.
    Lost(String),
    /// The job cannot start yet, for this reason. Status shows it only for the steps that are given it.
    Pending(String),
}

/// An attempt to start.
#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub spec: JobSpec,
    /// The issuer's, else the task's, else the Workflow's. A hook's is the Workflow's, else the failed task's.
    pub image: Option<String>,
    /// The Workflow's, the task's and the issuer's, with each name once.
    pub env: Vec<EnvVar>,
    /// The issuer's, else the task's, else the Workflow's.
    pub resources: Option<ResourceRequirements>,
    /// Partial pod templates, to be merged over the generated pod in this order.
    pub pod: Vec<Object>,
}

/// The result of one step.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    /// Equal to the status that was given, unless something changed.
    pub status: WorkflowStatus,
    /// The attempts that `status` now counts as running.
    pub start: Vec<Job>,
    /// The keys of the jobs to stop gracefully. A key is listed in every step until its job's end is reported.
    pub stop: Vec<String>,
    /// When to step again if no event comes first.
    pub wake_at: Option<Timestamp>,
}

impl Plan {
    /// Records that one of [`Self::start`] could not be started, as when a quota refuses its pod. It spends no retry
    /// and its timeout runs, and each later step offers it again.
    pub fn refuse(&mut self, job: &JobSpec, reason: &str) {
        let mut tasks = self.status.tasks.iter_mut().chain(&mut self.status.hooks);
        let Some(task) = tasks.find(|task| task.name == job.task) else { return };
        task.waiting = Some(shorten(reason));
        task.running.iter_mut().filter(|attempt| attempt.part == job.part).for_each(|attempt| attempt.refused = true);
    }

    /// Shows the run as stalled by a refusal that only an edit can mend. `before` is the status that the step was given.
    pub fn stall(&mut self, job: &JobSpec, reason: &str, before: &WorkflowStatus, now: Timestamp) {
        let status = &mut self.status;
        if status.phase == WorkflowPhase::Stalled {
            return;
        }
        let message = cut(&format!("task {:?}: {reason}", job.task), MAX_STALL_BYTES);
        let generation = status.observed_generation;
        status.conditions =
            Standing::Stalled.conditions("InvalidPod", &message, true, &before.conditions, generation, now);
        (status.phase, status.message) = (WorkflowPhase::Stalled, message);
    }
}
