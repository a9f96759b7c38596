//! Checks that a deduplicator's input was routed for the slots that it has. A slot remembers only its own ids, so an
//! item that belongs to another would be issued a second time.

use std::collections::HashSet;

use futures::{StreamExt, TryStreamExt};
use sluice_model::neighbours::Routing;

use crate::{
    Error,
    block::{Block, Blocks},
    context::Context,
    error::Result,
    expr::Expr,
    fingerprint::Fingerprint,
    json::Item,
    output::fingerprint,
    window::Window,
};

/// One rule routed all of a batch. Under a rule that matters, each value that it routed by is out of place with a chance
/// of at least a half, so this many distinct ones in each block tell.
const SAMPLE: usize = 32;

/// It works with any mixture of batches, since one state then has the whole history.
pub(crate) const READ_WITHOUT_SLOTS: &str = "read the folder with input.files.folder and no slots until those batches \
    are gone, then put the slots back. The history moves along both times";

pub(crate) struct Router {
    by: Expr,
    slots: u32,
}

impl Router {
    pub fn new(routing: &Routing) -> Result<Self> {
        Ok(Self { by: Expr::new(&routing.by).map_err(Error::Stalled)?, slots: routing.slots })
    }

    /// None for an item that has nothing to be routed by.
    pub fn slot_of(&self, item: Item<'_>) -> Option<u32> {
        Some(self.value_of(item)?.slot(self.slots))
    }

    fn value_of(&self, item: Item<'_>) -> Option<Fingerprint> {
        fingerprint(&self.by.eval(item).ok()?, &mut Vec::new()).ok()
    }

    /// The slot and the line of an item that does not belong to the slot `own`.
    fn find_stray(&self, block: &Block, own: u32) -> Option<(u32, u64)> {
        let mut seen = HashSet::new();
        let values = block.items().filter_map(|(item, origin)| Some((self.value_of(item)?, origin.line)));
        let sample = values.filter(|(value, _)| seen.insert(*value)).take(SAMPLE);
        sample.map(|(value, line)| (value.slot(self.slots), line)).find(|(slot, _)| *slot != own)
    }
}

/// Ends the blocks with a stall at the first that shows an item of another slot.
pub(crate) fn check_routing(cx: &Context, routing: Option<Routing>, blocks: Blocks) -> Result<Blocks> {
    let has_history = cx.slot.spec.dedupe.enabled && Window::of(&cx.slot)? != Window::Process;
    if has_history && routing.is_none() && cx.slot.slots.len() > 1 && cx.slot.spec.input.files().is_some() {
        let cause =
            "how the input is routed is not known yet, so a batch for another number of slots would issue ids again";
        tracing::info!(issuer = cx.slot.name, "{cause}; input.files.issuer makes it known");
    }
    let Some((routing, own)) = routing.filter(|_| has_history).zip(cx.slot.slot_name().parse::<u32>().ok()) else {
        return Ok(blocks);
    };
    let (router, prefix) = (Router::new(&routing)?, cx.slot.input_prefix());
    let check = move |block: Block| {
        let stray = block.input.key.starts_with(&prefix).then(|| router.find_stray(&block, own));
        let Some((slot, line)) = stray.flatten() else { return Ok(block) };
        Err(Error::Stalled(format!(
            "input.files: {} was not routed for {} slots by {}: its line {line} belongs to slot {slot}, and may have been \
             issued there; {READ_WITHOUT_SLOTS}",
            block.input.key, routing.slots, routing.by
        )))
    };
    Ok(blocks.and_then(move |block| std::future::ready(check(block))).boxed())
}
