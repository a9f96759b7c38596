//! What every part of a running slot shares: its spec, its stores, its clock and its thresholds.

use std::{path::PathBuf, sync::Arc};

use jiff::Timestamp;
use sluice_model::{OUTPUT_CREDENTIALS_PREFIX, messages::SlotSpec};
use sluice_store::Store;

use crate::{Control, block::BLOCK_BYTES, block::Seed, error::Result, redis::Servers};

/// How many small requests are made at once.
pub(crate) const REQUESTS: usize = 32;

pub(crate) const LONG_PAGE: usize = 10_000;

pub(crate) struct Context {
    pub slot: SlotSpec,
    pub control: Control,
    /// Holds the inputs, the state and the rejects.
    pub store: Arc<dyn Store>,
    pub output: Arc<dyn Store>,
    pub redis: Arc<Servers>,
    /// None for Redis.
    pub frontier: Option<Arc<dyn Frontier>>,
    pub scratch: PathBuf,
    pub clock: Box<dyn Fn() -> Timestamp + Send + Sync>,
    /// When this process first ran a slot. Of two pods of one run, the later one owns the slot.
    pub started: Timestamp,
    pub sizes: Sizes,
}

/// Takes seeds in place of Redis, which does not run on the simulation's clock.
#[async_trait::async_trait]
pub(crate) trait Frontier: Send + Sync {
    /// May be repeated with the same seeds.
    async fn push(&self, cx: &Context, seeds: &[Seed]) -> Result<()>;
}

/// Thresholds that only the simulation changes, so that small data crosses them all.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sizes {
    /// A listing of the input starts with a short page, so that reading starts soon.
    pub first_page: usize,
    pub page: usize,
    /// One read of an input.
    pub chunk: u64,
    /// Inputs of this size in all are decoded at once, however many they are.
    pub decoded_ahead: u64,
    pub block: usize,
    /// Items are compressed in pieces of this much text.
    pub piece: usize,
    pub pack: u64,
    /// One part of an upload.
    pub part: usize,
    /// Reading waits for a commit at this much new text, or at this many closed batches.
    pub commit_bytes: u64,
    pub commit_count: usize,
    /// A commit is due at this many inputs.
    pub commit_inputs: usize,
    /// Reading waits at this many. A slot that is told to stop may have three times as many to remove.
    pub most_inputs: usize,
    /// Fingerprints that are held in memory before they go to disk.
    pub recent_ids: usize,
    /// The most fingerprints in one snapshot.
    pub snapshot_ids: u64,
    /// With `changes`: the items in one of a run's files, and the most in a range that is compared at once.
    pub run_file: usize,
    pub range: u64,
}

impl Sizes {
    pub fn new(max_memory: u64) -> Self {
        Self {
            first_page: 1000,
            page: LONG_PAGE,
            chunk: 4 << 20,
            decoded_ahead: 2 << 20,
            block: BLOCK_BYTES,
            piece: 384 << 10,
            pack: 16 << 20,
            part: 8 << 20,
            commit_bytes: max_memory,
            commit_count: 1000,
            commit_inputs: 1000,
            most_inputs: 1000,
            recent_ids: 900_000,
            snapshot_ids: 2 << 20,
            run_file: (max_memory / 16).min(64 << 20) as usize,
            range: 8 << 20,
        }
    }

    fn of(slot: &SlotSpec) -> Self {
        let (sizes, files) = (Self::new(slot.spec.max_memory), slot.spec.input.files());
        let removes_in_bulk =
            slot.storage.bucket().is_none() && files.is_some_and(|files| files.processed_folder.is_none());
        if removes_in_bulk { Self { commit_inputs: 2500, most_inputs: 10_000, ..sizes } } else { sizes }
    }
}

impl Context {
    pub async fn open(slot: SlotSpec, control: Control) -> Result<Self> {
        static STARTED: std::sync::LazyLock<Timestamp> = std::sync::LazyLock::new(Timestamp::now);
        let store = sluice_store::open(&slot.storage, "").await?;
        let output = match slot.spec.output.as_ref().and_then(|output| output.storage.as_ref()) {
            Some(storage) => sluice_store::open(storage, OUTPUT_CREDENTIALS_PREFIX).await?,
            None => Arc::clone(&store),
        };
        Ok(Self {
            redis: Arc::new(Servers::new(&slot.spec)?),
            scratch: sluice_store::scratch::folder(),
            frontier: None,
            clock: Box::new(Timestamp::now),
            started: *STARTED,
            sizes: Sizes::of(&slot),
            slot,
            control,
            store,
            output,
        })
    }

    /// The same stores and clock, for another slot of the issuer or for an earlier run of this one.
    pub fn with(self: &Arc<Self>, slot: SlotSpec, control: Control) -> Arc<Self> {
        let own = Arc::clone(self);
        Arc::new(Self {
            slot,
            control,
            store: Arc::clone(&self.store),
            output: Arc::clone(&self.output),
            redis: Arc::clone(&self.redis),
            frontier: self.frontier.clone(),
            scratch: self.scratch.clone(),
            clock: Box::new(move || own.now()),
            started: self.started,
            sizes: self.sizes,
        })
    }

    pub fn now(&self) -> Timestamp {
        (self.clock)()
    }

    /// Whether the run ends once its input is drained.
    pub fn is_draining(&self) -> bool {
        self.slot.spec.close_on_no_inputs || self.control.drain.is_cancelled()
    }

    pub fn show_waiting(&self, reason: Option<String>) {
        self.control.status.send_if_modified(|status| std::mem::replace(&mut status.waiting, reason) != status.waiting);
    }
}
