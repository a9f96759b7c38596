//! What was delivered, and the form of a pipelet's arguments.

use serde_json::{Value, json};
use sluice_testbed::Browser;

use super::{MARKUP, SHOP, serve, with_shop};
use crate::{
    harness::{Sandbox, manifest},
    inspect::look,
};

const TAGGER: &str = r#"from sluice import PipeletV1
class Tagger(PipeletV1):
    @staticmethod
    def getArguments():
        return [
            {"name": "tag", "type": "string", "default": "new", "help": "What to add"},
            {"name": "limit", "type": "int", "required": True},
            {"name": "on", "type": "bool"},
            {"name": "api_key", "type": "password", "default": "hunter2"},
            {"name": "token", "type": "password"},
        ]
    def __init__(self, config): self.config = config
    def consume(self, item): return {**item, "tag": self.config["tag"]}
"#;

#[test]
fn a_delivery_has_its_files_and_a_sample_and_a_pipelets_form_gives_yaml_that_runs() {
    let Some(mut browser) = Browser::start() else { return };
    let sandbox = Sandbox::new();
    let run = |settings: &str, file: &str, item: &str| {
        let settings: String = settings.lines().map(|line| format!("    {line}\n")).collect();
        let rest = "input: {files: {folder: raw}}\noutput: {folder: out, stamp: []}";
        let spec = format!("{rest}\nsteps:\n- pipelet:\n    python: tagger.py\n{settings}");
        sandbox.write(&format!("sluice-data/raw/{file}"), item).write("a.yaml", manifest("Issuer", "tags", &spec));
        sandbox.sluice(&["run", "a.yaml"]).exits(0);
    };
    sandbox.write("tagger.py", TAGGER);
    run(
        "config: {limit: 3, token: hunter3}",
        "a.jl",
        &format!("{{\"id\": 12345678901234567891, \"title\": \"{MARKUP}\"}}"),
    );
    let server = serve(&sandbox);
    browser.open(&server.url("namespace=default&issuer=tags"));
    browser.sees("#sample tbody", "new");
    assert_eq!(browser.texts("#sample td"), ["12345678901234567891", MARKUP, "new"]);

    browser.sees(".result pre", "config:\n  limit: 3");
    assert_eq!(browser.eval("document.documentElement.outerHTML.includes('hunter')"), false);
    browser.fill("[name=limit]", "3.5");
    browser.sees(".result", "limit is not a whole number");
    let tag = "no: \"a\" #b \\ \u{2028}é";
    browser.fill("[name=limit]", "7");
    browser.fill("[name=tag]", tag);
    browser.click("[name=on]", 5, 5);
    browser.sees(".result pre", "true");
    let yaml = browser.texts(".result pre").remove(0);
    assert_eq!(
        serde_saphyr::from_str::<Value>(&yaml).unwrap(),
        json!({"config": {"tag": tag, "limit": 7, "on": true}})
    );
    browser.fill("[name='token.name']", "shop");
    browser.fill("[name='token.key']", "token");
    browser.sees(".result pre", "secrets:\n  token: {name: \"shop\", key: \"token\"}");

    run(&yaml, "b.jl", "{\"id\": 2}");
    browser.sees("#delivery .facts", "Files2");
    browser.sees("#sample tbody", tag);
    browser.click("#delivery .files tr:last-child a", 5, 5);
    browser.sees("#sample tbody", MARKUP);
}

#[test]
fn a_run_shows_what_changed_and_its_manifest_and_one_that_is_held_back_has_issued_nothing() {
    let Some(mut browser) = Browser::start() else { return };
    let sandbox = with_shop(
        "tasks:
- {name: crawl, command: sh -c 'cp items.jl $SLUICE_ITEMS_FILE', next: [deliver]}
- name: deliver
  checks: {minItems: 3}
  issuer:
    input: {jobs: {target: 'spider:crawl', scopeToFlowId: true}}
    changes: {goneAfterRuns: 1, maxGone: 100%}
    output: {folder: 'out/{{ flow_id }}', manifest: _manifest.json}",
    );
    let night = |prices: &[(u32, u32)]| {
        let items: String =
            prices.iter().map(|(id, price)| format!("{{\"id\": {id}, \"price\": {price}}}\n")).collect();
        sandbox.write("items.jl", items).sluice(&["run", "shop.yaml"])
    };
    night(&[(1, 1), (2, 1), (3, 1), (4, 1)]).exits(0);
    night(&[(1, 1), (2, 1), (3, 9), (5, 1)]).exits(0).says("1 new, 1 changed, 1 gone, 2 unchanged");
    let server = serve(&sandbox);
    browser.open(&server.url(&format!("{SHOP}&task=deliver")));
    browser.sees("#delivery .notice", "This run's manifest lists 3 items");
    assert_eq!(browser.texts(".changes span"), ["1 new", "1 changed", "1 gone", "2 unchanged"]);

    night(&[(6, 1)]).exits(1);
    browser.open(&server.url(SHOP));
    browser.sees("[data-task=deliver][data-phase=Failed]", "held back");
    browser.sees("#delivery .notice", "There is no manifest");
    assert!(!look(&sandbox, &["status", "shop"]).says("held back").stdout.contains("issued"));
}
