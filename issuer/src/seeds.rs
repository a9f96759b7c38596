//! Seeds: requests that are taken from each record, or each item after the steps, and pushed to a crawl's frontier in Redis.

use std::{collections::HashMap, sync::Arc};

use sluice_model::{SeedsKeyType, issuer::SeedsFrom};

use crate::{
    Error,
    block::{Block, Blocks, Seed, Stage},
    context::Context,
    cpu,
    error::Result,
    expr::Expr,
    json::{self, Item},
};

/// Puts the seeds that are selected `from` each record or item in its block's ledger. A URL that cannot be fetched is skipped, since pages link to
/// anything. A record whose selection is no URL at all is set aside.
pub(crate) fn select(cx: &Arc<Context>, from: SeedsFrom, blocks: Blocks) -> Result<Blocks> {
    let entries = cx.slot.spec.seeds.iter().enumerate().filter(|(_, seeds)| seeds.from.unwrap_or_default() == from);
    let selections = entries.map(|(output, seeds)| Ok((output, Expr::new(&seeds.select).map_err(Error::Stalled)?)));
    let stage = if from == SeedsFrom::Item { Stage::ItemSeeds } else { Stage::Seeds };
    let selector = Selector { selections: selections.collect::<Result<_>>()?, stage, cx: Arc::clone(cx) };
    if selector.selections.is_empty() {
        return Ok(blocks);
    }
    Ok(cpu::map(blocks, Block::bytes, move |block| selector.select(block)))
}

struct Selector {
    cx: Arc<Context>,
    /// Each with the index of its entry in `seeds`.
    selections: Vec<(usize, Expr)>,
    stage: Stage,
}

impl Selector {
    fn select(&self, mut block: Block) -> Block {
        if block.input.exploded && self.stage == Stage::Seeds {
            return block;
        }
        let (mut next, mut keys, mut skipped) = (block.successor(), HashMap::new(), Vec::new());
        for (item, origin) in block.items() {
            let source =
                block.input.source_after_steps(item, origin).map_or_else(|| block.input.source.clone(), json::identity);
            match self.seeds_of(item, source, &mut keys, &mut skipped) {
                Ok(seeds) => {
                    next.ledger.seeds.extend(seeds);
                    next.ledger.pass(self.stage);
                    next.push_item(item, origin.clone());
                }
                Err(reason) => next.ledger.fail(self.stage, origin, item.text, reason),
            }
        }
        if let Some(first) = skipped.first() {
            tracing::warn!(
                issuer = self.cx.slot.name,
                input = block.input.key,
                skipped = skipped.len(),
                "seeds that are not absolute URLs are skipped, such as {:?}",
                &first[..first.floor_char_boundary(200)]
            );
        }
        next
    }

    fn seeds_of(
        &self,
        item: Item<'_>,
        source: String,
        keys: &mut HashMap<String, Vec<String>>,
        skipped: &mut Vec<String>,
    ) -> Result<Vec<Seed>, String> {
        if !keys.contains_key(&source) {
            keys.insert(source.clone(), self.keys(&source)?);
        }
        let mut seeds = Vec::new();
        for &(output, ref selection) in &self.selections {
            let key = &keys[&source][output];
            let selected = selection.eval(item).map_err(|error| format!("seeds[{output}].select: {error}"))?;
            let one = (selected.first() != Some(&b'[')).then_some(&*selected);
            for value in json::elements(&selected).chain(one).filter(|value| !matches!(*value, b"null" | b"\"\"")) {
                let url = json::field(value, "url").unwrap_or(value);
                if url.first() != Some(&b'"') {
                    return Err(format!(
                        "seeds[{output}].select: gave a value that is neither a URL nor an object with a url"
                    ));
                }
                let url = json::identity(url);
                if is_fetchable(&url) {
                    let text = if value.starts_with(b"{") { request_text(value) } else { url };
                    seeds.push(Seed { output, key: key.clone(), text });
                } else {
                    skipped.push(url);
                }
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

/// Scrapy wants `SCHEME://`, `data:` or `about:`.
fn is_fetchable(url: &str) -> bool {
    let Some((scheme, rest)) = url.trim_start().split_once(':') else { return false };
    let is_scheme = scheme.starts_with(|c: char| c.is_ascii_alphabetic())
        && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
    is_scheme && (rest.starts_with("//") || matches!(scheme, "data" | "about"))
}

/// scrapy-redis sends the fields that it does not know as a form, whose values Scrapy takes only as strings.
fn request_text(object: &[u8]) -> String {
    let fields = json::members(object).filter(|(_, value)| *value != b"null").map(|(name, value)| {
        let value = if *json::unescape(name) == *b"meta" { value.to_vec() } else { form_value(value) };
        [name, b":", &value].concat()
    });
    json::identity(&[b"{", &fields.collect::<Vec<_>>().join(&b',')[..], b"}"].concat())
}

fn form_value(value: &[u8]) -> Vec<u8> {
    match value.first() {
        Some(b'"' | b'{') => value.to_vec(),
        Some(b'[') => {
            let values: Vec<_> = json::elements(value).filter(|value| *value != b"null").map(form_value).collect();
            [b"[", &values.join(&b',')[..], b"]"].concat()
        }
        _ => [b"\"", value, b"\""].concat(),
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
        let mut seeds: Vec<_> = seeds.iter().filter(|seed| seed.output == index).collect();
        // In cluster mode, each key may be on another node.
        seeds.sort_by_key(|seed| &seed.key);
        for chunk in seeds.chunk_by(|a, b| a.key == b.key).flat_map(|of_key| of_key.chunks(1000)) {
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
