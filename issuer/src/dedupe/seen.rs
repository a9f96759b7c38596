//! The exact set of ids that count as issued. It grows with the history, so nobody has to size it.

use std::{
    collections::{BTreeMap, HashMap},
    fs::File,
    hash::BuildHasherDefault,
    io,
    path::PathBuf,
    sync::{Arc, Weak},
};

use super::{
    OldIds,
    id_file::IdFile,
    index::{Index, MAX_FILES},
};
use crate::{
    fingerprint::{Fingerprint, Unhashed},
    window::Day,
};

/// A scratch file is freed when the last of its ids is forgotten, so none grows past this.
const MAX_DISK_BYTES: u64 = 1 << 30;

pub(crate) struct Seen {
    recent: HashMap<Fingerprint, Day, BuildHasherDefault<Unhashed>>,
    pub old: OldIds,
    scratch: PathBuf,
    /// The scratch file that each day's ids are added to, and its length.
    disks: BTreeMap<Day, (Weak<File>, u64)>,
    max_recent: usize,
    /// Past this many ids the oldest are forgotten.
    capacity: usize,
    /// The first day of the window.
    pub oldest: Day,
}

impl Seen {
    pub(super) fn new(scratch: PathBuf, max_recent: usize, capacity: usize) -> Self {
        let (recent, old, disks, oldest) = Default::default();
        Self { recent, old, scratch, disks, max_recent, capacity, oldest }
    }

    /// Gives a scratch file and an offset in it, for so many bytes of one day's fingerprints.
    pub(super) fn reserve(&mut self, day: Day, bytes: usize) -> io::Result<(Arc<File>, u64)> {
        let most = MAX_DISK_BYTES.min((self.capacity as u64).saturating_mul(4));
        let (disk, length) = self.disks.entry(day).or_default();
        let (file, start) = match disk.upgrade().filter(|_| *length < most) {
            Some(file) => (file, *length),
            None => (Arc::new(tempfile::tempfile_in(&self.scratch)?), 0),
        };
        (*disk, *length) = (Arc::downgrade(&file), start + IdFile::room(bytes));
        Ok((file, start))
    }

    pub(super) fn add(&mut self, mut index: Index) {
        index.forget_before(self.oldest);
        self.old.indexes_mut().push(index);
    }

    /// Moves the window. It rewrites nothing, and each call frees a little of what has left it.
    pub fn slide(&mut self, oldest: Day) {
        if oldest > self.oldest {
            self.oldest = oldest;
            self.recent.retain(|_, day| *day >= oldest);
            self.disks.retain(|day, _| *day >= oldest);
            let mut indexes = self.old.indexes_mut();
            indexes.iter_mut().for_each(|index| index.forget_before(oldest));
            indexes.retain(|index| index.len() > 0);
        }
        if !self.old.indexes().iter().all(Index::is_swept) {
            self.old.indexes_mut().iter_mut().for_each(Index::sweep);
        }
    }

    /// For each fingerprint, whether it was recorded on `since` or later, within the window.
    pub fn contains(&self, ids: &[Fingerprint], since: Day) -> io::Result<Vec<bool>> {
        let is_recent = |id| self.recent.get(id).is_some_and(|day| *day >= since);
        let mut seen: Vec<_> = ids.iter().map(is_recent).collect();
        if !self.old.indexes().is_empty() {
            let (places, others): (Vec<usize>, Vec<Fingerprint>) =
                (0..).zip(ids).filter(|(place, _)| !seen[*place]).unzip();
            for (place, day) in places.into_iter().zip(self.old.find(&others, since)?) {
                seen[place] = day.is_some();
            }
        }
        Ok(seen)
    }

    /// Records for `day` each fingerprint that has not been since `since`, and tells which those were.
    pub fn record(&mut self, ids: &[Fingerprint], day: Day, since: Day) -> io::Result<Vec<bool>> {
        let seen = self.contains(ids, since)?;
        let is_new =
            |(id, seen): (&Fingerprint, bool)| !seen && self.recent.insert(*id, day).is_none_or(|last| last < since);
        let new = ids.iter().zip(seen).map(is_new).collect();
        // A little early, so that a block of the same size does not make the table grow.
        if self.recent.len() + ids.len().min(self.max_recent / 8) >= self.max_recent {
            self.spill()?;
        }
        Ok(new)
    }

