//! What release 0.1.0 wrote, opened and used. These fixtures are never written again.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use serde_json::{Value, json};
use sluice_model::{SlotStatus, messages::Report};

use crate::harness::{Ran, Sandbox};

/// A copy of a fixture, whose `storage` is the default one.
fn copy_of(fixture: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let from = format!("{}/tests/fixtures/{fixture}/.", env!("CARGO_MANIFEST_DIR"));
    sluice_testbed::run(Command::new("cp").arg("-R").arg(from).arg(sandbox.path("")));
    if sandbox.path("storage").exists() {
        fs::rename(sandbox.path("storage"), sandbox.path("sluice-data")).unwrap();
    }
    sandbox
}

fn ids_in(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    let id = |line: &String| serde_json::from_str::<Value>(line).unwrap()["id"].as_str().unwrap().to_owned();
    let mut ids: Vec<_> = sandbox.lines_in(&format!("sluice-data/{folder}")).iter().map(id).collect();
    ids.sort();
    ids
}

/// The run had `-p day=tuesday`, and was killed in mid-run. `plan` and `crawl.0` had succeeded, `broken` had failed and
/// its hook had run, `flaky` waited for its third attempt, and `crawl.1` had ended unseen: `jobs` has its report.
#[test]
fn a_run_that_was_killed_midway_is_shown_and_resumed() {
    let sandbox = copy_of("local-run-1");
    let look = |args: &[&str]| sandbox.sluice(&[args, &["--storage=sluice-data"]].concat()).exits(0);
    look(&["status", "swf/shop"]).says("shop-k7rvy33reb2q").says("2/5").says("broken.onFailure");
    look(&["status", "sis/archive"]).says("spider:crawl");
    look(&["logs", "swf/shop", "flaky", "--attempt=2"]).says("exited with code 1");

    let jobs = sandbox.path(format!("sluice-{}", nix::unistd::geteuid()));
    fs::rename(sandbox.path("jobs"), &jobs).unwrap();
    fs::set_permissions(jobs, fs::Permissions::from_mode(0o700)).unwrap();
    let mut resume = sandbox.write("go", "").command(&["run", "shop.yaml", "--resume"]);
    Ran::from(resume.env("TMPDIR", sandbox.path("")).output().unwrap()).exits(0);

    let mut ran: Vec<_> = sandbox.read("ran").lines().map(str::to_owned).collect();
    ran.sort();
    assert_eq!(ran, ["broken", "flaky"]);
    let status = &sandbox.saved("workflows/shop")["status"];
    assert_eq!([&status["phase"], &status["flowId"]], ["Succeeded", "shop-k7rvy33reb2q"]);
    let attempts: Vec<_> = status["tasks"].as_array().unwrap().iter().map(|task| &task["attempts"]).collect();
    assert_eq!(attempts, [1, 2, 3, 2, 1]);
    assert_eq!(ids_in(&sandbox, "out/tuesday"), ["north", "south"]);
    assert_eq!(ids_in(&sandbox, "archive"), ["north", "south"]);
}

/// Two slots each issued one item and set aside one that has `code` for `sku`. There are also two bad lines, and a file.
#[test]
fn rejects_are_listed_and_replayed() {
    let sandbox = copy_of("rejects-1");
    let rejects =
        |args: &[&str]| sandbox.sluice(&[&["rejects"], args, &["sis/shop", "--storage=sluice-data"]].concat());
    let listed = || {
        let records: Vec<Value> = serde_json::from_str(&rejects(&["list", "-o=json"]).exits(0).stdout).unwrap();
        let mut records: Vec<_> = records.iter().map(|r| json!([r["input"], r["line"], r["stage"]])).collect();
        records.sort_by_key(ToString::to_string);
        Value::from(records)
    };
    let [not_json, not_utf8, file] =
        [json!(["in/0_a.jl", 3, "read"]), json!(["in/0_a.jl", 4, "read"]), json!(["in/1_b.jl.gz", 1, "read"])];
    assert_eq!(listed(), json!([["in/0_a.jl", 2, "itemId"], not_json, not_utf8, ["in/1_a.jl", 2, "itemId"], file]));

    rejects(&["replay"]).exits(0).says("replayed 2");
    sandbox.write("issuer.yaml", sandbox.read("issuer.yaml").replace("itemId: sku", "itemId: sku || code"));
    sandbox.sluice(&["run", "issuer.yaml"]).exits(0);
    assert_eq!(ids_in(&sandbox, "out"), ["a", "b", "c", "d"]);
    assert_eq!(listed(), json!([not_json, not_utf8, file]));
}

/// What a report meant when it was released. Later ones may say more.
fn released_fields(sandbox: &Sandbox, file: &str) -> Value {
    let report: Report = serde_json::from_str(&sandbox.read(file)).unwrap();
    json!([report.outcome, report.interrupted, report.outputs, report.message, report.items, report.counts])
}

#[test]
fn the_specs_of_a_spider_an_issuer_and_a_command_run_and_give_the_reports_that_they_gave() {
    let Some(python) = sluice_testbed::python() else { return };
    let sandbox = copy_of("messages-1");
    let path = std::env::join_paths([python.with_file_name(""), "/usr/bin".into(), "/bin".into()]).unwrap();
    for (task, outcome) in [("crawl", "finished"), ("deliver", "finished_with_rejects"), ("report", "banned")] {
        let mut runner = sandbox.command(&["runner", "job", "--report=report"]);
        runner.env("SLUICE_JOB", sandbox.read(format!("{task}.spec.json"))).env("PATH", &path).output().unwrap();
        let released = released_fields(&sandbox, &format!("{task}.report.json"));
        assert_eq!(released[0], outcome);
        assert_eq!(released_fields(&sandbox, "report"), released);
    }
    assert_eq!(sandbox.lines_in("sluice-data/out/monday"), ["sku,source,codes,extra", r#"a,library,"[500,503]",1"#]);
}

#[test]
fn the_spec_of_a_slot_runs_and_gives_the_report_that_it_gave() {
    let sandbox = copy_of("messages-1");
    sandbox
        .write("sluice-data/in/1_a.jl", "{\"sku\":1}\n{\"sku\":1}\n")
        .write("sluice-data/in/0_a.jl", "{\"sku\":0}\n");
    sandbox.sluice(&["runner", "slot", "--spec=slot.spec.json", "--report=report", "--listen=127.0.0.1:0"]).exits(0);
    let [released, today] = ["slot.report.json", "report"].map(|file| {
        let status: SlotStatus = serde_json::from_str(&sandbox.read(file)).unwrap();
        (status.slot, status.counts, status.drained)
    });
    assert_eq!((released.1.issued, released.1.duplicates, released.2), (1, 1, true));
    assert_eq!(today, released);
    assert_eq!(sandbox.lines_in("sluice-data/unique").len(), 1);
}
