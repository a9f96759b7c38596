//! The manifest: the one file that tells a reader that a run's batches are all there.

use bytes::Bytes;
use serde_json::json;
use sluice_model::{clean_folder, messages::SlotSpec};
use sluice_store::{Condition, Error as StoreError};

use super::closing::Totals;
use crate::{
    context::Context,
    error::Result,
    state::{Delivery, HeldBatch, ManifestFile, StoredHold},
};

pub(super) fn make(slot: &SlotSpec, totals: &Totals, sequence: u64, is_complete: bool) -> Option<ManifestFile> {
    let (output, run) = (slot.spec.output.as_ref()?, slot.run_context.clone().unwrap_or_default());
    let folder = format!("{}/", clean_folder(&output.folder));
    let key = format!("{folder}{}", clean_folder(output.manifest.as_deref()?));
    let file = |batch: &HeldBatch| {
        let key = &batch.staged.upload.key;
        let name = key.strip_prefix(&folder).unwrap_or(key);
        json!({"name": name, "items": batch.items, "bytes": batch.bytes, "sha256": batch.sha256})
    };
    let manifest = json!({
        "workflow": run.workflow,
        "flowId": slot.flow_id,
        "runTime": run.time,
        "sequence": sequence,
        "complete": is_complete,
        "items": totals.batches.iter().map(|batch| batch.items).sum::<u64>(),
        "counts": totals.counts,
        "files": totals.batches.iter().map(file).collect::<Vec<_>>(),
    });
    Some(ManifestFile { key, text: format!("{manifest:#}\n") })
}

/// It replaces only what was there while this run still had the hold, so a zombie cannot undo a later run's manifest.
pub(super) async fn write(cx: &Context, delivery: &Delivery) -> Result<()> {
    let Some(ManifestFile { key, text }) = &delivery.manifest else { return Ok(()) };
    let data = Bytes::from(text.clone());
    loop {
        let condition = match cx.retry(|| cx.output.get(key)).await? {
            Some((stored, _)) if stored == data => return Ok(()),
            Some((_, version)) => Condition::Is(version),
            None => Condition::Absent,
        };
        if StoredHold::read(cx).await?.hold.holder.is_none_or(|holder| holder.run != delivery.run) {
            return Ok(());
        }
        match cx.retry(|| cx.output.put(key, data.clone(), condition.clone())).await {
            Err(StoreError::Changed(_) | StoreError::NotFound(_)) => {}
            written => return Ok(written.map(drop)?),
        }
    }
}
