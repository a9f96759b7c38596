//! What the controller remembers about each slot between reconciliations. Losing it only restarts a backoff.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use futures::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use sluice_crds::v1alpha1::Issuer;
use sluice_model::SlotStatus;

use super::poll::Poller;
use crate::{controller::lock, pod};

pub(super) const POLL_INTERVAL: Duration = Duration::from_secs(5);
/// For a pod that has not answered yet.
const FIRST_POLL_INTERVAL: Duration = Duration::from_millis(500);
const POLLS_AT_ONCE: usize = 64;
const RETRY_REFUSED_POD: SignedDuration = SignedDuration::from_secs(10);

#[derive(Default)]
pub(crate) struct Memories {
    by_uid: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Memory>>>>,
    pub(super) poller: Poller,
}

impl Memories {
    pub(super) fn of(&self, issuer: &Issuer) -> Arc<tokio::sync::Mutex<Memory>> {
        lock(&self.by_uid).entry(issuer.uid().unwrap_or_default()).or_default().clone()
    }

    pub fn forget(&self, uid: &str) {
        lock(&self.by_uid).remove(uid);
    }
}

/// By the name of each slot's pod.
#[derive(Default)]
pub(super) struct Memory(HashMap<String, SlotMemory>);

#[derive(Default)]
pub(super) struct SlotMemory {
    /// The pod that was last asked, and when.
    asked: Option<(Option<String>, Instant)>,
    /// What that pod last said.
    pub heard: Option<SlotStatus>,
    /// Polls in a row that it did not answer.
    pub unanswered: u32,
    pub setback: Option<Setback>,
}

/// Why the slot has no working pod, and when it is given another.
#[derive(Clone)]
pub(super) struct Setback {
    /// The wanted pod that this is about. An edit gets a fresh start.
    pub digest: Option<String>,
    /// The pod that failed. None when the API server refused one.
    pub uid: Option<String>,
    pub in_a_row: u32,
    pub cause: String,
    /// It will not pass by itself.
    pub lasting: bool,
    pub retry_at: Timestamp,
}

impl Setback {
    pub fn show(&self, status: &mut SlotStatus) {
        *(if self.lasting { &mut status.stalled } else { &mut status.waiting }) = Some(self.cause.clone());
    }
}

impl Memory {
    pub fn slot(&mut self, pod_name: &str) -> &mut SlotMemory {
        self.0.entry(pod_name.to_owned()).or_default()
    }

    pub fn answers(&self) -> impl Iterator<Item = &SlotStatus> {
        self.0.values().filter_map(|slot| slot.heard.as_ref())
    }

    /// Polls the running pods that are due. Writing their counts causes a reconciliation, which must not poll again.
    pub async fn listen(&mut self, pods: &BTreeMap<String, Arc<Pod>>, poller: &Poller) {
        for (name, slot) in &mut self.0 {
            let running = pods.get(name).filter(|pod| pod::is_running(pod));
            if slot.asked.take_if(|(uid, _)| running.is_none_or(|pod| pod.metadata.uid != *uid)).is_some() {
                (slot.heard, slot.unanswered) = (None, 0);
            }
        }
        let mut due: Vec<_> = pods.values().filter(|pod| pod::is_running(pod)).cloned().collect();
        due.retain(|pod| self.slot(&pod.name_any()).is_due());
        let began = Instant::now();
        let mut answers = stream::iter(due).map(|pod| async { (poller.ask(&pod).await, pod) }).buffered(POLLS_AT_ONCE);
        while let Some((answer, pod)) = answers.next().await {
            let slot = self.slot(&pod.name_any());
            slot.asked = Some((pod.uid(), began));
            match answer {
                Ok(status) => (slot.heard, slot.unanswered) = (Some(status), 0),
                Err(error) => {
                    tracing::debug!(%error, pod = pod.name_any(), "a slot did not answer");
                    slot.unanswered = slot.unanswered.saturating_add(1);
                }
            }
        }
    }
}

impl SlotMemory {
    /// A pod that has missed this many polls in a row is reported as silent.
    pub const SILENT_AFTER: u32 = 6;

    fn is_due(&self) -> bool {
        let starting = self.heard.is_none() && self.unanswered < Self::SILENT_AFTER;
        let interval = if starting { FIRST_POLL_INTERVAL } else { POLL_INTERVAL };
        self.asked.as_ref().is_none_or(|(_, when)| when.elapsed() >= interval)
    }

    /// Notes what the API server said to a new pod, and shows it in `status`.
    pub fn note_refusal(&mut self, refusal: Option<String>, pod: &Pod, status: &mut SlotStatus, now: Timestamp) {
        if self.setback.take_if(|setback| setback.uid.is_none()).is_some() {
            (status.waiting, status.stalled) = (None, None);
        }
        let Some(refusal) = refusal else { return };
        let setback = self.setback.insert(Setback {
            digest: super::slot::digest(pod).cloned(),
            uid: None,
            in_a_row: 0,
            lasting: !refusal.contains("exceeded quota"),
            cause: format!("its pod was refused: {refusal}"),
            retry_at: now + RETRY_REFUSED_POD,
        });
        setback.show(status);
    }
}
