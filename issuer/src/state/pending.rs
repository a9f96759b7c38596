//! What a commit has yet to do outside the head. This is a stored format.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sluice_store::Upload;

use super::{FileTicket, State};

/// The step of the protocol that the last commit has come to.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Option<StoredPhase>", into = "Option<StoredPhase>")]
pub(crate) enum Phase {
    /// Batches wait to be published. The inputs stay meanwhile.
    Publish(Publishing, Removing),
    /// Every batch has appeared.
    Remove(Removing),
    /// Nothing is left to do.
    #[default]
    Acknowledged,
}

impl Phase {
    /// The first step that has work to do.
    pub fn first(publishing: Option<Publishing>, removing: Removing) -> Self {
        match publishing {
            Some(publishing) => Self::Publish(publishing, removing),
            None if removing.removals.is_empty() && removing.seeds.is_none() => Self::Acknowledged,
            None => Self::Remove(removing),
        }
    }

    pub fn is_acknowledged(&self) -> bool {
        matches!(self, Self::Acknowledged)
    }

    pub fn publishing(&self) -> Option<&Publishing> {
        if let Self::Publish(publishing, _) = self { Some(publishing) } else { None }
    }
}

#[derive(Serialize, Deserialize)]
struct StoredPhase {
    publishing: Option<Publishing>,
    #[serde(flatten)]
    removing: Removing,
}

impl From<Option<StoredPhase>> for Phase {
    fn from(stored: Option<StoredPhase>) -> Self {
        stored.map_or(Self::Acknowledged, |stored| Self::first(stored.publishing, stored.removing))
    }
}

impl From<Phase> for Option<StoredPhase> {
    fn from(phase: Phase) -> Self {
        match phase {
            Phase::Publish(publishing, removing) => Some(StoredPhase { publishing: Some(publishing), removing }),
            Phase::Remove(removing) => Some(StoredPhase { publishing: None, removing }),
            Phase::Acknowledged => None,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Removing {
    pub removals: Arc<[Removal]>,
    /// A file of seeds to push.
    pub seeds: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum Removal {
    File { file: Arc<FileTicket>, copy_to: Option<String>, delete: bool },
    Chunk(String),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Publishing {
    /// The file that lists the latest uploads. It also names them, for a [`Decision`].
    pub commit: String,
    /// The batches of each lane, in order.
    pub lanes: Vec<Vec<Staged>>,
    /// For each destination that completes atomically, an upload that is never completed. While it exists, nothing
    /// has swept the others away.
    pub witnesses: Vec<Staged>,
    /// The state before the commit. Batches that have no copy are made again by going back to it.
    pub before: Option<Box<State>>,
    /// The output's reader was an issuer, which leaves a batch in place for as long as it is listed here.
    pub reader_waits: bool,
    /// The slot has stalled for a [`Decision`].
    pub in_doubt: bool,
    /// The keys of the batches that it has stalled over. Version 1 does not list them.
    pub asked: Vec<String>,
}

impl Publishing {
    pub fn batches(&self) -> impl Iterator<Item = &Staged> {
        self.lanes.iter().flatten()
    }
}

/// A batch that is stored and has not appeared.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Staged {
    #[serde(rename = "target")]
    pub destination: Destination,
    /// Its id is empty until an upload has been begun.
    pub upload: Upload,
    pub tags: Vec<String>,
    /// What the object shows if it is this batch. It stays the same under a new upload.
    #[serde(default)]
    pub write_id: String,
    /// The slot's files that hold the batch's bytes, one for each part.
    #[serde(default)]
    pub copy: Vec<String>,
    #[serde(default)]
    pub standing: Standing,
}

impl Staged {
    /// A batch that has no upload yet.
    pub fn new(destination: Destination, key: String) -> Self {
        Self {
            destination,
            upload: Upload { key, id: String::new() },
            tags: Vec::new(),
            write_id: format!("{:032x}", fastrand::u128(..)),
            copy: Vec::new(),
            standing: Standing::Unsent,
        }
    }
}

/// What is known of a staged batch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Standing {
    /// Its upload is to be completed, or has been.
    #[default]
    Uploaded,
    /// Its upload is of no more use, and the batch may or may not have appeared. No witness speaks for it.
    Abandoned,
    /// It has never appeared, and needs a new upload.
    Unsent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Destination {
    Output,
    Rejects,
}

/// The file of seeds that a commit has yet to push.
#[derive(Serialize, Deserialize)]
pub(crate) struct SeedsFile {
    pub seeds: Vec<crate::block::Seed>,
}

/// The file that lists a commit's uploads, so that those of a commit that never happened can be aborted.
#[derive(Serialize, Deserialize)]
pub(crate) struct UploadsFile {
    pub uploads: Vec<Staged>,
}

/// The user's answer to a publish in doubt, from `sluice publish`.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Decision {
    pub commit: String,
    /// For each batch that `batches` does not list. Version 1 lists none.
    pub again: Option<bool>,
    /// Whether to send the batch with each of these keys again.
    #[serde(default)]
    pub batches: std::collections::BTreeMap<String, bool>,
}

impl Decision {
    /// Whether to send this batch again, if the user has said.
    pub fn sends_again(&self, key: &str) -> Option<bool> {
        self.batches.get(key).copied().or(self.again)
    }
}
