//! What a driver (the operator or a local run) and a runner say to each other.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    Counts, Duration, Object, Outcome, RunContext, Slot, SpiderRedis, Storage, checks::Checks, issuer::Pipeline,
    task_input::JobInput,
};

/// The version of every message here. A runner refuses a newer one.
pub const MESSAGE_VERSION: u32 = 1;

/// The port on which an issuer's pod serves `/status` (a [`crate::SlotStatus`]), `/metrics` and `/healthz`.
pub const STATUS_PORT: u16 = 9464;

/// The [`JobSpec::identity`] of the part that closes an issuer task's run, however many slots the task has.
pub const CLOSING_IDENTITY: &str = "whole";

/// Where a slot's pod has the Secrets that its variables come from, as files that the kubelet keeps current.
pub const SECRETS_FOLDER: &str = "/.sluice/secrets";
/// The exit code of a slot that stopped because one of those has changed. It wants a new pod at once.
pub const SECRETS_CHANGED_EXIT: u8 = 75;

/// The most that Kubernetes keeps of a termination message.
pub const MAX_REPORT_BYTES: usize = 4096;
/// Tells a runner that less is kept, as in a pod with many containers.
pub const REPORT_BYTES_VARIABLE: &str = "SLUICE_REPORT_BYTES";

/// One attempt of one part of a task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JobSpec {
    pub version: u32,
    pub namespace: String,
    pub storage: Storage,
    /// Names the job's record. No other start of any job has it, and it is a DNS label, so it can name the pod.
    pub key: String,
    pub workflow: String,
    pub flow_id: String,
    pub task: String,
    pub part: u32,
    /// From 1.
    pub attempt: u32,
    pub tags: Vec<String>,
    /// The Workflow's own failed outcomes, and `check_failed` in a task that has checks.
    pub failed_outcomes: Vec<String>,
    /// The outcomes on which the scheduler will retry this attempt, so that its record can say that it was.
    pub retried_on: Vec<String>,
    pub work: Work,
    /// The outcomes that are no failures, but whose route asks for a retry. A job that ends so has not succeeded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retry_routes: Vec<String>,
    /// None from a driver that does not know of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_context: Option<RunContext>,
    /// What makes this the same job as one of its task in another run: its entry of `each`, or else its part.
    #[serde(default)]
    pub identity: String,
    /// A spider's or a command's. An issuer task's are in its [`SlotSpec`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checks: Option<Checks>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stall_timeout: Option<Duration>,
    /// Prune the older jobs of this job's Workflow or CronWorkflow. One part of each task is asked to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keep_jobs_for: Option<Duration>,
    /// `sluice accept` of a spider or a command: run no program, and succeed with the items of the job with this key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accepts: Option<String>,
    /// Where the program starts, relative to the runner's own folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub working_dir: Option<String>,
    /// Folders that are carried from run to run. A local run names none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub persist: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<JobInput>,
}

impl JobSpec {
    /// Whether the part has succeeded if this attempt ends so.
    pub fn is_success(&self, report: &Report) -> bool {
        let asks_for_retry = self.retry_routes.iter().any(|outcome| outcome == report.outcome.as_str());
        !report.interrupted && !asks_for_retry && !report.outcome.is_failure(&self.failed_outcomes)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Work {
    /// A program and its arguments.
    Command(Vec<String>),
    Spider(Box<SpiderJob>),
    Issuer(Box<SlotSpec>),
}

/// A crawl, with its templates rendered.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SpiderJob {
    pub name: String,
    pub canonical_name: Option<String>,
    pub args: BTreeMap<String, String>,
    /// With their types, because `-s` cannot carry a list.
    pub settings: Object,
    /// The task's `initArgs` or `retryArgs`, appended to `scrapy crawl`.
    pub extra_args: Vec<String>,
    pub replicas: u32,
    pub redis: Option<SpiderRedis>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start_url: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub args_from_input: bool,
}

/// How a job ended. In a pod it is the termination message, so it stays under 4096 bytes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub version: u32,
    pub outcome: Outcome,
    /// The runner was told to stop before the job ended. The driver knows whether that was a timeout, a
    /// cancellation or a disruption.
    #[serde(default)]
    pub interrupted: bool,
    #[serde(default, skip_serializing_if = "Object::is_empty")]
    pub outputs: Object,
    /// Why it failed, in a line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// Items that a spider or a command stored.
    #[serde(default)]
    pub items: u64,
    /// What an issuer task committed in this attempt of its part, and in the earlier ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub counts: Option<Counts>,
    /// The counts are of work that `publish: atEnd` still holds back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unpublished: bool,
    /// What someone should look at, although the job may have succeeded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// Why a job that succeeded may have missed items, as words that follow its task's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub incomplete: Option<String>,
    /// `sluice accept` overruled its `maxDrop` or `maxGone`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub drop_accepted: bool,
}

impl Report {
    pub fn new(outcome: Outcome, message: Option<String>) -> Self {
        Self {
            version: MESSAGE_VERSION,
            outcome,
            interrupted: false,
            outputs: Object::new(),
            message,
            items: 0,
            counts: None,
            unpublished: false,
            warnings: Vec::new(),
            incomplete: None,
            drop_accepted: false,
        }
    }
}

/// One input slot of an issuer: all that its runner needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SlotSpec {
    pub version: u32,
    pub namespace: String,
    pub storage: Storage,
    /// The Issuer's or the task's name.
    pub name: String,
    pub state_name: String,
    /// Tells this run from another with the same state name: the object's UID. A pod takes over from an older pod
    /// of its run at once, and waits for a live pod of another.
    pub run: String,
    /// Set for an issuer task, and only for one.
    pub flow_id: Option<String>,
    /// The prefix of the input files' names, or the number of a Redis replica.
    pub slot: Option<Slot>,
    /// Every input slot of the issuer, this one included.
    pub slots: Vec<Slot>,
    /// The issuer that `input.files.issuer` names, where this slot can see its state.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub writer: Option<crate::neighbours::Writer>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input_routing: Option<crate::neighbours::Routing>,
    /// Every batch is removed by an issuer that first waits for this slot to acknowledge it. So a batch that is neither
    /// acknowledged nor there has never appeared.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub output_read_by_issuer: bool,
    /// The Workflow's parameters that a task's `output.folder` was rendered with, such as the customer's name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub output_parameters: BTreeMap<String, String>,
    /// With `input.files.folder` filled in.
    pub spec: Pipeline,
    /// Set for an issuer task, by a driver that knows of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_context: Option<RunContext>,
    /// An issuer task's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checks: Option<Checks>,
    /// An issuer task's. Its driver enforces it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Duration>,
}

impl SlotSpec {
    /// The slot as status shows it.
    pub fn slot_name(&self) -> &str {
        self.slot.as_ref().map_or("", Slot::as_str)
    }

    /// What the keys of its input files start with.
    pub fn input_prefix(&self) -> String {
        let folder = self.spec.input.files().and_then(|files| files.folder.as_deref()).unwrap_or_default();
        format!(
            "{}/{}",
            crate::clean_folder(folder),
            self.slot.as_ref().map(|slot| format!("{slot}_")).unwrap_or_default()
        )
    }

    pub fn rejects_folder(&self) -> String {
        self.spec.rejects.folder.clone().unwrap_or_else(|| format!("rejected/{}", self.name))
    }
}
