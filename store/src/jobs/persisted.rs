//! The archives of `persist`, and which of them a job starts with.
//!
//! A job does not know whether its run will succeed. The next run does, and marks it so. An archive counts once its run
//! has that mark and its job's record says that it succeeded. Wherever that is unknown an earlier one is used, which
//! can only make a crawl fetch more.

use bytes::Bytes;
use sluice_model::RunContext;

use super::{Jobs, history::LAST_SECOND, lookup::index_name};
use crate::{Condition, Entry, Result};

const SUFFIX: &str = ".tar.zst";

/// The archives of one identity in one task, as a job of `run` sees them.
pub struct Persisted<'a> {
    jobs: &'a Jobs,
    run: &'a RunContext,
    folder: String,
}

/// What the name of an archive says: `TIME,RUN,ATTEMPT,KEY`. The time and the attempt count down, so the latest is first.
struct Name<'a> {
    second: i64,
    run: &'a str,
    job: &'a str,
}

impl<'a> Name<'a> {
    fn of(entry: &'a Entry) -> Option<Self> {
        let name = entry.key.rsplit('/').next()?.strip_suffix(SUFFIX)?;
        let [time, run, _, job] = name.split(',').collect::<Vec<_>>()[..] else { return None };
        Some(Self { second: LAST_SECOND - time.parse::<i64>().ok()?, run, job })
    }
}

impl Jobs {
    pub fn persisted<'a>(&'a self, run: &'a RunContext, task: &str, identity: &str) -> Persisted<'a> {
        let folder = format!("{}/persist/{}/{}/{}/", self.folder, run.owner(), index_name(task), index_name(identity));
        Persisted { jobs: self, run, folder }
    }
}

impl Persisted<'_> {
    /// What the last run that succeeded saved.
    pub async fn latest(&self) -> Result<Option<Entry>> {
        let store = &self.jobs.store;
        let last_success = self.run.last_success.as_ref().map(|last| index_name(&last.id));
        if let Some(run) = &last_success {
            store.put(&self.mark_key(run), Bytes::new(), Condition::Always).await?;
        }
        let mut entries = store.list(&self.folder, None, usize::MAX).await?;
        // Names do not order the runs of one second.
        entries.sort_by_key(|entry| Name::of(entry).map(|name| name.run) != last_success.as_deref());
        for entry in entries {
            let Some(name) = Name::of(&entry).filter(|name| name.run != index_name(&self.run.id)) else { continue };
            if self.is_marked(name.run).await? && self.jobs.get(name.job).await?.is_some_and(|job| job.succeeded()) {
                return Ok(Some(entry));
            }
        }
        Ok(None)
    }

    /// Where this job saves. None in a run that is rerun after it was marked, since the new pass may yet fail.
    pub async fn key_for(&self, job: &str, attempt: u32) -> Result<Option<String>> {
        let (time, run) = (LAST_SECOND - self.run.time.instant().as_second(), index_name(&self.run.id));
        let key = format!("{}{time:012},{run},{},{job}{SUFFIX}", self.folder, u32::MAX - attempt);
        Ok((!self.is_marked(&run).await?).then_some(key))
    }

    /// Deletes the archives of this run and of earlier ones, but for `kept`.
    pub async fn delete_all_but(&self, kept: &[&str]) -> Result<()> {
        for entry in self.jobs.store.list(&self.folder, None, usize::MAX).await? {
            let is_older = Name::of(&entry).is_some_and(|name| name.second <= self.run.time.instant().as_second());
            if is_older && !kept.contains(&entry.key.as_str()) {
                self.jobs.store.delete(&entry.key, None).await?;
            }
        }
        Ok(())
    }

    async fn is_marked(&self, run: &str) -> Result<bool> {
        Ok(self.jobs.store.stat(&self.mark_key(run)).await?.is_some())
    }

    /// No task has a dot in its name.
    fn mark_key(&self, run: &str) -> String {
        format!("{}/persist/{}/runs.succeeded/run-{run}", self.jobs.folder, self.run.owner())
    }
}
