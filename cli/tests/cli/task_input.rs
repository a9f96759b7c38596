//! A task's `input`, in local runs.

use serde_json::{Value, json};
use sluice_testbed::{oldest_python, python};

use crate::{
    harness::{Ran, Sandbox, manifest},
    runner::project_of,
};

const SPIDERS: &str = r#"
import scrapy

SPIDER_MODULES = ["project"]
TELNETCONSOLE_ENABLED = False

class Listed(scrapy.Spider):
    name = "listed"
    start_urls = ["data:,own"]

    def parse(self, response):
        yield {"page": response.text, "row": response.meta.get("input"), "args": [getattr(self, "shop", None), getattr(self, "n", None)]}
"#;

/// Copies its input to `got/PART`.
const COPY: &str = r#"sh -c 'mkdir -p got; cp "$SLUICE_INPUT_FILE" got/$SLUICE_PART; test ! -e fail-$SLUICE_PART'"#;
/// Its items are the lines of the file `plan`.
const PLAN: &str = r#"sh -c 'cat plan >> "$SLUICE_ITEMS_FILE"; test ! -e fail-plan'"#;

fn run(sandbox: &Sandbox, tasks: &Value, args: &[&str]) -> Ran {
    sandbox.write("m.yaml", manifest("Workflow", "w", &format!("maxRunningJobs: 8\ntasks: {tasks}")));
    let path = std::env::join_paths([sandbox.path("bin"), "/usr/bin".into(), "/bin".into()]).unwrap();
    sandbox.command(&[&["run", "m.yaml"], args].concat()).env("PATH", path).output().unwrap().into()
}

fn copy(input: Value) -> Value {
    json!({"name": "copy", "command": COPY, "input": input, "retries": 0})
}

fn plan() -> Value {
    json!({"name": "plan", "command": PLAN, "retries": 0})
}

fn numbered(numbers: std::ops::Range<u32>) -> String {
    numbers.map(|n| format!("{{\"n\": {n}}}\n")).collect()
}

fn got(sandbox: &Sandbox, part: u32) -> Vec<Value> {
    sandbox.read(format!("got/{part}")).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn numbers(sandbox: &Sandbox, part: u32) -> Vec<u64> {
    got(sandbox, part).iter().map(|item| item["n"].as_u64().unwrap()).collect()
}

fn task(sandbox: &Sandbox, index: usize) -> Value {
    sandbox.saved("workflows/w")["status"]["tasks"][index].take()
}

/// What the jobs of the spider `listed` stored, by page.
fn crawled(sandbox: &Sandbox) -> Vec<Value> {
    let ran = sandbox.sluice(&["items", "swf/w", "crawl", "--storage=sluice-data"]).exits(0);
    let mut items: Vec<Value> = ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    items.sort_by_key(Value::to_string);
    items
}

#[test]
fn a_folder_is_dealt_out_among_the_parts_and_left_as_it_is() {
    let sandbox = Sandbox::new();
    sandbox.write("sluice-data/in/a.jl", numbered(0..15_001)).write("sluice-data/in/b/c.jl", numbered(15_001..25_000));
    sandbox.write("sluice-data/in/_manifest.json", "{}").write("sluice-data/in-other/a.jl", "{}");
    run(&sandbox, &json!([copy(json!({"path": "{{ 'in' }}/", "parts": 3}))]), &[]).exits(0);
    for part in 0..3 {
        assert!(numbers(&sandbox, part).into_iter().eq((u64::from(part)..25_000).step_by(3)), "part {part}");
    }
    assert_eq!(sandbox.files_in("sluice-data/in").len(), 3);
    let data = sandbox.files_in("sluice-data/_sluice/default/jobs/data");
    assert_eq!(data.iter().filter(|job| job.join("input-000000.jl.zst").exists()).count(), 1);
}

#[test]
fn a_retry_reads_the_runs_copy_and_a_new_pass_or_run_reads_the_file() {
    let (sandbox, tasks) = (Sandbox::new(), json!([copy(json!({"path": "list.jl", "parts": 2}))]));
    run(&sandbox, &tasks, &[]).exits(1).says("there is no file at").says("sluice-data/list.jl");
    sandbox.write("sluice-data/list.jl", numbered(0..4)).write("fail-1", "");
    run(&sandbox, &tasks, &["--resume"]).exits(1);
    sandbox.write("sluice-data/list.jl", numbered(10..14)).write("sluice-data/other.jl", numbered(20..24));
    std::fs::remove_file(sandbox.path("fail-1")).unwrap();
    let edited = json!([copy(json!({"path": "other.jl", "parts": 2}))]);
    run(&sandbox, &edited, &["--resume"]).exits(1).says("input has changed").says("--from-task copy");
    run(&sandbox, &tasks, &["--resume"]).exits(0);
    assert_eq!([numbers(&sandbox, 0), numbers(&sandbox, 1)], [[0, 2], [1, 3]]);
    run(&sandbox, &tasks, &["--resume", "--from-task", "copy"]).exits(0);
    assert_eq!(numbers(&sandbox, 1), [11, 13]);
    run(&sandbox, &edited, &[]).exits(0);
    assert_eq!(numbers(&sandbox, 1), [21, 23]);
}

#[test]
fn a_retry_whose_copy_is_gone_fails() {
    let (sandbox, tasks) = (Sandbox::new(), json!([copy(json!({"path": "list.jl"}))]));
    run(sandbox.write("sluice-data/list.jl", numbered(0..4)).write("fail-0", ""), &tasks, &[]).exits(1);
    std::fs::remove_file(sandbox.path("fail-0")).unwrap();
    let job = sandbox.files_in("sluice-data/_sluice/default/jobs/data").remove(0);
    std::fs::remove_file(job.join("input-000000.jl.zst")).unwrap();
    run(&sandbox, &tasks, &["--resume"]).exits(1).says("has been pruned");
}

#[test]
fn a_spreadsheets_csv_gives_the_same_items_however_it_was_saved() {
    let utf16: Vec<u8> =
        "\u{feff}Article\tProduct URL\r\nKäse\thttp://a/?x=1,2\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let cases: [(&[u8], Value); 6] = [
        ("Article,Product URL\nKäse,\"http://a/?x=1,2\"\n".as_bytes(), json!({})),
        ("\u{feff}Article; Product URL ;\r\n\r\nKäse;http://a/?x=1,2;\r\n;;\r\n".as_bytes(), json!({})),
        ("sep=;\nArticle;Product URL\nKäse;http://a/?x=1,2".as_bytes(), json!({})),
        (&utf16, json!({})),
        (b"Article;Product URL\nK\xe4se;http://a/?x=1,2\n", json!({"encoding": "windows-1252"})),
        ("Our list\nArticle;Product URL\nKäse;http://a/?x=1,2\n".as_bytes(), json!({"skipRows": 1})),
    ];
    for (file, csv) in cases {
        let sandbox = Sandbox::new();
        run(sandbox.write("sluice-data/urls.csv", file), &json!([copy(json!({"path": "urls.csv", "csv": csv}))]), &[])
            .exits(0);
        assert_eq!(got(&sandbox, 0), [json!({"Article": "Käse", "Product URL": "http://a/?x=1,2"})], "{file:?}");
        assert!(task(&sandbox, 0)["warnings"].is_null());
    }
    let sandbox = Sandbox::new();
    sandbox.write("sluice-data/urls.csv", b"Article;Product URL\nK\xe4se;http://a\n");
    run(&sandbox, &json!([copy(json!({"path": "urls.csv"}))]), &[]).exits(1).says("encoding");
}

