//! Job records: what ran, how it ended, and where its items and its log are. `docs/jobs.md` has the layout.

mod closing;
mod history;
mod inputs;
mod lookup;
mod numbering;
mod owner;
mod persisted;
mod pruning;
mod record;
mod starting_points;
mod writer;

use std::{io::Read, sync::Arc, time::Duration};

use bytes::Bytes;
use flate2::read::MultiGzDecoder;

use self::record::Stored;
pub use self::{
    history::{baseline_jobs, baseline_of},
    lookup::JobFilter,
    owner::JobOwner,
    persisted::Persisted,
    pruning::Cleared,
    record::{BeforeChecks, JOB_FORMAT, JobRecord},
    writer::JobWriter,
};
use crate::{Condition, Error, Result, Store, Version, records_folder};

/// How many records are fetched at once.
const CONCURRENCY: usize = 16;

/// The job records of one namespace.
#[derive(Clone, Debug)]
pub struct Jobs {
    store: Arc<dyn Store>,
    folder: String,
    heartbeat: Duration,
}

impl Jobs {
    /// How often a running job rewrites its record.
    pub const HEARTBEAT: Duration = Duration::from_secs(10);

    pub fn new(store: Arc<dyn Store>, namespace: &str) -> Self {
        Self { store, folder: format!("{}/jobs", records_folder(namespace)), heartbeat: Self::HEARTBEAT }
    }

    /// Expects heartbeats at this interval, so that a test need not wait for a real one to be missed.
    pub fn with_heartbeat(self, heartbeat: Duration) -> Self {
        Self { heartbeat, ..self }
    }

    /// The key of a batch of a job's items, in gzip JSON Lines.
    pub fn batch_key(&self, job: &str, batch: u32) -> String {
        format!("{}/data/{job}/items-{batch:06}.jl.gz", self.folder)
    }

    /// Piece `number` of a job's log, counted from 0. None means that it has not been stored. The last piece is
    /// stored before the record ends, so to follow a log, read the record and then the pieces, until it has ended.
    pub async fn log(&self, job: &str, number: u32) -> Result<Option<Bytes>> {
        self.inflate(&self.log_key(job, number)).await
    }

    /// Stores the piece `number` of a job's log, given in gzip.
    pub async fn put_log(&self, job: &str, number: u32, gzip: Bytes) -> Result<()> {
        self.store.put(&self.log_key(job, number), gzip, Condition::Always).await.map(drop)
    }

    fn log_key(&self, job: &str, number: u32) -> String {
        format!("{}/data/{job}/log-{number:06}.txt.gz", self.folder)
    }

    fn running_key(&self, job: &str) -> String {
        format!("{}/running/{job}.json", self.folder)
    }

    fn final_key(&self, job: &str) -> String {
        format!("{}/data/{job}/record.json", self.folder)
    }

    async fn load(&self, key: &str) -> Result<Option<(Stored, Version)>> {
        let Some((data, version)) = self.store.get(key).await? else { return Ok(None) };
        Ok(Some((Stored::decode(&data, &self.store.url(key))?, version)))
    }

    async fn inflate(&self, key: &str) -> Result<Option<Bytes>> {
        let Some((gzip, _)) = self.store.get(key).await? else { return Ok(None) };
        let mut text = Vec::new();
        match MultiGzDecoder::new(&gzip[..]).read_to_end(&mut text) {
            Ok(_) => Ok(Some(text.into())),
            Err(error) => Err(Error::Refused(format!("{} is damaged ({error}); delete it", self.store.url(key)))),
        }
    }
}

/// The items in JSON Lines: the lines that are not blank.
pub fn count_items(lines: &[u8]) -> u64 {
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', lines).chain([lines.len()]);
    ends.filter(|end| !lines[std::mem::replace(&mut start, end + 1)..*end].trim_ascii().is_empty()).count() as u64
}
