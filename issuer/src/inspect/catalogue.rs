//! Looks up and forgets ids in the catalogue of a task with `changes`.

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;
use sluice_model::messages::SlotSpec;
use sluice_store::{Condition, Store};

use super::{
    Forgetting, Forgotten,
    history::{TRIES, read_head},
    readings,
};
use crate::{
    Error,
    changes::{Fetched, Unpacked, ranges},
    error::Result,
    id_record::key,
    state::{Partition, Paths, State},
};

/// None if a file is gone, because a run has replaced it since the head was read.
async fn read(store: &Arc<dyn Store>, slot: &SlotSpec, partition: &Partition) -> Result<Option<Unpacked>> {
    let mut fetched = [None, None];
    for (file, fetched) in [&partition.base, &partition.updates].into_iter().zip(&mut fetched) {
        let Some(file) = file else { continue };
        let key = Paths::new(slot).file(&file.file);
        let Some((data, _)) = store.get(&key).await? else { return Ok(None) };
        *fetched = Some(Fetched { url: store.url(&key), data, bytes: file.bytes });
    }
    let [base, updates] = fetched;
    Unpacked::new(base, updates).map(Some)
}

/// What a catalogue has under an id.
#[derive(Clone, Debug)]
pub struct Catalogued {
    /// The time of the run in which it was last new or changed.
    pub since: Timestamp,
    /// The complete runs without it, since it was last seen.
    pub missed: u16,
    pub item: String,
}

/// As of the last run that published. None also for a slot with no `changes`.
pub async fn catalogued(store: &Arc<dyn Store>, slot: &SlotSpec, id: &str) -> Result<Option<Catalogued>> {
    let wanted = readings(id);
    'look: for _ in 0..TRIES {
        let head = read_head(store, slot).await?.filter(|_| slot.spec.changes.is_some());
        let Some((head, ..)) = head else { return Ok(None) };
        for (partition, keys) in ranges(&head.state.lasting().catalogue) {
            if !wanted.iter().any(|id| keys.contains(&key(*id))) {
                continue;
            }
            let Some(unpacked) = read(store, slot, &partition).await? else { continue 'look };
            let table = unpacked.table(&keys, false);
            if let Some((_, record)) = wanted.iter().find_map(|id| table.find(*id)) {
                let since = Timestamp::from_second(record.since).unwrap_or_default();
                return Ok(Some(Catalogued {
                    since,
                    missed: record.missed,
                    item: String::from_utf8_lossy(record.item).into(),
                }));
            }
        }
        return Ok(None);
    }
    Err(Error::Interrupted(format!(
        "a file of the catalogue of {:?} is missing; try again, or restore it",
        slot.state_name
    )))
}

/// The catalogue without these ids. Its new files are stored under `epoch`, if there is one. None as for [`read`].
pub(super) async fn without(
    store: &Arc<dyn Store>,
    slot: &SlotSpec,
    state: &State,
    what: &Forgetting,
    epoch: Option<u64>,
) -> Result<Option<(Vec<Partition>, Forgotten)>> {
    let (mut catalogue, mut forgotten) = (Vec::new(), Forgotten::default());
    let listed: BTreeSet<_> = what.ids.keys().map(|id| key(*id)).collect();
    for (partition, keys) in ranges(&state.catalogue) {
        if what.since.is_none() && listed.range(keys.clone()).next().is_none() {
            catalogue.push(partition);
            continue;
        }
        let Some(unpacked) = read(store, slot, &partition).await? else { return Ok(None) };
        let mut table = unpacked.table(&keys, false);
        for record in table.records().collect::<Vec<_>>() {
            let is_recent = what.since.is_some_and(|day| record.since >= i64::from(day.0) * 86_400);
            let place = what.ids.get(&record.fingerprint);
            forgotten.by_day += u64::from(is_recent);
            forgotten.listed.extend(place);
            if is_recent || place.is_some() {
                table.forget(record.fingerprint);
            }
        }
        let Some(epoch) = epoch else { continue };
        let name = || format!("{epoch:08}-f{:016x}.catalogue", fastrand::u64(..));
        let (partition, file) = table.rewrite()?.apply(partition, name);
        if let Some((name, data)) = file {
            store.put(&Paths::new(slot).file(&name), data, Condition::Always).await?;
        }
        catalogue.push(partition);
    }
    Ok(Some((catalogue, forgotten)))
}
