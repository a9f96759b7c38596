//! What templates and jobs are told of their run, and of the tasks before them.

use jiff::Timestamp;
use serde_json::{Value, json};
use sluice_crds::v1alpha1::{TaskPhase, TaskStatus, WorkflowStatus};
use sluice_model::{Object, RunContext, RunTime, issuer::JobTarget};

use crate::{Graph, keys::key, routes::has_ended, step::Step, warnings::may_match};

impl Graph {
    /// The time of a run that first starts at `started`.
    pub(crate) fn run_time(&self, started: Timestamp) -> RunTime {
        self.origin.time.unwrap_or_else(|| RunTime::new(started, &self.origin.zone))
    }

    /// What all the tasks of a run share.
    pub(crate) fn run_context(&self, status: &WorkflowStatus) -> RunContext {
        let started = status.started.as_ref().map_or(self.created, |started| started.0);
        RunContext {
            workflow: self.name.clone(),
            cron_workflow: self.cron_name.clone(),
            id: status.run_id.clone(),
            time: status.run_time.unwrap_or_else(|| self.run_time(started)),
            last_success: status.last_success.clone().or_else(|| self.origin.last_success.clone()),
            ..RunContext::default()
        }
    }

    /// The variables that are not known before the run: `run`, and the results of the first `sees` tasks to end.
    pub(crate) fn late_variables(&self, status: &WorkflowStatus, tasks: &[TaskStatus], sees: u32) -> Object {
        let seen = tasks.iter().filter(|task| has_ended(task) && task.end_order <= sees);
        let variable = |task: &TaskStatus| {
            let is_issuer = self.node(&task.name).is_some_and(|node| node.task.issuer.is_some());
            (task.name.clone(), task_variable(task, is_issuer))
        };
        let tasks = ("tasks".to_owned(), seen.map(variable).collect());
        let run = (!self.has_run_parameter).then(|| ("run".to_owned(), self.run_context(status).variable()));
        [tasks].into_iter().chain(run).collect()
    }
}

/// `tasks.NAME`.
pub(crate) fn task_variable(task: &TaskStatus, is_issuer: bool) -> Value {
    let outputs = task.deciding_part().map(|part| part.outputs.clone()).unwrap_or_default();
    let items = task.resulting_items();
    let mut variable = json!({"outcome": task.outcome, "outputs": outputs, "items": items});
    if is_issuer {
        variable["counts"] = json!(task.counts.unwrap_or_default());
    }
    variable
}

impl Step<'_> {
    pub(crate) fn late_variables(&self, sees: u32, failed: Option<Value>) -> Object {
        let mut variables = self.graph.late_variables(&self.status, self.own_tasks(), sees);
        variables.extend(failed.map(|failed| ("failed".to_owned(), failed)));
        variables
    }

    /// `failed`, for the hook of the task at `index`. A task that failed before any part did has no part to name.
    pub(crate) fn failed_variable(&self, index: usize) -> Value {
        let (graph, task) = (self.graph, &self.tasks[index]);
        let part = task.lowest_failure.as_ref();
        let job = part.map(|part| key(&graph.name, &self.status.run_id, &task.name, part.part, part.attempt));
        let args = part.and_then(|part| {
            let variables = || self.late_variables(task.end_order.saturating_sub(1), None);
            graph.nodes[index].parts(&graph.variables, variables, &graph.semaphores).ok()?.arguments(part.part)
        });
        json!({
            "task": task.name,
            "outcome": task.outcome,
            "message": task.message.as_deref().unwrap_or_default(),
            "part": part.map_or(json!(""), |part| json!(part.part)),
            "job": job.unwrap_or_default(),
            "args": args.unwrap_or(json!({})),
        })
    }

    /// The run as the task or the hook at `index` sees it.
    pub(crate) fn run_context(&self, index: usize) -> RunContext {
        let (tasks, task) = (self.own_tasks(), &self.tasks[index]);
        let mut context = RunContext {
            pass: task.pass,
            drop_accepted: tasks.iter().any(|other| other.drop_accepted && other.name != task.name),
            ..self.graph.run_context(&self.status)
        };
        if self.graph.nodes.get(index).is_some_and(|node| node.task.issuer.is_some()) {
            let rerun = tasks.iter().filter(|task| task.pass > 0 && task.highest_attempt > 0);
            context.passes = rerun.map(|task| (task.name.clone(), task.pass)).collect();
            context.incomplete = self.why_incomplete(index);
        }
        context
    }

    /// Why the tasks that the one at `index` follows, waits for or reads may have missed items.
    fn why_incomplete(&self, index: usize) -> Option<String> {
        let spec = &self.graph.spec;
        if let Some((field, _)) = [("skip", &spec.skip), ("startAt", &spec.start_at)].iter().find(|f| !f.1.is_empty()) {
            return Some(format!("the run has {field}"));
        }
        let (topology, nodes) = (&self.graph.topology, &self.graph.nodes);
        let jobs = nodes[index].task.issuer.as_ref().and_then(|issuer| issuer.input.jobs.as_ref());
        let (target, later) = (jobs.and_then(|jobs| JobTarget::parse(&jobs.target)), topology.following(index));
        let is_read = |other: &usize| {
            !later.contains(other) && target.as_ref().is_some_and(|target| may_match(target, &nodes[*other].task))
        };
        let earlier = topology.before(index).into_iter().chain((0..nodes.len()).filter(is_read));
        earlier.map(|earlier| &self.tasks[earlier]).find_map(|task| {
            let why = match task.phase {
                phase if !phase.is_over() => "is read and not waited for; add it to waitFor".to_owned(),
                TaskPhase::Failed | TaskPhase::Cancelled => "did not succeed".to_owned(),
                _ if !task.failed.is_empty() => format!("has failed parts ({:.60})", task.failed.to_string()),
                _ => task.incomplete.clone()?,
            };
            Some(format!("task {:?} {why}", task.name))
        })
    }
}
