//! Finds the items that have one id, as an issuer would take it. It runs none of the user's code.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::value::RawValue;
use sluice_model::{
    Storage,
    issuer::{FilesInput, Pipeline, Stamp, Step},
    messages::SlotSpec,
};
use sluice_store::{Entry, JobRecord, Store};

use super::readings;
use crate::{
    Error,
    admin::{read_file, read_file_as},
    block::{Block, Blocks, InputInfo, Ledger, Mark, Origin},
    error::Result,
    expr::Expr,
    fingerprint::Fingerprint,
    json::{self, Edit, Item},
    output::fingerprint,
    rejects::RejectRecord,
    state::JobSelection,
    steps::Steps,
};

pub struct IdFinder {
    slot: SlotSpec,
    wanted: Vec<Fingerprint>,
    /// An id of several fields, as it reads in a table whose cells are all text.
    wanted_as_text: Option<Fingerprint>,
    item_id: Expr,
    /// An input's items are looked at as they are, and again after the `set` steps, which may make the id or fail.
    pipelines: Vec<Pipeline>,
}

/// An item with the id.
#[derive(Clone, Debug)]
pub struct Match {
    pub line: u64,
    pub item: String,
}

impl IdFinder {
    pub fn new(slot: &SlotSpec, id: &str) -> Result<Self> {
        let mut with_sets = slot.spec.clone();
        with_sets.steps.retain(|step| matches!(step, Step::Set(_)));
        let plain = Pipeline { steps: Vec::new(), ..slot.spec.clone() };
        let pipelines = if with_sets.steps.is_empty() { vec![plain] } else { vec![plain, with_sets] };
        let item_id = Expr::new(&slot.spec.item_id).map_err(Error::Stalled)?;
        Ok(Self { slot: slot.clone(), wanted: readings(id), wanted_as_text: as_text(id), item_id, pipelines })
    }

    /// None for a job of another spider. False for one whose items the issuer passes over, as after a failed check.
    pub fn reads(&self, job: &JobRecord) -> Option<bool> {
        let selection = JobSelection::of(self.slot.spec.input.jobs()?);
        selection.is_target(job).then(|| job.ended.is_none() || selection.selects(job))
    }

    /// In an input file, or in a batch of `job`.
    pub async fn in_input(&self, store: &Arc<dyn Store>, file: Entry, job: Option<&JobRecord>) -> Result<Vec<Match>> {
        let input = &self.slot.spec.input;
        let reading = input.files().map(FilesInput::reading).unwrap_or_default();
        let from_job = job.filter(|_| input.jobs().is_some_and(|jobs| jobs.set_item_source != Some(false)));
        let source = from_job.map(|job| job.canonical_name.clone()).or(input.source.clone());
        let info = Arc::new(InputInfo {
            key: job.map_or(&file.key, |job| &job.key).clone(),
            source: source.unwrap_or_else(|| self.slot.name.clone()),
            overrides_source: from_job.is_some(),
            ..InputInfo::default()
        });
        self.in_records(|| {
            let info = Arc::clone(&info);
            let named = move |mut block: Block| {
                block.input = Arc::clone(&info);
                block
            };
            read_file_as(store, file.clone(), &reading).map_ok(named).boxed()
        })
        .await
    }

    pub async fn is_in_reject(&self, reject: &RejectRecord) -> Result<bool> {
        let (key, source) = (reject.input.clone(), reject.source.clone());
        let overrides_source = self.slot.spec.input.jobs().is_some_and(|jobs| jobs.set_item_source != Some(false));
        let info =
            Arc::new(InputInfo { key, source, overrides_source, exploded: reject.exploded, ..InputInfo::default() });
        let found = self.in_records(|| {
            let mut block = Block::new(Arc::clone(&info), Mark::End, Ledger::default());
            // A line that is no item has no id.
            _ = block.push(reject.text.as_bytes(), Origin::default());
            stream::iter([Ok(block)]).boxed()
        });
        Ok(!found.await?.is_empty())
    }

    /// In a batch that the issuer wrote. None if it has items and none has an id, as when the columns leave it out.
    pub async fn in_output(&self, store: &Arc<dyn Store>, file: Entry) -> Result<Option<Vec<Match>>> {
        let Some(output) = &self.slot.spec.output else { return Ok(None) };
        let (mut blocks, mut found, mut has_ids, mut scratch) = (read_file(store, file), Vec::new(), None, Vec::new());
        while let Some(block) = blocks.try_next().await? {
            for (item, origin) in block.items() {
                let renamed = output.headers.iter().map(|(column, header)| (column.as_str(), item.get(header)));
                let id = with_edits(item, &renamed.collect::<Vec<_>>(), |item| {
                    match item.get("id").filter(|_| output.stamp.contains(&Stamp::Id)) {
                        Some(stamp) => fingerprint(stamp, &mut scratch).ok(),
                        None => self.id_of(item, &mut scratch),
                    }
                });
                has_ids = has_ids.max(Some(id.is_some()));
                let is_as_text = id.is_some() && id == self.wanted_as_text && output.format.has_columns();
                found.extend((is_as_text || self.is_wanted(id)).then(|| Match::of(item, origin)));
            }
        }
        Ok((has_ids != Some(false)).then_some(found))
    }

    async fn in_records(&self, records: impl Fn() -> Blocks) -> Result<Vec<Match>> {
        let (mut found, mut scratch) = (Vec::new(), Vec::new());
        for pipeline in &self.pipelines {
            let steps = Steps::of(pipeline, &Storage::default(), &std::env::temp_dir()).await?;
            let mut blocks = steps.apply(records());
            while let Some(block) = blocks.try_next().await? {
                let (default_source, input_source) =
                    (json::quoted(&block.input.source), json::quoted(&block.input.key));
                for (item, origin) in block.items() {
                    let own = if origin.source_added { item.get("source") } else { block.input.own_source(item) };
                    let context = [("source", own.or(Some(&default_source))), ("input_source", Some(&*input_source))];
                    let edits = if self.slot.spec.item_id.contains("source") { &context[..] } else { &[] };
                    let id = with_edits(item, edits, |item| self.id_of(item, &mut scratch));
                    found.extend(self.is_wanted(id).then(|| Match::of(item, origin)));
                }
            }
            if !found.is_empty() {
                break;
            }
        }
        Ok(found)
    }

    fn id_of(&self, item: Item<'_>, scratch: &mut Vec<u8>) -> Option<Fingerprint> {
        fingerprint(&self.item_id.eval(item).ok()?, scratch).ok()
    }

    fn is_wanted(&self, id: Option<Fingerprint>) -> bool {
        id.is_some_and(|id| self.wanted.contains(&id))
    }
}

impl Match {
    fn of(item: Item<'_>, origin: &Origin) -> Self {
        Self { line: origin.line, item: String::from_utf8_lossy(item.text).into_owned() }
    }
}

fn with_edits<T>(item: Item<'_>, edits: &[Edit<'_>], look: impl FnOnce(Item<'_>) -> T) -> T {
    if edits.is_empty() {
        return look(item);
    }
    let (mut text, mut members) = (Vec::new(), Vec::new());
    item.write_edited(edits, &mut text);
    look(json::scan(&text, &mut members).map_or(item, |_| Item { text: &text, members: &members }))
}

fn as_text(typed: &str) -> Option<Fingerprint> {
    let fields: Vec<&RawValue> = serde_json::from_str(typed).ok()?;
    let texts: Vec<_> = fields.iter().map(|field| json::identity(field.get().as_bytes())).collect();
    fingerprint(&serde_json::to_vec(&texts).ok()?, &mut Vec::new()).ok()
}
