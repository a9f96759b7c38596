//! Seeds: requests that are taken from each record and pushed to a crawl's frontier in Redis.

use std::{collections::HashMap, sync::Arc};

use sluice_crds::SeedsKeyType;

use crate::{
    Error,
    block::{Block, Blocks, Seed, Stage},
    context::Context,
    cpu,
    error::Result,
    expr::Expr,
    json::{self, Item},
};

/// Puts each record's seeds in its block's ledger. A record with an unusable seed is set aside.
pub(crate) fn select(cx: &Arc<Context>, blocks: Blocks) -> Result<Blocks> {
    if cx.slot.spec.seeds.is_empty() {
        return Ok(blocks);
    }
    let selections = cx.slot.spec.seeds.iter().map(|seeds| Expr::new(&seeds.select).map_err(Error::Stalled));
    let selector = Selector { selections: selections.collect::<Result<_>>()?, cx: Arc::clone(cx) };
    Ok(cpu::map(blocks, Block::bytes, move |block| selector.select(block)))
}

struct Selector {
    cx: Arc<Context>,
    selections: Vec<Expr>,
}

impl Selector {
    fn select(&self, mut block: Block) -> Block {
        if block.input.exploded {
            return block;
        }
        let (mut next, mut keys) = (block.successor(), HashMap::new());
        for (item, origin) in block.items() {
            let source = block.input.own_source(item).map_or_else(|| block.input.source.clone(), json::identity);
            match self.seeds_of(item, source, &mut keys) {
                Ok(seeds) => {
                    next.ledger.seeds.extend(seeds);
                    next.ledger.pass(Stage::Seeds);
                    next.push_item(item, origin.clone());
                }
                Err(reason) => next.ledger.fail(Stage::Seeds, origin, item.text, reason),
            }
        }
        next
    }

    fn seeds_of(
        &self,
        item: Item<'_>,
        source: String,
        keys: &mut HashMap<String, Vec<String>>,
    ) -> Result<Vec<Seed>, String> {
        if !keys.contains_key(&source) {
            keys.insert(source.clone(), self.keys(&source)?);
        }
        let mut seeds = Vec::new();
        for (output, (selection, key)) in self.selections.iter().zip(&keys[&source]).enumerate() {
            let selected = selection.eval(item).map_err(|error| format!("seeds[{output}].select: {error}"))?;
            let one = (selected.first() != Some(&b'[')).then_some(&*selected);
            for value in json::elements(&selected).chain(one).filter(|value| !matches!(*value, b"null" | b"\"\"")) {
                let url = json::field(value, "url").unwrap_or(value);
                if url.first() != Some(&b'"') {
                    return Err(format!(
                        "seeds[{output}].select: gave a value that is neither a URL nor an object with a url"
                    ));
                }
                seeds.push(Seed { output, key: key.clone(), text: json::identity(value) });
            }
        }
        Ok(seeds)
    }

    fn keys(&self, source: &str) -> Result<Vec<String>, String> {
        let slot = &self.cx.slot;
        let variables = minijinja::context! { source, flow_id => slot.flow_id.as_deref().unwrap_or_default() };
        let render = |template: &str| crate::template::render(template, variables.clone());
        slot.spec
            .seeds
            .iter()
            .map(|seeds| render(&seeds.redis.key).map_err(|e| format!("seeds: redis.key: {e}")))
            .collect()
    }
}

/// Pushes committed seeds where a RedisSpider takes them first in, first out; from a zset, highest `priority` first.
pub(crate) async fn push(cx: &Context, seeds: &[Seed]) -> Result<()> {
    let outputs = &cx.slot.spec.seeds;
    if seeds.iter().any(|seed| seed.output >= outputs.len()) {
        let message = "seeds: committed seeds wait for an entry that was removed; put it back until they are pushed";
        return Err(Error::Stalled(message.into()));
    }
    for (index, output) in outputs.iter().enumerate() {
        let seeds: Vec<_> = seeds.iter().filter(|seed| seed.output == index).collect();
        for chunk in seeds.chunks(1000) {
            let mut pipeline = redis::pipe();
            for Seed { key, text, .. } in chunk {
                match output.redis.kind {
                    SeedsKeyType::List => pipeline.rpush(key, text),
                    SeedsKeyType::Set => pipeline.sadd(key, text),
                    SeedsKeyType::Zset => pipeline.zadd(key, text, priority(text)),
                };
            }
            let pipeline = &pipeline;
            cx.ask_redis(&output.redis.connection(), |mut redis| async move { pipeline.exec_async(&mut redis).await })
                .await?;
        }
    }
    Ok(())
}

fn priority(seed: &str) -> f64 {
    let seed: serde_json::Value = serde_json::from_str(seed).unwrap_or_default();
    seed["meta"]["priority"].as_f64().unwrap_or(0.0)
}
