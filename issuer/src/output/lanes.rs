//! Finds each row's lane. What it finds holds for later blocks too, since a tiny file has nearly a lane for each item.

use std::collections::BTreeMap;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use jiff::Timestamp;
use sluice_model::{Slot, issuer::Output};

use super::{Batches, Routed, route::Row};
use crate::{
    json,
    state::{JobName, Lane},
};

/// Past this many, the sources of earlier blocks are forgotten.
const MAX_SOURCES: usize = 1024;

pub(crate) struct Lanes {
    /// What all lanes have in common for as long as the job is the same.
    common: Lane,
    slots: Vec<Slot>,
    by_source: bool,
    by_job: bool,
    /// By their JSON.
    sources: IndexMap<Vec<u8>, Source, RandomState>,
    /// For each source of the current block, its place in `sources`.
    current: Vec<usize>,
    /// [`Batches::numbering`], as it was when the indexes were found.
    numbering: u64,
}

struct Source {
    name: String,
    /// For each slot, the lane's index among the batches.
    indexes: BTreeMap<u32, usize>,
}

impl Lanes {
    pub fn new(output: &Output) -> Self {
        Self {
            common: Lane {
                format: output.format,
                columns: output.columns.clone(),
                style: output.style(),
                ..Lane::default()
            },
            slots: output.slots(),
            by_source: output.separate_by_source,
            by_job: output.is_named_by_job(),
            sources: IndexMap::default(),
            current: Vec::new(),
            numbering: 0,
        }
    }

    /// Prepares for a block's rows, and gives the names of its sources.
    pub fn enter(&mut self, block: &Routed, batches: &Batches) -> impl Iterator<Item = &String> {
        let job = block.input.job.as_ref().filter(|_| self.by_job);
        let is_other_job = job.map(|job| (&job.key, &job.spider, &job.args))
            != self.common.job.as_ref().map(|job| (&job.key, &job.spider, &job.args));
        if is_other_job || self.numbering != batches.numbering || self.sources.len() > MAX_SOURCES {
            self.common.job =
                job.map(|job| JobName { key: job.key.clone(), spider: job.spider.clone(), args: job.args.clone() });
            self.numbering = batches.numbering;
            self.sources.clear();
        }
        self.current.clear();
        for text in &block.sources {
            let known = self.sources.get_index_of(text);
            let source = || Source { name: json::identity(text), indexes: BTreeMap::new() };
            self.current.push(known.unwrap_or_else(|| self.sources.insert_full(text.clone(), source()).0));
        }
        self.current.iter().map(|place| &self.sources[*place].name)
    }

    /// Adds a row of the block that was entered last to its batch.
    pub fn push(&mut self, batches: &mut Batches, row: &Row, text: &[u8], now: Timestamp) {
        let place = self.current[row.source as usize];
        let known = self.sources[place].indexes.get(&row.slot).copied();
        let index = known.unwrap_or_else(|| {
            let index = batches.index(self.lane(row.slot, &self.sources[place].name));
            self.sources[place].indexes.insert(row.slot, index);
            index
        });
        batches.push(index, text, &self.sources[place].name, now);
    }

    /// The lane of a batch that has no items.
    pub fn of_empty(&self, source: &str) -> Lane {
        Lane { job: None, ..self.lane(0, source) }
    }

    fn lane(&self, slot: u32, source: &str) -> Lane {
        let (slot, source) = (self.slots.get(slot as usize).cloned(), self.by_source.then(|| source.to_owned()));
        Lane { slot, source, ..self.common.clone() }
    }
}
