//! The status of a Workflow, which is also all that the scheduler remembers.

use std::{collections::BTreeMap, fmt};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, MicroTime, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sluice_model::{Counts, Object, Outcome, PastRun, RunTime, Storage, any_object};

use crate::v1alpha1::{Notifications, Parts, PoolClaim};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// What has happened in the run so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkflowStatus {
    /// `Pending`, `Running`, `Suspended`, `Stalled`, `Succeeded`, `Failed` or `Cancelled`.
    pub phase: WorkflowPhase,
    /// The generation of the spec that this status describes.
    pub observed_generation: i64,
    /// `Ready`, `Reconciling`, `Stalled` and `Succeeded`.
    pub conditions: Vec<Condition>,
    /// The state of the run in a line: what runs, or why it failed or is stalled.
    pub message: String,
    /// Tasks that are over, out of all, such as `3/5`.
    pub progress: String,
    /// The run's flow id: the spec's, or a generated one.
    pub flow_id: String,
    /// Tells this run from every other, even one with the same flow id. Job keys derive from it.
    pub run_id: String,
    /// `run.time`: the CronWorkflow's tick, or `--at`, or when the run first started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_time: Option<RunTime>,
    /// The last run of this Workflow or CronWorkflow that had succeeded when this one was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_success: Option<PastRun>,
    /// The operator's default storage, where the spec has none. The command line finds logs and items by it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub storage: Option<Storage>,
    /// When the run started, or was last retried. `timeout` counts from here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started: Option<MicroTime>,
    /// When the run ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished: Option<MicroTime>,
    /// `cancelled` or `timeout`, once the whole run has been told to stop.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped: Option<Outcome>,
    /// The last value of the annotation `sluice.dev/retry` that was acted on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_retry: Option<String>,
    /// Why that retry was refused, if it was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused_retry: Option<String>,
    /// The latest events for `notify`, and whether each was sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notifications: Option<Notifications>,
    /// The first task whose job cannot start, as for a wrong image, a missing Secret or a quota. `message` has the cause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cannot_start: Option<CannotStart>,
    /// A job could not start, so the run now takes its images, variables, resources, Secrets and `pod` from its CronWorkflow.
    #[serde(skip_serializing_if = "is_default")]
    pub follows_schedule: bool,
    /// The pools that it holds or waits for.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub pools: BTreeMap<String, PoolClaim>,
    /// Each task, in the order of the spec.
    pub tasks: Vec<TaskStatus>,
    /// The `onFailure` job of each task that failed, named `TASK.onFailure`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hooks: Vec<TaskStatus>,
}

/// A job that waits for more than time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CannotStart {
    /// Its task.
    pub task: String,
    /// Since when some job of the run has been unable to start.
    pub since: Time,
}

impl WorkflowStatus {
    /// Whether the run has not ended, and cannot go on as it is.
    pub fn is_held_up(&self) -> bool {
        self.phase == WorkflowPhase::Stalled || self.cannot_start.is_some()
    }

    pub fn task(&self, name: &str) -> Option<&TaskStatus> {
        self.tasks.iter().chain(&self.hooks).find(|task| task.name == name)
    }

    /// Every attempt that has started and not ended, the hooks' included.
    pub fn running(&self) -> impl Iterator<Item = (&TaskStatus, &Attempt)> {
        self.tasks.iter().chain(&self.hooks).flat_map(|task| task.running.iter().map(move |attempt| (task, attempt)))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum WorkflowPhase {
    #[default]
    Pending,
    Running,
    Suspended,
    Stalled,
    Succeeded,
    Failed,
    Cancelled,
}

impl WorkflowPhase {
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Cancelled)
    }
}

impl fmt::Display for WorkflowPhase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}"))
    }
}

/// One task. Each of its parts is queued, running, failed or succeeded.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct TaskStatus {
    /// The task's name.
    pub name: String,
    /// `Pending` (no route has activated it yet), `Waiting`, `Running`, `Succeeded`, `Failed`, `Cancelled`, `Skipped` (in `skip`, or no route leads to it) or `Blocked` (by an unhandled failure).
    pub phase: TaskPhase,
    /// The outcome of a task that has ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    /// Why the task, or some of its parts, do not run now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting: Option<String>,
    /// Why the task failed; before it ends, why its last failed or lost attempt did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The first few warnings of its successful attempts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// Why a part that succeeded may have missed items.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incomplete: Option<String>,
    /// Its pass, from 0. It rises when `--from-task` reruns the task.
    #[serde(skip_serializing_if = "is_default")]
    pub pass: u32,
    /// When the task was activated. `waitTime` counts from here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activated: Option<MicroTime>,
    /// When its first attempt started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started: Option<MicroTime>,
    /// When its last part ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished: Option<MicroTime>,
    /// How many parts it has, once its template has been rendered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parts: Option<u32>,
    /// How many attempts its parts have started, in all.
    #[serde(skip_serializing_if = "is_default")]
    pub attempts: u32,
    /// The highest attempt that any part has reached.
    #[serde(skip_serializing_if = "is_default")]
    pub highest_attempt: u32,
    /// The parts that wait for their next attempt.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub queued: Vec<Queued>,
    /// The attempts that have started and not ended.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub running: Vec<Attempt>,
    /// The sets of `requires` that its running attempts took, as they were then.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub held: Vec<BTreeMap<String, u32>>,
    /// What each of its running attempts holds of the pools: `uses`, as it was when they started.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub uses: BTreeMap<String, u32>,
    /// How many parts have succeeded.
    #[serde(skip_serializing_if = "is_default")]
    pub succeeded: u32,
    /// The parts that have failed for good, as ranges such as `0-4,7`.
    #[serde(skip_serializing_if = "Parts::is_empty")]
    pub failed: Parts,
    /// Those of them that ended on a failed check, which `sluice accept` can overrule.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed_checks: Vec<FailedChecks>,
    /// The attempts that were stopped from outside, and why. Their jobs cannot tell, and record `shutdown`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stopped: Vec<StoppedAttempts>,
    /// `sluice accept` has overruled a drop here, which waives those of the run's other tasks.
    #[serde(skip_serializing_if = "is_default")]
    pub drop_accepted: bool,
    /// How the lowest successful part ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lowest_success: Option<PartResult>,
    /// How the lowest part that failed for good ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lowest_failure: Option<PartResult>,
    /// Items that its attempts stored.
    #[serde(skip_serializing_if = "is_default")]
    pub items: u64,
    /// Those of them that are of attempts that did not succeed.
    #[serde(skip_serializing_if = "is_default")]
    pub failed_items: u64,
    /// What an issuer task's attempts committed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counts: Option<Counts>,
    /// The counts are of work that `publish: atEnd` holds back: none of it has been delivered.
    #[serde(skip_serializing_if = "is_default")]
    pub unpublished: bool,
    /// The share of `counts` of each part that has not yet succeeded, by its number.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub unfinished_counts: BTreeMap<String, Counts>,
    /// Its place in the order in which tasks ended, from 1.
    #[serde(skip_serializing_if = "is_default")]
    pub end_order: u32,
    /// Its templates see the tasks up to this `endOrder`, so that they always render the same.
    #[serde(skip_serializing_if = "is_default")]
    pub sees: u32,
}

