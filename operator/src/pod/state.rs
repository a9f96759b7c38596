//! Reads from a pod's status how its runner is doing.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{ContainerState, ContainerStateTerminated, Pod};

use super::MAIN;

fn main_state(pod: &Pod) -> Option<&ContainerState> {
    pod.status.as_ref()?.container_statuses.as_ref()?.iter().find(|container| container.name == MAIN)?.state.as_ref()
}

pub fn is_running(pod: &Pod) -> bool {
    main_state(pod).is_some_and(|state| state.running.is_some()) && !has_ended(pod)
}

/// How the runner ended. A sidecar may keep the pod running after that.
pub fn termination(pod: &Pod) -> Option<&ContainerStateTerminated> {
    main_state(pod)?.terminated.as_ref()
}

/// Whether the runner has ended, or will never start.
pub fn has_ended(pod: &Pod) -> bool {
    let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
    termination(pod).is_some() || matches!(phase, Some("Succeeded" | "Failed"))
}

/// When a deleted pod is taken to be on a node that will never confirm its end: a while after its grace period.
pub fn abandoned_at(pod: &Pod) -> Option<Timestamp> {
    pod.metadata.deletion_timestamp.as_ref()?.0.checked_add(SignedDuration::from_secs(15)).ok()
}

/// What keeps a pod from starting, where that is more than time: an image, a Secret, or no room on any node.
pub fn obstacle(pod: &Pod) -> Option<String> {
    let status = pod.status.as_ref()?;
    let containers = status.init_container_statuses.iter().chain(&status.container_statuses).flatten();
    let waiting = containers.filter_map(|container| container.state.as_ref()?.waiting.as_ref());
    let unscheduled = status.conditions.iter().flatten().filter(|c| c.type_ == "PodScheduled" && c.status == "False");
    let causes = waiting.map(|w| (&w.reason, &w.message)).chain(unscheduled.map(|c| (&c.reason, &c.message)));
    causes
        .filter_map(|(reason, message)| reason.as_ref().zip(message.as_ref()))
        .find(|(reason, _)| *reason != "SchedulingGated")
        .map(|(reason, message)| format!("{reason}: {message}"))
}
