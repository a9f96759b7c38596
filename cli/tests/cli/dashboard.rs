//! `sluice ui` on a local run's folder, in a real browser.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::Stdio,
};

use serde_json::{Value, json};

use crate::{
    browser::Browser,
    harness::{Background, Sandbox, manifest},
};

const MARKUP: &str = "<img src=x onerror=alert(1)><b>bold</b>";

/// The server, and its address.
fn serve(sandbox: &Sandbox) -> (Background, String) {
    let mut server =
        Background::start(sandbox.command(&["ui", "--storage=sluice-data", "--port=0"]).stdout(Stdio::piped()));
    let mut line = String::new();
    BufReader::new(server.0.stdout.take().unwrap()).read_line(&mut line).unwrap();
    (server, line.trim_end().split_once("http://").unwrap().1.to_owned())
}

fn request(address: &str, start: &str, host: &str) -> String {
    let (mut stream, mut reply) = (TcpStream::connect(address).unwrap(), String::new());
    write!(stream, "{start} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n").unwrap();
    stream.read_to_string(&mut reply).unwrap();
    reply
}

fn store(sandbox: &Sandbox, kind: &str, name: &str, spec: Value, status: Value) {
    let object = json!({
        "apiVersion": "sluice.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec, "status": status,
    });
    let path = format!("sluice-data/_sluice/default/objects/{}s/{name}.json", kind.to_lowercase());
    std::fs::rename(sandbox.write("draft", object.to_string()).path("draft"), sandbox.path(path)).unwrap();
}

fn with_folders() -> Sandbox {
    let sandbox = Sandbox::new();
    for kind in ["workflows", "issuers"] {
        std::fs::create_dir_all(sandbox.path(format!("sluice-data/_sluice/default/objects/{kind}"))).unwrap();
    }
    sandbox
}

#[test]
fn the_dashboard_answers_only_reads_under_its_own_host_name() {
    let sandbox = with_folders();
    let spec = json!({"env": [{"name": "TOKEN", "value": "hunter2"}], "tasks": [{"name": "a", "command": "true"}]});
    store(&sandbox, "Workflow", "shop", spec, json!({}));
    let (_server, address) = serve(&sandbox);
    assert!(address.starts_with("127.0.0.1:"));
    let workflow = "GET /api/workflow?namespace=default&name=shop";
    for host in [&address, "localhost:9000", "LOCALHOST", "[::1]:80"] {
        for start in ["GET /", "GET /api/overview", workflow] {
            let reply = request(&address, start, host);
            assert!(reply.starts_with("HTTP/1.1 200") && reply.contains("default-src 'none'"), "{reply}");
            assert!(!reply.contains("hunter2"));
        }
    }
    for host in ["shop.example", "localhost.shop.example", "127.0.0.1.shop.example:80", ""] {
        assert!(request(&address, workflow, host).starts_with("HTTP/1.1 403"), "{host}");
    }
    assert!(request(&address, "POST /api/overview", &address).starts_with("HTTP/1.1 405"));
    assert!(request(&address, "GET /api/log?namespace=..&name=shop&task=a", &address).starts_with("HTTP/1.1 404"));
    sandbox.sluice(&["ui", "--storage=sluice-data", "--port", &address[10..]]).exits(1).says("choose another --port");
}

#[test]
fn a_run_is_shown_live_with_its_attempts_and_logs_as_text() {
    let Some(mut browser) = Browser::start() else { return };
    let sandbox = with_folders();
    let script = format!(
        "echo '{MARKUP}' attempt $SLUICE_ATTEMPT; [ $SLUICE_ATTEMPT = 2 ] || exit 1
         until [ -e go ]; do sleep 0.1; done; echo '{MARKUP}' > $SLUICE_OUTCOME_FILE"
    );
    let tasks = "tasks: [{name: crawl, command: sh job.sh, next: [report]}, {name: report, command: 'true'}]";
    sandbox.write("job.sh", script).write("shop.yaml", manifest("Workflow", "shop", tasks));
    let (_server, address) = serve(&sandbox);
    browser.open(&format!("http://{address}"));
    browser.sees("main", "Nothing runs here yet");

    let run = Background::start(sandbox.command(&["run", "shop.yaml"]).stdout(Stdio::null()).stderr(Stdio::null()));
    browser.sees("[data-task=crawl][data-phase=Running]", "attempt 2");
    assert_eq!((browser.count("[data-task=report][data-phase=Pending]"), browser.count(".edge")), (1, 1));
    browser.click("[data-task=crawl]", 20, 20);
    browser.sees("#task tbody tr:nth-child(2)", "running");
    browser.click("#task tbody a", 5, 5);
    browser.sees("#task .log", &format!("{MARKUP} attempt 1"));

    sandbox.write("go", "");
    assert_eq!(run.wait(), Some(0));
    browser.sees("#workflow .badge", "Succeeded");
    browser.sees("[data-task=crawl]", MARKUP);
    assert_eq!(browser.count("main img, .log b, .line b"), 0);
    assert_eq!(browser.eval("try { document.body.innerHTML = '<p>'; 'allowed' } catch { 'refused' }"), "refused");
}

