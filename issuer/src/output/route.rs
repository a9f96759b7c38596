//! Gives each item its id, source and slot, and writes it as it will stand in a batch. This runs on many blocks at
//! once: only the choice between new and duplicate needs input order.

use std::sync::Arc;

use foldhash::fast::RandomState;
use futures::stream::BoxStream;
use indexmap::IndexSet;
use sluice_model::issuer::{Output, Pipeline, Stamp};

use super::{
    AbsentColumns, Encoder, encoder_of,
    records::{Records, has_its_id},
};
use crate::{
    Error,
    block::{Block, Blocks, InputInfo, Ledger, Mark, Origin, Reject, Stage},
    cpu,
    error::Result,
    expr::Expr,
    fingerprint::Fingerprint,
    json::{self, Edit, Item, Member},
    window::Day,
};

#[derive(Default)]
pub(crate) struct Routed {
    pub input: Arc<InputInfo>,
    pub mark: Mark,
    pub ledger: Ledger,
    pub text: Vec<u8>,
    pub rows: Vec<Row>,
    /// For each of the ids, a day on which it was issued. Empty unless they have been looked up ahead of the sequencer.
    pub issued_on: Vec<Option<Day>>,
    /// Each as JSON.
    pub sources: IndexSet<Vec<u8>, RandomState>,
    pub absent_columns: AbsentColumns,
    /// The rows' items, for a run that is measured.
    pub items: Option<Block>,
    /// With `changes`, these take the place of rows until the run has been compared.
    pub records: Records,
}

impl Routed {
    /// Those of the rows. With dedupe off there are none.
    pub fn ids(&self) -> Vec<Fingerprint> {
        self.rows.iter().filter_map(|row| row.fingerprint).collect()
    }
}

pub(crate) struct Row {
    /// None where the history is not asked.
    pub fingerprint: Option<Fingerprint>,
    pub slot: u32,
    /// An index in the block's sources.
    pub source: u32,
    /// An index in the block's items.
    pub item: u32,
    /// Where the row's text ends. It starts at the end of the row before.
    pub end: usize,
}

pub(crate) fn route(spec: &Pipeline, blocks: Blocks) -> Result<BoxStream<'static, Result<Routed>>> {
    let router = Router::new(spec)?;
    Ok(cpu::map(blocks, Block::bytes, move |block| router.route(block)))
}

/// The fingerprint of an id, or what is wrong with it. `text` is scratch space.
pub(crate) fn fingerprint(id: &[u8], text: &mut Vec<u8>) -> Result<Fingerprint, &'static str> {
    text.clear();
    json::push_identity(text, id);
    match (id, text.as_slice()) {
        (b"null", _) => Err("is missing or null"),
        (_, []) | ([b'[' | b'{', ..], [_, _]) => Err("is empty"),
        _ if json::elements(id).any(|element| element == b"null") => Err("holds a null"),
        _ => Ok(Fingerprint::of(text)),
    }
}

pub(crate) struct Router {
    spec: Pipeline,
    id: Expr,
    id_sees_source: bool,
    routes_by_id: bool,
    /// Set where something other than the id picks the slot.
    route_by: Option<Expr>,
    output: Option<(Output, Box<dyn Encoder>)>,
}

/// Where an item was set aside, and why.
type Failure = (Stage, String);

/// What the issuer knows of an item. The texts are JSON.
pub(crate) struct Stamps<'a> {
    pub id: &'a [u8],
    /// None where nothing needs it.
    pub fingerprint: Option<Fingerprint>,
    pub source: &'a [u8],
    pub input_source: &'a [u8],
    /// Whether the item has that source already.
    pub has_source: bool,
    /// Whether it has a `source` only because the issuer gave it one.
    pub source_added: bool,
}

/// What the items of a block share, and space that they reuse.
struct Scratch {
    input: Arc<InputInfo>,
    default_source: Vec<u8>,
    input_source: Vec<u8>,
    identity: Vec<u8>,
}

