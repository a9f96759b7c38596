//! All or nothing: a run of an issuer task with `publish: atEnd` takes effect whole or not at all, once.
//!
//! | Step | What happens |
//! |---|---|
//! | `turn` | The run takes the task's hold. It waits for a live run, and first finishes one that was decided |
//! | `engine` | Each part drains its slot. Its commits keep the batches under `_sluice/`, and remove no input |
//! | `closing` | The closing part adds up the slots, checks the totals, and decides with one write of the hold |
//! | `delivery` | Each slot publishes its batches and removes its inputs. Then come the manifest and the run's receipt |
//!
//! With one slot, its part is also the closing part. With several, that is one more part, which has no slot.

mod closing;
mod comparison;
mod delivery;
mod manifest;
mod turn;

use std::sync::Arc;

use sluice_model::{Counts, Slot, checks::Findings, messages::SlotSpec};

pub(crate) use self::turn::clear_the_way;
use self::{closing::Closed, turn::Turn};
use crate::{
    Closing, Ending, Error,
    context::Context,
    engine,
    error::Result,
    state::{Delivery, RunKey, Stage},
};

/// Runs one part of the task.
pub(crate) async fn run(cx: &Arc<Context>) -> Result<Ending> {
    let ended = run_part(cx).await;
    if let Err(Error::Stalled(_)) = ended
        && let Err(error) = turn::give_way(cx, Stage::Stalled).await
    {
        tracing::debug!(issuer = cx.slot.name, "the next run will wait for a minute: {error}");
    }
    ended
}

/// Each step is boxed, since their futures together would overflow the stack of a build that is not optimised.
async fn run_part(cx: &Arc<Context>) -> Result<Ending> {
    let (stop, is_accepted) = (&cx.control.stop, cx.slot.run_context.as_ref().is_some_and(|run| run.accepted));
    // `sluice accept` is of the items that failed the check, and of no others.
    let own_slot = !(is_accepted || cx.slot.slots.len() > 1 && cx.slot.closes());
    let mut to_drain = if own_slot { vec![cx.slot.slot.clone()] } else { Vec::new() };
    loop {
        let Some(turn) = stop.run_until_cancelled(Box::pin(turn::take(cx))).await.transpose()? else {
            return Ok(Ending::default());
        };
        let hold = match turn {
            Turn::Published(delivery) => return published(cx, *delivery),
            Turn::Ours { hold, follows_failed_check } => {
                if follows_failed_check && cx.slot.closes() && !is_accepted {
                    to_drain = slots_of(&cx.slot.slots);
                }
                *hold
            }
        };
        if to_drain.is_empty() {
            let Some(closed) = stop.run_until_cancelled(Box::pin(closing::close(cx, hold))).await.transpose()? else {
                return Ok(Ending::default());
            };
            match closed {
                // Only a run's own jobs are sure to give the same items again.
                Closed::Undrained(_)
                    if is_accepted && !cx.slot.spec.input.jobs().is_some_and(|jobs| jobs.scope_to_flow_id) =>
                {
                    let cause = "a later run, or an edit, has discarded the items that failed the check";
                    return Err(Error::Stalled(format!(
                        "{cause}; retry this run, to have its input checked as it is now"
                    )));
                }
                Closed::Undrained(slots) => to_drain = slots,
                Closed::Uncompared { slots, is_complete } => {
                    for slot in slots {
                        let compared = Box::pin(comparison::compare(for_slot(cx, slot), is_complete));
                        if stop.run_until_cancelled(compared).await.transpose()?.is_none() {
                            return Ok(Ending::default());
                        }
                    }
                }
                Closed::FailedCheck(counts, findings) => return Ok(end(cx, counts, findings)),
                // The next turn finds how it stands, and publishes what is decided.
                Closed::Decided | Closed::Overtaken => {}
            }
        }
        for slot in std::mem::take(&mut to_drain) {
            let ending = Box::pin(engine::run(for_slot(cx, slot))).await?;
            if !(ending.drained && cx.slot.closes()) {
                return Ok(ending);
            }
        }
    }
}

fn published(cx: &Context, delivery: Delivery) -> Result<Ending> {
    cx.control.closing.send_modify(|closing| closing.is_decided = true);
    if delivery.run != RunKey::of(&cx.slot) {
        return Err(Error::Stalled("this run has published, which cannot be taken back; start a fresh run".into()));
    }
    Ok(match cx.slot.closes() {
        true => end(cx, delivery.counts, delivery.findings),
        false => Ending { drained: true, counts: Counts::default() },
    })
}

/// A closing part shows the totals of all the slots as its own.
fn end(cx: &Context, totals: Counts, findings: Findings) -> Ending {
    let mut counts = *cx.control.counts_at_start.get_or_init(Counts::default);
    counts += totals;
    cx.control.status.send_modify(|status| status.counts = counts);
    cx.control
        .closing
        .send_modify(|closing| *closing = Closing { findings, is_decided: closing.is_decided, is_superseded: false });
    Ending { drained: true, counts: totals }
}

/// Each slot that has a state.
fn slots_of(slots: &[Slot]) -> Vec<Option<Slot>> {
    if slots.is_empty() { vec![None] } else { slots.iter().cloned().map(Some).collect() }
}

/// A part's own slot has the part's context. Another slot's counts are not the part's to show.
fn for_slot(cx: &Arc<Context>, slot: Option<Slot>) -> Arc<Context> {
    if slot == cx.slot.slot {
        return Arc::clone(cx);
    }
    cx.with(SlotSpec { slot, ..cx.slot.clone() }, cx.control.quiet())
}
