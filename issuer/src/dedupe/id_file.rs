//! Sorted fingerprints of one day on local disk, as a snapshot has them.
//!
//! Files are never merged. Ids that were issued together tend to come again together, so a recrawl reads from few
//! files at a time, and those stay in the page cache however large the history is.

use std::{fs::File, io, num::NonZero, ops::Range, os::unix::fs::FileExt, sync::Arc};

use rustix::fs::{Advice, fadvise};

use crate::{fingerprint::Fingerprint, window::Day};

/// Fingerprints in one read from disk: 4 KiB.
const PAGE: usize = 256;

pub(super) struct IdFile {
    /// Shared with others of its day, so that a long history needs few descriptors.
    disk: Arc<File>,
    start: u64,
    pub len: usize,
    pub day: Day,
    page_starts: Vec<Fingerprint>,
}

impl IdFile {
    /// The room on disk that so many bytes of fingerprints take.
    pub fn room(bytes: usize) -> u64 {
        bytes.next_multiple_of(PAGE * 16) as u64
    }

    pub fn write(disk: Arc<File>, start: u64, sorted: &[u8], day: Day) -> io::Result<Self> {
        disk.write_all_at(sorted, start)?;
        let page_starts = sorted.as_chunks().0.iter().step_by(PAGE).copied().map(Fingerprint).collect();
        Ok(Self { disk, start, len: sorted.len() / 16, day, page_starts })
    }

    /// The page that has the fingerprint, if any has.
    pub fn page_of(&self, id: Fingerprint) -> usize {
        self.page_starts.partition_point(|start| *start <= id).saturating_sub(1)
    }

    /// Has the kernel start to read a page, so that many reads are under way at once.
    pub fn expect(&self, page: usize) {
        _ = fadvise(&self.disk, self.offset(page), NonZero::new(PAGE as u64 * 16), Advice::WillNeed);
    }

    pub fn has(&self, page: usize, id: Fingerprint) -> io::Result<bool> {
        let mut ids = [[0; 16]; PAGE];
        let ids = &mut ids[..PAGE.min(self.len - page * PAGE)];
        self.disk.read_exact_at(ids.as_flattened_mut(), self.offset(page))?;
        Ok(ids.binary_search_by_key(&id, |stored| Fingerprint(*stored)).is_ok())
    }

    /// Replaces the content of `ids` with that of some pages.
    pub fn read(&self, pages: Range<usize>, ids: &mut Vec<[u8; 16]>) -> io::Result<()> {
        ids.resize(self.len.min(pages.end * PAGE).saturating_sub(pages.start * PAGE), [0; 16]);
        self.disk.read_exact_at(ids.as_flattened_mut(), self.offset(pages.start))
    }

    fn offset(&self, page: usize) -> u64 {
        self.start + (page * PAGE * 16) as u64
    }
}
