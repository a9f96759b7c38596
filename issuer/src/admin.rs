//! What the command line does with an issuer's data, beside the running slots and without taking their leases.

mod rejects;

use std::sync::Arc;

use futures::StreamExt;
use sluice_model::issuer::Reading;
use sluice_store::{Entry, Store};

pub use self::rejects::{
    RejectFilter, Replayed, find_rejects, has_replay, is_only_rejecter, latest_rejects, rejects_since, replay_rejects,
    replay_some_rejects,
};
use crate::{
    Error,
    block::{Blocks, InputInfo},
    read::{self, Fate, Input},
    state::Ticket,
};
pub use crate::{
    commit::answers::{batches_in_doubt, settle_batches, settle_publish},
    file_names::is_input,
    rejects::RejectRecord,
};

/// Reads a file as an issuer would. Bad lines are in the blocks' ledgers; damage ends the stream with an error.
pub fn read_file(store: &Arc<dyn Store>, entry: Entry) -> Blocks {
    read_file_as(store, entry, &Reading::default())
}

/// The same, as an issuer with these settings would.
pub fn read_file_as(store: &Arc<dyn Store>, entry: Entry, reading: &Reading) -> Blocks {
    let (url, info) = (store.url(&entry.key), InputInfo { key: entry.key.clone(), ..InputInfo::default() });
    let input = Arc::new(Input { reading: reading.clone(), ..Input::new(Ticket::File(Arc::new(entry.into())), info) });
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
