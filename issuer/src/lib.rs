//! The item pipeline, dedupe and the commit protocol.
//!
//! `input` → `read` → `seeds` → `steps` → `output::route` → `sequencer` → `commit`, driven by `engine`.

pub mod admin;
mod at_end;
pub mod block;
mod changes;
mod chunks;
mod commit;
mod context;
mod coverage;
pub mod cpu;
mod dedupe;
mod engine;
mod error;
pub mod expr;
mod file_names;
mod fingerprint;
mod folder_claim;
mod id_record;
mod input;
pub mod inspect;
pub mod json;
mod layout;
mod leftovers;
mod measure;
mod outage;
mod output;
mod probe;
mod quiet;
mod read;
mod redis;
mod rejects;
mod retention;
mod routing;
mod seeds;
mod sequencer;
#[cfg(test)]
mod simulation;
mod spreadsheet;
mod state;
pub mod steps;
mod stored_status;
mod template;
pub mod traceback;
mod window;

use std::sync::{Arc, OnceLock, atomic::AtomicU64};

pub use coverage::Coverage;
pub use error::Error;
use futures::future::BoxFuture;
pub use outage::Patience;
pub use output::TypeGuess;
pub use retention::{Pruned, Pruning};
use sluice_model::{Counts, SlotStatus, checks::Findings, messages::SlotSpec};
pub use stored_status::stored_status;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

/// How a driver steers a running slot and watches it.
#[derive(Clone, Debug, Default)]
pub struct Control {
    /// Commit what has been read, keep the partial batches for the next start, and end.
    pub stop: CancellationToken,
    /// Nothing more will arrive: read what is there, flush, and end.
    pub drain: CancellationToken,
    pub patience: Patience,
    pub status: watch::Sender<SlotStatus>,
    /// What did not fail the run, and someone should see.
    pub warnings: watch::Sender<Vec<String>>,
    /// Rises with each block that is read, and with each that leaves the steps.
    pub blocks: Arc<AtomicU64>,
    /// The slot's totals when it first loaded its state. For a task, those before its first attempt.
    pub counts_at_start: Arc<OnceLock<Counts>>,
    pub closing: watch::Sender<Closing>,
}

impl Control {
    /// For work on another slot, whose counts are not this one's to show.
    fn quiet(&self) -> Self {
        Self { status: Default::default(), counts_at_start: Default::default(), ..self.clone() }
    }
}

/// What the closing part of a run with `publish: atEnd` has made of it.
#[derive(Clone, Debug, Default)]
pub struct Closing {
    pub findings: Findings,
    /// The run is published, or will be by whoever has its state next.
    pub is_decided: bool,
    /// With `changes`: a later run has been decided, so this one never will be.
    pub is_superseded: bool,
}

/// How a slot's run ended well.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ending {
    /// False when it was stopped before its input was drained.
    pub drained: bool,
    /// What this run committed. A task's run includes its earlier attempts.
    pub counts: Counts,
}

/// Serves one input slot until it is drained, is stopped or cannot go on.
pub fn run(slot: SlotSpec, control: Control) -> BoxFuture<'static, Result<Ending, Error>> {
    Box::pin(async move { serve(Arc::new(context::Context::open(slot, control).await?)).await })
}

async fn serve(cx: Arc<context::Context>) -> Result<Ending, Error> {
    cx.control.status.send_modify(|status| cx.slot.slot_name().clone_into(&mut status.slot));
    let at_end = cx.slot.spec.publishes_at_end();
    let prepare = async {
        probe::probe_stores(&cx).await?;
        if at_end { Ok(()) } else { at_end::clear_the_way(&cx).await }
    };
    match cx.control.stop.run_until_cancelled(prepare).await.transpose()? {
        None => Ok(Ending::default()),
        Some(()) if at_end => at_end::run(&cx).await,
        Some(()) => engine::run(cx).await,
    }
}
