//! Gives each item its id, source and slot, and writes it as it will stand in a batch. This runs on many blocks at
//! once: only the choice between new and duplicate needs input order.

use std::sync::Arc;

use futures::stream::BoxStream;
use indexmap::IndexSet;
use sluice_model::issuer::{Output, Pipeline, Stamp};

use super::{AbsentColumns, Encoder, encoder_of};
use crate::{
    Error,
    block::{Block, Blocks, InputInfo, Ledger, Mark, Origin, Stage},
    cpu,
    error::Result,
    expr::Expr,
    fingerprint::Fingerprint,
    json::{self, Edit, Item, Member},
};

pub(crate) struct Routed {
    pub input: Arc<InputInfo>,
    pub mark: Mark,
    pub ledger: Ledger,
    pub text: Vec<u8>,
    pub rows: Vec<Row>,
    /// Each as JSON.
    pub sources: IndexSet<Vec<u8>>,
    pub absent_columns: AbsentColumns,
    /// The rows' items, for a run that is measured.
    pub items: Option<Block>,
}

pub(crate) struct Row {
    /// None with dedupe off.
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
    let compile = |text: &str| Expr::new(text).map_err(Error::Stalled);
    let routes = spec.output.as_ref().filter(|output| output.parallel_outputs > 1);
    let router = Router {
        id: compile(&spec.item_id)?,
        id_text: spec.item_id.clone(),
        dedupes: spec.dedupe.enabled,
        routes_by_id: routes.is_some_and(|output| output.route_by == "id"),
        route_by: routes
            .filter(|output| output.route_by != "id")
            .map(|output| compile(&output.route_by))
            .transpose()?,
        output: spec.output.clone().map(|output| encoder_of(&output).map(|encoder| (output, encoder))).transpose()?,
        keeps_items: spec.publishes_at_end(),
    };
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

struct Router {
    id: Expr,
    id_text: String,
    dedupes: bool,
    routes_by_id: bool,
    /// Set where something other than the id picks the slot.
    route_by: Option<Expr>,
    output: Option<(Output, Box<dyn Encoder>)>,
    keeps_items: bool,
}

/// Why an item is set aside, by its stage.
enum Failure {
    Id(String),
    Output(String),
}

impl From<String> for Failure {
    fn from(reason: String) -> Self {
        Self::Id(reason)
    }
}

/// What the items of a block share, and space that they reuse.
struct Scratch {
    default_source: Vec<u8>,
    input_source: Vec<u8>,
    identity: Vec<u8>,
    id_sees_source: bool,
    /// The index of the item at hand.
    item: u32,
}

/// An item with some edits made, scanned again so that an expression can see them.
#[derive(Default)]
struct Rewritten {
    text: Vec<u8>,
    members: Vec<Member>,
}

impl Rewritten {
    fn of(&mut self, item: Item<'_>, edits: &[Edit<'_>]) -> Result<Item<'_>, String> {
        item.write_edited(edits, &mut self.text);
        json::scan(&self.text, &mut self.members).map_err(|fault| fault.to_string())?;
        Ok(Item { text: &self.text, members: &self.members })
    }
}

