//! `publish: atEnd`: each closed batch is kept under `_sluice/`, and its inputs stay, until the whole run is decided.
//! Rejects appear as they are found.

use std::collections::BTreeMap;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use indexmap::IndexMap;
use sha2::{Digest, Sha256};

use super::{
    Committer,
    as_ready::{AsReady, begin_witnesses},
    names::Named,
    parts::{PartMemory, parts_of},
    publisher::{Published, Publisher, Staging},
    uploads,
};
use crate::{
    changes::Taken,
    context::REQUESTS,
    cpu,
    error::Result,
    fingerprint::Fingerprint,
    state::{
        Destination, Held, HeldBatch, Lease, Measured, Phase, Publishing, Removal, Removing, SlotFiles, Staged, State,
        add_snapshots,
    },
    window::Day,
};

/// How far a run that holds its work back has come.
pub(crate) struct RunProgress {
    pub measured: Measured,
    /// The run's distinct ids since the last commit.
    pub ids: BTreeMap<Day, Vec<Fingerprint>>,
    /// With `changes`, its items since then.
    pub taken: Taken,
    pub drained: bool,
}

impl RunProgress {
    pub(super) async fn store(self, files: &SlotFiles, held: &mut Held) -> Result<()> {
        (held.measured, held.drained) = (self.measured, self.drained);
        self.taken.store(files, &mut held.changes).await?;
        add_snapshots(files, self.ids, &mut held.ids).await
    }
}

pub(super) struct AtEnd;

#[async_trait]
impl Publisher for AtEnd {
    async fn stage(
        &self,
        files: &SlotFiles,
        batches: Vec<Named>,
        removals: Vec<Removal>,
        state: &mut State,
    ) -> Result<Staging> {
        // Batches that an earlier run left under `asReady` have no run to wait for.
        if state.held.is_none() {
            return AsReady.stage(files, batches, removals, state).await;
        }
        let (output, rejects): (Vec<_>, _) =
            batches.into_iter().partition(|named| named.batch.destination == Destination::Output);
        let memory = &PartMemory::new(&files.cx);
        let keep = stream::iter(output).map(|named| keep(files, named, memory)).buffered(REQUESTS).try_collect();
        let copies = removals.iter().filter_map(copy_of_file_set_aside).collect();
        let (staging, kept): (_, Vec<_>) =
            tokio::try_join!(biased; AsReady.stage(files, rejects, copies, state), keep)?;
        if let Some(held) = &mut state.held {
            held.batches.extend(kept);
            held.removals.extend(removals);
        }
        Ok(staging)
    }

    /// Rejects at each commit, and held batches only in [`Committer::release`].
    async fn publish(&self, files: &SlotFiles, lease: &Lease, batches: Publishing, is_own: bool) -> Result<Published> {
        AsReady.publish(files, lease, batches, is_own).await
    }
}

/// A reject names the place of a file that was set aside, so a copy goes there at once.
fn copy_of_file_set_aside(removal: &Removal) -> Option<Removal> {
    match removal.clone() {
        Removal::File { file, copy_to: copy_to @ Some(_), .. } => Some(Removal::File { file, copy_to, delete: false }),
        _ => None,
    }
}

async fn keep(files: &SlotFiles, Named { key, batch, .. }: Named, memory: &PartMemory) -> Result<HeldBatch> {
    let lane = serde_json::to_vec(&batch.stored.lane).expect("a lane is plain JSON");
    let mut held = HeldBatch {
        staged: Staged::new(Destination::Output, key),
        lane: format!("{:016x}", Fingerprint::of(&lane).number() as u64),
        items: batch.stored.items,
        bytes: 0,
        sha256: String::new(),
    };
    let mut hash = files.cx.slot.spec.manifest().map(|_| Sha256::new());
    let mut parts = parts_of(files, batch, memory).await;
    while let Some(part) = parts.try_next().await? {
        let (name, data) = (files.new_name("part"), part.clone());
        let hashing = hash.map(|hash| cpu::spawn(data.len(), move || data.iter().fold(hash, Sha256::chain_update)));
        held.bytes += part.len() as u64;
        files.put(&name, part).await?;
        held.staged.copy.push(name);
        hash = futures::future::OptionFuture::from(hashing).await;
    }
    held.sha256 = hash.iter().flat_map(|hash| hash.clone().finalize()).map(|byte| format!("{byte:02x}")).collect();
    Ok(held)
}

impl Committer {
    /// From here on, no commit has any effect until [`Self::release`].
    pub fn hold_back(&mut self) {
        if self.state.held.is_none() {
            self.state.held = Some(Box::new(Held::begin(&self.files.cx.slot, self.state.clone())));
        }
    }

    /// For a run that is decided: commits its held work as one, and takes that through the protocol's last steps.
    pub async fn release(&mut self, publishes_empty: bool) -> Result<()> {
        let (files, mut state) = (&self.files, self.state.clone());
        let Some(held) = state.held.take() else { return Ok(()) };
        let mut lanes: IndexMap<_, Vec<_>> = IndexMap::new();
        for batch in held.batches {
            if batch.items > 0 || publishes_empty {
                lanes.entry(batch.lane).or_default().push(batch.staged);
            } else {
                state.counts.batches -= 1;
            }
        }
        let mut publishing = None;
        if !lanes.is_empty() {
            let names_are_unique = files.cx.slot.spec.output.as_ref().is_some_and(|output| output.file_name.is_none());
            let witnesses = begin_witnesses(&files.cx, [Destination::Output], names_are_unique).await?;
            publishing = Some(Publishing {
                commit: uploads::list(files, witnesses.clone()).await?,
                lanes: lanes.into_values().collect(),
                witnesses,
                reader_waits: files.cx.slot.output_read_by_issuer,
                ..Publishing::default()
            });
        }
        let phase = Phase::first(publishing, Removing { removals: held.removals.into(), seeds: None });
        self.write_head_and_publish(state, phase).await?.finish().await
    }
}
