//! The `merge` step. It sorts an input's items by group, folds each group, and sorts the results back into the order
//! in which their groups were first seen. So it holds one group at a time, and both sorts can spill.

mod group;
mod sorter;

use std::{mem, path::Path};

use futures::{StreamExt, TryStreamExt, stream};
use md5::{Digest, Md5};

use self::{
    group::{Group, Reducers},
    sorter::{Key, Sorted, Sorter},
};
use super::{compile, outlet};
use crate::{
    Error,
    block::{Block, Blocks, MAX_ITEM_BYTES, Mark, Origin, Stage},
    cpu,
    expr::Expr,
    json::{self, Fault, Item},
};

/// A sort key is the group's MD5, then the item's number.
const GROUP_BYTES: usize = 16;

/// A sorted record is its origin's line and `source_added`, then the item.
const ORIGIN_BYTES: usize = 9;

pub struct Merge {
    index: usize,
    by: Expr,
    reducers: Reducers,
    items: Sorter,
    taken: u64,
    /// The merged items of an input that has ended, and the block that is being filled with them.
    results: Option<(Sorted, Block)>,
}

impl Merge {
    pub fn new(index: usize, spec: &sluice_model::issuer::Merge, memory: usize, scratch: &Path) -> Result<Self, Error> {
        Ok(Self {
            index,
            by: compile(&format!("steps[{index}].merge.by"), &spec.by)?,
            reducers: Reducers(spec.fields.clone()),
            items: Sorter::new(memory / 2, scratch.to_owned()),
            taken: 0,
            results: None,
        })
    }

    pub fn apply(self: Box<Self>, blocks: Blocks) -> Blocks {
        let step = |(mut merge, mut blocks): (Box<Self>, Blocks)| async move {
            let (block, bytes) = match merge.results {
                Some(_) => (None, usize::MAX),
                None => {
                    let Some(block) = blocks.try_next().await? else { return Ok(None) };
                    let bytes = block.bytes() + merge.items.bytes();
                    (Some(block), bytes)
                }
            };
            let (made, merge) = cpu::spawn(bytes, move || (merge.advance(block), merge)).await;
            Ok(Some((made?, (merge, blocks))))
        };
        stream::try_unfold((self, blocks), step).boxed()
    }

    /// Takes a block, unless there are results left to give, and makes the next one.
    fn advance(&mut self, block: Option<Block>) -> Result<Block, Error> {
        if let Some(block) = block {
            if self.index < block.input.first_step {
                return Ok(block);
            }
            let mut out = self.take(block)?;
            if out.mark != Mark::End {
                return Ok(out);
            }
            self.results = Some((self.fold(&mut out)?, out));
        }
        let (mut results, mut out) = self.results.take().expect("a block is given unless results are left");
        while let Some((_, record)) = results.next_record()? {
            let (origin, text) = split(record);
            if let Err(fault) = out.push(text, origin.clone()) {
                return Err(self.too_large(&out, &origin, fault));
            }
            if let Some(mut full) = outlet::cut_if_full(&mut out) {
                self.results = Some((results, out));
                full.keep_made(self.index + 1);
                return Ok(full);
            }
        }
        out.keep_made(self.index + 1);
        Ok(out)
    }

    fn take(&mut self, mut block: Block) -> Result<Block, Error> {
        let stage = Stage::Step(self.index);
        let mut out = Block::new(block.input.clone(), outlet::held(block.mark), mem::take(&mut block.ledger));
        for (item, origin) in block.items() {
            match self.group_of(item) {
                Ok(group) => {
                    let record = [&origin.line.to_le_bytes()[..], &[origin.source_added.into()], item.text];
                    self.items.push(key(&group, &self.taken.to_be_bytes()), &record)?;
                    self.taken += 1;
                    out.ledger.pass(stage);
                }
                Err(why) => out.ledger.fail(stage, origin, item.text, format!("steps[{}].merge.{why}", self.index)),
            }
        }
        Ok(out)
    }

    fn group_of(&self, item: Item<'_>) -> Result<[u8; GROUP_BYTES], String> {
        let value = self.by.eval(item).map_err(|error| format!("by: {error}"))?;
        // Items that lack a key have nothing in common, and merging them would lose all but one.
        if matches!(&*value, b"null" | b"\"\"" | b"[]") || json::elements(&value).any(|part| part == b"null") {
            return Err("by: the item has no key; it is missing, null, empty, or an array that holds a null".into());
        }
        self.reducers.check(item)?;
        let mut identity = Vec::new();
        json::push_identity(&mut identity, &value);
        Ok(Md5::digest(&identity).into())
    }

    fn fold(&mut self, out: &mut Block) -> Result<Sorted, Error> {
        let (mut merged, next) = (self.items.another(), self.items.another());
        let mut items = mem::replace(&mut self.items, next).finish()?;
        let mut open: Option<(Key, Vec<u8>, Group)> = None;
        loop {
            let next = items.next_record()?;
            let is_over = |first: &Key| next.is_none_or(|(key, _)| key[..GROUP_BYTES] != first[..GROUP_BYTES]);
            if let Some((first, origin, group)) = open.take_if(|(first, ..)| is_over(first)) {
                let place = key(&[0; GROUP_BYTES], &first[GROUP_BYTES..]);
                merged.push(place, &[&origin, &group.write(&self.reducers)])?;
            }
            let Some((key, record)) = next else { return Ok(merged.finish()?) };
            out.ledger.counts.merged += u64::from(open.is_some());
            let (.., group) = open.get_or_insert_with(|| (key, record[..ORIGIN_BYTES].to_vec(), Group::default()));
            let (origin, text) = split(record);
            group.add(text, &self.reducers);
            if group.bytes > MAX_ITEM_BYTES {
                return Err(self.too_large(out, &origin, Fault::TooLong));
            }
        }
    }

    /// No reject could hold such a group, so its input stays.
    fn too_large(&self, block: &Block, origin: &Origin, fault: Fault) -> Error {
        Error::Stalled(format!(
            "steps[{}].merge: the group of line {} of {} would be {fault}; collect less, or merge by a finer key",
            self.index, origin.line, block.input.key
        ))
    }
}

fn key(group: &[u8; GROUP_BYTES], number: &[u8]) -> Key {
    let mut key = Key::default();
    key[..GROUP_BYTES].copy_from_slice(group);
    key[GROUP_BYTES..].copy_from_slice(number);
    key
}

fn split(record: &[u8]) -> (Origin, &[u8]) {
    let line = record.first_chunk().copied().map_or(0, u64::from_le_bytes);
    (Origin { line, source_added: record[ORIGIN_BYTES - 1] != 0, ..Origin::default() }, &record[ORIGIN_BYTES..])
}
