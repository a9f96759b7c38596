//! `publish: asReady`: each batch is a multipart upload, begun before its commit and completed after it.

use std::collections::{HashMap, HashSet};

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use indexmap::{IndexMap, IndexSet};
use sluice_model::issuer::WhenInDoubt;

use super::{
    complete::complete_lanes,
    doubt,
    names::{Named, folder},
    parts::{PartMemory, parts_of},
    publisher::{Published, Publisher, Staging},
    uploads,
};
use crate::{
    Error,
    context::{Context, REQUESTS},
    error::Result,
    state::{Destination, Lease, Publishing, Removal, SlotFiles, Staged, Standing, State},
};

/// A batch is given this many new uploads in one start. A store that refuses them all will not take another.
const MAX_UPLOADS: u32 = 5;

pub(super) struct AsReady;

#[async_trait]
impl Publisher for AsReady {
    async fn stage(
        &self,
        files: &SlotFiles,
        batches: Vec<Named>,
        removals: Vec<Removal>,
        _: &mut State,
    ) -> Result<Staging> {
        if batches.is_empty() {
            return Ok(Staging { publishing: None, removals });
        }
        let cx = &*files.cx;
        // A witness is begun first, so that a rule which sweeps old uploads takes it no later than the others.
        let destinations: IndexSet<_> = batches.iter().map(|named| named.batch.destination).collect();
        let witnesses = begin_witnesses(cx, destinations, batches.iter().all(|named| named.is_unique)).await?;
        let staged = batches.iter().map(|named| Staged::new(named.batch.destination, named.key.clone())).collect();
        let staged = uploads::begin(cx, staged).await?;
        let commit = uploads::list(files, [&witnesses[..], &staged].concat()).await?;

        let (memory, keeps_copies) = (&PartMemory::new(cx), keeps_copies(cx));
        let send = |(Named { batch, .. }, mut staged): (Named, Staged)| async move {
            let lane = (batch.destination, batch.stored.lane.clone());
            let mut parts = parts_of(files, batch, memory).await;
            while let Some(part) = parts.try_next().await? {
                let part = cx.destination(staged.destination).ready_to_write(part);
                let copy = keeps_copies.then(|| files.new_name("part"));
                let keep = async { if let Some(name) = &copy { files.put(name, part.clone()).await } else { Ok(()) } };
                tokio::try_join!(biased; uploads::put_part(cx, &mut staged, part.clone()), keep)?;
                staged.copy.extend(copy);
            }
            Ok::<_, Error>((lane, staged))
        };
        let pairs: Vec<_> = batches.into_iter().zip(staged).collect();
        let sent: Vec<_> = stream::iter(pairs).map(send).buffered(REQUESTS).try_collect().await?;
        let mut lanes: IndexMap<_, Vec<_>> = IndexMap::new();
        sent.into_iter().for_each(|(lane, staged)| lanes.entry(lane).or_default().push(staged));
        let publishing = Publishing {
            commit,
            lanes: lanes.into_values().collect(),
            witnesses,
            reader_waits: cx.slot.output_read_by_issuer,
            ..Publishing::default()
        };
        Ok(Staging { publishing: Some(publishing), removals })
    }

    async fn publish(
        &self,
        files: &SlotFiles,
        lease: &Lease,
        mut publishing: Publishing,
        is_own: bool,
    ) -> Result<Published> {
        let cx = &*files.cx;
        let mut untried: HashSet<_> = publishing.batches().filter(|_| is_own).map(|b| b.upload.clone()).collect();
        let mut uploads_of: HashMap<String, u32> = HashMap::new();
        loop {
            let left = complete_lanes(cx, lease, &publishing, &mut untried).await?;
            if left.is_empty() {
                return Ok(Published::All);
            }
            if let Some(before) = publishing.before.clone() {
                return doubt::settle_without_copies(files, lease, publishing, left, before).await;
            }
            publishing.lanes = left;
            doubt::settle(files, lease, &mut publishing).await?;
            for batch in publishing.batches().filter(|batch| batch.standing == Standing::Unsent) {
                let count = uploads_of.entry(batch.write_id.clone()).or_default();
                *count += 1;
                if *count > MAX_UPLOADS {
                    return Err(doubt::stall_over_refusals(files, lease, &publishing, batch).await?);
                }
            }
            untried.extend(uploads::send_copies(files, &mut publishing).await?);
            lease.store_publishing(&publishing).await?;
        }
    }
}

/// Whether each part is also kept under `_sluice/`, to be sent again.
/// A folder's uploads fail only if someone deletes them, which is too rare to write each batch twice for.
fn keeps_copies(cx: &Context) -> bool {
    let is_resent = cx.slot.spec.output.as_ref().is_some_and(|output| output.when_in_doubt() == WhenInDoubt::Resend);
    // A commit that is held back is never taken back alone.
    is_resent
        || cx.slot.spec.publishes_at_end()
        || is_bucket(cx, Destination::Output)
        || is_bucket(cx, Destination::Rejects)
}

fn is_bucket(cx: &Context, destination: Destination) -> bool {
    let output = cx.slot.spec.output.as_ref().filter(|_| destination == Destination::Output);
    output.and_then(|output| output.storage.as_ref()).unwrap_or(&cx.slot.storage).bucket().is_some()
}

/// A witness is an upload that is never completed. While it exists, no sweep has taken the commit's uploads.
pub(super) async fn begin_witnesses(
    cx: &Context,
    destinations: impl IntoIterator<Item = Destination>,
    names_are_unique: bool,
) -> Result<Vec<Staged>> {
    let mut witnesses = Vec::new();
    for destination in destinations {
        // AWS ends an upload whose name is taken, and a witness would take that for a completion.
        let may_be_ended = is_bucket(cx, destination) && !names_are_unique;
        if cx.destination(destination).completes_atomically() && !may_be_ended {
            witnesses.push(Staged::new(destination, format!("{}/_witness", folder(cx, destination))));
        }
    }
    uploads::begin(cx, witnesses).await
}
