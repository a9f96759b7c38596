//! `sluice schema`: the CRDs as one JSON Schema, with which editors complete and check manifests.

use kube::Resource;
use serde_json::{Value, json};
use sluice_crds::v1alpha1::{Workflow, definitions};

use crate::output::Format;

pub fn run() -> anyhow::Result<()> {
    let (definitions, api_version) = (definitions(), Workflow::api_version(&()));
    let kinds: Vec<_> = definitions.iter().map(|definition| &definition["spec"]["names"]["kind"]).collect();
    let rules = definitions.iter().zip(&kinds).map(|(definition, kind)| {
        let mut spec = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"].clone();
        from_open_api(&mut spec);
        let is_kind = json!({"apiVersion": {"const": api_version}, "kind": {"const": kind}});
        json!({
            "if": {"properties": is_kind, "required": ["apiVersion", "kind"]},
            "then": {"properties": {"spec": spec}, "required": ["metadata", "spec"]},
        })
    });
    // Other kinds pass, since a file may hold a Secret beside its Workflow.
    Format::Json.print(&json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Sluice manifest",
        "properties": {
            "apiVersion": {"type": "string", "examples": [api_version]},
            "kind": {"type": "string", "examples": kinds},
            "metadata": {"type": "object", "properties": {"name": {"type": "string"}, "namespace": {"type": "string"}}},
        },
        "allOf": rules.collect::<Vec<_>>(),
    }))
}

/// Kubernetes has its own words for null and for either of two types, and refuses unknown fields without saying so.
fn from_open_api(schema: &mut Value) {
    let Some(node) = schema.as_object_mut() else { return };
    if node.contains_key("properties") && !node.contains_key("x-kubernetes-preserve-unknown-fields") {
        node.insert("additionalProperties".into(), false.into());
    }
    if node.contains_key("x-kubernetes-int-or-string") {
        node.insert("type".into(), json!(["number", "string"]));
    }
    if node.contains_key("nullable") {
        for (key, none) in [("type", json!("null")), ("enum", Value::Null)] {
            match node.get_mut(key) {
                Some(Value::Array(choices)) if !choices.contains(&none) => choices.push(none),
                Some(only @ Value::String(_)) => *only = json!([only, none]),
                _ => {}
            }
        }
    }
    node.retain(|key, _| !key.starts_with("x-kubernetes-") && key != "nullable" && key != "format");
    for (key, child) in node {
        match (key.as_str(), child) {
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(from_open_api),
            ("items" | "additionalProperties", child) => from_open_api(child),
            _ => {}
        }
    }
}
