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

use super::{neighbours::Arrangements, poll::Poller};
use crate::{controller::lock, pod};

pub(super) const POLL_INTERVAL: Duration = Duration::from_secs(5);
/// For a pod that has not answered yet.
const FIRST_POLL_INTERVAL: Duration = Duration::from_millis(500);
const POLLS_AT_ONCE: usize = 64;
const RETRY_REFUSED_POD: SignedDuration = SignedDuration::from_secs(10);

#[derive(Default)]
pub(crate) struct SlotRecords {
    by_uid: Mutex<HashMap<String, Arc<tokio::sync::Mutex<IssuerRecords>>>>,
    pub(super) poller: Poller,
    pub(super) arrangements: Arrangements,
}

impl SlotRecords {
    pub(super) fn of(&self, issuer: &Issuer) -> Arc<tokio::sync::Mutex<IssuerRecords>> {
        lock(&self.by_uid).entry(issuer.uid().unwrap_or_default()).or_default().clone()
    }

    pub fn forget(&self, uid: &str) {
        lock(&self.by_uid).remove(uid);
    }
}

/// By the name of each slot's pod.
#[derive(Default)]
pub(super) struct IssuerRecords(HashMap<String, SlotRecord>);

#[derive(Default)]
pub(super) struct SlotRecord {
    /// The pod that was last asked, and when.
    last_poll: Option<(Option<String>, Instant)>,
    /// What that pod last said.
    pub last_answer: Option<SlotStatus>,
    /// Polls in a row that it did not answer.
    pub unanswered: u32,
    pub backoff: Option<Backoff>,
    /// The UID of the last pod whose replacement got an event.
    pub told_of: Option<String>,
}

/// Why the slot has no working pod, and when it is given another.
#[derive(Clone)]
pub(super) struct Backoff {
    /// The wanted pod that this is about. An edit gets a fresh start.
    pub digest: Option<String>,
    /// The pod that failed. None when the API server refused one.
    pub uid: Option<String>,
    pub in_a_row: u32,
    pub cause: String,
    /// It will not pass by itself.
    pub needs_action: bool,
    pub retry_at: Timestamp,
}

impl Backoff {
    pub fn show(&self, status: &mut SlotStatus) {
        *(if self.needs_action { &mut status.stalled } else { &mut status.waiting }) = Some(self.cause.clone());
    }
}

impl IssuerRecords {
    pub fn slot(&mut self, pod_name: &str) -> &mut SlotRecord {
        self.0.entry(pod_name.to_owned()).or_default()
    }

    pub fn answers(&self) -> impl Iterator<Item = &SlotStatus> {
        self.0.values().filter_map(|slot| slot.last_answer.as_ref())
    }

    /// Polls the running pods that are due. Writing their counts causes a reconciliation, which must not poll again.
    pub async fn poll(&mut self, pods: &BTreeMap<String, Arc<Pod>>, poller: &Poller) {
        for (name, slot) in &mut self.0 {
            let running = pods.get(name).filter(|pod| pod::is_running(pod));
            if slot.last_poll.take_if(|(uid, _)| running.is_none_or(|pod| pod.metadata.uid != *uid)).is_some() {
                (slot.last_answer, slot.unanswered) = (None, 0);
            }
        }
        let mut due: Vec<_> = pods.values().filter(|pod| pod::is_running(pod)).cloned().collect();
        due.retain(|pod| self.slot(&pod.name_any()).is_due());
        let began = Instant::now();
        let mut answers = stream::iter(due).map(|pod| async { (poller.ask(&pod).await, pod) }).buffered(POLLS_AT_ONCE);
        while let Some((answer, pod)) = answers.next().await {
            let slot = self.slot(&pod.name_any());
            slot.last_poll = Some((pod.uid(), began));
            match answer {
                Ok(status) => (slot.last_answer, slot.unanswered) = (Some(status), 0),
                Err(error) => {
                    tracing::debug!(%error, pod = pod.name_any(), "a slot did not answer");
                    slot.unanswered = slot.unanswered.saturating_add(1);
                }
            }
        }
    }
}

impl SlotRecord {
    /// A pod that has missed this many polls in a row is reported as silent.
    pub const SILENT_AFTER: u32 = 6;

    fn is_due(&self) -> bool {
        let starting = self.last_answer.is_none() && self.unanswered < Self::SILENT_AFTER;
        let interval = if starting { FIRST_POLL_INTERVAL } else { POLL_INTERVAL };
        self.last_poll.as_ref().is_none_or(|(_, when)| when.elapsed() >= interval)
    }

    /// Notes what the API server said to a new pod, and shows it in `status`.
    pub fn note_refusal(&mut self, refusal: Option<String>, pod: &Pod, status: &mut SlotStatus, now: Timestamp) {
        if self.backoff.take_if(|backoff| backoff.uid.is_none()).is_some() {
            (status.waiting, status.outage, status.stalled) = (None, None, None);
        }
        let Some(refusal) = refusal else { return };
        let backoff = self.backoff.insert(Backoff {
            digest: super::slot::digest(pod).cloned(),
            uid: None,
            in_a_row: 0,
            needs_action: !refusal.contains("exceeded quota"),
            cause: format!("its pod was refused: {refusal}"),
            retry_at: now + RETRY_REFUSED_POD,
        });
        backoff.show(status);
    }
}
