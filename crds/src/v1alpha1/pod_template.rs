//! The checks of `pod`, which the schema leaves free so that the definitions stay small, and of `env` and `resources`.

use std::sync::LazyLock;

use k8s_openapi::api::core::v1::{EnvVar, PodTemplateSpec, ResourceRequirements};
use regex::Regex;
use serde_json::{Value, json};
use sluice_model::{Invalid, Object};

static QUANTITY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$")
        .expect("the pattern is valid")
});

/// Refuses the slips for which the API server would refuse every pod. Faults are named as `env[0].name`.
pub fn validate_container(env: &[EnvVar], resources: Option<&ResourceRequirements>) -> Result<(), Invalid> {
    for (index, EnvVar { name, value, value_from }) in env.iter().enumerate() {
        if name.is_empty() || name.contains('=') {
            let message = format!("{name:?} is not a name; write each variable as {{name: NAME, value: VALUE}}");
            return Err(Invalid::new(format!("env[{index}].name"), message));
        }
        if value_from.is_some() && value.as_ref().is_some_and(|value| !value.is_empty()) {
            return Err(Invalid::new(format!("env[{index}]"), "has value and valueFrom; keep one of them"));
        }
    }
    let Some(resources) = resources else { return Ok(()) };
    for (field, amounts) in [("limits", &resources.limits), ("requests", &resources.requests)] {
        if let Some((name, amount)) = amounts.iter().flatten().find(|(_, amount)| !QUANTITY.is_match(amount.0.trim())) {
            let message = format!("{:?} is not a quantity; write one such as 2, 500m or 512Mi", amount.0);
            return Err(Invalid::new(format!("resources.{field}.{name}"), message));
        }
    }
    Ok(())
}

/// Refuses a partial pod template with a field that pods do not have, or of the wrong type. Faults are named as
/// `pod.spec.volumes`.
pub fn validate_pod(pod: &Object) -> Result<(), Invalid> {
    let written = Value::Object(pod.clone());
    let template: PodTemplateSpec = serde_path_to_error::deserialize(&written).map_err(|error| {
        Invalid::new(format!("pod.{}", error.path()), format!("{}; write it as in a pod", error.inner()))
    })?;
    match first_lost(&written, &json!(template)) {
        Some(path) if path.rfind('.') == Some(0) => {
            Err(Invalid::new(format!("pod{path}"), "is not a field of a pod template; put it under spec or metadata"))
        }
        Some(path) => Err(Invalid::new(format!("pod{path}"), "is not a field of a pod; see kubectl explain pod")),
        None => Ok(()),
    }
}

/// The path of the first field that was written and not read. Kubernetes' types skip unknown fields in silence.
fn first_lost(written: &Value, read: &Value) -> Option<String> {
    match written {
        Value::Object(fields) => fields.iter().filter(|(_, value)| !value.is_null()).find_map(|(name, value)| {
            let rest = read.get(name).map_or(Some(String::new()), |read| first_lost(value, read))?;
            Some(format!(".{name}{rest}"))
        }),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(index, item)| first_lost(item, &read[index]).map(|rest| format!("[{index}]{rest}"))),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault(pod: Value) -> Option<String> {
        validate_pod(pod.as_object().unwrap()).err().map(|invalid| invalid.field)
    }

    #[test]
    fn a_partial_template_is_valid() {
        let container = json!({"name": "main", "resources": {"limits": {"cpu": 0.5}}, "securityContext": null});
        assert_eq!(fault(json!({"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [container]}})), None);
    }

    #[test]
    fn a_misplaced_misspelt_or_mistyped_field_is_named() {
        for (pod, field) in [
            (json!({"nodeSelector": {}}), "pod.nodeSelector"),
            (json!({"spec": {"containers": [{"name": "main", "mounts": []}]}}), "pod.spec.containers[0].mounts"),
            (json!({"spec": {"tolerations": "all"}}), "pod.spec.tolerations"),
        ] {
            assert_eq!(fault(pod).as_deref(), Some(field));
        }
    }
}
