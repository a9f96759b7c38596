//! A job's record, and how it is stored.

use std::collections::BTreeMap;

use bytes::Bytes;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sluice_model::{Object, Outcome};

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
}

impl JobRecord {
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
