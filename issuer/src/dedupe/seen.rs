//! The exact set of ids that count as issued. It grows with the history, so nobody has to size it.

use std::{collections::HashMap, hash::BuildHasherDefault, io, mem, path::PathBuf};

use super::segment::{Segment, Sorted, merge};
use crate::{
    fingerprint::{Fingerprint, Unhashed},
    window::Day,
};

pub(crate) struct Seen {
    recent: HashMap<Fingerprint, Day, BuildHasherDefault<Unhashed>>,
    /// Oldest and largest first.
    segments: Vec<Segment>,
    scratch: PathBuf,
    max_recent: usize,
    /// Past this many ids the oldest are forgotten.
    capacity: usize,
    /// The first day of the window.
    oldest: Day,
}

impl Seen {
    pub(super) fn new(scratch: PathBuf, max_recent: usize, capacity: usize) -> Self {
        Self { recent: HashMap::default(), segments: Vec::new(), scratch, max_recent, capacity, oldest: Day(0) }
    }

    pub(super) fn load(&mut self, runs: Vec<Sorted>) -> io::Result<()> {
        self.segments.push(merge(&self.scratch, runs, self.oldest)?);
        Ok(())
    }

    /// Moves the window, and frees the memory and the disk of what has left it.
    pub fn slide(&mut self, oldest: Day) -> io::Result<()> {
        if oldest > self.oldest {
            self.oldest = oldest;
            self.recent.retain(|_, day| *day >= oldest);
            for segment in mem::take(&mut self.segments) {
                let is_whole = segment.oldest >= oldest;
                let segment =
                    if is_whole { segment } else { merge(&self.scratch, vec![segment.into_sorted()], oldest)? };
                self.segments.extend(Some(segment).filter(|segment| segment.len > 0));
            }
        }
        Ok(())
    }

    /// Whether the fingerprint was recorded on `since` or later, within the window.
    pub fn contains(&self, fingerprint: Fingerprint, since: Day) -> io::Result<bool> {
        if self.recent.get(&fingerprint).is_some_and(|day| *day >= since) {
            return Ok(true);
        }
        for segment in &self.segments {
            if segment.get(fingerprint)?.is_some_and(|day| day >= since) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn insert(&mut self, fingerprint: Fingerprint, day: Day) -> io::Result<()> {
        self.recent.insert(fingerprint, day);
        if self.recent.len() >= self.max_recent { self.spill() } else { Ok(()) }
    }

    fn spill(&mut self) -> io::Result<()> {
        let mut records: Vec<_> = self.recent.drain().collect();
        records.sort_unstable_by_key(|record| record.0);
        let newest = Segment::write(&self.scratch, records.into_iter().map(Ok))?;
        // Merging segments of like size keeps them few, and rewrites each id only a few times.
        let (mut len, mut alike) = (newest.len, vec![newest]);
        while let Some(earlier) =
            self.segments.pop_if(|earlier| earlier.len <= len * 3 / 2 && earlier.len + len <= self.capacity / 4)
        {
            len += earlier.len;
            alike.push(earlier);
        }
        if alike.len() > 1 {
            alike = vec![merge(&self.scratch, alike.into_iter().map(Segment::into_sorted).collect(), self.oldest)?];
        }
        self.segments.append(&mut alike);
        while self.segments.iter().map(|segment| segment.len).sum::<usize>() > self.capacity {
            self.segments.remove(0);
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

    #[test]
    fn it_answers_as_a_plain_map_does_while_the_window_slides() {
        for (seed, max_recent, ids, steps) in [(1, 7, 300, 3000), (2, 200, 3000, 20_000), (3, 20_000, 200_000, 90_000)]
        {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let (mut seen, mut model) = (Seen::new(std::env::temp_dir(), max_recent, usize::MAX), HashMap::new());
            for step in 0..steps {
                let today = (step * 8 / steps) as u16;
                let oldest = today.saturating_sub(4);
                seen.slide(Day(oldest)).unwrap();
                let number = rng.u32(..ids);
                let wanted = model.get(&number).is_some_and(|day| *day >= oldest);
                assert_eq!(seen.contains(id(number), Day(0)).unwrap(), wanted, "seed {seed}, step {step}");
                if !wanted {
                    seen.insert(id(number), Day(today)).unwrap();
                    model.insert(number, today);
                }
            }
        }
    }

    #[test]
    fn past_its_capacity_it_forgets_the_oldest_ids_only() {
        let mut seen = Seen::new(std::env::temp_dir(), 50, 1000);
        (0..5000).for_each(|number| seen.insert(id(number), Day(1)).unwrap());
        assert!((4300..5000).all(|number| seen.contains(id(number), Day(0)).unwrap()));
        assert!((0..3900).all(|number| !seen.contains(id(number), Day(0)).unwrap()));
    }
}
