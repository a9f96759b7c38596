//! Changes the slots of an issuer that reads files, and moves what they remember.
//!
//! The layout is marked as changing, which keeps every slot from reading. Each old slot then finishes its last commit,
//! each new one is given its share, and only then do those that go forget theirs. So after a crash the states that the
//! layout names still have everything between them, and the next start does it all again.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use sluice_model::{Slot, messages::SlotSpec};
use sluice_store::{Condition, Version};

use super::{
    refusal,
    unread::{find_unread, is_read_by},
    write,
};
use crate::{
    Error,
    context::Context,
    dedupe::AllIds,
    error::Result,
    fingerprint::Fingerprint,
    leftovers::{finish_earlier_run, finish_slot},
    routing::READ_WITHOUT_SLOTS,
    state::{Layout, Lease, Partial, Paths, SlotFiles, State, Ticket, add_snapshots, read_layout, read_remembered},
    window::{Day, Window},
};

/// The lease of this slot, which reads nothing, lets one pod at a time make the change.
const CHANGER: &str = "changing-the-slots";

/// Returns when the layout is no longer `version`, whoever changed it.
pub(super) async fn change_slots(cx: &Arc<Context>, stored: &Layout, version: Version, wanted: &Layout) -> Result<()> {
    let mut sources = [stored.states(), stored.changing.clone()].concat();
    sources.sort();
    sources.dedup();
    check_change(cx, stored, wanted, &sources).await?;

    let slot = serde_json::from_value(CHANGER.into()).expect("a slot's name");
    let run = format!("{}/{}", cx.slot.run, cx.slot.slot_name());
    let changer = cx.with(SlotSpec { slot: Some(slot), run, ..cx.slot.clone() }, cx.control.quiet());
    cx.show_waiting(Some("the history is being moved to the new slots".into()));
    let change = async |_: Arc<Lease>| {
        let marked = Layout { changing: [sources.clone(), wanted.states()].concat(), ..stored.clone() };
        let Some(version) = write(cx, &marked, Condition::Is(version)).await? else { return Ok(()) };
        Change { cx, sources: &sources, wanted, version }.make().await
    };
    let lease = Arc::new(Lease::claim(&changer).await?);
    lease.hold(change(Arc::clone(&lease))).await
}

async fn check_change(cx: &Context, stored: &Layout, wanted: &Layout, sources: &[Option<Slot>]) -> Result<()> {
    if let Some(key) = find_unread(cx, |path| is_read_by(&stored.slots, path)).await? {
        return Err(refusal(cx, stored, &format!("no new slot would read {key}"), READ_WITHOUT_SLOTS));
    }
    let has_siblings_elsewhere =
        wanted.routing.as_ref().is_some_and(|routing| routing.slots as usize > wanted.slots.len());
    let window = Window::of(&cx.slot)?;
    for slot in sources {
        let paths = Paths::of(&cx.slot, slot.as_ref());
        let Some((head, _)) = cx.read_head(&paths).await? else { continue };
        if cx.slot.spec.changes.is_some() && head.state.catalogue_files().next().is_some() {
            let way_out = "keep the slots and their routing, or choose another stateName and deliver every item as new";
            return Err(refusal(cx, stored, "each slot has its own catalogue of changes", way_out));
        }
        if has_siblings_elsewhere
            && stored.routing.is_some()
            && stored.routing != wanted.routing
            && window.covers(&head.state)
        {
            return Err(Error::Stalled(format!(
                "input.files: the input is now routed in another way, and the ids of its other slots are not in the state \
                 {:?}; route it as before, or give this issuer a new stateName and name the delivered folder in \
                 dedupe.alsoLoad",
                cx.slot.state_name
            )));
        }
        let replay = paths.replay();
        if wanted.slots.len() > 1 && !cx.retry(|| cx.store.list(&replay, None, 1)).await?.is_empty() {
            let way_out = "go back to the old slots until they have read them, if need be after sluice rejects replay \
                           --any-parameters, then change the slots";
            return Err(refusal(cx, stored, "replayed rejects wait to be read", way_out));
        }
    }
    Ok(())
}

impl Window {
    /// Whether a state has ids that count.
    fn covers(&self, state: &State) -> bool {
        !state.ids.is_empty() && !matches!(self, Self::Flow(flow) if state.ids_flow.as_ref() != Some(flow))
    }
}

/// What the old slots remember, but for their ids.
#[derive(Default)]
struct Remembered {
    kept_inputs: HashSet<Fingerprint>,
    begun: Vec<Partial>,
    loaded_own_output: bool,
}

struct Change<'a> {
    cx: &'a Arc<Context>,
    sources: &'a [Option<Slot>],
    wanted: &'a Layout,
    /// Of the marked layout.
    version: Version,
}

