//! Issuers and issuer tasks: their figures, their troubles and their rejects.

use std::process::Stdio;

use serde_json::json;
use sluice_testbed::{Browser, Proxy, S3};

use super::{MARKUP, SHOP, serve, start_run, store, with_folders, with_shop};
use crate::{
    harness::{Background, manifest},
    inspect::look,
};

/// It fails on odd ids, at the end of a long traceback.
const PICKY: &str = "from sluice import PipeletV1
def a(n, item): return b(n - 1, item) if n else 1 / (1 - item['id'] % 2) and item
def b(n, item): return a(n, item)
class Picky(PipeletV1):
    def consume(self, item): return a(12, item)";

#[test]
fn issuers_are_a_pipeline_with_figures_for_each_slot_and_none_runs_once_its_run_is_gone() {
    let Some(mut browser) = Browser::start() else { return };
    let sandbox = with_folders();
    let consume = |slot| {
        let spec = json!({"input": {"jobs": {"target": "spider:books"}}, "output": {"folder": "raw"}});
        store(&sandbox, "Issuer", "consumer", spec, json!({"phase": "Running", "slots": [slot]}))
    };
    let slot = json!({"slot": "1", "backlog": 17, "counts": {"read": 5000, "duplicates": 4321}, "stalled": MARKUP});
    let spec = json!({"input": {"files": {"folder": "./raw/"}}, "output": {"folder": "unique"}});
    let status = json!({"phase": "Stalled", "slots": [{"slot": "0"}, slot]});
    let run = [consume(json!({})), store(&sandbox, "Issuer", "dedupe", spec, status)];
    let server = serve(&sandbox);
    browser.open(&server.url(""));
    browser.sees("#pipeline tbody tr:nth-child(3)", "dedupe1170/s5,00004,3210");
    assert_eq!([browser.count("#pipeline .edge"), browser.count("tbody [data-phase=Running]")], [1, 2]);

    consume(json!({"counts": {"read": 9000}, "lastCommit": jiff::Timestamp::now()}));
    browser.sees("#pipeline tbody tr", "9,000");
    let rate = browser.texts("#pipeline tbody td:nth-child(4)").remove(0);
    assert!(rate.ends_with("/s") && rate != "0/s", "a first commit is throughput: {rate}");
    browser.click("[data-issuer=dedupe]", 20, 20);
    browser.sees("#slot .notice", MARKUP);

    drop(run);
    browser.sees("[data-issuer=consumer][data-phase=Stopped]", "its local run was stopped");
    browser.until("!document.querySelector('[data-phase=Running]')");
}

#[test]
fn an_output_store_that_answers_503_is_a_warning_on_the_card_until_it_recovers() {
    let (Some(mut browser), Some(s3)) = (Browser::start(), S3::minio()) else { return };
    let (sandbox, proxy) = (with_folders(), Proxy::to(s3.address()));
    let storage = json!({"url": s3.url("customer"), "endpoint": proxy.endpoint()});
    let output = json!({"folder": "out", "flushOnEachInput": true, "storage": storage});
    sandbox.write(
        "a.yaml",
        manifest("Issuer", "deliver", &format!("input: {{files: {{folder: raw}}}}\noutput: {output}")),
    );
    let feed = |id: u32| {
        sandbox.write("sluice-data/raw/.draft", format!("{{\"id\": {id}}}\n"));
        std::fs::rename(sandbox.path("sluice-data/raw/.draft"), sandbox.path(format!("sluice-data/raw/{id}.jl")))
            .unwrap();
    };
    feed(1);
    let _run = Background::start(sandbox.command(&["run", "a.yaml", "--watch"]).envs(s3.env()).stderr(Stdio::null()));
    let server = serve(&sandbox);
    browser.open(&server.url(""));
    browser.sees("[data-issuer][data-phase=Running]", "Issued1");
    proxy.refuse("");
    feed(2);
    browser.sees("[data-issuer][data-phase=Waiting] .reason", "503");
    proxy.recover();
    browser.sees("[data-issuer][data-phase=Running]", "Issued2");
}