impl Router {
    fn route(&self, mut block: Block) -> Routed {
        let (input, ledger) = (Arc::clone(&block.input), std::mem::take(&mut block.ledger));
        let (text, rows, sources) = (Vec::new(), Vec::new(), IndexSet::new());
        let mut routed = Routed {
            input,
            mark: block.mark,
            ledger,
            text,
            rows,
            sources,
            absent_columns: AbsentColumns::default(),
            items: None,
        };
        let Some((output, encoder)) = &self.output else {
            routed.ledger.counts.filtered += block.items().len() as u64;
            return routed;
        };
        routed.text.reserve(block.bytes() + block.items().len() * (block.input.key.len() + 128));
        let mut scratch = Scratch {
            default_source: json::quoted(&block.input.source),
            input_source: json::quoted(&block.input.key),
            identity: Vec::new(),
            item: 0,
            id_sees_source: self.id_text.contains("source"),
        };
        for (index, (item, origin)) in (0..).zip(block.items()) {
            scratch.item = index;
            match self.route_item(output, &**encoder, item, origin, &mut scratch, &mut routed) {
                Ok(()) => [Stage::Id, Stage::Output].into_iter().for_each(|stage| routed.ledger.pass(stage)),
                Err(Failure::Id(reason)) => routed.ledger.fail(Stage::Id, origin, item.text, reason),
                Err(Failure::Output(reason)) => {
                    routed.ledger.pass(Stage::Id);
                    routed.ledger.fail(Stage::Output, origin, item.text, reason);
                }
            }
        }
        routed.items = self.keeps_items.then_some(block);
        routed
    }

    fn route_item(
        &self,
        output: &Output,
        encoder: &dyn Encoder,
        item: Item<'_>,
        origin: &Origin,
        scratch: &mut Scratch,
        routed: &mut Routed,
    ) -> Result<(), Failure> {
        let own_source = routed.input.source_after_steps(item, origin);
        let source = own_source.unwrap_or(&scratch.default_source);
        let context = [("source", Some(source)), ("input_source", Some(&*scratch.input_source))];

        let mut with_source = Rewritten::default();
        let seen_by_id = if scratch.id_sees_source { with_source.of(item, &context)? } else { item };
        let id = self.id.eval(seen_by_id).map_err(|error| format!("itemId {:?}: {error}", self.id_text))?;
        let needed = self.dedupes || self.routes_by_id;
        let id_fingerprint = needed.then(|| fingerprint(&id, &mut scratch.identity)).transpose();
        let id_fingerprint = id_fingerprint.map_err(|fault| format!("its id ({}) {fault}", self.id_text))?;

        let routing = match &self.route_by {
            None => id_fingerprint.filter(|_| self.routes_by_id),
            Some(route_by) => {
                let mut stamped = Rewritten::default();
                let value = route_by.eval(stamped.of(item, &[context[0], context[1], ("id", Some(&id))])?);
                let value = value.map_err(|error| format!("routeBy {:?}: {error}", output.route_by))?;
                let routing = fingerprint(&value, &mut scratch.identity);
                Some(routing.map_err(|fault| format!("its routeBy ({}) {fault}", output.route_by))?)
            }
        };

        let stamps = |stamp| output.stamp.contains(&stamp);
        let (mut edits, mut count): ([Edit<'_>; 3], _) = ([("", None); 3], 0);
        let mut add = |edit| (edits[count], count) = (edit, count + 1);
        if stamps(Stamp::Source) && own_source.is_none() {
            add(context[0]);
        } else if !stamps(Stamp::Source) && origin.source_added && source == scratch.default_source {
            add(("source", None));
        }
        if stamps(Stamp::InputSource) {
            add(context[1]);
        }
        if stamps(Stamp::Id) && *id != *b"null" {
            add(("id", Some(&id)));
        }
        encoder.write_row(item, &edits[..count], &mut routed.text).map_err(Failure::Output)?;
        if let Some(columns) = &output.columns {
            routed.absent_columns.note(columns, item, &edits[..count]);
        }

        let known = routed.sources.iter().take(8).position(|known| known == source);
        let source = known.or_else(|| routed.sources.get_index_of(source));
        let source = source
            .unwrap_or_else(|| routed.sources.insert_full(own_source.unwrap_or(&scratch.default_source).to_vec()).0);
        routed.rows.push(Row {
            fingerprint: id_fingerprint.filter(|_| self.dedupes),
            slot: routing.map_or(0, |routing| routing.slot(output.parallel_outputs)),
            source: source as u32,
            item: scratch.item,
            end: routed.text.len(),
        });
        Ok(())
    }
}
