//! Brings an issuer's stored state in line with the input slots of its spec, so that no item or id is stranded in the
//! state of a slot that has gone.

mod change;
mod unread;

use std::sync::Arc;

use sluice_model::{Slot, neighbours::Routing};
use sluice_store::{Condition, Error as StoreError, Version};

pub(crate) use self::unread::check_all_is_read;
use crate::{
    Error,
    context::Context,
    error::Result,
    fingerprint::Fingerprint,
    state::{Layout, Paths, encode, read_layout, slot_folder},
};

/// The odds, in bits, at which ids that all have their slot's remainder are taken to have been routed by it.
const CERTAINTY: f64 = 24.0;

/// Stores the spec's slots, after moving what the earlier ones had.
pub(crate) async fn check_layout(cx: &Arc<Context>) -> Result<()> {
    loop {
        let Some((stored, version)) = read_layout(cx, &Paths::new(&cx.slot)).await? else {
            let first =
                Layout { slots: cx.slot.slots.clone(), routing: cx.slot.input_routing.clone(), changing: Vec::new() };
            match write(cx, &first, Condition::Absent).await? {
                Some(_) => return Ok(()),
                None => continue,
            }
        };
        let wanted = wanted(cx, &stored).await?;
        if wanted == stored {
            return Ok(());
        } else if fits(cx, &stored) {
            write(cx, &wanted, Condition::Is(version)).await?;
        } else if cx.slot.spec.input.files().is_some() {
            Box::pin(change::change_slots(cx, &stored, version, &wanted)).await?;
        } else {
            check_replicas(cx, &stored, &wanted).await?;
            write(cx, &wanted, Condition::Is(version)).await?;
        }
    }
}

/// For a slot that has its lease, and so can no longer be changed unnoticed. Gives the routing of its input.
pub(crate) async fn confirm_layout(cx: &Context) -> Result<Option<Routing>> {
    if cx.slot.spec.input.files().is_none() {
        return Ok(None);
    }
    match read_layout(cx, &Paths::new(&cx.slot)).await? {
        Some((stored, _)) if fits(cx, &stored) => Ok(stored.routing),
        _ => {
            Err(Error::Interrupted(format!("another run has changed the slots of the state {:?}", cx.slot.state_name)))
        }
    }
}

/// Whether the histories are where the spec needs them.
fn fits(cx: &Context, stored: &Layout) -> bool {
    let routings = stored.routing.as_ref().zip(cx.slot.input_routing.as_ref());
    stored.slots == cx.slot.slots && stored.changing.is_empty() && routings.is_none_or(|(stored, told)| stored == told)
}

/// Where the driver does not know how the input is routed, the rule is taken to be the one that it has been.
async fn wanted(cx: &Context, stored: &Layout) -> Result<Layout> {
    let slots = cx.slot.slots.clone();
    let routing = match &cx.slot.input_routing {
        Some(told) => Some(told.clone()),
        None if cx.slot.spec.input.files().is_none() => None,
        None if slots == stored.slots && stored.routing.is_some() => stored.routing.clone(),
        None if slots.len() < 2 => None,
        None => {
            let by = match &stored.routing {
                Some(routing) => (routing.slots as usize == stored.slots.len()).then(|| routing.by.clone()),
                None => is_routed_by_id(cx, &stored.slots).await?.then(|| cx.slot.spec.item_id.clone()),
            };
            by.map(|by| Routing { slots: slots.len() as u32, by })
        }
    };
    Ok(Layout { slots, routing, changing: Vec::new() })
}

/// Whether the stored ids show that each came to the slot that its own MD5 picks.
async fn is_routed_by_id(cx: &Context, slots: &[Slot]) -> Result<bool> {
    let (count, mut bits) = (slots.len() as u32, 0.0);
    for (number, slot) in (0..).zip(slots).take(32).filter(|_| count > 1 && cx.slot.spec.reads_its_ids()) {
        let paths = Paths::of(&cx.slot, Some(slot));
        let Some(snapshot) = cx.read_head(&paths).await?.and_then(|(mut head, _)| head.state.ids.pop()) else {
            continue;
        };
        let key = paths.file(&snapshot.file);
        let sample = match cx.retry(|| cx.store.read(&key, None, 0..snapshot.count.min(64) * 16)).await {
            Err(StoreError::NotFound(_)) => continue,
            sample => sample?,
        };
        if sample.as_chunks().0.iter().any(|id| Fingerprint(*id).slot(count) != number) {
            return Ok(false);
        }
        bits += (sample.len() / 16) as f64 * f64::from(count).log2();
        if bits >= CERTAINTY {
            return Ok(true);
        }
    }
    Ok(false)
}

/// None if someone else wrote first.
async fn write(cx: &Context, layout: &Layout, condition: Condition) -> Result<Option<Version>> {
    let (key, data) = (Paths::new(&cx.slot).layout(), encode(layout));
    match cx.retry(|| cx.store.put(&key, data.clone(), condition.clone())).await {
        Err(StoreError::Changed(_)) => Ok(None),
        written => Ok(Some(written?)),
    }
}

/// Replicas share their input by chance and not by id, so they have no history to move.
async fn check_replicas(cx: &Context, stored: &Layout, wanted: &Layout) -> Result<()> {
    let folders: Vec<_> = wanted.states().iter().map(|slot| slot_folder(&cx.slot, slot.as_ref())).collect();
    for slot in stored.states().iter().filter(|slot| !folders.contains(&slot_folder(&cx.slot, slot.as_ref()))) {
        let Some((head, _)) = cx.read_head(&Paths::of(&cx.slot, slot.as_ref())).await? else { continue };
        if !head.state.open.is_empty() || head.state.partial.is_some() || !head.phase.is_acknowledged() {
            let way_out =
                "go back to the old slots until their openItems are 0 (output.maxWait hurries that), then change them";
            return Err(refusal(cx, stored, "a slot that would go still holds items", way_out));
        }
        if !head.owner.is_gone(cx.now()) {
            return Err(Error::Interrupted("a slot that was removed is still running".into()));
        }
    }
    Ok(())
}

fn refusal(cx: &Context, stored: &Layout, cause: &str, way_out: &str) -> Error {
    let describe = |slots: &[Slot]| match slots {
        [] => "no slots".into(),
        [slot] => format!("the slot {slot}"),
        _ => format!("{} slots", slots.len()),
    };
    let (name, from, to) = (&cx.slot.state_name, describe(&stored.slots), describe(&cx.slot.slots));
    Error::Stalled(format!("input: the state {name:?} has {from}, the spec has {to}, and {cause}; {way_out}"))
}
