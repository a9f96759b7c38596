//! Snapshots: files of sorted fingerprints, compacted by UTC day.

use std::collections::{BTreeMap, HashSet};

use bytes::Bytes;
use sluice_store::Error as StoreError;

use super::{Paths, SlotFiles, Snapshot};
use crate::{context::Context, cpu, error::Result, fingerprint::Fingerprint, window::Day};

pub(crate) async fn read_snapshot(cx: &Context, snapshot: &Snapshot) -> Result<Bytes> {
    let key = Paths::new(&cx.slot).file(&snapshot.file);
    match cx.retry(|| cx.store.get(&key)).await? {
        Some((data, _)) if data.len() as u64 == snapshot.count * 16 => Ok(data),
        Some(_) => Err(StoreError::Refused(format!(
            "{} is damaged; restore it, or choose another stateName",
            cx.store.url(&key)
        ))
        .into()),
        None => Err(StoreError::NotFound(cx.store.url(&key)).into()),
    }
}

fn fingerprints(snapshot: &[u8]) -> impl Iterator<Item = Fingerprint> {
    snapshot.as_chunks().0.iter().copied().map(Fingerprint)
}

pub(crate) async fn read_remembered(cx: &Context, snapshots: &[Snapshot]) -> Result<HashSet<Fingerprint>> {
    let mut remembered = HashSet::new();
    for snapshot in snapshots {
        remembered.extend(fingerprints(&read_snapshot(cx, snapshot).await?));
    }
    Ok(remembered)
}

/// Stores new fingerprints together with their day's last snapshots of like size, which keeps a day to a few files.
pub(crate) async fn add_snapshots(
    files: &SlotFiles,
    new: BTreeMap<Day, Vec<Fingerprint>>,
    snapshots: &mut Vec<Snapshot>,
) -> Result<()> {
    let most = files.cx.sizes.snapshot_ids;
    for (day, mut ids) in new.into_iter().filter(|(_, ids)| !ids.is_empty()) {
        let (mut count, mut earlier) = (ids.len() as u64, Vec::new());
        while let Some(last) = snapshots.iter().rposition(|snapshot| snapshot.day == day) {
            if snapshots[last].count > count * 2 || snapshots[last].count + count > most {
                break;
            }
            count += snapshots[last].count;
            earlier.push(read_snapshot(&files.cx, &snapshots.remove(last)).await?);
        }
        let sort = move || {
            ids.sort_unstable();
            if !earlier.is_empty() {
                ids.reserve_exact(count as usize - ids.len());
                earlier.into_iter().for_each(|snapshot| ids.extend(fingerprints(&snapshot)));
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
            snapshots.push(Snapshot { file, day, count });
        }
    }
    Ok(())
}
