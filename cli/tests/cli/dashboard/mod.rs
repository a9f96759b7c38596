//! `sluice ui` on a local run's folder, in a real browser.

mod deliveries;
mod issuers;
mod page;
mod runs;

use std::{
    io::{Read, Write},
    net::TcpStream,
    process::Stdio,
};

use serde_json::{Value, json};
use sluice_model::Storage;
use sluice_store::Lock;
use sluice_testbed::{Browser, Dashboard};

use crate::harness::{Background, Sandbox, manifest};

const MARKUP: &str = "<img src=x onerror=alert(1)><b>bold</b>";
const SHOP: &str = "namespace=default&workflow=shop";

fn serve(sandbox: &Sandbox) -> Dashboard {
    Dashboard::serve(&mut sandbox.command(&["ui", "--storage=sluice-data"]))
}

fn with_shop(spec: &str) -> Sandbox {
    let sandbox = with_folders();
    sandbox.write("shop.yaml", manifest("Workflow", "shop", spec));
    sandbox
}

fn start_run(sandbox: &Sandbox) -> Background {
    Background::start(sandbox.command(&["run", "shop.yaml"]).stdout(Stdio::null()).stderr(Stdio::null()))
}

fn request(address: &str, start: &str, host: &str) -> String {
    let (mut stream, mut reply) = (TcpStream::connect(address).unwrap(), String::new());
    write!(stream, "{start} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n").unwrap();
    stream.read_to_string(&mut reply).unwrap();
    reply
}

/// Saves an object as a run would, and gives that run's lock.
fn store(sandbox: &Sandbox, kind: &str, name: &str, spec: Value, status: Value) -> Lock {
    let object = json!({
        "apiVersion": "sluice.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec, "status": status,
    });
    let (folder, key) =
        (sandbox.path("sluice-data"), format!("_sluice/default/objects/{}s/{name}.json", kind.to_lowercase()));
    let storage = Storage { url: folder.display().to_string(), ..Storage::default() };
    let locking = async { sluice_store::open(&storage, "").await?.lock(&key).await };
    let lock = tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(locking).unwrap();
    std::fs::rename(sandbox.write("draft", object.to_string()).path("draft"), folder.join(key)).unwrap();
    lock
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
    let server = serve(&sandbox);
    let address = server.address.clone();
    assert!(address.starts_with("127.0.0.1:"));
    let workflow = "GET /api/workflow?namespace=default&kind=swf&name=shop";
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
    assert!(
        request(&address, "GET /api/log?namespace=..&kind=swf&name=shop&task=a", &address).starts_with("HTTP/1.1 404")
    );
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
    let server = serve(&sandbox);
    browser.open(&server.url(""));
    browser.sees("main", "Nothing runs here yet");

    let run = start_run(&sandbox);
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
    let _run = store(&sandbox, "Workflow", "wide", spec, json!({"phase": "Running", "tasks": [crawl]}));
    let server = serve(&sandbox);
    browser.open(&server.url(""));
    browser.sees("nav h2", "301");

    browser.fill("#filter", "running");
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
