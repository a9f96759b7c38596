//! `sluice init` and `sluice schema`.

use std::{collections::BTreeSet, fs, process::Command};

use serde_json::{Value, json};
use sluice_testbed::{checkout, python, run, search_path};

use crate::harness::{Ran, Sandbox};

/// Two names that become one plain name, one that YAML would misread, and a spider that finds nothing.
const PROJECT: &str = r#"
import scrapy
SPIDER_MODULES = ["project"]
class Base(scrapy.Spider):
    start_urls = ["data:,"]
    def parse(self, response):
        yield from [{"id": 1, "shop": self.name, "price": None}] * 2 + [{"title": "no id"}]
class Dotted(Base):
    name = "Shop.com"
class Quoted(Base):
    name = 'shop: "com"'
class Empty(Base):
    name = "no"
    def parse(self, response):
        pass
"#;

fn project(source: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("scrapy.cfg", "[settings]\ndefault = project\n").write("project.py", source);
    sandbox
}

fn with_scrapy(sandbox: &Sandbox, args: &[&str]) -> Ran {
    sandbox.command(args).env("PATH", search_path()).output().unwrap().into()
}

#[test]
fn the_manifest_of_init_delivers_each_good_spider_unchanged_and_holds_back_an_empty_one() {
    let Some(_) = python() else { return };
    let sandbox = project(PROJECT);
    with_scrapy(&sandbox, &["init"]).exits(0).says("3 spiders");
    assert!(sandbox.read("Dockerfile").contains("scrapy==2.") && sandbox.read("Dockerfile").contains("python:3."));
    assert_eq!(sandbox.sluice(&["lint"]).exits(0).stderr, "");
    with_scrapy(&sandbox, &["run"]).exits(1).says("it has 0 items, and needs 1");

    assert_eq!(sandbox.files_in("sluice-data/delivered").len(), 2);
    for (folder, spider) in [("shop-com", "Shop.com"), ("shop-com-2", "shop: \"com\"")] {
        let items = sandbox.sluice(&["items", "--storage", "sluice-data", "--folder", &format!("delivered/{folder}")]);
        let items: Vec<Value> = items.exits(0).stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert_eq!(items, [json!({"id": 1, "shop": spider, "price": null}), json!({"title": "no id"})]);
    }
}

#[test]
fn init_replaces_no_file_and_writes_none_when_it_fails() {
    let Some(_) = python() else { return };
    Sandbox::new().sluice(&["init"]).exits(2).says("there is no scrapy.cfg here");
    let sandbox = project("import no_such_package");
    Ran::from(sandbox.command(&["init"]).env("PATH", "").output().unwrap()).exits(1).says("scrapy is not on PATH");
    let ran = with_scrapy(&sandbox, &["init"]).exits(1).says("No module named 'no_such_package'");
    assert!(!ran.stderr.contains("Traceback"), "{}", ran.stderr);
    sandbox.write("project.py", PROJECT).write("Dockerfile", "mine");
    with_scrapy(&sandbox, &["init", "Shop.con"]).exits(2).says("did you mean \"Shop.com\"");
    assert!(!sandbox.path("sluice.yaml").exists());

    with_scrapy(&sandbox, &["init", "Shop.com"]).exits(0).says("1 spider").says("Kept your Dockerfile");
    sandbox.write("sluice.yaml", "edited").sluice(&["init"]).exits(1).says("exists already");
    assert_eq!([sandbox.read("Dockerfile"), sandbox.read("sluice.yaml")], ["mine", "edited"]);
}

#[test]
fn the_schema_takes_the_examples_and_refuses_slips() {
    let schema: Value = serde_json::from_str(&Sandbox::new().sluice(&["schema"]).exits(0).stdout).unwrap();
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler.add_resource("urn:sluice", schema).unwrap();
    let index = compiler.compile("urn:sluice", &mut schemas).unwrap_or_else(|error| panic!("{error}"));
    let check = |document: &Value| schemas.validate(document, index).map_err(|error| format!("{error:#}"));

    let mut kinds = BTreeSet::new();
    let listed = run(Command::new("find").arg(checkout().join("examples")).args(["-name", "*.yaml"]));
    for path in listed.lines() {
        for document in serde_saphyr::from_multiple::<Value>(&fs::read_to_string(path).unwrap()).unwrap() {
            assert_eq!(check(&document), Ok(()), "{path}");
            kinds.extend(document["kind"].as_str().map(str::to_owned));
        }
    }
    assert!(["Workflow", "CronWorkflow", "Issuer", "Deployment"].iter().all(|kind| kinds.contains(*kind)), "{kinds:?}");

    let with_task = |task: Value| {
        let spec = json!({"tasks": [task]});
        check(&json!({"apiVersion": "sluice.dev/v1alpha1", "kind": "Workflow", "metadata": {}, "spec": spec}))
    };
    let (resources, pod) = (json!({"limits": {"cpu": 0.5}}), json!({"spec": {"nodeName": "a"}}));
    assert_eq!(with_task(json!({"name": "a", "resources": resources, "pod": pod, "timeout": null})), Ok(()));
    for (task, words) in [
        (json!({"name": "a", "retrys": 1}), "retrys"),
        (json!({"name": "a", "retries": "two"}), "retries"),
        (json!({"name": "a", "issuer": {"input": {}, "output": {"format": "xls"}}}), "format"),
    ] {
        assert!(with_task(task).unwrap_err().contains(words), "{words}");
    }
}
