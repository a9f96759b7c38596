//! What a driver (the operator or a local run) and a runner say to each other.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Counts, Object, Outcome, Slot, SpiderRedis, Storage, issuer::Pipeline};

/// The version of every message here. A runner refuses a newer one.
pub const MESSAGE_VERSION: u32 = 1;

/// The port on which an issuer's pod serves `/status` (a [`crate::SlotStatus`]), `/metrics` and `/healthz`.
pub const STATUS_PORT: u16 = 9464;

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
    /// The Workflow's own failed outcomes.
    pub failed_outcomes: Vec<String>,
    /// The outcomes on which the scheduler will retry this attempt, so that its record can say that it was.
    pub retried_on: Vec<String>,
    pub work: Work,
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
    /// What an issuer task committed in this attempt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub counts: Option<Counts>,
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
    /// With `input.files.folder` filled in.
    pub spec: Pipeline,
}

impl SlotSpec {
    /// The slot as status shows it.
    pub fn slot_name(&self) -> &str {
        self.slot.as_ref().map_or("", Slot::as_str)
    }

    pub fn rejects_folder(&self) -> String {
        self.spec.rejects.folder.clone().unwrap_or_else(|| format!("rejected/{}", self.name))
    }
}
