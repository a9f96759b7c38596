//! Names the closed batches and uploads them, all but the last step that would make them appear.

use std::collections::HashSet;

use bytes::Buf;
use futures::{StreamExt, TryStreamExt, stream};
use indexmap::{IndexMap, IndexSet};
use jiff::SignedDuration;
use sluice_model::clean_folder;
use tokio::sync::Semaphore;

use super::pack::{Batch, read_extent};
use crate::{
    Error,
    context::{Context, REQUESTS},
    error::Result,
    output::{Namer, Piece, format_time, frame},
    state::{Destination, SlotFiles, Staged, State, UploadsFile, encode},
};

/// S3 takes 10,000 parts.
const MAX_PARTS: usize = 9000;

/// How many parts of full size are in memory at once.
const PARTS_AT_ONCE: usize = 4;

#[derive(Clone)]
pub(super) struct Uploads {
    /// The file that lists them.
    pub list: String,
    pub lanes: Vec<Vec<Staged>>,
    pub witnesses: Vec<Staged>,
}

fn folder(cx: &Context, target: Destination) -> String {
    match (target, &cx.slot.spec.output) {
        (Destination::Output, Some(output)) => clean_folder(&output.folder),
        _ => clean_folder(&cx.slot.rejects_folder()),
    }
}

/// Gives each batch a key that no other has.
pub(super) async fn name(cx: &Context, closed: Vec<Batch>, state: &mut State) -> Result<Vec<(String, Batch)>> {
    let (mut named, mut taken) = (Vec::new(), HashSet::new());
    for batch in closed {
        let time = cx.now().max(state.last_name_time + SignedDuration::from_micros(1));
        state.last_name_time = time;
        if batch.target == Destination::Rejects {
            let slot = cx.slot.slot.as_ref().map_or_else(String::new, |slot| format!("_{slot}"));
            named.push((format!("{}/{}{slot}.jl.gz", folder(cx, batch.target), format_time(time)), batch));
            continue;
        }
        let message = "output: is gone, but partial batches wait for it; put it back until openItems is 0";
        let output = cx.slot.spec.output.as_ref().ok_or_else(|| Error::Stalled(message.into()))?;
        let (namer, lane) = (Namer { slot: &cx.slot, output }, &batch.stored.lane);
        let mut key = namer.key(lane, time, 1)?;
        // A name with the whole time in it is unique. Any other may be that of an earlier batch, which its reader
        // may already have taken away.
        if !key.contains(&format_time(time)) {
            let mut unrecorded = 0;
            let number = match &lane.job {
                Some(job) => state.job_names.entry(job.key.clone()).or_default().entry(key.clone()).or_default(),
                None => &mut unrecorded,
            };
            loop {
                *number += 1;
                key = namer.key(lane, time, *number)?;
                if taken.insert(key.clone()) && cx.retry(|| cx.output.stat(&key)).await?.is_none() {
                    break;
                }
            }
        }
        state.counts.batches += 1;
        named.push((key, batch));
    }
    Ok(named)
}

pub(super) async fn stage(files: &SlotFiles, named: Vec<(String, Batch)>) -> Result<Option<Uploads>> {
    if named.is_empty() {
        return Ok(None);
    }
    let cx = &*files.cx;
    let begin_all = |keys: Vec<(Destination, String)>| {
        let begin = move |(target, key): (Destination, String)| async move {
            let upload = cx.retry(|| cx.target(target).begin_upload(&key, "")).await?;
            Ok::<_, Error>(Staged { target, upload, tags: Vec::new() })
        };
        stream::iter(keys).map(begin).buffered(REQUESTS).try_collect::<Vec<_>>()
    };
    // A witness is begun first, so that a rule which sweeps old uploads takes it no later than the others.
    let targets: IndexSet<_> = named.iter().map(|(_, batch)| batch.target).collect();
    let witnesses =
        begin_all(targets.into_iter().map(|target| (target, format!("{}/_witness", folder(cx, target)))).collect())
            .await?;
    let uploads = begin_all(named.iter().map(|(key, batch)| (batch.target, key.clone())).collect()).await?;

    // Listed before they hold any data, so that a crash never leaves data which nothing will clear away.
    let list = files.new_name("uploads");
    files.put(&list, encode(&UploadsFile { uploads: [&witnesses[..], &uploads].concat() })).await?;
    let memory = &Semaphore::new(PARTS_AT_ONCE * cx.sizes.part);
    let fill = |((_, batch), mut staged): ((String, Batch), Staged)| async move {
        let lane = (batch.target, batch.stored.lane.clone());
        staged.tags = send_parts(files, &staged, batch, memory).await?;
        Ok::<_, Error>((lane, staged))
    };
    let pairs: Vec<_> = named.into_iter().zip(uploads).collect();
    let filled = stream::iter(pairs).map(fill).buffered(REQUESTS).try_collect::<Vec<_>>().await?;
    let mut lanes: IndexMap<_, Vec<_>> = IndexMap::new();
    filled.into_iter().for_each(|(lane, staged)| lanes.entry(lane).or_default().push(staged));
    Ok(Some(Uploads { list, lanes: lanes.into_values().collect(), witnesses }))
}

async fn send_parts(files: &SlotFiles, staged: &Staged, batch: Batch, memory: &Semaphore) -> Result<Vec<String>> {
    let (cx, frame) = (&files.cx, frame(&batch.stored.lane)?);
    let size =
        batch.stored.extents.iter().map(|extent| extent.length).chain(batch.pieces.iter().map(Piece::len)).sum::<u64>()
            as usize;
    let _memory = memory.acquire_many(size.min(cx.sizes.part) as u32).await;
    let part_size = cx.sizes.part.max(size / MAX_PARTS);
    let stored = stream::iter(batch.stored.extents).then(|extent| async move { read_extent(files, &extent).await });
    let new = stream::iter(batch.pieces).then(|piece| async { Ok(piece.into_bytes().await?) });
    let mut contents = stored.chain(new).boxed();

    let (mut tags, mut part, mut skip, mut left) = (Vec::new(), frame.header, frame.skip, size);
    while let Some(mut data) = contents.try_next().await? {
        part.reserve(left.min(part_size + cx.sizes.piece).saturating_sub(part.len()));
        left -= data.len();
        data.advance(std::mem::take(&mut skip));
        part.extend_from_slice(&data);
        if left == 0 {
            part.extend_from_slice(frame.footer);
        }
        if left == 0 || part.len() >= part_size {
            let (number, data) = (tags.len() as u32 + 1, bytes::Bytes::from(std::mem::take(&mut part)));
            tags.push(cx.retry(|| cx.target(staged.target).put_part(&staged.upload, number, data.clone())).await?);
        }
    }
    Ok(tags)
}

pub(super) async fn abort(cx: &Context, uploads: &[Staged]) -> Result<()> {
    for staged in uploads {
        cx.retry(|| cx.target(staged.target).abort_upload(&staged.upload)).await?;
    }
    Ok(())
}
