//! The open batches: what has been added to each since the last commit, and which have closed.

use std::{collections::BTreeSet, io, mem, sync::Arc};

use indexmap::IndexMap;
use jiff::Timestamp;
use sluice_model::issuer::Output;

use super::{Piece, Spool, encode_piece};
use crate::{
    context::Context,
    cpu::{self, Task},
    state::{Destination, Lane, OpenBatch, State},
};

/// Past this many open batches the oldest are flushed, so that a `source` with endless values cannot swell the head.
const MAX_OPEN: usize = 4096;

/// How many of a packed batch's sources hold back its flush.
const MAX_SOURCES: usize = 64;

/// What a commit adds to one batch.
pub(crate) struct Cut {
    pub destination: Destination,
    /// The batch with these pieces in it. The committer has its earlier bytes.
    pub batch: OpenBatch,
    pub pieces: Vec<Task<io::Result<Piece>>>,
    pub closes: bool,
}

/// The settings that decide which items share a batch, and what its bytes are.
pub(crate) fn shape(output: Option<&Output>) -> String {
    output.map_or_else(String::new, |o| {
        let by_job = o.is_named_by_job();
        let shape = serde_json::json!([
            o.format,
            o.columns,
            o.parallel_outputs,
            o.route_by,
            o.slot,
            o.separate_by_source,
            by_job
        ]);
        // The first release had no style, and its open batches stay open.
        let style = Some(o.style()).filter(|style| !style.is_default());
        style.map_or_else(|| shape.to_string(), |style| serde_json::json!([shape, style]).to_string())
    })
}

#[derive(Default)]
struct Filling {
    items: u64,
    opened: Timestamp,
    sources: BTreeSet<String>,
    /// The text added since the last commit.
    new_bytes: u64,
    text: Vec<u8>,
    pieces: Vec<Task<io::Result<Piece>>>,
}

pub(crate) struct Batches {
    destination: Destination,
    open: IndexMap<Lane, Filling>,
    closed: Vec<Cut>,
    spool: Arc<Spool>,
    file_size: u64,
    piece_bytes: usize,
    /// The text that is not compressed yet, and the most that may be.
    loose_bytes: usize,
    max_loose_bytes: usize,
    /// The text added since the last commit.
    pub new_bytes: u64,
    /// As much of it as is in closed batches.
    pub closed_bytes: u64,
    /// It changes when the lanes get other indexes.
    pub numbering: u64,
}

impl Batches {
    pub fn new(cx: &Context, spool: &Arc<Spool>, destination: Destination, file_size: u64) -> Self {
        Self {
            destination,
            open: IndexMap::new(),
            closed: Vec::new(),
            spool: Arc::clone(spool),
            file_size,
            piece_bytes: cx.sizes.piece,
            loose_bytes: 0,
            max_loose_bytes: cx.slot.spec.max_memory as usize / 16,
            new_bytes: 0,
            closed_bytes: 0,
            numbering: 0,
        }
    }

    /// Takes over the stored batches, and closes those that an edit of the spec has overtaken.
    pub fn restore(&mut self, state: &State, output: Option<&Output>) {
        for OpenBatch { lane, items, opened, sources, .. } in &state.open {
            let filling = Filling { items: *items, opened: *opened, sources: sources.clone(), ..Filling::default() };
            self.open.insert(lane.clone(), filling);
        }
        let (reshaped, file_size) = (state.shape != shape(output), self.file_size);
        (0..self.open.len()).for_each(|index| {
            if reshaped || self.open[index].items >= file_size {
                self.close(index);
            }
        });
    }

    /// The lane's index, which holds for as long as [`Self::numbering`] stays the same.
    pub fn index(&mut self, lane: Lane) -> usize {
        let entry = self.open.entry(lane);
        let index = entry.index();
        entry.or_default();
        index
    }

    pub fn push(&mut self, index: usize, row: &[u8], source: &str, now: Timestamp) {
        // Room that is not filled is not counted, so only a few lanes may have it.
        let may_have_room = self.open.len() * self.piece_bytes <= self.max_loose_bytes;
        let filling = &mut self.open[index];
        if filling.text.is_empty() && may_have_room {
            filling.text.reserve(self.piece_bytes);
        }
        if filling.items == 0 {
            filling.opened = now;
        }
        if filling.sources.len() < MAX_SOURCES && !filling.sources.contains(source) {
            filling.sources.insert(source.to_owned());
        }
        filling.items += 1;
        filling.new_bytes += row.len() as u64;
        filling.text.extend_from_slice(row);
        self.loose_bytes += row.len();
        self.new_bytes += row.len() as u64;
        if filling.items >= self.file_size {
            self.close(index);
        } else if filling.text.len() + row.len() > self.piece_bytes {
            self.compress(index);
        } else if self.loose_bytes > self.max_loose_bytes {
            let average = self.loose_bytes / self.open.len();
            (0..self.open.len()).for_each(|index| {
                if self.open[index].text.len() >= average {
                    self.compress(index);
                }
            });
        }
    }

