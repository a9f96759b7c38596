//! What an Issuer reads.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Duration, RedisInput, Slot};

/// Exactly one of `files`, `jobs` and `redis`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Input {
    /// Batch files in a folder: JSON Lines or one JSON array; plain, gzip or zstd.
    pub files: Option<FilesInput>,
    /// The items of finished jobs. Each issuer consumes each job once, on its own account.
    pub jobs: Option<JobsInput>,
    /// A Redis list of JSON items.
    pub redis: Option<RedisInput>,
    /// The source of items that have none. Default: the issuer's name.
    pub source: Option<String>,
    /// The most inputs that are taken before looking for new ones. Sources take turns, and the first turn rotates. Default: 1000.
    pub max_inputs_per_loop: Option<u32>,
    /// How long to wait before looking again when there is no input.
    pub idle_backoff: IdleBackoff,
}

/// A folder, read in name order with its subfolders. Names that start with `.` or `_`, or end in `.tmp`, are left alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct FilesInput {
    /// The folder, relative to `storage.url`.
    pub folder: Option<String>,
    /// In place of `folder`: the Issuer, or the issuer task of the same Workflow, whose output is read, with a pod for each of its slots.
    pub issuer: Option<String>,
    /// N: one pod for each of the name prefixes `0_` to `N-1_`.
    pub slots: Option<u32>,
    /// Read only names that start with this slot and `_`.
    pub slot: Option<Slot>,
    /// Move consumed inputs to this folder. By default they are deleted.
    pub processed_folder: Option<String>,
    /// Leave consumed inputs in place and remember them.
    pub keep: bool,
}

/// Job records in the same namespace and storage.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct JobsInput {
    /// Which jobs: `spider:NAME`, `canonical:NAME`, or `class:NAME` for any base class.
    pub target: String,
    /// Stamp the spider's canonical name on each item as `source`. Default: true.
    #[serde(default)]
    pub set_item_source: Option<bool>,
    /// Read only the jobs of this run. With no flow id it reads every job, and warns.
    #[serde(default)]
    pub scope_to_flow_id: bool,
    /// Ignore jobs that ended before this time, such as `2026-01-31T00:00:00Z`.
    #[serde(default)]
    pub since: Option<Time>,
    /// Read a job's batches as they are stored, as a frontier loop needs.
    #[serde(default)]
    pub include_running: bool,
    /// Leave out attempts that were retried. By default every stored item is read.
    #[serde(default)]
    pub skip_retried: bool,
}

/// What `jobs.target` selects by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target<'a> {
    Spider(&'a str),
    Canonical(&'a str),
    Class(&'a str),
}

impl<'a> Target<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        match text.split_once(':').map(|(kind, name)| (kind.trim(), name.trim()))? {
            (_, "") => None,
            ("spider", name) => Some(Self::Spider(name)),
            ("canonical", name) => Some(Self::Canonical(name)),
            ("class", name) => Some(Self::Class(name)),
            _ => None,
        }
    }
}

/// A wait that grows while there is no input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct IdleBackoff {
    /// The first wait. Default: 1s.
    pub min: Duration,
    /// The longest wait. Default: 30s.
    pub max: Duration,
    /// Each wait is this many times the last. Default: 2.
    pub factor: f64,
}

impl Default for IdleBackoff {
    fn default() -> Self {
        Self { min: Duration::from_secs(1), max: Duration::from_secs(30), factor: 2.0 }
    }
}
