//! The histories of several slots as one, from which other slots are given theirs.

use std::{collections::BTreeMap, io, sync::Arc};

use super::{Seen, id_file::IdFile, snapshots::download};
use crate::{
    context::Context,
    cpu,
    error::Result,
    fingerprint::Fingerprint,
    state::{SlotFiles, Snapshot, add_snapshots},
    window::Day,
};

/// On local disk.
pub(crate) struct AllIds(Arc<[Arc<IdFile>]>);

impl AllIds {
    /// Each snapshot comes with its slot.
    pub async fn merge(cx: &Context, mut snapshots: Vec<(Arc<Context>, Snapshot)>, oldest: Day) -> Result<Self> {
        snapshots.retain(|(_, snapshot)| snapshot.day >= oldest);
        Ok(Self(download(&mut Seen::new(cx.scratch.clone(), 0, usize::MAX), snapshots).await?.into()))
    }

    /// Adds them to a slot's snapshots: all of them, or those that `share` gives as a slot and a number of slots.
    pub async fn add_share(&self, files: &SlotFiles, share: Option<(u32, u32)>, to: &mut Vec<Snapshot>) -> Result<()> {
        let len = self.0.iter().map(|file| file.len).sum::<usize>();
        let ranges = (len as u128).div_ceil(files.cx.sizes.snapshot_ids.into()).max(1);
        for range in 0..ranges {
            let (all, width) = (Arc::clone(&self.0), u128::MAX / ranges);
            let numbers = range * width..=if range + 1 == ranges { u128::MAX } else { (range + 1) * width - 1 };
            add_snapshots(files, cpu::spawn(len * 16, move || take(&all, numbers, share)).await?, to).await?;
        }
        Ok(())
    }
}

/// The ids in a range, each under the last day on which it was issued.
fn take(
    files: &[Arc<IdFile>],
    numbers: std::ops::RangeInclusive<u128>,
    share: Option<(u32, u32)>,
) -> io::Result<BTreeMap<Day, Vec<Fingerprint>>> {
    let [first, last] = [numbers.start(), numbers.end()].map(|number| Fingerprint(number.to_be_bytes()));
    let is_wanted =
        |id: &Fingerprint| (first..=last).contains(id) && share.is_none_or(|(slot, slots)| id.slot(slots) == slot);
    let (mut found, mut ids) = (Vec::new(), Vec::new());
    for file in files {
        file.read(file.page_of(first)..file.page_of(last) + 1, &mut ids)?;
        found.extend(ids.iter().copied().map(Fingerprint).filter(is_wanted).map(|id| (id, file.day)));
    }
    found.sort_by(|one, other| other.cmp(one));
    found.dedup_by_key(|(id, _)| *id);
    let mut days = BTreeMap::<_, Vec<_>>::new();
    found.into_iter().for_each(|(id, day)| days.entry(day).or_default().push(id));
    Ok(days)
}
