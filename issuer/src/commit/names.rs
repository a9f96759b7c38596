//! Gives the closed batches their keys.

use std::collections::{BTreeMap, HashSet};

use jiff::SignedDuration;
use sluice_model::clean_folder;

use super::pack::Batch;
use crate::{
    Error,
    context::Context,
    error::Result,
    file_names::format_time,
    output::Namer,
    state::{Destination, State},
};

pub(super) struct Named {
    pub key: String,
    /// Whether no other writer can choose the same key.
    pub is_unique: bool,
    pub batch: Batch,
}

pub(super) fn folder(cx: &Context, destination: Destination) -> String {
    match (destination, &cx.slot.spec.output) {
        (Destination::Output, Some(output)) => clean_folder(&output.folder),
        _ => clean_folder(&cx.slot.rejects_folder()),
    }
}

/// Gives each batch a key that no other has.
pub(super) async fn name(cx: &Context, closed: Vec<Batch>, state: &mut State) -> Result<Vec<Named>> {
    let held = state.held.iter().flat_map(|held| &held.batches).map(|batch| batch.staged.upload.key.clone());
    let (mut named, mut taken) = (Vec::new(), held.collect::<HashSet<_>>());
    for batch in closed {
        let time = cx.now().max(state.last_name_time + SignedDuration::from_micros(1));
        state.last_name_time = time;
        if batch.destination == Destination::Rejects {
            let slot = cx.slot.slot.as_ref().map_or_else(String::new, |slot| format!("_{slot}"));
            let key = format!("{}/{}{slot}.jl.gz", folder(cx, batch.destination), format_time(time));
            named.push(Named { key, is_unique: true, batch });
            continue;
        }
        let message = "output: is gone, but partial batches wait for it; put it back until openItems is 0";
        let output = cx.slot.spec.output.as_ref().ok_or_else(|| Error::Stalled(message.into()))?;
        let (namer, lane) = (Namer { slot: &cx.slot, output }, &batch.stored.lane);
        let mut key = namer.key(lane, time, 1)?;
        // A name with the whole time in it is unique. Any other may be that of an earlier batch, which its reader
        // may already have taken away.
        let is_unique = key.contains(&format_time(time));
        if !is_unique {
            let mut unrecorded = 0;
            let number = match (&lane.job, &cx.slot.run_context) {
                (Some(job), _) => state.job_names.entry(job.key.clone()).or_default().entry(key.clone()).or_default(),
                (None, Some(run)) if output.is_named_by("run") => {
                    let names = state.run_names.take().filter(|(id, _)| *id == run.id);
                    let (_, names) = state.run_names.insert(names.unwrap_or_else(|| (run.id.clone(), BTreeMap::new())));
                    names.entry(key.clone()).or_default()
                }
                (None, _) => &mut unrecorded,
            };
            loop {
                *number += 1;
                key = namer.key(lane, time, *number)?;
                if taken.insert(key.clone()) && cx.retry(|| cx.output.stat(&key)).await?.is_none() {
                    break;
                }
            }
        }
        state.counts.batches += 1;
        named.push(Named { key, is_unique, batch });
    }
    Ok(named)
}
