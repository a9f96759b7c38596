//! A run of items from one input: the unit that moves from the reader, through the steps, to the batches.

use std::{ops::Range, sync::Arc};

use bytes::Bytes;
use futures::stream::BoxStream;
use sluice_model::Counts;
use sluice_store::JobRecord;

use crate::{
    Error,
    json::{self, Edit, Fault, Item, Member},
};

/// A block is passed on once it has about this much text.
pub const BLOCK_BYTES: usize = 512 << 10;

/// The longest item.
pub const MAX_ITEM_BYTES: usize = 32 << 20;

/// Blocks in input order. Each input has at least one, and its last one has [`Mark::End`].
pub type Blocks = BoxStream<'static, Result<Block, Error>>;

/// What the steps may know of an input.
#[derive(Debug, Default)]
pub struct InputInfo {
    /// The file's path under `storage.url`, or the job's key. It is stamped as `input_source`.
    pub key: String,
    /// The source of items that have none.
    pub source: String,
    /// Whether `source` also replaces an item's own.
    pub overrides_source: bool,
    pub job: Option<Arc<JobRecord>>,
    /// Whether these are replayed rejects.
    pub is_replayed: bool,
    /// Whether these are replayed rejects that have been exploded already.
    pub exploded: bool,
    /// The index of the first step that its items go through: 0, but for replayed rejects that a step had made.
    pub first_step: usize,
}

/// How far into its input a block reaches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mark {
    /// Something of the records so far is still held back, so nothing can be committed here.
    #[default]
    Within,
    /// All that comes of the input's first records, this many, is in this block or an earlier one. A commit may
    /// follow, and a restart then skips those records.
    After(u64),
    End,
}

/// Where an item came from. An item that is made of another takes over its origin.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// The record's line in its input, from 1. It is 0 for an item that comes of no one record.
    pub line: u64,
    /// What a reject keeps and a replay starts from: the item as it was before the steps, or as a step made it of
    /// several or along with others. It shares its block's memory, so a step that holds items for long drops it.
    pub original: Option<Bytes>,
    /// Whether the item's `source` is the issuer's doing. It is taken off again unless `output.stamp` lists it.
    pub source_added: bool,
    /// The index of the first step that `original` has yet to go through.
    pub first_step: usize,
}

/// A place where well-formed items can fail. `rejects.stopAfter` counts failures in a row at each on its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Seeds,
    Explode,
    /// By its index in `steps`.
    Step(usize),
    /// `seeds` with `from: item`.
    ItemSeeds,
    Id,
    /// An item does not fit the output's types.
    Output,
}

/// A line or an item that is set aside.
#[derive(Clone, Debug)]
pub struct Reject {
    pub line: u64,
    /// None for a line that is not an item.
    pub stage: Option<Stage>,
    pub reason: String,
    pub text: Bytes,
    /// The item as it was when it failed.
    pub failed: Bytes,
    /// As in its [`Origin`].
    pub source_added: bool,
    pub first_step: usize,
}

impl Reject {
    /// A line that is not an item.
    pub fn unread(line: u64, reason: String, text: Bytes) -> Self {
        Self { line, stage: None, reason, text, failed: Bytes::new(), source_added: false, first_step: 0 }
    }
}

/// What became of the records that are not, or no longer, items of a block. It travels with them, and is never
/// dropped: it goes into the first block that is made of this one.
#[derive(Debug, Default)]
pub struct Ledger {
    /// A step adds to `created`, `filtered` and `merged`. [`Self::fail`] adds to `rejected`.
    pub counts: Counts,
    pub rejects: Vec<Reject>,
    /// In order: `None` where items passed a stage, and the index of a reject where one failed.
    pub(crate) verdicts: Vec<(Stage, Option<usize>)>,
    /// Each with its Redis key.
    pub(crate) seeds: Vec<Seed>,
}

/// A request for a crawl frontier.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Seed {
    /// The index of its entry in `seeds`.
    pub output: usize,
    pub key: String,
    pub text: String,
}

impl Ledger {
    /// Notes that a stage dealt with an item, whether it kept, dropped or absorbed it.
    pub fn pass(&mut self, stage: Stage) {
        let last = self.verdicts.iter().rfind(|(earlier, _)| *earlier == stage);
        if last.is_none_or(|(_, failure)| failure.is_some()) {
            self.verdicts.push((stage, None));
        }
    }

    /// Sets aside an item that failed at a stage. `text` is kept if its origin has no original.
    pub fn fail(&mut self, stage: Stage, origin: &Origin, text: &[u8], reason: String) {
        self.verdicts.push((stage, Some(self.rejects.len())));
        let failed = Bytes::copy_from_slice(text);
        let text = origin.original.clone().unwrap_or_else(|| failed.clone());
        let Origin { line, source_added, first_step, .. } = *origin;
        self.reject(Reject { line, stage: Some(stage), reason, text, failed, source_added, first_step });
    }

    pub(crate) fn reject(&mut self, reject: Reject) {
        self.counts.rejected += 1;
        self.rejects.push(reject);
    }
}

#[derive(Debug)]
struct Entry {
    text: Range<usize>,
    members: Range<usize>,
    origin: Origin,
}

#[derive(Debug)]
pub struct Block {
    pub input: Arc<InputInfo>,
    pub mark: Mark,
    pub ledger: Ledger,
    text: Vec<u8>,
    members: Vec<Member>,
    entries: Vec<Entry>,
}

