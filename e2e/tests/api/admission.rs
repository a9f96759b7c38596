//! A faulty manifest is refused at `kubectl apply` or is `Stalled`, in the words of `sluice lint`.

use std::process::Command;

use serde_json::{Value, json};
use sluice_e2e::{Namespace, condition, sluice_binary, try_run, with_input};

pub fn manifest(kind: &str, name: &str, spec: &Value) -> Value {
    json!({"apiVersion": "sluice.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn with(mut base: Value, changes: Value) -> Value {
    for (name, value) in changes.as_object().into_iter().flatten() {
        base[name] = value.clone();
    }
    base
}

/// A valid Issuer spec, with some fields replaced.
pub fn issuer_spec(changes: Value) -> Value {
    with(json!({"input": {"files": {"folder": "raw"}}, "output": {"folder": "out"}}), changes)
}

/// A valid Workflow spec of one task, with some of the task's fields replaced.
pub fn workflow_spec(changes: Value) -> Value {
    json!({"image": "shop", "tasks": [with(json!({"name": "crawl", "command": "crawl"}), changes)]})
}

fn resource(kind: &str) -> &'static str {
    match kind {
        "Issuer" => "sis",
        "Workflow" => "swf",
        _ => "scwf",
    }
}

fn lint(manifest: &Value) -> String {
    let mut lint = Command::new(sluice_binary());
    try_run(with_input(lint.args(["lint", "-"]), &manifest.to_string())).expect_err("a manifest that lint refuses")
}

fn faulty_issuers() -> Vec<Value> {
    let files = |files| json!({"input": {"files": files}});
    let redis = |redis| json!({"input": {"redis": with(json!({"key": "items"}), redis)}});
    let output = |output| json!({"output": with(json!({"folder": "out"}), output)});
    let faults = [
        json!({"storage": {"url": "s3://b", "endpoint": "minio:9000"}}),
        json!({"input": {}}),
        json!({"input": {"files": {"folder": "raw"}, "jobs": {"target": "spider:a"}}}),
        json!({"input": {"jobs": {"target": "spider:a", "skipRetried": true, "includeRunning": true}}}),
        files(json!({})),
        files(json!({"folder": "raw", "issuer": "a"})),
        files(json!({"folder": "raw", "slots": 1025})),
        files(json!({"folder": "raw", "slots": 2, "slot": 1})),
        files(json!({"folder": "raw", "keep": true, "processedFolder": "done"})),
        json!({"input": {"redis": {}}}),
        redis(json!({"replicas": 0})),
        redis(json!({"protocol": 4})),
        redis(json!({"url": "redis://r", "urlSecretRef": {"name": "a", "key": "b"}})),
        json!({"output": null}),
        json!({"output": {}}),
        output(json!({"fileSize": 0})),
        output(json!({"parallelOutputs": 0})),
        output(json!({"parallelOutputs": 2, "slot": "a"})),
        output(json!({"format": "csv.gz"})),
        output(json!({"columns": ["id"]})),
        json!({"dedupe": {"loadDeliveredIdsDays": 0}}),
        json!({"rejects": {"stopAfter": 0}}),
        json!({"steps": [{}]}),
        json!({"steps": [{"filter": "a", "remove": ["b"]}]}),
        json!({"steps": [{"pipelet": {}}]}),
    ];
    faults.map(issuer_spec).into()
}

fn faulty_workflows() -> Vec<Value> {
    let spider = |spider| json!({"command": null, "spider": with(json!({"name": "books"}), spider)});
    let tasks = [
        json!({"name": "a.b"}),
        json!({"name": "retry"}),
        json!({"command": null}),
        json!({"spider": {"name": "books"}}),
        json!({"retries": 1001}),
        json!({"parallelism": 0}),
        spider(json!({"replicas": 2})),
        spider(json!({"replicas": 1025, "redis": {}})),
        json!({"command": null, "issuer": issuer_spec(json!({})), "initArgs": ["-v"]}),
        json!({"command": null, "issuer": issuer_spec(json!({"steps": [{}]}))}),
    ];
    let whole = [json!({"tasks": []}), json!({"maxRunningJobs": 0})];
    tasks.map(workflow_spec).into_iter().chain(whole.map(|fault| with(workflow_spec(json!({})), fault))).collect()
}

#[test]
fn the_api_server_refuses_what_it_can_in_the_words_of_lint() {
    let Some(namespace) = Namespace::new("admission") else { return };
    let crons = [workflow_spec(json!({"name": "retry"})), with(workflow_spec(json!({})), json!({"flowId": "a"}))];
    let crons = crons.map(|spec| json!({"schedule": "@daily", "workflowSpec": spec})).into();
    for (kind, specs) in [("Issuer", faulty_issuers()), ("Workflow", faulty_workflows()), ("CronWorkflow", crons)] {
        for spec in specs {
            let manifest = manifest(kind, "faulty", &spec);
            let refusal = namespace.request("POST", &namespace.path(resource(kind)), &manifest).unwrap_err().message;
            // It reads `KIND "faulty" is invalid: FIELD: Invalid value[: VALUE]: CAUSE`.
            let (_, fault) = refusal.split_once(" is invalid: ").expect(&refusal);
            let (field, rest) = fault.split_once(": Invalid value").expect(&refusal);
            let cause = rest.rsplit_once("\": ").map_or(rest, |(_, cause)| cause).trim_start_matches(": ");
            let cause = cause.split_once(": ").filter(|(value, _)| !value.contains(' ')).map_or(cause, |it| it.1);
            let linted = lint(&manifest);
            assert!(cause.contains(';'), "no way out in {refusal}");
            assert!(linted.contains(&format!("{field}: ")) && linted.contains(cause), "{refusal}\n{linted}");
        }
    }
}

#[test]
fn a_field_that_is_null_counts_as_absent() {
    let Some(namespace) = Namespace::new("nulls") else { return };
    let files = json!({"folder": "raw", "issuer": null, "slots": null, "slot": null, "processedFolder": null});
    let output = json!({"folder": "out", "slot": null, "columns": null, "storage": null, "parallelOutputs": 2});
    let spec = issuer_spec(json!({"input": {"files": files, "jobs": null}, "output": output, "pod": null}));
    let _operator = namespace.operator();
    namespace.apply(&manifest("Issuer", "nulls", &spec).to_string());
    namespace.wait_for_pod("sluice.dev/issuer=nulls");
}

#[test]
fn any_other_fault_stalls_the_object_in_the_words_of_lint_and_nothing_runs() {
    let Some(namespace) = Namespace::new("stalled") else { return };
    let _operator = namespace.operator();
    let cron = |changes| with(json!({"schedule": "* * * * *", "workflowSpec": workflow_spec(json!({}))}), changes);
    let cases = [
        ("Issuer", "spec.itemId", issuer_spec(json!({"itemId": "a["}))),
        ("Issuer", "spec.output.maxWait", issuer_spec(json!({"output": {"folder": "out", "maxWait": "soon"}}))),
        ("Issuer", "spec.pod.nodeSelector", issuer_spec(json!({"pod": {"nodeSelector": {}}}))),
        ("Workflow", "spec.tasks[0].waitFor", workflow_spec(json!({"waitFor": ["crwal"]}))),
        ("Workflow", "spec.tasks[0].timeout", workflow_spec(json!({"timeout": "90"}))),
        ("Workflow", "spec.tasks[0].pod.volumes", workflow_spec(json!({"pod": {"volumes": []}}))),
        ("CronWorkflow", "spec.schedule", cron(json!({"schedule": "nightly"}))),
        ("CronWorkflow", "spec.timeZone", cron(json!({"timeZone": "Europe/Zurick"}))),
        (
            "CronWorkflow",
            "spec.workflowSpec.tasks[0].next",
            cron(json!({"workflowSpec": workflow_spec(json!({"next": ["b"]}))})),
        ),
    ];
    for (index, (kind, field, spec)) in cases.iter().enumerate() {
        let name = format!("faulty-{index}");
        let manifest = manifest(kind, &name, spec);
        namespace.create(resource(kind), &manifest);
        let object = namespace.wait_for_condition(resource(kind), &name, "Stalled", "True");
        let (message, linted) = (condition(&object, "Stalled")["message"].as_str().unwrap(), lint(&manifest));
        assert!(message.starts_with(field) && linted.contains(message), "{field}\n{message}\n{linted}");
    }
    assert_eq!(namespace.list("pods", ""), [Value::Null; 0]);
    assert!(namespace.kubectl(&["events", "--types=Warning", "--for=sis/faulty-0"]).contains("spec.itemId"));
}

#[test]
fn storage_that_a_pod_cannot_use_stalls_the_object() {
    let Some(namespace) = Namespace::new("storage") else { return };
    let mut operator = namespace.stopped_operator();
    operator.command.env_remove("SLUICE_STORAGE_URL").env_remove("SLUICE_STORAGE_ENDPOINT");
    operator.start();
    for (name, storage, cause) in [("none", json!(null), "no default"), ("folder", json!({"url": "data"}), "a folder")]
    {
        namespace.create("sis", &manifest("Issuer", name, &issuer_spec(json!({"storage": storage}))));
        namespace
            .create("swf", &manifest("Workflow", name, &with(workflow_spec(json!({})), json!({"storage": storage}))));
        for resource in ["sis", "swf"] {
            let object = namespace.wait_for_condition(resource, name, "Stalled", "True");
            let message = condition(&object, "Stalled")["message"].as_str().unwrap();
            assert!(message.starts_with("spec.storage") && message.contains(cause), "{message}");
        }
    }
}
