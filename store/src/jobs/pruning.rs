//! Deletes jobs' items and logs, and keeps the marks that say how far that has come. The records stay.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{CONCURRENCY, JOB_FORMAT, JobOwner, Jobs, lookup::index_name};
use crate::{Condition, Entry, Result};

/// How many records are read at a time while the low-water mark is raised.
const LOW_WATER_STEP: usize = 8;

/// No job up to `number` has anything left to delete, apart from those that were `kept` for an issuer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cleared {
    pub number: u64,
    pub kept: BTreeSet<u64>,
}

/// A mark only saves work, so one that is missing, damaged or behind is harmless.
#[derive(Serialize, Deserialize)]
struct Mark {
    version: u32,
    /// Long names can share a key.
    name: String,
    cleared: Cleared,
}

impl Jobs {
    /// Says in both copies of a finished job's record that its items and its log are about to go.
    pub async fn mark_pruned(&self, number: u64, time: Timestamp) -> Result<()> {
        let key = self.number_key(number);
        let Some((mut stored, _)) = self.load(&key).await? else { return Ok(()) };
        stored.record.pruned.get_or_insert(time);
        let data = stored.encode()?;
        self.store.put(&self.final_key(&stored.record.key), data.clone(), Condition::Always).await?;
        self.store.put(&key, data, Condition::Always).await.map(drop)
    }

    /// The batches, the pieces of the log and the copy of an input that are stored for a job.
    pub async fn data_files(&self, job: &str) -> Result<Vec<Entry>> {
        let folder = format!("{}/data/{job}/", self.folder);
        let mut files = self.store.list(&folder, None, usize::MAX).await?;
        files.retain(|file| {
            ["items-", "log-", "input-"].iter().any(|start| file.key[folder.len()..].starts_with(start))
        });
        Ok(files)
    }

    /// Deletes [`Self::data_files`]. The job's record must say that it is pruned.
    pub async fn delete_data(&self, files: &[Entry]) -> Result<()> {
        let deletions: Vec<_> = files.iter().map(|file| self.store.delete(&file.key, None)).collect();
        stream::iter(deletions).buffer_unordered(CONCURRENCY).try_collect().await
    }

    /// How far the jobs of `owner` are pruned. None stands for every owner.
    pub async fn cleared(&self, owner: Option<&JobOwner>) -> Result<Option<Cleared>> {
        self.mark(&mark_name(owner)).await
    }

    pub async fn set_cleared(&self, owner: Option<&JobOwner>, cleared: &Cleared) -> Result<()> {
        self.set_mark(mark_name(owner), cleared.clone()).await
    }

    /// Every job up to this number is pruned, so a new reader starts above it.
    pub async fn low_water(&self) -> Result<u64> {
        Ok(self.mark("low-water").await?.unwrap_or_default().number)
    }

    /// Moves the low-water mark up to the first job that is not pruned.
    pub async fn raise_low_water(&self) -> Result<()> {
        let (before, last) = (self.low_water().await?, self.last_number().await?);
        let mut reached = before;
        'reading: while reached < last {
            for (number, record) in self.numbered((reached + 1..=last).take(LOW_WATER_STEP)).await? {
                if record.is_some_and(|record| record.pruned.is_none()) {
                    break 'reading;
                }
                reached = number;
            }
        }
        if reached > before {
            self.set_mark("low-water".into(), Cleared { number: reached, ..Cleared::default() }).await?;
        }
        Ok(())
    }

    async fn mark(&self, name: &str) -> Result<Option<Cleared>> {
        let stored = self.store.get(&self.mark_key(name)).await?;
        let mark = stored.and_then(|(data, _)| serde_json::from_slice::<Mark>(&data).ok());
        Ok(mark.filter(|mark| mark.version <= JOB_FORMAT && mark.name == name).map(|mark| mark.cleared))
    }

    async fn set_mark(&self, name: String, cleared: Cleared) -> Result<()> {
        let key = self.mark_key(&name);
        let data = serde_json::json!(Mark { version: JOB_FORMAT, name, cleared }).to_string();
        self.store.put(&key, data.into(), Condition::Always).await.map(drop)
    }

    fn mark_key(&self, name: &str) -> String {
        format!("{}/marks/{}.json", self.folder, index_name(name))
    }
}

fn mark_name(owner: Option<&JobOwner>) -> String {
    match owner {
        None => "all".into(),
        Some(JobOwner::Workflow(name)) => format!("workflow_{name}"),
        Some(JobOwner::CronWorkflow(name)) => format!("cronworkflow_{name}"),
    }
}
