//! The item pipeline, dedupe and the commit protocol.

pub mod block;
pub mod cpu;
pub mod expr;
pub mod json;
pub mod steps;

use sluice_crds::{Counts, SlotSpec, SlotStatus};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

/// How a driver steers a running slot and watches it.
#[derive(Clone, Debug, Default)]
pub struct Control {
    /// Commit what has been read, keep the partial batches for the next start, and end.
    pub stop: CancellationToken,
    /// Nothing more will arrive: read what is there, flush, and end.
    pub drain: CancellationToken,
    pub status: watch::Sender<SlotStatus>,
}

/// How a slot's run ended well.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ending {
    /// False when it was stopped before its input was drained.
    pub drained: bool,
    /// What this run committed.
    pub counts: Counts,
}

/// Why a slot's run ended badly, classed by what happens next. Nothing is lost in either case.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// Someone must act. The message names the cause and the way out.
    #[error("{0}")]
    Stalled(String),
    /// Running the slot again may work: storage or Redis stayed unreachable, or another writer took over.
    #[error("{0}")]
    Interrupted(String),
}

/// Serves one input slot until it is drained, is stopped or cannot go on.
pub async fn run(slot: SlotSpec, _control: Control) -> Result<Ending, Error> {
    Err(Error::Stalled(format!("{} has no engine", slot.name)))
}
