//! Prunes old jobs, for `keepJobsFor` and `sluice prune`: deletes their items and logs, unless an issuer needs them.
//!
//! An issuer registers and then reads a job's record. Pruning marks the record, and then looks at the registrations
//! once more. So either the issuer sees the mark and passes over the whole job, or the job is kept for it.

mod readers;

use std::{collections::BTreeMap, sync::Arc};

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use sluice_store::{Cleared, JobOwner, JobRecord, Jobs, Store};

use self::readers::Reader;
use crate::error::Result;

const PAGE: usize = 32;
const JOBS_AT_ONCE: usize = 8;

/// Which jobs to prune.
#[derive(Clone, Debug)]
pub struct Pruning {
    /// None for all in the namespace.
    pub owner: Option<JobOwner>,
    pub ended_before: Timestamp,
    /// The flow id of the run that prunes, whose own jobs stay.
    pub except_flow: Option<String>,
    /// Count, and change nothing.
    pub dry_run: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pruned {
    pub jobs: u64,
    pub items: u64,
    pub bytes: u64,
    /// How many jobs that are old enough each issuer has yet to read, by the name of its state.
    pub kept_for: BTreeMap<String, u64>,
}

impl Pruning {
    /// It may be cut short at any point, and may run beside itself and beside issuers.
    pub async fn run(&self, store: &Arc<dyn Store>, namespace: &str) -> Result<Pruned> {
        let (jobs, owner) = (Jobs::new(Arc::clone(store), namespace), self.owner.as_ref());
        let stored = jobs.cleared(owner).await?;
        let mut cleared = stored.clone().unwrap_or_default();
        if let (None, Some(owner)) = (&stored, owner) {
            cleared.number = jobs.before_owner(owner).await?;
        }
        let kept_before = Vec::from_iter(cleared.kept.iter().copied());
        let pruned = Pruned::default();
        let mut sweep = Sweep { asked: self, store, namespace, jobs, readers: None, stored, cleared, pruned };
        // These come first, so that no number of kept jobs can take all the time of a run that is cut short.
        sweep.prune_later_jobs().await?;
        sweep.prune_kept_jobs(&kept_before).await?;
        if sweep.pruned.jobs > 0 && !self.dry_run {
            sweep.jobs.raise_low_water().await?;
        }
        Ok(sweep.pruned)
    }

    fn is_due(&self, job: &JobRecord) -> bool {
        job.ended_at() < self.ended_before && self.except_flow.as_ref() != Some(&job.flow_id)
    }
}

/// A pruning under way.
struct Sweep<'a> {
    asked: &'a Pruning,
    store: &'a Arc<dyn Store>,
    namespace: &'a str,
    jobs: Jobs,
    /// As they were at the last look.
    readers: Option<Vec<Reader>>,
    stored: Option<Cleared>,
    cleared: Cleared,
    pruned: Pruned,
}

type Numbered = (u64, JobRecord);

impl Sweep<'_> {
    /// Those above the mark, which moves up to the first that is not due.
    async fn prune_later_jobs(&mut self) -> Result<()> {
        let (asked, last) = (self.asked, self.jobs.last_number().await?);
        let mut seen_to = self.cleared.number;
        while seen_to < last {
            let (is_cleared_so_far, to) = (self.cleared.number == seen_to, last.min(seen_to + PAGE as u64));
            let mut page = self.records((seen_to + 1..=to).collect()).await?;
            seen_to = to;
            let has_only_recent = !page.is_empty() && page.iter().all(|(_, job)| job.ended_at() >= asked.ended_before);
            page.retain(|(_, job)| asked.owner.as_ref().is_none_or(|owner| owner.owns(job)));
            let not_due = page.iter().find(|(_, job)| !asked.is_due(job)).map(|(number, _)| *number);
            let left = self.prune(page).await?;
            if is_cleared_so_far {
                self.cleared.number = not_due.map_or(seen_to, |number| number - 1);
                self.cleared.kept.extend(left.into_iter().filter(|number| *number <= self.cleared.number));
                self.store_mark().await?;
            }
            // Jobs are numbered as they end. One that is out of order waits for a later run.
            if has_only_recent && asked.owner.is_some() {
                break;
            }
        }
        Ok(())
    }

    async fn prune_kept_jobs(&mut self, numbers: &[u64]) -> Result<()> {
        for numbers in numbers.chunks(PAGE) {
            let page = self.records(numbers.to_vec()).await?;
            let left = self.prune(page).await?;
            numbers
                .iter()
                .filter(|number| !left.contains(number))
                .for_each(|number| _ = self.cleared.kept.remove(number));
            self.store_mark().await?;
        }
        Ok(())
    }

    async fn records(&self, numbers: Vec<u64>) -> Result<Vec<Numbered>> {
        let page = self.jobs.numbered(numbers.into_iter()).await?;
        Ok(page.into_iter().filter_map(|(number, job)| Some((number, job?))).collect())
    }

    async fn store_mark(&mut self) -> Result<()> {
        if !self.asked.dry_run && self.stored.as_ref() != Some(&self.cleared) {
            self.jobs.set_cleared(self.asked.owner.as_ref(), &self.cleared).await?;
            self.stored = Some(self.cleared.clone());
        }
        Ok(())
    }

    /// Prunes those that are due and that no issuer needs. Gives the numbers of the others.
    async fn prune(&mut self, page: Vec<Numbered>) -> Result<Vec<u64>> {
        let mut due: Vec<_> = page.iter().filter(|(_, job)| self.asked.is_due(job)).collect();
        self.spare_unread(&mut due).await?;
        if !due.is_empty() && !self.asked.dry_run {
            let marks: Vec<_> =
                due.iter().map(|(number, _)| self.jobs.mark_pruned(*number, Timestamp::now())).collect();
            stream::iter(marks).buffer_unordered(JOBS_AT_ONCE).try_collect::<()>().await?;
            self.readers = None;
            self.spare_unread(&mut due).await?;
        }
        let deletions: Vec<_> = due.iter().map(|(_, job)| self.delete(job)).collect();
        let sizes: Vec<_> = stream::iter(deletions).buffered(JOBS_AT_ONCE).try_collect().await?;
        // One that an earlier call has dealt with is not counted again.
        for ((_, job), bytes) in due.iter().zip(sizes).filter(|((_, job), bytes)| job.pruned.is_none() || *bytes > 0) {
            self.pruned.jobs += 1;
            self.pruned.items += job.items;
            self.pruned.bytes += bytes;
        }
        let numbers = page.iter().map(|(number, _)| *number);
        Ok(numbers.filter(|number| due.iter().all(|(deleted, _)| deleted != number)).collect())
    }

    /// Takes out the jobs that an issuer has yet to read, and counts each for every such issuer.
    async fn spare_unread(&mut self, due: &mut Vec<&Numbered>) -> Result<()> {
        if !due.is_empty() && self.readers.is_none() {
            self.readers = Some(readers::all(&**self.store, self.namespace).await?);
        }
        due.retain(|(number, job)| {
            let waiting = self.readers.iter().flatten().filter(|reader| reader.has_yet_to_read(*number, job));
            let names: Vec<_> = waiting.map(|reader| &reader.state_name).collect();
            names.iter().for_each(|name| *self.pruned.kept_for.entry(name.to_string()).or_default() += 1);
            names.is_empty()
        });
        Ok(())
    }

    async fn delete(&self, job: &JobRecord) -> Result<u64> {
        let files = self.jobs.data_files(&job.key).await?;
        if !self.asked.dry_run {
            self.jobs.delete_data(&files).await?;
        }
        Ok(files.iter().map(|file| file.size).sum())
    }
}
