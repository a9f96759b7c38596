//! Issuers under the runner: as a task, and as a slot that serves its status.

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
    process::Stdio,
};

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use sluice_model::SlotStatus;
use sluice_testbed::{Port, wait_for, wait_until};

use super::{Job, shell, signal};
use crate::harness::{Background, Sandbox};

fn slot(is_task: bool) -> Value {
    json!({
        "version": 1, "namespace": "default", "storage": {"url": "data"}, "name": "dedupe", "stateName": "dedupe",
        "run": "run-1", "flowId": is_task.then_some("flow-1"), "slot": "0", "slots": ["0"],
        "spec": {"input": {"files": {"folder": "in"}}, "output": {"folder": "out"}, "closeOnNoInputs": is_task},
    })
}

#[test]
fn an_issuer_task_ends_by_what_became_of_its_input() {
    for (input, outcome, issued) in [
        ("{\"id\":1}\n", "finished", Some(1)),
        ("{\"id\":1}\nnot JSON\n", "finished_with_rejects", Some(1)),
        ("{\"no\":\"id\"}\n", "failed", None),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("data/in/0_a.jl", input);
        let mut job = Job::new(&sandbox, "job", json!({"work": {"issuer": slot(true)}})).start();
        let report = job.ends(outcome, "");
        assert_eq!(report.counts.map(|counts| counts.issued), issued);
        assert_eq!(report.message.is_some_and(|message| job.log().contains(&message)), outcome == "failed");
    }
}

#[test]
fn an_issuer_task_named_after_the_spider_that_it_reads_does_not_wait_for_itself() {
    let (sandbox, mut slot) = (Sandbox::new(), slot(true));
    Job::new(&sandbox, "writer", shell(r#"echo '{"id":1}' > $SLUICE_ITEMS_FILE"#)).start().ends("finished", "");
    (slot["slot"], slot["slots"]) = (Value::Null, json!([]));
    slot["spec"]["input"] = json!({"jobs": {"target": "spider:crawl"}});
    let report = Job::new(&sandbox, "reader", json!({"work": {"issuer": slot}})).start().ends("finished", "");
    assert_eq!(report.counts.unwrap().issued, 1);
}

fn get(port: &Port, path: &str) -> Option<String> {
    let (mut stream, mut reply) = (TcpStream::connect(port.address).ok()?, String::new());
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n").and_then(|()| stream.read_to_string(&mut reply)).ok()?;
    reply.split_once("\r\n\r\n").filter(|(head, _)| head.contains(" 200 ")).map(|(_, body)| body.to_owned())
}

#[test]
fn a_slot_shows_why_it_stalled_recovers_by_itself_and_reports_when_stopped() {
    let (sandbox, port) = (Sandbox::new(), Port::reserve());
    sandbox.write("data", "a file where the storage folder should be");
    let mut command = sandbox.command(&["runner", "slot", "--report", "report", "--listen", &port.address.to_string()]);
    command.env("SLUICE_SLOT", slot(false).to_string()).stderr(Stdio::null());
    let mut runner = Background::start(&mut command);
    let status = || serde_json::from_str::<SlotStatus>(&get(&port, "/status")?).ok();
    let has_metric = |line| get(&port, "/metrics").unwrap().lines().any(|found| found == line);

    assert!(wait_for("a stall", || status()?.stalled).contains("data"));
    assert!(has_metric(r#"sluice_issuer_stalled{issuer="dedupe",slot="0"} 1"#) && get(&port, "/healthz").is_some());

    sandbox.write("mended/in/0_a.jl", "{\"id\":1}\n{\"id\":1}\n");
    fs::remove_file(sandbox.path("data"))
        .and_then(|()| fs::rename(sandbox.path("mended"), sandbox.path("data")))
        .unwrap();
    wait_until("a commit", || status().is_some_and(|status| status.counts.read == 2 && status.stalled.is_none()));
    assert!(has_metric(r#"sluice_issuer_items_total{issuer="dedupe",slot="0",result="duplicate"} 1"#));

    signal(&runner.0, Signal::SIGTERM);
    assert!(runner.0.wait().unwrap().success());
    let report: SlotStatus = serde_json::from_slice(&fs::read(sandbox.path("report")).unwrap()).unwrap();
    assert_eq!((report.slot.as_str(), report.counts.issued, report.drained), ("0", 1, false));
}

#[test]
fn a_slot_that_closes_reports_that_it_is_drained() {
    let (sandbox, port) = (Sandbox::new(), Port::reserve());
    sandbox.write("data/in/0_a.jl", "{\"id\":1}\n");
    let mut spec = slot(false);
    spec["spec"]["closeOnNoInputs"] = true.into();
    let mut command = sandbox.command(&["runner", "slot", "--report", "report", "--listen", &port.address.to_string()]);
    sluice_testbed::run(command.env("SLUICE_SLOT", spec.to_string()));
    let report: SlotStatus = serde_json::from_slice(&fs::read(sandbox.path("report")).unwrap()).unwrap();
    assert_eq!((report.counts.batches, report.drained), (1, true));
}
