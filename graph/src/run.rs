//! A run as a whole: its beginning, being stopped, and its end.

use std::mem;

use sluice_crds::v1alpha1::{TaskPhase, TaskStatus, WorkflowStatus};
use sluice_model::Outcome;

use crate::{
    keys::digest,
    step::{HOOK_SUFFIX, Step, after},
};

impl Step<'_> {
    /// Whether the spec asks for another run than the status describes.
    pub(crate) fn is_replaced(&self) -> bool {
        self.status.flow_id != self.graph.flow_id
    }

    pub(crate) fn begin(&mut self) {
        self.tasks.clear();
        let successes = self.status.latest_success().into_iter().chain(self.graph.origin.last_success.clone());
        self.status = WorkflowStatus {
            flow_id: self.graph.flow_id.clone(),
            run_id: digest(&[&self.graph.name, &self.graph.uid, &self.status.run_id, &self.graph.flow_id]),
            last_success: successes.max_by_key(|run| run.time),
            last_retry: self.graph.retry.clone(),
            conditions: mem::take(&mut self.status.conditions),
            ..WorkflowStatus::default()
        };
    }

    pub(crate) fn stop_if_due(&mut self) {
        let spec = &self.graph.spec;
        if self.status.started.is_none() && !spec.suspend {
            self.status.started = Some(self.time());
        }
        self.status.run_time =
            self.status.run_time.or_else(|| Some(self.graph.run_time(self.status.started.as_ref()?.0)));
        if self.status.stopped.is_some() {
            return;
        }
        let deadline = self.status.started.as_ref().zip(spec.timeout).map(|(start, timeout)| after(start.0, timeout.0));
        if spec.cancel {
            self.status.stopped = Some(Outcome::new(Outcome::CANCELLED));
        } else if deadline.is_some_and(|deadline| self.has_come(deadline)) {
            self.status.stopped = Some(Outcome::new(Outcome::TIMEOUT));
        }
    }

    /// Why this task's jobs are being stopped. The hooks outlive the run's timeout, in order to report it.
    pub(crate) fn stop_reason(&self, task: &TaskStatus) -> Option<Outcome> {
        let stopped = self.status.stopped.clone();
        if !task.name.ends_with(HOOK_SUFFIX) {
            return stopped;
        }
        let cancelled = Outcome::new(Outcome::CANCELLED);
        (self.graph.spec.cancel || self.is_replaced() || stopped.as_ref() == Some(&cancelled)).then_some(cancelled)
    }

    pub(crate) fn finish_if_over(&mut self) {
        let own = &self.tasks[..self.graph.nodes.len()];
        if !own.is_empty() {
            self.status.progress = format!("{}/{}", own.iter().filter(|task| task.phase.is_over()).count(), own.len());
        }
        if !self.tasks.iter().all(|task| task.phase.is_over()) {
            return;
        }
        let cut_short = own.iter().any(|task| task.phase == TaskPhase::Cancelled || was_cut_short(task));
        self.status.stopped.take_if(|_| !cut_short && self.graph.fault.is_none());
        self.status.finished = Some(self.time());
        self.record_ending();
    }
}

/// Whether the run's timeout failed the task while it had parts to go, or before it had any.
pub(crate) fn was_cut_short(task: &TaskStatus) -> bool {
    let timed_out = task.outcome.as_ref().is_some_and(|outcome| outcome.as_str() == Outcome::TIMEOUT);
    task.phase == TaskPhase::Failed && (!task.queued.is_empty() || timed_out && task.parts.is_none())
}
