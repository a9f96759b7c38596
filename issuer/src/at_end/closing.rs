//! Adds up the slots of a run, checks the totals, and decides.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use sluice_model::{
    Counts, RunContext, Slot,
    checks::{Baseline, Figures, Findings},
    messages::CLOSING_IDENTITY,
};
use sluice_store::Jobs;

use super::{comparison::is_compared, for_slot, manifest, slots_of};
use crate::{
    changes,
    context::{Context, REQUESTS},
    error::Result,
    state::{Delivery, HeldBatch, Hold, Lease, Measured, RunKey, Stage, State, StoredHold},
};

pub(super) enum Closed {
    /// These slots have input left, or another run has discarded their work.
    Undrained(Vec<Option<Slot>>),
    /// With `changes`: these slots have yet to be compared, as those of a run that is complete or not.
    Uncompared {
        slots: Vec<Option<Slot>>,
        is_complete: bool,
    },
    FailedCheck(Counts, Findings),
    Decided,
    /// The hold has changed since it was read, so the slots may have too.
    Overtaken,
}

/// All that the run would publish.
#[derive(Default)]
pub(super) struct Totals {
    pub counts: Counts,
    pub measured: Measured,
    pub batches: Vec<HeldBatch>,
}

/// `stored` was read before any slot is claimed here, so the decision fails if a slot changes afterwards.
pub(super) async fn close(cx: &Arc<Context>, stored: StoredHold) -> Result<Closed> {
    let slots = slots_of(&cx.slot.slots);
    let states = stream::iter(slots.clone()).map(|slot| drained_state(for_slot(cx, slot))).buffered(REQUESTS);
    let states: Vec<_> = states.try_collect().await?;
    if states.iter().any(Option::is_none) {
        let undrained = slots.into_iter().zip(&states).filter(|(_, state)| state.is_none());
        return Ok(Closed::Undrained(undrained.map(|(slot, _)| slot).collect()));
    }
    let states: Vec<_> = states.into_iter().flatten().collect();
    let is_complete = changes::why_incomplete(&cx.slot, &states).is_none();
    if cx.slot.spec.changes.is_some() {
        let uncompared = slots.into_iter().zip(&states).filter(|(_, state)| !is_compared(state, is_complete));
        let slots: Vec<_> = uncompared.map(|(slot, _)| slot).collect();
        if !slots.is_empty() {
            return Ok(Closed::Uncompared { slots, is_complete });
        }
    }
    let (totals, run) = (add_up(states.iter().cloned()), cx.slot.run_context.clone().unwrap_or_default());
    let (counts, mut findings) = (totals.counts, check(cx, &run, &totals).await?);
    changes::judge(&cx.slot, &run, &states, &counts, &mut findings);
    let (stage, closed) = match findings.failure() {
        Some(_) => (Stage::FailedCheck, Closed::FailedCheck(counts, findings)),
        None => {
            let output = cx.slot.spec.output.as_ref();
            let delivery = Delivery {
                run: RunKey::of(&cx.slot),
                counts,
                findings,
                is_empty: totals.batches.iter().all(|batch| batch.items == 0),
                output_storage: output.and_then(|output| Some(output.storage.as_ref()?.url.clone())),
                manifest: manifest::make(&cx.slot, &totals, stored.hold.sequence + 1, is_complete),
            };
            (Stage::Decided(Box::new(delivery)), Closed::Decided)
        }
    };
    let decide = |hold: &mut Hold| {
        if let Stage::Decided(_) = stage {
            (hold.sequence, hold.last_time) = (hold.sequence + 1, hold.last_time.max(Some(run.time)));
        }
        hold.holder.iter_mut().for_each(|ours| ours.stage = stage.clone());
    };
    Ok(if stored.change(cx, decide).await?.is_some() { closed } else { Closed::Overtaken })
}

/// The claim fences any pod, of this run or another, that has frozen while it had the slot.
async fn drained_state(cx: Arc<Context>) -> Result<Option<State>> {
    let lease = Lease::claim(&cx).await?;
    let head = lease.head().await;
    lease.release().await?;
    let is_drained = head.state.held.as_ref().is_some_and(|held| held.drained && held.serves(&cx.slot));
    Ok((is_drained && head.phase.is_acknowledged()).then_some(head.state))
}

fn add_up(states: impl Iterator<Item = State>) -> Totals {
    let mut totals = Totals::default();
    for state in states {
        totals.counts += state.counts.since(state.counts_at_start());
        let Some(held) = state.held else { continue };
        totals.measured.add(held.measured.items, held.measured.coverage);
        totals.batches.extend(held.batches);
    }
    // The first slot keeps an empty batch ready, for `writeEmpty`.
    let all = totals.batches.len();
    if totals.batches.iter().any(|batch| batch.items > 0) {
        totals.batches.retain(|batch| batch.items > 0);
    }
    totals.counts.batches -= (all - totals.batches.len()) as u64;
    totals
}

async fn check(cx: &Context, run: &RunContext, totals: &Totals) -> Result<Findings> {
    let checks = cx.slot.checks.clone().unwrap_or_default();
    let jobs = Jobs::new(Arc::clone(&cx.store), &cx.slot.namespace);
    let baseline = match checks.max_drop {
        Some(_) => cx.retry(|| jobs.baseline(run, &cx.slot.name, CLOSING_IDENTITY)).await?,
        None => Baseline::default(),
    };
    let Measured { items, coverage } = totals.measured.clone();
    Ok(checks.evaluate(Figures { items, coverage, counts: totals.counts, ..Figures::default() }, baseline, run))
}
