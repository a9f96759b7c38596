//! The record of a line, an item or a file that was set aside. This is a stored format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sluice_model::{Slot, issuer::Step, messages::SlotSpec, neighbours::Owner};

use crate::block::{InputInfo, Reject, Stage};

pub(crate) const REJECTS_VERSION: u32 = 2;

/// The most of a reason that is kept. A traceback fits.
const MAX_REASON_BYTES: usize = 16 << 10;

/// One line of a file in the rejects folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RejectRecord {
    pub version: u32,
    /// Version 1 names no owner, run or slot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<Owner>,
    /// The run of a task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workflow: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flow_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slot: Option<Slot>,
    /// As [`SlotSpec::output_parameters`]. Only a run with the same ones reads the item again.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub parameters: BTreeMap<String, String>,
    /// The input's path or job key.
    pub input: String,
    /// The line in that input, from 1.
    pub line: u64,
    /// Where it failed: `read`, `seeds`, `explodeInputItems`, `steps[N]`, `itemId` or `output.types`.
    pub stage: String,
    pub reason: String,
    /// The line, or the item as it was before the steps or as `made_by` made it. It is empty for a whole file.
    pub text: String,
    /// The line's bytes in hexadecimal, where they are not UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hex: Option<String>,
    /// Where a whole file was put.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The source of the input's items that have none.
    pub source: String,
    /// Whether `text` is an element of a record, or was made by a step, which a replay must not explode again.
    pub exploded: bool,
    /// Whether the `source` in `text` is the issuer's doing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub source_added: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub made_by: Option<MadeBy>,
}

/// The step that made an item of several, or along with others. A replay goes on after it, since the others were issued.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MadeBy {
    /// Its index in `steps`.
    pub step: usize,
    /// `merge`, or a pipelet's class or command, by which it is found after other steps were added or removed.
    pub name: String,
}

fn maker_name(step: &Step) -> Option<String> {
    match step {
        Step::Merge(_) => Some("merge".into()),
        Step::Pipelet(pipelet) => pipelet.python.clone().or_else(|| Some(pipelet.command.as_ref()?.join(" "))),
        _ => None,
    }
}

impl MadeBy {
    /// The index of the step that follows it in `steps`, as they are now.
    pub(crate) fn next_step(&self, steps: &[Step]) -> usize {
        let named = (0..steps.len()).filter(|index| maker_name(&steps[*index]).as_ref() == Some(&self.name));
        let renamed = || steps.get(self.step).and_then(maker_name).map(|_| self.step);
        match named.min_by_key(|index| index.abs_diff(self.step)).or_else(renamed) {
            Some(index) => index + 1,
            None => steps.len().min(self.step + usize::from(self.name.is_empty())),
        }
    }
}

/// The field of the spec that a stage comes from.
pub(crate) fn stage_name(stage: Option<Stage>) -> String {
    match stage {
        None => "read".into(),
        Some(Stage::Seeds | Stage::ItemSeeds) => "seeds".into(),
        Some(Stage::Explode) => "explodeInputItems".into(),
        Some(Stage::Step(index)) => format!("steps[{index}]"),
        Some(Stage::Id) => "itemId".into(),
        Some(Stage::Output) => "output.types".into(),
    }
}

impl RejectRecord {
    pub(crate) fn new(slot: &SlotSpec, input: &InputInfo, reject: &Reject) -> Self {
        let spec = &slot.spec;
        let made_by = |step| MadeBy { step, name: spec.steps.get(step).and_then(maker_name).unwrap_or_default() };
        let hex = || reject.text.iter().map(|byte| format!("{byte:02x}")).collect();
        Self {
            version: REJECTS_VERSION,
            owner: Some(slot.owner()),
            workflow: slot.run_context.as_ref().map(|run| run.workflow.clone()),
            flow_id: slot.flow_id.clone(),
            slot: slot.slot.clone(),
            parameters: slot.output_parameters.clone(),
            source_added: reject.source_added,
            made_by: reject.first_step.checked_sub(1).map(made_by),
            input: input.key.clone(),
            line: reject.line,
            stage: stage_name(reject.stage),
            reason: reject.reason[..reject.reason.floor_char_boundary(MAX_REASON_BYTES)].to_owned(),
            text: String::from_utf8_lossy(&reject.text).into_owned(),
            hex: std::str::from_utf8(&reject.text).is_err().then(hex),
            file: None,
            source: input.source.clone(),
            exploded: input.exploded
                || reject.first_step > 0
                || (spec.explode_input_items.is_some() && reject.stage > Some(Stage::Explode)),
        }
    }

    pub(crate) fn to_line(&self) -> Vec<u8> {
        let mut line = serde_json::to_vec(self).expect("a reject is plain JSON");
        line.push(b'\n');
        line
    }
}
