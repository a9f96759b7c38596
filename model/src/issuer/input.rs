//! What an Issuer reads.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    CsvInput, InputFormat, Reading,
    rules::{Checked, MAX_SLOTS, exactly_one, folder, in_range, require},
};
use crate::{Duration, Invalid, RedisInput, Slot, Time};

/// Exactly one of `files`, `jobs` and `redis`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct InputSpec {
    /// Files in a folder: JSON, CSV or Parquet; plain, gzip or zstd.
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

impl InputSpec {
    /// The name in `input.files.issuer`.
    pub fn upstream(&self) -> Option<&str> {
        self.files.as_ref()?.issuer.as_deref()
    }
}

/// An [`InputSpec`] that has exactly one kind.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Input {
    #[serde(flatten)]
    pub kind: InputKind,
    pub source: Option<String>,
    pub max_inputs_per_loop: Option<u32>,
    pub idle_backoff: IdleBackoff,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum InputKind {
    Files(FilesInput),
    Jobs(JobsInput),
    Redis(RedisInput),
}

impl TryFrom<InputSpec> for Input {
    type Error = Invalid;

    fn try_from(spec: InputSpec) -> Result<Self, Invalid> {
        let InputSpec { files, jobs, redis, source, max_inputs_per_loop, idle_backoff } = spec;
        let kinds = [
            ("files", files.map(InputKind::Files)),
            ("jobs", jobs.map(InputKind::Jobs)),
            ("redis", redis.map(InputKind::Redis)),
        ];
        Ok(Self { kind: exactly_one("input", kinds)?, source, max_inputs_per_loop, idle_backoff })
    }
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
    /// `json`, `csv` or `parquet`. With it, a run that could read nothing fails, and its files stay. Default: by content, else `csv` for `.csv` and `.tsv`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<InputFormat>,
    /// How the CSV files are written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub csv: Option<CsvInput>,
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
    /// Leave out attempts that did not succeed. With `includeRunning`, a job is then read only once it has ended.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skip_failed: bool,
    /// Set by `changes`: as `skip_failed`, except for spiders on a shared queue, whose retries do not start over.
    #[serde(skip)]
    pub skip_failed_but_replicas: bool,
}

/// What `jobs.target` selects by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobTarget<'a> {
    Spider(&'a str),
    Canonical(&'a str),
    Class(&'a str),
}

impl<'a> JobTarget<'a> {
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

impl Input {
    pub fn files(&self) -> Option<&FilesInput> {
        if let InputKind::Files(files) = &self.kind { Some(files) } else { None }
    }

    pub fn jobs(&self) -> Option<&JobsInput> {
        if let InputKind::Jobs(jobs) = &self.kind { Some(jobs) } else { None }
    }

    pub fn redis(&self) -> Option<&RedisInput> {
        if let InputKind::Redis(redis) = &self.kind { Some(redis) } else { None }
    }

    pub(super) fn validate(&self) -> Checked {
        self.files().into_iter().try_for_each(FilesInput::validate)?;
        if let Some(jobs) = self.jobs() {
            let message = format!("{:?} is no target; write spider:NAME, canonical:NAME or class:NAME", jobs.target);
            require(JobTarget::parse(&jobs.target).is_some(), "jobs.target", &message)?;
            let message = "a running job may yet be retried; drop this or includeRunning";
            require(!(jobs.skip_retried && jobs.include_running), "jobs.skipRetried", message)?;
        }
        if let Some(redis) = self.redis() {
            require(!redis.key.is_empty(), "redis.key", "is missing; name the list, such as books:items")?;
            in_range("redis.replicas", redis.replicas.unwrap_or(1), MAX_SLOTS)?;
            redis.connection().validate().map_err(|e| e.under("redis"))?;
        }
        require(self.source.as_deref() != Some(""), "source", "is empty; name it, or leave it out")?;
        in_range("maxInputsPerLoop", self.max_inputs_per_loop.unwrap_or(1), u32::MAX)?;
        check_backoff(self.idle_backoff.min, self.idle_backoff.factor)
    }
}

pub(crate) fn check_backoff(min: Duration, factor: f64) -> Checked {
    require(!min.0.is_zero(), "idleBackoff.min", "is 0s; wait a little, such as 100ms")?;
    require((1.0..=100.0).contains(&factor), "idleBackoff.factor", "choose a number from 1 to 100")
}

impl FilesInput {
    pub fn reading(&self) -> Reading {
        Reading { format: self.format, csv: self.csv.clone() }
    }

    fn validate(&self) -> Checked {
        self.reading().validate().map_err(|e| e.under("files"))?;
        exactly_one("files", [("folder", self.folder.as_ref()), ("issuer", self.issuer.as_ref())])?;
        self.folder.iter().try_for_each(|text| folder("files.folder", text))?;
        self.processed_folder.iter().try_for_each(|text| folder("files.processedFolder", text))?;
        in_range("files.slots", self.slots.unwrap_or(1), MAX_SLOTS)?;
        require(self.slots.is_none() || self.slot.is_none(), "files.slot", "slots is set too; keep one of them")?;
        let clear = !self.keep || self.processed_folder.is_none();
        require(clear, "files.keep", "processedFolder is set too; either leave inputs in place or move them")
    }
}
