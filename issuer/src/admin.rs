//! What the command line does with an issuer's data, beside the running slots and without taking their leases.

use std::{collections::BTreeMap, sync::Arc};

use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use sluice_model::issuer::Reading;
use sluice_model::{clean_folder, issuer::Format, messages::SlotSpec};
use sluice_store::{Condition, Entry, Store};

use crate::{
    Error,
    block::{Blocks, InputInfo},
    context::REQUESTS,
    error::Result,
    input::EXPLODED_SUFFIX,
    json::{self, Item},
    output::encode_piece,
    read::{self, Fate, Input},
    rejects::REJECTS_VERSION,
    state::{Paths, Ticket},
};
pub use crate::{
    commit::answers::{batches_in_doubt, settle_batches, settle_publish},
    input::is_input,
    rejects::RejectRecord,
};

/// Reads a file as an issuer would. Bad lines are in the blocks' ledgers; damage ends the stream with an error.
pub fn read_file(store: &Arc<dyn Store>, entry: Entry) -> Blocks {
    read_file_as(store, entry, &Reading::default())
}

/// The same, as an issuer with these settings would.
pub fn read_file_as(store: &Arc<dyn Store>, entry: Entry, reading: &Reading) -> Blocks {
    let (url, info) = (store.url(&entry.key), InputInfo { key: entry.key.clone(), ..InputInfo::default() });
    let input = Arc::new(Input { reading: reading.clone(), ..Input::new(Ticket::File(entry.into()), info) });
    let blocks = read::scan(read::start_file(store, Arc::clone(&input)));
    let damage = futures::stream::iter([()]).filter_map(move |()| {
        std::future::ready(match input.fate.get() {
            Some(Fate::Damaged(line, cause)) => Some(Err(Error::Stalled(format!("{url} line {line}: {cause}")))),
            Some(Fate::Vanished) => {
                Some(Err(Error::Interrupted(format!("{url} was removed or changed while it was read"))))
            }
            _ => None,
        })
    });
    blocks.chain(damage).boxed()
}

/// The files of reject records that a slot has written, oldest first.
pub async fn reject_files(store: &Arc<dyn Store>, slot: &SlotSpec) -> Result<Vec<Entry>> {
    let folder = format!("{}/", clean_folder(&slot.rejects_folder()));
    let mut files = store.list(&folder, None, usize::MAX).await?;
    files.retain(|entry| {
        let Some(stem) = entry.key[folder.len()..].strip_suffix(".jl.gz").filter(|stem| !stem.contains('/')) else {
            return false;
        };
        // What a slot that no longer exists set aside falls to the first one.
        let writer = stem.split_once('_').and_then(|(_, name)| slot.slots.iter().find(|slot| slot.as_str() == name));
        writer.or(slot.slots.first()) == slot.slot.as_ref()
    });
    Ok(files)
}

/// The records in one of [`reject_files`].
pub fn read_rejects(store: &Arc<dyn Store>, file: Entry) -> BoxStream<'static, Result<RejectRecord>> {
    let url = store.url(&file.key);
    let parse = move |text: &[u8]| match serde_json::from_slice::<RejectRecord>(text) {
        Ok(record) if record.version <= REJECTS_VERSION => Ok(record),
        Ok(_) => Err(Error::Stalled(format!("{url} is from a newer Sluice; upgrade Sluice"))),
        Err(error) => Err(Error::Stalled(format!("{url} does not hold reject records: {error}"))),
    };
    let records = move |block: crate::block::Block| {
        let unread = block.ledger.rejects.iter().map(|reject| &*reject.text);
        futures::stream::iter(block.items().map(|(item, _)| item.text).chain(unread).map(&parse).collect::<Vec<_>>())
    };
    read_file(store, file).map_ok(records).try_flatten().boxed()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Replayed {
    /// Items that the slot will read again, from before its steps.
    pub items: u64,
    /// Records of bad lines and whole files, which no change of the spec can mend. They stay in the rejects folder.
    pub left: u64,
}

/// Hands a slot's rejected items back to it. It reads them when it next has no other input.
pub async fn replay_rejects(store: &Arc<dyn Store>, slot: &SlotSpec) -> Result<Replayed> {
    let mut replayed = Replayed::default();
    for file in reject_files(store, slot).await? {
        let (mut items, mut left) = (BTreeMap::<bool, Vec<u8>>::new(), Vec::new());
        for record in read_rejects(store, file.clone()).try_collect::<Vec<_>>().await? {
            let (text, mut members) = (record.text.as_bytes(), Vec::new());
            if record.stage == "read" || json::scan(text, &mut members).is_err() {
                replayed.left += 1;
                left.extend(record.to_line());
                continue;
            }
            let (item, source) = (Item { text, members: &members }, json::quoted(&record.source));
            let lacks_source = InputInfo::default().own_source(item).is_none() && slot.spec.input.jobs().is_some();
            let out = items.entry(record.exploded).or_default();
            item.write_edited(lacks_source.then_some(("source", Some(&*source))).as_slice(), out);
            out.push(b'\n');
            replayed.items += 1;
        }
        if items.is_empty() {
            continue;
        }
        let name = file.key.rsplit('/').next().unwrap_or_default().trim_end_matches(".jl.gz");
        for (exploded, lines) in items {
            let key = format!("{}{name}{}", Paths::new(slot).replay(), if exploded { EXPLODED_SUFFIX } else { ".jl" });
            store.put(&key, lines.into(), Condition::Always).await?;
        }
        if left.is_empty() {
            store.delete(&file.key, Some(&file.version)).await?;
        } else {
            store.put(&file.key, encode_piece(Format::LinesGzip, left)?.into(), Condition::Is(file.version)).await?;
        }
    }
    Ok(replayed)
}

/// Whether rejects have been handed back that one of these slots has not read yet.
pub async fn has_replay(store: &Arc<dyn Store>, slots: &[SlotSpec]) -> Result<bool> {
    let folders: Vec<_> = slots.iter().map(|slot| Paths::new(slot).replay()).collect();
    let first_file = |folder: String| async move { store.list(&folder, None, 1).await };
    let listings = futures::stream::iter(folders).map(first_file).buffer_unordered(REQUESTS);
    Ok(listings.try_any(|files| std::future::ready(!files.is_empty())).await?)
}
