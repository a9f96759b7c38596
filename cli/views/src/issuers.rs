//! Where an issuer's slots stand, and what its counts say.

use std::fmt;

use serde::Serialize;
use sluice_model::{Counts, SlotStatus};

use crate::{Object, Phase};

/// `all` are the slots of `issuer`.
pub fn slot_phase(issuer: &Object, all: &[SlotStatus], slot: &SlotStatus) -> Phase {
    match issuer.phase() {
        _ if slot.stalled.is_some() => Phase::Stalled,
        _ if slot.drained => Phase::Succeeded,
        Phase::Suspended => Phase::Suspended,
        _ if issuer.left_at.is_some() => Phase::Stopped,
        _ if slot.waiting.is_some() => Phase::Waiting,
        Phase::Stalled if all.iter().any(|other| other.stalled.is_some()) => Phase::Running,
        phase => phase,
    }
}

/// One count, under its name for people.
#[derive(Debug, Serialize)]
pub struct Figure {
    pub label: &'static str,
    pub count: u64,
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let singular = match self.label {
            "duplicates" => "duplicate",
            "rejects" => "reject",
            "inputs set aside" => "input set aside",
            label => label,
        };
        f.pad(&sluice_terminal::plural(self.count, singular, self.label))
    }
}

/// What came in and all that became of it, so that the figures add up, and then what `changes` found. Rare ones that
/// are 0 are left out. Items that are `held_back` until their run publishes are not called issued.
pub fn figures(counts: &Counts, held_back: bool) -> Vec<Figure> {
    let has_changes = counts.new + counts.changed + counts.gone + counts.unchanged > 0;
    let all = [
        ("read", counts.read, true),
        ("created", counts.created, false),
        (if held_back { "held back" } else { "issued" }, counts.issued, true),
        ("duplicates", counts.duplicates, true),
        ("filtered", counts.filtered, false),
        ("merged", counts.merged, false),
        ("rejects", counts.rejected, true),
        ("inputs set aside", counts.rejected_inputs, false),
        ("new", counts.new, has_changes),
        ("changed", counts.changed, has_changes),
        ("gone", counts.gone, has_changes),
        ("unchanged", counts.unchanged, has_changes),
    ];
    let shown = all.into_iter().filter(|(_, count, is_usual)| *is_usual || *count > 0);
    shown.map(|(label, count, _)| Figure { label, count }).collect()
}
