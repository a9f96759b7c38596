//! When an issuer's batches appear, and what it does when it cannot tell whether one has.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum WhenInDoubt {
    Stall,
    Resend,
    Skip,
}
