//! `sluice trace` and `sluice forget`.

use std::process::Stdio;

use serde_json::{Value, json};
use sluice_testbed::wait_until;

use crate::harness::{Background, Ran, Sandbox, manifest};

fn ask(sandbox: &Sandbox, args: &[&str]) -> Ran {
    sandbox.sluice(&[args, &["--storage", "sluice-data"]].concat())
}

/// Each sighting as `ISSUER EVENT`, and the whole trace.
fn trace(sandbox: &Sandbox, object: &str, id: &str) -> (Vec<String>, Value) {
    let trace: Value =
        serde_json::from_str(&ask(sandbox, &["trace", object, id, "-o", "json"]).exits(0).stdout).unwrap();
    let line = |seen: &Value| format!("{} {}", seen["issuer"].as_str().unwrap(), seen["event"].as_str().unwrap());
    (trace["sightings"].as_array().unwrap().iter().map(line).collect(), trace)
}

fn shop() -> Sandbox {
    let spec = r#"schedule: '@daily'
workflowSpec:
  tasks:
    - name: crawl
      command: sh -c 'cat items.jl >> "$SLUICE_ITEMS_FILE"'
      checks: {minItems: 2}
      retries: 0
      next: [deliver]
    - name: deliver
      issuer:
        input: {jobs: {target: 'spider:crawl', scopeToFlowId: true}}
        steps: [{set: {price: abs(price)}}]
        itemId: '[site, sku]'
        dedupe: {loadDeliveredIdsDays: 30}
        output: {folder: 'out/{{ run.date }}', format: jl, stamp: []}"#;
    let sandbox = Sandbox::new();
    sandbox.write("shop.yaml", manifest("CronWorkflow", "shop", spec));
    sandbox
}

fn night(sandbox: &Sandbox, day: u32, prices: &[Value]) -> Ran {
    let item = |(sku, price)| format!("{}\n", json!({"site": "north", "sku": sku, "price": price}));
    sandbox.write("items.jl", prices.iter().enumerate().map(item).collect::<String>());
    sandbox.sluice(&["run", "shop.yaml", "--at", &format!("2026-01-{day:02}")])
}

