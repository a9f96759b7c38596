//! Publishes a run that has been decided. Its closing part, a retry, a zombie or the next run may repeat any step.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use sluice_model::{Slot, messages::SlotSpec};
use sluice_store::Condition;

use super::{manifest, slots_of};
use crate::{
    Error,
    commit::Committer,
    context::Context,
    error::Result,
    state::{Delivery, Lease, Paths, RunKey, Stage, StoredHold, decode, encode},
    window::Window,
};

/// Each has several parts of uploads in memory.
const SLOTS_AT_ONCE: usize = 2;

/// Does nothing unless the holder is decided.
pub(super) async fn finish(cx: &Arc<Context>, stored: StoredHold) -> Result<()> {
    let Some(holder) = stored.hold.holder.clone() else { return Ok(()) };
    let Stage::Decided(delivery) = &holder.stage else { return Ok(()) };
    let output = cx.slot.spec.output.as_ref();
    if output.and_then(|output| Some(&output.storage.as_ref()?.url)) != delivery.output_storage.as_ref() {
        return Err(Error::Stalled(format!(
            "output.storage: the run {:?} has yet to publish to {}; put that back until it has",
            holder.workflow,
            delivery.output_storage.as_ref().unwrap_or(&cx.slot.storage.url)
        )));
    }
    let releases = stream::iter(slots_of(&holder.slots)).map(|slot| release(cx, slot, delivery));
    releases.buffer_unordered(SLOTS_AT_ONCE).try_collect::<()>().await?;
    manifest::write(cx, delivery).await?;
    let (key, receipt) = (Paths::new(&cx.slot).receipt(&delivery.run), encode(delivery));
    cx.retry(|| cx.store.put(&key, receipt.clone(), Condition::Always)).await?;
    stored.change(cx, |hold| hold.holder = None).await.map(drop)
}

async fn release(cx: &Arc<Context>, slot: Option<Slot>, delivery: &Delivery) -> Result<()> {
    let ours = cx.with(SlotSpec { slot, ..cx.slot.clone() }, cx.control.quiet());
    let lease = Arc::new(Lease::claim(&ours).await?);
    let release = async {
        // After the claim: a zombie must not take a later run's slot for this run's.
        let stored = StoredHold::read(cx).await?;
        if stored.hold.holder.is_none_or(|holder| holder.run != delivery.run) {
            return Ok(());
        }
        let theirs = match lease.head().await.state.task {
            Some(task) if delivery.run != RunKey::of(&cx.slot) => {
                ours.with(SlotSpec { output_read_by_issuer: false, ..task.restore(&ours.slot) }, ours.control.clone())
            }
            _ => Arc::clone(&ours),
        };
        // With no window, no id is dropped.
        Committer::recover(&theirs, &lease, &Window::Process).await?.release(delivery.is_empty).await
    };
    lease.hold(Box::pin(release)).await
}

/// What this run has published, in any of its passes.
pub(super) async fn read_receipt(cx: &Context) -> Result<Option<Delivery>> {
    let key = Paths::new(&cx.slot).receipt(&RunKey::of(&cx.slot));
    let stored = cx.retry(|| cx.store.get(&key)).await?;
    stored.map(|(data, _)| decode(&data, &cx.store.url(&key))).transpose()
}
