//! Where runs, slots and attempts stand, as the views that the commands share with the dashboard say it.

use std::process::Stdio;

use serde_json::Value;
use sluice_testbed::{S3, python, wait_until};

use crate::{
    harness::{Background, Ran, Sandbox, manifest},
    inspect::look,
};

const SLEEPER: &str = "tasks: [{name: crawl, command: sh -c 'touch started; sleep 600'}]";

/// The words of the line of `sluice status` that starts so.
#[track_caller]
fn row(sandbox: &Sandbox, object: &str, start: &str) -> String {
    let status = look(sandbox, &["status", object]).exits(0).stdout;
    let line = status.lines().find(|line| line.trim_start().starts_with(start));
    line.unwrap_or_else(|| panic!("{status}")).split_whitespace().collect::<Vec<_>>().join(" ")
}

fn start(sandbox: &Sandbox, args: &[&str]) -> Background {
    Background::start(sandbox.command(args).stdout(Stdio::null()).stderr(Stdio::null()))
}

#[test]
fn a_run_that_was_killed_is_stopped_and_so_is_its_clock() {
    let sandbox = Sandbox::new();
    let issuer = manifest("Issuer", "dedupe", "input: {files: {folder: raw}}\noutput: {folder: out}");
    sandbox.write("shop.yaml", manifest("Workflow", "shop", SLEEPER) + &issuer);
    let run = start(&sandbox, &["run", "shop.yaml"]);
    wait_until("both to run", || {
        let running = look(&sandbox, &["list", "--phase=running", "-o", "name"]).stdout;
        sandbox.path("started").exists() && running == "swf/shop\nsis/dedupe\n"
    });
    run.signal("KILL");
    run.wait();
    assert_eq!(look(&sandbox, &["list", "--phase=stopped", "-o", "name"]).stdout, "swf/shop\nsis/dedupe\n");
    let status = look(&sandbox, &["status", "shop", "--watch"]).exits(1).says("go on with sluice retry");
    assert!(!status.stdout.contains("Running"), "{}", status.stdout);
    let clocks = || [row(&sandbox, "shop", "Duration"), row(&sandbox, "shop", "⊘ crawl")];
    let (before, started) = (clocks(), row(&sandbox, "shop", "Started"));
    wait_until("time to pass", || row(&sandbox, "shop", "Started") != started);
    assert_eq!(clocks(), before);
    assert!(!look(&sandbox, &["jobs"]).exits(0).stdout.contains("running"));
}

#[test]
fn a_run_in_a_bucket_is_there_while_its_heartbeat_is() {
    let Some(s3) = S3::minio() else { return };
    let sandbox = Sandbox::new();
    sandbox.write("shop.yaml", manifest("Workflow", "shop", SLEEPER));
    let command = |args: &[&str]| {
        let mut command = sandbox.command(args);
        command.args(["--storage", &s3.url("data")]).envs(s3.env());
        command
    };
    let list = || Ran::from(command(&["list"]).output().unwrap()).exits(0);
    let run = Background::start(command(&["run", "shop.yaml"]).stderr(Stdio::null()));
    wait_until("the job", || sandbox.path("started").exists());
    list().says("Running");
    run.signal("KILL");
    run.wait();
    let heartbeat = "data/_sluice/default/objects/workflows/shop.json.alive";
    sluice_testbed::run(&mut s3.request("DELETE", &format!("{}/{heartbeat}", S3::BUCKET)));
    list().says("Stopped");
}

#[test]
fn a_name_too_long_for_a_file_is_found_again() {
    let sandbox = Sandbox::new();
    let names = ["a", "b"].map(|end| format!("{}{end}", "shop".repeat(60)));
    for (name, task) in names.iter().zip(["first", "second"]) {
        let spec = format!("tasks: [{{name: {task}, command: 'true'}}]");
        sandbox.write("a.yaml", manifest("Workflow", name, &spec)).sluice(&["run", "a.yaml"]).exits(0);
    }
    look(&sandbox, &["status", &names[0]]).exits(0).says("first");
    look(&sandbox, &["status", &names[1], "--watch"]).exits(0).says("second");
}

#[test]
fn an_attempt_that_was_stopped_has_the_reason_in_jobs_history_and_its_log() {
    let sandbox = Sandbox::new();
    sandbox.write("shop.yaml", manifest("Workflow", "shop", SLEEPER));
    let run = start(&sandbox, &["run", "shop.yaml"]);
    wait_until("the job", || sandbox.path("started").exists());
    run.signal("INT");
    run.wait();
    for args in [&["jobs"][..], &["jobs", "--outcome=cancelled"], &["history", "shop"], &["logs", "shop"]] {
        assert!(!look(&sandbox, args).exits(0).says("cancelled").stdout.contains("shutdown"));
    }
    look(&sandbox, &["jobs", "--outcome=timeout"]).exits(0).says("No such jobs");
}

#[test]
fn an_issuer_that_is_suspended_or_cannot_start_keeps_its_stored_counts() {
    let sandbox = Sandbox::new();
    let run = |more: &str| {
        let spec = format!("input: {{files: {{folder: raw, slots: 2}}}}\noutput: {{folder: out}}\n{more}");
        sandbox.write("a.yaml", manifest("Issuer", "dedupe", &spec)).sluice(&["run", "a.yaml"])
    };
    sandbox
        .write("sluice-data/raw/0_a.jl", "{\"id\": 1}\n{\"id\": 1}\n")
        .write("sluice-data/raw/1_a.jl", "{\"id\": 2}\n");
    run("").exits(0);
    for (more, code, phase, why) in [
        ("suspend: true", 0, "Phase: Suspended", "suspend: false"),
        ("steps: [{pipelet: {command: [no-such-program]}}]", 1, "Phase: Stalled", "no-such-program"),
    ] {
        run(more).exits(code);
        assert_eq!(
            [row(&sandbox, "dedupe", "Phase"), row(&sandbox, "dedupe", "total")],
            [phase, "total 0 3 2 1 0 0 0 2 0"]
        );
        assert!(row(&sandbox, "dedupe", "Message").contains(why));
    }
}

#[test]
fn the_backlog_of_a_stage_that_is_fed_faster_than_it_reads_rises() {
    let Some(_) = python() else { return };
    let sandbox = Sandbox::new();
    let stuck =
        "import time\nfrom sluice import PipeletV1\nclass Slow(PipeletV1):\n  def consume(self, item): time.sleep(600)";
    let spec =
        "input: {files: {folder: raw}}\nsteps: [{pipelet: {python: slow.py, timeout: 10m}}]\noutput: {folder: out}";
    sandbox.write("slow.py", stuck).write("a.yaml", manifest("Issuer", "slow", spec));
    let feed = |files: std::ops::Range<u32>| {
        for number in files {
            let draft = sandbox.write("draft", format!("{{\"id\": {number}}}\n")).path("draft");
            std::fs::rename(draft, sandbox.path(format!("sluice-data/raw/{number}.jl"))).unwrap();
        }
    };
    std::fs::create_dir_all(sandbox.path("sluice-data/raw")).unwrap();
    feed(0..800);
    let _run = start(&sandbox, &["run", "a.yaml", "--watch"]);
    let reaches = |files: u32| {
        wait_until(&format!("a backlog of {files}"), || {
            let shown = look(&sandbox, &["status", "slow", "-o", "json"]).stdout;
            serde_json::from_str::<Value>(&shown).is_ok_and(|issuer| issuer["status"]["backlog"] == files)
        });
    };
    reaches(800);
    feed(800..1000);
    reaches(1000);
}
