//! Rejects that wait to be read again: how they are stored, and how they re-enter the pipeline.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use futures::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use sluice_model::{clean_folder, messages::SlotSpec};

use crate::{
    block::{Block, Blocks, InputInfo, Origin, Reject},
    context::Context,
    error::Result,
    fingerprint::Fingerprint,
    rejects::{MadeBy, RejectRecord},
    state::{FileTicket, Paths},
};

/// The end of the name of a file of [`Replayed`] lines. The first release stored bare items, under other names.
const REPLAY_SUFFIX: &str = ".rejects.jl";

/// What the items of one replay file share. Each line has these fields, and also `line`, `sourceAdded` and the `item`
/// itself. This is a stored format.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Replayed {
    input: String,
    source: String,
    exploded: bool,
    made_by: Option<MadeBy>,
}

impl Replayed {
    pub fn of(record: &RejectRecord) -> Self {
        let (input, source) = (record.input.clone(), record.source.clone());
        Self { input, source, exploded: record.exploded, made_by: record.made_by.clone() }
    }

    /// The record's text must be a JSON object.
    pub fn write_line(&self, record: &RejectRecord, out: &mut Vec<u8>) {
        serde_json::to_writer(&mut *out, self).expect("plain JSON");
        out.pop();
        let (line, added) = (record.line, record.source_added);
        out.extend(format!(r#","line":{line},"sourceAdded":{added},"item":"#).bytes());
        // Outside its strings, where JSON has none, a line break is only space.
        out.extend(record.text.bytes().map(|byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { byte }));
        out.extend(b"}\n");
    }

    fn into_input(self, slot: &SlotSpec) -> InputInfo {
        let sets_source = slot.spec.input.jobs().is_some_and(|jobs| jobs.set_item_source != Some(false));
        InputInfo {
            key: self.input,
            source: self.source,
            overrides_source: sets_source && self.made_by.is_none(),
            exploded: self.exploded,
            is_replayed: true,
            first_step: self.made_by.map_or(0, |made_by| made_by.next_step(&slot.spec.steps)),
            ..InputInfo::default()
        }
    }
}

fn hashed(value: &impl Serialize) -> String {
    format!("{:032x}", Fingerprint::of(&serde_json::to_vec(value).expect("plain JSON")).number())
}

/// The path under a slot's `replay/` of one of the files that are made of `source`, a file of rejects. Several owners
/// may share one state, and one owner's runs may deliver to several customers.
pub(crate) fn replay_path(
    slot: &SlotSpec,
    parameters: &BTreeMap<String, String>,
    source: &FileTicket,
    number: usize,
) -> String {
    let name = source.key.rsplit('/').next().unwrap_or_default().trim_end_matches(".jl.gz");
    let folder = if parameters.is_empty() { String::new() } else { hashed(parameters) + "/" };
    format!("{}/{folder}{name}-{number:05}{}", hashed(&slot.owner()), name_end(source))
}

fn name_end(source: &FileTicket) -> String {
    format!("-{:032x}{REPLAY_SUFFIX}", Fingerprint::of_file(source).number())
}

/// Whether a path under a slot's `replay/` is for some run of this owner to read.
pub(crate) fn is_owners_replay(slot: &SlotSpec, path: &str) -> bool {
    path.split_once('/').is_none_or(|(owner, _)| owner == hashed(&slot.owner()))
}

/// Whether it is for this run.
pub(crate) fn is_own_replay(slot: &SlotSpec, path: &str) -> bool {
    let parameters = path.split_once('/').and_then(|(_, rest)| rest.split_once('/'));
    is_owners_replay(slot, path) && parameters.is_none_or(|(folder, _)| folder == hashed(&slot.output_parameters))
}

/// For a file of this owner's that waits for certain parameters: its path without them.
pub(crate) fn for_any_parameters(slot: &SlotSpec, path: &str) -> Option<String> {
    let (owner, rest) = path.split_once('/').filter(|_| is_owners_replay(slot, path))?;
    Some(format!("{owner}/{}", rest.split_once('/')?.1))
}

/// Takes out the files whose items are still in the rejects folder too. The command that wrote them has not ended, or
/// was cut short, and would hand them back again.
pub(super) async fn hold_back_unfinished(cx: &Context, files: &mut Vec<Arc<FileTicket>>) -> Result<()> {
    if !files.is_empty() {
        let folder = format!("{}/", clean_folder(&cx.slot.rejects_folder()));
        let sources = cx.retry(|| cx.store.list(&folder, None, usize::MAX)).await?;
        let ends: HashSet<_> = sources.into_iter().map(|source| name_end(&source.into())).collect();
        files.retain(|file| file.key.rfind('-').is_none_or(|dash| !ends.contains(&file.key[dash..])));
    }
    Ok(())
}

/// Gives replayed items back their inputs and lines. Other blocks pass as they are.
pub(crate) fn restore_replayed(slot: &SlotSpec, blocks: Blocks) -> Blocks {
    let (slot, folder) = (slot.clone(), Paths::new(slot).replay());
    // The present replay file, and the input that its items came from.
    let mut present: Option<(Arc<InputInfo>, Arc<InputInfo>)> = None;
    let restore = move |mut block: Block| {
        if !(block.input.key.starts_with(&folder) && block.input.key.ends_with(REPLAY_SUFFIX)) {
            return block;
        }
        if present.as_ref().is_none_or(|(file, _)| !Arc::ptr_eq(file, &block.input)) {
            let shared = block.items().find_map(|(line, _)| serde_json::from_slice::<Replayed>(line.text).ok());
            present = shared.map(|shared| (Arc::clone(&block.input), Arc::new(shared.into_input(&slot))));
        }
        let mut out = block.successor();
        present.iter().for_each(|(_, input)| out.input = Arc::clone(input));
        for (stored, _) in block.items() {
            let line = stored.get("line").and_then(|line| serde_json::from_slice(line).ok()).unwrap_or(0);
            let source_added = stored.get("sourceAdded") == Some(b"true");
            let origin = Origin { line, source_added, first_step: out.input.first_step, original: None };
            if let Err(fault) = out.push(stored.get("item").unwrap_or_default(), origin) {
                out.ledger.reject(Reject::unread(line, fault.to_string(), stored.text.to_vec().into()));
            }
        }
        out
    };
    blocks.map_ok(restore).boxed()
}
