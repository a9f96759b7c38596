//! Limits the text that is inflated ahead of the pipeline. Many inputs are fetched at once, to hide the store's latency,
//! but each may hold many times its size, so only those at the front are decoded.

use std::collections::VecDeque;

use tokio_util::sync::{CancellationToken, DropGuard};

/// No more inputs are decoded at once, however small they are.
const MAX_INPUTS: usize = 64;

pub(crate) struct Room {
    /// So many inputs are decoded at once, however large they are.
    least_inputs: usize,
    /// More are, up to this size in all.
    bytes: u64,
    /// The sizes of the last inputs, each with a token that is cancelled when it has been read.
    line: VecDeque<(u64, CancellationToken)>,
    /// The token of the input before those.
    before: Option<CancellationToken>,
}

impl Room {
    pub fn new(least_inputs: usize, bytes: u64) -> Self {
        Self { least_inputs, bytes, line: VecDeque::new(), before: None }
    }

    /// Puts an input in the line. Gives the token that it waits for, and a guard to drop when it has been read. The
    /// guards must be dropped in the order of the line.
    pub fn add(&mut self, bytes: u64) -> (Option<CancellationToken>, DropGuard) {
        let own = CancellationToken::new();
        self.line.push_back((bytes.clamp(self.bytes / MAX_INPUTS as u64, self.bytes), own.clone()));
        while self.line.len() > self.least_inputs && self.line.iter().map(|(bytes, _)| bytes).sum::<u64>() > self.bytes
        {
            self.before = self.line.pop_front().map(|(_, token)| token);
        }
        (self.before.clone(), own.drop_guard())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_large_inputs_or_many_small_ones_are_decoded_and_each_that_is_read_lets_one_more_in() {
        for (bytes, at_once) in [(u64::MAX, 3), (1 << 20, 3), (256 << 10, 8), (0, 64)] {
            let mut room = Room::new(3, 2 << 20);
            let (waits, mut guards): (Vec<_>, VecDeque<_>) = (0..100).map(|_| room.add(bytes)).unzip();
            for read in 0..=100 {
                let may_begin = waits.iter().map(|token| token.as_ref().is_none_or(CancellationToken::is_cancelled));
                assert!(may_begin.eq((0..100).map(|place| place < read + at_once)), "{bytes} bytes, {read} read");
                guards.pop_front();
            }
        }
    }
}
