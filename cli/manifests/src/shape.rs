//! Holds a value to its CRD schema as the API server does, and finds every fault at once.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    JSONSchemaProps, JSONSchemaPropsOrArray, JSONSchemaPropsOrBool,
};
use serde_json::{Map, Value};
use sluice_model::{Invalid, did_you_mean};

/// Also mends what has one likely meaning, so that decoding can find the faults behind it, and drops null fields,
/// which Kubernetes takes for absent ones.
pub fn check(value: &mut Value, schema: &JSONSchemaProps, path: &str, faults: &mut Vec<Invalid>) {
    let mut refuse = |message| faults.push(Invalid::new(path, message));
    match (schema.type_.as_deref(), &mut *value) {
        (Some("object"), Value::Object(fields)) => check_fields(fields, schema, path, faults),
        (Some("array"), Value::Array(elements)) => {
            let Some(JSONSchemaPropsOrArray::Schema(schema)) = &schema.items else { return };
            for (index, element) in elements.iter_mut().enumerate() {
                check(element, schema, &format!("{path}[{index}]"), faults);
            }
        }
        (Some("string"), Value::String(text)) => {
            let known: Vec<_> = schema.enum_.iter().flatten().filter_map(|choice| choice.0.as_str()).collect();
            if !known.is_empty() && !known.contains(&text.as_str()) {
                refuse(format!("{text:?} is not a choice{}", choices(text, &known)));
            }
        }
        (Some("string"), Value::Number(_) | Value::Bool(_)) => {
            refuse(format!("reads as {}, but must be text; put it in quotes", describe(value)));
            *value = value.to_string().into();
        }
        (Some("integer"), Value::Number(number)) if !number.is_f64() => {
            let number = number.as_f64().unwrap_or_default();
            if let Some(least) = schema.minimum.filter(|least| number < *least) {
                refuse(format!("is {number}; write {least} or more"));
            }
        }
        // As in a container's `cpu: 0.5`.
        (None, Value::Number(_)) if schema.x_kubernetes_int_or_string == Some(true) => {
            *value = value.to_string().into()
        }
        (None, _) | (Some("number"), Value::Number(_)) | (Some("boolean"), Value::Bool(_)) => {}
        (Some(expected), _) => {
            let wanted = match expected {
                "object" => "a map, with key: value on each line",
                "array" => "a list, such as [a, b]",
                "string" => "text",
                "integer" => "a whole number, with no quotes",
                "boolean" => "true or false, with no quotes",
                _ => "a number, with no quotes",
            };
            refuse(format!("is {}; write {wanted}", describe(value)));
        }
    }
}

fn check_fields(fields: &mut Map<String, Value>, schema: &JSONSchemaProps, path: &str, faults: &mut Vec<Invalid>) {
    if let Some(JSONSchemaPropsOrBool::Schema(schema)) = &schema.additional_properties {
        fields.retain(|_, value| !value.is_null());
        fields.iter_mut().for_each(|(name, value)| check(value, schema, &format!("{path}.{name}"), faults));
    }
    let Some(properties) = &schema.properties else { return };
    let known: Vec<_> = properties.keys().map(String::as_str).collect();
    let mut hints = String::new();
    fields.retain(|name, value| {
        let field = format!("{path}.{name}");
        match properties.get(name) {
            Some(_) if value.is_null() => return false,
            Some(schema) => check(value, schema, &field, faults),
            None => {
                hints += &did_you_mean(name, known.iter().copied());
                faults.push(unknown_field(field, name, &known));
            }
        }
        properties.contains_key(name)
    });
    for name in schema.required.iter().flatten() {
        if !fields.contains_key(name) && !hints.contains(&format!("{name:?}")) {
            faults.push(Invalid::new(format!("{path}.{name}"), "is missing; add it"));
        }
    }
}

pub fn unknown_field(field: String, name: &str, known: &[&str]) -> Invalid {
    Invalid::new(field, format!("is not a field{}", choices(name, known)))
}

/// The way out of a wrong name: the nearest right one, or else all of them.
pub fn choices(given: &str, known: &[&str]) -> String {
    match did_you_mean(given, known.iter().copied()) {
        hint if hint.is_empty() => format!("; use one of {}", known.join(", ")),
        hint => hint,
    }
}

fn describe(value: &Value) -> String {
    match value {
        Value::Null => "empty".into(),
        Value::Bool(flag) => format!("the boolean {flag}"),
        Value::Number(number) => format!("the number {number}"),
        Value::String(text) => format!("the text {:?}", &text[..text.floor_char_boundary(60)]),
        Value::Array(_) => "a list".into(),
        Value::Object(_) => "a map".into(),
    }
}
