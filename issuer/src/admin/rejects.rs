//! Finds the rejects of one owner in a folder that others may share, and hands them back to it.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet, VecDeque},
    sync::Arc,
};

use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use indexmap::IndexMap;
use jiff::Timestamp;
use sluice_model::{Slot, clean_folder, issuer::Format, messages::SlotSpec};
use sluice_store::{Condition, Entry, Store};

use super::read_file;
use crate::{
    Error,
    block::Block,
    context::REQUESTS,
    error::Result,
    input::{self, for_any_parameters, is_owners_replay, replay_path},
    json::{self, Item},
    output::encode_piece,
    rejects::{REJECTS_VERSION, RejectRecord},
    routing::Router,
    state::{FileTicket, Head, Layout, Paths, decode},
};

/// Which of an owner's rejects are meant.
#[derive(Clone, Debug, Default)]
pub struct RejectFilter {
    /// Only those of this run of a CronWorkflow.
    pub workflow: Option<String>,
    pub flow_id: Option<String>,
    /// Replay the records of the first release too, which name no owner. They are always listed.
    pub takes_unowned: bool,
    /// Replay to the next run, whatever parameters its output folder has.
    pub for_any_parameters: bool,
}

impl RejectFilter {
    /// One commit writes a file, so its first record answers for all of it.
    fn lists(&self, slot: &SlotSpec, record: &RejectRecord) -> bool {
        let fits = |wanted: &Option<String>, found: &Option<String>| wanted.is_none() || wanted == found;
        match &record.owner {
            None => self.flow_id.is_none(),
            Some(owner) => {
                *owner == slot.owner() && fits(&self.workflow, &record.workflow) && fits(&self.flow_id, &record.flow_id)
            }
        }
    }
}

/// The files of reject records in an issuer's rejects folder, whoever wrote them, oldest first. Each comes with the
/// slot in its name.
async fn reject_files(store: &Arc<dyn Store>, slot: &SlotSpec) -> Result<Vec<(Entry, Option<String>)>> {
    let folder = format!("{}/", clean_folder(&slot.rejects_folder()));
    let with_slot = |entry: Entry| {
        let stem = entry.key[folder.len()..].strip_suffix(".jl.gz").filter(|stem| !stem.contains('/'))?;
        let slot = stem.split_once('_').map(|(_, slot)| slot.to_owned());
        Some((entry, slot))
    };
    Ok(store.list(&folder, None, usize::MAX).await?.into_iter().filter_map(with_slot).collect())
}

/// The records in one file, if `filter` lists them.
fn read_rejects(
    store: &Arc<dyn Store>,
    slot: &SlotSpec,
    filter: &RejectFilter,
    file: Entry,
) -> BoxStream<'static, Result<RejectRecord>> {
    let (url, slot, filter) = (store.url(&file.key), slot.clone(), filter.clone());
    let parse = move |text: &[u8]| match serde_json::from_slice::<RejectRecord>(text) {
        Ok(record) if record.version <= REJECTS_VERSION => Ok(record),
        Ok(_) => Err(Error::Stalled(format!("{url} is from a newer Sluice; upgrade Sluice"))),
        Err(error) => Err(Error::Stalled(format!("{url} does not hold reject records: {error}"))),
    };
    let records = move |block: Block| {
        let unread = block.ledger.rejects.iter().map(|reject| &*reject.text);
        futures::stream::iter(block.items().map(|(item, _)| item.text).chain(unread).map(&parse).collect::<Vec<_>>())
    };
    let is_listed = move |record: &RejectRecord| std::future::ready(Ok(filter.lists(&slot, record)));
    read_file(store, file).map_ok(records).try_flatten().try_take_while(is_listed).boxed()
}

/// The rejects of all its runs that were written at `since` or later, each with that time, oldest first.
pub async fn rejects_since(
    store: &Arc<dyn Store>,
    slot: &SlotSpec,
    since: Timestamp,
) -> Result<BoxStream<'static, Result<(Timestamp, RejectRecord)>>> {
    let files = reject_files(store, slot).await?.into_iter().filter(move |(file, _)| file.modified >= since);
    let (store, slot) = (Arc::clone(store), slot.clone());
    let records = move |(file, _): (Entry, _)| {
        let time = file.modified;
        read_rejects(&store, &slot, &RejectFilter::default(), file).map_ok(move |record| (time, record))
    };
    Ok(futures::stream::iter(files).flat_map(records).boxed())
}

/// The latest `limit` rejects that are `wanted` of the issuer that `slot` belongs to, in all its slots, the latest first.
/// Each comes with the time at which its file was written.
pub async fn find_rejects(
    store: &Arc<dyn Store>,
    slot: &SlotSpec,
    filter: &RejectFilter,
    limit: usize,
    wanted: impl Fn(&RejectRecord) -> bool,
) -> Result<Vec<(Timestamp, RejectRecord)>> {
    let mut latest = Vec::new();
    for (file, writer) in reject_files(store, slot).await?.into_iter().rev() {
        let (time, writer) = (file.modified, slot.slots.iter().find(|slot| Some(slot.as_str()) == writer.as_deref()));
        let (mut records, mut kept) = (read_rejects(store, slot, filter, file), VecDeque::new());
        while let Some(mut record) = records.try_next().await? {
            // Version 1 has its slot only in the file's name.
            record.slot = record.slot.or_else(|| writer.cloned());
            if wanted(&record) {
                kept.push_front((time, record));
                kept.truncate(limit - latest.len());
            }
        }
        latest.extend(kept);
        if latest.len() == limit {
            break;
        }
    }
    Ok(latest)
}

