//! The one stage that works in input order: it drops duplicates, fills the batches, and gathers all that the next
//! commit will hold. It does no storage I/O.

use std::{mem, sync::Arc, time::Duration};

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use sluice_model::{Counts, clean_folder, issuer::Output};

use crate::{
    Error,
    block::{InputInfo, Ledger, Mark, Reject},
    changes::Intake,
    commit::{Gathered, Position},
    context::Context,
    dedupe::History,
    error::Result,
    file_names::{format_time, safe_name},
    fingerprint::Fingerprint,
    input::{self, Consumed},
    measure::Measure,
    output::{AbsentColumns, Batches, Lanes, Routed, Spool},
    read::{Fate, Input},
    rejects::{RejectRecord, stage_name},
    state::{Destination, Lane, Partial, State, Ticket},
    traceback::headline,
};

/// A commit is due at this many new seeds.
const COMMIT_SEEDS: usize = 100_000;
/// Seeds do not spill to disk, and a commit holds them this many times over while the next ones gather.
const SEED_COPIES: u64 = 4;

/// Up to this many sources are remembered whether or not they have an open batch.
const MIN_ACTIVE: usize = 10_000;

const NO_ITEMS: &str =
    "it is neither JSON Lines nor a JSON array of objects; if it is CSV, name it .csv or set format: csv";

const WAY_OUT: &str = "the inputs stay, so correct the spec or the items";

pub(crate) struct Sequencer {
    cx: Arc<Context>,
    history: History,
    /// For a run that holds its work back.
    measure: Option<Measure>,
    /// With `changes`, it takes the items that are read, and the batches are filled only when they have been compared.
    intake: Option<Intake>,
    is_drained: bool,
    batches: Batches,
    rejects: Batches,
    /// None without an output.
    lanes: Option<Lanes>,
    named_by_job: bool,
    /// All but the batches and the ids of the next commit.
    work: Gathered,
    seed_bytes: u64,
    position: Position,
    /// Whether the last block ended where a commit may follow.
    pub can_commit: bool,
    /// When the oldest uncommitted block came.
    pub dirty_since: Option<Timestamp>,
    /// When each source last had input or a running job.
    active: HashMap<String, Timestamp>,
    max_active: usize,
    /// Of the current input: its lines that were not items, and those that were.
    bad_lines: u64,
    good_lines: u64,
    /// Of this run: the items that passed every stage, and the first that failed in one.
    accepted: u64,
    first_failure: Option<String>,
    /// None where an earlier attempt of this run had items too.
    absent_columns: Option<AbsentColumns>,
}

impl Sequencer {
    pub fn new(cx: &Arc<Context>, state: &State, history: History, measure: Option<Measure>) -> Self {
        let output = cx.slot.spec.output.as_ref();
        // The other half is for merges.
        let spool = Spool::new(cx.slot.spec.max_memory / 2, cx.scratch.clone());
        let mut batches = Batches::new(cx, &spool, Destination::Output, output.map_or(1, |output| output.file_size));
        batches.restore(state, output);
        let earlier = state.counts.since(state.counts_at_start());
        let sources = state.open.iter().flat_map(|batch| &batch.sources);
        Self {
            cx: Arc::clone(cx),
            history,
            intake: cx.slot.spec.changes.as_ref().and(measure.as_ref()).map(|_| Intake::new(cx, &spool)),
            measure,
            is_drained: false,
            batches,
            rejects: Batches::new(cx, &spool, Destination::Rejects, 10_000),
            lanes: output.map(Lanes::new),
            named_by_job: output.is_some_and(Output::is_named_by_job),
            work: Gathered::default(),
            seed_bytes: 0,
            position: Position { partial: state.partial.clone(), streaks: state.streaks.clone() },
            can_commit: true,
            dirty_since: None,
            active: sources.map(|source| (source.clone(), cx.now())).collect(),
            max_active: MIN_ACTIVE,
            bad_lines: 0,
            good_lines: 0,
            accepted: earlier.passed(),
            first_failure: None,
            absent_columns: (earlier.passed() == earlier.filtered).then(AbsentColumns::default),
        }
    }

