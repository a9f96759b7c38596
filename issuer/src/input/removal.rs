//! What a commit notes of each kind of input, and how that is removed afterwards.

use std::{collections::HashSet, sync::Arc};

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use sluice_model::clean_folder;
use sluice_store::{Entry, Error as StoreError, JobRecord};

use super::input_folder;
use crate::{
    Error,
    chunks::remove_chunk,
    context::{Context, REQUESTS},
    error::Result,
    fingerprint::Fingerprint,
    state::{FileTicket, Paths, Removal, State, Ticket},
};

/// How many sums of job stats are kept, which bounds the head and the status.
const MAX_STATS: usize = 2000;

pub(crate) struct Consumed {
    pub ticket: Ticket,
    pub job: Option<Arc<JobRecord>>,
    /// Where a damaged file goes.
    pub set_aside: Option<String>,
    pub vanished: bool,
}

/// Gives the removals, and the fingerprints of the files that stay in place.
pub(crate) fn note_consumed(
    cx: &Context,
    inputs: Vec<Consumed>,
    state: &mut State,
) -> (Vec<Removal>, Vec<Fingerprint>) {
    let (mut removals, mut remembered) = (Vec::new(), Vec::new());
    let replay = Paths::new(&cx.slot).replay();
    for Consumed { ticket, job, set_aside, vanished } in inputs {
        match ticket {
            Ticket::File(_) if vanished => {}
            Ticket::File(file) => {
                let spec = cx.slot.spec.input.files();
                let keep = spec.is_some_and(|spec| spec.keep) && !file.key.starts_with(&replay);
                remembered.extend(keep.then(|| Fingerprint::of_file(&file)));
                if set_aside.is_some() || !keep {
                    removals.push(Removal::File { file, copy_to: set_aside, delete: !keep });
                }
            }
            Ticket::Job { key, number: None, to, .. } => _ = state.jobs.running.insert(key, to),
            Ticket::Job { key, number: Some(number), .. } => {
                state.jobs.mark_done(number);
                state.jobs.running.remove(&key);
                state.job_names.remove(&key);
                job.iter().for_each(|job| add_stats(job, state));
            }
            Ticket::Chunk(key) => removals.push(Removal::Chunk(key)),
        }
    }
    (removals, remembered)
}

fn add_stats(job: &JobRecord, state: &mut State) {
    let mut room = MAX_STATS.saturating_sub(state.job_stats.values().map(|stats| stats.len()).sum());
    for (name, value) in job.stats.iter().filter_map(|(name, value)| Some((name, value.as_f64()?))) {
        if let Some(sum) = state.job_stats.get_mut(&job.spider).and_then(|stats| stats.get_mut(name)) {
            // JSON has no infinity.
            *sum = (*sum + value).clamp(f64::MIN, f64::MAX);
        } else if room > 0 && name.len() <= 200 {
            room -= 1;
            state.job_stats.entry(job.spider.clone()).or_default().insert(name.clone(), value);
        }
    }
}

/// Not stored with the commit, so that a `processedFolder` which cannot be written can be corrected in the spec.
fn processed_key(cx: &Context, key: &str) -> Option<String> {
    let spec = cx.slot.spec.input.files()?;
    let folder = spec.processed_folder.as_deref().filter(|_| !key.starts_with(&Paths::new(&cx.slot).replay()))?;
    Some(format!("{}/{}", clean_folder(folder), key.strip_prefix(&input_folder(spec)).unwrap_or(key)))
}

pub(crate) async fn remove_all(cx: &Context, removals: &[Removal]) -> Result<()> {
    let (mut only_deleted, mut others) = (Vec::new(), Vec::new());
    for removal in removals {
        match removal {
            Removal::File { file, copy_to: None, delete: true } if processed_key(cx, &file.key).is_none() => {
                only_deleted.push(file)
            }
            _ => others.push(removal.clone()),
        }
    }
    let objects = only_deleted.iter().map(|file| (file.key.clone(), file.version.clone())).collect();
    let left: HashSet<_> = cx.store.delete_many(objects).await.into_iter().map(|(key, _)| key).collect();
    let left = only_deleted.into_iter().filter(|file| left.contains(&file.key));
    others.extend(left.map(|file| Removal::File { file: file.clone(), copy_to: None, delete: true }));
    stream::iter(others).map(|removal| remove(cx, removal)).buffer_unordered(REQUESTS).try_collect().await
}

async fn remove(cx: &Context, removal: Removal) -> Result<()> {
    let (FileTicket { key, size, version }, copy_to, delete) = match removal {
        Removal::File { file, copy_to, delete } => (Arc::unwrap_or_clone(file), copy_to, delete),
        Removal::Chunk(chunk) => return remove_chunk(cx, &chunk).await,
    };
    let copy_to = copy_to.or_else(|| processed_key(cx, &key));
    let entry = Entry { key, size, version, modified: Timestamp::default() };
    let moved = async {
        if let Some(to) = &copy_to {
            cx.retry(|| cx.store.copy(&entry, to)).await?;
        }
        if delete {
            cx.retry(|| cx.store.delete(&entry.key, Some(&entry.version))).await?;
        }
        Ok(())
    };
    match moved.await {
        Err(error @ (StoreError::NotFound(_) | StoreError::Changed(_))) => {
            match cx.retry(|| cx.store.stat(&entry.key)).await? {
                // Left in place, it would be read again.
                Some(now) if now.version == entry.version => {
                    Err(Error::Interrupted(format!("{error}, the store said, but that input is still there")))
                }
                // It was removed before a restart, or it has new content, which is a new input.
                _ => Ok(()),
            }
        }
        result => Ok(result?),
    }
}
