//! The work that a slot holds back until its run is decided, with `publish: atEnd`. This is a stored format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sluice_model::messages::SlotSpec;

use super::{Removal, RunChanges, RunKey, Snapshot, Staged, State};
use crate::fingerprint::Fingerprint;

/// The state around it has the run's ids and consumed inputs. To discard the run is to go back to `before`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Held {
    pub run: RunKey,
    /// A digest of the settings that decide which items the batches have. A run is not made under two.
    settings: String,
    pub before: State,
    /// In the order in which they closed.
    pub batches: Vec<HeldBatch>,
    pub removals: Vec<Removal>,
    pub measured: Measured,
    /// The run's distinct ids, where the state's own also has those of other runs.
    pub ids: Vec<Snapshot>,
    #[serde(default)]
    pub changes: RunChanges,
    /// The slot has read all its input.
    pub drained: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct HeldBatch {
    /// It has a copy, and no upload yet.
    pub staged: Staged,
    /// The same for the batches that must appear in order.
    pub lane: String,
    pub items: u64,
    pub bytes: u64,
    /// Empty where there is no manifest.
    pub sha256: String,
}

/// The run's distinct items that passed the steps, and in how many of them each field has a value.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Measured {
    pub items: u64,
    pub coverage: BTreeMap<String, u64>,
}

impl Measured {
    pub fn add(&mut self, items: u64, coverage: BTreeMap<String, u64>) {
        self.items += items;
        coverage.into_iter().for_each(|(name, count)| *self.coverage.entry(name).or_default() += count);
    }
}

impl Held {
    pub fn begin(slot: &SlotSpec, before: State) -> Self {
        let (batches, removals, measured, ids, changes) = Default::default();
        Self {
            run: RunKey::of(slot),
            settings: settings(slot),
            before,
            batches,
            removals,
            measured,
            ids,
            changes,
            drained: false,
        }
    }

    /// Whether this slot's run can go on with it.
    pub fn serves(&self, slot: &SlotSpec) -> bool {
        slot.spec.publishes_at_end() && self.run == RunKey::of(slot) && self.settings == settings(slot)
    }

    pub fn files(&self) -> impl Iterator<Item = &String> {
        let copies = self.batches.iter().flat_map(|batch| &batch.staged.copy);
        let items = self.changes.items.iter().map(|stored| &stored.file);
        copies.chain(items).chain(self.ids.iter().map(|snapshot| &snapshot.file)).chain(self.before.files())
    }
}

/// Limits and paces are left out, so that one which has failed a run can be raised with no work lost.
fn settings(slot: &SlotSpec) -> String {
    let mut spec = slot.spec.clone();
    (spec.max_memory, spec.rejects.stop_after) = (0, 0);
    (spec.input.idle_backoff, spec.input.max_inputs_per_loop) = Default::default();
    spec.output.iter_mut().for_each(|output| output.when_in_doubt = None);
    spec.changes.iter_mut().for_each(|changes| changes.max_gone = Default::default());
    let measured: Vec<_> = slot.checks.iter().flat_map(|checks| checks.coverage.keys()).collect();
    let text = serde_json::json!([spec, slot.slots, measured]).to_string();
    format!("{:032x}", Fingerprint::of(text.as_bytes()).number())
}

impl State {
    /// The state that holds whether or not a run that is undecided will be published.
    pub fn lasting(&self) -> &Self {
        self.held.as_ref().map_or(self, |held| &held.before)
    }

    /// Goes back to before the held run. Names are not used again, since its rejects have appeared.
    pub fn discard_held(&mut self) {
        if let Some(held) = self.held.take() {
            *self = Self { last_name_time: self.last_name_time, ..held.before };
        }
    }
}
