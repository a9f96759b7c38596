//! Lays a partial pod template over a pod.

use serde_json::Value;

/// The field that identifies an element of the list `field`, for the lists that merge.
fn merge_key(field: &str) -> Option<&'static str> {
    match field {
        "containers" | "initContainers" | "volumes" | "imagePullSecrets" | "env" => Some("name"),
        "volumeMounts" => Some("mountPath"),
        _ => None,
    }
}

/// Maps merge by key and `null` removes one. The lists in [`merge_key`] merge by element, `envFrom` is appended to,
/// and anything else is replaced.
pub(super) fn merge(base: &mut Value, overlay: &Value) {
    let (Value::Object(fields), Value::Object(overlay)) = (&mut *base, overlay) else {
        *base = overlay.clone();
        return;
    };
    for (field, value) in overlay {
        match (fields.get_mut(field), value) {
            (_, Value::Null) => _ = fields.shift_remove(field),
            (Some(Value::Array(list)), Value::Array(more)) if field == "envFrom" => list.extend_from_slice(more),
            (Some(Value::Array(list)), Value::Array(elements)) if let Some(key) = merge_key(field) => {
                for element in elements {
                    match list.iter_mut().find(|old| old[key] == element[key]) {
                        Some(old) if matches!(field.as_str(), "containers" | "initContainers") => merge(old, element),
                        // A variable or a volume has one source, so a new one must not join the old.
                        Some(old) => *old = element.clone(),
                        None => list.push(element.clone()),
                    }
                }
            }
            (Some(old), _) => merge(old, value),
            (None, _) => _ = fields.insert(field.clone(), value.clone()),
        }
    }
}

/// As [`merge`], but an empty key in YAML is null, and must not take the containers or the labels away.
pub(super) fn merge_template(pod: &mut Value, template: &sluice_model::Object) {
    let mut template = Value::Object(template.clone());
    for pointer in ["", "/metadata", "/spec"] {
        if let Some(Value::Object(fields)) = template.pointer_mut(pointer) {
            fields.retain(|_, value| !value.is_null());
        }
    }
    merge(pod, &template);
}
