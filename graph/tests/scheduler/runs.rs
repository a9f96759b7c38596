//! What a user does to a run: edit, suspend, cancel, retry, and start afresh.

use serde_json::json;
use sluice_crds::v1alpha1::Standing;

use crate::driver::{Driver, report};

const CHAIN: &str = r#"
parameters: {n: 3}
tasks:
  - {name: a, command: "{% for i in range(n) %}a\n{% endfor %}", retries: 0, parallelism: 2, retryArgs: [-r], next: [b]}
  - {name: b, command: b}
"#;

#[test]
fn a_retry_reruns_only_what_failed_or_was_blocked_under_the_same_flow_id() {
    let mut run = Driver::new(CHAIN);
    let flow_id = run.job("a").flow_id.clone();
    [("a.0", "finished"), ("a.1", "failed"), ("a.2", "finished")].iter().for_each(|(unit, end)| run.end(unit, end));
    assert_eq!(Standing::of(&run.plan.status.conditions), Standing::Failed);
    run.edit(|workflow| workflow.spec.tasks[0].retries = Some(5));
    assert_eq!(run.phases(), "Failed: Failed Blocked");

    run.retry("1");
    assert_eq!((run.running().as_str(), run.work()), ("a.1#2", vec![json!(["a", "-r"])]));
    assert_eq!(run.job("a").flow_id, flow_id);
    run.end("a", "finished");
    run.end("b", "finished");
    run.retry("2");
    assert_eq!((run.phases().as_str(), run.running().as_str()), ("Succeeded: Succeeded Succeeded", ""));
    assert_eq!(Standing::of(&run.plan.status.conditions), Standing::Succeeded);
}

#[test]
fn a_cancelled_run_stops_its_jobs_and_can_be_resumed() {
    let mut run = Driver::new(CHAIN);
    run.edit(|workflow| workflow.spec.cancel = true);
    assert_eq!(run.plan.stop.len(), 2);
    run.end("a.0", "finished");
    run.interrupt("a.1");
    assert_eq!(run.phases(), "Cancelled: Cancelled Cancelled");
    run.retry("1");
    assert_eq!(run.running(), "");
    run.edit(|workflow| workflow.spec.cancel = false);
    assert_eq!((run.running().as_str(), run.work()), ("a.1#2 a.2#1", vec![json!(["a", "-r"]), json!(["a"])]));
}

#[test]
fn raising_replicas_adds_workers_to_a_running_crawl_and_lowering_them_stalls_it() {
    let mut run = Driver::new("tasks: [{name: a, spider: {name: s, redis: {}}, retryArgs: [-r]}]");
    let scale = |run: &mut Driver, replicas| {
        run.edit(|workflow| workflow.spec.tasks[0].spider.as_mut().unwrap().replicas = Some(replicas));
    };
    scale(&mut run, 3);
    assert_eq!((run.running().as_str(), &run.work()[2]["extraArgs"]), ("a.0#1 a.1#1 a.2#1", &json!([])));
    scale(&mut run, 2);
    assert_eq!((run.phases().as_str(), run.plan.stop.len()), ("Stalled: Running", 0));
    scale(&mut run, 3);
    ["a.0", "a.1", "a.2"].iter().for_each(|part| run.end(part, "finished"));
    scale(&mut run, 4);
    assert_eq!((run.phases().as_str(), run.running().as_str()), ("Succeeded: Succeeded", ""));
}

#[test]
fn a_suspended_run_starts_nothing_and_lets_its_jobs_end() {
    let mut run = Driver::new(CHAIN);
    run.edit(|workflow| workflow.spec.suspend = true);
    run.end("a.0", "finished");
    assert_eq!((run.phases().as_str(), run.running().as_str()), ("Suspended: Running Pending", "a.1#1"));
    run.edit(|workflow| workflow.spec.suspend = false);
    assert_eq!(run.running(), "a.1#1 a.2#1");
}

#[test]
fn a_new_flow_id_starts_a_fresh_run_once_the_old_jobs_have_stopped() {
    let mut run = Driver::new(CHAIN);
    let old = run.job("a.0").key.clone();
    run.edit(|workflow| workflow.spec.flow_id = "second".into());
    run.interrupt("a.0");
    assert_eq!((run.running().as_str(), run.plan.stop.len()), ("a.1#1", 1));
    run.interrupt("a.1");
    assert_eq!((run.running().as_str(), run.job("a").flow_id.as_str()), ("a.0#1 a.1#1", "second"));
    assert_ne!(run.job("a.0").key, old);
}

#[test]
fn an_edit_applies_to_later_attempts_but_stalls_a_task_whose_parts_it_changes() {
    let mut run = Driver::new(CHAIN);
    run.edit(|workflow| workflow.spec.parameters["n"] = json!(4));
    run.end("a.0", "finished");
    assert_eq!((run.phases().as_str(), run.running().as_str()), ("Stalled: Running Pending", "a.1#1"));
    assert!(run.plan.status.message.contains("started with 3, and the spec now gives 4"));
    run.edit(|workflow| workflow.spec.tasks[0].command = Some("x\ny\nz".into()));
    assert_eq!(run.work(), [json!(["a"]), json!(["z"])]);
}

#[test]
fn a_run_with_an_invalid_spec_is_stalled_and_can_still_be_cancelled() {
    let mut run = Driver::new(CHAIN);
    run.edit(|workflow| workflow.spec.skip = vec!["nothing".into()]);
    assert_eq!(run.phases(), "Stalled: Running Pending");
    run.edit(|workflow| workflow.spec.cancel = true);
    run.interrupt("a.0");
    run.interrupt("a.1");
    assert_eq!(run.phases(), "Cancelled: Cancelled Cancelled");
}

