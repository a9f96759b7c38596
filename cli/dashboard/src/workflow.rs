//! One Workflow as a graph of its tasks.

use std::collections::HashMap;

use axum::Json;
use jiff::Timestamp;
use serde::Serialize;
use sluice_crds::v1alpha1::{Parts, TaskStatus};
use sluice_model::{Outcome, RunTime};
use sluice_views::{
    Phase,
    issuers::Figure,
    status_of,
    tasks::{self, PartGroup},
    topology::{self, EdgeKind},
};

use crate::{Reply, Subject, overview::WorkflowEntry};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkflowGraph {
    #[serde(flatten)]
    entry: WorkflowEntry,
    flow_id: String,
    run_time: Option<RunTime>,
    tasks: Vec<TaskNode>,
    edges: Vec<Arrow>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TaskNode {
    name: String,
    kind: String,
    /// False for a task's `onFailure` job.
    in_spec: bool,
    phase: Phase,
    outcome: Option<Outcome>,
    waiting: Option<String>,
    message: Option<String>,
    warnings: Vec<String>,
    started: Option<Timestamp>,
    ended: Option<Timestamp>,
    parts: Option<u32>,
    succeeded: u32,
    /// The parts that have not succeeded.
    groups: Vec<PartGroup>,
    /// The parts whose failed check can be overruled.
    acceptable: Parts,
    attempts: u32,
    highest_attempt: u32,
    /// Those of its attempts that succeeded.
    items: u64,
    failed_items: u64,
    figures: Vec<Figure>,
}

#[derive(Serialize)]
struct Arrow {
    from: String,
    to: String,
    kind: EdgeKind,
    label: String,
    followed: bool,
}

impl TaskNode {
    fn of(task: &TaskStatus, kind: String, left_at: Option<Timestamp>) -> Self {
        let mut acceptable = Parts::default();
        task.failed_checks.iter().for_each(|failed| acceptable.insert_all(&failed.parts));
        Self {
            name: task.name.clone(),
            kind,
            in_spec: true,
            phase: tasks::phase(task, left_at),
            outcome: task.outcome.clone(),
            waiting: task.waiting.clone(),
            message: task.message.clone(),
            warnings: task.warnings.clone(),
            started: task.started.as_ref().map(|time| time.0),
            ended: tasks::ended(task, left_at),
            parts: task.parts,
            succeeded: task.succeeded,
            groups: tasks::part_groups(task, left_at),
            acceptable,
            attempts: task.attempts,
            highest_attempt: task.highest_attempt,
            items: task.good_items(),
            failed_items: task.failed_items,
            figures: tasks::figures(task),
        }
    }
}

pub async fn workflow(Subject { object, .. }: Subject) -> Reply<WorkflowGraph> {
    let workflow = object.workflow()?;
    let (spec, status) = (&workflow.spec, status_of(workflow));
    let by_name: HashMap<_, _> = status.tasks.iter().map(|task| (task.name.as_str(), task)).collect();
    let (mut tasks, mut routes) = (Vec::new(), HashMap::new());
    for task in &spec.tasks {
        let unseen = TaskStatus { name: task.name.clone(), ..TaskStatus::default() };
        let status = by_name.get(task.name.as_str()).copied().unwrap_or(&unseen);
        routes.insert(task.name.as_str(), sluice_graph::followed_route(spec, task, status));
        tasks.push(TaskNode::of(status, topology::kind_of(task), object.left_at));
    }
    let has_run = |name| by_name.get(name).is_some_and(|task| task.attempts > 0);
    let mut edges = Vec::from_iter(topology::edges(spec).into_iter().map(|edge| Arrow {
        followed: match edge.kind {
            EdgeKind::Route => routes[edge.from].iter().any(|to| *to == edge.to),
            _ => has_run(edge.from) && has_run(edge.to),
        },
        from: edge.from.to_owned(),
        to: edge.to.to_owned(),
        kind: edge.kind,
        label: edge.label,
    }));
    for hook in &status.hooks {
        tasks.push(TaskNode { in_spec: false, ..TaskNode::of(hook, "command".into(), object.left_at) });
        let failed = spec.tasks.iter().find(|task| hook.name.split('.').next() == Some(&task.name));
        edges.extend(failed.map(|task| Arrow {
            from: task.name.clone(),
            to: hook.name.clone(),
            kind: EdgeKind::Hook,
            label: String::new(),
            followed: hook.attempts > 0,
        }));
    }
    let (entry, flow_id) = (WorkflowEntry::of(&object), status.flow_id.clone());
    Ok(Json(WorkflowGraph { entry, flow_id, run_time: status.run_time, tasks, edges }))
}
