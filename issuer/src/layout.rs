//! Guards against a change of an issuer's input slots that would strand items or ids in the old slots' state.

use serde::{Deserialize, Serialize};
use sluice_model::Slot;
use sluice_store::{Condition, Error as StoreError};

use crate::{
    Error,
    context::Context,
    error::Result,
    input::{input_folder, is_input},
    state::{Paths, decode, encode, slot_folder},
};

#[derive(Serialize, Deserialize)]
struct Layout {
    slots: Vec<Slot>,
}

pub(crate) async fn check_layout(cx: &Context) -> Result<()> {
    let key = Paths::new(&cx.slot).layout();
    let ours = encode(&Layout { slots: cx.slot.slots.clone() });
    loop {
        let condition = match cx.retry(|| cx.store.get(&key)).await? {
            None => Condition::Absent,
            Some((data, version)) => {
                let Layout { slots } = decode(&data, &cx.store.url(&key))?;
                if slots == cx.slot.slots {
                    return Ok(());
                }
                check_change(cx, &slots).await?;
                Condition::Is(version)
            }
        };
        match cx.retry(|| cx.store.put(&key, ours.clone(), condition.clone())).await {
            Err(StoreError::Changed(_)) => {}
            result => return Ok(result.map(drop)?),
        }
    }
}

/// An issuer with no slots has one state all the same.
fn states(slots: &[Slot]) -> impl Iterator<Item = Option<&Slot>> {
    slots.iter().map(Some).chain(slots.is_empty().then_some(None))
}

async fn check_change(cx: &Context, old: &[Slot]) -> Result<()> {
    let spec = &cx.slot;
    let refuse = |cause: &str, way_out: &str| {
        let (name, from, to) = (&spec.state_name, describe(old), describe(&spec.slots));
        Err(Error::Stalled(format!("input: the state {name:?} has {from}, the spec has {to}, and {cause}; {way_out}")))
    };
    for slot in states(old) {
        let Some((head, _)) = cx.read_head(&Paths::of(spec, slot)).await? else { continue };
        let stays = states(&spec.slots).any(|new| slot_folder(spec, new) == slot_folder(spec, slot));
        let state = &head.state;
        let remembers_ids = !state.ids.is_empty() && (state.ids_flow.is_none() || state.ids_flow == spec.flow_id);
        if spec.spec.input.files().is_some() && (remembers_ids || !state.inputs.is_empty()) {
            return refuse(
                "each old slot remembers only its own ids and inputs",
                "go back to the old slots until their input is drained and flushed, then change the slots together \
                 with a new stateName, and name the delivered folder in dedupe.alsoLoad",
            );
        }
        if !stays && (!state.open.is_empty() || state.partial.is_some() || !head.phase.is_acknowledged()) {
            return refuse(
                "a slot that would go still holds items",
                "go back to the old slots until their openItems are 0 (output.maxWait hurries that), then change them",
            );
        }
        if !stays && !head.owner.is_gone(cx.now()) {
            return Err(Error::Interrupted("a slot that was removed is still running".into()));
        }
    }
    match stranded_input(cx, old).await? {
        Some(key) => refuse(
            &format!("no new slot would read {key}"),
            "go back to the old slots until their backlog is 0, then change them",
        ),
        None => Ok(()),
    }
}

async fn stranded_input(cx: &Context, old: &[Slot]) -> Result<Option<String>> {
    let Some(folder) = cx.slot.spec.input.files().map(input_folder) else { return Ok(None) };
    let reads = |slots: &[Slot], path: &str| {
        slots.is_empty() || path.split_once('_').is_some_and(|(name, _)| slots.iter().any(|slot| slot.as_str() == name))
    };
    let files = cx.retry(|| cx.store.list(&folder, None, usize::MAX)).await?;
    Ok(files.into_iter().map(|file| file.key).find(|key| {
        let path = &key[folder.len()..];
        is_input(path) && reads(old, path) && !reads(&cx.slot.slots, path)
    }))
}

fn describe(slots: &[Slot]) -> String {
    match slots {
        [] => "no slots".into(),
        [slot] => format!("the slot {slot}"),
        _ => format!("{} slots", slots.len()),
    }
}