    pub fn accept(&mut self, mut routed: Routed, input: &Input) -> Result<()> {
        let now = self.cx.now();
        self.history.set_time(now);
        self.dirty_since.get_or_insert(now);
        self.settle_ledger(mem::take(&mut routed.ledger), &routed.input, now)?;
        self.issue(&routed, now)?;
        if let Some(intake) = &mut self.intake {
            self.accepted += routed.records.items;
            intake.push(mem::take(&mut routed.records));
        }
        self.absent_columns.iter_mut().for_each(|absent| absent.merge(mem::take(&mut routed.absent_columns)));
        self.forget_excess();
        self.can_commit = routed.mark != Mark::Within;
        match routed.mark {
            Mark::Within => {}
            Mark::After(records) => self.position.partial = Some(Partial { input: input.ticket.clone(), records }),
            Mark::End => self.end_input(input, now),
        }
        Ok(())
    }

    /// Takes what `changes` has made of some of the run's items.
    pub fn accept_compared(&mut self, rows: &Routed, rejects: &[(InputInfo, Reject)], counts: Counts) -> Result<()> {
        let now = self.cx.now();
        self.work.counts += counts;
        for (input, reject) in rejects {
            let index = self.rejects.index(Lane::default());
            self.rejects.push(index, &RejectRecord::new(&self.cx.slot, input, reject).to_line(), "", now);
        }
        self.issue(rows, now)
    }

    fn settle_ledger(&mut self, ledger: Ledger, input: &InputInfo, now: Timestamp) -> Result<()> {
        let cx = Arc::clone(&self.cx);
        let spec = &cx.slot.spec;
        // Rejects that are replayed come in a row, however rare they were, and are no sign of an outage.
        for (stage, failure) in ledger.verdicts.into_iter().filter(|_| !input.is_replayed) {
            let stage = stage_name(Some(stage));
            let Some(reject) = failure.and_then(|index| ledger.rejects.get(index)) else {
                self.position.streaks.remove(&stage);
                continue;
            };
            let example = || format!("{} line {}: {}", input.key, reject.line, headline(&reject.reason));
            self.first_failure
                .get_or_insert_with(|| format!("{stage}: no item was accepted; the first to fail was {}", example()));
            let streak = self.position.streaks.entry(stage.clone()).or_default();
            *streak += 1;
            if *streak >= spec.rejects.stop_after {
                let cause = format!("{stage}: {streak} items in a row failed, the last at {}", example());
                return Err(Error::Stalled(format!("{cause}; {WAY_OUT}, or raise rejects.stopAfter")));
            }
        }
        let bad_lines = ledger.rejects.iter().filter(|reject| reject.stage.is_none()).count() as u64;
        if let Some(reject) = ledger.rejects.iter().find(|reject| reject.stage.is_none()) {
            self.note_unread(&input.key, reject.line, &reject.reason);
        }
        self.bad_lines += bad_lines;
        self.good_lines += ledger.counts.read.saturating_sub(bad_lines);
        self.accepted += ledger.counts.filtered;
        self.work.counts += ledger.counts;
        for reject in &ledger.rejects {
            let index = self.rejects.index(Lane::default());
            self.rejects.push(index, &RejectRecord::new(&self.cx.slot, input, reject).to_line(), "", now);
        }
        for seed in ledger.seeds {
            if spec.seeds[seed.output].dedupe == Some(false) || self.history.admit(&[Fingerprint::of_seed(&seed)])?[0] {
                self.work.counts.seeds += 1;
                self.seed_bytes += (seed.key.len() + seed.text.len()) as u64;
                self.work.seeds.push(seed);
            }
        }
        Ok(())
    }

    fn issue(&mut self, routed: &Routed, now: Timestamp) -> Result<()> {
        let Some(lanes) = &mut self.lanes else { return Ok(()) };
        for source in lanes.enter(routed, &self.batches) {
            match self.active.get_mut(source) {
                Some(last) => *last = now,
                None => _ = self.active.insert(source.clone(), now),
            }
        }
        let ids = routed.ids();
        let mut are_new = self.history.admit_after_lookup(&ids, &routed.issued_on)?;
        are_new.resize(routed.rows.len(), true);
        if let Some((measure, items)) = self.measure.as_mut().zip(routed.items.as_ref()) {
            measure.add(routed.rows.iter().map(|row| items.item(row.item as usize).0), &ids, &are_new)?;
        }
        let mut start = 0;
        for (row, is_new) in routed.rows.iter().zip(are_new) {
            let text = &routed.text[mem::replace(&mut start, row.end)..row.end];
            if is_new {
                lanes.push(&mut self.batches, row, text, now);
                self.work.counts.issued += 1;
            } else {
                self.work.counts.duplicates += 1;
            }
        }
        self.accepted += routed.rows.len() as u64;
        Ok(())
    }

