//! A slot's stored state: one head, replaced only by compare-and-swap, and immutable files that it refers to.

mod files;
mod format;
mod job_selection;
mod jobs_cursor;
mod lease;
mod pending;
mod snapshots;

pub(crate) use files::SlotFiles;
pub(crate) use format::*;
pub(crate) use job_selection::JobSelection;
pub(crate) use jobs_cursor::{JobsCursor, PassedOver};
pub(crate) use lease::Lease;
pub(crate) use pending::{
    Decision, Destination, Phase, Publishing, Removal, Removing, SeedsFile, Staged, Standing, UploadsFile,
};
use sluice_model::{Slot, messages::SlotSpec};
pub(crate) use snapshots::{add_snapshots, read_remembered, read_snapshot};

/// The keys of one slot's state.
#[derive(Clone, Debug)]
pub(crate) struct Paths {
    issuer: String,
    slot: String,
}

impl Paths {
    pub fn new(spec: &SlotSpec) -> Self {
        Self::of(spec, spec.slot.as_ref())
    }

    pub fn of(spec: &SlotSpec, slot: Option<&Slot>) -> Self {
        let issuer = format!("{}/issuers/{}", sluice_store::records_folder(&spec.namespace), spec.state_name);
        Self { slot: format!("{issuer}/{}", slot_folder(spec, slot)), issuer }
    }

    pub fn layout(&self) -> String {
        format!("{}/layout.json", self.issuer)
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
    match slot {
        Some(slot) => format!("slot-{slot}"),
        None if spec.spec.input.redis().is_some() => "slot-0".into(),
        None => "all".into(),
    }
}
