//! The part of a history that is on disk. Any thread may ask it, so the sequencer need not wait for the disk.

use std::{
    future::ready,
    io,
    sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard},
};

use futures::{FutureExt, StreamExt, TryStreamExt, future::Either, stream::BoxStream};
use tokio::task::spawn_blocking;

use super::index::Index;
use crate::{cpu, error::Result, fingerprint::Fingerprint, output::Routed, window::Day};

/// Fewer ids than this are looked up in less time than it takes to hand them to another thread.
const FEW_IDS: usize = 64;

/// The indexes, oldest and largest first.
#[derive(Clone, Default)]
pub(crate) struct OldIds(Arc<RwLock<Vec<Index>>>);

impl OldIds {
    /// Sets the blocks' `issued_on`, for several at once.
    pub fn look_ahead(self, blocks: BoxStream<'static, Result<Routed>>) -> BoxStream<'static, Result<Routed>> {
        let start = move |mut block: Routed| {
            let (old_ids, is_quick) = (self.clone(), block.rows.len() < FEW_IDS || self.indexes().is_empty());
            let look = move || {
                if !old_ids.indexes().is_empty() {
                    block.issued_on = old_ids.find(&block.ids(), Day(0))?;
                }
                Ok(block)
            };
            // Not on the CPU threads, which have other work while the disk is waited for.
            match is_quick {
                true => Either::Left(ready(look())),
                false => Either::Right(spawn_blocking(look).map(|looked| looked.expect("a lookup does not panic"))),
            }
        };
        cpu::in_order(blocks.map_ok(start).boxed(), cpu::threads() + 2)
    }

    /// For each id that was recorded on `since` or later, one such day.
    pub(super) fn find(&self, ids: &[Fingerprint], since: Day) -> io::Result<Vec<Option<Day>>> {
        let (indexes, mut files) = (self.indexes(), Vec::new());
        indexes.iter().for_each(|index| index.find(ids, &mut files));
        let files = files.into_iter().filter(|(_, file)| file.day >= since);
        let reads: Vec<_> = files.map(|(place, file)| (place, Arc::clone(file), file.page_of(ids[place]))).collect();
        drop(indexes);
        // With all the reads under way at once, they take little longer than one.
        reads.iter().skip(1).for_each(|(_, file, page)| file.expect(*page));
        let mut days = vec![None; ids.len()];
        for (place, file, page) in reads {
            if days[place].is_none() && file.has(page, ids[place])? {
                days[place] = Some(file.day);
            }
        }
        Ok(days)
    }

    pub(super) fn indexes(&self) -> RwLockReadGuard<'_, Vec<Index>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn indexes_mut(&self) -> RwLockWriteGuard<'_, Vec<Index>> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}
