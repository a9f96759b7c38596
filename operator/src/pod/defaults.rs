//! What the chart gives every pod, where its own settings say nothing.

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::json;

use super::merge::merge_template;
use crate::Settings;

const ARCHITECTURE_LABEL: &str = "kubernetes.io/arch";

/// For a pod that has no settings of a user's, so that the default `pod` cannot be laid under them.
pub(crate) fn with_defaults(pod: Pod, settings: &Settings) -> Pod {
    let mut merged = json!(pod);
    merge_template(&mut merged, &settings.default_pod);
    let mut merged: Pod = serde_json::from_value(merged).unwrap_or_else(|_| pod.clone());
    merged.labels_mut().extend(pod.labels().clone());
    fill_in(&mut merged, settings);
    merged
}

/// Resources are given whole or not at all, since a user's request may be above a default limit.
pub(super) fn fill_in(pod: &mut Pod, settings: &Settings) {
    let spec = pod.spec.get_or_insert_default();
    for container in spec.containers.iter_mut().chain(spec.init_containers.iter_mut().flatten()) {
        container.resources = container.resources.take().or_else(|| settings.default_resources.clone());
    }
    let is_chosen = json!([spec.node_selector, spec.affinity]).to_string().contains(ARCHITECTURE_LABEL);
    if let Some(architecture) = settings.architecture.clone().filter(|_| !is_chosen) {
        spec.node_selector.get_or_insert_default().insert(ARCHITECTURE_LABEL.into(), architecture);
    }
}