#[test]
fn the_hook_reports_each_failure_at_once_and_changes_no_result() {
    let mut run = Driver::new(
        r#"{onFailure: {command: "notify {{ failed.task }} {{ failed.outcome }}"},
        tasks: [{name: a, command: a, retries: 0, onFinish: {failed: [b]}}, {name: b, command: b}]}"#,
    );
    run.send("a", sluice_graph::Change::OutOfMemory);
    assert_eq!(run.work(), [json!(["notify", "a", "killed by oom"]), json!(["b"])]);
    run.end("b", "finished");
    assert_eq!(run.phases(), "Running: Failed Succeeded");
    run.end("a.onFailure", "failed");
    assert_eq!(run.phases(), "Succeeded: Failed Succeeded");
}

#[test]
fn the_timeout_of_a_run_fails_its_running_tasks_and_the_hook_tells_of_each_failure() {
    let mut run =
        Driver::new(&format!("{CHAIN}timeout: 1h\nonFailure: {{command: 'notify {{{{ failed.outcome }}}}'}}"));
    for round in ["1", "2"] {
        run.wait(3600);
        run.interrupt("a.0");
        run.interrupt("a.1");
        assert_eq!((run.work(), run.plan.stop.len()), (vec![json!(["notify", "timeout"])], 0));
        run.end("a.onFailure", "finished");
        assert_eq!(run.phases(), "Failed: Failed Blocked");
        run.retry(round);
    }
    assert_eq!(run.running(), "a.0#3 a.1#3");
}

#[test]
fn the_timeout_of_a_run_in_which_nothing_runs_fails_a_waiting_task_for_the_hook_to_tell_of() {
    let mut run = Driver::new(
        "{timeout: 1m, onFailure: {command: 'notify {{ failed.task }} {{ failed.outcome }}'}, tasks: [
        {name: a, command: a, next: [b]}, {name: b, command: b, waitTime: 1h, next: [c], onFinish: {failed: [d]}},
        {name: c, command: c}, {name: d, command: d}]}",
    );
    run.end("a", "finished");
    run.wait(3600);
    assert_eq!(run.work(), [json!(["notify", "b", "timeout"])]);
    run.end("b.onFailure", "finished");
    assert_eq!(run.phases(), "Failed: Succeeded Failed Skipped Cancelled");
    run.retry("1");
    assert_eq!(run.running(), "b.0#1");
}

#[test]
fn a_retry_that_changes_outputs_gives_new_parts_to_a_task_that_has_no_success_to_keep() {
    for (outcome, phases, running) in
        [("failed", "Running: Succeeded Running", "b.0#2 b.1#2 b.2#2"), ("finished", "Stalled: Succeeded Waiting", "")]
    {
        let mut run = Driver::new(
            r#"tasks: [{name: a, command: a, retries: 0}, {name: b, waitFor: [a], retries: 0,
            command: "{% for i in range(tasks.a.outputs.n | default(2)) %}b\n{% endfor %}"}]"#,
        );
        [("a", "failed"), ("b.0", outcome), ("b.1", "failed")].iter().for_each(|(unit, end)| run.end(unit, end));
        run.retry("1");
        run.send("a", report(json!({"outputs": {"n": 3}})));
        assert_eq!((run.phases().as_str(), run.running().as_str()), (phases, running));
    }
}

#[test]
fn an_attempt_holds_what_it_took_whatever_is_edited() {
    let mut run =
        Driver::new("tasks: [{name: a, command: a, requires: [{db: 1}]}, {name: b, command: b, requires: [{db: 1}]}]");
    run.edit(|workflow| workflow.spec.tasks[0].requires.clear());
    assert_eq!(run.running(), "a.0#1");
    run.edit(|workflow| drop(workflow.spec.tasks.remove(0)));
    assert_eq!(run.running(), "a.0#1");
    run.end("a", "finished");
    assert_eq!(run.running(), "b.0#1");
}

#[test]
fn a_job_has_the_tags_and_the_pod_fields_of_its_workflow_and_its_task() {
    let run = Driver::new(
        "{image: one, tags: [x, z], env: [{name: A, value: '1'}, {name: B, value: '1'}], pod: {metadata: {}},
        tasks: [{name: a, command: a, image: two, tags: [z, w], env: [{name: B, value: '2'}], pod: {spec: {}}}]}",
    );
    let job = &run.plan.start[0];
    let env = json!([{"name": "A", "value": "1"}, {"name": "B", "value": "2"}]);
    assert_eq!(
        json!([job.image, job.spec.tags, job.env, job.pod]),
        json!(["two", ["x", "z", "w"], env, [{"metadata": {}}, {"spec": {}}]])
    );
}

#[test]
fn long_names_that_share_a_prefix_give_keys_of_their_own() {
    let mut run = Driver::of(json!({"tasks": [{"name": "_T".repeat(31), "command": "a"}]}));
    let mut keys = std::collections::HashSet::new();
    for index in 0..1000 {
        run.plan.status = Default::default();
        run.edit(|workflow| workflow.metadata.name = Some(format!("{}{index}", "a.".repeat(120))));
        let key = run.plan.start[0].spec.key.clone();
        assert!(key.len() <= 63 && key.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-'));
        assert!(keys.insert(key));
    }
}
