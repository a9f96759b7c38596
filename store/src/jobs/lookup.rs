//! Finds job records for people. Nothing here writes, so it works with keys that can only read.

use std::cmp::Reverse;

use futures::{StreamExt, TryStreamExt, future::ready, stream};
use jiff::{SignedDuration, Timestamp};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{CONCURRENCY, JobRecord, Jobs};
use crate::{Entry, Result};

const CLOCK_SKEW: SignedDuration = SignedDuration::from_hours(1);

/// Which jobs to find. A field that is None matches every job.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct JobFilter {
    pub workflow: Option<String>,
    pub flow_id: Option<String>,
    pub task: Option<String>,
    /// A spider's name or canonical name.
    pub spider: Option<String>,
    /// With `running` for a job that has not ended, and `lost` for one that ended with no outcome.
    pub outcome: Option<String>,
    /// A job must have them all.
    pub tags: Vec<String>,
    /// Leaves out the jobs that ended before this.
    pub since: Option<Timestamp>,
}

impl JobFilter {
    pub fn matches(&self, record: &JobRecord) -> bool {
        let no_outcome = if record.ended.is_some() { "lost" } else { "running" };
        let outcome = record.outcome.as_ref().map_or(no_outcome, |outcome| outcome.as_str());
        let is = |wanted: &Option<String>, found: &str| wanted.as_ref().is_none_or(|wanted| wanted == found);
        is(&self.workflow, &record.workflow)
            && is(&self.flow_id, &record.flow_id)
            && is(&self.task, &record.task)
            && (is(&self.spider, &record.spider) || is(&self.spider, &record.canonical_name))
            && is(&self.outcome, outcome)
            && self.tags.iter().all(|tag| record.tags.contains(tag))
            && self.since.is_none_or(|since| record.ended_at() >= since)
    }
}

impl Jobs {
    /// The record of the job with this key, ended or not.
    pub async fn get(&self, job: &str) -> Result<Option<JobRecord>> {
        // The final record is written before the running one goes, so one of the two is found.
        let found = match self.load(&self.running_key(job)).await? {
            None => self.load(&self.final_key(job)).await?,
            found => found,
        };
        Ok(found.map(|(stored, _)| stored.record))
    }

    /// The latest `limit` jobs that match, ended or not, the last to start first. A job that died has not ended
    /// until [`Self::running`] has closed it.
    pub async fn find(&self, filter: &JobFilter, limit: usize) -> Result<Vec<JobRecord>> {
        let unclosed = self.load_all(self.list_unclosed().await?).await?;
        let mut records: Vec<_> = unclosed.into_iter().map(|(stored, _)| stored.record).collect();
        records.retain(|record| filter.matches(record));
        if *filter == JobFilter::default() {
            let after = self.last_number().await?.saturating_sub(limit as u64);
            records.extend(self.finished_after(after, limit).await?.into_iter().map(|(_, record)| record));
        } else {
            records.extend(self.indexed(filter, limit).await?);
        }
        // A job that ended meanwhile was found twice.
        records.sort_by_cached_key(|record| Reverse((record.started, record.key.clone(), record.ended)));
        records.dedup_by(|a, b| a.key == b.key);
        records.truncate(limit);
        Ok(records)
    }

    async fn indexed(&self, filter: &JobFilter, limit: usize) -> Result<Vec<JobRecord>> {
        let workflow = filter.workflow.as_deref().map(|name| format!("workflow={}/", index_name(name)));
        let prefix = format!("{}/index/{}", self.folder, workflow.unwrap_or_default());
        let mut entries = self.store.list(&prefix, None, usize::MAX).await?;
        // An entry is written after its job has ended, but by the store's clock.
        entries.retain(|entry| filter.since.is_none_or(|since| since.duration_since(entry.modified) < CLOCK_SKEW));
        entries.sort_by_key(|entry| Reverse(entry.modified));
        let fits = |wanted: &Option<String>, name| wanted.as_deref().is_none_or(|wanted| index_name(wanted) == name);
        let names = entries.iter().filter_map(IndexEntry::of);
        let names = names.filter(|names| fits(&filter.flow_id, names.flow_id) && fits(&filter.task, names.task));
        let keys: Vec<_> = names.map(|names| self.final_key(names.job)).collect();
        let loads = stream::iter(keys).map(|key| async move { self.load(&key).await }).buffered(CONCURRENCY);
        let matching = loads.try_filter_map(|found| {
            ready(Ok(found.map(|(stored, _)| stored.record).filter(|record| filter.matches(record))))
        });
        matching.take(limit).try_collect().await
    }

    pub(super) fn index_key(&self, record: &JobRecord) -> String {
        let [workflow, flow_id, task] = [&record.workflow, &record.flow_id, &record.task].map(|name| index_name(name));
        format!("{}/index/workflow={workflow}/{flow_id},{task},{}", self.folder, record.key)
    }
}

/// The names in a key of the index, as [`index_name`] wrote them.
pub(super) struct IndexEntry<'a> {
    pub flow_id: &'a str,
    pub task: &'a str,
    pub job: &'a str,
}

impl<'a> IndexEntry<'a> {
    pub fn of(entry: &'a Entry) -> Option<Self> {
        let mut names = entry.key.rsplit(['/', ',']);
        Some(Self { job: names.next()?, task: names.next()?, flow_id: names.next()? })
    }
}

/// Safe in a file name, and short enough for one. Names that become the same are told apart by their records.
pub(super) fn index_name(name: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    utf8_percent_encode(name, ESCAPED).flat_map(str::chars).take(80).collect()
}
