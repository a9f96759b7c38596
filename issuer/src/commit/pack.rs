//! Stores what is not yet in a full batch. Open batches refer to packs, so a commit writes only what is new.

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream, stream::FuturesUnordered};
use indexmap::IndexMap;
use sluice_store::Pieces;

use crate::{
    context::REQUESTS,
    error::Result,
    output::{Cut, Piece},
    state::{Destination, Extent, Lane, OpenBatch, SlotFiles},
};

/// A batch's short tail is written again with its new bytes, up to this size, so that a trickle leaves few extents.
const MAX_REWRITTEN_BYTES: u64 = 1 << 20;

/// So many of a batch's extents are read at once, if together they are no longer than this share of a part.
const SHORT_EXTENTS: usize = 4;

/// A batch, with the bytes that follow its extents.
pub(super) struct Batch {
    pub destination: Destination,
    pub stored: OpenBatch,
    pub pieces: Vec<Piece>,
}

/// Takes the batches that the cuts touch out of `open`, and gives those that close and those that only grew.
pub(super) async fn sort_cuts(cuts: Vec<Cut>, open: &mut Vec<OpenBatch>) -> Result<(Vec<Batch>, Vec<Batch>)> {
    let mut untouched: IndexMap<Lane, OpenBatch> = open.drain(..).map(|batch| (batch.lane.clone(), batch)).collect();
    let (mut closed, mut grown) = (Vec::new(), Vec::new());
    for Cut { destination, mut batch, pieces, closes } in cuts {
        if let Some(earlier) =
            (destination == Destination::Output).then(|| untouched.swap_remove(&batch.lane)).flatten()
        {
            batch.extents = earlier.extents;
        }
        let pieces = stream::iter(pieces).then(|piece| piece).try_collect().await?;
        if closes { &mut closed } else { &mut grown }.push(Batch { destination, stored: batch, pieces });
    }
    open.extend(untouched.into_values());
    Ok((closed, grown))
}

/// The bytes of each, in order.
pub(super) fn read_extents(files: &SlotFiles, extents: Vec<Extent>) -> impl Stream<Item = Result<Bytes>> {
    let read = move |extent: Extent| async move {
        let (cx, key) = (&files.cx, files.paths.file(&extent.file));
        Ok(cx.retry(|| cx.store.read(&key, None, extent.start..extent.start + extent.length)).await?)
    };
    let longest = extents.iter().map(|extent| extent.length as usize).fold(1, usize::max);
    stream::iter(extents).map(read).buffered((files.cx.sizes.part / SHORT_EXTENTS / longest).clamp(1, SHORT_EXTENTS))
}

/// Writes the batches' new bytes to packs, and puts the batches back in `open`.
pub(super) async fn pack(files: &SlotFiles, mut grown: Vec<Batch>, open: &mut Vec<OpenBatch>) -> Result<()> {
    let tails: Vec<_> = grown.iter_mut().map(take_tail).collect();
    let read_tail = |tail| read_extents(files, tail).map_ok(Piece::Memory).try_collect::<Vec<_>>();
    let mut tails = stream::iter(tails).map(read_tail).buffered(REQUESTS).boxed();
    let mut puts = FuturesUnordered::new();
    let put = |name: String, data: Pieces| async move { files.put(&name, data).await };
    let mut current: Option<(String, Pieces)> = None;
    for Batch { stored: mut batch, pieces, .. } in grown {
        for piece in tails.try_next().await?.into_iter().flatten().chain(pieces) {
            let data = piece.into_bytes().await?;
            let (name, pack) = current.get_or_insert_with(|| (files.new_name("pack"), Pieces::default()));
            match batch.extents.last_mut().filter(|last| last.file == *name) {
                Some(last) => last.length += data.len() as u64,
                None => batch.extents.push(Extent {
                    file: name.clone(),
                    start: pack.len() as u64,
                    length: data.len() as u64,
                }),
            }
            pack.push(data);
            if let Some((name, pack)) = current.take_if(|(_, pack)| pack.len() as u64 >= files.cx.sizes.pack) {
                puts.push(put(name, pack));
                if puts.len() > 1 {
                    puts.try_next().await?;
                }
            }
        }
        open.push(batch);
    }
    puts.extend(current.map(|(name, pack)| put(name, pack)));
    puts.try_collect().await
}

/// Takes off the last extents for as long as each is at most twice as long as all that follows it.
fn take_tail(batch: &mut Batch) -> Vec<Extent> {
    let mut length: u64 = batch.pieces.iter().map(Piece::len).sum();
    let mut tail = Vec::new();
    while let Some(last) =
        batch.stored.extents.pop_if(|last| last.length <= length * 2 && last.length + length <= MAX_REWRITTEN_BYTES)
    {
        length += last.length;
        tail.insert(0, last);
    }
    tail
}
