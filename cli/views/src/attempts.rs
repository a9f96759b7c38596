//! Finds a Workflow's jobs from its status alone, since their keys are derived.

use std::{collections::HashMap, ops::RangeInclusive, str::FromStr};

use anyhow::bail;
use jiff::Timestamp;
use sluice_crds::v1alpha1::{TaskStatus, WorkflowStatus};
use sluice_model::{Counts, did_you_mean};
use sluice_store::{JobRecord, Jobs};
use sluice_terminal::Usage;

pub use crate::attempt_view::{AttemptView, stop_note};
use crate::{Object, status_of};

pub(crate) const RECORDS_AT_ONCE: usize = 16;

/// `TASK`, or `TASK.PART`.
#[derive(Clone, Debug)]
pub struct Selection {
    pub task: String,
    pub part: Option<u32>,
}

impl FromStr for Selection {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(match text.rsplit_once('.').and_then(|(task, part)| Some((task, part.parse().ok()?))) {
            Some((task, part)) => Self { task: task.to_owned(), part: Some(part) },
            None => Self { task: text.to_owned(), part: None },
        })
    }
}

impl Selection {
    pub fn check(&self, object: &Object) -> anyhow::Result<()> {
        let workflow = object.workflow()?;
        let status = status_of(workflow);
        let hooks = status.hooks.iter().map(|hook| hook.name.as_str());
        let names: Vec<_> = workflow.spec.tasks.iter().map(|task| task.name.as_str()).chain(hooks).collect();
        if !names.contains(&self.task.as_str()) {
            let hint = did_you_mean(&self.task, names);
            let hint = if hint.is_empty() { format!("; sluice status {object} lists them") } else { hint };
            bail!(Usage(format!("{object} has no task {:?}{hint}", self.task)));
        }
        match (self.part, status.task(&self.task).and_then(|task| task.parts)) {
            (Some(part), Some(parts)) if part >= parts => {
                bail!(Usage(format!("{} has no part {part}; it has {parts}, counted from 0", self.task)))
            }
            _ => Ok(()),
        }
    }

    pub fn covers(&self, task: &str, part: u32) -> bool {
        self.task == task && self.part.is_none_or(|chosen| chosen == part)
    }
}

/// An attempt that may have been made. Status does not say how many a part took once it has ended.
pub struct Candidate {
    pub key: String,
    pub task: String,
    pub part: u32,
    pub attempt: u32,
}

/// Gives each attempt of a run once, however often the status is shown to it.
#[derive(Default)]
pub struct Attempts {
    /// The highest attempt given, for each run, task and part.
    given: HashMap<(String, String), Vec<u32>>,
}

impl Attempts {
    /// By task, in the order in which they started, then by part and attempt.
    pub fn new_in(&mut self, workflow: &str, status: &WorkflowStatus, only: Option<&Selection>) -> Vec<Candidate> {
        let mut tasks: Vec<_> = status.tasks.iter().chain(&status.hooks).filter(|task| task.attempts > 0).collect();
        tasks.sort_by_key(|task| task.started.as_ref().map(|time| time.0));
        let mut found = Vec::new();
        for task in tasks {
            let given = self.given.entry((status.run_id.clone(), task.name.clone())).or_default();
            let highest = highest_attempts(task);
            given.resize(highest.len().max(given.len()), 0);
            for ((part, highest), given) in (0..).zip(highest).zip(given) {
                if only.is_none_or(|only| only.covers(&task.name, part)) {
                    found.extend(RangeInclusive::new(*given + 1, highest).map(|attempt| Candidate {
                        key: sluice_graph::job_key(workflow, status, &task.name, part, attempt),
                        task: task.name.clone(),
                        part,
                        attempt,
                    }));
                    *given = highest.max(*given);
                }
            }
        }
        found
    }
}

fn highest_attempts(task: &TaskStatus) -> Vec<u32> {
    let mut highest =
        vec![task.highest_attempt; task.parts.unwrap_or(0).min(sluice_crds::v1alpha1::MAX_PARTS) as usize];
    let queued =
        task.queued.iter().flat_map(|queued| queued.parts.iter().map(|part| (part, queued.history.attempt() - 1)));
    for (part, attempt) in queued.chain(task.running.iter().map(|running| (running.part, running.history.attempt()))) {
        if let Some(highest) = highest.get_mut(part as usize) {
            *highest = attempt;
        }
    }
    highest
}

/// Whether the job runs. One that was killed hard leaves a record that never ended, but its heartbeat stops.
pub fn is_alive(record: &JobRecord) -> bool {
    let silence = Timestamp::now().duration_since(record.heartbeat);
    record.ended.is_none() && silence.as_secs_f64() < 6.0 * Jobs::HEARTBEAT.as_secs_f64()
}

/// What the part of an issuer task had committed, in all its attempts, when this record was written.
pub fn counts_in(record: &JobRecord) -> Option<Counts> {
    let stats = (record.spider.is_empty() && !record.stats.is_empty()).then(|| record.stats.clone())?;
    serde_json::from_value(stats.into()).ok()
}
