//! Which run has a task's state, and whether it is to be published. One conditional write of this object decides for
//! all the slots. This is a stored format.
//!
//! Whoever is about to change a slot's held work first claims the slot, and then finds its own run here, undecided.
//! Where that work is drained, it also writes this object again, which fails a decision that has counted on it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sluice_model::{Counts, RunTime, Slot, checks::Findings, messages::SlotSpec};
use sluice_store::{Condition, Version};

use super::{Lease, Paths, decode, encode, lease::replace};
use crate::{Error, context::Context, error::Result};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Hold {
    /// Random, so that no two writes have the same bytes.
    token: String,
    pub holder: Option<Holder>,
    /// How many runs have been decided.
    pub sequence: u64,
    /// The latest `run.time` among them.
    pub last_time: Option<RunTime>,
}

/// One pass of one run of a task.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RunKey {
    pub id: String,
    pub task: String,
    pub pass: u32,
}

impl RunKey {
    pub fn of(slot: &SlotSpec) -> Self {
        let (id, pass) = match &slot.run_context {
            Some(run) => (run.id.clone(), run.pass),
            None => (slot.flow_id.clone().unwrap_or_default(), 0),
        };
        Self { id, task: slot.name.clone(), pass }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Holder {
    pub run: RunKey,
    /// The Workflow, for messages.
    pub workflow: String,
    /// As [`SlotSpec::run`].
    pub object: String,
    pub slots: Vec<Slot>,
    pub since: Timestamp,
    pub stage: Stage,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Stage {
    Open,
    /// A part has stalled. Another run need not wait for a retry.
    Stalled,
    /// As `Stalled`, and a retry looks for more input in every slot.
    FailedCheck,
    /// It is published, by its own closing part or else by the next run.
    Decided(Box<Delivery>),
}

/// What a run publishes. It is kept as the run's receipt, so that a late retry publishes nothing again.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Delivery {
    pub run: RunKey,
    pub counts: Counts,
    pub findings: Findings,
    /// Whether the run has no items, and publishes its one empty batch.
    pub is_empty: bool,
    /// The URL of `output.storage`.
    pub output_storage: Option<String>,
    pub manifest: Option<ManifestFile>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ManifestFile {
    pub key: String,
    pub text: String,
}

/// The hold as it was read or written.
pub(crate) struct StoredHold {
    pub hold: Hold,
    version: Option<Version>,
}

impl StoredHold {
    pub async fn read(cx: &Context) -> Result<Self> {
        let key = Paths::new(&cx.slot).hold();
        Ok(match cx.retry(|| cx.store.get(&key)).await? {
            Some((data, version)) => Self { hold: decode(&data, &cx.store.url(&key))?, version: Some(version) },
            None => Self { hold: Hold::default(), version: None },
        })
    }

    /// None if someone else has written since.
    pub async fn change(mut self, cx: &Context, change: impl FnOnce(&mut Hold)) -> Result<Option<Self>> {
        change(&mut self.hold);
        self.hold.token = format!("{:032x}", fastrand::u128(..));
        let condition = self.version.map_or(Condition::Absent, Condition::Is);
        let version = replace(cx, &Paths::new(&cx.slot).hold(), encode(&self.hold), condition).await?;
        Ok(version.map(|version| Self { hold: self.hold, version: Some(version) }))
    }

    /// The stage of this slot's run, if that is the holder.
    pub fn stage_of(&self, slot: &SlotSpec) -> Option<&Stage> {
        self.hold.holder.as_ref().filter(|holder| holder.run == RunKey::of(slot)).map(|holder| &holder.stage)
    }

    fn admits(&self, slot: &SlotSpec) -> bool {
        match slot.spec.publishes_at_end() {
            true => self.stage_of(slot).is_some_and(|stage| !matches!(stage, Stage::Decided(_))),
            false => self.hold.holder.is_none(),
        }
    }
}

/// For a slot that has been claimed and is about to be changed. It discards what another run holds there, and what its
/// own holds under other settings.
pub(crate) async fn enter_slot(cx: &Context, lease: &Lease) -> Result<()> {
    let held = lease.head().await.state.held;
    if held.is_none() && !cx.slot.spec.publishes_at_end() {
        return Ok(());
    }
    let may_be_counted = held.as_ref().is_some_and(|held| held.drained && held.run == RunKey::of(&cx.slot));
    loop {
        let stored = StoredHold::read(cx).await?;
        if !stored.admits(&cx.slot) {
            return Err(Error::Interrupted(format!("another run or pod took over the state {:?}", cx.slot.state_name)));
        }
        if !may_be_counted || stored.change(cx, |_| {}).await?.is_some() {
            break;
        }
    }
    if held.is_some_and(|held| !held.serves(&cx.slot)) {
        tracing::info!(issuer = cx.slot.name, "discarding the unpublished work of an earlier run, pass or spec");
        lease.update(|head| head.state.discard_held()).await?;
    }
    Ok(())
}