#[test]
fn a_rejected_item_is_shown_as_text() {
    let Some(mut browser) = Browser::start() else { return };
    let sandbox = Sandbox::new();
    sandbox.write("sluice-data/raw/a.jl", format!("{{\"id\": 1}}\n{{\"title\": \"{MARKUP}\"}}\n"));
    sandbox.write("a.yaml", manifest("Issuer", "dedupe", "input: {files: {folder: raw}}\noutput: {folder: out}"));
    sandbox.sluice(&["run", "a.yaml"]).exits(0);
    let (_server, address) = serve(&sandbox);
    browser.open(&format!("http://{address}"));
    browser.click("[data-issuer=dedupe]", 20, 20);
    browser.sees(".rejects tbody", MARKUP);
    assert_eq!(browser.count("main img"), 0);
}

#[test]
fn hundreds_of_workflows_and_ten_thousand_parts_stay_a_small_page() {
    let Some(mut browser) = Browser::start() else { return };
    let sandbox = with_folders();
    let spec = json!({"tasks": [{"name": "crawl", "command": "true"}]});
    for number in 0..300 {
        store(&sandbox, "Workflow", &format!("shop-{number}"), spec.clone(), json!({"phase": "Succeeded"}));
    }
    let crawl = json!({
        "name": "crawl", "phase": "Running", "parts": 10_000, "succeeded": 5997, "failed": "7,401-402",
        "attempts": 6000, "highestAttempt": 1, "queued": [{"parts": "6000-9999"}],
    });
    store(&sandbox, "Workflow", "wide", spec, json!({"phase": "Running", "tasks": [crawl]}));
    let (_server, address) = serve(&sandbox);
    browser.open(&format!("http://{address}"));
    browser.sees("nav h2", "301");

    browser.click("#filter", 20, 10);
    browser.call("Input.insertText", json!({"text": "running"}));
    browser.sees("nav .entry", "wide");
    assert_eq!(browser.count("nav .entry"), 1);
    browser.click("nav .entry", 20, 10);
    browser.sees("#workflow h1", "wide");
    browser.click("[data-task=crawl]", 20, 20);
    for tally in ["5,997 succeeded", "3 failed", "4,000 pending"] {
        browser.sees(".tally", tally);
    }
    assert_eq!(browser.eval("document.querySelector('#part').value"), "7");
    browser.click("#parts", 7, 12);
    browser.sees("#task:has(#part[value='401'])", "");
    assert!(browser.count("main *") < 200);
}

#[test]
fn issuers_are_a_pipeline_with_figures_for_each_slot() {
    let Some(mut browser) = Browser::start() else { return };
    let sandbox = with_folders();
    let consumer = json!({"input": {"jobs": {"target": "spider:books"}}, "output": {"folder": "raw"}});
    store(&sandbox, "Issuer", "consumer", consumer, json!({"phase": "Running", "slots": [{}]}));
    let deduplicate = |read: u64| {
        let slot = json!({"slot": "1", "backlog": 17, "counts": {"read": read, "duplicates": 4321}, "stalled": MARKUP});
        let spec = json!({"input": {"files": {"folder": "./raw/"}}, "output": {"folder": "unique"}});
        store(&sandbox, "Issuer", "dedupe", spec, json!({"phase": "Stalled", "slots": [{"slot": "0"}, slot]}));
    };
    deduplicate(5000);
    let (server, address) = serve(&sandbox);
    browser.open(&format!("http://{address}"));
    let slot = "#pipeline tbody tr:nth-child(3)";
    browser.sees(slot, "dedupe1170/s5,00004,3210");
    assert_eq!(browser.count("#pipeline .edge"), 1);
    deduplicate(9000);
    browser.sees(slot, "9,000");
    assert_ne!(browser.eval(&format!("document.querySelector('{slot} td:nth-child(4)').textContent")), "0/s");
    browser.click("[data-issuer=dedupe]", 20, 20);
    browser.sees("#slot .notice", MARKUP);

    drop(server);
    let lost = "document.querySelector('main').textContent.includes('connection to sluice ui is lost')";
    sluice_testbed::wait_until("the page to say that it is out of date", || browser.eval(lost) == true);
    assert_eq!(browser.count("[data-issuer]"), 2);
}
