//! What happens to an item between being read and getting its id: explode, then `source`, then the steps.

mod edit;
mod explode;
mod merge;
mod outlet;
pub mod pipelet;
mod validate;

#[cfg(test)]
mod tests;

use std::path::Path;

use futures::{StreamExt, TryStreamExt, stream};
use sluice_model::{
    Storage,
    issuer::{Pipelet, Pipeline, Step},
    messages::SlotSpec,
};

use self::{edit::Edit, explode::Explode, merge::Merge, pipelet::Pool, validate::Validate};
use crate::{
    Error,
    block::{Block, Blocks},
    cpu,
    expr::Expr,
};

/// An issuer's explode and steps, ready to run.
pub struct Steps(Vec<Link>);

enum Link {
    Explode(Explode),
    /// Neighbours that look at one item at a time, and so share a trip to a CPU thread.
    Edits(Vec<Edit>),
    Validate(Validate),
    Merge(Box<Merge>),
    Pipelet(Box<Pool>),
}

impl Steps {
    /// Compiles the expressions, starts the pipelets and checks their config, before any input is read. Merges may
    /// use half of `maxMemory` together, and spill to `scratch`. The spec's `env` is added to a pipelet's.
    pub async fn start(slot: &SlotSpec, scratch: &Path) -> Result<Self, Error> {
        Self::of(&slot.spec, &slot.storage, scratch).await
    }

    /// What each pipelet has said of itself, by its name.
    pub(crate) fn descriptions(&self) -> std::collections::BTreeMap<String, pipelet::Description> {
        let described = |link: &Link| if let Link::Pipelet(pool) = link { Some(pool.described()) } else { None };
        self.0.iter().filter_map(described).collect()
    }

    /// One pipelet outside any slot.
    pub async fn only(pipelet: &Pipelet, scratch: &Path) -> Result<Self, Error> {
        let pool = Pool::start(0, "pipelet".into(), pipelet, Vec::new(), &Storage::default(), scratch).await?;
        Ok(Self(vec![Link::Edits(vec![Edit::Source]), Link::Pipelet(Box::new(pool))]))
    }

    /// Of `storage`, only the way to reach S3 is used, for a pipelet's files.
    pub(crate) async fn of(spec: &Pipeline, storage: &Storage, scratch: &Path) -> Result<Self, Error> {
        let mut links = Vec::new();
        if let Some(text) = &spec.explode_input_items {
            links.push(Link::Explode(Explode(compile("explodeInputItems", text)?)));
        }
        if !spec.steps.is_empty() {
            links.push(Link::Edits(vec![Edit::Source]));
        }
        let merges = spec.steps.iter().filter(|step| matches!(step, Step::Merge(_))).count() as u64;
        for (index, step) in spec.steps.iter().enumerate() {
            let link = match step {
                Step::Filter(text) => {
                    Link::Edits(vec![Edit::Filter(index, compile(&format!("steps[{index}].filter"), text)?)])
                }
                Step::Set(fields) => Link::Edits(vec![Edit::set(index, fields)?]),
                Step::Remove(names) => Link::Edits(vec![Edit::Remove(index, names.iter().cloned().collect())]),
                Step::Validate(validate) => Link::Validate(Validate::new(index, validate)?),
                Step::Merge(merge) => {
                    let memory = usize::try_from(spec.max_memory / 2 / merges).unwrap_or(usize::MAX);
                    Link::Merge(Box::new(Merge::new(index, merge, memory, scratch)?))
                }
                Step::Pipelet(pipelet) => {
                    let env = spec.env.iter().map(|set| (set.name.clone(), set.value.clone())).collect();
                    let field = format!("steps[{index}].pipelet");
                    Link::Pipelet(Box::new(Pool::start(index, field, pipelet, env, storage, scratch).await?))
                }
            };
            match (links.last_mut(), link) {
                (Some(Link::Edits(edits)), Link::Edits(more)) => edits.extend(more),
                (_, link) => links.push(link),
            }
        }
        Ok(Self(links))
    }

    /// One stream carries every input of the run. With no explode and no steps it is returned as it is.
    ///
    /// - Records are exploded, unless their input is `exploded` already. An element with no source gets its record's.
    /// - Before the first step, an item with no `InputInfo::own_source` gets its input's, its origin notes
    ///   `source_added`, and `Block::keep_originals` is called.
    /// - An item that a step makes of several, or along with others, is its own original. The steps before an input's
    ///   `first_step` pass its blocks on as they are.
    /// - Order is kept, and each input gives exactly one `Mark::End`, on its last block, however empty.
    /// - A block may become several, which keeps each near `BLOCK_BYTES`: only the last has the mark, and the others
    ///   have `Mark::Within`. A step that holds state over a whole input turns each `Mark::After` into `Mark::Within`.
    /// - What has arrived is finished and passed on without waiting for more: the stream may be idle for hours.
    /// - Only a bounded number of blocks is taken ahead of the reader of the result, which may not poll for minutes.
    /// - Each stage tells the ledger of every item, with `pass` or `fail`. The engine enforces `rejects.stopAfter`.
    /// - An error ends the run with nothing more committed. Dropping the stream ends the pipelets' processes.
    pub fn apply(self, blocks: Blocks) -> Blocks {
        self.0.into_iter().fold(blocks, |blocks, link| match link {
            Link::Explode(explode) => cpu::map(blocks, Block::bytes, move |block| explode.apply(block))
                .map_ok(|made| stream::iter(made).map(Ok))
                .try_flatten()
                .boxed(),
            Link::Edits(edits) => {
                cpu::map(blocks, Block::bytes, move |block| edits.iter().fold(block, |block, edit| edit.apply(block)))
            }
            Link::Validate(validate) => validate.apply(blocks),
            Link::Merge(merge) => merge.apply(blocks),
            Link::Pipelet(pool) => pool.apply(blocks),
        })
    }
}

fn compile(field: &str, text: &str) -> Result<Expr, Error> {
    Expr::new(text).map_err(|error| Error::Stalled(format!("{field}: {error}")))
}
