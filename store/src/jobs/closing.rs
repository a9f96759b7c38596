//! Ends job records, for their own runners and for those that died.
//!
//! One conditional write of the running record decides how a job ended. Every step after it can be repeated, by
//! anyone who finds an ended record among the running ones.

use std::collections::HashMap;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;

use super::{CONCURRENCY, JobRecord, Jobs, Stored, count_items};
use crate::{Condition, Entry, Error, Lock, Result, Version};

/// A record is stale when it has missed this many heartbeats.
const MISSED_HEARTBEATS: u32 = 3;

impl Jobs {
    /// The jobs that are alive: in a folder those that hold their lock, and otherwise those with a recent heartbeat.
    /// A dead one is closed and numbered first, so a job that had started before this call is in its result or in a
    /// later [`Self::finished_after`]. A call that meets a stale heartbeat takes a little longer than one heartbeat.
    pub async fn running(&self) -> Result<Vec<JobRecord>> {
        self.running_since(&[]).await
    }

    /// As [`Self::running`], for a caller that needs no counts or stats. Those of the `earlier` result whose records
    /// are still being rewritten are given back unread, so a look costs one listing however many jobs run.
    pub async fn running_since(&self, earlier: &[JobRecord]) -> Result<Vec<JobRecord>> {
        let known: HashMap<_, _> = earlier.iter().map(|record| (self.running_key(&record.key), record)).collect();
        let (mut alive, mut stale, mut unknown) = (Vec::new(), Vec::new(), Vec::new());
        for entry in self.list_unclosed().await? {
            match known.get(&entry.key).filter(|_| !self.is_stale(entry.modified)) {
                Some(&record) => alive.push(record.clone()),
                None => unknown.push(entry),
            }
        }
        for (stored, version) in self.load_all(unknown).await? {
            if stored.record.ended.is_some() {
                self.conclude(stored).await?;
                continue;
            }
            match self.store.lock(&self.running_key(&stored.record.key)).await? {
                Lock::Held(_lock) => alive.extend(self.close_lost(stored, version).await?),
                Lock::Unsupported if self.is_stale(stored.record.heartbeat) => stale.push((stored, version)),
                Lock::Unsupported | Lock::Taken => alive.push(stored.record),
            }
        }
        if !stale.is_empty() {
            // After an outage, or by a wrong clock, a live job looks stale too. Its next heartbeat saves it.
            tokio::time::sleep(self.heartbeat.mul_f32(1.2)).await;
        }
        for (stored, version) in stale {
            alive.extend(self.close_lost(stored, version).await?);
        }
        Ok(alive)
    }

    fn is_stale(&self, heartbeat: Timestamp) -> bool {
        Timestamp::now().duration_since(heartbeat).as_secs_f64() > (self.heartbeat * MISSED_HEARTBEATS).as_secs_f64()
    }

    pub(super) async fn list_unclosed(&self) -> Result<Vec<Entry>> {
        let mut entries = self.store.list(&format!("{}/running/", self.folder), None, usize::MAX).await?;
        entries.retain(|entry| entry.key.ends_with(".json"));
        Ok(entries)
    }

    pub(super) async fn load_all(&self, entries: Vec<Entry>) -> Result<Vec<(Stored, Version)>> {
        let loads = stream::iter(entries).map(|entry| async move { self.load(&entry.key).await });
        let loaded: Vec<_> = loads.buffered(CONCURRENCY).try_collect().await?;
        Ok(loaded.into_iter().flatten().collect())
    }

    /// Returns the job's record if it turns out to be alive.
    async fn close_lost(&self, Stored { mut record, .. }: Stored, version: Version) -> Result<Option<JobRecord>> {
        // A batch is stored before the record counts it.
        while let Some(lines) = self.inflate(&self.batch_key(&record.key, record.batches)).await? {
            record.batches += 1;
            record.items += count_items(&lines);
        }
        let key = self.running_key(&record.key);
        let record = JobRecord { ended: Some(Timestamp::now()), retried: true, ..record };
        let ended = Stored { record, numbered_after: self.last_number().await? };
        let ended = match self.store.put(&key, ended.encode()?, Condition::Is(version)).await {
            Ok(_) => ended,
            Err(Error::Changed(_)) => match self.load(&key).await? {
                Some((stored, _)) if stored.record.ended.is_some() => stored,
                other => return Ok(other.map(|(stored, _)| stored.record)),
            },
            Err(error) => return Err(error),
        };
        self.conclude(ended).await.map(|()| None)
    }

    /// Files an ended record: under its key, in the index, in the history and under a number. Then it is no longer running.
    pub(super) async fn conclude(&self, ended: Stored) -> Result<()> {
        let (final_key, index_key) = (self.final_key(&ended.record.key), self.index_key(&ended.record));
        let (filed, indexed) = tokio::join!(
            self.store.put(&final_key, ended.encode()?, Condition::Absent),
            self.store.put(&index_key, Bytes::new(), Condition::Always),
        );
        indexed?;
        let ended = match filed {
            // The first ending stands, even if a write that was long delayed has made the job look alive since.
            Err(Error::Changed(url)) => self.load(&final_key).await?.ok_or(Error::Unavailable(url))?.0,
            other => other.map(|_| ended)?,
        };
        let remembered = async {
            let Some(key) = self.history_key(&ended.record) else { return Ok(()) };
            self.store.put(&key, Bytes::new(), Condition::Always).await.map(drop)
        };
        tokio::try_join!(self.number(&ended), remembered)?;
        self.store.delete(&self.running_key(&ended.record.key), None).await
    }
}
