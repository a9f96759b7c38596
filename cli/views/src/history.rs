//! How each part of a Workflow or a CronWorkflow did from run to run, from job records alone.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use jiff::tz::TimeZone;
use serde::Serialize;
use sluice_model::RunTime;
use sluice_store::{JobFilter, JobRecord, Jobs, baseline_jobs, baseline_of};

use crate::{Object, Phase, attempts::AttemptView};

/// A field has fallen when its share is this much below its usual one.
const NOTICEABLE_FALL: f64 = 0.05;
/// How many records from before the history are looked through.
const OLDER_RECORDS: usize = 2000;

/// The last attempt of one part in one run.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HistoryRow {
    pub run_time: RunTime,
    pub workflow: String,
    pub flow_id: String,
    pub task: String,
    pub part: u32,
    pub attempt: u32,
    pub job: String,
    /// What makes it the same part as one of its task in another run.
    pub identity: String,
    pub args: BTreeMap<String, String>,
    pub outcome: String,
    #[serde(skip)]
    pub phase: Phase,
    /// `sluice accept` overruled a check.
    pub accepted: bool,
    /// For a part of an issuer task, those that it issued.
    pub items: u64,
    pub baseline: Option<u64>,
    /// From the baseline, as a fraction of it.
    pub change: Option<f64>,
    /// A spider's logged errors, or an issuer's rejects.
    pub errors: u64,
    /// The share of its items that have each field, as a fraction.
    pub coverage: BTreeMap<String, f64>,
    pub coverage_fell: Vec<Fall>,
    pub message: Option<String>,
    pub warnings: Vec<String>,
}

/// The shares of items that have a field, as fractions.
#[derive(Debug, Serialize)]
pub struct Fall {
    pub field: String,
    pub from: f64,
    pub to: f64,
}

/// The rows of the `last` runs under this name, oldest first. A CronWorkflow's run stands for its CronWorkflow.
/// `workflows` are those at hand, for [`AttemptView::of`].
pub async fn rows(
    jobs: &Jobs,
    workflows: &[Arc<Object>],
    name: &str,
    task: Option<&str>,
    last: usize,
) -> anyhow::Result<Vec<HistoryRow>> {
    let mut records = jobs.history(name, task, last).await?;
    if runs_in(&records).len() < last {
        let filter = JobFilter { workflow: Some(name.into()), task: task.map(Into::into), ..JobFilter::default() };
        let named = jobs.find(&filter, OLDER_RECORDS).await?;
        if let Some(cron) = named.iter().find_map(|job| job.cron_workflow.as_ref()).filter(|_| records.is_empty()) {
            records = jobs.history(cron, task, last).await?;
        }
        records.extend(with_run_times(named.into_iter().filter(|job| job.run_time.is_none() && job.ended.is_some())));
    }
    let runs = runs_in(&records);
    let order: HashMap<_, _> = runs.iter().enumerate().map(|(order, run)| (run.as_str(), order)).collect();
    let mut series = HashMap::<_, Vec<_>>::new();
    let mut latest = BTreeMap::new();
    records.sort_by_key(|job| job.attempt);
    for job in &records {
        series.entry((&job.task, &job.identity)).or_default().push(job);
        latest.insert((order[job.run_id.as_str()], &job.task, job.part), job);
    }
    let mut task_starts = HashMap::new();
    for ((run, task, _), job) in &latest {
        let start = task_starts.entry((*run, *task)).or_insert(job.started);
        *start = job.started.min(*start);
    }
    let mut shown: Vec<_> = latest.iter().filter(|((run, ..), _)| run + last >= runs.len()).collect();
    shown.sort_by_key(|((run, task, part), _)| (*run, task_starts[&(*run, *task)], *task, *part));
    let rows = shown.into_iter().map(|((run, ..), job)| {
        let same = series[&(&job.task, &job.identity)].iter().copied();
        row(job, workflows, &same.filter(|other| order[other.run_id.as_str()] < *run).collect::<Vec<_>>())
    });
    Ok(rows.collect())
}

