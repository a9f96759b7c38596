//! The list of objects, drawn from the objects alone. Specs are not sent, since their `env` may hold secrets.

use std::{cmp::Reverse, sync::Arc};

use axum::{Json, extract::State};
use jiff::Timestamp;
use serde::Serialize;
use sluice_model::{Counts, SlotStatus};
use sluice_views::{Kind, Object, Phase, topology};

use crate::{ObjectCache, Reply};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    place: String,
    problem: Option<String>,
    all_namespaces: bool,
    has_pods: bool,
    workflows: Vec<WorkflowEntry>,
    cron_workflows: Vec<ScheduleEntry>,
    issuers: Vec<IssuerEntry>,
}

#[derive(Serialize)]
struct Heading {
    namespace: String,
    name: String,
    phase: Phase,
    message: String,
}

#[derive(Serialize)]
pub struct WorkflowEntry {
    #[serde(flatten)]
    heading: Heading,
    progress: String,
    started: Option<Timestamp>,
    finished: Option<Timestamp>,
}

#[derive(Serialize)]
struct ScheduleEntry {
    #[serde(flatten)]
    heading: Heading,
    schedule: String,
}

#[derive(Serialize)]
struct IssuerEntry {
    #[serde(flatten)]
    heading: Heading,
    reads: String,
    writes: String,
    /// The Issuers whose output it reads.
    upstream: Vec<String>,
    counts: Counts,
    backlog: u64,
    slots: Vec<SlotStatus>,
}

pub async fn overview(State(cache): State<Arc<ObjectCache>>) -> Reply<Overview> {
    let mut workflows: Vec<_> = cache.all(Kind::Workflow).iter().map(|object| WorkflowEntry::of(object)).collect();
    workflows.sort_by_key(|workflow| Reverse(workflow.started));
    let issuers = cache.all(Kind::Issuer);
    Ok(Json(Overview {
        place: cache.title(),
        problem: cache.problem(),
        all_namespaces: cache.all_namespaces,
        has_pods: cache.location.cluster().is_some(),
        workflows,
        cron_workflows: cache.all(Kind::CronWorkflow).iter().map(|object| ScheduleEntry::of(object)).collect(),
        issuers: IssuerEntry::all(&issuers),
    }))
}

impl Heading {
    fn of(object: &Object) -> Self {
        let (namespace, name) = (object.namespace().to_owned(), object.name().to_owned());
        Self { namespace, name, phase: object.phase(), message: object.message() }
    }
}

impl WorkflowEntry {
    pub fn of(object: &Object) -> Self {
        Self {
            heading: Heading::of(object),
            progress: object.status("progress"),
            started: object.status::<Option<_>>("started").or(object.created()),
            finished: object.status("finished"),
        }
    }
}

impl ScheduleEntry {
    fn of(object: &Object) -> Self {
        let schedule = object.stored["spec"]["schedule"].as_str().unwrap_or_default().to_owned();
        Self { heading: Heading::of(object), schedule }
    }
}

impl IssuerEntry {
    fn all(objects: &[Arc<Object>]) -> Vec<Self> {
        let (names, issuers): (Vec<_>, Vec<_>) =
            objects.iter().filter_map(|object| Some((object.name(), object.issuer()?))).unzip();
        let mut feeders = topology::feeders(&issuers).into_iter();
        let with_feeders = |object: &Arc<Object>| {
            let places = object.issuer().and_then(|_| feeders.next()).unwrap_or_default();
            Self::of(object, places.into_iter().map(|place| names[place].to_owned()).collect())
        };
        objects.iter().map(with_feeders).collect()
    }

    fn of(object: &Object, upstream: Vec<String>) -> Self {
        let spec = object.issuer().map(|issuer| &issuer.spec);
        let mut slots: Vec<SlotStatus> = object.status("slots");
        slots.iter_mut().for_each(|slot| slot.job_stats.clear());
        Self {
            heading: Heading::of(object),
            reads: spec.map(topology::reads).unwrap_or_default(),
            writes: spec.map(topology::writes).unwrap_or_default(),
            upstream,
            counts: object.status("counts"),
            backlog: object.status("backlog"),
            slots,
        }
    }
}
