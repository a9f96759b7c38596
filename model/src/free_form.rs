//! Fields whose shape the user chooses.

use schemars::{Schema, SchemaGenerator, json_schema};

/// A JSON object with any keys.
pub type Object = serde_json::Map<String, serde_json::Value>;

/// The schema of an [`Object`].
pub fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

/// The schema of any JSON value.
pub fn any_value(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"x-kubernetes-preserve-unknown-fields": true})
}
