//! The run in a few words: its phase, progress, message and conditions.

use sluice_crds::v1alpha1::{Standing, TaskPhase, TaskStatus, WorkflowPhase};
use sluice_model::Outcome;

use crate::step::Step;

/// A task's messages are cut here, so that long errors cannot swell the status.
const MAX_MESSAGE_BYTES: usize = 512;
pub(crate) const MAX_STALL_BYTES: usize = 4096;

pub(crate) fn shorten(text: &str) -> String {
    cut(text, MAX_MESSAGE_BYTES)
}

pub(crate) fn cut(text: &str, most: usize) -> String {
    if text.len() <= most { text.to_owned() } else { format!("{}…", &text[..text.floor_char_boundary(most - 3)]) }
}

/// The first few of `names`.
pub(crate) fn list(names: &[&str]) -> String {
    match names.split_at_checked(5) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

impl Step<'_> {
    pub(crate) fn summarize(&mut self) {
        let graph = self.graph;
        let (phase, standing, reason, message) = match self.stall.take() {
            Some(stall) => {
                let reason = if graph.fault.is_some() { "InvalidSpec" } else { "TaskStalled" };
                (WorkflowPhase::Stalled, Standing::Stalled, reason, cut(&stall, MAX_STALL_BYTES))
            }
            None if self.status.finished.is_some() => self.ending(),
            None => self.going(),
        };
        let status = &mut self.status;
        status.conditions = standing.conditions(reason, &message, true, &status.conditions, graph.generation, self.now);
        (status.phase, status.message, status.observed_generation) = (phase, message, graph.generation);
    }

    /// Sets the phase and message of a run that ends in this step. No later edit changes them.
    pub(crate) fn record_ending(&mut self) {
        let unhandled: Vec<_> = (0..self.graph.nodes.len())
            .filter(|index| self.is_unhandled(*index))
            .map(|index| &self.tasks[index])
            .collect();
        (self.status.phase, self.status.message) = match (&self.status.stopped, unhandled.as_slice()) {
            (Some(reason), _) if reason.as_str() == Outcome::CANCELLED => {
                (WorkflowPhase::Cancelled, "the run was cancelled".to_owned())
            }
            (Some(_), _) => (WorkflowPhase::Failed, "the run took longer than its timeout".to_owned()),
            (None, [first, rest @ ..]) => {
                let names: Vec<_> = rest.iter().map(|task| task.name.as_str()).collect();
                let others = if rest.is_empty() { String::new() } else { format!("; so did {}", list(&names)) };
                let cause = first.message.as_deref().unwrap_or_default();
                (WorkflowPhase::Failed, format!("task {:?} failed: {cause}{others}", first.name))
            }
            (None, []) => match self
                .names(|task| task.phase == TaskPhase::Failed && self.graph.node(&task.name).is_some())
            {
                None => (WorkflowPhase::Succeeded, "the run succeeded".to_owned()),
                Some(failed) => (WorkflowPhase::Succeeded, format!("the run recovered from the failure of {failed}")),
            },
        };
        let warned = self.own_tasks().iter().find_map(|task| Some((&task.name, task.warnings.first()?)));
        if let Some((task, warning)) = warned.filter(|_| self.status.phase == WorkflowPhase::Succeeded) {
            self.status.message = format!("{}; task {task:?} warns: {warning}", self.status.message);
        }
    }

    fn ending(&self) -> (WorkflowPhase, Standing, &'static str, String) {
        let (standing, reason) = match self.status.phase {
            WorkflowPhase::Succeeded => (Standing::Succeeded, "Succeeded"),
            WorkflowPhase::Cancelled => (Standing::Failed, "Cancelled"),
            _ if self.status.stopped.is_some() => (Standing::Failed, "TimedOut"),
            _ => (Standing::Failed, "Failed"),
        };
        (self.status.phase, standing, reason, self.status.message.clone())
    }

    fn going(&self) -> (WorkflowPhase, Standing, &'static str, String) {
        let running = self.names(|task| task.phase == TaskPhase::Running);
        let waiting =
            self.tasks.iter().find_map(|task| Some(format!("{} waits {}", task.name, task.waiting.as_ref()?)));
        let (phase, reason, message) = match running {
            running if self.status.stopped.is_some() => {
                (WorkflowPhase::Running, "Stopping", format!("stopping {}", running.unwrap_or_default()))
            }
            _ if self.graph.spec.suspend => {
                (WorkflowPhase::Suspended, "Suspended", "no job starts until suspend is false".to_owned())
            }
            Some(running) => (WorkflowPhase::Running, "Running", format!("running {running}")),
            None if self.tasks.iter().any(|task| task.attempts > 0) => {
                (WorkflowPhase::Running, "Running", waiting.unwrap_or_default())
            }
            None => (WorkflowPhase::Pending, "Pending", waiting.unwrap_or_default()),
        };
        (phase, Standing::Reconciling, reason, message)
    }

    fn names(&self, keep: impl Fn(&TaskStatus) -> bool) -> Option<String> {
        let names: Vec<_> = self.tasks.iter().filter(|task| keep(task)).map(|task| task.name.as_str()).collect();
        (!names.is_empty()).then(|| list(&names))
    }
}
