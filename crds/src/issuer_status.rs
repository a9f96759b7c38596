//! The status of an Issuer and of each of its slots.

use std::{collections::BTreeMap, ops::AddAssign};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Issuer, Standing, Storage};

/// What the slots have committed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct IssuerStatus {
    /// `Pending`, `Running`, `Suspended`, `Stalled` or `Succeeded`.
    pub phase: IssuerPhase,
    /// The generation of the spec that this status describes.
    pub observed_generation: i64,
    /// `Ready`, `Reconciling` and `Stalled`, and `Succeeded` with `closeOnNoInputs`.
    pub conditions: Vec<Condition>,
    /// The operator's default storage, where the spec has none. The command line finds logs and items by it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub storage: Option<Storage>,
    /// The sum of the slots' counts.
    pub counts: Counts,
    /// The sum of the slots' backlogs.
    pub backlog: u64,
    /// Each input slot, which has a pod of its own.
    pub slots: Vec<SlotStatus>,
}

/// What a driver knows about an issuer that its slots do not report.
#[derive(Clone, Debug, PartialEq)]
pub enum IssuerActivity {
    /// Every slot that should have a runner has one.
    Steady,
    /// Runners are starting or stopping, as the message says.
    Changing(String),
    /// The spec cannot run, for this reason and with this message.
    Refused(&'static str, String),
}

impl IssuerStatus {
    /// The status of `issuer` when its slots report `slots`. Conditions that still hold keep their times.
    pub fn of(issuer: &Issuer, slots: Vec<SlotStatus>, activity: IssuerActivity, now: Timestamp) -> Self {
        let (mut counts, mut backlog) = (Counts::default(), 0_u64);
        for slot in &slots {
            counts += slot.counts;
            backlog = backlog.saturating_add(slot.backlog);
        }
        let first = |note: fn(&SlotStatus) -> &Option<String>| {
            slots.iter().find_map(|slot| note(slot).as_ref().map(|note| slot.describe(note)))
        };
        let drained = !slots.is_empty() && slots.iter().all(|slot| slot.drained);
        let ends = issuer.spec.close_on_no_inputs || drained;
        let (phase, standing, reason, message) = match (activity, first(|slot| &slot.stalled)) {
            (IssuerActivity::Refused(reason, message), _) => (IssuerPhase::Stalled, Standing::Stalled, reason, message),
            _ if drained => (IssuerPhase::Succeeded, Standing::Succeeded, "Drained", "the input is drained".into()),
            (IssuerActivity::Steady, _) if issuer.spec.suspend => {
                (IssuerPhase::Suspended, Standing::Ready, "Suspended", "set suspend: false to go on".into())
            }
            (_, Some(message)) => (IssuerPhase::Stalled, Standing::Stalled, "SlotStalled", message),
            (IssuerActivity::Changing(message), None) => {
                (IssuerPhase::Pending, Standing::Reconciling, "Pending", message)
            }
            (IssuerActivity::Steady, None) => {
                let standing = if ends { Standing::Reconciling } else { Standing::Ready };
                let running = || format!("{} running", if slots.len() == 1 { "1 slot is" } else { "all slots are" });
                (IssuerPhase::Running, standing, "Running", first(|slot| &slot.waiting).unwrap_or_else(running))
            }
        };
        let observed_generation = issuer.metadata.generation.unwrap_or_default();
        let before = issuer.status.as_ref().map_or(&[][..], |status| &status.conditions);
        let conditions = standing.conditions(reason, &message, ends, before, observed_generation, now);
        Self { phase, observed_generation, conditions, storage: None, counts, backlog, slots }
    }
}

impl SlotStatus {
    /// A note about this slot, as a message about its issuer.
    pub fn describe(&self, note: &str) -> String {
        if self.slot.is_empty() { note.to_owned() } else { format!("slot {}: {note}", self.slot) }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum IssuerPhase {
    #[default]
    Pending,
    Running,
    Suspended,
    Stalled,
    Succeeded,
}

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

/// They add up: read + created = issued + duplicates + filtered + merged + rejected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Counts {
    /// Records read from inputs, bad lines included.
    pub read: u64,
    /// Items beyond the first that an explode or a pipelet made of one.
    pub created: u64,
    /// Items that were put in a batch.
    pub issued: u64,
    /// Items whose id had been issued.
    pub duplicates: u64,
    /// Items that a filter or a pipelet dropped, and records that exploded to none.
    pub filtered: u64,
    /// Items that were merged into another.
    pub merged: u64,
    /// Lines and items that were set aside.
    pub rejected: u64,
    /// Inputs consumed.
    pub inputs: u64,
    /// Inputs that could not be read to their end, and were set aside whole.
    pub rejected_inputs: u64,
    /// Inputs that were deleted or overwritten between being listed and being read.
    pub vanished_inputs: u64,
    /// Batches written.
    pub batches: u64,
    /// Seeds sent to a frontier.
    pub seeds: u64,
}

impl Counts {
    fn combine(self, other: Self, join: fn(u64, u64) -> u64) -> Self {
        Self {
            read: join(self.read, other.read),
            created: join(self.created, other.created),
            issued: join(self.issued, other.issued),
            duplicates: join(self.duplicates, other.duplicates),
            filtered: join(self.filtered, other.filtered),
            merged: join(self.merged, other.merged),
            rejected: join(self.rejected, other.rejected),
            inputs: join(self.inputs, other.inputs),
            rejected_inputs: join(self.rejected_inputs, other.rejected_inputs),
            vanished_inputs: join(self.vanished_inputs, other.vanished_inputs),
            batches: join(self.batches, other.batches),
            seeds: join(self.seeds, other.seeds),
        }
    }

    /// What was counted after `earlier`.
    pub fn since(self, earlier: Self) -> Self {
        self.combine(earlier, u64::saturating_sub)
    }

    pub fn add_up(&self) -> bool {
        self.read + self.created == self.issued + self.duplicates + self.filtered + self.merged + self.rejected
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        *self = self.combine(other, u64::saturating_add);
    }
}
