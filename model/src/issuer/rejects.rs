//! Where an issuer sets aside what it cannot issue.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rules::{Checked, folder, in_range};

/// What could not be issued is kept, with its reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Rejects {
    /// The folder, relative to `storage.url`. Default: `rejected/NAME`.
    pub folder: Option<String>,
    /// When this many well-formed items in a row lack an id or fail in a step, the issuer stalls and the inputs stay. Default: 100.
    pub stop_after: u32,
}

impl Default for Rejects {
    fn default() -> Self {
        Self { folder: None, stop_after: 100 }
    }
}

impl Rejects {
    pub(super) fn validate(&self) -> Checked {
        self.folder.iter().try_for_each(|text| folder("folder", text))?;
        in_range("stopAfter", self.stop_after, u32::MAX)
    }
}
