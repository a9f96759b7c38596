//! What the head holds. This is a stored format: a change must keep every earlier version readable.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use bytes::Bytes;
use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sluice_model::{
    Counts, Slot,
    issuer::{Format, TableStyle},
};
use sluice_store::{Entry, Version};

use super::{Held, JobsCursor, Partition, Phase, Publishing, TaskStart};
use crate::{Error, error::Result, fingerprint::Fingerprint, window::Day};

/// It covers the head, the files that the head refers to, the layout and a decision.
pub(crate) const FORMAT_VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

pub(crate) fn encode(content: &impl Serialize) -> Bytes {
    serde_json::to_vec(&Versioned { version: FORMAT_VERSION, content }).expect("state is plain JSON").into()
}

pub(crate) fn decode<T: DeserializeOwned>(data: &[u8], url: &str) -> Result<T> {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }
    let damaged = |error| Error::Stalled(format!("{url} is damaged: {error}; restore it, or choose another stateName"));
    match serde_json::from_slice::<Header>(data).map_err(damaged)?.version {
        ..=FORMAT_VERSION => serde_json::from_slice(data).map_err(damaged),
        newer => Err(Error::Stalled(format!("{url} has format {newer}, from a newer Sluice; upgrade Sluice"))),
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Head {
    /// Rises with each claim, and starts the names of the files written under that claim.
    pub epoch: u64,
    /// Rises with each write, so that no two heads have the same bytes.
    pub serial: u64,
    pub owner: Owner,
    pub state: State,
    #[serde(rename = "pending")]
    pub phase: Phase,
}

impl Head {
    /// The keys of the batches and the files of rejects that may be sent again, so that no reader may remove them yet.
    pub fn unacknowledged_keys(&self) -> impl Iterator<Item = &str> {
        self.phase.publishing().into_iter().flat_map(Publishing::batches).map(|batch| batch.upload.key.as_str())
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Owner {
    pub run: String,
    /// Random, so that two who claim at once never write the same bytes.
    pub token: String,
    pub started: Timestamp,
    pub heartbeat: Timestamp,
    pub released: bool,
    /// It has had no input for a while, and sends heartbeats seldom.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub quiet: bool,
    /// None for an owner of the first release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub registration: Option<Registration>,
}

/// What the owner tells those who prune jobs, before it reads any.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Registration {
    /// The text of the selection of jobs that are kept until it has read them. None unless it reads jobs of any flow.
    pub keeps_jobs: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct State {
    pub counts: Counts,
    pub task: Option<TaskStart>,
    /// The runs before it, oldest first. Their `counts` are what each has committed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_runs: Vec<TaskStart>,
    pub job_stats: BTreeMap<String, BTreeMap<String, f64>>,
    /// Failures in a row, by stage. They outlive a restart, or each restart would set another `stopAfter` aside.
    pub streaks: BTreeMap<String, u32>,
    pub last_commit: Option<Timestamp>,
    /// The time in the latest batch name.
    pub last_name_time: Timestamp,
    /// How often each name has been used for each unfinished job's batches.
    pub job_names: BTreeMap<String, BTreeMap<String, u32>>,
    /// The id of the last run that named a batch after itself, and how often it has used each such name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_names: Option<(String, BTreeMap<String, u32>)>,
    /// The output settings under which the open batches were filled.
    pub shape: String,
    pub open: Vec<OpenBatch>,
    pub ids: Vec<Snapshot>,
    /// The flow id that the ids are remembered for, where there is no window of days.
    pub ids_flow: Option<String>,
    pub loaded_own_output: bool,
    /// Fingerprints of consumed inputs that stay in place: kept files, and the jobs that the first release read.
    pub inputs: Vec<Snapshot>,
    pub partial: Option<Partial>,
    /// Inputs that were partly committed when the slot turned to others, as it does for another run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub interrupted: Vec<Partial>,
    pub jobs: JobsCursor,
    /// With `changes`: the remembered items, in the order of their fingerprints.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub catalogue: Vec<Partition>,
    /// Set while a run with `publish: atEnd` has committed work, and is not published.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held: Option<Box<Held>>,
}

impl State {
    pub fn catalogue_files(&self) -> impl Iterator<Item = &String> {
        self.catalogue.iter().flat_map(Partition::files).map(|stored| &stored.file)
    }

    pub fn files(&self) -> impl Iterator<Item = &String> {
        let held: Vec<_> = self.held.iter().flat_map(|held| held.files()).collect();
        let packs = self.open.iter().flat_map(|batch| &batch.extents).map(|extent| &extent.file);
        packs
            .chain(self.ids.iter().chain(&self.inputs).map(|snapshot| &snapshot.file))
            .chain(self.other_runs.iter().flat_map(|run| &run.ids).map(|snapshot| &snapshot.file))
            .chain(self.catalogue_files())
            .chain(held)
    }
}

/// What the items of one batch have in common.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Lane {
    pub slot: Option<Slot>,
    pub source: Option<String>,
    pub job: Option<JobName>,
    pub format: Format,
    pub columns: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "TableStyle::is_default")]
    pub style: TableStyle,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct JobName {
    pub key: String,
    pub spider: String,
    pub args: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct OpenBatch {
    pub lane: Lane,
    pub items: u64,
    pub opened: Timestamp,
    pub sources: BTreeSet<String>,
    /// The batch's bytes so far, already in its format.
    pub extents: Vec<Extent>,
}

/// Some bytes of a pack.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Extent {
    pub file: String,
    pub start: u64,
    pub length: u64,
}

/// A file of sorted 16-byte fingerprints, all of one UTC day.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Snapshot {
    pub file: String,
    pub day: Day,
    pub count: u64,
}

/// An input of which the first records are committed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Partial {
    pub input: Ticket,
    pub records: u64,
}

/// Names one input, with exactly the content that it had when it was found.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Ticket {
    File(Arc<FileTicket>),
    /// Batches `from..to` of a job, which has a number once it has finished.
    Job {
        key: String,
        number: Option<u64>,
        from: u32,
        to: u32,
    },
    /// A Redis list that holds entries taken from the input list.
    Chunk(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct FileTicket {
    pub key: String,
    pub size: u64,
    pub version: Version,
}

impl Fingerprint {
    pub fn of_file(file: &FileTicket) -> Self {
        Self::tagged(0xfd, &file.key, &file.version.0)
    }

    /// Marks a file whose ids, found by these expressions, are in the history.
    pub fn of_loaded(file: &FileTicket, ids: &[String]) -> Self {
        Self::tagged(0xfb, &file.key, &format!("{}\n{}", file.version.0, ids.join("\n")))
    }
}

impl From<Entry> for FileTicket {
    fn from(entry: Entry) -> Self {
        Self { key: entry.key, size: entry.size, version: entry.version }
    }
}