#[test]
fn a_trace_follows_an_id_through_every_night() {
    let sandbox = shop();
    night(&sandbox, 1, &[json!(7)]).exits(1);
    night(&sandbox, 2, &[json!("n/a"), json!(1)]).exits(0);
    night(&sandbox, 3, &[json!(9), json!(1)]).exits(0);
    night(&sandbox, 4, &[json!(9), json!(1), json!(1)]).exits(0);

    let (events, found) = trace(&sandbox, "scwf/shop", r#"[ "north", 0 ]"#);
    let wanted = ["held", "crawled", "crawled", "crawled", "rejected", "delivered", "remembered"];
    assert_eq!(events, wanted.map(|event| format!("swf/shop deliver {event}")));
    let seen = &found["sightings"];
    assert_eq!(seen[0]["reason"], "check_failed: it has 1 item, and needs 2");
    assert!(seen[4]["reason"].as_str().unwrap().contains("abs") && seen[4]["line"] == 1, "{}", seen[4]);
    assert!(
        seen[5]["where"].as_str().unwrap().starts_with("out/2026-01-03/") && seen[5]["item"].to_string().contains(":9")
    );
    assert_eq!(found["gaps"], json!([]));

    ask(&sandbox, &["trace", "shop", r#"["north",0]"#]).exits(0).says("it is a duplicate through 2");
    ask(&sandbox, &["trace", "shop", "0"]).exits(0).says("no trace of 0").says("its ids are of [site, sku]");
    let later = ask(&sandbox, &["trace", "shop", r#"["north",0]"#, "--since", "2999-01-01"]).exits(0).stdout;
    assert_eq!(later.lines().count(), 2, "{later}");
}

#[test]
fn forgotten_ids_are_issued_again_and_no_others() {
    let (sandbox, prices) = (shop(), [json!(1), json!(2), json!(3)]);
    night(&sandbox, 1, &prices).exits(0);
    sandbox.write("ids.txt", "\u{feff}[\"north\", 1]\r\n\r\n[\"south\",1]\r\n[\"north\", 1]\r\n");
    ask(&sandbox, &["forget", "shop", "--ids", "ids.txt", "--dry-run"]).exits(0).says("would forget 1 of 2 ids");
    night(&sandbox, 2, &prices).exits(0).says("Nothing new was delivered");
    ask(&sandbox, &["forget", "scwf/shop", "deliver", "--ids", "ids.txt"]).exits(0).says("forgot 1 of 2").says("south");
    night(&sandbox, 3, &prices).exits(0);
    assert_eq!(sandbox.lines_in("sluice-data/out/2026-01-03"), [r#"{"site":"north","sku":1,"price":2}"#]);

    ask(&sandbox, &["forget", "shop", "--since", "2999-01-01"]).exits(0).says("forgot 0 ids");
    ask(&sandbox, &["forget", "shop", "--since", "2020-01-01"]).exits(0).says("forgot 3 ids");
    night(&sandbox, 4, &prices).exits(0).says("delivered 3 new items");
    ask(&sandbox, &["forget", "shop"]).exits(2);
    ask(&sandbox, &["forget", "shop", "--since", "yesterday"]).exits(2).says("such as 2026-01-31");
}

#[test]
fn a_running_issuer_forgets_in_the_slot_that_has_the_id() {
    let sandbox = Sandbox::new();
    let spread = "input: {files: {folder: in}}\nitemId: sku\ndedupe: {enabled: false}\n\
                  output: {folder: mid, parallelOutputs: 2, flushOnEachInput: true}";
    let dedupe = "input: {files: {issuer: spread}}\nitemId: sku\ndedupe: {loadDeliveredIdsDays: 7}\n\
                  output: {folder: out, format: jl, flushOnEachInput: true}";
    sandbox.write("m.yaml", manifest("Issuer", "spread", spread) + &manifest("Issuer", "dedupe", dedupe));
    let feed = |name: &str| {
        sandbox.write("next.jl", (0..6).map(|sku| format!("{{\"sku\": {sku}}}\n")).collect::<String>());
        std::fs::create_dir_all(sandbox.path("sluice-data/in")).unwrap();
        std::fs::rename(sandbox.path("next.jl"), sandbox.path(format!("sluice-data/in/{name}"))).unwrap();
    };
    let is_idle = || ["in", "mid"].iter().all(|folder| sandbox.files_in(&format!("sluice-data/{folder}")).is_empty());
    let delivered =
        |count| wait_until("a delivery", || sandbox.lines_in("sluice-data/out").len() >= count && is_idle());
    feed("a.jl");
    let run =
        Background::start(sandbox.command(&["run", "m.yaml", "--watch"]).stdout(Stdio::null()).stderr(Stdio::null()));
    delivered(6);
    assert_eq!(trace(&sandbox, "sis/dedupe", "4").0, ["sis/dedupe delivered", "sis/dedupe remembered"]);

    let forget = ["forget", "dedupe", "--ids", "-", "--storage", "sluice-data"];
    sandbox.sluice_with_input(&forget, "4\n").exits(0).says("forgot 1 of 1 id");
    assert_eq!(trace(&sandbox, "sis/dedupe", "4").0, ["sis/dedupe delivered"]);
    feed("b.jl");
    delivered(7);
    run.signal("INT");
    run.wait();
    let lines = sandbox.lines_in("sluice-data/out");
    assert_eq!((lines.len(), lines.iter().filter(|line| line.contains("\"sku\": 4")).count()), (7, 2), "{lines:?}");
    ask(&sandbox, &["forget", "spread", "--since", "2020-01-01"]).exits(1).says("it does not dedupe");
}