/// An item with some edits made, scanned again so that an expression can see them.
#[derive(Default)]
struct Rewritten {
    text: Vec<u8>,
    members: Vec<Member>,
}

impl Rewritten {
    fn of(&mut self, item: Item<'_>, edits: &[Edit<'_>]) -> Result<Item<'_>, Failure> {
        item.write_edited(edits, &mut self.text);
        json::scan(&self.text, &mut self.members).map_err(|fault| (Stage::Id, fault.to_string()))?;
        Ok(Item { text: &self.text, members: &self.members })
    }
}

impl Router {
    pub fn new(spec: &Pipeline) -> Result<Self> {
        let compile = |text: &str| Expr::new(text).map_err(Error::Stalled);
        let routes = spec.output.as_ref().filter(|output| output.parallel_outputs > 1);
        Ok(Self {
            spec: spec.clone(),
            id: compile(&spec.item_id)?,
            id_sees_source: spec.item_id.contains("source"),
            routes_by_id: routes.is_some_and(|output| output.route_by == "id"),
            route_by: routes.filter(|output| output.route_by != "id").map(|it| compile(&it.route_by)).transpose()?,
            output: spec
                .output
                .clone()
                .map(|output| encoder_of(&output).map(|encoder| (output, encoder)))
                .transpose()?,
        })
    }

    fn route(&self, mut block: Block) -> Routed {
        let (input, ledger) = (Arc::clone(&block.input), std::mem::take(&mut block.ledger));
        let mut routed = Routed { input, mark: block.mark, ledger, ..Routed::default() };
        if self.output.is_none() {
            routed.ledger.counts.filtered += block.items().len() as u64;
            return routed;
        }
        block.warm();
        let has_changes = self.spec.changes.is_some();
        let filled = if has_changes { &mut routed.records.text } else { &mut routed.text };
        filled.reserve(block.bytes() + block.items().len() * (block.input.key.len() + 128));
        routed.rows.reserve(block.items().len());
        let mut scratch = Scratch {
            input: Arc::clone(&block.input),
            default_source: json::quoted(&block.input.source),
            input_source: json::quoted(&block.input.key),
            identity: Vec::new(),
        };
        for (index, (item, origin)) in (0..).zip(block.items()) {
            let done = self.identify(item, origin, &mut scratch, |stamps| match has_changes {
                true => self.try_row(item, stamps, &mut routed).map(|()| routed.records.push(item, stamps)),
                false => self.write(item, stamps, &[], &mut routed).map(|row| row.item = index),
            });
            match done {
                Ok(()) => [Stage::Id, Stage::Output].into_iter().for_each(|stage| routed.ledger.pass(stage)),
                Err((stage, reason)) => {
                    if stage == Stage::Output {
                        routed.ledger.pass(Stage::Id);
                    }
                    routed.ledger.fail(stage, origin, item.text, reason);
                }
            }
        }
        if has_changes {
            routed
                .ledger
                .rejects
                .iter()
                .for_each(|reject| routed.records.push_reject(self.id_of(reject, &mut scratch)));
        } else {
            routed.items = self.spec.publishes_at_end().then_some(block);
        }
        routed
    }