    fn compress(&mut self, index: usize) {
        let Some((lane, filling)) = self.open.get_index_mut(index).filter(|(_, filling)| !filling.text.is_empty())
        else {
            return;
        };
        let (text, format, spool) = (mem::take(&mut filling.text), lane.format, Arc::clone(&self.spool));
        self.loose_bytes -= text.len();
        filling.pieces.push(cpu::spawn(text.len(), move || spool.hold(encode_piece(format, text)?)));
    }

    fn cut_one(&mut self, index: usize, closes: bool) -> Cut {
        self.compress(index);
        let (lane, filling) = self.open.get_index_mut(index).expect("the index is of a lane");
        let Filling { items, opened, ref sources, .. } = *filling;
        let batch = OpenBatch { lane: lane.clone(), items, opened, sources: sources.clone(), extents: Vec::new() };
        let new_bytes = mem::take(&mut filling.new_bytes);
        self.closed_bytes += if closes { new_bytes } else { 0 };
        Cut { destination: self.destination, batch, pieces: mem::take(&mut filling.pieces), closes }
    }

    fn close(&mut self, index: usize) {
        if self.open[index].items > 0 {
            let cut = self.cut_one(index, true);
            self.closed.push(cut);
            self.open[index] = Filling::default();
        }
    }

    /// Closes the lane's batch even if it has no items.
    pub fn close_empty(&mut self, lane: Lane) {
        let index = self.index(lane);
        let cut = self.cut_one(index, true);
        self.closed.push(cut);
    }

    /// Flushes the batches for which `is_due` holds, given their lane, opening time and sources.
    pub fn flush(&mut self, is_due: impl Fn(&Lane, Timestamp, &BTreeSet<String>) -> bool) {
        for index in 0..self.open.len() {
            if self.open.get_index(index).is_some_and(|(lane, filling)| is_due(lane, filling.opened, &filling.sources))
            {
                self.close(index);
            }
        }
    }

    pub fn has_open(&self) -> bool {
        self.open.values().any(|filling| filling.items > 0)
    }

    pub fn closed_len(&self) -> usize {
        self.closed.len()
    }

    /// Whether so many lanes have been opened since the last commit that they must be cut down before the next.
    pub fn is_crowded(&self) -> bool {
        self.open.len() > 2 * MAX_OPEN
    }

    /// Flushes the oldest batches past the limit, and forgets the lanes that hold nothing.
    pub fn cut_down(&mut self) {
        self.numbering += 1;
        self.open.retain(|_, filling| filling.items > 0);
        let excess = self.open.len().saturating_sub(MAX_OPEN);
        (0..excess).for_each(|index| self.close(index));
        self.open.drain(..excess);
    }

    /// Those that hold back a flush.
    pub fn sources(&self) -> impl Iterator<Item = &String> {
        self.open.values().flat_map(|filling| &filling.sources)
    }

    /// Hands over all that is new, closed batches first.
    pub fn cut(&mut self) -> Vec<Cut> {
        self.cut_down();
        let mut cuts = mem::take(&mut self.closed);
        for index in 0..self.open.len() {
            if !(self.open[index].text.is_empty() && self.open[index].pieces.is_empty()) {
                cuts.push(self.cut_one(index, false));
            }
        }
        (self.new_bytes, self.closed_bytes) = (0, 0);
        cuts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn endless_sources_are_cut_down_between_commits_and_lose_no_item() {
        let mut batches = Batches {
            destination: Destination::Output,
            open: IndexMap::new(),
            closed: Vec::new(),
            spool: Spool::new(u64::MAX, std::env::temp_dir()),
            file_size: 10,
            piece_bytes: 100,
            loose_bytes: 0,
            max_loose_bytes: usize::MAX,
            new_bytes: 0,
            closed_bytes: 0,
            numbering: 0,
        };
        let (count, format) = (2 * MAX_OPEN + 1, sluice_model::issuer::Format::Lines);
        for number in 0..count {
            assert!(!batches.is_crowded());
            let index = batches.index(Lane { source: Some(number.to_string()), format, ..Lane::default() });
            batches.push(index, b"{}\n", "", Timestamp::UNIX_EPOCH);
        }
        assert!(batches.is_crowded());
        batches.cut_down();
        assert_eq!((batches.open.len(), batches.closed_len()), (MAX_OPEN, count - MAX_OPEN));
        let cuts = batches.cut();
        assert!(cuts.iter().map(|cut| cut.batch.lane.source.clone().unwrap()).eq((0..count).map(|n| n.to_string())));
    }
}
