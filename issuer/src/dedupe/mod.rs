//! Which ids have been issued. The sequencer asks [`History::admit`] of each item, and drops it if its id is not new.

mod all_ids;
mod load;
mod seen;
mod segment;

use std::{collections::BTreeMap, io, mem};

pub(crate) use all_ids::AllIds;
use jiff::Timestamp;
pub(crate) use load::{load_history, load_snapshots};
use seen::Seen;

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
    pub fn set_time(&mut self, now: Timestamp) -> io::Result<()> {
        self.today = Day::of(now);
        self.seen.slide(self.window.oldest(now))
    }

    /// Whether the id is new, in which case it is issued today.
    pub fn admit(&mut self, fingerprint: Fingerprint) -> io::Result<bool> {
        self.record(fingerprint, self.today, Day(0))
    }

    /// Records the id for `day`, unless it has been since `since`.
    fn record(&mut self, fingerprint: Fingerprint, day: Day, since: Day) -> io::Result<bool> {
        if self.seen.contains(fingerprint, since)? {
            return Ok(false);
        }
        self.seen.insert(fingerprint, day)?;
        if self.window != Window::Process {
            self.fresh.entry(day).or_default().push(fingerprint);
        }
        Ok(true)
    }

    pub fn fresh_len(&self) -> u64 {
        self.fresh.values().map(|ids| ids.len() as u64).sum()
    }

    pub fn take_fresh(&mut self) -> BTreeMap<Day, Vec<Fingerprint>> {
        mem::take(&mut self.fresh)
    }
}
