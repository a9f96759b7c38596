//! Where a task and each of its parts stand. `left_at` is that of their [`crate::Object`].

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use kube::ResourceExt;
use serde::Serialize;
use sluice_crds::v1alpha1::{Parts, TaskPhase, TaskStatus, Workflow};
use sluice_model::{Outcome, messages::CLOSING_IDENTITY};
use sluice_store::Jobs;

use crate::{
    Phase,
    attempts::{RECORDS_AT_ONCE, counts_in},
    issuers::{self, Figure},
    status_of,
};

pub fn phase(task: &TaskStatus, left_at: Option<Timestamp>) -> Phase {
    if task.phase == TaskPhase::Running && left_at.is_some() { Phase::Stopped } else { task.phase.into() }
}

/// When its clock stopped.
pub fn ended(task: &TaskStatus, left_at: Option<Timestamp>) -> Option<Timestamp> {
    task.finished.as_ref().map(|time| time.0).or(left_at)
}

/// None but an issuer task has any.
pub fn figures(task: &TaskStatus) -> Vec<Figure> {
    task.counts.map(|counts| issuers::figures(&counts, task.unpublished)).unwrap_or_default()
}

/// Parts that stand alike.
#[derive(Debug, Serialize)]
pub struct PartGroup {
    /// As in "2 timed out".
    pub label: &'static str,
    pub phase: Phase,
    pub parts: Parts,
}

/// The parts that have not succeeded, those first that someone would look into first.
pub fn part_groups(task: &TaskStatus, left_at: Option<Timestamp>) -> Vec<PartGroup> {
    let [mut timed_out, mut cancelled, mut running, mut waiting, mut pending]: [Parts; 5] = Default::default();
    task.running.iter().for_each(|attempt| running.insert(attempt.part));
    let is_over = task.phase.is_over() || left_at.is_some();
    for queued in &task.queued {
        let group = if queued.not_before.is_some() && !is_over { &mut waiting } else { &mut pending };
        group.insert_all(&queued.parts);
        // A part that the run's end cut short is queued, so that a retry goes on with it.
        let is_last = |attempt| queued.history.lost > 0 && attempt + 1 == queued.history.attempt();
        for stopped in task.stopped.iter().filter(|stopped| is_last(stopped.attempt) && queued.not_before.is_none()) {
            let cut_short = match stopped.outcome.as_str() {
                Outcome::TIMEOUT => &mut timed_out,
                Outcome::CANCELLED => &mut cancelled,
                _ => continue,
            };
            for part in stopped.parts.iter().filter(|part| queued.parts.contains(*part)) {
                group.remove(part);
                cut_short.insert(part);
            }
        }
    }
    let groups = [
        ("failed", Phase::Failed, task.failed.clone()),
        ("timed out", Phase::Failed, timed_out),
        ("cancelled", Phase::Cancelled, cancelled),
        if left_at.is_some() { ("stopped", Phase::Stopped, running) } else { ("running", Phase::Running, running) },
        ("waiting to retry", Phase::Waiting, waiting),
        (if is_over { "left to run" } else { "pending" }, Phase::Pending, pending),
    ];
    let groups = groups.into_iter().map(|(label, phase, parts)| PartGroup { label, phase, parts });
    groups.filter(|group| !group.parts.is_empty()).collect()
}

/// Status has the counts of attempts that have ended. This adds what the running ones of `task` have recorded.
pub async fn add_running_counts(workflow: &Workflow, task: &mut TaskStatus, jobs: &Jobs) -> anyhow::Result<()> {
    let spec = workflow.spec.tasks.iter().find(|spec| spec.name == task.name);
    task.unpublished |= !task.running.is_empty() && spec.is_some_and(|spec| spec.publishes_at_end());
    let (name, status) = (workflow.name_any(), status_of(workflow));
    let key = |part, attempt| sluice_graph::job_key(&name, status, &task.name, part, attempt);
    let keys: Vec<_> = task.running.iter().map(|running| key(running.part, running.history.attempt())).collect();
    let records = stream::iter(keys).map(|key| async move { jobs.get(&key).await }).buffered(RECORDS_AT_ONCE);
    for record in records.try_collect::<Vec<_>>().await?.into_iter().flatten() {
        // A closing part's counts are the totals of the other parts.
        let repeats_others = record.identity == CLOSING_IDENTITY && task.parts > Some(1);
        if let Some(counts) = counts_in(&record).filter(|_| !repeats_others) {
            // A part's counts cover its earlier attempts too.
            let earlier = task.unfinished_counts.get(&record.part.to_string()).copied().unwrap_or_default();
            *task.counts.get_or_insert_default() += counts.since(earlier);
        }
    }
    Ok(())
}
