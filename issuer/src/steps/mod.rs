//! What happens to an item between being read and getting its id: explode, then `source`, then the steps.

use std::path::Path;

use sluice_crds::SlotSpec;

use crate::{Error, block::Blocks};

/// An issuer's explode and steps, ready to run.
pub struct Steps;

impl Steps {
    /// Compiles the expressions, starts the pipelets and checks their config, before any input is read. Merges may
    /// use half of `maxMemory` together, and spill to `scratch`. The spec's `env` is added to a pipelet's.
    pub async fn start(slot: &SlotSpec, _scratch: &Path) -> Result<Self, Error> {
        if slot.spec.explode_input_items.is_some() || !slot.spec.steps.is_empty() {
            return Err(Error::Stalled("steps are not built".into()));
        }
        Ok(Self)
    }

    /// One stream carries every input of the run. With no explode and no steps it is returned as it is.
    ///
    /// - Records are exploded, unless their input is `exploded` already. An element with no source gets its record's.
    /// - Before the first step, an item with no `InputInfo::own_source` gets its input's, its origin notes
    ///   `source_added`, and `Block::keep_originals` is called.
    /// - Order is kept, and each input gives exactly one `Mark::End`, on its last block, however empty.
    /// - A block may become several, which keeps each near `BLOCK_BYTES`: only the last has the mark, and the others
    ///   have `Mark::Within`. A step that holds state over a whole input turns each `Mark::After` into `Mark::Within`.
    /// - What has arrived is finished and passed on without waiting for more: the stream may be idle for hours.
    /// - Only a bounded number of blocks is taken ahead of the reader of the result, which may not poll for minutes.
    /// - Each stage tells the ledger of every item, with `pass` or `fail`. The engine enforces `rejects.stopAfter`.
    /// - An error ends the run with nothing more committed. Dropping the stream ends the pipelets' processes.
    pub fn apply(self, blocks: Blocks) -> Blocks {
        blocks
    }
}
