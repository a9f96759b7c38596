//! What the head holds for `changes`. This is a stored format.

use serde::{Deserialize, Serialize};
use sluice_model::Counts;

/// The remembered items whose fingerprints start with the 64 bits `from`, or with higher ones that are below the next
/// partition's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Partition {
    pub from: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<RecordsFile>,
    /// Records that take the place of the base's, so that a run rewrites little more than what it has changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub updates: Option<RecordsFile>,
}

impl Partition {
    pub fn files(&self) -> impl Iterator<Item = &RecordsFile> {
        self.base.iter().chain(&self.updates)
    }
}

/// A file of records. `bytes` is their size before compression in the catalogue, and the length of a run's file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RecordsFile {
    pub file: String,
    pub bytes: u64,
}

/// A run that has not been decided.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RunChanges {
    /// Its items, in the order in which they were read.
    pub items: Vec<RecordsFile>,
    /// Its rejects whose ids could not be taken.
    pub rejects_without_id: u64,
    pub comparison: Option<Comparison>,
}

/// How far a run has been compared with the catalogue, and what that has found.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Comparison {
    /// Set once it is finished.
    pub basis: Option<Basis>,
    /// What it has added to the slot's counts.
    pub counts: Counts,
    /// The ids in the catalogue before the run.
    pub known: u64,
    /// The entries of `changes.fields` that no item had, by their index.
    pub unseen_fields: Vec<usize>,
}

/// What a comparison has gone by. A retry that finds anything else compares again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Basis {
    /// How many the run's slot had.
    pub files: usize,
    pub is_complete: bool,
}
