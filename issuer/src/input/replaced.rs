//! Which attempts a later one has replaced. A record says so only of the retries that were foreseen when it ended, and
//! not of those that `sluice retry` or `--resume` made.

use std::collections::HashMap;

use sluice_store::JobRecord;

/// The Workflow, the flow id, the task and the part.
type Part = (String, String, String, u32);

/// The highest attempt of each part that has had several, by the id of its run.
#[derive(Default)]
pub(super) struct LatestAttempts(HashMap<Part, HashMap<String, u32>>);

fn part_of(job: &JobRecord) -> Part {
    (job.workflow.clone(), job.flow_id.clone(), job.task.clone(), job.part)
}

impl LatestAttempts {
    pub fn note(&mut self, job: &JobRecord) {
        if job.attempt > 1 {
            let latest = self.0.entry(part_of(job)).or_default().entry(job.run_id.clone()).or_default();
            *latest = job.attempt.max(*latest);
        }
    }

    /// A record of the first release has no run id. Runs may share a flow id, so such a job counts only if it failed.
    pub fn is_replaced(&self, job: &JobRecord) -> bool {
        let is_its_run = |run: &String| if job.run_id.is_empty() { !job.succeeded() } else { *run == job.run_id };
        self.0.get(&part_of(job)).into_iter().flatten().any(|(run, latest)| is_its_run(run) && *latest > job.attempt)
    }
}
