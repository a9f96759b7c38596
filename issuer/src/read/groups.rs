//! Tiny files are fetched and decoded together. A task for each would take as long as reading it.

use std::{collections::VecDeque, path::Path, sync::Arc};

use bytes::Bytes;

use super::{
    Fate, INFLATED, Input,
    decoder::{Decoder, Opening},
    inflate,
    records::{Collector, Records},
};
use crate::{
    block::{Block, Mark},
    context::Sizes,
};

const MAX_FILES: usize = 32;
const MAX_BYTES: u64 = 128 << 10;

/// How many of a group's files are fetched at once.
pub(crate) const GROUP_REQUESTS: usize = 8;

/// Tiny files in a row make one group. Any other input is alone in its own.
pub(crate) fn groups(inputs: Vec<Input>, sizes: Sizes) -> Vec<Vec<Arc<Input>>> {
    let (mut groups, mut bytes) = (Vec::<Vec<_>>::new(), 0_u64);
    for input in inputs {
        bytes = bytes.saturating_add(input.size());
        match groups.last_mut().filter(|group| group.len() < MAX_FILES && bytes <= MAX_BYTES.min(sizes.chunk)) {
            Some(group) => group.push(Arc::new(input)),
            None => {
                bytes = input.size();
                groups.push(vec![Arc::new(input)]);
            }
        }
    }
    groups
}

/// A file of a group, with what the store gave for it.
pub(super) type Fetched = (Arc<Input>, Vec<sluice_store::Result<Bytes>>);

pub(super) struct Scanned {
    /// One for each file.
    pub blocks: Vec<Block>,
    /// The next file, if it is large, empty, gone or damaged. It is to be read as any other input is.
    pub left: Option<Fetched>,
}

/// Takes files from the front and scans them, until about `most` bytes have gathered or one has to be left.
pub(super) fn scan_some(files: &mut VecDeque<Fetched>, most: usize, scratch: &Arc<Path>) -> Scanned {
    let (mut scanned, mut bytes) = (Scanned { blocks: Vec::with_capacity(files.len()), left: None }, 0);
    while bytes < most
        && scanned.left.is_none()
        && let Some((input, chunks)) = files.pop_front()
    {
        if let [Ok(data)] = &chunks[..]
            && let Some(mut collector) = decode_whole(&input, data, most, scratch)
            && let (size, records @ Records { damage: None, .. }) = (collector.ready_bytes(), collector.take())
        {
            bytes += size;
            input.fate.get_or_init(|| Fate::Read);
            scanned.blocks.push(records.scan(Arc::clone(&input.info), Mark::End));
        } else {
            scanned.left = Some((input, chunks));
        }
    }
    scanned
}

fn decode_whole(input: &Input, data: &Bytes, most: usize, scratch: &Arc<Path>) -> Option<Collector> {
    let (content, _) = inflate::open(data.clone(), false).ok()?;
    let mut decoder = Opening::new(content, &input.info.key, input.reading.clone(), Arc::clone(scratch));
    let (mut collector, mut step) = (Collector::new(input.committed), (data.len() * INFLATED).clamp(1, most));
    while decoder.read(step, &mut collector).ok()? {
        step = Some(step * 2).filter(|step| *step <= most)?;
    }
    collector.drop_unfinished();
    Some(collector)
}
