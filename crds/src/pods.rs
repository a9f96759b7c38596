//! The names and labels of Sluice's pods, and how to read their state: for the operator and for whoever looks at them.

use k8s_openapi::api::core::v1::{ContainerState, ContainerStateTerminated, Pod};
use md5::{Digest, Md5};

/// The container that runs the job or the slot.
pub const MAIN: &str = "main";

pub const MANAGED_BY_LABEL: &str = "app.kubernetes.io/managed-by";
pub const OWNER_UID_LABEL: &str = "sluice.dev/owner-uid";
pub const WORKFLOW_LABEL: &str = "sluice.dev/workflow";
pub const ISSUER_LABEL: &str = "sluice.dev/issuer";
pub const TASK_LABEL: &str = "sluice.dev/task";
pub const PART_LABEL: &str = "sluice.dev/part";
pub const ATTEMPT_LABEL: &str = "sluice.dev/attempt";
/// On a pod that sends a notification: its event.
pub const NOTIFICATION_LABEL: &str = "sluice.dev/notification";
pub const SLOT_LABEL: &str = "sluice.dev/slot";

/// What the pod of an issuer reads and writes, in JSON. Its owner's spec may have changed since.
pub const FOOTPRINT_ANNOTATION: &str = "sluice.dev/footprint";

/// What a job's pod holds of the pools, in JSON. It counts until the pod ends, even if its Workflow is deleted.
pub const USES_ANNOTATION: &str = "sluice.dev/uses";

/// Keeps a job's pod until its outcome is in its Workflow's status, or the Workflow is gone.
pub const FINALIZER: &str = "sluice.dev/outcome";

/// Ten hexadecimal digits that stand for `text`.
pub fn digest(text: &str) -> String {
    Md5::digest(text)[..5].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The start of `name`, in at most `bytes`, with a letter or a digit at each end.
pub fn shorten(name: &str, bytes: usize) -> &str {
    name[..name.floor_char_boundary(bytes)].trim_matches(|c: char| !c.is_ascii_alphanumeric())
}

/// A name as the value of a label: itself where that is allowed, else its start and a digest.
pub fn label_value(name: &str) -> String {
    if shorten(name, 63) == name {
        return name.to_owned();
    }
    format!("{}-{}", shorten(name, 52), digest(name)).trim_start_matches('-').to_owned()
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_gives_a_label_value_of_its_own() {
        let long = "a".repeat(200);
        let names = ["shop", "_shop", "shop-", "__", &format!("{long}1"), &format!("{long}2")];
        let values: std::collections::BTreeSet<_> = names.iter().map(|name| label_value(name)).collect();
        assert_eq!(values.len(), names.len());
        assert!(values.contains("shop"));
        assert!(values.iter().all(|value| shorten(value, 63) == value));
    }
}
