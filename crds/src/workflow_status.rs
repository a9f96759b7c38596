//! The status of a Workflow, which is also all that the scheduler remembers.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What has happened in the run so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkflowStatus {
    /// The generation of the spec that this status describes.
    pub observed_generation: i64,
    /// `Ready`, `Reconciling`, `Stalled` and `Succeeded`.
    pub conditions: Vec<Condition>,
}
