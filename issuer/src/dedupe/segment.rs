//! Sorted fingerprints on local disk, with a bloom filter in memory that answers "new" without reading them.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, binary_heap::PeekMut},
    fs::File,
    io::{self, Write},
    ops::Range,
    os::unix::fs::FileExt,
    path::Path,
    sync::Arc,
};

use bloomfilter::Bloom;

use crate::{fingerprint::Fingerprint, window::Day};

/// A fingerprint and its day.
const RECORD: usize = 18;

/// Records in one read from disk.
const PAGE: usize = 128;

/// Records under one filter. Each filter is built while it fits in the processor's cache, and at its exact size.
const SHARD: usize = 256 * PAGE;

/// Ten bits an id give about one needless read in a hundred.
const FILTER_BITS: usize = 10;

pub(super) struct Segment {
    file: Arc<File>,
    pub len: usize,
    pub oldest: Day,
    shard_starts: Vec<Fingerprint>,
    shards: Vec<Shard>,
}

struct Shard {
    filter: Bloom<u64>,
    page_starts: Vec<Fingerprint>,
}

impl Segment {
    /// Writes sorted records. Of equal fingerprints, the latest day stays.
    pub fn write(scratch: &Path, records: impl Iterator<Item = io::Result<(Fingerprint, Day)>>) -> io::Result<Self> {
        let file = Arc::new(tempfile::tempfile_in(scratch)?);
        let mut segment = Self { file, len: 0, oldest: Day(u16::MAX), shard_starts: Vec::new(), shards: Vec::new() };
        let mut shard: Vec<(Fingerprint, Day)> = Vec::new();
        for record in records {
            let (fingerprint, day) = record?;
            if let Some(last) = shard.last_mut().filter(|last| last.0 == fingerprint) {
                last.1 = last.1.max(day);
                continue;
            }
            if shard.len() == SHARD {
                segment.append(&shard)?;
                shard.clear();
            }
            shard.push((fingerprint, day));
        }
        segment.append(&shard)?;
        Ok(segment)
    }

    fn append(&mut self, records: &[(Fingerprint, Day)]) -> io::Result<()> {
        let Some((first, _)) = records.first() else { return Ok(()) };
        let filter_bytes = (records.len() * FILTER_BITS).div_ceil(8);
        let mut filter = Bloom::new_with_seed(filter_bytes, records.len(), &std::array::from_fn(|index| index as u8))
            .map_err(io::Error::other)?;
        let mut bytes = Vec::with_capacity(records.len() * RECORD);
        for (fingerprint, day) in records {
            filter.set(&fingerprint.middle());
            bytes.extend_from_slice(&fingerprint.0);
            bytes.extend_from_slice(&day.0.to_le_bytes());
            self.oldest = self.oldest.min(*day);
        }
        self.file.write_all(&bytes)?;
        self.len += records.len();
        self.shard_starts.push(*first);
        self.shards.push(Shard { filter, page_starts: records.iter().step_by(PAGE).map(|record| record.0).collect() });
        Ok(())
    }

    pub fn get(&self, fingerprint: Fingerprint) -> io::Result<Option<Day>> {
        let last_not_after =
            |starts: &[Fingerprint]| starts.partition_point(|start| *start <= fingerprint).checked_sub(1);
        let shard = last_not_after(&self.shard_starts);
        let Some(shard) = shard.filter(|shard| self.shards[*shard].filter.check(&fingerprint.middle())) else {
            return Ok(None);
        };
        let first = shard * SHARD + last_not_after(&self.shards[shard].page_starts).unwrap_or(0) * PAGE;
        let mut page = [[0; RECORD]; PAGE];
        let page = &mut page[..PAGE.min(self.len - first)];
        self.file.read_exact_at(page.as_flattened_mut(), (first * RECORD) as u64)?;
        let found = page.binary_search_by_key(&fingerprint, |record| parse(record, None).0);
        Ok(found.ok().map(|index| parse(&page[index], None).1))
    }

    pub fn sorted(&self) -> Sorted {
        Sorted::new(Arc::clone(&self.file), 0..(self.len * RECORD) as u64, None)
    }

    /// Frees the filter, and gives the records to be merged.
    pub fn into_sorted(self) -> Sorted {
        self.sorted()
    }
}

/// A record, or a bare fingerprint of a known day.
fn parse(record: &[u8], day: Option<Day>) -> (Fingerprint, Day) {
    let (fingerprint, rest) = record.split_first_chunk().expect("a record starts with a fingerprint");
    (Fingerprint(*fingerprint), day.unwrap_or_else(|| Day(u16::from_le_bytes([rest[0], rest[1]]))))
}

/// Reads sorted records from part of a file: a segment's, or the bare fingerprints of one day.
pub(super) struct Sorted {
    file: Arc<File>,
    unread: Range<u64>,
    day: Option<Day>,
    buffer: Vec<u8>,
    at: usize,
}

impl Sorted {
    pub fn new(file: Arc<File>, unread: Range<u64>, day: Option<Day>) -> Self {
        Self { file, unread, day, buffer: Vec::new(), at: 0 }
    }

    pub fn next(&mut self) -> io::Result<Option<(Fingerprint, Day)>> {
        let size = if self.day.is_some() { 16 } else { RECORD };
        if self.at == self.buffer.len() {
            if self.unread.is_empty() {
                return Ok(None);
            }
            self.buffer.resize((self.unread.end - self.unread.start).min(2048 * size as u64) as usize, 0);
            self.file.read_exact_at(&mut self.buffer, self.unread.start)?;
            (self.unread.start, self.at) = (self.unread.start + self.buffer.len() as u64, 0);
        }
        self.at += size;
        Ok(Some(parse(&self.buffer[self.at - size..self.at], self.day)))
    }
}

/// One segment of all the records from `oldest` on.
pub(super) fn merge(scratch: &Path, mut parts: Vec<Sorted>, oldest: Day) -> io::Result<Segment> {
    let mut heads = BinaryHeap::new();
    for (index, part) in parts.iter_mut().enumerate() {
        heads.extend(part.next()?.map(|(fingerprint, day)| Reverse((fingerprint.number(), day, index))));
    }
    let records = std::iter::from_fn(|| {
        let mut least = heads.peek_mut()?;
        let Reverse((number, day, index)) = *least;
        match parts[index].next() {
            Ok(Some((fingerprint, day))) => *least = Reverse((fingerprint.number(), day, index)),
            Ok(None) => _ = PeekMut::pop(least),
            Err(error) => return Some(Err(error)),
        }
        Some(Ok((Fingerprint(number.to_be_bytes()), day)))
    });
    Segment::write(scratch, records.filter(|record| !matches!(record, Ok((_, day)) if *day < oldest)))
}