    fn spill(&mut self) -> io::Result<()> {
        let mut days = BTreeMap::<_, Vec<_>>::new();
        self.recent.drain().for_each(|(id, day)| days.entry(day).or_default().push(id.0));
        for (day, mut ids) in days {
            ids.sort_unstable_by_key(|id| Fingerprint(*id));
            let (disk, start) = self.reserve(day, ids.len() * 16)?;
            let mut files = vec![Arc::new(IdFile::write(disk, start, ids.as_flattened(), day)?)];
            // Joining indexes of like size keeps them few, and indexes each id only a few times.
            let mut len = ids.len();
            while let Some(earlier) = self.old.indexes_mut().pop_if(|earlier| {
                let fits =
                    earlier.len() + len <= self.capacity / 4 && earlier.files().count() + files.len() <= MAX_FILES;
                fits && earlier.len() <= len * 3 / 2
            }) {
                len += earlier.len();
                files.extend(earlier.files().cloned());
            }
            self.add(Index::new(files)?);
        }
        let mut indexes = self.old.indexes_mut();
        while indexes.iter().map(Index::len).sum::<usize>() > self.capacity {
            indexes.remove(0);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(number: u32) -> Fingerprint {
        Fingerprint::of(&number.to_le_bytes())
    }

    fn has(seen: &Seen, id: Fingerprint) -> bool {
        seen.contains(&[id], Day(0)).unwrap()[0]
    }

    #[test]
    fn it_answers_as_a_plain_map_does_while_the_window_slides() {
        for (seed, max_recent, ids, steps) in [(1, 7, 300, 3000), (2, 200, 3000, 20_000), (3, 20_000, 200_000, 90_000)]
        {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let (mut seen, mut model) = (Seen::new(std::env::temp_dir(), max_recent, usize::MAX), HashMap::new());
            for step in (0..steps).step_by(5) {
                let today = (step * 8 / steps) as u16;
                let oldest = today.saturating_sub(4);
                seen.slide(Day(oldest));
                let block: Vec<_> = (0..5).map(|_| id(rng.u32(..ids))).collect();
                let admit = |id: &Fingerprint| {
                    let is_new = model.get(id).is_none_or(|day| *day < oldest);
                    model.extend(is_new.then_some((*id, today)));
                    is_new
                };
                let wanted: Vec<_> = block.iter().map(admit).collect();
                assert_eq!(seen.record(&block, Day(today), Day(0)).unwrap(), wanted, "seed {seed}, step {step}");
            }
        }
    }

    #[test]
    fn past_its_capacity_it_forgets_the_oldest_ids_only() {
        let mut seen = Seen::new(std::env::temp_dir(), 50, 1000);
        (0..5000).for_each(|number| drop(seen.record(&[id(number)], Day(1), Day(0)).unwrap()));
        assert!((4300..5000).all(|number| has(&seen, id(number))));
        assert!((0..3900).all(|number| !has(&seen, id(number))));
    }

    #[test]
    fn ids_are_found_in_every_stretch_of_an_index_and_where_they_crowd() {
        let crowded = |number: u32| id(number).number() >> 16;
        let spread = (0..470_000).map(|number| id(number).number());
        let ids: Vec<_> =
            spread.chain((1..70_000).map(crowded)).chain([u128::MAX]).map(|id| Fingerprint(id.to_be_bytes())).collect();
        let mut seen = Seen::new(std::env::temp_dir(), 1000, usize::MAX);
        assert!(!seen.record(&ids, Day(1), Day(0)).unwrap().contains(&false));
        assert!(seen.recent.is_empty() && !seen.contains(&ids, Day(0)).unwrap().contains(&false));
        assert!(!has(&seen, Fingerprint(crowded(70_000).to_be_bytes())));
    }
}
