//! The user's side of a publish in doubt: what a slot has stalled over, and the answer that it reads at its next start.

use std::sync::Arc;

use sluice_model::messages::SlotSpec;
use sluice_store::{Condition, Store};

use crate::{
    error::Result,
    state::{Decision, Head, Paths, decode, encode},
};

/// The stalled commit's name, and the keys that it asks about.
async fn question(store: &Arc<dyn Store>, slot: &SlotSpec) -> Result<Option<(String, Vec<String>)>> {
    let key = Paths::new(slot).head();
    let Some((data, _)) = store.get(&key).await? else { return Ok(None) };
    let head: Head = decode(&data, &store.url(&key))?;
    if let Some(task) = &head.state.task
        && let Some(question) = &task.question
    {
        return Ok(Some((question.clone(), vec![task.leftovers_name()])));
    }
    Ok(head.phase.publishing().filter(|publishing| publishing.in_doubt).map(|publishing| {
        let all = || head.unacknowledged_keys().map(str::to_owned).collect();
        (publishing.commit.clone(), if publishing.asked.is_empty() { all() } else { publishing.asked.clone() })
    }))
}

/// The keys of the batches that the slot has stalled over.
pub async fn batches_in_doubt(store: &Arc<dyn Store>, slot: &SlotSpec) -> Result<Vec<String>> {
    Ok(question(store, slot).await?.map(|(_, keys)| keys).unwrap_or_default())
}

/// Has the slot send its batches in doubt `again`, or go on without them. Gives false if it has none.
pub async fn settle_publish(store: &Arc<dyn Store>, slot: &SlotSpec, again: bool) -> Result<bool> {
    settle_batches(store, slot, &|_| again).await
}

/// As [`settle_publish`], with an answer for each batch's key.
pub async fn settle_batches(
    store: &Arc<dyn Store>,
    slot: &SlotSpec,
    again: &(dyn Fn(&str) -> bool + Sync),
) -> Result<bool> {
    let Some((commit, keys)) = question(store, slot).await? else { return Ok(false) };
    let batches = keys.iter().map(|key| (key.clone(), again(key))).collect();
    let decision = encode(&Decision { commit, again: None, batches });
    store.put(&Paths::new(slot).decision(), decision, Condition::Always).await?;
    Ok(true)
}
