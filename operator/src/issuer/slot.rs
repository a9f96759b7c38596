//! Decides what happens to one slot's pod, and what the slot's status is. It does no I/O.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use sluice_model::{
    Counts, SlotStatus,
    messages::{SECRETS_CHANGED_EXIT, STATUS_PORT},
};

use super::{
    slot_records::{Backoff, SlotRecord},
    wanted::{DIGEST_ANNOTATION, WantedSlot},
};
use crate::pod;

const MAX_BACKOFF_SECONDS: i64 = 300;
/// A pod that lived this long ends a row of failures.
const HEALTHY_AFTER: SignedDuration = SignedDuration::from_mins(10);
const STALL_AFTER_FAILURES: u32 = 3;

pub(super) struct Observed<'a> {
    /// The slot in the Issuer's status.
    pub recorded: SlotStatus,
    pub pod: Option<&'a Pod>,
    pub suspended: bool,
    pub now: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum PodAction {
    Leave,
    Create,
    /// Stop a pod that runs something else than is wanted.
    Retire,
    /// Clear away a pod that has ended, or that someone else deleted.
    Remove,
}

pub(super) struct Decision {
    pub status: SlotStatus,
    pub next: PodAction,
    /// The slot runs, or rests, as it should.
    pub settled: bool,
    /// Why the pod failed, the first time that this is seen.
    pub new_failure: Option<String>,
    /// Why a pod that did not fail is replaced, the first time that this is seen: an event's reason and note.
    pub news: Option<(&'static str, String)>,
}

/// The last words of a runner. The kubelet may have cut off the job stats, which come last.
pub(super) fn final_report(pod: &Pod) -> Option<SlotStatus> {
    let text = pod::termination(pod)?.message.as_deref()?;
    let without_stats = || serde_json::from_str(&format!("{}}}", text.split_once(r#","jobStats":"#)?.0)).ok();
    serde_json::from_str(text).ok().or_else(without_stats)
}

fn has_new_secrets(pod: &Pod) -> bool {
    pod::termination(pod).is_some_and(|end| end.exit_code == i32::from(SECRETS_CHANGED_EXIT))
}

/// What someone should hear of a pod that ends without a failure. Our own deletions are no news.
fn news_of(pod: &Pod) -> Option<(&'static str, String)> {
    if has_new_secrets(pod) {
        return Some(("SecretChanged", "a Secret has changed, so its pod is replaced".to_owned()));
    }
    let mut conditions = pod.status.iter().flat_map(|status| &status.conditions).flatten();
    let is_evicted = conditions.any(|condition| condition.type_ == "DisruptionTarget" && condition.status == "True");
    let cause = pod::disruption(pod).filter(|_| is_evicted && pod.metadata.deletion_timestamp.is_some())?;
    Some(("PodLost", format!("pod {} was lost: {cause}", pod.name_any())))
}

pub(super) fn digest(pod: &Pod) -> Option<&String> {
    pod.annotations().get(DIGEST_ANNOTATION)
}

pub(super) fn decide(wanted: &WantedSlot, seen: Observed, record: &mut SlotRecord) -> Decision {
    let Observed { recorded, pod, suspended, now } = seen;
    record.backoff.take_if(|backoff| suspended || backoff.digest.as_ref() != digest(&wanted.pod));
    let current = pod.is_some_and(|pod| digest(pod) == digest(&wanted.pod));
    let final_report = pod.and_then(final_report);
    let news = pod.and_then(news_of).filter(|_| {
        let uid = pod.and_then(Pod::uid);
        std::mem::replace(&mut record.told_of, uid.clone()) != uid
    });
    let was_drained = recorded.drained;
    let drained = was_drained || (current && final_report.as_ref().is_some_and(|status| status.drained));
    let mut status = SlotStatus { drained, ..latest(recorded, final_report.or_else(|| record.last_answer.clone())) };
    let mut new_failure = None;

    let (next, settled) = match pod {
        None if drained || suspended => (PodAction::Leave, true),
        None if record.backoff.as_ref().is_some_and(|it| it.uid.is_none() && now < it.retry_at) => {
            (PodAction::Leave, false)
        }
        None => (PodAction::Create, false),
        // The pod of a drained slot is kept for its log, unless a sidecar keeps it running.
        Some(pod) if drained => {
            (if was_drained && !has_succeeded(pod) { PodAction::Remove } else { PodAction::Leave }, true)
        }
        Some(_) if suspended || !current => (PodAction::Retire, false),
        Some(pod) if pod.metadata.deletion_timestamp.is_some() || has_new_secrets(pod) => (PodAction::Remove, false),
        Some(pod) if pod::has_ended(pod) => {
            if record.backoff.as_ref().is_none_or(|backoff| backoff.uid != pod.metadata.uid) {
                let backoff = backoff(pod, record.backoff.as_ref(), now);
                new_failure = Some(backoff.cause.clone());
                record.backoff = Some(backoff);
            }
            let due = record.backoff.as_ref().is_some_and(|backoff| now >= backoff.retry_at);
            (if due { PodAction::Remove } else { PodAction::Leave }, false)
        }
        Some(_) => (PodAction::Leave, record.last_answer.is_some() && record.unanswered < SlotRecord::SILENT_AFTER),
    };

    let answering =
        next == PodAction::Leave && record.last_answer.is_some() && record.unanswered < SlotRecord::SILENT_AFTER;
    if !answering {
        (status.waiting, status.outage, status.stalled) = (None, None, None);
        if !drained && !suspended {
            explain(&mut status, pod.filter(|_| current), record, now);
        }
    }
    Decision { status, next, settled, new_failure, news }
}

/// A runner that has not yet loaded its state reports no counts, which must not hide the recorded ones.
fn latest(recorded: SlotStatus, report: Option<SlotStatus>) -> SlotStatus {
    match report {
        Some(report) if report.counts == Counts::default() && report.last_commit.is_none() => {
            let SlotStatus { backlog, waiting, outage, stalled, .. } = report;
            SlotStatus { backlog, waiting, outage, stalled, ..recorded }
        }
        Some(report) if report.job_stats.is_empty() => {
            SlotStatus { slot: recorded.slot, job_stats: recorded.job_stats, ..report }
        }
        Some(report) => SlotStatus { slot: recorded.slot, ..report },
        None => recorded,
    }
}

fn has_succeeded(pod: &Pod) -> bool {
    pod.status.as_ref().and_then(|status| status.phase.as_deref()) == Some("Succeeded")
}

/// Says why a slot that should be answering is not.
fn explain(status: &mut SlotStatus, pod: Option<&Pod>, record: &SlotRecord, now: Timestamp) {
    if record.unanswered >= SlotRecord::SILENT_AFTER {
        let way_out =
            "so the counts here may be old; check its node, and that network policies and the mesh admit the operator";
        status.waiting = Some(format!("its pod does not answer on port {STATUS_PORT}, {way_out}"));
    } else if let Some(obstacle) = pod.and_then(|pod| pod::obstacle(pod, now)) {
        let passes = obstacle.starts_with("Unschedulable");
        *(if passes { &mut status.waiting } else { &mut status.stalled }) = Some(obstacle);
    } else if let Some(backoff) = &record.backoff {
        backoff.show(status);
    }
}

fn backoff(pod: &Pod, before: Option<&Backoff>, now: Timestamp) -> Backoff {
    let lived_long = pod.creation_timestamp().is_some_and(|created| now.duration_since(created.0) > HEALTHY_AFTER);
    let in_a_row = before.filter(|_| !lived_long).map_or(0, |before| before.in_a_row) + 1;
    let verdict = pod.status.as_ref().and_then(|status| status.reason.as_ref().zip(status.message.as_ref()));
    let cause = match (verdict, pod::termination(pod)) {
        (Some((reason, message)), _) => format!("{reason}: {message}"),
        (None, Some(end)) if end.reason.as_deref() == Some("OOMKilled") => {
            "it ran out of memory; raise resources.limits.memory, or lower maxMemory".to_owned()
        }
        (None, Some(end)) => format!("exit code {}; see kubectl logs {}", end.exit_code, pod.name_any()),
        (None, None) => format!("the runner did not start; see kubectl describe pod {}", pod.name_any()),
    };
    let times = if in_a_row > 1 { format!(" {in_a_row} times in a row") } else { String::new() };
    Backoff {
        digest: digest(pod).cloned(),
        uid: pod.uid(),
        in_a_row,
        cause: format!("its pod failed{times}: {cause}"),
        needs_action: in_a_row >= STALL_AFTER_FAILURES,
        retry_at: now + SignedDuration::from_secs((1_i64 << (in_a_row - 1).min(16)).min(MAX_BACKOFF_SECONDS)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn ended_pod(uid: u32, digest: &str, created: Timestamp, end: &Value) -> Pod {
        let main = json!({"name": "main", "state": {"terminated": end}});
        let metadata =
            json!({"uid": uid.to_string(), "creationTimestamp": created, "annotations": {DIGEST_ANNOTATION: digest}});
        from_value(json!({"metadata": metadata, "status": {"containerStatuses": [main]}})).unwrap()
    }

    fn decide_on(pod: &Pod, record: &mut SlotRecord, now: Timestamp) -> Decision {
        let wanted = WantedSlot { name: String::new(), pod: ended_pod(0, "new", now, &json!({})) };
        decide(&wanted, Observed { recorded: SlotStatus::default(), pod: Some(pod), suspended: false, now }, record)
    }

    #[test]
    fn the_wait_after_a_failure_doubles_up_to_five_minutes_and_a_long_life_resets_it() {
        let (mut record, mut now, mut waits) = (SlotRecord::default(), Timestamp::UNIX_EPOCH, Vec::new());
        for uid in 1..=12 {
            let pod = ended_pod(uid, "new", now, &json!({"exitCode": 1}));
            now += SignedDuration::from_mins(if uid == 12 { 11 } else { 1 });
            let failed = now;
            while decide_on(&pod, &mut record, now).next == PodAction::Leave {
                now += SignedDuration::from_secs(1);
            }
            waits.push(now.duration_since(failed).as_secs());
        }
        assert_eq!(waits, [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300, 1]);
    }

    #[test]
    fn a_report_that_the_kubelet_cut_short_still_gives_its_counts_and_its_end() {
        let job_stats = [("shop".to_owned(), (0..200).map(|stat| (stat.to_string(), 1.0)).collect())].into();
        let counts = Counts { issued: 3, ..Counts::default() };
        let report = json!(SlotStatus { drained: true, counts, job_stats, ..SlotStatus::default() }).to_string();
        let pod = ended_pod(1, "new", Timestamp::UNIX_EPOCH, &json!({"exitCode": 0, "message": report[..1024]}));
        let status = decide_on(&pod, &mut SlotRecord::default(), Timestamp::UNIX_EPOCH).status;
        assert_eq!((status.drained, status.counts), (true, counts));
    }

    #[test]
    fn only_a_current_pod_that_says_so_has_drained_its_slot() {
        for (digest, said, drained) in [("new", true, true), ("new", false, false), ("old", true, false)] {
            let end = json!({"exitCode": 0, "message": json!({"drained": said}).to_string()});
            let pod = ended_pod(1, digest, Timestamp::UNIX_EPOCH, &end);
            assert_eq!(decide_on(&pod, &mut SlotRecord::default(), Timestamp::UNIX_EPOCH).status.drained, drained);
        }
    }
}
