//! Which tasks are activated, wait, are ready or have ended. All but the ends is worked out afresh in each step.

use std::sync::Arc;

use sluice_crds::v1alpha1::{History, Parts, Queued, Task, TaskPhase, TaskStatus};
use sluice_model::{Invalid, Outcome, neighbours::Footprint};

use crate::{
    attempts::{describe, enqueue, one},
    node::{Node, route},
    rendered::{Rendered, check_total},
    run::was_cut_short,
    step::{HOOK_SUFFIX, Step, after},
    summary::{list, shorten},
};

/// The outcome of a task whose templates could not be rendered.
const START_ERROR: &str = "start_error";
const PAST_TIMEOUT: &str = "the Workflow ran past its timeout";

pub(crate) fn has_ended(task: &TaskStatus) -> bool {
    matches!(task.phase, TaskPhase::Succeeded | TaskPhase::Failed)
}

impl<'a> Step<'a> {
    pub(crate) fn follow_routes(&mut self) {
        let graph = self.graph;
        let edges = &graph.topology.edges;
        let mut activated: Vec<_> = edges.iter().map(|edges| edges.starting).collect();
        let mut blocked_by: Vec<Option<usize>> = vec![None; edges.len()];
        for &index in &graph.topology.order {
            if !has_ended(&self.tasks[index]) {
                self.set_phase(index, activated[index], blocked_by[index]);
            }
            for name in self.route_of(index) {
                activated[graph.topology.indexes[name]] = true;
            }
            if let Some(failed) = self.is_unhandled(index).then_some(index).or(blocked_by[index]) {
                edges[index].next.iter().for_each(|next| blocked_by[*next] = Some(failed));
            }
        }
        for index in edges.len()..self.tasks.len() {
            let task = &mut self.tasks[index];
            if !task.name.ends_with(HOOK_SUFFIX) && !task.phase.is_over() && task.running.is_empty() {
                task.phase = if graph.fault.is_some() { TaskPhase::Cancelled } else { TaskPhase::Skipped };
            }
        }
    }

    /// Where the run's timeout has cut no task short, it fails the first that waited, so that the hook tells of it.
    pub(crate) fn fail_a_task_on_timeout(&mut self) {
        let Some(timeout) = self.status.stopped.clone().filter(|reason| reason.as_str() == Outcome::TIMEOUT) else {
            return;
        };
        let own = &self.tasks[..self.graph.nodes.len()];
        if own.iter().any(|task| task.phase == TaskPhase::Running || was_cut_short(task)) {
            return;
        }
        let waited = |index: &&usize| own[**index].phase == TaskPhase::Cancelled && own[**index].activated.is_some();
        if let Some(&index) = self.graph.topology.order.iter().find(waited) {
            self.end_task(index, TaskPhase::Failed, timeout, Some(PAST_TIMEOUT.to_owned()));
            self.follow_routes();
        }
    }

