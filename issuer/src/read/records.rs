//! What a decoder gives: records as JSON text, which is yet to be scanned, and rejects.

use std::{mem, ops::Range, sync::Arc};

use bytes::Bytes;

use crate::block::{Block, InputInfo, Ledger, Mark, Reject};

#[derive(Default)]
pub(crate) struct Records {
    pub text: Vec<u8>,
    /// Each with the line on which it starts.
    pub ranges: Vec<(u64, Range<usize>)>,
    pub rejects: Vec<Reject>,
    /// The line and the cause, where a record was passed over that only the whole file can bring back.
    pub damage: Option<(u64, String)>,
}

impl Records {
    pub fn scan(self, info: Arc<InputInfo>, mark: Mark) -> Block {
        let mut block = Block::new(info, mark, Ledger::default());
        block.ledger.counts.read += self.rejects.len() as u64;
        self.rejects.into_iter().for_each(|reject| block.ledger.reject(reject));
        block.scan(self.text, &self.ranges);
        block
    }
}

/// Gathers the records of one input, less those that an earlier run committed.
pub(super) struct Collector {
    /// The finished records and then the unfinished one. A decoder writes here.
    pub text: Vec<u8>,
    /// Where the unfinished record starts.
    pub start: usize,
    /// The line on which it starts. In Parquet, its row.
    pub line: u64,
    /// Records so far, the committed ones included.
    pub count: u64,
    committed: u64,
    finished: Records,
    rejected_bytes: usize,
}

impl Collector {
    pub fn new(committed: u64) -> Self {
        let finished = Records::default();
        Self { text: Vec::new(), start: 0, line: 1, count: 0, committed, finished, rejected_bytes: 0 }
    }

    /// The size of the finished records.
    pub fn ready_bytes(&self) -> usize {
        self.start + self.rejected_bytes
    }

    /// Adds a record that lies in the text.
    pub fn push(&mut self, range: Range<usize>) {
        self.count += 1;
        if self.count > self.committed {
            self.finished.ranges.push((self.line, range));
        }
    }

    /// Adds all the unfinished text as a record.
    pub fn push_unfinished(&mut self) {
        self.push(self.start..self.text.len());
        self.start = self.text.len();
    }

    pub fn drop_unfinished(&mut self) {
        self.text.truncate(self.start);
    }

    /// Adds a record that is no item.
    pub fn reject(&mut self, reason: String, text: Bytes) {
        self.count += 1;
        if self.count > self.committed {
            self.rejected_bytes += reason.len() + text.len();
            self.finished.rejects.push(Reject::unread(self.line, reason, text));
        }
    }

    /// The same, and the whole file is set aside once it has been read.
    pub fn reject_and_keep_file(&mut self, reason: String, text: Bytes) {
        if self.count >= self.committed {
            self.finished.damage.get_or_insert_with(|| (self.line, format!("a record is {reason}")));
        }
        self.reject(reason, text);
    }

    /// Hands over the finished records.
    pub fn take(&mut self) -> Records {
        let unfinished = self.text.split_off(mem::take(&mut self.start));
        self.rejected_bytes = 0;
        Records { text: mem::replace(&mut self.text, unfinished), ..mem::take(&mut self.finished) }
    }
}
