//! What the scheduler tells issuer tasks, and what it makes of their reports.

use serde_json::json;

use crate::driver::{Driver, report};

#[test]
fn a_tasks_counts_are_the_last_that_each_part_reported() {
    let mut run = Driver::new(
        "{tasks: [{name: a, retries: 0, issuer: {input: {files: {folder: in, slots: 2}}, output: {folder: out}}}]}",
    );
    let send = |run: &mut Driver, part: &str, outcome: &str, read: Option<u64>| {
        let counts = read.map(|read| json!({"read": read}));
        run.send(part, report(json!({"outcome": outcome, "interrupted": outcome == "shutdown", "counts": counts})));
        run.task("a").counts.unwrap().read
    };
    assert_eq!(send(&mut run, "a.0", "shutdown", Some(800)), 800);
    assert_eq!(send(&mut run, "a.1", "shutdown", Some(10)), 810);
    assert_eq!(send(&mut run, "a.0", "shutdown", None), 810);
    assert_eq!(send(&mut run, "a.0", "finished", Some(3000)), 3010);
    assert_eq!(send(&mut run, "a.1", "failed", Some(20)), 3020);
    run.retry("1");
    assert_eq!(send(&mut run, "a.1", "finished", Some(50)), 3050);
    assert!(run.task("a").unfinished_counts.is_empty());
}

#[test]
fn a_task_that_another_reads_and_its_reader_are_told_of_each_other() {
    for (keep, is_read) in [(false, json!(true)), (true, json!(null))] {
        let mut run = Driver::of(json!({"tasks": [
            {"name": "a", "issuer": {"input": {"files": {"folder": "in"}}, "output": {"folder": "mid/{{ run.date }}"}}},
            {"name": "b", "issuer": {"input": {"files": {"issuer": "a", "keep": keep}}, "output": {"folder": "out"}}},
        ]}));
        assert_eq!(run.work()[0]["outputReadByIssuer"], is_read);
        run.end("a", "finished");
        assert_eq!(
            (&run.work()[0]["writer"]["stateName"], &run.work()[0]["outputReadByIssuer"]),
            (&json!("shop.a"), &json!(null))
        );
    }
}

#[test]
fn a_closing_part_starts_once_the_others_have_succeeded_and_reports_for_them_all() {
    let mut run = Driver::new(
        "{tasks: [{name: a, retries: 0, checks: {minItems: 1},
            issuer: {input: {files: {folder: in, slots: 2}}, output: {folder: out}}}]}",
    );
    let held =
        |outcome: &str, read: u64| report(json!({"outcome": outcome, "unpublished": true, "counts": {"read": read}}));
    assert_eq!(run.running(), "a.0#1 a.1#1");
    run.send("a.0", held("finished", 3));
    run.send("a.1", held("failed", 1));
    assert_eq!((run.phases().as_str(), run.running().as_str()), ("Failed: Failed", ""));
    run.retry("1");
    assert_eq!(run.running(), "a.1#2");
    run.send("a.1", held("finished_with_rejects", 4));
    assert_eq!((run.running().as_str(), run.job("a").identity.as_str()), ("a.2#1", "whole"));
    assert_eq!((run.task("a").counts.unwrap().read, run.task("a").unpublished), (7, true));
    run.send("a.2", report(json!({"outcome": "finished_with_rejects", "counts": {"read": 7}})));
    let task = run.task("a");
    assert_eq!((task.counts.unwrap().read, task.unpublished), (7, false));
    assert_eq!(task.outcome.as_ref().unwrap().as_str(), "finished_with_rejects");
}

#[test]
fn a_run_is_incomplete_if_its_issuer_reads_a_task_that_it_does_not_wait_for() {
    let run = Driver::new(
        "{tasks: [{name: a, spider: {name: s}},
            {name: b, issuer: {input: {jobs: {target: 'spider:s', scopeToFlowId: true}}, output: {folder: out}}}]}",
    );
    assert!(run.job("b").run_context.as_ref().unwrap().incomplete.as_ref().unwrap().contains("not waited for"));
}
