//! A Workflow's jobs, from storage and from pods: attempts, logs, running counts and earlier runs.

use axum::{Json, extract::Query, http::StatusCode};
use serde::{Deserialize, Serialize};
use sluice_model::RunTime;
use sluice_store::JobRecord;
use sluice_views::{
    Kind, Phase,
    attempts::{AttemptView, stop_note},
    checked_name,
    history::{self, HistoryRow},
    issuers::Figure,
    logs::{JobLog, LogRange, pod_log, slot_pods},
    status_of, tasks,
};

use crate::{Problem, Reply, Subject, shorten};

const LOG_LINES: u32 = 500;
const LONGEST_LINE: usize = 4000;
const RUNS: usize = 14;

/// One job: by its key in any run, or by its numbers in the present one. Or one slot of an Issuer.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Which {
    job: Option<String>,
    part: u32,
    attempt: u32,
    slot: Option<String>,
}

pub async fn attempts(subject: Subject, Query(which): Query<Which>) -> Reply<Vec<AttemptView>> {
    Ok(Json(AttemptView::of_part(subject.location(), &subject.object, subject.task(), which.part).await?))
}

/// An issuer task's counts, with what its running parts have recorded.
pub async fn counts(subject: Subject) -> Reply<Vec<Figure>> {
    let (object, workflow) = (&subject.object, subject.object.workflow()?);
    let mut task = status_of(workflow).task(subject.task()).cloned().unwrap_or_default();
    tasks::add_running_counts(workflow, &mut task, &subject.location().jobs_of(object).await?).await?;
    Ok(Json(tasks::figures(&task)))
}

/// A job of any of the subject's runs, and of no other object's.
async fn record(subject: &Subject, key: &str) -> Result<JobRecord, Problem> {
    let key = checked_name(key).map_err(|message| Problem(StatusCode::BAD_REQUEST, message))?;
    let record = subject.location().jobs_of(&subject.object).await?.get(&key).await?;
    let is_its_own = |job: &JobRecord| job.workflow == subject.object.name() || job.owner() == subject.owner();
    let missing = || Problem(StatusCode::NOT_FOUND, format!("{} has no record of the job {key}", subject.object));
    record.filter(is_its_own).ok_or_else(missing)
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    #[serde(flatten)]
    attempt: AttemptView,
    flow_id: String,
    run_time: Option<RunTime>,
}

pub async fn job(subject: Subject, Query(which): Query<Which>) -> Reply<Job> {
    let record = record(&subject, &which.job.unwrap_or_default()).await?;
    let attempt = AttemptView::of(&record, &subject.workflows());
    Ok(Json(Job { attempt, flow_id: record.flow_id, run_time: record.run_time }))
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Log {
    text: String,
    /// Set when these are only its last lines.
    last_lines: Option<u32>,
}

pub async fn log(subject: Subject, Query(which): Query<Which>) -> Reply<Log> {
    let (object, location, mut lines) = (&subject.object, subject.location(), Vec::new());
    let mut sink = |line: &[u8]| {
        lines.push(shorten(console::strip_ansi_codes(&String::from_utf8_lossy(line)).trim_end(), LONGEST_LINE));
        Ok(())
    };
    let range = LogRange { follow: false, tail: Some(LOG_LINES + 1) };
    let mut ending = None;
    if object.kind != Kind::Issuer {
        let key = match &which.job {
            Some(key) => record(&subject, key).await?.key,
            None => {
                ending = stop_note(object, subject.task(), which.part, which.attempt);
                let status = status_of(object.workflow()?);
                sluice_graph::job_key(object.name(), status, subject.task(), which.part, which.attempt)
            }
        };
        let log = JobLog { location, namespace: object.namespace(), key: &key, is_expected: &|| false };
        log.read(location.jobs_of(object), range, &mut sink).await?;
    } else if let Some(cluster) = location.cluster()
        && let Some(pod) = slot_pods(cluster, object, which.slot.as_deref()).await?.first()
    {
        pod_log(cluster, pod, range, &mut sink).await?;
    }
    let left_out = lines.drain(..lines.len().saturating_sub(LOG_LINES as usize)).count();
    lines.extend(ending.map(|why| format!("sluice: {why}")));
    Ok(Json(Log { text: lines.join("\n"), last_lines: (left_out > 0).then_some(LOG_LINES) }))
}

#[derive(Serialize)]
pub struct PastPart {
    #[serde(flatten)]
    row: HistoryRow,
    phase: Phase,
}

pub async fn history(subject: Subject) -> Reply<Vec<PastPart>> {
    let jobs = subject.location().jobs_of(&subject.object).await?;
    let rows = history::rows(&jobs, &subject.workflows(), subject.owner(), subject.task.as_deref(), RUNS).await?;
    Ok(Json(rows.into_iter().map(|row| PastPart { phase: row.phase, row }).collect()))
}
