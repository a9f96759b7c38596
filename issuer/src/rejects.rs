//! The record of a line, an item or a file that was set aside. This is a stored format.

use serde::{Deserialize, Serialize};
use sluice_model::issuer::Pipeline;

use crate::block::{InputInfo, Reject, Stage};

pub(crate) const REJECTS_VERSION: u32 = 1;

/// The most of a reason that is kept. A traceback fits.
const MAX_REASON_BYTES: usize = 16 << 10;

/// One line of a file in the rejects folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RejectRecord {
    pub version: u32,
    /// The input's path or job key.
    pub input: String,
    /// The line in that input, from 1.
    pub line: u64,
    /// Where it failed: `read`, `seeds`, `explodeInputItems`, `steps[N]`, `itemId` or `output.types`.
    pub stage: String,
    pub reason: String,
    /// The line, or the item as it was before the steps. It is empty for a whole file.
    pub text: String,
    /// The line's bytes in hexadecimal, where they are not UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hex: Option<String>,
    /// Where a whole file was put.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The source of the input's items that have none.
    pub source: String,
    /// Whether `text` is an element of a record, which a replay must not explode again.
    pub exploded: bool,
}

/// The field of the spec that a stage comes from.
pub(crate) fn stage_name(stage: Option<Stage>) -> String {
    match stage {
        None => "read".into(),
        Some(Stage::Seeds) => "seeds".into(),
        Some(Stage::Explode) => "explodeInputItems".into(),
        Some(Stage::Step(index)) => format!("steps[{index}]"),
        Some(Stage::Id) => "itemId".into(),
        Some(Stage::Output) => "output.types".into(),
    }
}

impl RejectRecord {
    pub(crate) fn new(spec: &Pipeline, input: &InputInfo, reject: &Reject) -> Self {
        let hex = || reject.text.iter().map(|byte| format!("{byte:02x}")).collect();
        Self {
            version: REJECTS_VERSION,
            input: input.key.clone(),
            line: reject.line,
            stage: stage_name(reject.stage),
            reason: reject.reason[..reject.reason.floor_char_boundary(MAX_REASON_BYTES)].to_owned(),
            text: String::from_utf8_lossy(&reject.text).into_owned(),
            hex: std::str::from_utf8(&reject.text).is_err().then(hex),
            file: None,
            source: input.source.clone(),
            exploded: input.exploded || (spec.explode_input_items.is_some() && reject.stage > Some(Stage::Explode)),
        }
    }

    pub(crate) fn to_line(&self) -> Vec<u8> {
        let mut line = serde_json::to_vec(self).expect("a reject is plain JSON");
        line.push(b'\n');
        line
    }
}
