//! The list of objects, drawn from the objects alone. Specs are not sent, since their `env` may hold secrets.

use std::{cmp::Reverse, sync::Arc};

use axum::{Json, extract::State};
use jiff::Timestamp;
use serde::Serialize;
use sluice_model::{Counts, SlotStatus};
use sluice_views::{
    Kind, Object, Phase,
    issuers::{Figure, figures, slot_phase},
    status_of, topology,
};

use crate::{Flags, ObjectCache, Reply};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    place: String,
    problem: Option<String>,
    all_namespaces: bool,
    has_pods: bool,
    flags: Flags,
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
    ended: Option<Timestamp>,
    /// The CronWorkflow that it is a run of.
    schedule: Option<String>,
    /// Of all its tasks.
    parts: u32,
    warns: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ScheduleEntry {
    #[serde(flatten)]
    heading: Heading,
    schedule: String,
    time_zone: String,
    last_run: Option<Timestamp>,
    last_success: Option<Timestamp>,
    next_run: Option<Timestamp>,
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
    figures: Vec<Figure>,
    backlog: u64,
    /// What a slot that runs is waiting for.
    warning: Option<String>,
    slots: Vec<SlotEntry>,
}

#[derive(Serialize)]
struct SlotEntry {
    #[serde(flatten)]
    status: SlotStatus,
    phase: Phase,
    figures: Vec<Figure>,
}

/// For a page that has nothing to show.
pub async fn elsewhere(State(cache): State<Arc<ObjectCache>>) -> Reply<Vec<String>> {
    Ok(Json(if cache.all_namespaces { Vec::new() } else { cache.location.other_namespaces().await }))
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
        flags: cache.flags.clone(),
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
        let workflow = object.workflow().ok();
        let tasks = workflow.map_or(&[][..], |workflow| &status_of(workflow).tasks);
        Self {
            heading: Heading::of(object),
            progress: object.status("progress"),
            started: object.status::<Option<_>>("started").or(object.created()),
            ended: object.ended(),
            schedule: workflow.and_then(|workflow| workflow.cron_name()).map(str::to_owned),
            parts: tasks.iter().filter_map(|task| task.parts).fold(0, u32::saturating_add),
            warns: tasks.iter().any(|task| !task.warnings.is_empty()),
        }
    }
}

impl ScheduleEntry {
    fn of(object: &Object) -> Self {
        let text = |field| object.stored["spec"][field].as_str();
        Self {
            heading: Heading::of(object),
            schedule: text("schedule").unwrap_or_default().to_owned(),
            time_zone: text("timeZone").unwrap_or("UTC").to_owned(),
            last_run: object.status("lastScheduleTime"),
            last_success: object.status("lastSuccessfulTime"),
            next_run: object.status("nextScheduleTime"),
        }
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
        let all: Vec<SlotStatus> = object.status("slots");
        let slots = Vec::from_iter(all.iter().map(|slot| SlotEntry {
            phase: slot_phase(object, &all, slot),
            figures: figures(&slot.counts, false),
            status: SlotStatus { job_stats: Default::default(), ..slot.clone() },
        }));
        let waiting = slots.iter().filter(|slot| slot.phase == Phase::Waiting).map(|slot| &slot.status);
        let warning = waiting.filter_map(|slot| Some(slot.describe(slot.waiting.as_ref()?))).next();
        Self {
            heading: Heading::of(object),
            reads: spec.map(topology::reads).unwrap_or_default(),
            writes: spec.map(topology::writes).unwrap_or_default(),
            upstream,
            counts: object.status("counts"),
            figures: figures(&object.status("counts"), false),
            backlog: object.status("backlog"),
            warning,
            slots,
        }
    }
}
