//! The `restricted` Pod Security level.
//!
//! An image that runs as root cannot start under it, and the operator cannot look into images. So a user's
//! container gets it only where the API server insists, and Sluice's own containers always do.

use k8s_openapi::api::core::v1::{Capabilities, Container, Pod, SeccompProfile};

/// The user of Sluice's own containers.
pub(super) const OWN_USER: i64 = 65532;

pub(super) fn is_violation(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.is_forbidden() && status.message.contains("violates PodSecurity"))
}

/// Fills in what the level asks of each container, and changes nothing that is set.
pub(super) fn restrict_pod(pod: &mut Pod) {
    let spec = pod.spec.get_or_insert_default();
    let shared = spec.security_context.get_or_insert_default();
    shared.run_as_non_root.get_or_insert(true);
    shared.seccomp_profile.get_or_insert_with(default_profile);
    spec.containers.iter_mut().chain(spec.init_containers.iter_mut().flatten()).for_each(drop_privileges);
}

/// A container of Sluice's own image, which needs no privilege at all.
pub(crate) fn own_container() -> Container {
    let mut container = Container::default();
    drop_privileges(&mut container);
    let context = container.security_context.get_or_insert_default();
    context.run_as_non_root = Some(true);
    context.run_as_user = Some(OWN_USER);
    context.read_only_root_filesystem = Some(true);
    context.seccomp_profile = Some(default_profile());
    container
}

fn drop_privileges(container: &mut Container) {
    let context = container.security_context.get_or_insert_default();
    context.allow_privilege_escalation.get_or_insert(false);
    context.capabilities.get_or_insert_with(Capabilities::default).drop.get_or_insert_with(|| vec!["ALL".into()]);
}

fn default_profile() -> SeccompProfile {
    SeccompProfile { type_: "RuntimeDefault".into(), localhost_profile: None }
}