    /// Finds an item's id and source, for `then`.
    fn identify<T>(
        &self,
        item: Item<'_>,
        origin: &Origin,
        scratch: &mut Scratch,
        then: impl FnOnce(&Stamps<'_>) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let own_source = scratch.input.source_after_steps(item, origin);
        let (source, input_source) = (own_source.unwrap_or(&scratch.default_source), &*scratch.input_source);
        let (id_text, mut with_source) = (&self.spec.item_id, Rewritten::default());
        let seen_by_id = match self.id_sees_source {
            true => with_source.of(item, &[("source", Some(source)), ("input_source", Some(input_source))])?,
            false => item,
        };
        let id = self.id.eval(seen_by_id).map_err(|error| (Stage::Id, format!("itemId {id_text:?}: {error}")))?;
        let needed = self.spec.dedupe.enabled || self.routes_by_id;
        let fingerprint = needed.then(|| fingerprint(&id, &mut scratch.identity)).transpose();
        then(&Stamps {
            id: &id,
            fingerprint: fingerprint.map_err(|fault| (Stage::Id, format!("its id ({id_text}) {fault}")))?,
            source,
            input_source,
            has_source: own_source.is_some(),
            source_added: origin.source_added && source == scratch.default_source,
        })
    }

    /// The id that a rejected item would have had, where that can be told.
    fn id_of(&self, reject: &Reject, scratch: &mut Scratch) -> Option<Fingerprint> {
        let (text, mut members) = (&*reject.failed, Vec::new());
        json::scan(text, &mut members).ok().filter(|_| has_its_id(&self.spec, reject.stage))?;
        let origin = Origin { source_added: reject.source_added, ..Origin::default() };
        self.identify(Item { text, members: &members }, &origin, scratch, |stamps| Ok(stamps.fingerprint)).ok()?
    }

    /// Fails as [`Self::write`] would, so that an item which cannot be written is set aside before its id is taken.
    fn try_row(&self, item: Item<'_>, stamps: &Stamps<'_>, routed: &mut Routed) -> Result<(), Failure> {
        if self.route_by.is_some() || self.output.as_ref().is_some_and(|(output, _)| output.columns.is_some()) {
            self.write(item, stamps, &[], routed)?;
            routed.text.clear();
            routed.rows.clear();
        }
        Ok(())
    }

    /// Adds an item's row, with its stamps and up to three `more` fields.
    pub fn write<'a>(
        &self,
        item: Item<'_>,
        stamps: &Stamps<'_>,
        more: &[Edit<'_>],
        routed: &'a mut Routed,
    ) -> Result<&'a mut Row, Failure> {
        let (output, encoder) = self.output.as_ref().expect("only an issuer with an output writes rows");
        let Stamps { id, source, input_source, .. } = *stamps;
        let all = [("source", Some(source)), ("input_source", Some(input_source)), ("id", Some(id))];
        let routing = match &self.route_by {
            None => stamps.fingerprint.filter(|_| self.routes_by_id),
            Some(route_by) => {
                let mut stamped = Rewritten::default();
                let value = route_by.eval(stamped.of(item, &all)?);
                let value = value.map_err(|error| (Stage::Id, format!("routeBy {:?}: {error}", output.route_by)))?;
                let routing = fingerprint(&value, &mut Vec::new());
                Some(routing.map_err(|fault| (Stage::Id, format!("its routeBy ({}) {fault}", output.route_by)))?)
            }
        };

        let writes = |stamp| output.stamp.contains(&stamp);
        let (mut edits, mut count): ([Edit<'_>; 6], _) = ([("", None); 6], 0);
        let mut add = |edit| (edits[count], count) = (edit, count + 1);
        if writes(Stamp::Source) && !stamps.has_source {
            add(all[0]);
        } else if !writes(Stamp::Source) && stamps.source_added {
            add(("source", None));
        }
        if writes(Stamp::InputSource) {
            add(all[1]);
        }
        if writes(Stamp::Id) && id != b"null" {
            add(all[2]);
        }
        more.iter().copied().for_each(add);
        encoder.write_row(item, &edits[..count], &mut routed.text).map_err(|reason| (Stage::Output, reason))?;
        if let Some(columns) = &output.columns {
            routed.absent_columns.note(columns, item, &edits[..count]);
        }

        let known = routed.sources.iter().take(8).position(|known| known == source);
        let known = known.or_else(|| routed.sources.get_index_of(source));
        let source = known.unwrap_or_else(|| routed.sources.insert_full(source.to_vec()).0);
        Ok(routed.rows.push_mut(Row {
            fingerprint: stamps.fingerprint.filter(|_| self.spec.dedupe.enabled && self.spec.changes.is_none()),
            slot: routing.map_or(0, |routing| routing.slot(output.parallel_outputs)),
            source: source as u32,
            item: 0,
            end: routed.text.len(),
        }))
    }
}