#[test]
fn an_issuer_tasks_counts_add_up_while_it_runs_and_after_it_has_failed() {
    let Some(mut browser) = Browser::start() else { return };
    let sandbox = with_shop(
        "tasks:
- name: deliver
  retries: 0
  issuer:
    input: {files: {folder: raw}}
    steps: [{filter: 'id > `0`'}, {merge: {by: id}}, {pipelet: {python: gate.py, timeout: 10m, retries: 0, onError: stall}}]
    output: {folder: out}",
    );
    let gate = "import os, time\nfrom sluice import PipeletV1\nclass Gate(PipeletV1):\n  def consume(self, item):
    while item['id'] == 9 and not os.path.exists('go'): time.sleep(0.2)
    return 1 / (9 - item['id']) and item";
    let first = "{\"id\": 0}\n{\"id\": 1}\n{\"id\": 1}\n{\"id\": 2}\nbroken\n";
    sandbox.write("gate.py", gate).write("sluice-data/raw/a.jl", first).write("sluice-data/raw/b.jl", "{\"id\": 9}\n");
    let run = start_run(&sandbox);
    let server = serve(&sandbox);
    browser.open(&server.url(&format!("{SHOP}&task=deliver")));
    let shows_counts = |browser: &mut Browser, phase| {
        browser.sees("#task .badge", phase);
        browser.sees("#task .counts", "Read5Issued2Duplicates0Filtered1Merged1Rejects1");
        browser.sees(".attempts td:nth-child(5)", "2");
        browser.sees("#rejects", "broken");
        let status = look(&sandbox, &["status", "shop"]).says("5 read, 0 duplicates, 1 filtered, 1 merged, 1 reject");
        let row = status.stdout.lines().find(|line| line.contains("5 read")).unwrap();
        assert_eq!(row.split_whitespace().nth(5), Some("2"), "{row}");
    };
    shows_counts(&mut browser, "Running");
    sandbox.write("go", "");
    assert_eq!(run.wait(), Some(1));
    shows_counts(&mut browser, "Failed");
}

#[test]
fn each_reject_is_found_under_its_run_and_its_slot_with_its_error() {
    let Some(mut browser) = Browser::start() else { return };
    let pipeline = |folder| {
        let steps = json!([{"pipelet": {"python": "picky.py", "retries": 0}}]);
        json!({"input": {"files": {"folder": folder, "slots": 2}}, "steps": steps, "output": {"folder": "out"}})
    };
    let sandbox = with_shop(&format!("tasks: [{{name: deliver, issuer: {}}}]", pipeline("raw")));
    let feed = |file: &str, ids: std::ops::Range<u32>| {
        let items: String = ids.map(|id| format!("{{\"id\": {id}, \"title\": \"{MARKUP}\"}}\n")).collect();
        sandbox.write(&format!("sluice-data/{file}.jl"), items);
    };
    sandbox.write("picky.py", PICKY);
    let flows = [0, 1000].map(|from| {
        feed("raw/0_a", from..from + 80);
        feed("raw/1_a", from + 500..from + 542);
        sandbox.sluice(&["run", "shop.yaml"]).exits(0);
        sandbox.saved("workflows/shop")["status"]["flowId"].as_str().unwrap().to_owned()
    });
    let server = serve(&sandbox);
    browser.open(&server.url(&format!("{SHOP}&task=deliver")));
    browser.sees("#rejects .pages", "1 to 50");
    browser.sees("#rejects summary", "ZeroDivisionError");
    browser.click("#rejects .older", 5, 5);
    browser.sees("#rejects .pages", "51 to 61");
    assert_eq!(browser.texts("#rejects td:nth-child(2)"), vec![flows[1].clone(); 11]);
    browser.click("#rejects [value=all]", 5, 5);
    for page in ["1 to 50", "51 to 100"] {
        browser.sees("#rejects .pages .hint", &format!("{page},"));
        browser.until("document.querySelector('#rejects [value=all]').ariaPressed == 'true'");
        browser.click("#rejects .older", 5, 5);
    }
    browser.sees("#rejects .pages", "101 to 122");
    browser.fill("#rejects input", "\"id\": 503,");
    browser.sees("#rejects .pages", "1 to 1,");
    assert_eq!(browser.texts("#rejects td")[1..4], [&flows[0], "1", "raw/1_a.jl line 4"]);
    browser.sees("#rejects code", MARKUP);
    assert_eq!(browser.count("main img"), 0);

    feed("in/0_a", 0..4);
    feed("in/1_a", 4..10);
    sandbox
        .write("a.yaml", manifest("Issuer", "picky", &pipeline("in").to_string()))
        .sluice(&["run", "a.yaml"])
        .exits(0);
    browser.open(&server.url("namespace=default&issuer=picky&slot=1"));
    browser.sees("#rejects .pages", "1 to 3,");
    assert_eq!(browser.texts("#rejects td:nth-child(2)"), ["1"; 3]);
}
