//! Reads from a pod's status how its runner is doing.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Pod;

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
