//! A run as a whole: its beginning, its retry, being stopped, and its end.

use std::mem;

use sluice_crds::v1alpha1::{History, TaskPhase, TaskStatus, WorkflowPhase, WorkflowStatus};
use sluice_model::Outcome;

use crate::{
    attempts::enqueue,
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
        self.status = WorkflowStatus {
            flow_id: self.graph.flow_id.clone(),
            run_id: digest(&[&self.graph.name, &self.graph.uid, &self.status.run_id, &self.graph.flow_id]),
            last_retry: self.graph.retry.clone(),
            conditions: mem::take(&mut self.status.conditions),
            ..WorkflowStatus::default()
        };
    }

    /// A retry waits for a run that is being stopped, and for its hooks.
    pub(crate) fn is_retry_due(&self) -> bool {
        let asked = self.graph.retry.is_some() && self.graph.retry != self.status.last_retry;
        let stopping = self.status.stopped.is_some() && self.status.finished.is_none();
        let reporting = self.tasks.iter().any(|task| task.name.ends_with(HOOK_SUFFIX) && !task.phase.is_over());
        asked && !self.graph.spec.cancel && !stopping && !reporting
    }

    pub(crate) fn retry_if_due(&mut self) {
        if !self.is_retry_due() {
            return;
        }
        self.status.last_retry.clone_from(&self.graph.retry);
        if self.status.phase == WorkflowPhase::Succeeded {
            return;
        }
        if self.status.finished.take().is_some() {
            (self.status.started, self.status.stopped) = (None, None);
        }
        for index in 0..self.graph.nodes.len() {
            let task = &self.tasks[index];
            if task.phase == TaskPhase::Cancelled || was_cut_short(task) || self.is_unhandled(index) {
                let hook = format!("{}{HOOK_SUFFIX}", task.name);
                reopen(&mut self.tasks[index]);
                // A hook that has run keeps its attempt numbers, so that it reports the next failure under new keys.
                self.tasks.retain(|task| task.name != hook || task.attempts > 0);
                if let Some(hook) = self.tasks.iter_mut().find(|task| task.name == hook) {
                    let TaskStatus { name, attempts, highest_attempt, .. } = mem::take(hook);
                    *hook = TaskStatus {
                        name,
                        attempts,
                        highest_attempt,
                        phase: TaskPhase::Skipped,
                        ..TaskStatus::default()
                    };
                }
            }
        }
    }

    pub(crate) fn stop_if_due(&mut self) {
        let spec = &self.graph.spec;
        if self.status.started.is_none() && !spec.suspend {
            self.status.started = Some(self.time());
        }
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

/// Queues the parts that did not succeed, with fresh retries.
fn reopen(task: &mut TaskStatus) {
    for queued in mem::take(&mut task.queued) {
        enqueue(task, &queued.parts, History { earlier: queued.history.attempt() - 1, ..History::default() }, None);
    }
    let failed = mem::take(&mut task.failed);
    enqueue(task, &failed, History { earlier: task.highest_attempt, ..History::default() }, None);
    task.phase = TaskPhase::Pending;
    (task.outcome, task.message, task.finished, task.lowest_failure, task.end_order) = (None, None, None, None, 0);
}
