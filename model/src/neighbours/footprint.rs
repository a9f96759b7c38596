//! What an issuer reads and writes, and the two rules between a pair of them: whether one feeds the other, and whether
//! they may run together.

use std::path::{self, Component};

use serde::{Deserialize, Serialize};

use super::Writer;
use crate::{Invalid, Slot, Storage, clean_folder, messages::SlotSpec};

/// All that its neighbours need to know of an issuer, or of one pod of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Footprint {
    name: String,
    /// The name and the place of an Issuer's state. Tasks may share one, and take turns at it.
    state: Option<(String, Folder)>,
    pub(super) reads: Option<Reading>,
    pub(super) output: Option<Files>,
    processed: Option<Files>,
    /// The Redis list that it reads, and the templates of those that it seeds.
    list: Option<String>,
    seeded: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Reading {
    pub files: Files,
    /// As the spec has it, for messages.
    folder: String,
    pub removes: bool,
    pub writer: Option<Writer>,
}

/// Some files of a folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Files {
    pub folder: Folder,
    pub slots: Slots,
    subfolders: bool,
}

/// The same however a folder is split between `storage.url` and the spec. The path ends in `/`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Folder {
    endpoint: Option<String>,
    path: String,
}

/// What the names of some files start with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Slots {
    Any,
    /// From 0.
    Numbered(u32),
    One(Slot),
}

impl Folder {
    fn new(storage: &Storage, folder: &str) -> Self {
        let path = match storage.bucket() {
            Some((bucket, prefix)) => format!("s3://{}/", clean_folder(&format!("{bucket}/{prefix}/{folder}"))),
            None => {
                let (written, mut path) = (path::Path::new(&storage.url).join(folder), path::PathBuf::new());
                for component in path::absolute(&written).unwrap_or(written).components() {
                    if component == Component::ParentDir { _ = path.pop() } else { path.push(component) }
                }
                format!("{}/", path.display())
            }
        };
        let endpoint = storage.bucket().and(storage.endpoint.as_deref());
        Self { endpoint: endpoint.map(|endpoint| endpoint.trim_end_matches('/').to_owned()), path }
    }

    /// The path from this folder to one that is inside it.
    fn path_to<'a>(&self, inner: &'a Self) -> Option<&'a str> {
        inner.path.strip_prefix(&self.path).filter(|_| self.endpoint == inner.endpoint)
    }
}

impl Slots {
    fn of(slots: &[Slot]) -> Self {
        match slots {
            [] => Self::Any,
            [slot] => Self::One(slot.clone()),
            numbered => Self::Numbered(numbered.len() as u32),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Numbered(count) => {
                name.parse().is_ok_and(|number: u32| number < *count && number.to_string() == name)
            }
            Self::One(slot) => slot.as_str() == name,
        }
    }
}

impl Files {
    pub fn overlap(&self, other: &Self) -> bool {
        if self.folder == other.folder {
            return match (&self.slots, &other.slots) {
                (Slots::One(slot), slots) | (slots, Slots::One(slot)) => slots.has(slot.as_str()),
                _ => true,
            };
        }
        self.reach(&other.folder) || other.reach(&self.folder)
    }

    fn reach(&self, inner: &Folder) -> bool {
        let slot = |path: &str| self.slots.has(path.split_once('_').map_or("", |(slot, _)| slot));
        self.subfolders && self.folder.path_to(inner).is_some_and(slot)
    }
}

impl Footprint {
    /// Of every slot of the issuer that `slot` belongs to.
    pub fn of_issuer(slot: &SlotSpec) -> Self {
        Self::new(slot, Slots::of(&slot.slots))
    }

    pub fn of_slot(slot: &SlotSpec) -> Self {
        Self::new(slot, Slots::of(slot.slot.as_slice()))
    }

    fn new(slot: &SlotSpec, slots: Slots) -> Self {
        let (spec, input) = (&slot.spec, slot.spec.input.files());
        let whole = |folder: &str, slots| Files { folder: Folder::new(&slot.storage, folder), slots, subfolders: true };
        let reads = input.map(|input| {
            let folder = clean_folder(input.folder.as_deref().unwrap_or_default());
            Reading { files: whole(&folder, slots.clone()), folder, removes: !input.keep, writer: slot.writer.clone() }
        });
        let output = spec.output.as_ref().map(|output| Files {
            folder: Folder::new(output.storage.as_ref().unwrap_or(&slot.storage), &output.folder),
            slots: if output.names_start_with_slot() { Slots::of(&output.slots()) } else { Slots::Any },
            subfolders: output.file_name.as_ref().is_some_and(|template| template.contains('/')),
        });
        let state = Folder::new(&slot.storage, &format!("{}/{}", slot.namespace, slot.state_name));
        Self {
            name: slot.name.clone(),
            state: slot.flow_id.is_none().then(|| (slot.state_name.clone(), state)),
            reads,
            output,
            processed: input.and_then(|input| input.processed_folder.as_deref()).map(|folder| whole(folder, slots)),
            list: spec.input.redis().map(|redis| redis.key.clone()),
            seeded: spec.seeds.iter().map(|seeds| seeds.redis.key.clone()).collect(),
        }
    }

    /// Whether `reader` reads some of this issuer's batches, processed inputs or seeds.
    pub fn feeds(&self, reader: &Self) -> bool {
        let mut written = self.output.iter().chain(&self.processed);
        reader.reads.as_ref().is_some_and(|read| written.any(|written| written.overlap(&read.files)))
            || reader.list.as_ref().is_some_and(|list| self.seeded.iter().any(|template| may_give(template, list)))
    }

    /// Refuses this issuer if it would read files that `first` reads too, while either of them removes its inputs, or
    /// if both are Issuers with one state. Faults are named from inside the spec.
    pub fn check_beside(&self, first: &Self) -> Result<(), Invalid> {
        if let Some((name, _)) = self.state.as_ref().filter(|_| self.state == first.state) {
            let message = format!("{:?} already has the state {name:?}; choose another", first.name);
            return Err(Invalid::new("stateName", message));
        }
        let (Some(ours), Some(theirs)) = (&self.reads, &first.reads) else { return Ok(()) };
        if !(ours.removes || theirs.removes) || !ours.files.overlap(&theirs.files) {
            return Ok(());
        }
        let slot = if let Slots::One(slot) = &theirs.files.slots { format!("{slot}_") } else { String::new() };
        let message = format!(
            "{:?} already reads {}/{slot}, and one of the two removes its inputs; set keep: true on both, or read \
             another folder",
            first.name, theirs.folder
        );
        Err(Invalid::new("input.files", message))
    }
}

/// Whether a template can come out as `key`, going by its text before the first tag and after the last.
fn may_give(template: &str, key: &str) -> bool {
    let first_tag = ["{{", "{%"].iter().filter_map(|tag| template.find(tag)).min();
    match first_tag.zip(template.rfind('}')) {
        Some((first, last)) => {
            key.starts_with(template[..first].trim_end()) && key.ends_with(template[last + 1..].trim_start())
        }
        None => template == key,
    }
}
