//! One attempt as it is shown: its job's record, with what only its Workflow's status knows.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde::Serialize;
use sluice_crds::v1alpha1::{TaskStatus, Workflow};
use sluice_model::{Outcome, checks::Findings};
use sluice_store::JobRecord;

use crate::{
    Location, Object, Phase,
    attempts::{Attempts, Candidate, RECORDS_AT_ONCE, Selection, counts_in, is_alive},
    status_of,
};

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AttemptView {
    pub key: String,
    pub task: String,
    pub part: u32,
    pub attempt: u32,
    /// Its outcome, or else `running` or `lost`.
    pub outcome: String,
    pub phase: Phase,
    pub started: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    /// Of an issuer task, what its part has issued in all its attempts. Not known without a record.
    pub items: Option<u64>,
    pub message: Option<String>,
    pub findings: Findings,
}

/// What a Workflow's status says of an attempt.
enum Known<'a> {
    Running(Timestamp),
    /// Its job could not tell why it was stopped, or died before it could say how it ended.
    Ended(&'a Outcome),
    /// It does not run, and that is all.
    Over,
}

impl<'a> Known<'a> {
    fn of(run: &Object, task: &'a TaskStatus, part: u32, attempt: u32) -> Self {
        let running = task.running.iter().find(|running| (running.part, running.history.attempt()) == (part, attempt));
        let failure = task.lowest_failure.as_ref().filter(|last| (last.part, last.attempt) == (part, attempt));
        match (running, task.stop_reason(part, attempt).or(failure.map(|last| &last.outcome))) {
            (Some(running), _) if run.left_at.is_none() => Self::Running(running.started.0),
            (_, Some(outcome)) => Self::Ended(outcome),
            _ => Self::Over,
        }
    }
}

/// The Workflow among `runs` whose present run has this job.
fn run_of<'a>(record: &JobRecord, runs: &'a [Arc<Object>]) -> Option<(&'a Object, &'a Workflow, &'a TaskStatus)> {
    let object = runs.iter().find(|run| run.name() == record.workflow)?;
    let (workflow, JobRecord { task, part, attempt, .. }) = (object.workflow().ok()?, record);
    let is_its_run = sluice_graph::job_key(object.name(), status_of(workflow), task, *part, *attempt) == record.key;
    // A status that was fetched before the record may not have the attempt yet.
    let task = status_of(workflow).task(task).filter(|task| is_its_run && *attempt <= task.highest_attempt)?;
    let is_queued = task.queued.iter().any(|next| next.parts.contains(*part) && next.history.attempt() <= *attempt);
    let is_ahead = task.running.iter().any(|now| now.part == *part && now.history.attempt() < *attempt);
    (!is_queued && !is_ahead).then_some((&**object, workflow, task))
}

fn phase_of_failure(outcome: &str) -> Phase {
    match outcome {
        Outcome::CANCELLED => Phase::Cancelled,
        Outcome::LOST => Phase::Stalled,
        _ => Phase::Failed,
    }
}

/// Why an attempt was stopped, as a line that ends its log.
pub fn stop_note(run: &Object, task: &str, part: u32, attempt: u32) -> Option<String> {
    let outcome = status_of(run.workflow().ok()?).task(task)?.stop_reason(part, attempt)?;
    let cause = match outcome.as_str() {
        Outcome::TIMEOUT => "it was stopped when its task's or its Workflow's timeout had passed",
        Outcome::CANCELLED => "it was stopped when its run was cancelled",
        _ => "it was evicted or killed, which spends no retry",
    };
    Some(format!("{outcome}: {cause}"))
}

impl AttemptView {
    /// `runs` are the Workflows at hand, which may have the job's own among them.
    pub fn of(record: &JobRecord, runs: &[Arc<Object>]) -> Self {
        let run = run_of(record, runs);
        let known = run.map(|(object, _, task)| Known::of(object, task, record.part, record.attempt));
        // A record of the first release does not say whether its task took the outcome for a failure.
        let fails_its_task = |outcome| {
            let spec = run.map(|(_, workflow, _)| &workflow.spec).filter(|_| record.run_time.is_none());
            let task = spec.and_then(|spec| spec.tasks.iter().find(|task| task.name == record.task));
            spec.zip(task).is_some_and(|(spec, task)| sluice_graph::is_failure(spec, task, outcome))
        };
        let (outcome, phase) = match (&record.outcome, known) {
            (_, Some(Known::Ended(outcome))) => (outcome.as_str(), phase_of_failure(outcome.as_str())),
            (Some(outcome), _) if !record.succeeded() || fails_its_task(outcome) => (outcome.as_str(), Phase::Failed),
            (Some(outcome), _) => (outcome.as_str(), Phase::Succeeded),
            (None, None | Some(Known::Running(_))) if is_alive(record) => ("running", Phase::Running),
            (None, _) => (Outcome::LOST, Phase::Stalled),
        };
        Self {
            key: record.key.clone(),
            task: record.task.clone(),
            part: record.part,
            attempt: record.attempt,
            outcome: outcome.to_owned(),
            phase,
            started: Some(record.started),
            ended: (phase != Phase::Running).then(|| record.ended_at()),
            items: if record.spider.is_empty() { counts_in(record).map(|n| n.issued) } else { Some(record.items) },
            message: record.message.clone(),
            findings: record.findings.clone(),
        }
    }

    /// One that has no record, yet or for good. None unless status shows that it was made.
    fn unrecorded(run: &Object, task: &TaskStatus, candidate: Candidate) -> Option<Self> {
        let Candidate { key, part, attempt, .. } = candidate;
        let (outcome, phase, started) = match Known::of(run, task, part, attempt) {
            Known::Running(started) => ("running", Phase::Running, Some(started)),
            Known::Ended(outcome) => (outcome.as_str(), phase_of_failure(outcome.as_str()), None),
            Known::Over => return None,
        };
        let (task, outcome) = (candidate.task, outcome.to_owned());
        Some(Self { key, task, part, attempt, outcome, phase, started, ..Self::default() })
    }

    /// Every attempt of one part. While one runs, those that status knows are listed even with storage out of reach.
    pub async fn of_part(location: &Location, run: &Arc<Object>, task: &str, part: u32) -> anyhow::Result<Vec<Self>> {
        let status = status_of(run.workflow()?);
        let selection = Selection { task: task.to_owned(), part: Some(part) };
        selection.check(run)?;
        let candidates = Attempts::default().new_in(run.name(), status, Some(&selection));
        let Some(task) = status.task(task).filter(|_| !candidates.is_empty()) else { return Ok(Vec::new()) };
        let jobs = match location.jobs_of(run).await {
            Err(error) if !task.running.iter().any(|running| running.part == part) => return Err(error),
            jobs => jobs.ok(),
        };
        let jobs = jobs.as_ref();
        let view = |candidate: Candidate| async move {
            let record = if let Some(jobs) = jobs { jobs.get(&candidate.key).await? } else { None };
            let recorded = record.map(|record| Self::of(&record, std::slice::from_ref(run)));
            anyhow::Ok(recorded.or_else(|| Self::unrecorded(run, task, candidate)))
        };
        let views: Vec<_> = stream::iter(candidates).map(view).buffered(RECORDS_AT_ONCE).try_collect().await?;
        Ok(views.into_iter().flatten().collect())
    }
}