impl Block {
    pub fn new(input: Arc<InputInfo>, mark: Mark, ledger: Ledger) -> Self {
        Self { input, mark, ledger, text: Vec::new(), members: Vec::new(), entries: Vec::new() }
    }

    /// Scans records where they lie in `text`, each given with its line. Bad ones are set aside.
    pub(crate) fn scan(&mut self, text: Vec<u8>, records: &[(u64, Range<usize>)]) {
        self.text = text;
        self.entries.reserve(records.len());
        self.ledger.counts.read += records.len() as u64;
        for (line, range) in records {
            if let Err(fault) = self.add(range.clone(), Origin { line: *line, ..Origin::default() }) {
                let text = Bytes::copy_from_slice(&self.text[range.clone()]);
                self.ledger.reject(Reject::unread(*line, fault.to_string(), text));
            } else if self.entries.len() == 1 {
                // The other items are likely to have as many members as the first.
                self.members.reserve((self.members.len() * records.len()).min(self.text.len() / 16));
            }
        }
    }

    /// An empty block in this one's place, to which it hands its ledger.
    pub fn successor(&mut self) -> Self {
        let mut next = Self::new(Arc::clone(&self.input), self.mark, std::mem::take(&mut self.ledger));
        next.text.reserve(self.text.len());
        next
    }

    /// Adds an item, if `text` is one.
    pub fn push(&mut self, text: &[u8], origin: Origin) -> Result<(), Fault> {
        self.push_with(origin, |out| out.extend_from_slice(text.trim_ascii()))
    }

    pub fn push_edited(&mut self, item: Item<'_>, edits: &[Edit<'_>], origin: Origin) -> Result<(), Fault> {
        self.push_with(origin, |out| item.write_edited(edits, out))
    }

    /// Adds an item as it is, with no second scan.
    pub fn push_item(&mut self, item: Item<'_>, origin: Origin) {
        let (text, members) = (self.text.len(), self.members.len());
        self.text.extend_from_slice(item.text);
        self.members.extend_from_slice(item.members);
        self.entries.push(Entry { text: text..self.text.len(), members: members..self.members.len(), origin });
    }

    fn push_with(&mut self, origin: Origin, write: impl FnOnce(&mut Vec<u8>)) -> Result<(), Fault> {
        let start = self.text.len();
        write(&mut self.text);
        self.add(start..self.text.len(), origin).inspect_err(|_| self.text.truncate(start))
    }

    fn add(&mut self, text: Range<usize>, origin: Origin) -> Result<(), Fault> {
        if text.len() > MAX_ITEM_BYTES {
            return Err(Fault::TooLong);
        }
        let first = self.members.len();
        let untidy = json::scan(&self.text[text.clone()], &mut self.members);
        if untidy == Ok(false) {
            self.entries.push(Entry { text, members: first..self.members.len(), origin });
            return Ok(());
        }
        self.members.truncate(first);
        untidy?;
        let item = self.text[text].to_vec();
        self.push_with(origin, |out| json::tidy(&item, out))
    }

    /// Keeps each item, as it is now, as its origin's original.
    pub fn keep_originals(&mut self) {
        let text = Bytes::copy_from_slice(&self.text);
        self.entries.iter_mut().for_each(|entry| entry.origin.original = Some(text.slice(entry.text.clone())));
    }

    /// Keeps as originals the items that have none, because the step before `first_step` has just made them.
    pub fn keep_made(&mut self, first_step: usize) {
        let mut text = None;
        for entry in self.entries.iter_mut().filter(|entry| entry.origin.original.is_none()) {
            let text = text.get_or_insert_with(|| Bytes::copy_from_slice(&self.text));
            (entry.origin.original, entry.origin.first_step) = (Some(text.slice(entry.text.clone())), first_step);
        }
    }

    pub fn items(&self) -> impl ExactSizeIterator<Item = (Item<'_>, &Origin)> {
        (0..self.entries.len()).map(|index| self.item(index))
    }

    pub fn item(&self, index: usize) -> (Item<'_>, &Origin) {
        let entry = &self.entries[index];
        (Item { text: &self.text[entry.text.clone()], members: &self.members[entry.members.clone()] }, &entry.origin)
    }

    /// Reads the text from end to end, which brings it into this core's cache far sooner than scattered reads would.
    pub(crate) fn warm(&self) {
        std::hint::black_box(self.text.iter().step_by(64).fold(0, |all, byte| all ^ byte));
    }

    /// The size of the block's text.
    pub fn bytes(&self) -> usize {
        self.text.len()
    }
}

impl InputInfo {
    /// As [`Self::own_source`], for an item that may have been given this input's before the steps.
    pub fn source_after_steps<'a>(&self, item: Item<'a>, origin: &Origin) -> Option<&'a [u8]> {
        match origin.source_added {
            true => item.get("source").filter(|source| !matches!(*source, b"null" | b"\"\"")),
            false => self.own_source(item),
        }
    }

    /// The `source` that an item keeps, unless it is to get this input's.
    pub fn own_source<'a>(&self, item: Item<'a>) -> Option<&'a [u8]> {
        item.get("source").filter(|value| !self.overrides_source && !matches!(*value, b"null" | b"\"\""))
    }
}
