//! Stopping a job, and leaving no process behind.

use std::{fs, process::Command};

use nix::sys::signal::Signal;
use sluice_testbed::{try_run, wait_until};

use super::{Job, block_on, shell};
use crate::harness::Sandbox;

/// Starts a process that ignores SIGTERM, and notes its id.
const STUBBORN: &str = "sh -c 'trap \"\" TERM; echo $$ >> pids; echo ready; exec sleep 600'";

fn all_are_gone(sandbox: &Sandbox) -> bool {
    let pids = fs::read_to_string(sandbox.path("pids")).unwrap();
    assert!(!pids.is_empty());
    let state = |pid| try_run(Command::new("ps").args(["-o", "stat=", "-p", pid]));
    pids.lines().all(|pid| state(pid).ok().is_none_or(|state| state.starts_with('Z')))
}

#[test]
fn sigterm_is_passed_on_once_and_the_job_is_never_finished() {
    let sandbox = Sandbox::new();
    let script =
        "trap 'echo got it' TERM; echo ready; until [ -e go ]; do sleep 0.1; done; echo {} > $SLUICE_ITEMS_FILE";
    let mut job = Job::new(&sandbox, "job", shell(script));
    job.command.env("SLUICE_STOP_GRACE", "5m");
    let mut job = job.start();
    job.wait_to_say("ready");
    job.signal(Signal::SIGTERM);
    job.wait_to_say("got it");
    job.signal(Signal::SIGTERM);
    job.signal(Signal::SIGINT);
    wait_until("the stored log", || job.log().contains("got it"));
    sandbox.write("go", "");
    let report = job.ends("shutdown", "");
    assert_eq!((report.interrupted, report.items, job.log()), (true, 1, "ready\ngot it\n".into()));
}

#[test]
fn a_job_that_ignores_sigterm_is_killed_after_its_grace() {
    let sandbox = Sandbox::new();
    let mut job = Job::new(&sandbox, "job", shell(&format!("trap '' TERM; {STUBBORN}; true")));
    job.command.env("SLUICE_STOP_GRACE", "100ms");
    let mut job = job.start();
    job.wait_to_say("ready");
    job.signal(Signal::SIGTERM);
    assert!(job.ends("shutdown", "").interrupted && all_are_gone(&sandbox));
}

#[test]
#[cfg(target_os = "linux")]
fn what_a_job_leaves_running_is_ended_even_in_another_session() {
    let sandbox = Sandbox::new();
    let script =
        format!("touch pids; {STUBBORN} & setsid {STUBBORN} & until [ $(wc -l < pids) = 2 ]; do sleep 0.1; done");
    Job::new(&sandbox, "job", shell(&script)).start().ends("finished", "");
    assert!(all_are_gone(&sandbox));
}

#[test]
fn a_runner_that_is_killed_takes_its_job_with_it_and_readers_close_the_record() {
    let sandbox = Sandbox::new();
    let job = Job::new(&sandbox, "job", shell(&format!("echo {{}} > $SLUICE_ITEMS_FILE; {STUBBORN}; true"))).start();
    job.wait_to_say("ready");
    wait_until("a batch", || job.lines().len() == 1);
    job.signal(Signal::SIGKILL);
    wait_until("the job's end", || all_are_gone(&sandbox));
    wait_until("an empty scratch folder", || fs::read_dir(sandbox.path("scratch")).unwrap().count() == 0);
    wait_until("no running job", || block_on(job.jobs().running()).unwrap().is_empty());
    let record = job.record().unwrap();
    assert_eq!((record.ended.is_some(), record.outcome, record.items), (true, None, 1));
}

#[test]
fn a_driver_that_is_killed_leaves_no_process() {
    let sandbox = Sandbox::new();
    let job = Job::new(&sandbox, "job", shell(&format!("echo $PPID >> pids; {STUBBORN}; true")));
    let mut driver = Command::new("sh");
    driver.args(["-c", "\"$0\" \"$@\" > job.out; true"]).arg(job.command.get_program()).args(job.command.get_args());
    driver.envs(job.command.get_envs().filter_map(|(name, value)| Some((name, value?)))).current_dir(sandbox.path(""));
    let mut driver = driver.spawn().unwrap();
    job.wait_to_say("ready");
    driver.kill().and_then(|()| driver.wait()).unwrap();
    wait_until("the runner's end and the job's", || all_are_gone(&sandbox));
    assert_eq!(job.record().unwrap().outcome.unwrap().as_str(), "shutdown");
}
