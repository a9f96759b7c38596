//! Reads a slot's head and its snapshots, beside the slot and without its lease.

use std::sync::Arc;

use bytes::Bytes;
use jiff::{Timestamp, civil::Date, tz::TimeZone};
use sluice_model::messages::SlotSpec;
use sluice_store::{Store, Version};

use super::readings;
use crate::{
    Error,
    error::Result,
    state::{Head, Paths, Snapshot, decode},
    window::{Day, Window},
};

/// How often a look starts again because the slot has replaced a snapshot under it.
pub(super) const TRIES: usize = 10;

/// The UTC days on which an id counts as a duplicate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remembered {
    pub since: Date,
    pub until: Date,
}

pub(super) async fn read_head(store: &Arc<dyn Store>, slot: &SlotSpec) -> Result<Option<(Head, Bytes, Version)>> {
    let key = Paths::new(slot).head();
    let Some((data, version)) = store.get(&key).await? else { return Ok(None) };
    Ok(Some((decode(&data, &store.url(&key))?, data, version)))
}

/// None if the slot has deleted it since its head was read.
pub(super) async fn read_ids(store: &Arc<dyn Store>, slot: &SlotSpec, snapshot: &Snapshot) -> Result<Option<Bytes>> {
    let key = Paths::new(slot).file(&snapshot.file);
    match store.get(&key).await? {
        Some((data, _)) if data.len() as u64 != snapshot.count * 16 => {
            Err(Error::Stalled(format!("{} is damaged; restore it, or choose another stateName", store.url(&key))))
        }
        found => Ok(found.map(|(data, _)| data)),
    }
}

/// Whether the snapshot's ids are still duplicates.
pub(super) fn is_in_force(snapshot: &Snapshot, days: u16) -> bool {
    snapshot.day >= Window::Days(days).oldest(Timestamp::now())
}

/// None also where no id outlasts a run.
pub async fn remembered(store: &Arc<dyn Store>, slot: &SlotSpec, id: &str) -> Result<Option<Remembered>> {
    let Window::Days(window) = Window::of(slot)? else { return Ok(None) };
    let wanted = readings(id);
    'look: for _ in 0..TRIES {
        let Some((head, ..)) = read_head(store, slot).await? else { return Ok(None) };
        let mut days = Vec::new();
        for snapshot in head.state.lasting().ids.iter().filter(|snapshot| is_in_force(snapshot, window)) {
            let Some(data) = read_ids(store, slot, snapshot).await? else { continue 'look };
            let sorted = data.as_chunks::<16>().0;
            days.extend(wanted.iter().any(|id| sorted.binary_search(&id.0).is_ok()).then_some(snapshot.day));
        }
        let until = |last: &Day| date(Day(last.0.saturating_add(window)));
        let span = days.iter().min().zip(days.iter().max());
        return Ok(span.map(|(first, last)| Remembered { since: date(*first), until: until(last) }));
    }
    Err(Error::Interrupted(format!("a file of ids of {:?} is missing; try again, or restore it", slot.state_name)))
}

fn date(day: Day) -> Date {
    Timestamp::from_second(i64::from(day.0) * 86_400).unwrap_or_default().to_zoned(TimeZone::UTC).date()
}
