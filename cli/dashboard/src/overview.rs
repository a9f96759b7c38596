//! What the page draws from the objects alone. Specs are not sent, since their `env` may hold secrets.

use std::{cmp::Reverse, collections::HashMap, sync::Arc};

use axum::{
    Json,
    extract::{Query, State},
};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use sluice_crds::v1alpha1::TaskStatus;
use sluice_model::{Counts, SlotStatus};
use sluice_views::{
    Kind, Object, status_of,
    topology::{self, Edge, EdgeKind},
};

use crate::{ObjectCache, Reply};

pub async fn overview(State(cache): State<Arc<ObjectCache>>) -> Reply {
    let mut workflows = cache.all(Kind::Workflow);
    workflows.sort_by_cached_key(|object| Reverse(started(object)));
    let issuers = cache.all(Kind::Issuer);
    let schedule = |cron: &Arc<Object>| summary(cron, json!({"schedule": cron.stored["spec"]["schedule"]}));
    Ok(Json(json!({
        "place": cache.title(),
        "problem": cache.problem(),
        "allNamespaces": cache.all_namespaces,
        "hasPods": cache.location.cluster().is_some(),
        "workflows": Value::from_iter(workflows.iter().map(|object| run(object, json!({})))),
        "cronWorkflows": Value::from_iter(cache.all(Kind::CronWorkflow).iter().map(schedule)),
        "issuers": Value::from_iter(issuers.iter().map(|object| issuer(object, &issuers))),
    })))
}

fn started(object: &Object) -> Option<Timestamp> {
    object.status::<Option<_>>("started").or(object.created())
}

fn summary(object: &Object, mut fields: Value) -> Value {
    fields["namespace"] = object.namespace().into();
    fields["name"] = object.name().into();
    fields["phase"] = object.phase().into();
    fields["message"] = object.message().into();
    fields
}

fn run(object: &Object, mut fields: Value) -> Value {
    fields["started"] = json!(started(object));
    for field in ["progress", "finished"] {
        fields[field] = object.stored["status"][field].clone();
    }
    summary(object, fields)
}

fn issuer(object: &Object, all: &[Arc<Object>]) -> Value {
    let spec = object.issuer().map(|issuer| &issuer.spec);
    let feeds = |other: &&Arc<Object>| {
        let specs = other.issuer().zip(spec).filter(|_| other.namespace() == object.namespace());
        specs.is_some_and(|(writer, reader)| topology::feeds(other.name(), &writer.spec, reader))
    };
    let mut slots: Vec<SlotStatus> = object.status("slots");
    slots.iter_mut().for_each(|slot| slot.job_stats.clear());
    let fields = json!({
        "reads": spec.map(topology::reads).unwrap_or_default(),
        "writes": spec.map(topology::writes).unwrap_or_default(),
        "upstream": Value::from_iter(all.iter().filter(feeds).map(|other| other.name())),
        "counts": object.status::<Counts>("counts"),
        "backlog": object.status::<u64>("backlog"),
        "slots": slots,
    });
    summary(object, fields)
}

#[derive(Deserialize)]
pub struct Name {
    namespace: String,
    name: String,
}

pub async fn workflow(State(cache): State<Arc<ObjectCache>>, Query(name): Query<Name>) -> Reply {
    let object = cache.get(Kind::Workflow, &name.namespace, &name.name)?;
    let workflow = object.workflow()?;
    let status = status_of(workflow);
    let by_name: HashMap<_, _> = status.tasks.iter().map(|task| (task.name.as_str(), task)).collect();
    let node = |task: &TaskStatus, kind: String| {
        let mut node = json!(task);
        node["kind"] = kind.into();
        node
    };
    let mut tasks = Vec::from_iter(workflow.spec.tasks.iter().map(|task| {
        let unseen = TaskStatus { name: task.name.clone(), ..TaskStatus::default() };
        node(by_name.get(task.name.as_str()).copied().unwrap_or(&unseen), topology::kind_of(task))
    }));
    let mut edges = topology::edges(&workflow.spec);
    for hook in &status.hooks {
        tasks.push(node(hook, "command".into()));
        let failed = workflow.spec.tasks.iter().find(|task| hook.name.split('.').next() == Some(&task.name));
        edges.extend(failed.map(|task| Edge {
            from: &task.name,
            to: &hook.name,
            kind: EdgeKind::Hook,
            label: String::new(),
        }));
    }
    Ok(Json(run(&object, json!({"flowId": status.flow_id, "tasks": tasks, "edges": edges}))))
}
