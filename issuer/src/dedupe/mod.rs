//! Which ids have been issued, and for how long that counts.

mod fingerprint;
mod load;
mod seen;
mod segment;

use std::{collections::BTreeMap, io, mem};

pub(crate) use fingerprint::{Day, Fingerprint};
use jiff::Timestamp;
pub(crate) use load::load_history;
use seen::Seen;
use sluice_crds::SlotSpec;

use crate::error::Result;

/// How long a slot remembers ids.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Memory {
    Days(u16),
    /// An issuer task with no window remembers for its run.
    Flow(String),
    /// Nothing is stored.
    Process,
}

impl Memory {
    pub fn of(slot: &SlotSpec) -> Result<Self> {
        Ok(match (slot.spec.dedupe.days(slot.spec.days_in_env()?)?, &slot.flow_id) {
            (Some(days), _) => Self::Days(days as u16),
            (None, Some(flow)) => Self::Flow(flow.clone()),
            (None, None) => Self::Process,
        })
    }

    /// The first day whose ids are still duplicates. An id's window runs to the end of its last day.
    pub fn oldest(&self, now: Timestamp) -> Day {
        match self {
            Self::Days(days) => Day(Day::of(now).0.saturating_sub(*days)),
            Self::Flow(_) | Self::Process => Day(0),
        }
    }
}

/// The ids seen so far, and those of them that the next commit must store.
pub(crate) struct History {
    memory: Memory,
    seen: Seen,
    today: Day,
    fresh: BTreeMap<Day, Vec<Fingerprint>>,
}

impl History {
    pub fn set_time(&mut self, now: Timestamp) -> io::Result<()> {
        self.today = Day::of(now);
        self.seen.slide(self.memory.oldest(now))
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
        if self.memory != Memory::Process {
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
