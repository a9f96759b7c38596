//! Cuts a closed batch's file into the parts of an upload.

use bytes::{Bytes, BytesMut};
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use tokio::sync::Semaphore;

use super::pack::{Batch, read_extent};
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
) -> BoxStream<'a, Result<Bytes>> {
    let lengths = batch.stored.extents.iter().map(|extent| extent.length).chain(batch.pieces.iter().map(Piece::len));
    let (size, least) = (lengths.sum::<u64>() as usize, files.cx.sizes.part);
    let permit = memory.0.acquire_many(size.min(least) as u32).await;
    let stored =
        stream::iter(batch.stored.extents).then(move |extent| async move { read_extent(files, &extent).await });
    let new = stream::iter(batch.pieces).then(|piece| async { Ok(piece.into_bytes().await?) });
    let file = batch_file(&batch.stored.lane, stored.chain(new).boxed());
    equal_parts(file, size, least.max(size / MAX_PARTS)).inspect(move |_| _ = &permit).boxed()
}

/// All parts but the last have exactly `part_size` bytes, as R2 requires. An empty file has one empty part.
fn equal_parts(
    file: BoxStream<'_, Result<Bytes>>,
    estimate: usize,
    part_size: usize,
) -> impl stream::Stream<Item = Result<Bytes>> {
    stream::try_unfold((file.fuse(), Bytes::new(), 0_usize), move |(mut file, mut rest, number)| async move {
        let expected = estimate.saturating_sub(number * part_size) + 1024;
        let mut part = BytesMut::with_capacity(part_size.min(expected));
        while part.len() < part_size {
            if rest.is_empty() {
                let Some(more) = file.try_next().await? else { break };
                rest = more;
            }
            part.extend_from_slice(&rest.split_to(rest.len().min(part_size - part.len())));
        }
        Ok((number == 0 || !part.is_empty()).then(|| (part.freeze(), (file, rest, number + 1))))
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
            assert_eq!(equal_parts(file, 0, 4).try_collect::<Vec<_>>().await.unwrap(), wanted);
        }
    }
}
