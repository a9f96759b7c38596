//! A running job's hold on its record.

use bytes::Bytes;
use jiff::Timestamp;
use sluice_model::{Object, Outcome};
use tokio::sync::Mutex;

use super::{JOB_FORMAT, JobRecord, Jobs, Stored};
use crate::{Condition, Error, Lock, Result, Version};

/// Any call may be repeated after `Unavailable`. `Changed` means that a reader took the job for dead and closed its
/// record, which nothing can add to. Dropping this without [`Self::close`] is the same as being killed.
pub struct JobWriter {
    jobs: Jobs,
    state: Mutex<State>,
    _lock: Lock,
}

struct State {
    stored: Stored,
    version: Version,
}

impl Jobs {
    /// Stores the first record of a job. It may be repeated with the same `key` and `started`.
    pub async fn start(&self, record: JobRecord) -> Result<JobWriter> {
        let key = self.running_key(&record.key);
        let reused = || Error::Refused(format!("{} is of another start of a job; use a new key", self.store.url(&key)));
        let lock = self.store.lock(&key).await?;
        if matches!(lock, Lock::Taken) || self.load(&self.final_key(&record.key)).await?.is_some() {
            return Err(reused());
        }
        let record = JobRecord { version: JOB_FORMAT, heartbeat: Timestamp::now(), ..record };
        let stored = Stored { record, numbered_after: 0 };
        let version = match self.store.put(&key, stored.encode()?, Condition::Absent).await {
            Err(Error::Changed(_)) => {
                let ours = |found: &JobRecord| found.started == stored.record.started && found.ended.is_none();
                self.load(&key).await?.filter(|(found, _)| ours(&found.record)).ok_or_else(reused)?.1
            }
            other => other?,
        };
        Ok(JobWriter { jobs: self.clone(), state: Mutex::new(State { stored, version }), _lock: lock })
    }
}

impl JobWriter {
    /// Stores the next batch, in gzip JSON Lines. Readers of running jobs learn of it from the next heartbeat.
    /// Batches are added one at a time.
    pub async fn add_batch(&self, gzip: Bytes, items: u64) -> Result<()> {
        let key = {
            let record = &self.state.lock().await.stored.record;
            self.jobs.batch_key(&record.key, record.batches)
        };
        // Not under the lock, so that a slow upload holds up no heartbeat.
        self.jobs.store.put(&key, gzip, Condition::Always).await?;
        let record = &mut self.state.lock().await.stored.record;
        record.batches += 1;
        record.items += items;
        Ok(())
    }

    /// Rewrites the record, which is due every [`Jobs::HEARTBEAT`].
    pub async fn heartbeat(&self, stats: Object) -> Result<()> {
        let mut state = self.state.lock().await;
        (state.stored.record.heartbeat, state.stored.record.stats) = (Timestamp::now(), stats);
        self.save(&mut state).await
    }

    /// Changes what the next write of the record says.
    pub async fn amend(&self, change: impl FnOnce(&mut JobRecord)) {
        change(&mut self.state.lock().await.stored.record);
    }

    /// Ends the record and gives the job its number.
    pub async fn close(&self, outcome: Outcome, retried: bool, stats: Object) -> Result<JobRecord> {
        let mut state = self.state.lock().await;
        if state.stored.record.ended.is_none() {
            let (numbered_after, now) = (self.jobs.last_number().await?, Timestamp::now());
            let (record, outcome) = (state.stored.record.clone(), Some(outcome));
            let record = JobRecord { heartbeat: now, ended: Some(now), outcome, retried, stats, ..record };
            state.stored = Stored { record, numbered_after };
        }
        self.save(&mut state).await?;
        self.jobs.conclude(state.stored.clone()).await?;
        Ok(state.stored.record.clone())
    }

    async fn save(&self, state: &mut State) -> Result<()> {
        let (jobs, record) = (&self.jobs, &state.stored.record);
        let key = jobs.running_key(&record.key);
        loop {
            match jobs.store.put(&key, state.stored.encode()?, Condition::Is(state.version.clone())).await {
                Err(Error::Changed(_)) => {}
                other => return other.map(|version| state.version = version),
            }
            let found = match jobs.load(&key).await? {
                None => jobs.load(&jobs.final_key(&record.key)).await?,
                found => found,
            };
            match found {
                // Only the job writes a record that has not ended, or one with an outcome: a reply was lost.
                Some((found, version)) if found.record.ended.is_none() && version != state.version => {
                    state.version = version;
                }
                Some((found, _)) if found.record.outcome.is_some() => return Ok(()),
                _ => return Err(Error::Changed(jobs.store.url(&key))),
            }
        }
    }
}
