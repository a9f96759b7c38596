//! A CronWorkflow: Workflows on a schedule.

pub(super) mod recent_runs;
pub(super) mod schedule;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sluice_model::{Duration, PastRun, Storage};

use crate::v1alpha1::{Notifications, RecentRuns, WorkflowSpec};

/// Creates a Workflow at each tick of a schedule.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "sluice.dev", version = "v1alpha1", kind = "CronWorkflow", shortname = "scwf", category = "sluice")]
#[kube(namespaced, status = "CronWorkflowStatus", derive = "PartialEq")]
#[kube(doc = "Creates a Workflow at each tick of a schedule.")]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct CronWorkflowSpec {
    /// Five cron fields, such as `0 3 * * *`, or a name such as `@daily`.
    pub schedule: String,
    /// The schedule's time zone, such as `Europe/Zurich`. Default: UTC.
    #[serde(default)]
    pub time_zone: Option<String>,
    /// What a tick does while the last run goes on: `Allow`, `Forbid` or `Replace`. Default: `Forbid`.
    #[serde(default)]
    pub concurrency_policy: ConcurrencyPolicy,
    /// A tick that is more seconds late than this is skipped. Default: the latest missed tick always runs.
    #[serde(default)]
    pub starting_deadline_seconds: Option<u32>,
    /// Create no Workflows until this is false again.
    #[serde(default)]
    pub suspend: bool,
    /// How many succeeded Workflows to keep. Default: 3.
    #[serde(default)]
    pub successful_jobs_history_limit: Option<u32>,
    /// How many failed Workflows to keep. Default: 1.
    #[serde(default)]
    pub failed_jobs_history_limit: Option<u32>,
    /// An alert fires when no run has succeeded for this long. Default: until the second tick after the last success has had its usual time, and at least 1h.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expect_success_within: Option<Duration>,
    /// The spec of each Workflow.
    pub workflow_spec: WorkflowSpec,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ConcurrencyPolicy {
    Allow,
    #[default]
    Forbid,
    Replace,
}

/// The schedule's recent past.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct CronWorkflowStatus {
    /// The generation of the spec that this status describes.
    pub observed_generation: i64,
    /// `Ready`, `Reconciling` and `Stalled`.
    pub conditions: Vec<Condition>,
    /// The last tick that was given a Workflow.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_schedule_time: Option<Time>,
    /// The tick of the last Workflow that succeeded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_successful_time: Option<Time>,
    /// Of its runs that have succeeded, those submitted by hand too, the one with the latest `run.time`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_success: Option<PastRun>,
    /// The next tick, unless the schedule is suspended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_schedule_time: Option<Time>,
    /// A tick that has come and may still get a run, as when `Forbid` holds it back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_tick: Option<Time>,
    /// How many ticks got no run, in all. A suspended schedule misses none.
    pub missed_ticks: u64,
    /// The last of those ticks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_missed_time: Option<Time>,
    /// The operator's default storage, where the spec has none. The command line finds the runs' history by it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub storage: Option<Storage>,
    /// Figures of the last runs, for the metrics. They outlive the runs.
    pub recent: RecentRuns,
    /// The latest events for `notify`, and whether each was sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notifications: Option<Notifications>,
    /// The names of the Workflows that have not ended.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub active: Vec<String>,
}