/// The ids of the runs, oldest first.
fn runs_in(records: &[JobRecord]) -> Vec<String> {
    let mut starts = HashMap::new();
    for job in records {
        let start = starts.entry(&job.run_id).or_insert((job.run_time, job.started));
        *start = (job.run_time, job.started).min(*start);
    }
    let mut runs: Vec<_> = starts.into_iter().map(|(run, start)| (start, run)).collect();
    runs.sort();
    runs.into_iter().map(|(_, run)| run.clone()).collect()
}

/// Records from before runs had a time go by their flow's first start, and have no baseline.
fn with_run_times(records: impl Iterator<Item = JobRecord>) -> Vec<JobRecord> {
    let mut records: Vec<_> = records.collect();
    records.sort_by_key(|job| job.started);
    let mut starts = HashMap::new();
    for job in &mut records {
        let start = *starts.entry(job.flow_id.clone()).or_insert(job.started);
        job.run_time = Some(RunTime::new(start, &TimeZone::UTC));
        (job.run_id, job.identity) = (job.flow_id.clone(), job.key.clone());
    }
    records
}

fn row(job: &JobRecord, workflows: &[Arc<Object>], earlier: &[&JobRecord]) -> HistoryRow {
    let stat = |name: &str| job.stats.get(name).and_then(serde_json::Value::as_u64).unwrap_or(0);
    let is_issuer_part = job.spider.is_empty() && job.findings.measured.is_none();
    let items = if is_issuer_part { stat("issued") } else { job.measured_items() };
    let baseline = baseline_of(earlier.iter().copied()).filter(|_| !is_issuer_part);
    let attempt = AttemptView::of(job, workflows);
    HistoryRow {
        run_time: job.run_time.unwrap_or_default(),
        workflow: job.workflow.clone(),
        flow_id: job.flow_id.clone(),
        task: job.task.clone(),
        part: job.part,
        attempt: job.attempt,
        job: job.key.clone(),
        identity: job.identity.clone(),
        args: job.args.clone(),
        outcome: attempt.outcome,
        phase: attempt.phase,
        accepted: job.findings.is_accepted(),
        items,
        baseline,
        change: baseline.filter(|usual| *usual > 0).map(|usual| (items as f64 - usual as f64) / usual as f64),
        errors: if job.spider.is_empty() { stat("rejected") + stat("rejectedInputs") } else { stat("log_count/ERROR") },
        coverage: job.findings.coverage.keys().filter(|_| has_items(job)).map(|f| (f.clone(), share(job, f))).collect(),
        coverage_fell: falls(job, baseline_jobs(earlier.iter().copied())),
        message: job.message.clone(),
        warnings: job.findings.warnings.clone(),
    }
}

fn has_items(job: &JobRecord) -> bool {
    job.findings.measured.is_some_and(|items| items > 0)
}

fn share(job: &JobRecord, field: &str) -> f64 {
    job.findings.coverage.get(field).map_or(0.0, |count| *count as f64 / job.measured_items() as f64)
}

/// A field's usual share is its lower median over the jobs that make the baseline.
fn falls(job: &JobRecord, mut usual: Vec<&JobRecord>) -> Vec<Fall> {
    usual.retain(|job| has_items(job));
    let Some(latest) = usual.first().filter(|_| has_items(job)) else { return Vec::new() };
    let fall = |field: &String| {
        let mut shares: Vec<_> = usual.iter().map(|job| share(job, field)).collect();
        shares.sort_by(f64::total_cmp);
        let (from, to) = (shares[(shares.len() - 1) / 2], share(job, field));
        (from - to >= NOTICEABLE_FALL).then(|| Fall { field: field.clone(), from, to })
    };
    latest.findings.coverage.keys().filter_map(fall).collect()
}