/// As [`find_rejects`] with every one wanted, oldest first.
pub async fn latest_rejects(
    store: &Arc<dyn Store>,
    slot: &SlotSpec,
    filter: &RejectFilter,
    limit: usize,
) -> Result<Vec<RejectRecord>> {
    Ok(find_rejects(store, slot, filter, limit, |_| true).await?.into_iter().rev().map(|(_, record)| record).collect())
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Replayed {
    /// Items that will be read again.
    pub items: u64,
    /// Records of bad lines and whole files, which no change of the spec can mend. They stay in the rejects folder.
    pub left: u64,
    /// Records that stay because their writer has not finished its commit, and may send their file again.
    pub unacknowledged: u64,
    /// The parameters that runs must have to read some of the items.
    pub parameters: BTreeSet<BTreeMap<String, String>>,
}

/// Hands all of its own rejected items back to the issuer that `slot` belongs to.
pub async fn replay_rejects(store: &Arc<dyn Store>, slot: &SlotSpec) -> Result<Replayed> {
    Ok(replay_some_rejects(store, slot, &RejectFilter::default()).await?.0)
}

/// Hands rejected items back to the slots of an issuer, which read them when they next have no other input. Also gives
/// the number of records that stay because they name no owner.
pub async fn replay_some_rejects(
    store: &Arc<dyn Store>,
    slot: &SlotSpec,
    filter: &RejectFilter,
) -> Result<(Replayed, u64)> {
    if slot.spec.changes.is_some() {
        return Err(Error::Stalled(format!(
            "task {:?} has changes, so an earlier run's item would pass for today's; mend the cause, and the next run \
             issues what it finds",
            slot.name
        )));
    }
    let layout = Paths::new(slot).layout();
    let layout = store.get(&layout).await?.map(|(data, _)| decode::<Layout>(&data, &store.url(&layout))).transpose()?;
    let routing = layout.and_then(|layout| layout.routing).filter(|routing| routing.slots as usize == slot.slots.len());
    let router = routing.as_ref().map(Router::new).transpose()?;
    let (mut replayed, mut unowned) = (Replayed::default(), 0);
    if filter.for_any_parameters {
        replayed.items += free_waiting_replays(store, slot).await?;
    }
    let files = reject_files(store, slot).await?;
    // After the listing: a head that was read before it could be from before a file's commit.
    let unacknowledged = unacknowledged_keys(store, slot).await?;
    for (file, writer) in files {
        let records: Vec<_> = read_rejects(store, slot, filter, file.clone()).try_collect().await?;
        if records.first().is_some_and(|record| record.owner.is_none()) && !filter.takes_unowned {
            unowned += records.len() as u64;
            continue;
        }
        if unacknowledged.contains(&file.key) {
            replayed.unacknowledged += records.len() as u64;
            continue;
        }
        // What a slot that no longer exists set aside falls to the first one, unless its routing says otherwise.
        let writer = slot.slots.iter().find(|slot| Some(slot.as_str()) == writer.as_deref()).or(slot.slots.first());
        let parameters = records.first().filter(|_| !filter.for_any_parameters);
        let parameters = parameters.map(|record| record.parameters.clone()).unwrap_or_default();
        let (mut groups, mut left) = (IndexMap::<_, Vec<u8>>::new(), Vec::new());
        for record in records {
            let (text, mut members) = (record.text.as_bytes(), Vec::new());
            if record.stage == "read" || json::scan(text, &mut members).is_err() {
                replayed.left += 1;
                left.extend(record.to_line());
                continue;
            }
            let as_read = router.as_ref().filter(|_| !record.exploded);
            let routed = as_read.and_then(|router| router.slot_of(Item { text, members: &members }));
            let shared = input::Replayed::of(&record);
            let lines = groups.entry((routed.map(Slot::from).or(writer.cloned()), shared.clone())).or_default();
            shared.write_line(&record, lines);
            replayed.items += 1;
        }
        if !groups.is_empty() {
            let groups = groups.into_iter().map(|((reader, _), lines)| (reader, lines)).collect();
            hand_back(store, slot, &parameters, file.into(), groups, left).await?;
            replayed.parameters.extend(Some(parameters).filter(|parameters| !parameters.is_empty()));
        }
    }
    Ok((replayed, unowned))
}

/// Of each slot's state, or of the one state of an issuer with no slots.
fn all_paths(slot: &SlotSpec) -> Vec<Paths> {
    let states = slot.slots.iter().map(Some).chain(slot.slots.is_empty().then_some(None));
    states.map(|state| Paths::of(slot, state)).collect()
}

/// Gives the replays that wait for certain parameters to any run, and counts their items.
async fn free_waiting_replays(store: &Arc<dyn Store>, slot: &SlotSpec) -> Result<u64> {
    let mut items = 0;
    for paths in all_paths(slot) {
        let folder = paths.replay();
        for file in store.list(&folder, None, usize::MAX).await? {
            let Some(path) = for_any_parameters(slot, &file.key[folder.len()..]) else { continue };
            let Some((lines, version)) = store.get(&file.key).await? else { continue };
            items += memchr::memchr_iter(b'\n', &lines).count() as u64;
            store.put(&format!("{folder}{path}"), lines, Condition::Always).await?;
            store.delete(&file.key, Some(&version)).await?;
        }
    }
    Ok(items)
}

/// The keys that any slot of this state may yet send again.
async fn unacknowledged_keys(store: &Arc<dyn Store>, slot: &SlotSpec) -> Result<HashSet<String>> {
    let read = async |key: String| match store.get(&key).await? {
        Some((data, _)) => decode::<Head>(&data, &store.url(&key)),
        None => Ok(Head::default()),
    };
    let reads: Vec<_> = all_paths(slot).iter().map(|paths| read(paths.head())).collect();
    let heads: Vec<_> = futures::stream::iter(reads).buffer_unordered(REQUESTS).try_collect().await?;
    Ok(heads.iter().flat_map(Head::unacknowledged_keys).map(str::to_owned).collect())
}

/// Stores each group for its slot, and then takes them out of `file`, leaving the lines `left`.
async fn hand_back(
    store: &Arc<dyn Store>,
    slot: &SlotSpec,
    parameters: &BTreeMap<String, String>,
    file: FileTicket,
    groups: Vec<(Option<Slot>, Vec<u8>)>,
    left: Vec<u8>,
) -> Result<()> {
    let put = |(number, (reader, lines)): (usize, (Option<Slot>, Vec<u8>))| {
        let key = Paths::of(slot, reader.as_ref()).replay() + &replay_path(slot, parameters, &file, number);
        async move { store.put(&key, lines.into(), Condition::Always).await.map(drop) }
    };
    let puts: Vec<_> = groups.into_iter().enumerate().map(put).collect();
    futures::stream::iter(puts).buffer_unordered(REQUESTS).try_collect::<()>().await?;
    if left.is_empty() {
        store.delete(&file.key, Some(&file.version)).await?;
    } else {
        store.put(&file.key, encode_piece(Format::LinesGzip, left)?.into(), Condition::Is(file.version)).await?;
    }
    Ok(())
}

/// Whether rejects have been handed back that one of these slots has not read yet.
pub async fn has_replay(store: &Arc<dyn Store>, slots: &[SlotSpec]) -> Result<bool> {
    let look = async |slot: &SlotSpec| {
        let folder = Paths::new(slot).replay();
        let files = store.list(&folder, None, usize::MAX).await;
        files.map(|files| files.iter().any(|file| is_owners_replay(slot, &file.key[folder.len()..])))
    };
    let looks: Vec<_> = slots.iter().map(look).collect();
    Ok(futures::stream::iter(looks).buffer_unordered(REQUESTS).try_any(std::future::ready).await?)
}

/// Whether the stored states prove that the records with no owner in this issuer's rejects folder are its own: it has
/// set something aside, and no other issuer in the storage that may have the same folder has.
pub async fn is_only_rejecter(store: &Arc<dyn Store>, slot: &SlotSpec) -> Result<bool> {
    let own_state = Paths::new(slot).layout();
    let mut has_rejected = false;
    for namespace in subfolders(store, "_sluice/").await? {
        for state in subfolders(store, &format!("{namespace}issuers/")).await? {
            for key in subfolders(store, &state).await?.into_iter().map(|slot| slot + "head.json") {
                let Some((data, _)) = store.get(&key).await? else { continue };
                let stored = decode::<Head>(&data, &store.url(&key))?.state;
                if stored.counts.rejected + stored.counts.rejected_inputs == 0 {
                    continue;
                }
                let name = stored.task.as_ref().map_or_else(|| state.rsplit('/').nth(1), |task| Some(&task.name));
                if own_state.starts_with(&state) {
                    has_rejected = true;
                } else if slot.spec.rejects.folder.is_some() || name == Some(&slot.name) {
                    return Ok(false);
                }
            }
        }
    }
    Ok(has_rejected)
}

/// With their last slashes. It takes a request for each, however much they hold.
async fn subfolders(store: &Arc<dyn Store>, folder: &str) -> Result<Vec<String>> {
    let (mut found, mut after) = (Vec::new(), None::<String>);
    while let Some(next) = store.list(folder, after.as_deref(), 1).await?.pop() {
        after = Some(match next.key[folder.len()..].split_once('/') {
            Some((name, _)) => {
                found.push(format!("{folder}{name}/"));
                // The character that follows the slash.
                format!("{folder}{name}0")
            }
            None => next.key,
        });
    }
    Ok(found)
}
