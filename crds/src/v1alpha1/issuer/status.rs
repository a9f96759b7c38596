//! The status of an Issuer.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sluice_model::{Counts, SlotStatus, Storage};

use crate::v1alpha1::{Issuer, Notifications, Standing};

/// An outage that has lasted this long needs someone to look.
const OUTAGE_PATIENCE: SignedDuration = SignedDuration::from_mins(5);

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
    /// The sum of the counts of its slots, and of those that it has had.
    pub counts: Counts,
    /// The counts of the slots that an edit has removed. A slot that comes back goes on from its own.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub removed_slots: BTreeMap<String, Counts>,
    /// The sum of the slots' backlogs.
    pub backlog: u64,
    /// The latest events for `notify`, and whether each was sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notifications: Option<Notifications>,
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
        let removed_slots = issuer.status.as_ref().map(|before| before.removed_beside(&slots)).unwrap_or_default();
        removed_slots.values().for_each(|removed| counts += *removed);
        for slot in &slots {
            counts += slot.counts;
            backlog = backlog.saturating_add(slot.backlog);
        }
        let first = |note: fn(&SlotStatus) -> &Option<String>| {
            slots.iter().find_map(|slot| note(slot).as_ref().map(|note| slot.describe(note)))
        };
        let drained = !slots.is_empty() && slots.iter().all(|slot| slot.drained);
        let cut_off_since = slots.iter().filter_map(|slot| Some(slot.outage.as_ref()?.since.0)).min();
        let ends = issuer.spec.close_on_no_inputs || drained;
        let (phase, standing, reason, message) = match (activity, first(|slot| &slot.stalled)) {
            (IssuerActivity::Refused(reason, message), _) => (IssuerPhase::Stalled, Standing::Stalled, reason, message),
            _ if drained => (IssuerPhase::Succeeded, Standing::Succeeded, "Drained", "the input is drained".into()),
            (IssuerActivity::Steady, _) if issuer.spec.suspend => {
                (IssuerPhase::Suspended, Standing::Ready, "Suspended", "set suspend: false to go on".into())
            }
            (_, Some(message)) => (IssuerPhase::Stalled, Standing::Stalled, "SlotStalled", message),
            _ if let Some(since) = cut_off_since => {
                let slot = slots.iter().find(|slot| slot.outage.is_some());
                let cause = slot.and_then(|slot| Some(slot.describe(slot.waiting.as_ref()?))).unwrap_or_default();
                if now.duration_since(since) < OUTAGE_PATIENCE {
                    (IssuerPhase::Running, Standing::Reconciling, "CutOff", cause)
                } else {
                    (IssuerPhase::Stalled, Standing::Stalled, "CutOff", cause)
                }
            }
            (IssuerActivity::Steady, None) if let Some(cause) = first(|slot| &slot.waiting) => {
                (IssuerPhase::Running, Standing::Reconciling, "Waiting", cause)
            }
            (IssuerActivity::Changing(message), None) => {
                (IssuerPhase::Pending, Standing::Reconciling, "Pending", message)
            }
            (IssuerActivity::Steady, None) => {
                let standing = if ends { Standing::Reconciling } else { Standing::Ready };
                let running = format!("{} running", if slots.len() == 1 { "1 slot is" } else { "all slots are" });
                (IssuerPhase::Running, standing, "Running", running)
            }
        };
        let observed_generation = issuer.metadata.generation.unwrap_or_default();
        let before = issuer.status.as_ref().map_or(&[][..], |status| &status.conditions);
        let conditions = standing.conditions(reason, &message, ends, before, observed_generation, now);
        Self { phase, observed_generation, conditions, counts, removed_slots, backlog, slots, ..Self::default() }
    }

    /// Takes in what a removed slot committed as it stopped.
    pub fn note_last_counts(&mut self, report: &SlotStatus) {
        if let Some(known) = self.removed_slots.get_mut(&report.slot) {
            let more = report.counts.since(*known);
            *known += more;
            self.counts += more;
        }
    }

    /// The counts that this status knows and `slots` lack: a slot is gone, or is back and has not reported yet.
    fn removed_beside(&self, slots: &[SlotStatus]) -> BTreeMap<String, Counts> {
        let mut removed = self.removed_slots.clone();
        let counted = |slot: &&SlotStatus| slot.counts != Counts::default();
        removed.extend(self.slots.iter().filter(counted).map(|slot| (slot.slot.clone(), slot.counts)));
        slots.iter().filter(counted).for_each(|slot| _ = removed.remove(&slot.slot));
        removed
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
