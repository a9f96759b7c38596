//! CSV and Parquet, in and out, against the programs that customers use.

mod csv;
mod parquet;

use std::process::Command;

use serde_json::Value;
use sluice_testbed::{checkout, python, run};

use crate::harness::{Ran, Sandbox, manifest};

/// Calls a function of `peers.py` in the sandbox, and gives what it printed. None if the test is to be skipped.
fn peer(sandbox: &Sandbox, function: &str) -> Option<String> {
    let script = checkout().join("cli/tests/cli/formats/peers.py");
    Some(run(Command::new(python()?).arg(script).arg(function).current_dir(sandbox.path(""))))
}

/// Runs an issuer task with this spec.
fn deliver(sandbox: &Sandbox, spec: &Value) -> Ran {
    let tasks = format!("tasks: [{{name: deliver, issuer: {spec}}}]");
    sandbox.write("a.yaml", manifest("Workflow", "shop", &tasks)).sluice(&["run", "a.yaml"])
}

fn items_in(sandbox: &Sandbox, path: &str) -> Ran {
    sandbox.sluice(&["items", "--storage", "sluice-data", "--folder", path])
}

fn parsed(ran: Ran) -> Vec<Value> {
    ran.exits(0).stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The reasons of the task's rejects, sorted.
fn reasons(sandbox: &Sandbox) -> Vec<String> {
    let listed = sandbox.sluice(&["rejects", "list", "shop", "--storage", "sluice-data", "-o", "json"]).exits(0);
    let records: Vec<Value> = serde_json::from_str(&listed.stdout).unwrap();
    let mut reasons: Vec<_> = records.iter().map(|record| record["reason"].as_str().unwrap().to_owned()).collect();
    reasons.sort();
    reasons
}
