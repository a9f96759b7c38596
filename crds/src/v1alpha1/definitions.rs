//! The CustomResourceDefinitions, generated from the types.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use crate::v1alpha1::{CronWorkflow, Issuer, Workflow, admission_rules};

/// A printer column: its name, type, JSON path, and whether it needs `-o wide`.
type Column = (&'static str, &'static str, &'static str, bool);

const PHASE: Column = ("Phase", "string", ".status.phase", false);
const READY: Column = ("Ready", "string", r#".status.conditions[?(@.type=="Ready")].status"#, false);
const MESSAGE: Column = ("Message", "string", r#".status.conditions[?(@.type=="Ready")].message"#, false);
const AGE: Column = ("Age", "date", ".metadata.creationTimestamp", false);

/// The definitions of Workflow, CronWorkflow and Issuer, as the API server takes them.
pub fn definitions() -> [Value; 3] {
    [
        definition::<Workflow>(
            admission_rules::workflow,
            &[
                PHASE,
                ("Tasks", "string", ".status.progress", false),
                AGE,
                MESSAGE,
                ("Flow", "string", ".status.flowId", true),
            ],
        ),
        definition::<CronWorkflow>(
            admission_rules::cron_workflow,
            &[
                ("Schedule", "string", ".spec.schedule", false),
                ("Time zone", "string", ".spec.timeZone", true),
                READY,
                ("Last schedule", "date", ".status.lastScheduleTime", false),
                ("Missed", "integer", ".status.missedTicks", true),
                AGE,
                MESSAGE,
            ],
        ),
        definition::<Issuer>(
            admission_rules::issuer,
            &[
                PHASE,
                ("Issued", "integer", ".status.counts.issued", false),
                ("Duplicates", "integer", ".status.counts.duplicates", false),
                ("Rejected", "integer", ".status.counts.rejected", false),
                ("Backlog", "integer", ".status.backlog", false),
                ("Read", "integer", ".status.counts.read", true),
                AGE,
                MESSAGE,
            ],
        ),
    ]
}

fn definition<K: CustomResourceExt>(add_rules: fn(&mut Value), columns: &[Column]) -> Value {
    let mut definition = json!(K::crd());
    let version = &mut definition["spec"]["versions"][0];
    version["additionalPrinterColumns"] = columns
        .iter()
        .map(|&(name, kind, path, wide)| {
            let mut column = json!({"name": name, "type": kind, "jsonPath": path});
            if wide {
                column["priority"] = json!(1);
            }
            column
        })
        .collect();

    let schema = &mut version["schema"]["openAPIV3Schema"];
    tidy(schema);
    add_rules(&mut schema["properties"]["spec"]);
    // Until the operator has seen an object, kstatus must read it as in progress, not as current.
    let status = &mut schema["properties"]["status"];
    status["default"] = json!({"observedGeneration": -1});
    status["properties"]["observedGeneration"]["default"] = json!(-1);
    definition
}

fn tidy(schema: &mut Value) {
    let Some(node) = schema.as_object_mut() else { return };
    // GitOps tools report a default that the API server fills in as drift.
    node.shift_remove("default");
    // The API server refuses a null even in an enum that lists it. Where none is allowed, it drops the field.
    if let Some(Value::Array(choices)) = node.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
        node.shift_remove("nullable");
    }
    // The API server warns about any other integer format.
    if node.get("type").is_some_and(|kind| kind == "integer") && node.get("format").is_some_and(|f| f != "int32") {
        node["format"] = json!("int64");
    }
    for bound in ["minimum", "maximum"] {
        if let Some(number) = node.get(bound).and_then(Value::as_f64) {
            node[bound] = json!(number as i64);
        }
    }
    // A container takes `cpu: 0.5`, which is neither an integer nor a string.
    if node.get("description").and_then(Value::as_str).is_some_and(|text| text.starts_with("Quantity is")) {
        *schema = json!({"x-kubernetes-preserve-unknown-fields": true});
        return;
    }
    for (key, child) in node {
        match (key.as_str(), child) {
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(tidy),
            ("items" | "additionalProperties", child) => tidy(child),
            _ => {}
        }
    }
}
