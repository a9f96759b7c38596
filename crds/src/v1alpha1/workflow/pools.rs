//! Pools: limits that the Workflows of a namespace share.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A limit that tasks share through `uses`, with every Workflow of the namespace that names it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pool {
    /// How much of it the running parts may hold together. Among the Workflows that hold it or wait for it, the least counts.
    pub capacity: u32,
}

/// What one Workflow holds of a pool, and whether it waits for more.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PoolClaim {
    /// The capacity in this Workflow's spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capacity: Option<u32>,
    /// What its running parts hold.
    pub held: u64,
    /// Since when a part has waited for the pool, with no other part of this Workflow getting any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_since: Option<MicroTime>,
}
