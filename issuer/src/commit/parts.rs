//! Cuts a closed batch's file into the parts of an upload.

use bytes::Bytes;
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use sluice_store::Pieces;
use tokio::sync::Semaphore;

use super::pack::{Batch, read_extents};
use crate::{
    context::Context,
    error::Result,
    output::{Piece, batch_file},
    state::SlotFiles,
};

/// S3 takes 10,000 parts, and a file's size is only estimated.
const MAX_PARTS: usize = 5000;

/// How many parts of full size are in memory at once.
pub(super) const PARTS_AT_ONCE: usize = 4;

/// The bytes that the parts under way may take together.
pub(super) struct PartMemory(Semaphore);

impl PartMemory {
    pub fn new(cx: &Context) -> Self {
        Self(Semaphore::new(PARTS_AT_ONCE * cx.sizes.part))
    }
}

/// Waits for memory, and gives the parts of the batch's file.
pub(super) async fn parts_of<'a>(
    files: &'a SlotFiles,
    batch: Batch,
    memory: &'a PartMemory,
) -> BoxStream<'a, Result<Pieces>> {
    let lengths = batch.stored.extents.iter().map(|extent| extent.length).chain(batch.pieces.iter().map(Piece::len));
    let (size, least) = (lengths.sum::<u64>() as usize, files.cx.sizes.part);
    let permit = memory.0.acquire_many(size.min(least) as u32).await;
    let stored = read_extents(files, batch.stored.extents);
    let new = stream::iter(batch.pieces).then(|piece| async { Ok(piece.into_bytes().await?) });
    let file = batch_file(&batch.stored.lane, stored.chain(new).boxed());
    equal_parts(file, least.max(size / MAX_PARTS)).inspect(move |_| _ = &permit).boxed()
}

/// All parts but the last have exactly `part_size` bytes, as R2 requires. An empty file has one empty part.
fn equal_parts(file: BoxStream<'_, Result<Bytes>>, part_size: usize) -> impl stream::Stream<Item = Result<Pieces>> {
    stream::try_unfold((file.fuse(), Bytes::new(), true), move |(mut file, mut rest, is_first)| async move {
        let mut part = Pieces::default();
        while part.len() < part_size {
            if rest.is_empty() {
                let Some(more) = file.try_next().await? else { break };
                rest = more;
            }
            part.push(rest.split_to(rest.len().min(part_size - part.len())));
        }
        Ok((is_first || !part.is_empty()).then_some((part, (file, rest, false))))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn every_part_but_the_last_has_one_size_however_the_file_comes() {
        let cases: [(&[&'static str], &[&str]); 4] = [
            (&["a", "", "bcdefgh", "ij"], &["abcd", "efgh", "ij"]),
            (&["abcdefgh"], &["abcd", "efgh"]),
            (&["ab"], &["ab"]),
            (&[], &[""]),
        ];
        for (pieces, wanted) in cases {
            let file = stream::iter(pieces).map(|piece| Ok(Bytes::from(*piece))).boxed();
            assert_eq!(equal_parts(file, 4).map_ok(Pieces::join).try_collect::<Vec<_>>().await.unwrap(), wanted);
        }
    }
}
