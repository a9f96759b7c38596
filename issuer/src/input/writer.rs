//! Which batches the issuer in `input.files.issuer` has yet to acknowledge.
//!
//! A reader leaves those alone. So while a writer is unsure of a batch, no reader has removed it, and its absence
//! proves that it never appeared.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt, stream};
use sluice_model::{Slot, neighbours::Writer};

use crate::{
    context::{Context, REQUESTS},
    error::Result,
    file_names::find_time,
    state::{Life, Paths, Watch, read_layout},
};

/// Gives the keys that are not acknowledged, each with whether its writer is alive to do that. `listed` are the keys
/// that a listing has shown: a head that was read before it could be from before their commit.
pub(super) async fn unacknowledged(
    cx: &Context,
    writer: &Writer,
    listed: &[&str],
    watch: &mut Watch,
) -> Result<HashMap<String, Life>> {
    let paths = |slot: Option<&Slot>| Paths::of_state(&cx.slot.namespace, &writer.state_name, slot);
    let Some((layout, _)) = read_layout(cx, &paths(None)).await? else { return Ok(HashMap::new()) };
    let wrote = |key: &&str| layout.slots.iter().find(|slot| Some(slot.as_str()) == input_slot_in(key));
    let mut slots: Vec<_> = match listed.iter().map(wrote).collect::<Option<Vec<_>>>() {
        // A lone Redis reader has the state of replica 0.
        _ if layout.slots.is_empty() => vec![None, Some(Slot::from(0))],
        Some(named) if writer.has_default_names => named.into_iter().cloned().map(Some).collect(),
        _ => layout.slots.iter().cloned().map(Some).collect(),
    };
    slots.sort();
    slots.dedup();
    let read = |slot: Option<Slot>| {
        let paths = paths(slot.as_ref());
        async move { cx.read_head(&paths).await.map(|found| found.map(|(head, _)| (paths, head))) }
    };
    let (mut heads, mut keys) = (stream::iter(slots).map(read).buffer_unordered(REQUESTS).boxed(), HashMap::new());
    while let Some(found) = heads.try_next().await? {
        if let Some((paths, head)) = found.filter(|(_, head)| head.unacknowledged_keys().next().is_some()) {
            let life = watch.life(cx, &cx.store, &paths, &head).await?;
            keys.extend(head.unacknowledged_keys().map(|key| (key.to_owned(), life)));
        }
    }
    Ok(keys)
}

/// What a batch's default name shares with those that one slot of its writer publishes before and after it, in order.
pub(super) fn series_of(writer: &Writer, key: &str) -> Option<String> {
    let (start, _) = find_time(key).filter(|_| writer.has_default_names)?;
    Some([&key[..start], input_slot_in(&key[start..]).unwrap_or_default()].concat())
}

/// The input slot in a batch's default name, which ends in `TIME_INPUTSLOT.FORMAT`.
fn input_slot_in(key: &str) -> Option<&str> {
    key.rsplit_once('_')?.1.split('.').next()
}
