//! Which ids have been issued. The sequencer asks [`History::admit`] of each block, and drops the items whose ids are not new.

mod all_ids;
mod id_file;
mod index;
mod load;
mod old_ids;
mod seen;
mod snapshots;

use std::{collections::BTreeMap, io, mem};

pub(crate) use all_ids::AllIds;
use jiff::Timestamp;
pub(crate) use load::load_history;
pub(crate) use old_ids::OldIds;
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

    pub fn old_ids(&self) -> OldIds {
        self.seen.old.clone()
    }

    /// For each id, whether it is new, in which case it is issued today. Asking of many at once saves time.
    pub fn admit(&mut self, ids: &[Fingerprint]) -> io::Result<Vec<bool>> {
        self.record(ids, self.today, Day(0))
    }

    /// The same, given what [`OldIds`] said of the ids a moment ago. The window may have moved since, and an id that it
    /// did not have may have been added.
    pub fn admit_after_lookup(&mut self, ids: &[Fingerprint], issued_on: &[Option<Day>]) -> io::Result<Vec<bool>> {
        let oldest = Some(self.seen.oldest);
        let is_old = |place: usize| issued_on.get(place).is_some_and(|day| *day >= oldest);
        let others: Vec<_> = (0..ids.len()).filter(|place| !is_old(*place)).map(|place| ids[place]).collect();
        let mut are_new = self.admit(&others)?.into_iter();
        Ok((0..ids.len()).map(|place| !is_old(place) && are_new.next() == Some(true)).collect())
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

#[cfg(test)]
mod tests {
    use futures::{StreamExt, stream};

    use super::*;
    use crate::output::{Routed, Row};

    #[tokio::test]
    async fn an_id_that_left_the_window_or_came_after_the_lookup_is_judged_as_it_is_now() {
        let day = |day: i64| Timestamp::from_second(day * 86_400).unwrap();
        let hundred = |first: u32| (first..first + 100).map(|n| Fingerprint::of(&n.to_le_bytes())).collect::<Vec<_>>();
        let [leaving, staying, late, new] = [0, 100, 200, 300].map(hundred);
        let mut history = History::new(Window::Days(1), Seen::new(std::env::temp_dir(), 10, usize::MAX), day(1));
        history.admit(&leaving).unwrap();
        history.set_time(day(2));
        history.admit(&staying).unwrap();

        let ids = [leaving, staying, late.clone(), new].concat();
        let row = |id: &Fingerprint| Row { fingerprint: Some(*id), slot: 0, source: 0, item: 0, end: 0 };
        let block = Routed { rows: ids.iter().map(row).collect(), ..Routed::default() };
        let block = history.old_ids().look_ahead(stream::iter([Ok(block)]).boxed()).next().await.unwrap().unwrap();
        assert_eq!(block.issued_on, [Some(Day(1)), Some(Day(2)), None, None].map(|day| [day; 100]).concat());

        history.admit(&late).unwrap();
        history.set_time(day(3));
        let are_new = history.admit_after_lookup(&ids, &block.issued_on).unwrap();
        assert_eq!(are_new, [true, false, false, true].map(|is_new| [is_new; 100]).concat());
    }
}
