//! Which ids have been issued. The sequencer asks [`History::admit`] of each block, and drops the items whose ids are not new.

mod all_ids;
mod id_file;
mod index;
mod load;
mod seen;
mod snapshots;

use std::{collections::BTreeMap, io, mem};

pub(crate) use all_ids::AllIds;
use jiff::Timestamp;
pub(crate) use load::load_history;
use seen::Seen;
pub(crate) use snapshots::load_snapshots;

use crate::{
    fingerprint::Fingerprint,
    window::{Day, Window},
};

/// The ids seen so far, and those of them that the next commit must store.
pub(crate) struct History {
    window: Window,
    seen: Seen,
    today: Day,
    fresh: BTreeMap<Day, Vec<Fingerprint>>,
}

impl History {
    fn new(window: Window, seen: Seen, now: Timestamp) -> Self {
        let mut history = Self { window, seen, today: Day(0), fresh: BTreeMap::new() };
        history.set_time(now);
        history
    }

    pub fn set_time(&mut self, now: Timestamp) {
        self.today = Day::of(now);
        self.seen.slide(self.window.oldest(now));
    }

    /// For each id, whether it is new, in which case it is issued today. Asking of many at once saves time.
    pub fn admit(&mut self, ids: &[Fingerprint]) -> io::Result<Vec<bool>> {
        self.record(ids, self.today, Day(0))
    }

    /// Records for `day` each id that has not been since `since`.
    fn record(&mut self, ids: &[Fingerprint], day: Day, since: Day) -> io::Result<Vec<bool>> {
        let are_new = self.seen.record(ids, day, since)?;
        if self.window != Window::Process && are_new.contains(&true) {
            let new = ids.iter().zip(&are_new).filter(|(_, is_new)| **is_new);
            self.fresh.entry(day).or_default().extend(new.map(|(id, _)| id));
        }
        Ok(are_new)
    }

    pub fn fresh_len(&self) -> u64 {
        self.fresh.values().map(|ids| ids.len() as u64).sum()
    }

    pub fn take_fresh(&mut self) -> BTreeMap<Day, Vec<Fingerprint>> {
        mem::take(&mut self.fresh)
    }
}
