//! What a slot has committed, for the status of one that does not run.

use sluice_model::{SlotStatus, Time, messages::SlotSpec};
use sluice_store::Store;

use crate::{
    error::Result,
    state::{Head, Paths, State, decode},
};

/// Puts the figures of `state` into `status`.
pub(crate) fn show(state: &State, status: &mut SlotStatus) {
    status.counts = state.counts;
    status.open_items = state.open.iter().map(|batch| batch.items).sum();
    status.last_commit = state.last_commit.map(Time);
    status.job_stats.clone_from(&state.job_stats);
}

/// It takes no lease and writes nothing.
pub async fn stored_status(store: &dyn Store, slot: &SlotSpec) -> Result<SlotStatus> {
    let (key, mut status) = (Paths::new(slot).head(), SlotStatus::default());
    slot.slot_name().clone_into(&mut status.slot);
    if let Some((data, _)) = store.get(&key).await? {
        show(&decode::<Head>(&data, &store.url(&key))?.state, &mut status);
    }
    Ok(status)
}
