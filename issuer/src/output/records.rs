//! With `changes`, what a block gives in place of rows: its items, to be compared once the run has them all.

use sluice_model::issuer::Pipeline;

use super::Stamps;
use crate::{
    block::Stage,
    fingerprint::Fingerprint,
    id_record::{Kind, Record},
    json::Item,
};

/// What one block adds to a run.
#[derive(Default)]
pub(crate) struct Records {
    pub text: Vec<u8>,
    pub items: u64,
    pub rejects_without_id: u64,
}

impl Records {
    pub fn push(&mut self, item: Item<'_>, stamps: &Stamps<'_>) {
        let mut unstamped = Vec::new();
        if stamps.source_added {
            item.write_edited(&[("source", None)], &mut unstamped);
        }
        let Stamps { id, source, input_source: input, .. } = *stamps;
        let mark = Record::mark(stamps.fingerprint.expect("changes needs dedupe"), Kind::Item);
        let item = if stamps.source_added { &unstamped } else { item.text };
        Record { id, source, input, item, ..mark }.write(&mut self.text);
        self.items += 1;
    }

    pub fn push_reject(&mut self, id: Option<Fingerprint>) {
        match id {
            Some(id) => Record::mark(id, Kind::Rejected).write(&mut self.text),
            None => self.rejects_without_id += 1,
        }
    }
}

/// Whether an item that fails at this stage has the id that it would have had at the end. A pipelet is taken to leave
/// an id alone, since nothing tells what it writes.
pub(crate) fn has_its_id(spec: &Pipeline, stage: Option<Stage>) -> bool {
    match stage {
        None | Some(Stage::Seeds | Stage::Explode) => false,
        Some(Stage::Step(index)) => !spec.steps.iter().skip(index).any(|step| spec.edits_id(step)),
        Some(_) => true,
    }
}
