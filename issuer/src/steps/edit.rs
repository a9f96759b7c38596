//! The steps that look at one item at a time: `filter`, `set` and `remove`, and the stamping of `source` before them.

use std::collections::{BTreeMap, BTreeSet};

use super::compile;
use crate::{
    Error,
    block::{Block, Origin, Stage},
    expr::{self, Expr},
    json::{self, Item},
};

pub enum Edit {
    Source,
    Filter(usize, Expr),
    Set(usize, Vec<(String, Expr)>),
    Remove(usize, BTreeSet<String>),
}

impl Edit {
    pub fn set(index: usize, fields: &BTreeMap<String, String>) -> Result<Self, Error> {
        let field = |(name, text): (&String, &String)| {
            Ok((name.clone(), compile(&format!("steps[{index}].set.{name}"), text)?))
        };
        Ok(Self::Set(index, fields.iter().map(field).collect::<Result<_, Error>>()?))
    }

    pub fn apply(&self, block: Block) -> Block {
        match self {
            Self::Source => stamp_source(block),
            Self::Filter(index, test) => each(block, *index, |out, item, origin| {
                if expr::is_true(&test.eval(item).map_err(|error| format!("filter: {error}"))?) {
                    out.push_item(item, origin);
                } else {
                    out.ledger.counts.filtered += 1;
                }
                Ok(())
            }),
            Self::Set(index, fields) => {
                let sets_source = fields.iter().any(|(name, _)| name == "source");
                each(block, *index, |out, item, mut origin| {
                    let values =
                        fields.iter().map(|(name, expr)| expr.eval(item).map_err(|e| format!("set.{name}: {e}")));
                    let values = values.collect::<Result<Vec<_>, _>>()?;
                    let edits: Vec<_> =
                        fields.iter().zip(&values).map(|((name, _), v)| (&**name, Some(&**v))).collect();
                    origin.source_added &= !sets_source;
                    out.push_edited(item, &edits, origin).map_err(|fault| format!("set: the item would be {fault}"))
                })
            }
            Self::Remove(index, names) => {
                let edits: Vec<_> = names.iter().map(|name| (name.as_str(), None)).collect();
                each(block, *index, |out, item, origin| {
                    out.push_edited(item, &edits, origin).map_err(|fault| format!("remove: the item would be {fault}"))
                })
            }
        }
    }
}

fn each(mut block: Block, index: usize, step: impl Fn(&mut Block, Item<'_>, Origin) -> Result<(), String>) -> Block {
    if index < block.input.first_step {
        return block;
    }
    let mut out = block.successor();
    for (item, origin) in block.items() {
        match step(&mut out, item, origin.clone()) {
            Ok(()) => out.ledger.pass(Stage::Step(index)),
            Err(reason) => out.ledger.fail(Stage::Step(index), origin, item.text, format!("steps[{index}].{reason}")),
        }
    }
    out
}

fn stamp_source(mut block: Block) -> Block {
    // A replayed item that a step had made goes on as that step left it.
    if block.input.first_step == 0 && block.items().any(|(item, _)| block.input.own_source(item).is_none()) {
        let (mut out, source) = (block.successor(), json::quoted(&block.input.source));
        for (item, origin) in block.items() {
            let stamped = Origin { source_added: true, ..origin.clone() };
            if block.input.own_source(item).is_some() {
                out.push_item(item, origin.clone());
            } else if let Err(fault) = out.push_edited(item, &[("source", Some(&source))], stamped) {
                out.ledger.fail(Stage::Step(0), origin, item.text, format!("with its source the item is {fault}"));
            }
        }
        block = out;
    }
    block.keep_originals();
    block
}