#[test]
fn a_bad_row_is_left_out_with_a_warning_and_makes_the_run_incomplete() {
    let sandbox = Sandbox::new();
    sandbox.write("sluice-data/a.csv", "n,m\n0,0\n1,1,too many\n2,2\n3,3\n");
    run(&sandbox, &json!([copy(json!({"path": "a.csv", "parts": 2}))]), &[]).exits(0).says("a.csv line 3");
    assert_eq!((got(&sandbox, 0).len(), got(&sandbox, 1)), (2, vec![json!({"n": "3", "m": "3"})]));
    assert_eq!(task(&sandbox, 0)["incomplete"], "had bad rows in its input");

    sandbox.write("sluice-data/a.csv", "n,m\n");
    run(&sandbox, &json!([copy(json!({"path": "a.csv"}))]), &[]).exits(0).says("a.csv, has no items");
    assert_eq!(task(&sandbox, 0)["incomplete"], "had an empty input");
}

#[test]
fn a_tasks_items_are_those_of_its_successful_attempts_and_its_failure_blocks_the_reader() {
    let (sandbox, tasks) = (Sandbox::new(), json!([plan(), copy(json!({"task": "plan", "perPart": 2}))]));
    run(sandbox.write("plan", numbered(90..99)).write("fail-plan", ""), &tasks, &[]).exits(1);
    assert_eq!(task(&sandbox, 1)["phase"], "Blocked");
    std::fs::remove_file(sandbox.path("fail-plan")).unwrap();
    sandbox.write("plan", format!("{}\n[1, 2]\n{}", numbered(0..3), numbered(3..4)));
    run(&sandbox, &tasks, &["--resume"]).exits(0).says("1 row of its input is no item");
    assert_eq!([0, 1, 2].map(|part| numbers(&sandbox, part)), [vec![0, 1], vec![2], vec![3]]);

    run(sandbox.write("plan", numbered(7..8)), &tasks, &["--resume", "--from-task", "plan"]).exits(0);
    assert_eq!((numbers(&sandbox, 0), &task(&sandbox, 1)["parts"]), (vec![7], &json!(1)));
    run(sandbox.write("plan", ""), &tasks, &[]).exits(0);
    assert_eq!(task(&sandbox, 1)["parts"], 0);
}

#[test]
fn each_item_starts_a_job_of_its_own() {
    fan_out(20);
}

