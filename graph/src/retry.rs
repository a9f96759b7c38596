//! Runs tasks again on request: what failed, all from one task on, or an attempt whose failed check is overruled.

use std::mem;

use jiff::Timestamp;
use sluice_crds::v1alpha1::{History, Parts, Task, TaskPhase, TaskStatus, WorkflowPhase, WorkflowSpec, WorkflowStatus};

use crate::{
    attempts::{enqueue, one},
    run::was_cut_short,
    step::{Events, HOOK_SUFFIX, Step},
    topology::Topology,
};

/// What a new value in the retry annotation asks for. Each also reruns what failed, was cancelled or was blocked.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Retry {
    #[default]
    Failed,
    /// A new pass of this task and of all that follows it.
    FromTask(String),
    /// Overrules the failed checks of a task, or of one of its parts.
    Accept { task: String, part: Option<u32> },
}

impl Retry {
    /// The annotation's value. It holds the whole request, so that no later retry can inherit half of it.
    pub fn annotation(&self, now: Timestamp) -> String {
        match self {
            Self::Failed => now.to_string(),
            Self::FromTask(task) => format!("{now} from-task={task}"),
            Self::Accept { task, part: None } => format!("{now} accept={task}"),
            Self::Accept { task, part: Some(part) } => format!("{now} accept={task}.{part}"),
        }
    }

    pub fn task(&self) -> Option<&str> {
        match self {
            Self::Failed => None,
            Self::FromTask(task) | Self::Accept { task, .. } => Some(task),
        }
    }

    fn parse(annotation: &str) -> Self {
        match annotation.rsplit(' ').next().and_then(|word| word.split_once('=')) {
            Some(("from-task", task)) => Self::FromTask(task.to_owned()),
            Some(("accept", task)) => match task.split_once('.').and_then(|(t, part)| Some((t, part.parse().ok()?))) {
                Some((task, part)) => Self::Accept { task: task.to_owned(), part: Some(part) },
                None => Self::Accept { task: task.to_owned(), part: None },
            },
            _ => Self::Failed,
        }
    }

    /// Why the scheduler would refuse this, with the way out.
    pub fn check(&self, spec: &WorkflowSpec, status: &WorkflowStatus) -> Result<(), String> {
        let (topology, blank) = (Topology::new(spec).map_err(|fault| fault.to_string())?, TaskStatus::default());
        let tasks = spec.tasks.iter().map(|task| (task, status.task(&task.name).unwrap_or(&blank)));
        self.targets(&topology, &tasks.collect::<Vec<_>>()).map(drop)
    }

    /// The tasks that it acts on, beside those that failed.
    fn targets(&self, topology: &Topology, tasks: &[(&Task, &TaskStatus)]) -> Result<Vec<usize>, String> {
        let Some(name) = self.task() else { return Ok(Vec::new()) };
        let first = *topology.indexes.get(name).ok_or_else(|| format!("it {}", topology.unknown(name)))?;
        let status = tasks[first].1;
        if let Self::Accept { part, .. } = self {
            let mut held = Parts::default();
            status.failed_checks.iter().for_each(|failed| held.insert_all(&failed.parts));
            return match part {
                _ if held.is_empty() => Err(format!("task {name:?} has not ended on a failed check")),
                Some(part) if !held.contains(*part) => {
                    Err(format!("part {part} of {name:?} has not ended on a failed check; name one of {held}"))
                }
                _ => Ok(vec![first]),
            };
        }
        if status.phase == TaskPhase::Skipped && status.attempts == 0 && !topology.edges[first].starting {
            return Err(format!("no route led to task {name:?} in this run; name a task before it"));
        }
        let targets: Vec<_> = [first].into_iter().chain(topology.following(first)).collect();
        for (task, status) in targets.iter().map(|index| tasks[*index]) {
            if has_published(task, status) {
                let name = &task.name;
                return Err(format!("task {name:?} has published, which cannot be taken back; start a fresh run"));
            }
            if !status.running.is_empty() {
                return Err(format!("task {:?} is running; wait for it, or cancel the run first", task.name));
            }
        }
        Ok(targets)
    }
}

fn has_published(task: &Task, status: &TaskStatus) -> bool {
    let has_effect = |counts: sluice_model::Counts| counts.batches + counts.issued > 0 || task.publishes_at_end();
    task.issuer.is_some() && !status.unpublished && status.counts.is_some_and(has_effect)
}

