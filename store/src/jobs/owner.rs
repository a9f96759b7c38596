//! The object that a job belongs to from one run to the next.

use super::JobRecord;

const MINUTES_IN_A_YEAR: i64 = 366 * 24 * 60;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum JobOwner {
    Workflow(String),
    CronWorkflow(String),
}

impl JobOwner {
    pub fn owns(&self, job: &JobRecord) -> bool {
        match self {
            Self::Workflow(name) => job.workflow == *name,
            Self::CronWorkflow(name) if job.run_time.is_some() => job.cron_workflow.as_ref() == Some(name),
            Self::CronWorkflow(name) => is_named_after_a_tick(job, name),
        }
    }
}

/// An older record does not name its CronWorkflow, which names each run after the minute of its tick.
fn is_named_after_a_tick(job: &JobRecord, cron_workflow: &str) -> bool {
    let minute = job.workflow.strip_prefix(cron_workflow).and_then(|rest| rest.strip_prefix('-')?.parse::<u32>().ok());
    minute.is_some_and(|minute| (0..MINUTES_IN_A_YEAR).contains(&(job.started.as_second() / 60 - i64::from(minute))))
}
