//! The `validate` step.

use serde_json::{Value, json};
use sluice_model::issuer::PipelineSpec;

use super::{Rig, input};

fn step(validate: Value) -> Value {
    json!({"steps": [{"validate": validate}]})
}

#[tokio::test]
async fn an_item_that_breaks_the_schema_is_set_aside_with_the_field_and_the_rule() {
    let schema = json!({
        "required": ["sku"],
        "additionalProperties": false,
        "properties": {
            "sku": {"type": "string"},
            "price": {"exclusiveMinimum": 0},
            "offers": {"items": {"properties": {"day": {"format": "date"}}}},
        },
    });
    let lines = [
        r#"{"sku": "a", "price": 1.10}"#,
        r#"{"price": 1}"#,
        r#"{"sku": 7, "price": 0}"#,
        r#"{"sku": "d", "offers": [{}, {"day": "31.1.2026"}]}"#,
        r#"{"sku": "e", "colour": "red"}"#,
    ];
    let made = Rig::new().run(step(json!({"schema": schema})), input("in/a", lines)).await;
    assert_eq!(made.items, [r#"{"sku": "a", "price": 1.10,"source":"s"}"#]);
    let wanted: [&[&str]; 4] = [
        &["the item breaks required", "sku"],
        &["sku breaks type", "price breaks exclusiveMinimum"],
        &["offers[1].day breaks format"],
        &["breaks additionalProperties", "colour"],
    ];
    assert_eq!(made.rejected_lines(), [2, 3, 4, 5]);
    for (reject, parts) in made.rejects.iter().zip(wanted) {
        assert!(parts.iter().all(|part| reject.reason.contains(part)), "{}", reject.reason);
    }
}

#[tokio::test]
async fn a_schema_in_a_file_may_refer_to_one_beside_it() {
    let rig = Rig::new();
    let path = rig.0.path().join("item schema.json");
    let stall = rig.start(step(json!({"file": path}))).await.err().unwrap().to_string();
    assert!(stall.contains("cannot read") && stall.contains("item schema.json"), "{stall}");
    std::fs::write(&path, "\u{feff}{\"properties\": {\"n\": {\"$ref\": \"count.json\"}}}").unwrap();
    std::fs::write(rig.0.path().join("count.json"), r#"{"minimum": 1}"#).unwrap();
    let made = rig.run(step(json!({"file": path})), input("in/a", [json!({"n": 0}), json!({"n": 1})])).await;
    assert_eq!((made.field("n"), made.rejected_lines()), (vec![json!(1)], vec![1]));
}

#[test]
fn a_schema_that_cannot_work_is_refused_with_the_manifest() {
    let deep = (0..60).fold(json!({}), |inner, _| json!({"not": inner}));
    let cases = [
        (json!({}), "is empty"),
        (json!({"schema": {}, "file": "a.json"}), "keep one"),
        (json!({"schema": {"type": "text"}}), "is not a JSON Schema: type"),
        (json!({"schema": {"$ref": "https://schemas.invalid/item.json"}}), "nothing is fetched"),
        (json!({"schema": {"$ref": "file:///no/such/item.json"}}), "nothing is fetched"),
        (json!({"schema": {"$ref": "#/$defs/missing"}}), "is not a JSON Schema"),
        (json!({"schema": deep}), "past the limits"),
    ];
    for (validate, says) in cases {
        let mut spec = step(validate);
        (spec["input"], spec["output"]) = (json!({"files": {"folder": "in"}}), json!({"folder": "out"}));
        let fault = serde_json::from_value::<PipelineSpec>(spec).unwrap().validate().unwrap_err().to_string();
        assert!(fault.starts_with("steps[0].validate") && fault.contains(says), "{fault}");
    }
}
