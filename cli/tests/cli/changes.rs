//! `changes` as a user meets it. The issuer's simulation has its rules, over random nights.

use serde_json::{Value, json};

use crate::harness::{Ran, Sandbox, manifest};

/// `crawl` stores the lines of the file `items`. Its first attempt stores another price and fails, if `flaky` exists.
const NIGHTLY: &str = r#"
tasks:
  - name: crawl
    command: sh crawl.sh
    retryBackoff: 1ms
    checks: {minItems: 1, warnOnly: true}
    next: [deliver]
  - name: deliver
    issuer:
      input: {jobs: {target: "spider:crawl", scopeToFlowId: true}}
      steps: [{validate: {schema: {properties: {price: {type: number}}}}}]
      itemId: sku
      changes: {fields: [price], goneAfterRuns: 1}
      output: {folder: "out/{{ run.time | strftime('%d') }}", format: jl, stamp: [], manifest: _manifest.json}
"#;

const CRAWL: &str = r#"
if rm flaky; then echo '{"sku":"a","price":0}' >> "$SLUICE_ITEMS_FILE"; exit 1; fi
cat items >> "$SLUICE_ITEMS_FILE"
"#;

fn shop(spec: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("m.yaml", manifest("Workflow", "shop", spec)).write("crawl.sh", CRAWL);
    sandbox
}

/// Runs the night of this day, with prices such as `a=1 b=2`.
fn night(sandbox: &Sandbox, day: u8, prices: &str) -> Ran {
    let item = |(sku, price)| format!("{{\"sku\":\"{sku}\",\"price\":{price}}}\n");
    sandbox.write("items", prices.split(' ').filter_map(|pair| pair.split_once('=')).map(item).collect::<String>());
    sandbox.sluice(&["run", "m.yaml", "--at", &format!("2026-01-{day:02}")])
}

fn feed(sandbox: &Sandbox, day: u8) -> Vec<String> {
    let files = sandbox.files_in(&format!("sluice-data/out/{day:02}"));
    let batches = files.iter().filter(|file| file.extension().is_some_and(|extension| extension == "jl"));
    let mut lines: Vec<_> =
        batches.map(|file| sandbox.read(file)).collect::<String>().lines().map(Into::into).collect();
    lines.sort();
    lines
}

fn published(sandbox: &Sandbox, day: u8) -> Value {
    serde_json::from_str(&sandbox.read(format!("sluice-data/out/{day:02}/_manifest.json"))).unwrap()
}

