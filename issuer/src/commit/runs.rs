//! Snapshots: files of sorted fingerprints, compacted by UTC day.

use std::collections::{BTreeMap, HashSet};

use bytes::Bytes;
use sluice_store::Error as StoreError;

use super::Files;
use crate::{
    context::Context,
    cpu,
    dedupe::{Day, Fingerprint},
    error::Result,
    state::{Paths, Run},
};

pub(crate) async fn read_run(cx: &Context, run: &Run) -> Result<Bytes> {
    let key = Paths::new(&cx.slot).file(&run.file);
    match cx.retry(|| cx.store.get(&key)).await? {
        Some((data, _)) if data.len() as u64 == run.count * 16 => Ok(data),
        Some(_) => Err(StoreError::Refused(format!(
            "{} is damaged; restore it, or choose another stateName",
            cx.store.url(&key)
        ))
        .into()),
        None => Err(StoreError::NotFound(cx.store.url(&key)).into()),
    }
}

fn fingerprints(run: &[u8]) -> impl Iterator<Item = Fingerprint> {
    run.as_chunks().0.iter().copied().map(Fingerprint)
}

pub(crate) async fn read_remembered(cx: &Context, runs: &[Run]) -> Result<HashSet<Fingerprint>> {
    let mut remembered = HashSet::new();
    for run in runs {
        remembered.extend(fingerprints(&read_run(cx, run).await?));
    }
    Ok(remembered)
}

/// Stores new fingerprints together with their day's last runs of like size, which keeps a day to a few files.
pub(super) async fn add(files: &Files, new: BTreeMap<Day, Vec<Fingerprint>>, runs: &mut Vec<Run>) -> Result<()> {
    let most = files.cx.sizes.run_ids;
    for (day, mut ids) in new.into_iter().filter(|(_, ids)| !ids.is_empty()) {
        let (mut count, mut earlier) = (ids.len() as u64, Vec::new());
        while let Some(last) = runs.iter().rposition(|run| run.day == day) {
            if runs[last].count > count * 2 || runs[last].count + count > most {
                break;
            }
            count += runs[last].count;
            earlier.push(read_run(&files.cx, &runs.remove(last)).await?);
        }
        let sort = move || {
            ids.sort_unstable();
            if !earlier.is_empty() {
                ids.reserve_exact(count as usize - ids.len());
                earlier.into_iter().for_each(|run| ids.extend(fingerprints(&run)));
                // The stable sort merges the sorted stretches that it finds.
                ids.sort();
            }
            ids.dedup();
            Bytes::from(ids.into_iter().map(|id| id.0).collect::<Vec<_>>().into_flattened())
        };
        let mut data = cpu::spawn(count as usize * 16, sort).await;
        while !data.is_empty() {
            let (part, file) = (data.split_to(data.len().min(most as usize * 32)), files.new_name("ids"));
            let count = part.len() as u64 / 16;
            files.put(&file, part).await?;
            runs.push(Run { file, day, count });
        }
    }
    Ok(())
}
