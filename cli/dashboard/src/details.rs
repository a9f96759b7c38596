//! What the page shows of a selected task or slot, from storage and from pods.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Query, State},
};
use serde::{Deserialize, Serialize};
use sluice_views::{
    Kind, Object,
    attempts::{AttemptView, Attempts, Selection},
    logs::{JobLog, LogRange, pod_log, slot_pods},
    slots::Slots,
    status_of,
};

use crate::{ObjectCache, Reply};

const LOG: LogRange = LogRange { follow: false, tail: Some(500) };
const LONGEST_LINE: usize = 4000;
const MOST_ROWS: usize = 50;
const LONGEST_CELL: usize = 600;

#[derive(Deserialize)]
pub struct Subject {
    namespace: String,
    name: String,
    /// Set for a Workflow, and only for one.
    task: Option<String>,
    #[serde(default)]
    part: u32,
    #[serde(default)]
    attempt: u32,
    slot: Option<String>,
}

impl Subject {
    fn object(&self, cache: &ObjectCache) -> Result<Arc<Object>, super::Problem> {
        cache.get(if self.task.is_some() { Kind::Workflow } else { Kind::Issuer }, &self.namespace, &self.name)
    }
}

/// A part's attempts. The running one is known from status, so it is listed even when storage is out of reach.
pub async fn attempts(
    State(cache): State<Arc<ObjectCache>>,
    Query(subject): Query<Subject>,
) -> Reply<Vec<AttemptView>> {
    let object = subject.object(&cache)?;
    let workflow = object.workflow()?;
    let status = status_of(workflow);
    let selection = Selection { task: subject.task.unwrap_or_default(), part: Some(subject.part) };
    let running = status.running().find(|(task, attempt)| selection.covers(&task.name, attempt.part));
    let jobs = match cache.location.jobs_of(&object).await {
        Err(error) if running.is_none() => return Err(error.into()),
        jobs => jobs.ok(),
    };
    let candidates = Attempts::default().new_in(object.name(), status, Some(&selection));
    let mut rows = Vec::new();
    for candidate in &candidates[candidates.len().saturating_sub(MOST_ROWS)..] {
        let (key, attempt) = (&candidate.key, candidate.attempt);
        let record = if let Some(jobs) = &jobs { jobs.get(key).await? } else { None };
        let running = running.filter(|(_, running)| running.history.attempt() == attempt);
        let recorded = record.map(|record| AttemptView::of(&record, &workflow.spec.failed_outcomes));
        rows.extend(recorded.or(running.map(|(_, running)| AttemptView::starting(candidate, running.started.0))));
    }
    Ok(Json(rows))
}

#[derive(Serialize)]
pub struct Log {
    text: String,
}

pub async fn log(State(cache): State<Arc<ObjectCache>>, Query(subject): Query<Subject>) -> Reply<Log> {
    let (object, location) = (subject.object(&cache)?, &cache.location);
    let mut text = String::new();
    let mut sink = |line: &[u8]| {
        text += &console::strip_ansi_codes(&String::from_utf8_lossy(&line[..line.len().min(LONGEST_LINE)]));
        text += if line.len() > LONGEST_LINE { "…\n" } else { "" };
        Ok(())
    };
    if let Some(task) = &subject.task {
        let key =
            sluice_graph::job_key(object.name(), status_of(object.workflow()?), task, subject.part, subject.attempt);
        let log = JobLog { location, namespace: object.namespace(), key: &key, is_expected: &|| false };
        log.read(location.jobs_of(&object), LOG, &mut sink).await?;
    } else if let Some(cluster) = location.cluster()
        && let Some(pod) = slot_pods(cluster, &object, subject.slot.as_deref()).await?.first()
    {
        pod_log(cluster, pod, LOG, &mut sink).await?;
    }
    Ok(Json(Log { text }))
}

#[derive(Serialize)]
pub struct Reject {
    input: String,
    line: u64,
    reason: String,
    text: String,
}

/// The latest first.
pub async fn rejects(State(cache): State<Arc<ObjectCache>>, Query(subject): Query<Subject>) -> Reply<Vec<Reject>> {
    let slots = Slots::of(&cache.location, &*subject.object(&cache)?, subject.task.as_deref()).await?;
    let short = |text: &str| text[..text.floor_char_boundary(LONGEST_CELL)].to_owned();
    let rows = slots.latest_rejects(MOST_ROWS).await?.into_iter().rev().map(|record| {
        let text = record.file.as_ref().unwrap_or(&record.text);
        Reject { text: short(text), reason: short(&record.reason), input: record.input, line: record.line }
    });
    Ok(Json(rows.collect()))
}
