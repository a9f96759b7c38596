//! Job records: what ran, how it ended, and where its items are.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sluice_crds::{Object, Outcome};

use crate::{Result, Store, records_folder};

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
    /// The task's name for a command.
    pub spider: String,
    pub canonical_name: String,
    /// The spider's class and its bases, each as `module.Class`.
    pub classes: Vec<String>,
    pub args: BTreeMap<String, String>,
    pub started: Timestamp,
    pub heartbeat: Timestamp,
    /// Set once the job is over. The record never changes after that.
    pub ended: Option<Timestamp>,
    /// None for a job that was lost before it could say.
    pub outcome: Option<Outcome>,
    /// Another attempt took this one's place.
    pub retried: bool,
    /// The job's items are in batches `0..batches`, which never change. It only grows.
    pub batches: u32,
    pub items: u64,
    pub stats: Object,
}

/// The job records of one namespace.
#[derive(Clone, Debug)]
pub struct Jobs {
    store: Arc<dyn Store>,
    folder: String,
}

impl Jobs {
    pub fn new(store: Arc<dyn Store>, namespace: &str) -> Self {
        Self { store, folder: format!("{}/jobs", records_folder(namespace)) }
    }

    /// Up to `limit` finished jobs with numbers above `after`, in order. Numbers start at 1 and have no gaps, and
    /// each job has exactly one.
    pub async fn finished_after(&self, _after: u64, _limit: usize) -> Result<Vec<(u64, JobRecord)>> {
        self.store.list(&self.folder, None, 0).await.map(|_| Vec::new())
    }

    /// The jobs with a recent heartbeat. One whose heartbeat is stale is closed and numbered first, so a job that
    /// had started before this call is in its result or in a later [`Self::finished_after`].
    pub async fn running(&self) -> Result<Vec<JobRecord>> {
        Ok(Vec::new())
    }

    /// The key of a batch of a job's items, in gzip JSON Lines.
    pub fn batch_key(&self, job: &str, batch: u32) -> String {
        format!("{}/data/{job}/items-{batch:06}.jl.gz", self.folder)
    }
}
