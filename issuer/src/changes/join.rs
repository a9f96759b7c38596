//! Compares the items of one range of fingerprints with what is remembered of it. It does no storage I/O.

use std::{ops::RangeInclusive, sync::Arc};

use sluice_model::{
    Counts,
    checks::{Checks, Figures},
    issuer::{Change, Changes},
};

use super::{
    catalogue::{ById, Rewrite, Table, Unpacked},
    fields::{Compared, Difference},
    run_files::Frame,
    scanned,
};
use crate::{
    Coverage, Error,
    block::{InputInfo, Ledger, Origin, Reject},
    error::Result,
    id_record::{Kind, Record},
    json::{self, Item},
    output::{Routed, Router, Stamps},
};

/// What all the ranges of a run share.
pub(crate) struct Join {
    pub changes: Changes,
    pub checks: Option<Checks>,
    pub compared: Compared,
    pub router: Router,
    /// The run's time, in Unix seconds.
    pub time: i64,
    pub is_complete: bool,
}

pub(crate) struct Range {
    pub keys: RangeInclusive<u64>,
    /// Whether it is only a share of its partition.
    pub splits: bool,
    pub frames: Vec<Arc<Frame>>,
}

/// What a range adds to the run.
#[derive(Default)]
pub(crate) struct Found {
    pub rows: Routed,
    pub rejects: Vec<(InputInfo, Reject)>,
    /// But for `issued`, which are the rows, and `duplicates`, some of which the run's files have left out.
    pub counts: Counts,
    /// Of its distinct items.
    pub figures: Figures,
    pub known: u64,
    pub unseen_fields: Vec<usize>,
}

impl Join {
    pub fn run(&self, range: &Range, remembered: &Unpacked) -> Result<(Found, Rewrite)> {
        let mut table = remembered.table(&range.keys, range.splits);
        let mut found = Found { known: table.records().count() as u64, ..Found::default() };
        found.unseen_fields.extend(0..self.changes.fields.len());
        let mut coverage = Coverage::new(self.checks.as_ref()).map_err(Error::Stalled)?;
        let (mut members, mut old_members) = (Vec::new(), Vec::new());
        let (mut taken, mut is_seen) = (ById::<()>::default(), vec![false; table.places()]);
        let mut see = |place: usize| is_seen.get_mut(place).into_iter().for_each(|is_seen| *is_seen = true);

        for frame in &range.frames {
            for record in frame.records()?.filter(|record| range.keys.contains(&record.key())) {
                let old = table.find(record.fingerprint);
                if let Some((place, old)) = old {
                    see(place);
                    if old.missed > 0 {
                        table.put(Record { missed: 0, ..old });
                    }
                }
                if record.kind != Kind::Item || taken.insert(record.fingerprint, ()).is_some() {
                    continue;
                }
                let item = scanned(record.item, &mut members);
                coverage.add(item);
                self.compared.strike_seen(&mut found.unseen_fields, item);
                let difference = old.and_then(|(_, old)| self.compared.difference(old.item, item, &mut old_members));
                let change = match (old, &difference) {
                    (None, _) => Change::New,
                    (_, Some(_)) => Change::Changed,
                    (_, None) => Change::Unchanged,
                };
                if self.issue(change, &record, item, difference, &mut found) && change != Change::Unchanged {
                    see(table.put(Record { since: self.time, ..record }));
                }
            }
        }
        if self.is_complete {
            let missing = is_seen.iter().enumerate().filter(|(_, is_seen)| !**is_seen);
            missing.for_each(|(place, _)| self.miss(place, &mut table, &mut found));
        }
        found.figures = coverage.figures();
        Ok((found, table.rewrite()?))
    }

    /// Counts a complete run against an id that it did not have.
    fn miss(&self, place: usize, table: &mut Table<'_>, found: &mut Found) {
        let Some(old) = table.at(place) else { return };
        let missed = old.missed.saturating_add(1);
        if u32::from(missed) < self.changes.gone_after_runs {
            table.put(Record { missed, ..old });
            return;
        }
        found.counts.created += 1;
        if self.issue(Change::Gone, &old, scanned(old.item, &mut Vec::new()), None, found) {
            table.forget(old.fingerprint);
        }
    }

    /// Counts the change, and writes its item if that is emitted. False if it is set aside instead.
    fn issue(
        &self,
        change: Change,
        record: &Record<'_>,
        item: Item<'_>,
        difference: Option<Difference>,
        found: &mut Found,
    ) -> bool {
        let counts = &mut found.counts;
        let (name, count): (&[u8], _) = match change {
            Change::New => (b"\"new\"", &mut counts.new),
            Change::Changed => (b"\"changed\"", &mut counts.changed),
            Change::Gone => (b"\"gone\"", &mut counts.gone),
            Change::Unchanged => (b"\"unchanged\"", &mut counts.unchanged),
        };
        if !self.changes.emits(change) {
            (*count, counts.filtered) = (*count + 1, counts.filtered + 1);
            return true;
        }
        let edits = [
            ("change", Some(name)),
            ("previous", difference.as_ref().map(|it| &*it.previous)),
            ("changedFields", difference.as_ref().map(|it| &*it.changed_fields)),
        ];
        let edits = &edits[..if difference.is_some() { 3 } else { 1 }];
        let stamps = Stamps {
            id: record.id,
            fingerprint: Some(record.fingerprint),
            source: record.source,
            input_source: record.input,
            has_source: false,
            source_added: false,
        };
        let Err((stage, reason)) = self.router.write(item, &stamps, edits, &mut found.rows) else {
            *count += 1;
            return true;
        };
        let (mut text, mut ledger) = (Vec::new(), Ledger::default());
        item.write_edited(edits, &mut text);
        ledger.fail(stage, &Origin::default(), &text, reason);
        let input = InputInfo {
            key: json::identity(record.input),
            source: json::identity(record.source),
            ..InputInfo::default()
        };
        found.rejects.extend(ledger.rejects.pop().map(|reject| (input, reject)));
        counts.rejected += 1;
        false
    }
}
