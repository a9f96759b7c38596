//! Tells from memory which of some files may have a fingerprint, in about two bytes an id.
//!
//! A fingerprint's first bits pick a shard and a bucket in it. The bucket has an entry for each of its ids: the number
//! of the id's file, and as many more bits of the id as fit in 16. So a new id seldom needs a read from disk, and an
//! old one needs one.

use std::{io, ops::Range, sync::Arc};

use super::id_file::IdFile;
use crate::{fingerprint::Fingerprint, window::Day};

/// With this many, a new id meets a false entry once in 64 times.
pub(super) const MAX_FILES: usize = 128;

const IDS_IN_BUCKET: usize = 8;
const BUCKETS: usize = 2048;

/// How many shards are built from one read of each file.
const SHARDS_AT_ONCE: usize = 32;

pub(super) struct Index {
    /// None once it has been forgotten.
    files: Vec<Option<Arc<IdFile>>>,
    shape: Shape,
    shards: Vec<Shard>,
    /// The shards before this may have entries of forgotten files.
    unswept: usize,
}

#[derive(Clone, Copy)]
struct Shape {
    shards: usize,
    /// The bits of an entry that hold its file's number.
    file_mask: u16,
}

impl Shape {
    /// The shard, the bucket, and the entry without a file's number.
    #[inline]
    fn place(self, id: Fingerprint) -> (usize, usize, u16) {
        let bucket = (((id.number() >> 64) * (self.shards * BUCKETS) as u128) >> 64) as usize;
        (bucket / BUCKETS, bucket % BUCKETS, id.middle() as u16 & !self.file_mask)
    }

    /// No fingerprint of this shard or a later one is less.
    fn start_of(self, shard: usize) -> Fingerprint {
        let first_half = ((shard as u128) << 64) / self.shards as u128;
        Fingerprint(first_half.saturating_mul(1 << 64).to_be_bytes())
    }
}

/// Empty where its ids are too many to number, as only ids chosen for their MD5 are. Any file may then have any.
#[derive(Default)]
pub(super) struct Shard {
    /// Where each bucket's entries start, and where the last one's end.
    starts: Box<[u16]>,
    entries: Box<[u16]>,
}

impl Shard {
    fn new(ids: &[(u16, u16)]) -> Self {
        if ids.len() > usize::from(u16::MAX) {
            return Self::default();
        }
        let (mut starts, mut entries, mut total) = (vec![0; BUCKETS + 1], vec![0; ids.len()], 0);
        ids.iter().for_each(|(bucket, _)| starts[usize::from(*bucket)] += 1);
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        for (bucket, entry) in ids {
            let start = &mut starts[usize::from(*bucket)];
            *start -= 1;
            entries[usize::from(*start)] = *entry;
        }
        Self { starts: starts.into(), entries: entries.into() }
    }

    fn bucket(&self, bucket: usize) -> Option<&[u16]> {
        Some(&self.entries[usize::from(*self.starts.get(bucket)?)..usize::from(self.starts[bucket + 1])])
    }
}

/// An index whose shards have yet to be built. Any thread may build any of its stretches.
pub(super) struct Plan {
    files: Vec<Arc<IdFile>>,
    shape: Shape,
}

impl Plan {
    /// Of up to [`MAX_FILES`] files.
    pub fn new(files: Vec<Arc<IdFile>>) -> Self {
        let shards = files.iter().map(|file| file.len).sum::<usize>().div_ceil(BUCKETS * IDS_IN_BUCKET).max(1);
        Self { shape: Shape { shards, file_mask: files.len().next_power_of_two() as u16 - 1 }, files }
    }

    pub fn stretches(&self) -> Vec<Range<usize>> {
        let all = self.shape.shards;
        (0..all).step_by(SHARDS_AT_ONCE).map(|first| first..all.min(first + SHARDS_AT_ONCE)).collect()
    }

    pub fn build(&self, stretch: Range<usize>) -> io::Result<Vec<Shard>> {
        let (first, last) = (self.shape.start_of(stretch.start), self.shape.start_of(stretch.end));
        let room = |_| Vec::with_capacity(BUCKETS * (IDS_IN_BUCKET + 1));
        let (mut shards, mut ids): (Vec<_>, _) = (stretch.clone().map(room).collect(), Vec::new());
        for (number, file) in (0..).zip(&self.files) {
            // A start is rounded down, so ids with its first half may still be of this stretch.
            let last = Fingerprint((last.number() | u128::from(u64::MAX)).to_be_bytes());
            file.read(file.page_of(first)..file.page_of(last) + 1, &mut ids)?;
            for id in &ids {
                let (shard, bucket, entry) = self.shape.place(Fingerprint(*id));
                if let Some(shard) = shards.get_mut(shard.wrapping_sub(stretch.start)) {
                    shard.push((bucket as u16, entry | number));
                }
            }
        }
        Ok(shards.iter().map(|ids| Shard::new(ids)).collect())
    }

    /// `shards` are those of all the stretches, in order.
    pub fn index(&self, shards: Vec<Shard>) -> Index {
        Index { files: self.files.iter().cloned().map(Some).collect(), shape: self.shape, shards, unswept: 0 }
    }
}

impl Index {
    pub fn new(files: Vec<Arc<IdFile>>) -> io::Result<Self> {
        let (plan, mut shards) = (Plan::new(files), Vec::new());
        for stretch in plan.stretches() {
            shards.extend(plan.build(stretch)?);
        }
        Ok(plan.index(shards))
    }

    pub fn files(&self) -> impl Iterator<Item = &Arc<IdFile>> {
        self.files.iter().flatten()
    }

    pub fn len(&self) -> usize {
        self.files().map(|file| file.len).sum()
    }

    /// Adds the files that may have each of these ids, with the id's place among them.
    pub fn find<'a>(&'a self, ids: &[Fingerprint], found: &mut Vec<(usize, &'a Arc<IdFile>)>) {
        // In two passes, so that the processor fetches many buckets from memory at once.
        let bucket = |id: &Fingerprint| {
            let (shard, bucket, wanted) = self.shape.place(*id);
            (self.shards[shard].bucket(bucket), wanted)
        };
        let mask = self.shape.file_mask;
        for (place, (entries, wanted)) in ids.iter().map(bucket).collect::<Vec<_>>().into_iter().enumerate() {
            let Some(entries) = entries else {
                found.extend(self.files().map(|file| (place, file)));
                continue;
            };
            for entry in entries.iter().filter(|entry| *entry & !mask == wanted) {
                found.extend(self.files[usize::from(entry & mask)].as_ref().map(|file| (place, file)));
            }
        }
    }

    /// Forgets at once the files of the days before `oldest`. [`Self::sweep`] frees their entries bit by bit.
    pub fn forget_before(&mut self, oldest: Day) {
        for file in &mut self.files {
            if file.take_if(|file| file.day < oldest).is_some() {
                self.unswept = self.shards.len();
            }
        }
    }

    pub fn is_swept(&self) -> bool {
        self.unswept == 0
    }

    /// Frees the entries of forgotten files in one shard.
    pub fn sweep(&mut self) {
        let Some(last) = self.unswept.checked_sub(1) else { return };
        self.unswept = last;
        let (shard, mut kept) = (&self.shards[last], Vec::new());
        for bucket in 0..BUCKETS {
            let Some(entries) = shard.bucket(bucket) else { return };
            let is_kept = |entry: &&u16| self.files[usize::from(**entry & self.shape.file_mask)].is_some();
            kept.extend(entries.iter().filter(is_kept).map(|entry| (bucket as u16, *entry)));
        }
        self.shards[last] = Shard::new(&kept);
    }
}
