//! Takes ids out of a slot's history.
//!
//! It is a claim and a commit in one: new snapshots are stored under the next epoch, and one conditional write of the
//! head makes them count. Before that write nothing has changed. After it a running slot can commit nothing more, so it
//! starts again from the head, and reads again whatever it had not committed.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use serde_json::{Value, json};
use sluice_model::messages::SlotSpec;
use sluice_store::{Condition, Error as StoreError, Lock, Store};
use tokio::time::{Instant, sleep};

use super::{
    history::{is_in_force, read_head, read_ids},
    readings,
};
use crate::{
    Error,
    error::Result,
    fingerprint::Fingerprint,
    state::{Head, Layout, Paths, Phase, Snapshot, State, decode},
    window::{Day, Window},
};

/// How long it looks for a moment between two commits of a busy slot.
const PATIENCE: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(50);

/// Which ids to forget.
pub struct Forgetting {
    pub(super) since: Option<Day>,
    /// Each with its place in the list that was given.
    pub(super) ids: HashMap<Fingerprint, usize>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Forgotten {
    /// How many the history has lost by their day.
    pub by_day: u64,
    /// The places, in the list that was given, of the ids that it had.
    pub listed: HashSet<usize>,
}

impl Forgetting {
    /// Those issued on the UTC day of `time`, or later.
    pub fn since(time: Timestamp) -> Self {
        Self { since: Some(Day::of(time)), ids: HashMap::new() }
    }

    pub fn ids(ids: &[&str]) -> Self {
        let placed = |(place, id): (usize, &&str)| readings(id).into_iter().map(move |reading| (reading, place));
        Self { since: None, ids: ids.iter().enumerate().flat_map(placed).collect() }
    }
}

/// With `dry_run`, only counts.
pub async fn forget(store: &Arc<dyn Store>, slot: &SlotSpec, what: &Forgetting, dry_run: bool) -> Result<Forgotten> {
    let (field, window) = if slot.spec.changes.is_some() { ("catalogue", 0) } else { ("ids", window_of(slot, what)?) };
    check_layout(store, slot).await?;
    let (deadline, key) = (Instant::now() + PATIENCE, Paths::new(slot).head());
    let mut rewriter = Rewriter { store, slot, what, window, dry_run, done: HashMap::new() };
    while Instant::now() < deadline {
        let Some((head, data, version)) = read_head(store, slot).await? else { return Ok(Forgotten::default()) };
        let is_ready = dry_run || is_ready(store, slot, &head).await?;
        let rewritten = if is_ready { rewriter.rewrite_state(head.epoch, head.state.lasting()).await? } else { None };
        let Some((lasting, forgotten)) = rewritten else {
            sleep(PAUSE).await;
            continue;
        };
        if dry_run || forgotten == Forgotten::default() {
            return Ok(forgotten);
        }
        // Edited as JSON, so that the head keeps its version for a slot of an earlier release.
        let mut new: Value = serde_json::from_slice(&data).map_err(|error| Error::Stalled(error.to_string()))?;
        (new["epoch"], new["serial"]) = (json!(head.epoch + 1), json!(head.serial + 1));
        if head.state.held.is_some() {
            // The ids must stay forgotten whether the run that is held back is published or discarded.
            let Some((with_run, _)) = rewriter.rewrite_state(head.epoch, &head.state).await? else { continue };
            (new["state"][field], new["state"]["held"]["before"][field]) = (with_run, lasting);
        } else {
            new["state"][field] = lasting;
        }
        match store.put(&key, new.to_string().into(), Condition::Is(version)).await {
            Ok(_) => return Ok(forgotten),
            Err(StoreError::Changed(_)) => {}
            Err(error) => return Err(error.into()),
        }
    }
    let name = &slot.state_name;
    Err(Error::Interrupted(format!(
        "the state {name:?} kept changing, or lacks a file; suspend its issuer and try again"
    )))
}

/// The days for which the slot remembers, unless it cannot forget.
fn window_of(slot: &SlotSpec, what: &Forgetting) -> Result<u16> {
    let dedupe = &slot.spec.dedupe;
    let cause = match Window::of(slot)? {
        _ if !dedupe.enabled => "it does not dedupe, so it remembers no id",
        Window::Process => "with no loadDeliveredIdsDays it stores no id; restart it, and it has forgotten them all",
        Window::Flow(_) => "with no loadDeliveredIdsDays it remembers no id from one run to the next",
        // The marks of the files that it has loaded are among the ids of their day.
        Window::Days(_) if what.since.is_some() && !dedupe.also_load.is_empty() => {
            "dedupe.alsoLoad would load those days again; use --ids, or take alsoLoad out of the spec first"
        }
        Window::Days(days) => return Ok(days),
    };
    Err(Error::Stalled(cause.into()))
}

/// Until a change of slots has been made, the ids are not in the states that the spec names.
async fn check_layout(store: &Arc<dyn Store>, slot: &SlotSpec) -> Result<()> {
    let key = Paths::new(slot).layout();
    let Some((data, _)) = store.get(&key).await? else { return Ok(()) };
    let layout: Layout = decode(&data, &store.url(&key))?;
    if slot.spec.input.files().is_some() && (layout.slots != slot.slots || !layout.changing.is_empty()) {
        return Err(Error::Stalled("its slots have changed since it last ran; let it run once, and try again".into()));
    }
    Ok(())
}

/// False while a running slot is in the middle of a commit.
async fn is_ready(store: &Arc<dyn Store>, slot: &SlotSpec, head: &Head) -> Result<bool> {
    let is_running = is_running(store, slot, head).await?;
    let cause = match head.phase {
        _ if is_running && slot.flow_id.is_some() => "its task is running; wait for the run to end, or cancel it",
        Phase::Acknowledged => return Ok(true),
        _ if is_running => return Ok(false),
        _ => "its last commit is not finished; let it run once, or answer its stall with sluice publish",
    };
    Err(Error::Stalled(cause.into()))
}

async fn is_running(store: &Arc<dyn Store>, slot: &SlotSpec, head: &Head) -> Result<bool> {
    Ok(match store.lock(&Paths::new(slot).lock()).await? {
        Lock::Held(_) => false,
        Lock::Taken => true,
        Lock::Unsupported => !head.owner.is_gone(Timestamp::now()),
    })
}

/// What becomes of one snapshot: the one that takes its place, and the listed ids that it had.
type Rewritten = (Option<Snapshot>, Vec<usize>);

struct Rewriter<'a> {
    store: &'a Arc<dyn Store>,
    slot: &'a SlotSpec,
    what: &'a Forgetting,
    window: u16,
    dry_run: bool,
    /// By epoch and file, so that another try reads only what the slot has added since.
    done: HashMap<(u64, String), Rewritten>,
}

