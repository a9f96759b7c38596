//! Local runs that are interrupted, killed, resumed or started twice.

use std::{fs, process::Stdio};

use sluice_testbed::wait_until;

use crate::harness::{Background, Sandbox, manifest};

/// Notes its start, and waits while the file `hold-NAME` exists. It fails while `fail-NAME` does.
const JOB: &str = r#"
echo "$1 $SLUICE_FLOW_ID" >> starts
if [ -e deaf ]; then trap 'touch heard' TERM; else trap 'touch heard; exit 1' TERM; fi
if [ -e "hold-$1" ]; then sleep 600 & echo "$$ $! $PPID" > new && mv new pids; fi
while [ -e "hold-$1" ]; do sleep 0.02; done
[ ! -e "fail-$1" ]
"#;

const TASKS: &str = "\
parameters: {last: c}
tasks:
- {name: a, command: sh job.sh a, next: [b]}
- {name: b, command: sh job.sh b, next: [c], retries: 0}
- {name: c, command: 'sh job.sh {{ last }}'}";

fn chain() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("job.sh", JOB).write("m.yaml", manifest("Workflow", "w", TASKS));
    sandbox
}

/// A run that has finished `a`, and is in the middle of `b`.
fn held(sandbox: &Sandbox) -> Background {
    let run = Background::start(
        sandbox.write("hold-b", "").command(&["run", "m.yaml"]).stdout(Stdio::null()).stderr(Stdio::null()),
    );
    wait_until("the job to start", || sandbox.path("pids").exists());
    run
}

/// The jobs that started, and how many flow ids they had between them.
fn starts(sandbox: &Sandbox) -> (String, usize) {
    let text = sandbox.read("starts");
    let (names, mut flows): (String, Vec<_>) = text.lines().map(|line| line.split_once(' ').unwrap()).unzip();
    flows.dedup();
    (names, flows.len())
}

/// Whether the job, its child or its runner is alive.
fn has_processes(sandbox: &Sandbox) -> bool {
    let is_alive = |pid| fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "));
    sandbox.read("pids").split_whitespace().any(is_alive)
}

fn resume(sandbox: &Sandbox) {
    fs::remove_file(sandbox.path("hold-b")).unwrap();
    sandbox.sluice(&["run", "m.yaml", "--resume"]).exits(0);
}

#[test]
fn ctrl_c_stops_jobs_gracefully_leaves_no_process_and_can_be_resumed() {
    let sandbox = chain();
    let run = held(&sandbox);
    run.signal("INT");
    assert_eq!(run.wait(), Some(1));
    assert!(sandbox.path("heard").exists() && !has_processes(&sandbox));
    assert_eq!(sandbox.saved("workflows/w")["status"]["phase"], "Cancelled");
    resume(&sandbox);
    assert_eq!(starts(&sandbox), ("abbc".into(), 1));
}

#[test]
fn a_second_ctrl_c_kills_a_job_that_ignores_the_first() {
    let sandbox = chain();
    let mut command = sandbox.write("deaf", "").write("hold-b", "").command(&["run", "m.yaml"]);
    let run = Background::start(command.env("SLUICE_STOP_GRACE", "1h").stdout(Stdio::null()).stderr(Stdio::null()));
    wait_until("the job to start", || sandbox.path("pids").exists());
    run.signal("INT");
    wait_until("the job to be asked", || sandbox.path("heard").exists());
    run.signal("INT");
    assert_eq!(run.wait(), Some(1));
    wait_until("its processes to go", || !has_processes(&sandbox));
    resume(&sandbox);
    assert_eq!(starts(&sandbox), ("abbc".into(), 1));
}

#[test]
fn a_killed_run_leaves_no_process_and_can_be_resumed() {
    let sandbox = chain();
    let run = held(&sandbox);
    run.signal("KILL");
    assert_eq!(run.wait(), None);
    wait_until("its processes to go", || !has_processes(&sandbox));
    resume(&sandbox);
    assert_eq!(starts(&sandbox), ("abbc".into(), 1));
}

#[test]
fn a_job_that_finished_unseen_by_a_killed_run_does_not_run_again() {
    let sandbox = chain();
    let run = held(&sandbox);
    run.signal("STOP");
    fs::remove_file(sandbox.path("hold-b")).unwrap();
    wait_until("the job to finish", || !has_processes(&sandbox));
    run.signal("KILL");
    run.wait();
    sandbox.sluice(&["run", "m.yaml", "--resume"]).exits(0);
    assert_eq!(starts(&sandbox), ("abc".into(), 1));
}

#[test]
fn resuming_reruns_only_what_failed_and_keeps_the_parameters() {
    let sandbox = chain();
    sandbox.write("fail-b", "").sluice(&["run", "m.yaml", "--param", "last=z"]).exits(1);
    sandbox.sluice(&["run", "m.yaml", "--resume"]).exits(1);
    fs::remove_file(sandbox.path("fail-b")).unwrap();
    sandbox.sluice(&["run", "m.yaml", "--resume"]).exits(0);
    sandbox.sluice(&["run", "m.yaml", "--resume"]).exits(0);
    assert_eq!(starts(&sandbox), ("abbbz".into(), 1));
}

#[test]
fn retry_goes_on_with_the_saved_workflow_and_needs_no_manifest() {
    let sandbox = chain();
    sandbox.write("fail-b", "").sluice(&["run", "m.yaml", "--storage", "data"]).exits(1);
    fs::remove_file(sandbox.path("fail-b")).unwrap();
    fs::remove_file(sandbox.path("m.yaml")).unwrap();
    sandbox.sluice(&["retry", "w", "--storage", "data"]).exits(0);
    assert_eq!(starts(&sandbox), ("abbc".into(), 1));
}

#[test]
fn a_second_run_waits_for_the_first_and_is_a_fresh_one() {
    let sandbox = chain();
    let first = held(&sandbox);
    let log = fs::File::create(sandbox.path("log")).unwrap();
    let second = Background::start(sandbox.command(&["run", "m.yaml"]).stdout(Stdio::null()).stderr(log));
    wait_until("the second to wait", || sandbox.read("log").contains("waiting for the other sluice run"));
    fs::remove_file(sandbox.path("hold-b")).unwrap();
    assert_eq!((first.wait(), second.wait()), (Some(0), Some(0)));
    assert_eq!(starts(&sandbox), ("abcabc".into(), 2));
}
