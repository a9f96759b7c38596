//! Routes, retries, limits and timeouts.

use serde_json::json;
use sluice_graph::{Change, Event};

use crate::driver::{Driver, report};

#[test]
fn an_outcome_decides_the_retry_and_the_route() {
    for (on_finish, outcomes, phases) in [
        ("{}", &["closespider_itemcount"][..], "Running: Succeeded Running Skipped"),
        ("{}", &["shutdown", "failed"], "Failed: Failed Blocked Skipped"),
        ("{no_items: [c]}", &["no_items"], "Running: Succeeded Skipped Running"),
        ("{no_items: []}", &["no_items"], "Succeeded: Succeeded Skipped Skipped"),
        ("{failed: [c]}", &["failed", "timeout"], "Running: Failed Skipped Running"),
        ("{failed: []}", &["failed", "failed"], "Failed: Failed Blocked Skipped"),
        ("{timeout: [c]}", &["timeout"], "Running: Failed Skipped Running"),
        ("{timeout: [], failed: [c]}", &["timeout"], "Running: Failed Skipped Running"),
        ("{banned: [retry]}", &["banned", "finished"], "Running: Succeeded Running Skipped"),
        ("{banned: [retry]}", &["banned", "banned"], "Failed: Failed Blocked Skipped"),
        ("{banned: [retry, c]}", &["banned", "banned"], "Running: Failed Skipped Running"),
        ("{}", &["empty", "empty"], "Failed: Failed Blocked Skipped"),
    ] {
        let tasks = format!(
            "{{name: a, command: a, next: [b], onFinish: {on_finish}}}, {{name: b, command: b}}, {{name: c, command: c}}"
        );
        let mut run = Driver::new(&format!("{{startAt: [a], failedOutcomes: [empty], tasks: [{tasks}]}}"));
        for (index, outcome) in outcomes.iter().enumerate() {
            let retried = run.job("a").retried_on.contains(&outcome.to_string());
            assert_eq!(retried, index + 1 < outcomes.len(), "{on_finish} {outcomes:?}");
            run.end("a", outcome);
        }
        assert_eq!(run.phases(), phases, "{on_finish} {outcomes:?}");
    }
}

#[test]
fn a_join_waits_for_each_parent_that_can_still_run_and_an_unhandled_failure_blocks_it() {
    let spec = "tasks: [{name: a, command: a, next: [c]}, {name: b, command: b, next: [c], retries: 0},
        {name: c, command: c}, {name: d, command: d, waitFor: [c]}]";
    for (outcome, running) in [("finished", "c.0#1"), ("failed", "d.0#1")] {
        let mut run = Driver::new(spec);
        run.end("a", "finished");
        assert_eq!(run.task("c").waiting.as_deref(), Some("for b"));
        run.end("b", outcome);
        assert_eq!(run.running(), running);
    }
}

#[test]
fn the_lowest_part_decides_the_outcome() {
    for (tolerated, outcome) in [(2, "one"), (1, "timeout")] {
        let mut run = Driver::of(
            json!({"tasks": [{"name": "a", "command": "a\na\na\na", "retries": 0, "tolerateFailedParts": tolerated}]}),
        );
        [("a.3", "failed"), ("a.2", "two"), ("a.1", "one"), ("a.0", "timeout")]
            .iter()
            .for_each(|(unit, end)| run.end(unit, end));
        assert_eq!(run.task("a").outcome.as_ref().unwrap().as_str(), outcome);
    }
}

#[test]
fn a_holder_that_waits_to_retry_holds_nothing_and_its_backoff_doubles() {
    let mut run = Driver::new(
        "tasks: [{name: a, command: a, retries: 2, retryBackoff: 10m, retryArgs: [--resume], requires: [{db: 1}]},
        {name: b, command: b, requires: [{db: 1}]}]",
    );
    assert_eq!(run.task("b").waiting.as_deref(), Some("for the semaphore db"));
    run.end("a", "failed");
    assert_eq!(run.running(), "b.0#1");
    run.end("b", "finished");
    run.wait(599);
    assert_eq!(run.running(), "");
    run.wait(1);
    assert_eq!(run.work(), [json!(["a", "--resume"])]);
    run.end("a", "failed");
    assert_eq!(run.plan.wake_at.unwrap().as_second(), 1800);
}

#[test]
fn wait_time_counts_from_activation() {
    let mut run = Driver::new(
        "tasks: [{name: a, command: a, next: [c]}, {name: b, command: b}, {name: c, command: c, waitTime: 1m, waitFor: [b]}]",
    );
    run.wait(10);
    run.end("a", "finished");
    run.wait(30);
    run.end("b", "finished");
    assert_eq!((run.running().as_str(), run.plan.wake_at.unwrap().as_second()), ("", 70));
    run.wait(30);
    assert_eq!(run.running(), "c.0#1");
}