impl Rewriter<'_> {
    /// The state's catalogue, or else its snapshots, without the ids. None if a file is gone.
    async fn rewrite_state(&mut self, epoch: u64, state: &State) -> Result<Option<(Value, Forgotten)>> {
        if self.slot.spec.changes.is_none() {
            return Ok(self.rewrite_all(epoch, &state.ids).await?.map(|(ids, forgotten)| (json!(ids), forgotten)));
        }
        let next = (!self.dry_run).then_some(epoch + 1);
        let rewritten = super::catalogue::without(self.store, self.slot, state, self.what, next).await?;
        Ok(rewritten.map(|(catalogue, forgotten)| (json!(catalogue), forgotten)))
    }

    /// The snapshots that take the place of those in a head of this epoch. None if the slot has replaced one.
    async fn rewrite_all(&mut self, epoch: u64, snapshots: &[Snapshot]) -> Result<Option<(Vec<Snapshot>, Forgotten)>> {
        let (mut kept, mut forgotten) = (Vec::new(), Forgotten::default());
        for snapshot in snapshots {
            let counts = is_in_force(snapshot, self.window);
            if self.what.since.is_some_and(|since| snapshot.day >= since) {
                forgotten.by_day += if counts { snapshot.count } else { 0 };
                continue;
            }
            let name = (epoch, snapshot.file.clone());
            if !self.done.contains_key(&name) {
                let Some(rewritten) = self.rewrite(epoch + 1, snapshot).await? else { return Ok(None) };
                self.done.insert(name.clone(), rewritten);
            }
            let (successor, listed) = &self.done[&name];
            kept.extend(successor.clone());
            forgotten.listed.extend(listed.iter().filter(|_| counts));
        }
        Ok(Some((kept, forgotten)))
    }

    /// Stores the snapshot without the listed ids, under `epoch`. None if the snapshot is gone.
    async fn rewrite(&self, epoch: u64, snapshot: &Snapshot) -> Result<Option<Rewritten>> {
        let unchanged = Some((Some(snapshot.clone()), Vec::new()));
        if self.what.ids.is_empty() {
            return Ok(unchanged);
        }
        let Some(data) = read_ids(self.store, self.slot, snapshot).await? else { return Ok(None) };
        let (mut left, mut found) = (Vec::new(), Vec::new());
        for id in data.as_chunks::<16>().0 {
            match self.what.ids.get(&Fingerprint(*id)) {
                Some(place) => found.push(*place),
                None => left.extend_from_slice(id),
            }
        }
        if found.is_empty() {
            return Ok(unchanged);
        }
        if self.dry_run || left.is_empty() {
            return Ok(Some((None, found)));
        }
        // A slot that claims this epoch first counts its own files from 0, and sweeps this one at a later start.
        let (file, count) = (format!("{epoch:08}-f{:016x}.ids", fastrand::u64(..)), left.len() as u64 / 16);
        self.store.put(&Paths::new(self.slot).file(&file), left.into(), Condition::Always).await?;
        Ok(Some((Some(Snapshot { file, count, day: snapshot.day }), found)))
    }
}
