//! One Workflow as a graph of its tasks.

use std::{collections::HashMap, sync::Arc};

use axum::{
    Json,
    extract::{Query, State},
};
use serde::{Deserialize, Serialize};
use sluice_crds::v1alpha1::TaskStatus;
use sluice_views::{
    Kind, status_of,
    topology::{self, EdgeKind},
};

use crate::{ObjectCache, Reply, overview::WorkflowEntry};

#[derive(Deserialize)]
pub struct Name {
    namespace: String,
    name: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkflowGraph {
    #[serde(flatten)]
    entry: WorkflowEntry,
    flow_id: String,
    tasks: Vec<TaskNode>,
    edges: Vec<Arrow>,
}

#[derive(Serialize)]
struct TaskNode {
    #[serde(flatten)]
    status: TaskStatus,
    kind: String,
}

#[derive(Serialize)]
struct Arrow {
    from: String,
    to: String,
    kind: EdgeKind,
    label: String,
}

pub async fn workflow(State(cache): State<Arc<ObjectCache>>, Query(name): Query<Name>) -> Reply<WorkflowGraph> {
    let object = cache.get(Kind::Workflow, &name.namespace, &name.name)?;
    let workflow = object.workflow()?;
    let status = status_of(workflow);
    let by_name: HashMap<_, _> = status.tasks.iter().map(|task| (task.name.as_str(), task)).collect();
    let mut tasks = Vec::from_iter(workflow.spec.tasks.iter().map(|task| {
        let unseen = TaskStatus { name: task.name.clone(), ..TaskStatus::default() };
        let status = by_name.get(task.name.as_str()).map_or(unseen, |status| (*status).clone());
        TaskNode { status, kind: topology::kind_of(task) }
    }));
    let mut edges = Vec::from_iter(topology::edges(&workflow.spec).into_iter().map(|edge| Arrow {
        from: edge.from.to_owned(),
        to: edge.to.to_owned(),
        kind: edge.kind,
        label: edge.label,
    }));
    for hook in &status.hooks {
        tasks.push(TaskNode { status: hook.clone(), kind: "command".into() });
        let failed = workflow.spec.tasks.iter().find(|task| hook.name.split('.').next() == Some(&task.name));
        edges.extend(failed.map(|task| Arrow {
            from: task.name.clone(),
            to: hook.name.clone(),
            kind: EdgeKind::Hook,
            label: String::new(),
        }));
    }
    Ok(Json(WorkflowGraph { entry: WorkflowEntry::of(&object), flow_id: status.flow_id.clone(), tasks, edges }))
}
