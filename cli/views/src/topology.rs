//! What leads to what: the edges between a Workflow's tasks, and between Issuers.

use std::collections::HashSet;

use serde::Serialize;
use sluice_crds::v1alpha1::{Issuer, IssuerSpec, Task, WorkflowSpec};
use sluice_model::{
    Storage, clean_folder,
    issuer::IssuerRun,
    neighbours::{Activity, Member, arrange},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum EdgeKind {
    Route,
    WaitFor,
    /// From a task to its `onFailure` job.
    Hook,
}

#[derive(Debug, Serialize)]
pub struct Edge<'a> {
    pub from: &'a str,
    pub to: &'a str,
    pub kind: EdgeKind,
    /// The outcomes that take a route. Empty for the default route alone.
    pub label: String,
}

/// One edge for each pair of tasks. Those to names that are no task, such as `retry`, are left out.
pub fn edges(spec: &WorkflowSpec) -> Vec<Edge<'_>> {
    let mut edges = Vec::new();
    let mut pairs = HashSet::new();
    for task in &spec.tasks {
        for to in task.next.iter().chain(task.on_finish.values().flatten()) {
            if pairs.insert((&task.name, to)) {
                edges.push(Edge { from: &task.name, to, kind: EdgeKind::Route, label: route_label(task, to) });
            }
        }
    }
    for task in &spec.tasks {
        for from in task.wait_for.iter().filter(|from| pairs.insert((from, &task.name))) {
            edges.push(Edge { from, to: &task.name, kind: EdgeKind::WaitFor, label: String::new() });
        }
    }
    let names: HashSet<_> = spec.tasks.iter().map(|task| task.name.as_str()).collect();
    edges.retain(|edge| names.contains(edge.from) && names.contains(edge.to));
    edges
}

fn route_label(task: &Task, to: &String) -> String {
    let routes = task.on_finish.iter().filter(|(_, route)| route.contains(to));
    let mut outcomes: Vec<_> = routes.map(|(outcome, _)| outcome.as_str()).collect();
    if !outcomes.is_empty() && task.next.contains(to) {
        outcomes.insert(0, "next");
    }
    outcomes.join(", ")
}

/// `spider books`, `issuer` or `command`.
pub fn kind_of(task: &Task) -> String {
    match (&task.spider, &task.issuer) {
        (Some(spider), _) => format!("spider {}", spider.name),
        (_, Some(_)) => "issuer".into(),
        _ => "command".into(),
    }
}

/// An issuer's input in a word.
pub fn reads(spec: &IssuerSpec) -> String {
    let files = spec.input.files.as_ref();
    let folder = files.and_then(|files| files.folder.as_deref()).map(|folder| clean_folder(folder) + "/");
    let jobs = || spec.input.jobs.as_ref().map(|jobs| jobs.target.clone());
    let redis = || spec.input.redis.as_ref().map(|redis| format!("redis:{}", redis.key));
    folder.or_else(|| spec.upstream().map(str::to_owned)).or_else(jobs).or_else(redis).unwrap_or_default()
}

/// An issuer's output in a word.
pub fn writes(spec: &IssuerSpec) -> String {
    spec.output.as_ref().map_or_else(|| "seeds".into(), |output| clean_folder(&output.folder) + "/")
}

/// For each Issuer, the places of those in its namespace that write what it reads.
pub fn feeders(issuers: &[&Issuer]) -> Vec<Vec<usize>> {
    let member = |issuer: &&Issuer| {
        let (name, namespace) = (issuer.metadata.name.clone().unwrap_or_default(), &issuer.metadata.namespace);
        let neighbours = || issuers.iter().filter(|other| other.metadata.namespace == *namespace);
        let named = |name| neighbours().find(|other| other.metadata.name.as_deref() == Some(name));
        // Where no status shows the default storage, it is enough that all of them have the same.
        let shown = neighbours().find_map(|other| other.status.as_ref()?.storage.clone());
        let run = IssuerRun {
            namespace: namespace.clone().unwrap_or_default(),
            default_state_name: name.clone(),
            default_storage: shown.unwrap_or_else(|| Storage { url: "sluice-data".into(), ..Storage::default() }),
            run: String::new(),
            flow_id: None,
            name,
        };
        let upstream = issuer.spec.upstream().and_then(named).map(|upstream| &upstream.spec);
        Member::issuer(issuer.spec.slots(&run, upstream), Activity::Resting)
    };
    let arranged = arrange(&issuers.iter().map(member).collect::<Vec<_>>());
    let mut feeders: Vec<_> = arranged.into_iter().map(|issuer| issuer.feeders).collect();
    for (feeders, reader) in feeders.iter_mut().zip(issuers) {
        feeders.retain(|writer| issuers[*writer].metadata.namespace == reader.metadata.namespace);
    }
    feeders
}