#[test]
fn a_lost_job_spends_no_retry_until_it_has_been_lost_ten_times() {
    let mut run = Driver::new("tasks: [{name: a, command: a, retries: 0, initArgs: [--full], retryArgs: [--resume]}]");
    run.interrupt("a");
    (0..9).for_each(|_| run.send("a", Change::Lost("evicted".into())));
    assert_eq!((run.running().as_str(), run.work()), ("a.0#11", vec![json!(["a", "--full"])]));
    run.send("a", Change::Lost("evicted".into()));
    assert!(run.plan.status.message.contains("lost more than 10 times: evicted"));
}

#[test]
fn a_timeout_stops_the_job_and_tells_why_it_never_started() {
    let mut run = Driver::new("tasks: [{name: a, command: a, timeout: 5s, retries: 0}]");
    run.now = run.plan.wake_at.unwrap();
    run.send("a", Change::Pending("no such image".into()));
    assert_eq!(run.plan.stop, [run.job("a").key.clone()]);
    run.send("a", Change::Lost("deleted".into()));
    assert!(run.plan.status.message.ends_with("\"timeout\": it had not started after 5s: no such image"));
}

#[test]
fn a_refused_job_is_offered_again_with_no_change_of_status() {
    let mut run = Driver::new("tasks: [{name: a, command: a}]");
    let job = run.job("a").clone();
    run.plan.refuse(&job, "quota");
    let refused = run.plan.status.clone();
    run.wait(5);
    assert_eq!(run.plan.start[0].spec, job);
    run.plan.refuse(&job, "quota");
    assert_eq!(run.plan.status, refused);
}

#[test]
fn status_stays_under_100_kb_with_10000_parts_and_long_errors() {
    let command = "{% for i in range(10000) %}a {{ i }}\n{% endfor %}";
    let mut run = Driver::of(json!({"tasks": [{"name": "a", "command": command, "retryBackoff": "1m"}]}));
    let mut random = fastrand::Rng::with_seed(1);
    while !run.plan.status.phase.is_finished() {
        random.shuffle(&mut run.live);
        let ending = run.live.split_off(run.live.len().saturating_sub(400));
        let end = |job: sluice_model::messages::JobSpec| {
            let outcome = if job.part.is_multiple_of(2) { "failed" } else { "finished" };
            Event { key: job.key, change: report(json!({"outcome": outcome, "message": "x".repeat(3000)})) }
        };
        let events: Vec<_> = ending.into_iter().map(end).collect();
        let live = std::mem::take(&mut run.live);
        run.now += jiff::SignedDuration::from_millis(1234);
        run.step(&events);
        run.live.extend(live);
        let bytes = serde_json::to_string(&run.plan.status).unwrap().len();
        assert!(bytes < 100_000, "{bytes} bytes");
    }
    assert_eq!((run.task("a").succeeded, run.task("a").failed.len(), run.task("a").attempts), (5000, 5000, 15_000));
}

#[test]
fn status_says_why_each_stopped_attempt_was_stopped_also_after_a_retry() {
    let mut run = Driver::new("tasks: [{name: a, command: a, timeout: 10s, retries: 1}]");
    run.interrupt("a");
    run.wait(10);
    run.interrupt("a");
    run.edit(|workflow| workflow.spec.cancel = true);
    run.interrupt("a");
    run.edit(|workflow| workflow.spec.cancel = false);
    run.retry("1");
    run.end("a", "finished");
    let reasons = [1, 2, 3, 4].map(|attempt| run.task("a").stop_reason(0, attempt).map(|reason| reason.as_str()));
    assert_eq!(reasons, [Some("lost"), Some("timeout"), Some("cancelled"), None]);
}

#[test]
fn a_fresh_run_that_cannot_start_does_not_keep_the_success_of_the_last() {
    let mut run = Driver::new("tasks: [{name: a, command: a}]");
    run.end("a", "finished");
    run.edit(|workflow| workflow.spec.tasks[0].next = vec!["nowhere".into()]);
    assert_eq!(run.phases(), "Succeeded: Succeeded");
    run.edit(|workflow| workflow.spec.flow_id = "again".into());
    assert_eq!(run.phases(), "Stalled: ");
    run.edit(|workflow| workflow.spec.tasks[0].next.clear());
    assert_eq!(run.running(), "a.0#1");
}
