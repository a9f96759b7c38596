//! The jobs of a Workflow or a CronWorkflow across its runs, and the baseline that they give.
//!
//! Each ended job has an empty object under `history/`. Its name sorts the latest run first and tells whether the job
//! succeeded, so a baseline costs one short listing and at most a few records, however long the history is.

use std::collections::{HashMap, HashSet};

use futures::{StreamExt, TryStreamExt, stream};
use sluice_model::{RunContext, checks::Baseline};

use super::{CONCURRENCY, JobRecord, Jobs, lookup::index_name};
use crate::Result;

/// A baseline is the lower median of this many successes.
const BASELINE_RUNS: usize = 5;
/// Times in names count down from this second, in the year 33658.
pub(super) const LAST_SECOND: i64 = 999_999_999_999;
const FIRST_LISTING: usize = 64;
/// How many of a task's entries are searched for a sign of an earlier run.
const SEARCHED_ENTRIES: usize = 1000;

/// What the name of an entry says: `TIME,RUN,ATTEMPT,RESULT,KEY`, with the time and the attempt counted down.
struct Entry {
    /// Of one task and identity.
    folder: String,
    second: i64,
    run: String,
    succeeded: bool,
    job: String,
}

impl Entry {
    fn parse(key: &str) -> Option<Self> {
        let (folder, name) = key.rsplit_once('/')?;
        let [time, run, _, result, job] = name.split(',').collect::<Vec<_>>()[..] else {
            return None;
        };
        let second = LAST_SECOND - time.parse::<i64>().ok()?;
        Some(Self {
            folder: folder.to_owned(),
            second,
            run: run.to_owned(),
            succeeded: result == "succeeded",
            job: job.to_owned(),
        })
    }

    /// Another run of the same second counts as earlier, since its job has ended.
    fn is_before(&self, run: &RunContext) -> bool {
        self.second <= run.time.instant().as_second() && self.run != index_name(&run.id)
    }
}

impl Jobs {
    fn history_folder(&self, owner: &str) -> String {
        // A Kubernetes name is safe in a key, and no longer than a file's name may be.
        format!("{}/history/{owner}/", self.folder)
    }

    /// None for a job whose driver told it nothing of its run.
    pub(super) fn history_key(&self, record: &JobRecord) -> Option<String> {
        let time = LAST_SECOND - record.run_time?.instant().as_second();
        let [task, identity, run] = [&record.task, &record.identity, &record.run_id].map(|name| index_name(name));
        let (attempt, result) = (u32::MAX - record.attempt, if record.succeeded() { "succeeded" } else { "failed" });
        let folder = self.history_folder(record.owner());
        Some(format!("{folder}{task}/{identity}/{time:012},{run},{attempt},{result},{}", record.key))
    }

    /// What the runs before `run` lead one to expect of the job with this identity in this task.
    pub async fn baseline(&self, run: &RunContext, task: &str, identity: &str) -> Result<Baseline> {
        let of_task = format!("{}{}/", self.history_folder(run.owner()), index_name(task));
        let prefix = format!("{of_task}{}/", index_name(identity));
        let mut limit = FIRST_LISTING;
        let successes = loop {
            let mut entries = self.entries(&prefix, limit).await?;
            let (is_all, mut runs) = (entries.len() < limit, HashSet::new());
            entries.retain(|entry| entry.succeeded && entry.is_before(run) && runs.insert(entry.run.clone()));
            // Names do not order the runs of one second, so all of those are needed.
            let cut = entries.get(BASELINE_RUNS - 1).map(|last| last.second);
            match entries.iter().position(|entry| Some(entry.second) < cut) {
                Some(enough) => break entries.drain(..enough).collect(),
                None if is_all => break entries,
                None => limit = limit.saturating_mul(8),
            }
        };
        if let Some(items) = baseline_of(&self.records_of(successes).await?) {
            return Ok(Baseline::Items(items));
        }
        let is_later_run = run.last_success.as_ref().is_some_and(|last| last.time <= run.time)
            || self.entries(&of_task, SEARCHED_ENTRIES).await?.iter().any(|entry| entry.is_before(run));
        Ok(if is_later_run { Baseline::Missing } else { Baseline::FirstRun })
    }

    /// The ended jobs of the last `runs` runs of a Workflow or a CronWorkflow and those of their baselines, in no order.
    pub async fn history(&self, owner: &str, task: Option<&str>, runs: usize) -> Result<Vec<JobRecord>> {
        let task = task.map_or_else(String::new, |task| format!("{}/", index_name(task)));
        let mut entries = self.entries(&(self.history_folder(owner) + &task), usize::MAX).await?;
        let mut seconds: Vec<_> = entries.iter().map(|entry| (entry.second, entry.run.clone())).collect();
        seconds.sort_unstable_by(|a, b| b.cmp(a));
        seconds.dedup();
        let oldest = seconds.get(runs.saturating_sub(1)).map_or(i64::MIN, |(second, _)| *second);
        let mut older = HashMap::<_, HashSet<_>>::new();
        entries.retain(|entry| {
            let runs = older.entry(entry.folder.clone()).or_default();
            entry.second >= oldest || (entry.succeeded && runs.len() < BASELINE_RUNS && runs.insert(entry.run.clone()))
        });
        let shown: HashSet<_> =
            entries.iter().filter(|entry| entry.second >= oldest).map(|e| e.folder.clone()).collect();
        entries.retain(|entry| shown.contains(&entry.folder));
        self.records_of(entries).await
    }

    async fn entries(&self, prefix: &str, limit: usize) -> Result<Vec<Entry>> {
        Ok(self.store.list(prefix, None, limit).await?.iter().filter_map(|entry| Entry::parse(&entry.key)).collect())
    }

    /// A record that a lifecycle rule has removed is left out.
    async fn records_of(&self, entries: Vec<Entry>) -> Result<Vec<JobRecord>> {
        let loads = stream::iter(entries).map(|entry| async move { self.load(&self.final_key(&entry.job)).await });
        let loaded: Vec<_> = loads.buffered(CONCURRENCY).try_collect().await?;
        Ok(loaded.into_iter().flatten().map(|(stored, _)| stored.record).collect())
    }
}

/// The last five runs' successes, latest first, going back no further than an accepted one. `earlier` are jobs of one
/// task and identity in earlier runs, in any order.
pub fn baseline_jobs<'a>(earlier: impl IntoIterator<Item = &'a JobRecord>) -> Vec<&'a JobRecord> {
    let mut successes: Vec<_> = earlier.into_iter().filter(|record| record.succeeded()).collect();
    successes.sort_by_key(|record| std::cmp::Reverse((record.run_time, record.ended)));
    let mut runs = HashSet::new();
    successes.retain(|record| runs.insert(&record.run_id));
    let since_accepted = successes.iter().position(|record| record.findings.is_accepted()).map(|place| place + 1);
    successes.truncate(since_accepted.unwrap_or(BASELINE_RUNS).min(BASELINE_RUNS));
    successes
}

/// The lower median of the items of [`baseline_jobs`].
pub fn baseline_of<'a>(earlier: impl IntoIterator<Item = &'a JobRecord>) -> Option<u64> {
    let mut items: Vec<_> = baseline_jobs(earlier).iter().map(|record| record.measured_items()).collect();
    items.sort_unstable();
    items.get(items.len().checked_sub(1)? / 2).copied()
}
