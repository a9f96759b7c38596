//! The `validate` step, which sets aside the items that break a JSON Schema.

use serde_json::Value;
use sluice_model::json_schema::{self, Schema};

use crate::{
    Error,
    block::{Block, Blocks, Origin, Stage},
    cpu,
    json::Item,
};

/// The validator needs a tree, which takes many times the memory of its text.
const MAX_COMMAS: usize = 1_000_000;

pub struct Validate {
    index: usize,
    schema: Schema,
}

impl Validate {
    pub fn new(index: usize, spec: &json_schema::Validate) -> Result<Self, Error> {
        let schema = spec.compile().map_err(|fault| Error::Stalled(format!("steps[{index}].validate: {fault}")))?;
        Ok(Self { index, schema })
    }

    pub fn apply(self, blocks: Blocks) -> Blocks {
        // Even a small block goes to a CPU thread, for its large stack.
        cpu::map(blocks, |_| usize::MAX, move |block| self.sift(block))
    }

    fn sift(&self, mut block: Block) -> Block {
        if self.index < block.input.first_step {
            return block;
        }
        let (mut out, index) = (block.successor(), self.index);
        for (item, origin) in block.items() {
            match self.check(item, origin) {
                Ok(()) => {
                    out.push_item(item, origin.clone());
                    out.ledger.pass(Stage::Step(index));
                }
                Err(fault) => {
                    out.ledger.fail(Stage::Step(index), origin, item.text, format!("steps[{index}].validate: {fault}"));
                }
            }
        }
        out
    }

    fn check(&self, item: Item<'_>, origin: &Origin) -> Result<(), String> {
        if memchr::memchr_iter(b',', item.text).count() > MAX_COMMAS {
            return Err("the item is past the limit of a million values; remove its long lists first".into());
        }
        let mut tree: Value =
            serde_json::from_slice(item.text).map_err(|error| format!("the item cannot be checked: {error}"))?;
        // A schema that allows no other fields was not written for the one that the issuer adds.
        if let Some(fields) = tree.as_object_mut().filter(|_| origin.source_added && !self.schema.mentions_source()) {
            fields.remove("source");
        }
        self.schema.check(&tree)
    }
}
