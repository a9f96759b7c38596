//! What a running slot reports about itself.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Counts, Time};

/// One input slot, as its runner reports it. Unknown fields are ignored, so that versions can mix during an upgrade.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SlotStatus {
    /// The input slot. It is empty for an issuer with one pod and no slot.
    pub slot: String,
    /// What has been committed since the slot's state was made.
    pub counts: Counts,
    /// Inputs that were found and are not yet consumed.
    pub backlog: u64,
    /// Issued items that wait in partial batches.
    pub open_items: u64,
    /// When the slot last committed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_commit: Option<Time>,
    /// What the slot waits for, such as another run's lease or an unreachable store. It goes on by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting: Option<String>,
    /// Set while the slot is cut off from a store or from Redis. `waiting` has the cause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outage: Option<Outage>,
    /// Why the slot cannot go on until someone acts, and the way out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stalled: Option<String>,
    /// The slot has read all its input, flushed and ended.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub drained: bool,
    /// The numeric stats of the consumed jobs, summed by spider.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub job_stats: BTreeMap<String, BTreeMap<String, f64>>,
}

/// A service that does not answer a slot, or answers only with errors that may pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Outage {
    /// `storage`, `outputStorage` or `redis`.
    pub of: Service,
    /// When the call that is still being tried first failed.
    pub since: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Service {
    Storage,
    OutputStorage,
    Redis,
}

impl SlotStatus {
    /// A note about this slot, as a message about its issuer.
    pub fn describe(&self, note: &str) -> String {
        if self.slot.is_empty() { note.to_owned() } else { format!("slot {}: {note}", self.slot) }
    }
}
