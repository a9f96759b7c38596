//! Prunes old jobs, for `keepJobsFor` and `sluice prune`: deletes their items and logs, unless an issuer needs them.
//!
//! An issuer registers and then reads a job's record. Pruning marks the record, and then looks at the registrations
//! once more. So either the issuer sees the mark and passes over the whole job, or the job is kept for it.

mod readers;

use std::{collections::BTreeMap, sync::Arc};

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use sluice_store::{JobOwner, JobRecord, Jobs, Store};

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

impl Pruned {
    /// Whether any of `readers` keeps the job, which is then counted for each that does.
    fn keeps(&mut self, readers: &[Reader], number: u64, job: &JobRecord) -> bool {
        let waiting: Vec<_> = readers.iter().filter(|reader| reader.has_yet_to_read(number, job)).collect();
        for reader in &waiting {
            *self.kept_for.entry(reader.state_name.clone()).or_default() += 1;
        }
        !waiting.is_empty()
    }
}

impl Pruning {
    /// It may be cut short at any point, and may run beside itself and beside issuers.
    pub async fn run(&self, store: &Arc<dyn Store>, namespace: &str) -> Result<Pruned> {
        let (jobs, owner) = (Jobs::new(Arc::clone(store), namespace), self.owner.as_ref());
        let stored_mark = jobs.cleared_to(owner).await?;
        let start = match (stored_mark, owner) {
            (Some(number), _) => number,
            (None, Some(owner)) => jobs.before_owner(owner).await?,
            (None, None) => 0,
        };
        let (last, mut pruned, mut readers) = (jobs.last_number().await?, Pruned::default(), None);
        let (mut seen_to, mut cleared_to) = (start, start);
        while seen_to < last {
            let page = jobs.numbered((seen_to + 1..=last).take(PAGE)).await?;
            let (is_cleared_so_far, first) = (cleared_to == seen_to, seen_to + 1);
            seen_to += page.len() as u64;
            let page: Vec<_> = page.into_iter().filter_map(|(number, job)| Some((number, job?))).collect();
            let has_only_recent = !page.is_empty() && page.iter().all(|(_, job)| job.ended_at() >= self.ended_before);
            let own: Vec<_> = page.into_iter().filter(|(_, job)| owner.is_none_or(|owner| owner.owns(job))).collect();
            let mut due: Vec<_> = own.iter().filter(|(_, job)| self.is_due(job)).collect();
            if !due.is_empty() {
                let known = match readers.take() {
                    Some(known) => known,
                    None => readers::all(&**store, namespace).await?,
                };
                due.retain(|(number, job)| !pruned.keeps(&known, *number, job));
                readers = Some(known);
            }
            if !due.is_empty() && !self.dry_run {
                let marks: Vec<_> = due.iter().map(|(number, _)| jobs.mark_pruned(*number, Timestamp::now())).collect();
                stream::iter(marks).buffer_unordered(JOBS_AT_ONCE).try_collect::<()>().await?;
                let now = readers.insert(readers::all(&**store, namespace).await?);
                due.retain(|(number, job)| !pruned.keeps(now, *number, job));
            }
            self.delete(&jobs, due.iter().map(|(_, job)| job).collect(), &mut pruned).await?;

            if is_cleared_so_far {
                let left = own.iter().find(|(number, _)| !due.iter().any(|(deleted, _)| deleted == number));
                cleared_to = left.map_or(seen_to, |(number, _)| number - 1);
            }
            if !self.dry_run && (cleared_to >= first || (stored_mark.is_none() && first == start + 1)) {
                jobs.set_cleared_to(owner, cleared_to).await?;
            }
            // Jobs are numbered as they end. One that is out of order waits for a later run.
            if has_only_recent && owner.is_some() {
                break;
            }
        }
        if pruned.jobs > 0 && !self.dry_run {
            jobs.raise_low_water().await?;
        }
        Ok(pruned)
    }

    fn is_due(&self, job: &JobRecord) -> bool {
        job.ended_at() < self.ended_before && self.except_flow.as_ref() != Some(&job.flow_id)
    }

    async fn delete(&self, jobs: &Jobs, due: Vec<&JobRecord>, pruned: &mut Pruned) -> Result<()> {
        let deletions: Vec<_> = due.iter().map(|job| self.delete_one(jobs, job)).collect();
        let sizes: Vec<_> = stream::iter(deletions).buffered(JOBS_AT_ONCE).try_collect().await?;
        // One that an earlier call has dealt with is not counted again.
        for (job, bytes) in due.into_iter().zip(sizes).filter(|(job, bytes)| job.pruned.is_none() || *bytes > 0) {
            (pruned.jobs, pruned.items, pruned.bytes) =
                (pruned.jobs + 1, pruned.items + job.items, pruned.bytes + bytes);
        }
        Ok(())
    }

    async fn delete_one(&self, jobs: &Jobs, job: &JobRecord) -> Result<u64> {
        let files = jobs.data_files(&job.key).await?;
        if !self.dry_run {
            jobs.delete_data(&files).await?;
        }
        Ok(files.iter().map(|file| file.size).sum())
    }
}