impl TaskStatus {
    /// What an issuer task has published, or another's [`Self::good_items`].
    pub fn resulting_items(&self) -> u64 {
        self.counts.map_or(self.good_items(), |counts| if self.unpublished { 0 } else { counts.issued })
    }

    /// Its items, less those of attempts that failed.
    pub fn good_items(&self) -> u64 {
        self.items.saturating_sub(self.failed_items)
    }

    /// Why this attempt was stopped, if it was.
    pub fn stop_reason(&self, part: u32, attempt: u32) -> Option<&Outcome> {
        let stopped = self.stopped.iter().find(|stopped| stopped.attempt == attempt && stopped.parts.contains(part));
        stopped.map(|stopped| &stopped.outcome)
    }

    /// The part that decided the outcome of a task that has ended. Its outputs are the task's.
    pub fn deciding_part(&self) -> Option<&PartResult> {
        match self.phase {
            TaskPhase::Succeeded => self.lowest_success.as_ref(),
            TaskPhase::Failed => self.lowest_failure.as_ref(),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum TaskPhase {
    #[default]
    Pending,
    Waiting,
    Running,
    Succeeded,
    Failed,
    Cancelled,
    Skipped,
    Blocked,
}

impl TaskPhase {
    /// Whether the task has ended, or will not run.
    pub fn is_over(self) -> bool {
        !matches!(self, Self::Pending | Self::Waiting | Self::Running)
    }
}

impl fmt::Display for TaskPhase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}"))
    }
}

/// What a part has behind it. Its next or current attempt is number `1 + retries + lost + earlier`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct History {
    /// Retries spent.
    #[serde(skip_serializing_if = "is_default")]
    pub retries: u32,
    /// Attempts that were lost to an eviction, a lost node or a deleted pod. They spend no retry.
    #[serde(skip_serializing_if = "is_default")]
    pub lost: u32,
    /// Attempt numbers that were used before the last `sluice retry`.
    #[serde(skip_serializing_if = "is_default")]
    pub earlier: u32,
    /// The attempt whose failed check `sluice accept` has overruled.
    #[serde(skip_serializing_if = "is_default")]
    pub accepts: u32,
}

impl History {
    /// The attempt's number, from 1.
    pub fn attempt(self) -> u32 {
        self.retries.saturating_add(self.lost).saturating_add(self.earlier).saturating_add(1)
    }
}

/// Parts with the same history that wait for their next attempt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Queued {
    /// The parts, as ranges such as `0-4,7`.
    pub parts: Parts,
    #[serde(flatten)]
    pub history: History,
    /// The end of their retry backoff.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_before: Option<MicroTime>,
}

/// Parts that failed a check in the same attempt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct FailedChecks {
    /// The parts, as ranges such as `0-4,7`.
    pub parts: Parts,
    /// The attempt's number, from 1.
    pub attempt: u32,
}

/// Parts whose attempt of the same number was stopped for the same reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StoppedAttempts {
    /// The parts, as ranges such as `0-4,7`.
    pub parts: Parts,
    /// The attempt's number, from 1.
    pub attempt: u32,
    /// `timeout`, `cancelled` or `lost`.
    pub outcome: Outcome,
}

/// One running attempt of one part.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    /// The part's number, from 0.
    pub part: u32,
    #[serde(flatten)]
    pub history: History,
    /// When it started. `timeout` counts from here.
    pub started: MicroTime,
    /// Which of the task's `held` sets it has a share of, from 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holds: Option<u32>,
    /// It has no pod yet, because a quota or a policy refused one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub refused: bool,
    /// It is past its `timeout`, and is being stopped.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overdue: bool,
}

/// How a part's last attempt ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PartResult {
    /// The part's number, from 0.
    pub part: u32,
    /// The attempt's number, from 1.
    pub attempt: u32,
    /// Its outcome.
    pub outcome: Outcome,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// What it wrote to `SLUICE_OUTPUTS_FILE`.
    #[serde(default, skip_serializing_if = "Object::is_empty")]
    #[schemars(schema_with = "any_object")]
    pub outputs: Object,
}