impl Change<'_> {
    async fn make(&self) -> Result<()> {
        let (window, targets) = (Window::of(&self.cx.slot)?, self.wanted.states());
        let (mut remembered, mut snapshots, mut going) = (Remembered::default(), Vec::new(), Vec::new());
        for slot in self.sources {
            if self.cx.read_head(&Paths::of(&self.cx.slot, slot.as_ref())).await?.is_none() {
                continue;
            }
            let ((cx, lease), goes) = (self.claim(slot).await?, !targets.contains(slot));
            let finish = async {
                finish_earlier_run(&cx, &lease).await?;
                finish_slot(&cx, &lease, goes).await
            };
            lease.hold(finish).await?;
            let state = lease.head().await.state;
            remembered.kept_inputs.extend(read_remembered(&cx, &state.inputs).await?);
            remembered.begun.extend(state.begun().cloned());
            if window.covers(&state) {
                remembered.loaded_own_output |= state.loaded_own_output;
                snapshots.extend(state.ids.into_iter().map(|snapshot| (Arc::clone(&cx), snapshot)));
            }
            going.extend(goes.then_some(slot));
        }

        let is_empty = snapshots.is_empty() && remembered.kept_inputs.is_empty() && remembered.begun.is_empty();
        let ids = AllIds::merge(self.cx, snapshots, window.oldest(self.cx.now())).await?;
        for slot in targets.iter().filter(|_| !is_empty) {
            let (cx, lease) = self.claim(slot).await?;
            lease.hold(self.give(&cx, &lease, &window, &ids, &remembered)).await?;
        }
        for slot in going {
            let (cx, lease) = self.claim(slot).await?;
            lease.hold(self.empty(&cx, &lease)).await?;
        }
        write(self.cx, self.wanted, Condition::Is(self.version.clone())).await.map(drop)
    }

    async fn claim(&self, slot: &Option<Slot>) -> Result<(Arc<Context>, Arc<Lease>)> {
        let cx = self.cx.with(SlotSpec { slot: slot.clone(), ..self.cx.slot.clone() }, self.cx.control.quiet());
        let lease = Arc::new(Lease::claim(&cx).await?);
        match read_layout(&cx, &Paths::new(&cx.slot)).await? {
            Some((_, version)) if version == self.version => Ok((cx, lease)),
            _ => Err(Error::Interrupted("another pod took over the change of slots".into())),
        }
    }

    /// Where the id picks the slot, a slot is given its own ids. Otherwise any id may come to any, so each gets all.
    async fn give(
        &self,
        cx: &Arc<Context>,
        lease: &Lease,
        window: &Window,
        ids: &AllIds,
        old: &Remembered,
    ) -> Result<()> {
        let (head, spec) = (lease.head().await, &cx.slot.spec);
        let (files, mut state) = (SlotFiles::new(cx, head.epoch), head.state);
        if let Window::Flow(flow) = window
            && state.ids_flow.replace(flow.clone()).as_ref() != Some(flow)
        {
            state.ids.clear();
        }
        let by_id = self.wanted.routing.as_ref().filter(|routing| routing.by == spec.item_id && spec.reads_its_ids());
        let share = cx.slot.slot_name().parse().ok().zip(by_id.map(|routing| routing.slots));
        ids.add_share(&files, share, &mut state.ids).await?;
        state.loaded_own_output |= old.loaded_own_output;

        state.inputs.clear();
        let kept = BTreeMap::from([(Day(0), old.kept_inputs.iter().copied().collect())]);
        add_snapshots(&files, kept, &mut state.inputs).await?;
        let prefix = cx.slot.input_prefix();
        for partial in &old.begun {
            if matches!(&partial.input, Ticket::File(file) if file.key.starts_with(&prefix)) {
                state.add_begun(partial.clone());
            }
        }
        lease.update(|head| head.state = state).await
    }

    async fn empty(&self, cx: &Arc<Context>, lease: &Lease) -> Result<()> {
        let (from, to) = (Paths::new(&cx.slot).replay(), Paths::new(&self.cx.slot).replay());
        for file in cx.retry(|| cx.store.list(&from, None, usize::MAX)).await? {
            let moved = format!("{to}{}", &file.key[from.len()..]);
            cx.retry(|| cx.store.copy(&file, &moved)).await?;
            cx.retry(|| cx.store.delete(&file.key, None)).await?;
        }
        let head = lease.head().await;
        let dropped = head.state.ids.iter().chain(&head.state.inputs).map(|snapshot| snapshot.file.clone()).collect();
        let forget = |state: &mut State| {
            (state.ids, state.inputs, state.partial, state.interrupted) = Default::default();
        };
        lease.update(|head| forget(&mut head.state)).await?;
        SlotFiles::new(cx, head.epoch).delete(dropped).await
    }
}