    /// Keeps a `source` with endless values from filling the memory between two commits.
    fn forget_excess(&mut self) {
        if self.batches.is_crowded() {
            self.batches.cut_down();
        }
        if self.active.len() > self.max_active {
            let sources: HashSet<_> = self.batches.sources().collect();
            self.active.retain(|source, _| sources.contains(source));
            self.max_active = MIN_ACTIVE + 2 * self.active.len();
        }
    }

    fn end_input(&mut self, input: &Input, now: Timestamp) {
        let (bad_lines, good_lines) = (mem::take(&mut self.bad_lines), mem::take(&mut self.good_lines));
        let mut consumed =
            Consumed { ticket: input.ticket.clone(), job: input.info.job.clone(), set_aside: None, vanished: false };
        match input.fate.get().expect("an input's fate is set before its last block") {
            Fate::Vanished => {
                (consumed.vanished, self.work.counts.vanished_inputs) = (true, self.work.counts.vanished_inputs + 1)
            }
            Fate::Damaged(line, cause) => consumed.set_aside = self.set_aside(input, *line, cause, now),
            Fate::Read
                if bad_lines > 1 && good_lines + input.committed == 0 && matches!(input.ticket, Ticket::File(_)) =>
            {
                consumed.set_aside = self.set_aside(input, 1, NO_ITEMS, now);
            }
            Fate::Read => {}
        }
        let job_goes_on = matches!(input.ticket, Ticket::Job { number: None, .. });
        self.work.counts.inputs += u64::from(!job_goes_on && !consumed.vanished);
        self.work.consumed.push(consumed);
        self.position.partial = None;
        if self.cx.slot.spec.output.as_ref().is_some_and(|output| output.flush_on_each_input) {
            self.flush_all();
        } else if self.named_by_job && !job_goes_on {
            self.batches.flush(|lane, _, _| lane.job.as_ref().is_some_and(|job| job.key == input.info.key));
        }
    }

    /// Records why an input could not be read, and gives the key that a file is moved to.
    fn set_aside(&mut self, input: &Input, line: u64, cause: &str, now: Timestamp) -> Option<String> {
        self.note_unread(&input.info.key, line, cause);
        let slot = &self.cx.slot;
        let file = matches!(input.ticket, Ticket::File(_)).then(|| {
            let name = input.info.key.rsplit('/').next().unwrap_or_default();
            let name = if name.len() < 200 { name.to_owned() } else { safe_name(name) };
            let (folder, number) = (clean_folder(&slot.rejects_folder()), self.work.consumed.len());
            format!("{folder}/files/{}-{number}_{name}", format_time(now))
        });
        tracing::warn!(issuer = slot.name, input = input.info.key, "set aside at line {line}: {cause}");
        let reject = Reject::unread(line, cause.to_owned(), Default::default());
        let record = RejectRecord { file: file.clone(), ..RejectRecord::new(slot, &input.info, &reject) };
        let index = self.rejects.index(Lane::default());
        self.rejects.push(index, &record.to_line(), "", now);
        self.work.counts.rejected_inputs += 1;
        file
    }

    /// Where the spec says what its files are, a run that can read none of them has failed.
    fn note_unread(&mut self, key: &str, line: u64, cause: &str) {
        let spec = &self.cx.slot.spec;
        if spec.input.files().is_some_and(|files| files.format.is_some() || spec.publishes_at_end()) {
            self.first_failure
                .get_or_insert_with(|| format!("input: no item was accepted; {key} line {line}: {cause}"));
        }
    }

    /// The warning of a run that ends here, and has written a column that none of its items had.
    pub fn column_warning(&self) -> Option<String> {
        let columns = self.cx.slot.spec.output.as_ref()?.columns.as_ref()?;
        let is_added_later = |name: &&str| {
            self.intake.is_some() && matches!(name.split('.').next(), Some("change" | "previous" | "changedFields"))
        };
        let absent = self.absent_columns.as_ref()?.names(columns).filter(|name| !is_added_later(name));
        let names: Vec<_> = absent.map(|name| format!("{name:?}")).collect();
        let (names, slot) = ((!names.is_empty()).then(|| names.join(" or "))?, self.cx.slot.slot.as_ref());
        let of_slot = slot.map(|slot| format!(" of slot {slot}")).unwrap_or_default();
        Some(format!("output.columns: no item{of_slot} had {names}; check the spelling, and the spider"))
    }

    pub fn flush_all(&mut self) {
        self.batches.flush(|_, _, _| true);
    }

