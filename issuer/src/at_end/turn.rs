//! Gives a task's state to one run at a time. Safety rests on the hold's conditional writes: a run that is taken for
//! dead too soon only loses its work, and does it again.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep};

use super::{delivery, slots_of};
use crate::{
    context::Context,
    error::Result,
    state::{Delivery, Holder, Life, Paths, RunKey, Stage, StoredHold, Watch},
};

/// How long a run keeps the state while none of its parts runs, as when its closing part has yet to start.
const BETWEEN_PARTS: Duration = Duration::from_secs(60);

const POLL: Duration = Duration::from_secs(1);

pub(super) enum Turn {
    /// This run has the hold, and is undecided.
    Ours { hold: Box<StoredHold>, follows_failed_check: bool },
    /// This run has been published, in this pass or in another.
    Published(Box<Delivery>),
}

pub(super) async fn take(cx: &Arc<Context>) -> Result<Turn> {
    let mut waiter = Waiter::new();
    loop {
        let stored = StoredHold::read(cx).await?;
        let follows_failed_check = match stored.stage_of(&cx.slot) {
            Some(Stage::Open) if stored.hold.holder.as_ref().is_some_and(|ours| ours.slots == cx.slot.slots) => {
                return Ok(Turn::Ours { hold: Box::new(stored), follows_failed_check: false });
            }
            stage => matches!(stage, Some(Stage::FailedCheck)),
        };
        // After the hold was read, since a run has its receipt before it lets go of the hold.
        if let Some(receipt) = delivery::read_receipt(cx).await? {
            return Ok(Turn::Published(Box::new(receipt)));
        }
        refuse_superseded(cx, &stored)?;
        let Some(stored) = waiter.until_free(cx, stored).await? else { continue };
        let holder = Holder {
            run: RunKey::of(&cx.slot),
            workflow: cx.slot.run_context.as_ref().map(|run| run.workflow.clone()).unwrap_or_default(),
            object: cx.slot.run.clone(),
            slots: cx.slot.slots.clone(),
            since: cx.now(),
            stage: Stage::Open,
        };
        if let Some(hold) = stored.change(cx, |hold| hold.holder = Some(holder)).await? {
            return Ok(Turn::Ours { hold: Box::new(hold), follows_failed_check });
        }
    }
}

/// With `changes`, a run's items would undo those of a later run.
fn refuse_superseded(cx: &Context, stored: &StoredHold) -> Result<()> {
    let time = cx.slot.run_context.as_ref().filter(|_| cx.slot.spec.changes.is_some()).map(|run| run.time);
    let Some((time, last)) = time.zip(stored.hold.last_time).filter(|(time, last)| time < last) else { return Ok(()) };
    cx.control.closing.send_modify(|closing| closing.is_superseded = true);
    Err(crate::Error::Stalled(format!(
        "the run of {time} is superseded: that of {last} has published its changes, which this one would undo; start a \
         fresh run, or give the task another stateName to backfill"
    )))
}

/// For an issuer that publishes as it goes, on a state that a run with `atEnd` may have had.
pub(crate) async fn clear_the_way(cx: &Arc<Context>) -> Result<()> {
    let mut waiter = Waiter::new();
    loop {
        let stored = StoredHold::read(cx).await?;
        if stored.hold.holder.is_none() {
            return Ok(());
        }
        if let Some(stored) = waiter.until_free(cx, stored).await? {
            stored.change(cx, |hold| hold.holder = None).await?;
        }
    }
}

/// Tells other runs that they need not wait for this one.
pub(super) async fn give_way(cx: &Context, stage: Stage) -> Result<()> {
    let stored = StoredHold::read(cx).await?;
    if let Some(Stage::Open) = stored.stage_of(&cx.slot) {
        stored.change(cx, |hold| hold.holder.iter_mut().for_each(|ours| ours.stage = stage.clone())).await?;
    }
    Ok(())
}

struct Waiter {
    watch: Watch,
    /// When a part of the holder was last seen to run, by this process's own clock.
    last_seen: Instant,
}

impl Waiter {
    fn new() -> Self {
        Self { watch: Watch::default(), last_seen: Instant::now() }
    }

    /// Gives the hold back if it may be taken. Otherwise it waits a little, or finishes a decided run.
    async fn until_free(&mut self, cx: &Arc<Context>, stored: StoredHold) -> Result<Option<StoredHold>> {
        let Some(holder) = &stored.hold.holder else { return Ok(Some(stored)) };
        let ours = RunKey::of(&cx.slot);
        if holder.run.pass > ours.pass && holder.run == (RunKey { pass: holder.run.pass, ..ours.clone() }) {
            return Err(crate::Error::Stalled("a later pass of this run has the state".into()));
        }
        let is_own = holder.run == ours;
        if !is_own && self.is_at_work(cx, holder).await? {
            let (name, workflow) = (&cx.slot.state_name, &holder.workflow);
            cx.show_waiting(Some(format!("the run {workflow:?} has the state {name:?} until it publishes or fails")));
            sleep(POLL).await;
            return Ok(None);
        }
        cx.show_waiting(None);
        let Stage::Decided(_) = holder.stage else { return Ok(Some(stored)) };
        cx.control.closing.send_modify(|closing| closing.is_decided |= is_own);
        delivery::finish(cx, stored).await.map(|()| None)
    }

    async fn is_at_work(&mut self, cx: &Context, holder: &Holder) -> Result<bool> {
        let (mut latest, mut has_crashed) = (holder.since, false);
        for slot in slots_of(&holder.slots) {
            let paths = Paths::of(&cx.slot, slot.as_ref());
            let Some((head, _)) = cx.read_head(&paths).await? else { continue };
            if self.watch.life(cx, &cx.store, &paths, &head).await? != Life::Gone {
                self.last_seen = Instant::now();
                return Ok(true);
            }
            latest = latest.max(head.owner.heartbeat);
            has_crashed |= !head.owner.released && head.owner.run == holder.object;
        }
        let quiet = self.last_seen.elapsed().max(cx.now().duration_since(latest).try_into().unwrap_or_default());
        // An object has one run at a time.
        Ok(matches!(holder.stage, Stage::Open) && holder.object != cx.slot.run && !has_crashed && quiet < BETWEEN_PARTS)
    }
}
