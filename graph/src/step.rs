//! One step of the scheduler, from the status so far to the next.

use std::{collections::HashMap, mem, sync::Arc, time};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use sluice_crds::v1alpha1::{TaskStatus, WorkflowStatus};
use sluice_model::Outcome;

use crate::{Change, Event, Graph, Job, OtherClaims, Plan, node::Node, pools::Pools, rendered::Rendered};

/// The end of a hook's name. A task's name has no dot, so the two never meet.
pub(crate) const HOOK_SUFFIX: &str = ".onFailure";

/// News of jobs, by their keys.
pub(crate) type Events<'a> = HashMap<&'a str, &'a Change>;

pub(crate) struct Step<'a> {
    pub(crate) graph: &'a Graph,
    pub(crate) now: Timestamp,
    /// Until the step ends, its tasks and hooks are in `tasks`.
    pub(crate) status: WorkflowStatus,
    /// The spec's tasks in its order, then the hooks and those that an edit has removed.
    pub(crate) tasks: Vec<TaskStatus>,
    /// The tasks that may start attempts, by their index in `tasks`, with their parts.
    pub(crate) ready: Vec<(usize, &'a Node, Arc<Rendered>)>,
    pub(crate) ready_bytes: usize,
    pub(crate) pools: Pools<'a>,
    pub(crate) stall: Option<String>,
    pub(crate) start: Vec<Job>,
    pub(crate) stop: Vec<String>,
    pub(crate) wake_at: Option<Timestamp>,
}

impl<'a> Step<'a> {
    pub(crate) fn plan(
        graph: &'a Graph,
        mut status: WorkflowStatus,
        events: &[Event],
        others: &'a OtherClaims,
        now: Timestamp,
    ) -> Plan {
        // Status keeps microseconds, and a stored status must plan as the one in memory does.
        let now = Timestamp::from_microsecond(now.as_microsecond()).unwrap_or(now);
        let tasks = mem::take(&mut status.tasks).into_iter().chain(mem::take(&mut status.hooks)).collect();
        let mut step = Self {
            graph,
            now,
            pools: Pools::new(&graph.name, &graph.spec, &status.pools, others, MicroTime(now)),
            status,
            tasks,
            ready: Vec::new(),
            ready_bytes: 0,
            stall: None,
            start: Vec::new(),
            stop: Vec::new(),
            wake_at: None,
        };
        step.advance(&events.iter().map(|event| (event.key.as_str(), &event.change)).collect());
        let Self { mut status, tasks, pools, start, stop, wake_at, .. } = step;
        status.pools = pools.into_claims(&tasks);
        (status.hooks, status.tasks) = tasks.into_iter().partition(|task| task.name.ends_with(HOOK_SUFFIX));
        Plan { wake_at: wake_at.filter(|_| status.finished.is_none()), status, start, stop }
    }

    fn advance(&mut self, events: &Events<'_>) {
        if let Some(fault) = self.graph.fault.as_ref().filter(|_| !self.graph.spec.cancel) {
            // The last run's result must not pass for that of a fresh one that cannot start.
            if self.status.finished.is_some() && self.is_replaced() {
                self.begin();
            }
            if self.status.finished.is_none() {
                self.stall = Some(fault.to_string());
            }
            return self.summarize();
        }
        if self.is_replaced() && !self.status.run_id.is_empty() {
            self.status.stopped.get_or_insert_with(|| Outcome::new(Outcome::CANCELLED));
            self.follow_attempts(events);
            if self.tasks.iter().any(|task| !task.running.is_empty()) {
                return self.summarize();
            }
        }
        if self.is_replaced() {
            self.begin();
        }
        if self.status.finished.is_none() || self.is_retry_due() {
            self.line_up_tasks();
            self.retry_if_due(events);
        }
        if self.status.finished.is_none() {
            self.stop_if_due();
            self.follow_attempts(events);
            self.follow_routes();
            self.fail_a_task_on_timeout();
            self.run_hooks();
            self.start_attempts();
            self.finish_if_over();
        }
        self.summarize();
    }

    /// Puts the spec's tasks first, in its order.
    fn line_up_tasks(&mut self) {
        let blank = |node: &Node| TaskStatus { name: node.task.name.clone(), ..TaskStatus::default() };
        for task in mem::replace(&mut self.tasks, self.graph.nodes.iter().map(blank).collect()) {
            match self.graph.topology.indexes.get(&task.name) {
                Some(index) => self.tasks[*index] = task,
                None if task.highest_attempt > 0 || task.end_order > 0 || self.graph.fault.is_some() => {
                    self.tasks.push(task)
                }
                None => {}
            }
        }
    }

    /// The spec's tasks.
    pub(crate) fn own_tasks(&self) -> &[TaskStatus] {
        &self.tasks[..self.graph.nodes.len()]
    }

    pub(crate) fn time(&self) -> MicroTime {
        MicroTime(self.now)
    }

    /// Whether `time` has come. If not, the driver is asked to step again then.
    pub(crate) fn has_come(&mut self, time: Timestamp) -> bool {
        if time > self.now {
            self.wake_at = Some(self.wake_at.map_or(time, |earlier| earlier.min(time)));
        }
        time <= self.now
    }
}

pub(crate) fn after(time: Timestamp, wait: time::Duration) -> Timestamp {
    let micros = i64::try_from(wait.as_micros()).unwrap_or(i64::MAX);
    Timestamp::from_microsecond(time.as_microsecond().saturating_add(micros)).unwrap_or(Timestamp::MAX)
}
