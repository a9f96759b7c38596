//! What was delivered, and the form of a pipelet's arguments.

use serde_json::{Value, json};
use sluice_testbed::Browser;

use super::{MARKUP, serve};
use crate::harness::{Sandbox, manifest};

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
    browser.click("#delivery .files a", 5, 5);
    browser.sees("#sample tbody", tag);
}
