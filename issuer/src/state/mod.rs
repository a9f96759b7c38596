//! A slot's stored state: one head, replaced only by compare-and-swap, and immutable files that it refers to.

mod begun;
mod changes;
mod files;
mod format;
mod held;
mod hold;
mod job_selection;
mod jobs_cursor;
mod layout;
mod lease;
mod pending;
mod snapshots;
mod task_start;
mod watch;

pub(crate) use changes::{Basis, Comparison, Partition, RecordsFile, RunChanges};
pub(crate) use files::SlotFiles;
pub(crate) use format::*;
pub(crate) use held::{Held, HeldBatch, Measured};
pub(crate) use hold::{Delivery, Hold, Holder, ManifestFile, RunKey, Stage, StoredHold, enter_slot};
pub(crate) use job_selection::JobSelection;
pub(crate) use jobs_cursor::{JobsCursor, PassedOver};
pub(crate) use layout::{Layout, read_layout};
pub(crate) use lease::Lease;
pub(crate) use pending::{
    Decision, Destination, Phase, Publishing, Removal, Removing, SeedsFile, Staged, Standing, UploadsFile,
};
use sluice_model::{Slot, messages::SlotSpec};
pub(crate) use snapshots::{add_snapshots, read_remembered, read_snapshot};
pub(crate) use task_start::TaskStart;
pub(crate) use watch::{Life, Watch};

/// The keys of one slot's state. A claim on a folder stores them.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Paths {
    issuer: String,
    slot: String,
}

impl Paths {
    pub fn new(spec: &SlotSpec) -> Self {
        Self::of(spec, spec.slot.as_ref())
    }

    pub fn of(spec: &SlotSpec, slot: Option<&Slot>) -> Self {
        Self::named(&spec.namespace, &spec.state_name, &slot_folder(spec, slot))
    }

    /// Of another issuer that reads no Redis list, or of one replica of any.
    pub fn of_state(namespace: &str, state_name: &str, slot: Option<&Slot>) -> Self {
        Self::named(namespace, state_name, &folder_of(slot))
    }

    fn named(namespace: &str, state_name: &str, slot_folder: &str) -> Self {
        let issuer = format!("{}/issuers/{state_name}", sluice_store::records_folder(namespace));
        Self { slot: format!("{issuer}/{slot_folder}"), issuer }
    }

    /// As seen from a store in which the slot's own has the key `base`.
    pub fn under(&self, base: &str) -> Self {
        Self { issuer: format!("{base}{}", self.issuer), slot: format!("{base}{}", self.slot) }
    }

    pub fn layout(&self) -> String {
        format!("{}/layout.json", self.issuer)
    }

    pub fn hold(&self) -> String {
        format!("{}/hold.json", self.issuer)
    }

    /// The same for each pass of a run.
    pub fn receipt(&self, run: &RunKey) -> String {
        let name = crate::fingerprint::Fingerprint::of(format!("{}/{}", run.id, run.task).as_bytes());
        format!("{}/receipts/{:032x}.json", self.issuer, name.number())
    }

    pub fn folder(&self) -> &str {
        &self.slot
    }

    pub fn head(&self) -> String {
        format!("{}/head.json", self.slot)
    }

    pub fn lock(&self) -> String {
        format!("{}/lock", self.slot)
    }

    pub fn decision(&self) -> String {
        format!("{}/decision.json", self.slot)
    }

    pub fn file(&self, name: &str) -> String {
        format!("{}/files/{name}", self.slot)
    }

    /// The prefix of the rejects that wait to be read again.
    pub fn replay(&self) -> String {
        format!("{}/replay/", self.slot)
    }
}

/// A lone Redis reader is replica 0, so that adding replicas leaves its state in place.
pub(crate) fn slot_folder(spec: &SlotSpec, slot: Option<&Slot>) -> String {
    folder_of(slot.or(spec.spec.input.redis().map(|_| Slot::from(0)).as_ref()))
}

fn folder_of(slot: Option<&Slot>) -> String {
    slot.map_or_else(|| "all".into(), |slot| format!("slot-{slot}"))
}
