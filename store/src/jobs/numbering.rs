//! Numbers the finished jobs, so that a reader's place among them is one number and no late writer is missed.

use futures::{StreamExt, TryStreamExt, stream};

use super::{CONCURRENCY, JobRecord, Jobs, Stored};
use crate::{Condition, Error, Result};

/// Names count down from this, which makes the newest job the first in a listing.
const TOP: u64 = 999_999_999_999;

/// How many numbers are checked in one go by a job that lost the race for one.
const CATCH_UP: usize = 256;

impl Jobs {
    /// The finished jobs with the next `limit` numbers above `after`, in order. Numbers are given out from 1 with no
    /// gaps, and each job has exactly one. A record that has been deleted is left out.
    pub async fn finished_after(&self, after: u64, limit: usize) -> Result<Vec<(u64, JobRecord)>> {
        let last = self.last_number().await?.min(after.saturating_add(limit as u64));
        let records = self.numbered(after.saturating_add(1)..=last).await?;
        Ok(records.into_iter().filter_map(|(number, record)| Some((number, record?))).collect())
    }

    /// The record under each of these numbers, in their order, or None where it has been deleted.
    pub async fn numbered(&self, numbers: impl Iterator<Item = u64>) -> Result<Vec<(u64, Option<JobRecord>)>> {
        let fetch = |number| async move {
            Ok((number, self.load(&self.number_key(number)).await?.map(|(stored, _)| stored.record)))
        };
        stream::iter(numbers).map(fetch).buffered(CONCURRENCY).try_collect().await
    }

    /// The number of the job that finished last, or 0.
    pub async fn last_number(&self) -> Result<u64> {
        let prefix = format!("{}/finished/", self.folder);
        // A file manager's dotfiles sort before "0".
        let newest = self.store.list(&prefix, Some(&format!("{prefix}0")), 1).await?;
        let Some(newest) = newest.first() else { return Ok(0) };
        let digits = newest.key.trim_start_matches(&prefix).trim_end_matches(".json").replace('/', "");
        let number = digits.parse().ok().and_then(|name| TOP.checked_sub(name));
        number.ok_or_else(|| Error::Refused(format!("{} is no job record; remove it", self.store.url(&newest.key))))
    }

    /// Gives an ended job the first free number, unless it has one. Everyone who does so for one job starts at the
    /// same number and looks at each on the way, so none can pass the number that another gave it.
    pub(super) async fn number(&self, ended: &Stored) -> Result<()> {
        let (mut after, data) = (ended.numbered_after, ended.encode()?);
        loop {
            match self.store.put(&self.number_key(after + 1), data.clone(), Condition::Absent).await {
                Err(Error::Changed(_)) => {}
                other => return other.map(drop),
            }
            let taken = self.finished_after(after, CATCH_UP).await?;
            if taken.iter().any(|(_, record)| record.key == ended.record.key) {
                return Ok(());
            }
            let unlisted = || Error::Unavailable(format!("{} is not listed yet", self.store.url(&self.folder)));
            after = taken.last().ok_or_else(unlisted)?.0;
        }
    }

    /// A thousand to a folder, so that no listing of a local folder has to read them all.
    pub(super) fn number_key(&self, number: u64) -> String {
        let name = TOP.saturating_sub(number);
        format!("{}/finished/{:09}/{:03}.json", self.folder, name / 1000, name % 1000)
    }
}
