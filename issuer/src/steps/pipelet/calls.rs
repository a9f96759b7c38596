//! The calls that the blocks in hand need, in input order, and the blocks that are made of their results.

use std::{
    collections::{BTreeMap, VecDeque},
    mem,
    ops::Range,
    path::PathBuf,
    sync::Arc,
};

use super::{
    held::{Chunk, Held},
    protocol,
};
use crate::{
    Error,
    block::{Block, Mark, Origin, Stage},
    json,
    steps::outlet,
};

/// How far the pool reads ahead of a slow call, to keep the other threads busy.
const MAX_BYTES: usize = 32 << 20;
const MAX_CALLS: usize = 64 << 10;
const MAX_BLOCKS: usize = 8 << 10;

/// A call's place in input order. One with several items takes as many places, so that it can be split.
pub type Place = u64;

#[derive(Clone, PartialEq)]
pub enum Work {
    StartInput,
    /// These items of the call's block.
    Consume(Range<usize>),
    EndInput,
}

pub struct Call {
    pub block: Arc<Block>,
    pub work: Work,
    pub failures: u32,
    /// Whether its process may have no other call meanwhile.
    pub alone: bool,
    /// Set once it is over: the reason, if its item is set aside.
    pub outcome: Option<Result<(), String>>,
    chunks: VecDeque<Chunk>,
    made: usize,
    passed_on: usize,
}

impl Call {
    fn new(block: &Arc<Block>, work: Work, alone: bool) -> Self {
        let (block, chunks) = (Arc::clone(block), VecDeque::new());
        Self { block, work, failures: 0, alone, outcome: None, chunks, made: 0, passed_on: 0 }
    }

    pub fn items(&self) -> Range<usize> {
        if let Work::Consume(items) = &self.work { items.clone() } else { 0..0 }
    }

    pub fn push_body(&self, out: &mut Vec<u8>) {
        match self.work {
            Work::StartInput => out.extend(protocol::input_body("start_input", &self.block.input)),
            Work::EndInput => out.extend(protocol::input_body("end_input", &self.block.input)),
            Work::Consume(_) => protocol::push_consume_body(out, self.items().map(|at| self.block.item(at).0.text)),
        }
    }

    /// The origin of the next item that it made.
    fn origin(&self) -> Origin {
        let items = self.items();
        match items.len() {
            0 => Origin { source_added: true, ..Origin::default() },
            1 if self.made == 1 => self.block.item(items.start).1.clone(),
            // A replay of what it was given would issue the others again.
            1 => Origin { original: None, ..self.block.item(items.start).1.clone() },
            // Nothing says which item of a batch became which, so a later reject must keep the item itself.
            given => {
                let origin = self.block.item(items.start + self.passed_on.min(given - 1)).1;
                Origin { line: if given == self.made { origin.line } else { 0 }, original: None, ..*origin }
            }
        }
    }
}

/// A block that is being made, up to the place at which the next one starts.
struct Making {
    out: Block,
    end: Place,
    bytes: usize,
}

pub struct Calls {
    /// The step's.
    index: usize,
    calls: BTreeMap<Place, Call>,
    making: VecDeque<Making>,
    held: Held,
    next_place: Place,
    bytes: usize,
    pub within_input: bool,
}

impl Calls {
    pub fn new(index: usize, scratch: PathBuf) -> Self {
        let (calls, making, held) = (BTreeMap::new(), VecDeque::new(), Held::new(scratch));
        Self { index, calls, making, held, next_place: 0, bytes: 0, within_input: false }
    }

    pub fn is_empty(&self) -> bool {
        self.making.is_empty()
    }

    pub fn has_room(&self) -> bool {
        self.bytes < MAX_BYTES && self.calls.len() < MAX_CALLS && self.making.len() < MAX_BLOCKS
    }

    /// While results are piling up, only the call that they wait for is started.
    pub fn may_start(&self, place: Place) -> bool {
        !self.held.is_spilling() || self.calls.first_key_value().is_some_and(|(first, _)| *first == place)
    }

    pub fn at(&mut self, place: Place) -> &mut Call {
        self.calls.get_mut(&place).expect("a call is kept until it is over")
    }

