//! `explodeInputItems`: one record becomes an item for each element of an expression's result.

use super::outlet::cut_if_full;
use crate::{
    block::{Block, Origin, Stage},
    expr::{self, Expr},
    json::{self, Fault, Item},
};

pub struct Explode(pub Expr);

impl Explode {
    pub fn apply(&self, mut block: Block) -> Vec<Block> {
        if block.input.exploded {
            return vec![block];
        }
        let (mut made, mut out) = (Vec::new(), block.successor());
        for (record, origin) in block.items() {
            let result = self.0.eval(record).and_then(|value| match value.first() {
                Some(b'[' | b'{' | b'n') => Ok(value),
                _ => Err(format!("gives {}, not a list of objects", expr::kind(&value))),
            });
            let value = match result {
                Ok(value) => value,
                Err(reason) => {
                    out.ledger.fail(Stage::Explode, origin, record.text, format!("explodeInputItems: {reason}"));
                    continue;
                }
            };
            let source = block.input.own_source(record);
            let mut count = 0;
            for element in expr::flattened(&value).filter(|element| *element != b"null") {
                count += 1;
                match push_element(&mut out, element, source, origin.clone()) {
                    Ok(()) => out.ledger.pass(Stage::Explode),
                    Err(fault) => {
                        let reason = format!("explodeInputItems: element {count} is {fault}");
                        out.ledger.fail(Stage::Explode, origin, element, reason);
                    }
                }
                made.extend(cut_if_full(&mut out));
            }
            if count == 0 {
                out.ledger.pass(Stage::Explode);
            }
            out.ledger.count_made(1, count);
        }
        made.push(out);
        made
    }
}

fn push_element(out: &mut Block, text: &[u8], source: Option<&[u8]>, origin: Origin) -> Result<(), Fault> {
    if source.is_none() {
        return out.push(text, origin);
    }
    let mut members = Vec::new();
    json::scan(text, &mut members)?;
    let element = Item { text, members: &members };
    if out.input.own_source(element).is_some() {
        return out.push(text, origin);
    }
    out.push_edited(element, &[("source", source)], Origin { source_added: true, ..origin })
}