    /// The input is drained. `has_batches` tells whether the run's commits have closed any.
    pub fn end(&mut self, has_batches: bool) {
        self.flush_all();
        let slot = &self.cx.slot;
        let is_first = slot.slot.as_ref() == slot.slots.first();
        let writes_empty = slot.spec.output.as_ref().is_some_and(|output| output.write_empty);
        if let Some(lanes) = self.lanes.as_ref().filter(|_| writes_empty && is_first && self.intake.is_none())
            && !(has_batches || self.has_closed_batches())
        {
            self.batches.close_empty(lanes.of_empty(&input::default_source(&self.cx)));
        }
        // The last commit of a run that holds its work back says that it is the last.
        self.is_drained = true;
        self.dirty_since = self.dirty_since.or(self.measure.as_ref().map(|_| self.cx.now()));
    }

    pub fn flush_older_than(&mut self, age: Duration) {
        let now = self.cx.now();
        self.batches.flush(|_, opened, _| now.duration_since(opened).unsigned_abs() >= age);
    }

    /// Flushes the batches whose sources have all been still for `quiet`. The `running` ones are not.
    pub fn flush_stopped_sources(&mut self, running: Vec<String>, quiet: Duration) {
        let now = self.cx.now();
        self.active.retain(|_, last| now.duration_since(*last).unsigned_abs() < quiet);
        self.active.extend(running.into_iter().map(|source| (source, now)));
        self.batches.flush(|_, _, sources| !sources.iter().any(|source| self.active.contains_key(source)));
    }

    pub fn has_open_batches(&self) -> bool {
        self.batches.has_open()
    }

    pub fn has_closed_batches(&self) -> bool {
        self.batches.closed_len() > 0
    }

    /// Whether closed batches are worth a commit now, so that they are stored while the next ones are read. A commit
    /// also stores the open ones, to write them again later, so it waits until those are a small share.
    pub fn has_much_to_store(&self) -> bool {
        let Batches { new_bytes, closed_bytes, .. } = self.batches;
        // These are compressed only in a commit, and are not left to fill the memory.
        let is_uncompressed =
            self.cx.slot.spec.output.as_ref().is_some_and(|output| output.format.is_encoded_at_close());
        let is_mostly_closed = closed_bytes >= new_bytes - new_bytes / 8;
        self.has_closed_batches()
            && new_bytes >= self.cx.sizes.commit_bytes / 8
            && (is_uncompressed || is_mostly_closed)
    }

    /// Whether so many inputs have ended that they are best removed while the next ones are read.
    pub fn has_much_to_remove(&self) -> bool {
        self.work.consumed.len() >= self.cx.sizes.commit_inputs
    }

    /// Whether so much has gathered that reading must wait for a commit.
    pub fn is_full(&self) -> bool {
        let sizes = &self.cx.sizes;
        self.batches.new_bytes + self.rejects.new_bytes + self.seed_bytes * SEED_COPIES >= sizes.commit_bytes
            || self.work.consumed.len() >= sizes.most_inputs
            || self.batches.closed_len() >= sizes.commit_count
            || self.history.fresh_len() >= sizes.snapshot_ids
            || self.measure.as_ref().is_some_and(|measure| measure.fresh_len() >= sizes.snapshot_ids)
            || self.intake.as_ref().is_some_and(Intake::is_full)
            || self.work.seeds.len() >= COMMIT_SEEDS
    }

    /// The stall of a run that would end here, having rejected items and accepted none.
    pub fn accepted_nothing(&self) -> Option<Error> {
        let cause = self.first_failure.as_deref().filter(|_| self.accepted == 0)?;
        Some(Error::Stalled(format!("{cause}; {WAY_OUT}")))
    }

    /// Hands over all that has gathered since the last commit.
    pub fn cut(&mut self) -> Gathered {
        self.rejects.flush(|_, _, _| true);
        (self.dirty_since, self.seed_bytes) = (None, 0);
        if !self.batches.has_open() {
            self.active.clear();
        }
        let mut cuts = self.batches.cut();
        cuts.extend(self.rejects.cut());
        let taken = self.intake.as_mut().map(Intake::cut).unwrap_or_default();
        Gathered {
            cuts,
            ids: self.history.take_fresh(),
            position: Some(self.position.clone()),
            progress: self.measure.as_mut().map(|measure| measure.cut(taken, self.is_drained)),
            ..mem::take(&mut self.work)
        }
    }
}
