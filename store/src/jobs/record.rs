//! A job's record, and how it is stored.

use std::collections::BTreeMap;

use bytes::Bytes;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sluice_model::{Object, Outcome, RunTime, checks::Findings};

use crate::{Error, Result};

/// The format of job records, and of the batches and logs that belong to them. A newer one is refused.
pub const JOB_FORMAT: u32 = 1;

/// One start of one job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JobRecord {
    pub version: u32,
    pub key: String,
    pub workflow: String,
    pub flow_id: String,
    pub task: String,
    pub part: u32,
    pub attempt: u32,
    pub tags: Vec<String>,
    /// The task's name for a command, and empty for an issuer task.
    pub spider: String,
    pub canonical_name: String,
    /// The spider's class and its bases, each as `module.Class`.
    pub classes: Vec<String>,
    pub args: BTreeMap<String, String>,
    pub started: Timestamp,
    pub heartbeat: Timestamp,
    /// Set once the job is over. After that only `pruned` can change.
    pub ended: Option<Timestamp>,
    /// None for a job that was lost before it could say.
    pub outcome: Option<Outcome>,
    /// Another attempt took this one's place. A job that was stopped or lost is taken to have been replaced.
    pub retried: bool,
    /// The job's items are in batches `0..batches`, which never change. It only grows.
    pub batches: u32,
    pub items: u64,
    pub stats: Object,
    /// When its items and its log were given up for deletion.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pruned: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cron_workflow: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub run_id: String,
    /// None in a record from before runs had a time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_time: Option<RunTime>,
    /// Its task's pass.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pass: u32,
    /// What makes it the same job as one of its task in another run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub identity: String,
    /// It has checks, so its items are read only once it has succeeded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub checked: bool,
    /// It is a spider that takes its requests from a queue in Redis.
    #[serde(default, skip_serializing_if = "is_default")]
    pub replica: bool,
    /// It did not succeed, by the rules of its own task.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failed: bool,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(flatten)]
    pub findings: Findings,
    /// Kept by a job that failed a check, for `sluice accept`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before_checks: Option<BeforeChecks>,
}

/// How a job would have ended with no checks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BeforeChecks {
    pub outcome: Outcome,
    pub outputs: Object,
    pub incomplete: Option<String>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl JobRecord {
    pub fn succeeded(&self) -> bool {
        !self.failed && !self.retried && self.outcome.as_ref().is_some_and(|outcome| !outcome.is_failure(&[]))
    }

    /// The name that its run shares with the others: the CronWorkflow's, else the Workflow's.
    pub fn owner(&self) -> &str {
        self.cron_workflow.as_deref().unwrap_or(&self.workflow)
    }

    /// The items that checks and baselines go by.
    pub fn measured_items(&self) -> u64 {
        self.findings.measured.unwrap_or(self.items)
    }

    /// When it ended, or else when it was last heard of.
    pub fn ended_at(&self) -> Timestamp {
        self.ended.unwrap_or(self.heartbeat)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Stored {
    #[serde(flatten)]
    pub record: JobRecord,
    /// The highest number that was seen as the job ended. The search for the job's own number starts above it.
    #[serde(default)]
    pub numbered_after: u64,
}

impl Stored {
    pub fn encode(&self) -> Result<Bytes> {
        let encoded = serde_json::to_vec(self);
        encoded.map(Bytes::from).map_err(|error| Error::Refused(format!("job {}: {error}", self.record.key)))
    }

    pub fn decode(data: &[u8], url: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Format {
            version: u32,
        }
        let damaged = |error| Error::Refused(format!("{url} is not a job record ({error}); restore it"));
        match serde_json::from_slice::<Format>(data).map_err(damaged)?.version {
            ..=JOB_FORMAT => serde_json::from_slice(data).map_err(damaged),
            newer => Err(Error::Refused(format!(
                "{url} has format {newer}, and this version reads up to {JOB_FORMAT}; upgrade Sluice"
            ))),
        }
    }
}
