//! Finds the number above which someone's jobs are, so that nobody has to read every record from the first.

use futures::{StreamExt, TryStreamExt, stream};
use jiff::{SignedDuration, Timestamp};

use super::{
    CONCURRENCY, JobOwner, Jobs,
    lookup::{IndexEntry, index_name},
};
use crate::{Entry, Result};

/// How far the clocks of two machines that end jobs may differ.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_hours(1);

/// So much of a CronWorkflow's name starts the names of its runs, however long it is.
const NAME_STEM_CHARS: usize = 30;

impl Jobs {
    /// A number up to which every job ended before `time`. It is found by bisection, and is rarely the highest.
    pub async fn ended_before(&self, time: Timestamp) -> Result<u64> {
        let time = time.checked_sub(CLOCK_SKEW).unwrap_or(Timestamp::MIN);
        let (mut low, mut high, mut proved) = (1, self.last_number().await?, 0);
        while low <= high {
            let middle = low.midpoint(high);
            match self.load(&self.number_key(middle)).await? {
                // Numbers are not quite in the order of ends, but these had been given out when this job ended.
                Some((stored, _)) if stored.record.ended.is_some_and(|ended| ended < time) => {
                    (low, proved) = (middle + 1, stored.numbered_after.max(proved));
                }
                Some(_) => high = middle - 1,
                None => low = middle + 1,
            }
        }
        Ok(proved)
    }

    /// A number up to which no job is, or will be, of this flow. It costs one listing for each thousand jobs.
    pub async fn before_flow(&self, flow_id: &str) -> Result<u64> {
        // A job is indexed before it is numbered, so the listing has every job up to this one.
        let last = self.last_number().await?;
        let mut entries = self.store.list(&format!("{}/index/", self.folder), None, usize::MAX).await?;
        if (entries.len() as u64) < last {
            // A lifecycle rule has removed some.
            return Ok(0);
        }
        let flow_id = index_name(flow_id);
        entries.retain(|entry| IndexEntry::of(entry).is_some_and(|names| names.flow_id == flow_id));
        self.before_all(&entries, last).await
    }

    /// A number up to which no job that is in the index is of this owner.
    pub async fn before_owner(&self, owner: &JobOwner) -> Result<u64> {
        let last = self.last_number().await?;
        let start = match owner {
            JobOwner::Workflow(name) => format!("{}/", index_name(name)),
            JobOwner::CronWorkflow(name) => index_name(&name.chars().take(NAME_STEM_CHARS).collect::<String>()),
        };
        let entries = self.store.list(&format!("{}/index/workflow={start}", self.folder), None, usize::MAX).await?;
        self.before_all(&entries, last).await
    }

    async fn before_all(&self, entries: &[Entry], last: u64) -> Result<u64> {
        let keys: Vec<_> = entries.iter().filter_map(IndexEntry::of).map(|names| self.final_key(names.job)).collect();
        let loads = stream::iter(keys).map(|key| async move { self.load(&key).await }).buffer_unordered(CONCURRENCY);
        loads
            .try_fold(last, |lowest, found| {
                std::future::ready(Ok(lowest.min(found.map_or(0, |(stored, _)| stored.numbered_after))))
            })
            .await
    }
}
