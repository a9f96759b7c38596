//! Cuts what a step makes of one block into blocks of the usual size.

use std::{mem, sync::Arc};

use crate::block::{BLOCK_BYTES, Block, Ledger, Mark};

/// Takes what `block` has so far, and leaves an empty one with its mark.
pub fn cut(block: &mut Block) -> Block {
    let rest = Block::new(Arc::clone(&block.input), block.mark, Ledger::default());
    let mut taken = mem::replace(block, rest);
    taken.mark = Mark::Within;
    taken
}

pub fn cut_if_full(block: &mut Block) -> Option<Block> {
    (block.bytes() >= BLOCK_BYTES).then(|| cut(block))
}

/// The mark that a step gives a block when it holds state until its input ends.
pub fn held(mark: Mark) -> Mark {
    if mark == Mark::End { Mark::End } else { Mark::Within }
}

impl Ledger {
    /// Notes that `given` items became `made` items.
    pub(super) fn count_made(&mut self, given: u64, made: u64) {
        self.counts.created += made.saturating_sub(given);
        self.counts.filtered += given.saturating_sub(made);
    }
}