    fn route_of(&self, index: usize) -> Vec<&'a String> {
        let task = &self.tasks[index];
        match task.outcome.as_ref().filter(|_| has_ended(task) && !self.graph.spec.only_starting) {
            Some(outcome) => route(&self.graph.nodes[index].task, outcome, task.phase == TaskPhase::Failed),
            None => Vec::new(),
        }
    }

    pub(crate) fn is_unhandled(&self, index: usize) -> bool {
        self.tasks[index].phase == TaskPhase::Failed && self.route_of(index).is_empty()
    }

    fn set_phase(&mut self, index: usize, activated: bool, blocked_by: Option<usize>) {
        let (graph, time) = (self.graph, self.time());
        let (node, edges) = (&graph.nodes[index], &graph.topology.edges[index]);
        // A cancelled task counts as one that may yet run, because a retry will run it.
        let may_run =
            |other: &&usize| !self.tasks[**other].phase.is_over() || self.tasks[**other].phase == TaskPhase::Cancelled;
        let awaited: Vec<_> =
            edges.after.iter().filter(may_run).map(|other| self.tasks[*other].name.as_str()).collect();
        let awaited = (!awaited.is_empty()).then(|| format!("for {}", list(&awaited)));
        let reachable = !graph.spec.only_starting && edges.parents.iter().any(|parent| may_run(&parent));
        let stopped = self.status.stopped.is_some();

        let task = &mut self.tasks[index];
        let started = task.phase == TaskPhase::Running;
        let activated = activated || task.attempts > 0;
        if edges.skipped {
            // An attempt that a quota has refused has no job to wait for.
            for attempt in task.running.extract_if(.., |attempt| attempt.refused).collect::<Vec<_>>() {
                enqueue(task, &one(attempt.part), History { lost: attempt.history.lost + 1, ..attempt.history }, None);
            }
            if task.running.is_empty() {
                task.phase = TaskPhase::Skipped;
            }
            return;
        }
        if started {
            return self.run_task(index, node, None);
        }
        (task.outcome, task.finished, task.end_order) = match task.phase {
            TaskPhase::Cancelled if stopped => (task.outcome.take(), task.finished.take(), task.end_order),
            _ => (None, None, 0),
        };
        task.activated = activated.then(|| task.activated.take().unwrap_or(time));
        task.message = blocked_by.map(|failed| format!("task {:?} failed", graph.nodes[failed].task.name));
        task.phase = match (activated, reachable) {
            _ if blocked_by.is_some() => TaskPhase::Blocked,
            (false, false) => TaskPhase::Skipped,
            _ if stopped => TaskPhase::Cancelled,
            (false, true) => TaskPhase::Pending,
            (true, _) => TaskPhase::Waiting,
        };
        let (TaskPhase::Waiting, Some(since)) = (task.phase, &task.activated) else { return };
        let due = after(since.0, node.task.wait_time.0);
        self.tasks[index].waiting = match awaited {
            Some(awaited) => Some(awaited),
            None if !self.has_come(due) => Some(format!("for its waitTime, until {due:.0}")),
            None if graph.spec.suspend => Some("for the Workflow to be resumed".to_owned()),
            None => return self.run_task(index, node, None),
        };
    }

    pub(crate) fn run_hooks(&mut self) {
        let graph = self.graph;
        for index in 0..graph.nodes.len() {
            let task = &self.tasks[index];
            let (TaskPhase::Failed, Some(hook)) = (task.phase, &graph.hook) else { continue };
            let name = format!("{}{HOOK_SUFFIX}", task.name);
            let found = self.tasks.iter().position(|task| task.name == name).unwrap_or_else(|| {
                self.tasks.push(TaskStatus { name, ..TaskStatus::default() });
                self.tasks.len() - 1
            });
            if self.tasks[found].finished.is_none() {
                self.run_task(found, hook, Some(self.failed_variable(index)));
            }
        }
        // An edit may have removed the hook, or the task that it reports.
        for (index, task) in self.tasks.iter_mut().enumerate().skip(graph.nodes.len()) {
            let is_ready = self.ready.iter().any(|ready| ready.0 == index);
            if !is_ready && !task.phase.is_over() && task.running.is_empty() {
                task.phase = TaskPhase::Skipped;
            }
        }
    }

    /// Follows a task that nothing holds back: renders its parts, and ends it or offers it for starting.
    fn run_task(&mut self, index: usize, node: &'a Node, failed: Option<serde_json::Value>) {
        let stopped = self.stop_reason(&self.tasks[index]);
        let task = &self.tasks[index];
        let started = task.phase == TaskPhase::Running;
        let is_done = task.parts.is_some() && task.queued.is_empty() && task.running.is_empty();
        if let Some(reason) = stopped {
            if is_done {
                self.conclude(index, &node.task);
            } else if task.running.is_empty() && reason.as_str() == Outcome::TIMEOUT {
                self.end_task(index, TaskPhase::Failed, reason, Some(PAST_TIMEOUT.to_owned()));
            } else if task.running.is_empty() {
                self.end_task(index, TaskPhase::Cancelled, reason, None);
            }
            return;
        }

        self.add_replicas(index, &node.task);
        let task = &self.tasks[index];
        let sees = if started { task.sees } else { self.last_end() };
        let parts = node.parts(&self.graph.variables, || self.late_variables(sees, failed), &self.graph.semaphores);
        let parts = parts.and_then(|parts| {
            check_total(self.ready_bytes + parts.bytes()).inspect_err(|_| node.forget_parts()).map(|()| parts)
        });
        // A retry may have changed the outputs that set the parts, and no result is kept under the old numbers.
        let starts_over = !node.is_fixed && !started && task.succeeded == 0 && task.failed.is_empty();
        let parts = parts.and_then(|parts| match task.parts.filter(|_| task.attempts > 0 && !starts_over) {
            Some(count) if count != parts.count() => {
                let change = match (parts.count(), started || node.is_fixed) {
                    (now, true) => format!("the spec now gives {now}; undo that edit, or change flowId"),
                    (now, false) => format!("the spec and the retried tasks' outputs now give {now}; change flowId"),
                };
                Err(Invalid::new("parts", format!("it started with {count}, and {change}")))
            }
            _ if started => Ok(parts),
            _ => self.check_readers(&parts).map(|()| parts),
        });
        let task = &mut self.tasks[index];
        let parts = match parts {
            Ok(parts) => parts,
            Err(fault) if task.attempts == 0 || task.name.ends_with(HOOK_SUFFIX) && task.running.is_empty() => {
                (task.parts, task.queued) = (None, Vec::new());
                return self.end_task(index, TaskPhase::Failed, Outcome::new(START_ERROR), Some(fault.to_string()));
            }
            Err(fault) => {
                task.waiting = Some(shorten(&fault.to_string()));
                self.stall.get_or_insert(format!("task {:?}: {fault}", task.name));
                return;
            }
        };
        if task.parts != Some(parts.count()) {
            (task.parts, task.queued) = (Some(parts.count()), Vec::new());
            enqueue(
                task,
                &Parts::all(parts.count()),
                History { earlier: task.highest_attempt, ..History::default() },
                None,
            );
        }
        // A closing part stays queued behind a part that has failed, for the retry.
        let may_start = |queued: &Queued| task.failed.is_empty() || queued.parts.first() != parts.closing_part();
        if !task.queued.iter().any(may_start) && task.running.is_empty() {
            return self.conclude(index, &node.task);
        }
        task.sees = if node.is_fixed { 0 } else { sees };
        if !started {
            task.phase = TaskPhase::Waiting;
        }
        self.ready_bytes += parts.bytes();
        self.ready.push((index, node, parts));
    }

    /// Queues the replicas by which an edit has raised a shared crawl that has started.
    fn add_replicas(&mut self, index: usize, rules: &Task) {
        let task = &mut self.tasks[index];
        let wanted = rules.spider.as_ref().filter(|spider| spider.redis.is_some()).and_then(|spider| spider.replicas);
        let Some((count, wanted)) = task.parts.zip(wanted).filter(|(count, wanted)| count < wanted) else { return };
        // An earlier pass may have had these parts, and their attempt numbers name its jobs.
        let history = History { earlier: if task.pass > 0 { task.highest_attempt } else { 0 }, ..History::default() };
        (count..wanted).for_each(|part| enqueue(task, &one(part), history, None));
        task.parts = Some(wanted);
    }

    /// Refuses an issuer task that would take the files of another that runs at the same time.
    fn check_readers(&self, parts: &Arc<Rendered>) -> Result<(), Invalid> {
        let Some(ours) = parts.slots().first().map(Footprint::of_issuer) else { return Ok(()) };
        let running = self.graph.nodes.iter().zip(&self.tasks).filter(|(_, task)| task.phase == TaskPhase::Running);
        let mut others: Vec<_> = self.ready.iter().map(|ready| Arc::clone(&ready.2)).collect();
        others.extend(running.filter(|(node, _)| node.task.issuer.is_some()).filter_map(|(node, task)| {
            node.parts(&self.graph.variables, || self.late_variables(task.sees, None), &self.graph.semaphores).ok()
        }));
        let mut theirs = others.iter().filter_map(|other| other.slots().first()).map(Footprint::of_issuer);
        theirs.try_for_each(|first| ours.check_beside(&first)).map_err(|fault| fault.under("issuer"))
    }

    fn last_end(&self) -> u32 {
        self.tasks.iter().map(|task| task.end_order).max().unwrap_or(0)
    }

    /// Ends a task whose parts are all over.
    fn conclude(&mut self, index: usize, rules: &Task) {
        let task = &self.tasks[index];
        let message = task.lowest_failure.as_ref().map(|result| describe(result, task.parts));
        let (phase, deciding) = if task.failed.len() > rules.tolerate_failed_parts {
            (TaskPhase::Failed, &task.lowest_failure)
        } else {
            (TaskPhase::Succeeded, &task.lowest_success)
        };
        let outcome = deciding.as_ref().map_or_else(|| Outcome::new(Outcome::FINISHED), |part| part.outcome.clone());
        self.end_task(index, phase, outcome, message);
    }

    fn end_task(&mut self, index: usize, phase: TaskPhase, outcome: Outcome, message: Option<String>) {
        let (time, end_order) = (self.time(), self.last_end() + 1);
        self.graph.nodes.get(index).into_iter().for_each(Node::forget_parts);
        let task = &mut self.tasks[index];
        (task.phase, task.outcome, task.message) = (phase, Some(outcome), message.as_deref().map(shorten));
        (task.finished, task.end_order, task.waiting, task.sees) = (Some(time), end_order, None, 0);
    }
}