#[test]
#[ignore = "takes minutes with the dev build"]
fn two_thousand_items_start_two_thousand_jobs() {
    fan_out(2000);
}

fn fan_out(jobs: u32) {
    let sandbox = Sandbox::new();
    let command = r#"sh -c 'read -r item < "$SLUICE_INPUT_FILE"; echo "$SLUICE_PART $item" >> all'"#;
    let each = json!({"name": "each", "command": command, "input": {"task": "plan", "perPart": 1}});
    run(sandbox.write("plan", numbered(0..jobs)), &json!([plan(), each]), &[]).exits(0);
    let mut lines: Vec<_> = sandbox.read("all").lines().map(str::to_owned).collect();
    lines.sort_by_key(|line| line.split(' ').next().unwrap().parse::<u32>().unwrap());
    assert!(lines.into_iter().eq((0..jobs).map(|n| format!("{n} {{\"n\": {n}}}"))));
}

#[test]
fn each_row_is_a_start_request_and_a_bad_url_is_counted() {
    for python in [oldest_python(), python()].into_iter().flatten() {
        let sandbox = project_of(&python, SPIDERS);
        let rows = "sku;Product URL\n1; data:,a \n2;www.example.invalid\n3;data:,a\n4;\n5;http://[bad\n";
        let spider = json!({"name": "listed", "startUrl": "\"Product URL\""});
        let tasks = json!([{"name": "crawl", "spider": spider, "input": {"path": "urls.csv"}}]);
        let ran = run(sandbox.write("sluice-data/urls.csv", rows), &tasks, &[]).exits(0);
        ran.says(r#"3 of 5 start URLs are bad, such as "www.example.invalid""#);
        let pages: Vec<_> = crawled(&sandbox).iter().map(|item| json!([item["page"], item["row"]["sku"]])).collect();
        assert_eq!(pages, [json!(["a", "1"]), json!(["a", "3"])]);
        assert_eq!(task(&sandbox, 0)["incomplete"], "had bad start URLs");
    }
}

#[test]
fn a_part_with_only_bad_urls_fails_and_names_the_fields_and_one_with_no_items_is_quiet() {
    let Some(python) = python() else { return };
    let sandbox = project_of(&python, SPIDERS);
    let (spider, input) = (json!({"name": "listed", "startUrl": "url"}), json!({"path": "urls.csv", "parts": 2}));
    let tasks = json!([{"name": "crawl", "spider": spider, "input": input, "retries": 0}]);
    let ran = run(sandbox.write("sluice-data/urls.csv", "sku,URL\n1,data:a\n"), &tasks, &[]).exits(1);
    ran.says(r#"The items have the fields "sku", "URL""#);
    let status = task(&sandbox, 0);
    assert_eq!([&status["succeeded"], &status["items"], &status["warnings"]], [&json!(1), &Value::Null, &Value::Null]);
}

#[test]
fn an_items_fields_are_arguments_under_the_tasks_own() {
    let Some(python) = python() else { return };
    let sandbox = project_of(&python, SPIDERS);
    sandbox.write("plan", "{\"shop\": \"a=\\u00e4\", \"n\": 1}\n{\"shop\": [12345678901234567890123, null]}\n");
    let spider = json!({"name": "listed", "argsFromInput": true, "args": {"n": "{{ 2 }}"}});
    let crawl = json!({"name": "crawl", "spider": spider, "input": {"task": "plan", "perPart": 1}});
    run(&sandbox, &json!([plan(), crawl]), &[]).exits(0);
    let args: Vec<_> = crawled(&sandbox).iter().map(|item| item["args"].clone()).collect();
    assert_eq!(args, [json!(["[12345678901234567890123,null]", "2"]), json!(["a=ä", "2"])]);
    sandbox.sluice(&["jobs", "-o", "json", "--storage=sluice-data"]).exits(0).says("a=ä");
}

#[test]
fn a_job_works_in_its_working_folder_and_a_local_run_leaves_persist_alone() {
    let Some(python) = python() else { return };
    let sandbox = project_of(&python, "");
    sandbox.write("shops/scrapy.cfg", sandbox.read("scrapy.cfg")).write("shops/project.py", SPIDERS);
    let tasks = |folder| {
        let mark = json!({"name": "mark", "command": "touch .scrapy/mark", "workingDir": folder, "persist": [".scrapy"], "retries": 0});
        json!([mark, {"name": "crawl", "spider": {"name": "listed"}, "workingDir": folder, "retries": 0}])
    };
    run(sandbox.write("shops/.scrapy/old", ""), &tasks("shops"), &[]).exits(0);
    assert_eq!(crawled(&sandbox)[0]["page"], "own");
    assert!(
        sandbox.path("shops/.scrapy/mark").exists()
            && !sandbox.path("sluice-data/_sluice/default/jobs/persist").exists()
    );
    run(&sandbox, &tasks("shop"), &[]).exits(1).says(r#"workingDir: there is no folder "shop""#);
}