    /// Adds the calls for a block, with `start_input` and `end_input` if it is to be `bracketed`.
    pub fn admit(&mut self, mut block: Block, batch: usize, bracketed: bool) -> Vec<Place> {
        if self.index < block.input.first_step {
            self.making.push_back(Making { out: block, end: self.next_place, bytes: 0 });
            return Vec::new();
        }
        let mark = if bracketed { outlet::held(block.mark) } else { block.mark };
        let out = Block::new(Arc::clone(&block.input), mark, mem::take(&mut block.ledger));
        let block = Arc::new(block);
        let (count, bytes) = (block.items().len(), block.bytes());
        let starts = !mem::replace(&mut self.within_input, mark != Mark::End);
        let works = (bracketed && starts)
            .then_some(Work::StartInput)
            .into_iter()
            .chain((0..count).step_by(batch).map(|first| Work::Consume(first..count.min(first + batch))))
            .chain((bracketed && mark == Mark::End).then_some(Work::EndInput));
        let mut places = Vec::new();
        for work in works {
            let alone = !matches!(work, Work::Consume(_));
            let (place, call) = (self.next_place, Call::new(&block, work, alone));
            self.next_place += call.items().len().max(1) as u64;
            self.calls.insert(place, call);
            places.push(place);
        }
        self.bytes += bytes;
        self.making.push_back(Making { out, end: self.next_place, bytes });
        places
    }

    /// Replaces a call with one for each of its items.
    pub fn split(&mut self, place: Place) -> Range<Place> {
        self.forget_results(place);
        let call = self.at(place);
        let (block, items, alone) = (Arc::clone(&call.block), call.items(), call.alone);
        let places = place..place + items.len() as u64;
        self.calls.extend(places.clone().zip(items.map(|at| Call::new(&block, Work::Consume(at..at + 1), alone))));
        places
    }

    pub fn add_results(&mut self, place: Place, lines: Vec<u8>) -> Result<(), Error> {
        if !lines.is_empty() {
            let made = memchr::memchr_iter(b'\n', &lines).count();
            let chunk = self.held.put(lines)?;
            let call = self.at(place);
            call.made += made;
            call.chunks.push_back(chunk);
        }
        Ok(())
    }

    pub fn forget_results(&mut self, place: Place) {
        let call = self.at(place);
        call.made = 0;
        mem::take(&mut call.chunks).into_iter().for_each(|chunk| self.held.discard(chunk));
    }

    /// The next block that can be passed on.
    pub fn next_block(&mut self) -> Result<Option<Block>, Error> {
        let mut block = self.make_block(Stage::Step(self.index))?;
        block.iter_mut().for_each(|block| block.keep_made(self.index + 1));
        Ok(block)
    }

    fn make_block(&mut self, stage: Stage) -> Result<Option<Block>, Error> {
        let Some(Making { out, end, .. }) = self.making.front_mut() else { return Ok(None) };
        while let Some(mut first) = self.calls.first_entry().filter(|first| first.key() < end) {
            let call = first.get_mut();
            match &call.outcome {
                // Rejects are not kept waiting, so that `stopAfter` ends an outage early.
                None => return Ok((!out.ledger.rejects.is_empty()).then(|| outlet::cut(out))),
                Some(Err(reason)) => {
                    let (item, origin) = call.block.item(call.items().start);
                    out.ledger.fail(stage, origin, item.text, reason.clone());
                }
                Some(Ok(())) => {
                    while let Some(chunk) = call.chunks.pop_front() {
                        push_lines(out, call, &self.held.take(chunk)?, stage);
                        if let Some(full) = outlet::cut_if_full(out) {
                            return Ok(Some(full));
                        }
                    }
                    out.ledger.count_made(call.items().len() as u64, call.made as u64);
                    if !call.items().is_empty() {
                        out.ledger.pass(stage);
                    }
                }
            }
            first.remove();
        }
        Ok(self.making.pop_front().map(|done| {
            self.bytes -= done.bytes;
            done.out
        }))
    }
}

fn push_lines(out: &mut Block, call: &mut Call, lines: &[u8], stage: Stage) {
    let given = call.items().next().and_then(|first| call.block.item(first).0.get("source"));
    let (mut start, stamp) = (0, json::unescape(given.unwrap_or_default()).into_owned());
    for end in memchr::memchr_iter(b'\n', lines) {
        let (text, mut origin) = (&lines[start..end], call.origin());
        // A source that the pipelet chose is the item's own.
        let is_stamp = |source| [stamp.as_slice(), out.input.source.as_bytes()].contains(&&*json::unescape(source));
        origin.source_added = origin.source_added && json::field(text, "source").is_none_or(is_stamp);
        if let Err(fault) = out.push(text, origin) {
            out.ledger.fail(stage, &call.origin(), text, format!("the pipelet gave an item {fault}"));
        }
        call.passed_on += 1;
        start = end + 1;
    }
}
