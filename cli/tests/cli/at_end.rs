//! All or nothing, through `sluice run`.

use serde_json::{Value, json};

use crate::harness::{Sandbox, manifest};

const TASKS: &str = "tasks:
  - name: deliver
    checks: {minItems: 2, maxDrop: 40%}
    issuer:
      input: {files: {folder: 'in/{{ run.date }}', SLOTS}}
      dedupe: {loadDeliveredIdsDays: 7}
      output:
        folder: 'out/{{ run.date }}'
        format: csv
        columns: [id]
        manifest: '_{{ run.time | strftime(\"%d\") }}.json'
        writeEmpty: true";

fn shop(slots: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("w.yaml", manifest("Workflow", "shop", &TASKS.replace("SLOTS", slots)));
    sandbox
}

fn night(sandbox: &Sandbox, day: u32, ids: &str) -> crate::harness::Ran {
    let lines: String = ids.chars().map(|id| format!("{}\n", json!({"id": id}))).collect();
    sandbox.write(&format!("sluice-data/in/2026-01-0{day}/1_items.jl"), lines);
    sandbox.sluice(&["run", "w.yaml", "--at", &format!("2026-01-0{day}")])
}

/// The run's sequence and the text of its files, as its manifest lists them.
fn delivered(sandbox: &Sandbox, day: u32) -> (Value, String) {
    let folder = format!("sluice-data/out/2026-01-0{day}");
    let manifest: Value = serde_json::from_str(&sandbox.read(format!("{folder}/_0{day}.json"))).unwrap();
    let read = |file: &Value| sandbox.read(format!("{folder}/{}", file["name"].as_str().unwrap()));
    let text: String = manifest["files"].as_array().unwrap().iter().map(read).collect();
    (manifest["sequence"].clone(), text.split_whitespace().collect::<Vec<_>>().join(" "))
}

#[test]
fn a_night_that_shrinks_is_held_back_until_it_is_accepted() {
    for slots in ["", "slots: 2"] {
        let sandbox = shop(slots);
        night(&sandbox, 1, "abcdef").exits(0).says("delivered 6 new items");
        assert_eq!(delivered(&sandbox, 1), (json!(1), "id a b c d e f".into()));

        let held = night(&sandbox, 2, "agh").exits(1).says("50% fewer than the baseline of 6");
        assert!(!format!("{held:?}").contains("delivered 2"), "{held:?}");
        assert!(!sandbox.path("sluice-data/out/2026-01-02").exists());
        let task = &sandbox.saved("workflows/shop")["status"]["tasks"][0];
        assert_eq!(
            json!([task["outcome"], task["unpublished"], task["counts"]["read"]]),
            json!(["check_failed", true, 3])
        );

        sandbox.sluice(&["accept", "shop", "deliver", "--storage", "sluice-data"]).exits(0);
        assert_eq!(delivered(&sandbox, 2), (json!(2), "id g h".into()));
        assert_eq!(sandbox.saved("workflows/shop")["status"]["tasks"][0]["counts"]["read"], 3);

        night(&sandbox, 3, "ag").exits(0);
        assert_eq!(delivered(&sandbox, 3), (json!(3), "id".into()));
        assert!(sandbox.files_in("sluice-data/in/2026-01-02").is_empty());
    }
}

#[test]
fn lint_refuses_what_cannot_be_held_back() {
    let task = |fields: &str, issuer: &str, output: &str| {
        let issuer = format!("{{input: {{files: {{folder: in}}}}, output: {{folder: out, {output}}}, {issuer}}}");
        manifest("Workflow", "w", &format!("tasks: [{{name: a, issuer: {issuer}, {fields}}}]"))
    };
    let reader = "tasks:
  - {name: a, issuer: {input: {files: {folder: in}}, output: {folder: mid, manifest: done.json}}}
  - {name: b, issuer: {input: {files: {issuer: a}}, output: {folder: out}}}";
    for (text, says) in [
        (task("tolerateFailedParts: 1", "", "publish: atEnd"), "tolerateFailedParts"),
        (task("checks: {minItems: 1}", "", "publish: asReady"), "checks needs atEnd"),
        (task("", "", "publish: asReady, writeEmpty: true"), "writeEmpty needs atEnd"),
        (task("", "", "manifest: _m.json, whenInDoubt: skip"), "whenInDoubt"),
        (task("", "", "manifest: ../m.json"), "relative to folder"),
        (
            task("checks: {minItems: 1}", "seeds: [{select: url, redis: {url: 'redis://r', key: k}}]", ""),
            "cannot be held back",
        ),
        (
            manifest("Issuer", "i", "input: {files: {folder: in}}\noutput: {folder: out, manifest: _m.json}"),
            "issuer task",
        ),
        (manifest("Workflow", "w", reader), "would be read as a batch"),
    ] {
        Sandbox::new().write("w.yaml", text).sluice(&["lint", "w.yaml"]).exits(2).says(says);
    }
}

#[test]
fn lint_warns_of_checks_that_would_deliver_a_failed_attempts_items() {
    let tasks = |more: &str| {
        let issuer = format!(
            "{{input: {{jobs: {{target: 'spider:a', scopeToFlowId: true, {more}}}}}, output: {{folder: out}}}}"
        );
        format!(
            "tasks: [{{name: a, spider: {{name: a}}, next: [b]}}, {{name: b, checks: {{minItems: 1}}, issuer: {issuer}}}]"
        )
    };
    for (more, warns) in [("", true), ("skipFailed: true", false)] {
        let ran = Sandbox::new()
            .write("w.yaml", manifest("Workflow", "w", &tasks(more)))
            .sluice(&["lint", "w.yaml"])
            .exits(0);
        assert_eq!(format!("{ran:?}").contains("win over its retry"), warns, "{ran:?}");
    }
}
