//! `keepJobsFor` and `sluice prune`.

use crate::harness::{Ran, Sandbox, manifest};

fn workflow(name: &str, more: &str) -> String {
    manifest("Workflow", name, &format!("{more}\ntasks: [{{name: {name}, command: sh job.sh}}]"))
}

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("job.sh", r#"echo "{\"id\": \"$SLUICE_FLOW_ID\"}" >> "$SLUICE_ITEMS_FILE"; echo crawled"#);
    sandbox
}

fn look(sandbox: &Sandbox, args: &[&str]) -> Ran {
    sandbox.sluice(&[args, &["--storage", "sluice-data"]].concat())
}

/// The Workflows of the jobs whose items are stored.
fn with_items(sandbox: &Sandbox) -> Vec<String> {
    let jobs = sandbox.files_in("sluice-data/_sluice/default/jobs/data").into_iter();
    let jobs = jobs.filter(|job| job.join("items-000000.jl.gz").exists());
    jobs.map(|job| job.file_name().unwrap().to_string_lossy().split('-').next().unwrap().to_owned()).collect()
}

#[test]
fn a_run_prunes_its_own_workflows_older_jobs_and_their_records_stay() {
    let sandbox = sandbox();
    sandbox.write("other.yaml", workflow("other", "")).sluice(&["run", "other.yaml"]).exits(0);
    for (keep, left) in [("1h", 1), ("1h", 2), ("1ms", 1)] {
        sandbox.write("m.yaml", workflow("shop", &format!("keepJobsFor: {keep}")));
        sandbox.sluice(&["run", "m.yaml"]).exits(0);
        assert_eq!(with_items(&sandbox), [vec!["other"], vec!["shop"; left]].concat());
    }
    assert_eq!(look(&sandbox, &["items", "swf/shop"]).exits(0).stdout.lines().count(), 1);
    let jobs = look(&sandbox, &["jobs", "swf/shop", "-o", "name"]).exits(0).stdout;
    assert_eq!(jobs.lines().count(), 3);
    for command in ["items", "logs"] {
        look(&sandbox, &[command, jobs.lines().next().unwrap()]).says("pruned at");
    }
}

#[test]
fn prune_counts_first_and_keeps_what_an_issuer_has_yet_to_read() {
    let sandbox = sandbox();
    let issuer = manifest("Issuer", "reader", "input: {jobs: {target: 'spider:shop'}}\noutput: {folder: out}");
    sandbox.write("issuer.yaml", issuer).write("m.yaml", workflow("shop", "") + &workflow("other", ""));
    sandbox.sluice(&["run", "issuer.yaml"]).exits(0);
    sandbox.sluice(&["run", "m.yaml"]).exits(0);
    let prune = |args: &[&str]| look(&sandbox, &[&["prune", "--older-than"], args].concat());

    prune(&["1h"]).exits(0).says("Pruned 0 jobs");
    prune(&["0s", "--dry-run"]).exits(0).says("Would prune 1 job").says("1 job that the issuer reader has yet to read");
    prune(&["0s", "shop"]).exits(0).says("Pruned 0 jobs");
    assert_eq!(with_items(&sandbox), ["other", "shop"]);
    sandbox.sluice(&["run", "issuer.yaml"]).exits(0);
    prune(&["0s", "swf/shop"]).exits(0).says("Pruned 1 job");
    assert_eq!(with_items(&sandbox), ["other"]);
    prune(&["0s", "sis/reader"]).exits(2);
    prune(&["14"]).exits(2);
}
