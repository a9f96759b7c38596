//! The histories of several slots as one, from which other slots are given theirs.

use std::{collections::BTreeMap, io, sync::Arc};

use super::{
    load::download,
    segment::{Segment, Sorted, merge},
};
use crate::{
    context::Context,
    cpu,
    error::Result,
    fingerprint::Fingerprint,
    state::{SlotFiles, Snapshot, add_snapshots},
    window::Day,
};

/// On local disk, each with the last day on which it was issued.
pub(crate) struct AllIds(Segment);

impl AllIds {
    /// Each snapshot comes with its slot.
    pub async fn merge(cx: &Context, snapshots: Vec<(Arc<Context>, Snapshot)>, oldest: Day) -> Result<Self> {
        let size = snapshots.iter().map(|(_, snapshot)| snapshot.count as usize * 16).sum();
        let (sorted, scratch) = (download(cx, snapshots).await?, cx.scratch.clone());
        Ok(Self(cpu::spawn(size, move || merge(&scratch, sorted, oldest)).await?))
    }

    /// Adds them to a slot's snapshots: all of them, or those that `share` gives as a slot and a number of slots.
    pub async fn add_share(&self, files: &SlotFiles, share: Option<(u32, u32)>, to: &mut Vec<Snapshot>) -> Result<()> {
        let (mut sorted, most) = (self.0.sorted(), files.cx.sizes.snapshot_ids);
        loop {
            let days;
            (days, sorted) = cpu::spawn(self.0.len * 16, move || (take(&mut sorted, share, most), sorted)).await;
            match days? {
                days if days.is_empty() => return Ok(()),
                days => add_snapshots(files, days, to).await?,
            }
        }
    }
}

fn take(sorted: &mut Sorted, share: Option<(u32, u32)>, most: u64) -> io::Result<BTreeMap<Day, Vec<Fingerprint>>> {
    let (mut days, mut count) = (BTreeMap::<_, Vec<_>>::new(), 0);
    while count < most
        && let Some((id, day)) = sorted.next()?
    {
        if share.is_none_or(|(slot, slots)| id.slot(slots) == slot) {
            days.entry(day).or_default().push(id);
            count += 1;
        }
    }
    Ok(days)
}
