//! Command jobs: the outcome table, what a job is given, and what is kept of it.

use std::{fs, process::Command};

use nix::sys::signal::Signal;
use serde_json::json;
use sluice_testbed::{Proxy, S3, run, wait_until};

use super::{Job, merged, shell};
use crate::harness::Sandbox;

const WAIT_FOR_GO: &str = "until [ -e go ]; do sleep 0.1; done";

#[test]
fn the_outcome_follows_the_table() {
    let outputs = |bytes: usize| format!(r#"echo '{{"a": "{}"}}' > $SLUICE_OUTPUTS_FILE"#, "x".repeat(bytes - 8));
    for (script, outcome, message) in [
        ("true", "finished", ""),
        (r"printf '\357\273\277no_items\r\n' > $SLUICE_OUTCOME_FILE", "no_items", ""),
        ("echo banned > $SLUICE_OUTCOME_FILE", "banned", ""),
        ("echo first; echo the reason >&2; exit 3", "failed", "exited with code 3: the reason"),
        ("echo no_items > $SLUICE_OUTCOME_FILE; exit 1", "failed", "code 1"),
        ("echo banned > $SLUICE_OUTCOME_FILE; exit 1", "banned", "code 1"),
        ("kill -SEGV $$", "failed", "killed by SIGSEGV"),
        (&outputs(2048), "finished", ""),
        (&outputs(2049), "failed", "more than 2 KiB"),
        ("echo '[1]' > $SLUICE_OUTPUTS_FILE", "failed", "not one JSON object"),
    ] {
        let sandbox = Sandbox::new();
        let mut job = Job::new(&sandbox, "job", shell(script)).start();
        let (report, record) = (job.ends(outcome, message), job.record().unwrap());
        assert_eq!((record.outcome, record.retried), (Some(report.outcome), outcome == "banned"));
    }
}

#[test]
fn a_job_that_cannot_start_says_why() {
    for (fields, message) in [
        (json!({"work": {"command": ["no-such-program"]}}), "cannot start \"no-such-program\""),
        (json!({"work": {"command": ["x".repeat(9000)]}}), "cannot start"),
        (json!({"version": 2, "work": {"future": {}}}), "has version 2"),
        (merged(shell("touch ran"), json!({"storage": {"url": "job.out"}})), "cannot store the job"),
    ] {
        let sandbox = Sandbox::new();
        Job::new(&sandbox, "job", fields).start().ends("failed", message);
        assert!(!sandbox.path("ran").exists());
    }
}

#[test]
fn a_job_gets_its_variables_and_its_items_outputs_and_log_are_kept() {
    let sandbox = Sandbox::new();
    let script = r#"echo "$SLUICE_FLOW_ID $SLUICE_TASK $SLUICE_PART $SLUICE_ATTEMPT$SLUICE_JOB"; echo error >&2
        printf '{"id":1}\n{"id":2}' > moved; mv moved $SLUICE_ITEMS_FILE; echo '{"n": 4}' > $SLUICE_OUTPUTS_FILE"#;
    let mut job = Job::new(&sandbox, "job", shell(script)).start();
    let (report, record) = (job.ends("finished", ""), job.record().unwrap());
    assert_eq!((report.items, &report.outputs["n"], record.items), (2, &json!(4), 2));
    assert_eq!([record.spider, record.flow_id, record.tags.concat()], ["crawl", "flow-1", "daily"]);
    assert_eq!(job.lines(), [r#"{"id":1}"#, r#"{"id":2}"#]);
    assert_eq!([job.log(), job.output()], ["flow-1 crawl 2 3\nerror\n"; 2]);
    assert_eq!(fs::read_dir(sandbox.path("scratch")).unwrap().count(), 0);
}

#[test]
fn items_and_log_can_be_read_while_the_job_runs() {
    let sandbox = Sandbox::new();
    let script = format!("echo early; echo {{}} >> $SLUICE_ITEMS_FILE; {WAIT_FOR_GO}; echo late");
    let mut job = Job::new(&sandbox, "job", shell(&script)).start();
    wait_until("a batch and a log", || job.lines() == ["{}"] && job.log() == "early\n");
    sandbox.write("go", "");
    job.ends("finished", "");
    assert_eq!(job.log(), "early\nlate\n");
}

/// A job on MinIO, in an image with no CA bundle, that has written an item while storage was down.
fn in_an_outage<'a>(sandbox: &'a Sandbox, s3: &S3, proxy: &Proxy) -> Job<'a> {
    let script = format!("echo ready; {WAIT_FOR_GO}; echo {{}} >> $SLUICE_ITEMS_FILE");
    let storage = json!({"storage": {"url": s3.url("p"), "endpoint": proxy.endpoint()}});
    let mut job = Job::new(sandbox, "job", merged(shell(&script), storage));
    job.command.envs(s3.env()).envs(["SSL_CERT_FILE", "SSL_CERT_DIR"].map(|name| (name, sandbox.path("none"))));
    let job = job.start();
    job.wait_to_say("ready");
    proxy.refuse("");
    sandbox.write("go", "");
    job.wait_to_say("items-000000.jl.gz");
    job
}

#[test]
fn a_storage_outage_is_ridden_out() {
    let (sandbox, Some(s3)) = (Sandbox::new(), S3::minio()) else { return };
    let proxy = Proxy::to(s3.address());
    let mut job = in_an_outage(&sandbox, &s3, &proxy);
    proxy.recover();
    assert_eq!(job.ends("finished", "").items, 1);
    let record = run(&mut s3.request("GET", "test-bucket/p/_sluice/default/jobs/data/job/record.json"));
    assert!(record.contains(r#""batches":1,"items":1"#), "{record}");
}

#[test]
fn a_job_that_is_stopped_before_its_items_are_stored_is_run_again() {
    let (sandbox, Some(s3)) = (Sandbox::new(), S3::minio()) else { return };
    let proxy = Proxy::to(s3.address());
    let mut job = in_an_outage(&sandbox, &s3, &proxy);
    job.signal(Signal::SIGTERM);
    assert!(job.ends("failed", "before its items could be stored").interrupted);
}

#[test]
fn a_job_whose_items_cannot_be_stored_is_stopped_and_fails() {
    let sandbox = Sandbox::new();
    sandbox.write("data/_sluice/default/jobs/data/job/items-000000.jl.gz/in-the-way", "");
    let script = "echo {} >> $SLUICE_ITEMS_FILE; exec sleep 600";
    assert!(!Job::new(&sandbox, "job", shell(script)).start().ends("failed", "cannot store the job").interrupted);
}

#[test]
fn the_installed_copy_runs() {
    let sandbox = Sandbox::new();
    sandbox.sluice(&["runner", "install", "volume"]).exits(0);
    assert!(run(Command::new(sandbox.path("volume/sluice")).arg("--version")).starts_with("sluice "));
}

#[test]
fn a_runner_of_another_version_than_the_operators_runs_nothing() {
    let sandbox = Sandbox::new();
    let mut job = Job::new(&sandbox, "other", shell("touch ran"));
    assert_eq!(job.command.args(["--operator-version", "0.0.1"]).status().unwrap().code(), Some(1));
    assert!(sandbox.read("other.report").contains("runner-in-image says 0.0.1") && !sandbox.path("ran").exists());
    let mut job = Job::new(&sandbox, "same", shell("true"));
    job.command.args(["--operator-version", env!("CARGO_PKG_VERSION")]);
    job.start().ends("finished", "");
}
