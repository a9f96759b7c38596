//! `persist`: each job has an empty working folder, as a pod has.

use std::fs;

use serde_json::{Value, json};
use sluice_testbed::S3;

use super::{Job, merged, shell};
use crate::harness::Sandbox;

/// The run of this day of the month, which is also its id.
fn day(day: u32) -> Value {
    json!({"id": format!("day{day}"), "time": format!("2026-01-{day:02}T03:00:00Z"), "workflow": "shop"})
}

fn job<'a>(sandbox: &'a Sandbox, key: &'a str, days: (u32, Option<u32>), script: &str, fields: Value) -> Job<'a> {
    fs::create_dir(sandbox.path(key)).unwrap();
    let run = merged(day(days.0), json!({"lastSuccess": days.1.map(day)}));
    let own = json!({"workingDir": key, "persist": ["./cache/"], "runContext": run, "identity": "north"});
    Job::new(sandbox, key, merged(merged(shell(script), own), fields))
}

/// Runs a job that adds its key to the folder, and gives the keys that it found there.
fn found(sandbox: &Sandbox, key: &str, days: (u32, Option<u32>), exit: u32, fields: Value) -> String {
    let script = format!("mkdir -p cache; echo $(ls cache) > found; touch cache/{key}; exit {exit}");
    let report =
        job(sandbox, key, days, &script, fields).start().ends(if exit == 0 { "finished" } else { "failed" }, "");
    assert_eq!(report.warnings, [""; 0]);
    sandbox.read(format!("{key}/found")).trim().to_owned()
}

fn archives(sandbox: &Sandbox) -> Vec<std::path::PathBuf> {
    sandbox.files_in("data/_sluice/default/jobs/persist/shop/crawl/north")
}

#[test]
fn a_job_starts_with_what_the_last_run_that_succeeded_saved_for_its_identity() {
    let sandbox = Sandbox::new();
    let south = json!({"identity": "south"});
    for (key, days, exit, fields, wanted) in [
        ("a", (1, None), 0, json!({}), ""),
        ("s", (1, None), 0, south.clone(), ""),
        // This job succeeds, and its run does not.
        ("b", (2, Some(1)), 0, json!({}), "a"),
        ("c", (3, Some(1)), 1, json!({}), "a"),
        ("d", (3, Some(1)), 0, json!({"attempt": 4}), "a"),
        // This run tolerates the failure.
        ("e", (4, Some(3)), 1, json!({}), "a d"),
        ("f", (5, Some(4)), 0, json!({}), "a d"),
        ("t", (6, Some(5)), 0, south, "s"),
        ("g", (7, Some(6)), 0, json!({}), "a d f"),
        ("x", (8, Some(7)), 0, json!({"task": "other"}), ""),
        // A new pass of a run that counts as a success already.
        ("h", (7, Some(6)), 0, json!({"attempt": 4}), "a d f"),
        ("i", (9, Some(7)), 0, json!({}), "a d f g"),
    ] {
        assert_eq!(found(&sandbox, key, days, exit, fields), wanted, "job {key}");
    }
    assert_eq!(archives(&sandbox).len(), 2);
}

#[test]
fn a_job_that_fails_a_check_saves_nothing() {
    let sandbox = Sandbox::new();
    let fields = json!({"checks": {"minItems": 1}, "failedOutcomes": ["check_failed"]});
    job(&sandbox, "a", (1, None), "mkdir cache; touch cache/a", fields).command.status().unwrap();
    assert!(sandbox.read("a.report").contains("check_failed") && archives(&sandbox).is_empty());
}

#[test]
fn files_come_back_from_a_bucket_whole_with_their_times_modes_and_links() {
    let (sandbox, Some(s3)) = (Sandbox::new(), S3::minio()) else { return };
    let storage = json!({"storage": {"url": s3.url("data"), "endpoint": s3.endpoint()}});
    let long = "ä b".repeat(50);
    let make = format!(
        "mkdir -p cache/empty 'cache/{long}' other; head -c 17000000 /dev/urandom > 'cache/{long}/big'; \
         touch -d 2020-02-02 cache/old other/left; chmod 700 cache/old; ln -s old cache/link; mkfifo cache/pipe"
    );
    let describe =
        "{ find cache ! -type p | sort; stat -c '%a %Y' cache/old; readlink cache/link; cksum cache/*/big; } > seen";
    for (key, days, script) in [("a", (1, None), format!("{make}; {describe}")), ("b", (2, Some(1)), describe.into())] {
        let mut job = job(&sandbox, key, days, &script, storage.clone());
        job.command.env("AWS_ACCESS_KEY_ID", S3::ACCESS_KEY).env("AWS_SECRET_ACCESS_KEY", S3::SECRET_KEY);
        assert_eq!(job.start().ends("finished", "").warnings, [""; 0]);
    }
    assert_eq!(sandbox.read("b/seen"), sandbox.read("a/seen"));
    assert!(sandbox.read("b/seen").contains(" 17000000 ") && !sandbox.path("b/other").exists());
}

#[test]
fn a_damaged_archive_fails_the_job_and_a_failure_to_save_is_a_warning() {
    let sandbox = Sandbox::new();
    found(&sandbox, "a", (1, None), 0, json!({}));
    let archive = archives(&sandbox).remove(0);
    let data = fs::read(&archive).unwrap();
    fs::write(&archive, &data[..data.len() - 2]).unwrap();
    job(&sandbox, "b", (2, Some(1)), "touch ran", json!({})).start().ends("failed", "delete it to start with nothing");
    assert!(!sandbox.path("b/ran").exists());

    fs::remove_file(archive).unwrap();
    let report = job(&sandbox, "c", (2, Some(1)), "touch cache", json!({})).start().ends("finished", "");
    assert!(report.warnings[0].contains("persist was not saved"), "{report:?}");
}
