//! An issuer's place among the finished jobs. This is part of the head, so it is a stored format.

use std::{collections::BTreeMap, mem, ops::RangeInclusive};

use serde::{Deserialize, Serialize};
use sluice_store::JobRecord;

use super::{JobSelection, State};

/// How many of the latest runs whose jobs were given up are remembered.
const MAX_GIVEN_UP: usize = 50;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct JobsCursor {
    /// The [`JobSelection`] by which jobs were passed over, as text. When it changes, every job is looked at again.
    pub filter: String,
    /// The numbers of the finished jobs that are consumed or passed over, as ranges from first to last.
    pub done: BTreeMap<u64, u64>,
    /// Jobs up to this number may have been consumed under an earlier filter.
    pub recheck_to: u64,
    /// How many batches of each running job are consumed.
    pub running: BTreeMap<String, u32>,
    /// Jobs up to this number were passed over without a look.
    pub skipped_to: u64,
    /// The flow ids of the runs that did not come back for their jobs in time.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub given_up: Vec<String>,
    /// The cursor as it was when each earlier filter was replaced.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<JobsCursor>,
}

/// Finished jobs that the issuer will not read.
#[derive(Clone, Debug)]
pub(crate) enum PassedOver {
    /// It is not selected, or was pruned before the issuer came.
    Job(u64),
    /// Something other than Sluice deleted its record or its items.
    Vanished(u64),
    /// It is of the run with this flow id, which has not come back for it.
    GivenUp(u64, String),
    /// All up to this number.
    UpTo(u64),
}

impl State {
    pub fn pass_over(&mut self, passed: PassedOver) {
        self.counts.vanished_inputs += u64::from(matches!(passed, PassedOver::Vanished(_)));
        self.jobs.pass_over(passed);
    }
}

impl JobsCursor {
    /// Starts again from the first job if `filter` is a new one.
    pub fn select(&mut self, filter: &str) {
        if self.filter == filter {
            return;
        }
        self.recheck_to = self.recheck_to.max(self.highest());
        let replaced = Self {
            filter: mem::replace(&mut self.filter, filter.to_owned()),
            done: mem::take(&mut self.done),
            skipped_to: mem::take(&mut self.skipped_to),
            given_up: mem::take(&mut self.given_up),
            ..Self::default()
        };
        self.earlier.extend((!replaced.done.is_empty()).then_some(replaced));
    }

    pub fn is_done(&self, number: u64) -> bool {
        self.done.range(..=number).next_back().is_some_and(|(_, last)| number <= *last)
    }

    /// A job that was selected by an earlier filter and done under it was consumed, so none needs to be listed.
    pub fn was_consumed_earlier(&self, number: u64, job: &JobRecord) -> bool {
        self.earlier.iter().any(|cursor| {
            cursor.is_done(number)
                && number > cursor.skipped_to
                && !cursor.given_up.contains(&job.flow_id)
                && JobSelection::parse(&cursor.filter).is_some_and(|selection| selection.selects(job))
        })
    }

    pub fn mark_done(&mut self, number: u64) {
        self.mark_all_done(number..=number);
    }

    fn pass_over(&mut self, passed: PassedOver) {
        match passed {
            PassedOver::Job(number) | PassedOver::Vanished(number) => self.mark_done(number),
            PassedOver::GivenUp(number, flow_id) => {
                self.mark_done(number);
                if !self.given_up.contains(&flow_id) {
                    self.given_up.push(flow_id);
                    self.given_up.drain(..self.given_up.len().saturating_sub(MAX_GIVEN_UP));
                }
            }
            PassedOver::UpTo(number) => {
                let below_all_done = self.done.keys().next().map_or(number, |first| number.min(first - 1));
                self.skipped_to = self.skipped_to.max(below_all_done);
                self.mark_all_done(1..=number);
            }
        }
    }

    fn mark_all_done(&mut self, numbers: RangeInclusive<u64>) {
        let (mut first, mut last) = numbers.into_inner();
        while let Some((&start, &end)) = self.done.range(..=last + 1).next_back().filter(|(_, end)| **end + 1 >= first)
        {
            self.done.remove(&start);
            (first, last) = (first.min(start), last.max(end));
        }
        self.done.insert(first, last);
    }

    /// Every job up to this number is done.
    pub fn done_to(&self) -> u64 {
        self.done.get(&1).copied().unwrap_or(0)
    }

    /// The highest number that is done, or 0.
    pub fn highest(&self) -> u64 {
        self.done.values().next_back().copied().unwrap_or(0)
    }

    /// The numbers above `after` that are not done, without end.
    pub fn not_done_after(&self, after: u64) -> impl Iterator<Item = u64> + Send {
        let next = |number: &u64| {
            let covering = self.done.range(..=number + 1).next_back();
            Some(covering.map_or(*number, |(_, last)| *last.max(number)) + 1)
        };
        std::iter::successors(next(&after), next)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_ranges_hold_exactly_the_numbers_that_were_marked_and_never_touch() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let (mut cursor, mut marked) = (JobsCursor::default(), BTreeSet::new());
            for _ in 0..12 {
                let first = random.u64(1..40);
                let numbers = first..=first + random.u64(..4);
                marked.extend(numbers.clone());
                cursor.mark_all_done(numbers);
            }
            let after = random.u64(..10);
            let left = cursor.not_done_after(after).take_while(|number| *number < 50);
            assert!(left.eq((after + 1..50).filter(|number| !marked.contains(number))));
            assert!((1..50).all(|number| cursor.is_done(number) == marked.contains(&number)));
            assert!(cursor.done.values().all(|last| !cursor.is_done(last + 1)));
        }
    }
}
