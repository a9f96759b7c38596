//! Reads from a pod's status how its runner is doing.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Pod;

use super::{has_ended, is_running, termination};

const MAX_CAUSE_BYTES: usize = 480;

/// When a deleted pod is taken to be on a node that will never confirm its end: a while after its grace period.
pub fn abandoned_at(pod: &Pod) -> Option<Timestamp> {
    pod.metadata.deletion_timestamp.as_ref()?.0.checked_add(SignedDuration::from_secs(15)).ok()
}

/// When a pod that has a node but no sandbox is taken to be stuck. A volume that cannot be mounted shows only so.
pub fn stuck_at(pod: &Pod) -> Option<Timestamp> {
    let mut conditions = pod.status.as_ref()?.conditions.iter().flatten();
    let unready = conditions.find(|c| c.type_ == "PodReadyToStartContainers" && c.status == "False")?;
    unready.last_transition_time.as_ref()?.0.checked_add(SignedDuration::from_mins(1)).ok()
}

/// What keeps a pod from starting, where that is more than time: an image, a Secret, or no room on any node.
pub fn obstacle(pod: &Pod, now: Timestamp) -> Option<String> {
    let status = pod.status.as_ref().filter(|_| !is_running(pod) && !has_ended(pod))?;
    let containers = status.init_container_statuses.iter().chain(&status.container_statuses).flatten();
    let waiting = containers.filter_map(|container| container.state.as_ref()?.waiting.as_ref());
    let unscheduled = status.conditions.iter().flatten().filter(|c| c.type_ == "PodScheduled" && c.status == "False");
    let causes = waiting.map(|w| (&w.reason, &w.message)).chain(unscheduled.map(|c| (&c.reason, &c.message)));
    let named = causes
        .filter_map(|(reason, message)| reason.as_ref().zip(message.as_ref()))
        .find(|(reason, _)| *reason != "SchedulingGated")
        .map(|(reason, message)| format!("{reason}: {}", &message[..message.floor_char_boundary(MAX_CAUSE_BYTES)]));
    named.or_else(|| {
        let name = pod.metadata.name.as_ref().filter(|_| stuck_at(pod).is_some_and(|time| time <= now))?;
        Some(format!("its pod is not set up, as when a volume's Secret is missing; see kubectl describe pod {name}"))
    })
}

/// Whether an obstacle or a refusal passes when other pods end.
pub fn is_lack_of_room(cause: &str) -> bool {
    cause.starts_with("Unschedulable") || cause.contains("exceeded quota")
}

/// What took the pod away, if that was not the job's own doing.
pub fn disruption(pod: &Pod) -> Option<String> {
    let explain = |reason: &Option<String>, message: &Option<String>| {
        Some(format!("{}: {}", reason.as_ref()?, message.as_deref().unwrap_or("its pod was stopped")))
    };
    let status = pod.status.as_ref();
    let mut conditions = status.into_iter().flat_map(|status| &status.conditions).flatten();
    let target = conditions.find(|condition| condition.type_ == "DisruptionTarget" && condition.status == "True");
    let forgotten =
        termination(pod).filter(|main| matches!(main.reason.as_deref(), Some("Unknown" | "ContainerStatusUnknown")));
    target
        .and_then(|target| explain(&target.reason, &target.message))
        // The kubelet gives the pod a reason when it evicts or rejects it.
        .or_else(|| status.and_then(|status| explain(&status.reason, &status.message)))
        .or_else(|| pod.metadata.deletion_timestamp.as_ref().map(|_| "its pod was deleted".to_owned()))
        .or_else(|| forgotten.map(|_| "its node lost track of it".to_owned()))
}

/// What is kept of the runner's report, if that is less than usual. The kubelet shares 12 KiB among the containers.
pub fn report_bytes(pod: &Pod) -> Option<usize> {
    let spec = pod.spec.as_ref()?;
    let containers = spec.containers.len() + spec.init_containers.as_ref().map_or(0, Vec::len);
    (12_usize << 10).checked_div(containers).filter(|bytes| *bytes < sluice_model::messages::MAX_REPORT_BYTES)
}
