//! Nothing that one team writes takes the operator down, or holds up another team.

use serde_json::{Value, json};
use sluice_e2e::{Namespace, condition};

use crate::admission::{issuer_spec, manifest, workflow_spec};

#[test]
fn a_manifest_that_is_too_much_stalls_alone_also_after_a_restart() {
    let Some((careless, other)) = Namespace::new("careless").zip(Namespace::new("other")) else { return };
    let mut operator = careless.stopped_operator();
    operator.command.env("SLUICE_WATCH_NAMESPACES", format!("{},{}", careless.name, other.name));
    operator.start();

    let doubling = format!("{{% set a = [1] %}}{}{{{{ a ~ '' }}}}", "{% set a = [a, a] %}".repeat(30));
    let with_parameter =
        |value: Value| json!({"image": "shop", "parameters": {"a": value}, "tasks": [{"name": "a", "command": "a"}]});
    let deep = (0..300).fold(json!(1), |inner, _| json!([inner]));
    let objects = [
        ("sis", "Issuer", "negations", issuer_spec(json!({"steps": [{"filter": "!".repeat(4000) + "a"}]}))),
        ("swf", "Workflow", "doubling", workflow_spec(json!({"command": doubling}))),
        (
            "scwf",
            "CronWorkflow",
            "doubling",
            json!({"schedule": "@daily", "workflowSpec": workflow_spec(json!({"command": doubling}))}),
        ),
        ("swf", "Workflow", "deep", with_parameter(deep)),
        ("swf", "Workflow", "huge", with_parameter(json!(vec![0; 500_000]))),
    ];
    for (resource, kind, name, spec) in &objects {
        // The reply may be too deep for this test to read, which is an error with no code.
        let created = careless.request("POST", &careless.path(resource), &manifest(kind, name, spec));
        assert!(created.as_ref().err().is_none_or(|refusal| refusal.code == 0), "{created:?}");
    }
    for round in ["first", "second"] {
        other.create("swf", &manifest("Workflow", round, &workflow_spec(json!({}))));
        other.finish_pod(&other.wait_for_pod(&format!("sluice.dev/workflow={round}")), "finished");
        assert_eq!(condition(&other.wait_for_condition("swf", round, "Succeeded", "True"), "Ready")["status"], "True");
        for (resource, _, name, _) in &objects {
            let reason = r#"--for=jsonpath={.status.conditions[?(@.type=="Stalled")].reason}=InvalidSpec"#;
            careless.kubectl(&["wait", reason, "--timeout=2m", &format!("{resource}/{name}")]);
        }
        assert!(operator.process().try_wait().unwrap().is_none());
        operator.start();
    }
    careless.kubectl(&["delete", "sluice", "--all", "--wait=false"]);
}

#[test]
#[ignore = "takes minutes with the dev build"]
fn workflows_with_large_parts_all_run_and_do_not_add_up_in_the_operators_memory() {
    let Some(namespace) = Namespace::new("large-parts") else { return };
    let mut operator = namespace.stopped_operator();
    operator.start();
    // Each task's parts take 15 MB.
    let command = "{% for part in range(300) %}work {{ part }} {{ 'x' * 50000 }}\n{% endfor %}";
    let task = |name: &str| json!({"name": name, "command": command, "parallelism": 1});
    let spec = json!({"image": "shop", "tasks": [task("a"), task("b")]});
    for number in 0..16 {
        namespace.create("swf", &manifest("Workflow", &format!("large-{number}"), &spec));
        namespace.wait_for_pod(&format!("sluice.dev/workflow=large-{number},sluice.dev/task=b"));
    }
    let status = std::fs::read_to_string(format!("/proc/{}/status", operator.process().id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    let peak_mib = peak.split_whitespace().next().unwrap().parse::<u64>().unwrap() >> 10;
    assert!(peak_mib < 400, "{peak_mib} MiB, for parts of 480 MB");
    namespace.kubectl(&["delete", "workflows.sluice.dev", "--all", "--wait=false"]);
}