#[test]
fn a_price_that_returns_is_a_change_and_a_failed_attempt_is_none() {
    let sandbox = shop(NIGHTLY);
    night(&sandbox, 1, "a=10 b=1 c=1").exits(0);
    sandbox.write("flaky", "");
    night(&sandbox, 2, "a=12 b=1.0 a=13 d=1").exits(0);
    night(&sandbox, 3, "a=10 b=1 d=1").exits(0);
    assert_eq!(
        feed(&sandbox, 2),
        [
            r#"{"sku":"a","price":12,"change":"changed","previous":{"price":10},"changedFields":["price"]}"#,
            r#"{"sku":"c","price":1,"change":"gone"}"#,
            r#"{"sku":"d","price":1,"change":"new"}"#,
        ]
    );
    assert_eq!(
        feed(&sandbox, 3),
        [r#"{"sku":"a","price":10,"change":"changed","previous":{"price":12},"changedFields":["price"]}"#]
    );
    let counts = &published(&sandbox, 2)["counts"];
    assert_eq!(
        ["new", "changed", "gone", "unchanged", "duplicates", "issued"].map(|name| &counts[name]),
        [1, 1, 1, 1, 1, 3]
    );

    night(&sandbox, 4, "a=10 b=1 d=1").exits(0);
    assert_eq!((feed(&sandbox, 4).len(), &published(&sandbox, 4)["counts"]["unchanged"]), (0, &json!(3)));
    night(&sandbox, 2, "a=99").exits(1).says("superseded");
    assert_eq!((feed(&sandbox, 2).len(), &published(&sandbox, 4)["sequence"]), (3, &json!(4)));
}

#[test]
fn nothing_is_gone_after_a_warning_or_a_reject_and_too_many_gone_need_accepting() {
    let sandbox = shop(NIGHTLY);
    night(&sandbox, 1, "a=1 b=1 c=1 d=1").exits(0);
    night(&sandbox, 2, "").exits(0).says("nothing is declared gone");
    assert_eq!((feed(&sandbox, 2).len(), &published(&sandbox, 2)["complete"]), (0, &json!(false)));

    night(&sandbox, 3, "a=1 b=\"call\" c=1 d=1").exits(0);
    assert_eq!((feed(&sandbox, 3).len(), &published(&sandbox, 3)["complete"]), (0, &json!(true)));
    let stored = ["--storage", "sluice-data"];
    let sluice = |words: &[&str]| sandbox.sluice(&[words, &stored].concat());
    sluice(&["rejects", "replay", "swf/shop", "deliver"]).exits(1).says("has changes");

    night(&sandbox, 4, "a=1").exits(1).says("3 of 4 known ids are gone (75%), and maxGone is 50%");
    assert!(sandbox.files_in("sluice-data/out/04").is_empty());
    sluice(&["accept", "shop", "deliver"]).exits(0);
    sandbox.sluice(&["run", "m.yaml", "--resume"]).exits(0);
    assert_eq!(feed(&sandbox, 4), ["b", "c", "d"].map(|sku| format!(r#"{{"sku":"{sku}","price":1,"change":"gone"}}"#)));
}

#[test]
fn a_forgotten_id_is_new_again() {
    let sandbox = shop(NIGHTLY);
    let sluice = |words: &[&str]| sandbox.sluice(&[words, &["--storage", "sluice-data"]].concat());
    night(&sandbox, 1, "a=1 b=1 c=1").exits(0);
    night(&sandbox, 2, "a=1 b=2 c=1").exits(0);
    sluice(&["trace", "swf/shop", "b"]).exits(0).says("last new or changed in the run of 2026-01-02");
    sandbox.write("ids", "a\nunknown\n");
    sluice(&["forget", "swf/shop", "deliver", "--since", "2026-01-01", "--dry-run"]).exits(0).says("3 ids");
    sluice(&["forget", "swf/shop", "deliver", "--ids", "ids"]).exits(0);
    sluice(&["forget", "swf/shop", "deliver", "--since", "2026-01-02"]).exits(0).says("1 id");
    night(&sandbox, 3, "a=1 b=2 c=1").exits(0);
    assert_eq!(
        feed(&sandbox, 3),
        [r#"{"sku":"a","price":1,"change":"new"}"#, r#"{"sku":"b","price":2,"change":"new"}"#]
    );
}

#[test]
fn an_item_that_does_not_fit_its_column_keeps_its_remembered_value() {
    let parquet = r#"format: parquet, columns: [sku, price, previous.price], types: {price: "decimal(4,1)"}"#;
    let sandbox = shop(&NIGHTLY.replace("format: jl", parquet));
    night(&sandbox, 1, "a=1 b=0.25").exits(0);
    night(&sandbox, 2, "a=1.25 b=0.25 b=2").exits(0);
    night(&sandbox, 3, "a=1 b=2").exits(0);
    let counts =
        |day| ["new", "changed", "gone", "rejected"].map(|name| published(&sandbox, day)["counts"][name].as_u64());
    assert_eq!([1, 2, 3].map(|day| counts(day).map(Option::unwrap_or_default)), [[1, 0, 0, 1], [1, 0, 0, 2], [0; 4]]);
}

#[test]
fn a_misspelt_field_is_warned_of() {
    let sandbox = shop(&NIGHTLY.replace("fields: [price]", "fields: [sku, prise]"));
    night(&sandbox, 1, "a=1").exits(0).says("changes.fields has \"prise\", which no item had");
}

#[test]
fn lint_refuses_what_would_make_a_false_feed() {
    let jobs = r#"{jobs: {target: "spider:crawl", scopeToFlowId: true}}"#;
    let fed = |input: &str, folder: &str, more: &str| {
        let clean =
            format!("  - {{name: clean, issuer: {{input: {jobs}, output: {{folder: \"{folder}\"}}, {more}}}}}\n");
        NIGHTLY.replace(jobs, input) + &clean
    };
    let (by_name, by_folder) = ("{files: {issuer: clean}}", r#"{files: {folder: "x/{{flow_id}}"}}"#);
    let days = "dedupe: {loadDeliveredIdsDays: 3}";
    for (spec, fault) in [
        (NIGHTLY.replace("scopeToFlowId: true", "scopeToFlowId: false"), "scopeToFlowId: "),
        (NIGHTLY.replace(jobs, "{files: {folder: in}}"), "is the same in every run"),
        (
            NIGHTLY.replace(jobs, r#"{files: {folder: "{{ run.last_success | default('a') }}"}}"#),
            "is the same in every run",
        ),
        (NIGHTLY.replace("run.time | strftime('%d')", "run.date"), "a later run could replace it"),
        (NIGHTLY.replace("itemId: sku", days), "dedupe.loadDeliveredIdsDays: "),
        (NIGHTLY.replace("itemId: sku", "dedupe: {enabled: false}"), "dedupe.enabled: "),
        (NIGHTLY.replace("stamp: []", "publish: asReady"), "output.publish: "),
        (NIGHTLY.replace("goneAfterRuns: 1", "goneAfterRuns: 0"), "goneAfterRuns: "),
        (NIGHTLY.replace("goneAfterRuns: 1", "ignore: [price]"), "leaves nothing of \"price\""),
        (fed(by_name, "x", ""), "is the same in every run"),
        (fed(by_name, "x/{{ flow_id }}", days), "task \"clean\" feeds it and has dedupe.loadDeliveredIdsDays"),
        (fed(by_folder, "x/{{ flow_id }}", "changes: {}"), "task \"clean\" feeds it and has changes"),
    ] {
        shop(&spec).sluice(&["lint", "m.yaml"]).exits(2).says(fault);
    }
    shop(&fed(by_name, "x/{{ flow_id }}", "")).sluice(&["lint", "m.yaml"]).exits(0);
    let persisting = NIGHTLY.replace("retryBackoff: 1ms", "persist: [.scrapy]");
    shop(&persisting).sluice(&["lint", "m.yaml"]).exits(0).says("will declare their items gone");
    let linted = shop(&persisting.replace("goneAfterRuns: 1", "emit: [new]")).sluice(&["lint", "m.yaml"]).exits(0);
    assert!(!(linted.stdout + &linted.stderr).contains("persist"));
    let issuer = manifest("Issuer", "a", "input: {files: {folder: in}}\noutput: {folder: out}\nchanges: {}");
    Sandbox::new().sluice_with_input(&["lint", "-"], &issuer).exits(2).says("an Issuer has no run");
}