impl Step<'_> {
    /// A retry waits for a run that is being stopped, and for its hooks.
    pub(crate) fn is_retry_due(&self) -> bool {
        let asked = self.graph.retry.is_some() && self.graph.retry != self.status.last_retry;
        let stopping = self.status.stopped.is_some() && self.status.finished.is_none();
        let reporting = self.tasks.iter().any(|task| task.name.ends_with(HOOK_SUFFIX) && !task.phase.is_over());
        asked && !self.graph.spec.cancel && !stopping && !reporting
    }

    pub(crate) fn retry_if_due(&mut self, events: &Events<'_>) {
        if !self.is_retry_due() {
            return;
        }
        self.status.last_retry.clone_from(&self.graph.retry);
        let request = Retry::parse(self.graph.retry.as_deref().unwrap_or_default());
        if request != Retry::Failed {
            // Jobs that have ended, as those of a local run that was killed, must not count as running.
            self.follow_attempts(events);
            self.stop.clear();
        }
        let tasks: Vec<_> = self.graph.nodes.iter().map(|node| &node.task).zip(&self.tasks).collect();
        let targets = request.targets(&self.graph.topology, &tasks);
        self.status.refused_retry = targets.as_ref().err().cloned();
        let Ok(targets) = targets else { return };
        if request == Retry::Failed && self.status.phase == WorkflowPhase::Succeeded {
            return;
        }
        // A status from before runs had a time gets its own now, while it still knows its start.
        self.status.run_time = Some(self.graph.run_context(&self.status).time);
        if self.status.finished.take().is_some() {
            (self.status.started, self.status.stopped) = (None, None);
        }
        let next_pass = self.tasks.iter().map(|task| task.pass).max().unwrap_or(0) + 1;
        for index in 0..self.graph.nodes.len() {
            let task = &self.tasks[index];
            let has_failed = task.phase == TaskPhase::Cancelled || was_cut_short(task) || self.is_unhandled(index);
            let task = &mut self.tasks[index];
            match (&request, targets.contains(&index)) {
                (Retry::FromTask(_), true) => start_over(task, next_pass),
                (Retry::Accept { part, .. }, true) => {
                    accept(task, *part);
                    // The failed parts of a task that has succeeded were tolerated.
                    if task.phase != TaskPhase::Succeeded {
                        queue_failed_parts(task);
                    }
                    if task.phase.is_over() {
                        reopen(task);
                    }
                }
                _ if has_failed => {
                    queue_failed_parts(task);
                    reopen(task);
                }
                _ => continue,
            }
            self.reset_hook(index);
        }
    }

    /// A hook that has run keeps its attempt numbers, so that it reports the next failure under new keys.
    fn reset_hook(&mut self, index: usize) {
        let hook = format!("{}{HOOK_SUFFIX}", self.tasks[index].name);
        self.tasks.retain(|task| task.name != hook || task.attempts > 0);
        if let Some(hook) = self.tasks.iter_mut().find(|task| task.name == hook) {
            let TaskStatus { name, attempts, highest_attempt, .. } = mem::take(hook);
            *hook = TaskStatus { name, attempts, highest_attempt, phase: TaskPhase::Skipped, ..TaskStatus::default() };
        }
    }
}

/// Forgets all but the attempt numbers, which name the jobs, and why any of those was stopped.
fn start_over(task: &mut TaskStatus, pass: u32) {
    let TaskStatus { name, highest_attempt, stopped, .. } = mem::take(task);
    *task = TaskStatus { name, highest_attempt, stopped, pass, ..TaskStatus::default() };
}

/// Queues an attempt that takes over the items of each of these parts' last one.
fn accept(task: &mut TaskStatus, only: Option<u32>) {
    let is_chosen = |part: u32| only.is_none_or(|only| only == part);
    for mut failed in mem::take(&mut task.failed_checks) {
        let history = History { earlier: task.highest_attempt, accepts: failed.attempt, ..History::default() };
        for part in mem::take(&mut failed.parts).iter() {
            if is_chosen(part) {
                task.failed.remove(part);
                enqueue(task, &one(part), history, None);
            } else {
                failed.parts.insert(part);
            }
        }
        task.failed_checks.extend((!failed.parts.is_empty()).then_some(failed));
    }
    task.lowest_failure.take_if(|lowest| !task.failed.contains(lowest.part));
}

fn queue_failed_parts(task: &mut TaskStatus) {
    let failed = mem::take(&mut task.failed);
    enqueue(task, &failed, History { earlier: task.highest_attempt, ..History::default() }, None);
    (task.lowest_failure, task.failed_checks) = (None, Vec::new());
}

/// Lets a task that has ended run its queued parts, with fresh retries.
fn reopen(task: &mut TaskStatus) {
    for queued in mem::take(&mut task.queued) {
        let (earlier, accepts) = (queued.history.attempt() - 1, queued.history.accepts);
        enqueue(task, &queued.parts, History { earlier, accepts, ..History::default() }, None);
    }
    task.phase = TaskPhase::Pending;
    (task.outcome, task.message, task.finished, task.end_order) = (None, None, None, 0);
}
