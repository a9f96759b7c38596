//! Checks, baselines, `accept`, `--from-task`, `stallTimeout` and `history`, over several nights of local runs.

use serde_json::{Value, json};
use sluice_testbed::{python, search_path};

use crate::harness::{Ran, Sandbox, manifest};

/// Stores the file `SITE.jl` as its items, and exits with the code in `SITE.exit`.
const CRAWL: &str = r#"echo "$1" >> started; cat "$1.jl" >> "$SLUICE_ITEMS_FILE"; echo '{"n": 1}' > "$SLUICE_OUTPUTS_FILE"
exit "$(cat "$1.exit" 2>/dev/null || echo 0)""#;

struct Shop(Sandbox);

impl Shop {
    fn new(crawl: &str, jobs: &str) -> Self {
        let spec = format!(
            "schedule: '0 3 * * *'
timeZone: Europe/Zurich
workflowSpec:
  tasks:
    - {{name: crawl, command: sh crawl.sh north, retries: 0, next: [gate], {crawl}}}
    - {{name: gate, command: 'test {{{{ tasks.crawl.outputs.n }}}} = 1 -a ! -e closed', retries: 0, next: [deliver]}}
    - name: deliver
      issuer:
        input: {{jobs: {{target: 'spider:crawl', {jobs}}}}}
        itemId: sku
        output: {{folder: 'out/{{{{ run.date }}}}', format: jl, stamp: []}}"
        );
        let sandbox = Sandbox::new();
        sandbox.write("crawl.sh", CRAWL).write("shop.yaml", manifest("CronWorkflow", "shop", &spec));
        Self(sandbox)
    }

    fn stock(&self, items: u32, price: Value) {
        let lines: String = (0..items).map(|sku| format!("{}\n", json!({"sku": sku, "price": price}))).collect();
        self.0.write("north.jl", lines);
    }

    fn night(&self, day: u32, items: u32, price: Value) -> Ran {
        self.stock(items, price);
        self.0.sluice(&["run", "shop.yaml", "--at", &format!("2026-01-{day:02}T03:00")])
    }

    fn sluice(&self, args: &[&str]) -> Ran {
        self.0.sluice(&[args, &["--storage", "sluice-data"]].concat())
    }

    fn json(&self, args: &[&str]) -> Vec<Value> {
        serde_json::from_str(&self.sluice(&[args, &["-o", "json"]].concat()).exits(0).stdout).unwrap()
    }

    fn prices(&self, day: u32) -> Vec<Value> {
        let lines = self.0.lines_in(&format!("sluice-data/out/2026-01-{day:02}"));
        lines.iter().map(|line| serde_json::from_str::<Value>(line).unwrap()["price"].take()).collect()
    }
}

#[test]
fn a_night_that_fails_a_check_leaves_no_item_in_any_later_delivery() {
    let shop = Shop::new("checks: {coverage: {price: 95%}}", "");
    let ran = shop.night(1, 4, json!(null)).exits(1).says("price is in 0 of 4 items (0%), and needs 95%");
    ran.says("sluice accept swf/shop crawl");
    shop.night(2, 3, json!(5)).exits(0);
    assert_eq!((shop.prices(1), shop.prices(2)), (vec![], vec![json!(5); 3]));

    let held = shop.json(&["jobs", "--outcome", "check_failed", "--spider", "crawl", "--since", "1h"]);
    let [held] = held.as_slice() else { panic!("{held:?}") };
    assert_eq!(held["coverage"], json!({"price": 0, "sku": 4}));
    assert_eq!((&held["cronWorkflow"], &held["runTime"]), (&json!("shop"), &json!("2026-01-01T03:00:00+01:00")));
    assert_eq!(held["checks"][0]["result"], "failed");
    assert!(
        shop.json(&["jobs", "--tag", "none"]).is_empty() && shop.json(&["jobs", "--since", "2999-01-01"]).is_empty()
    );
}

#[test]
fn a_job_that_fails_is_read_unless_it_has_checks_or_its_reader_skips_failures() {
    for (crawl, jobs, wanted) in [("", "", 1), ("", "skipFailed: true", 2), ("checks: {minItems: 1}", "", 2)] {
        let shop = Shop::new(crawl, jobs);
        shop.0.write("north.exit", "1");
        shop.night(1, 1, json!(1)).exits(1);
        shop.0.write("north.exit", "0");
        shop.night(2, 1, json!(2)).exits(0);
        assert_eq!(shop.prices(2), [json!(wanted)], "{crawl}{jobs}");
    }
}

#[test]
fn an_accepted_drop_is_delivered_with_no_new_crawl_and_is_the_new_baseline() {
    let shop = Shop::new("checks: {maxDrop: 20%}", "scopeToFlowId: true");
    shop.night(1, 10, json!(1)).exits(0);
    shop.night(2, 30, json!(1)).exits(0);
    shop.night(3, 5, json!(null)).exits(1).says("it has 5 items, 50% fewer than the baseline of 10");
    shop.sluice(&["accept", "shop", "gate"]).exits(1).says("has not ended on a failed check");
    shop.sluice(&["accept", "shop", "crawl"]).exits(0);
    assert_eq!((shop.prices(3).len(), shop.0.read("started").lines().count()), (5, 3));
    shop.night(4, 4, json!(1)).exits(0);

    let rows = shop.json(&["history", "scwf/shop", "crawl", "--last", "2"]);
    let figures: Vec<_> = rows.iter().map(|row| json!([row["items"], row["baseline"], row["accepted"]])).collect();
    assert_eq!(figures, [json!([5, 10, true]), json!([4, 5, false])]);
    shop.sluice(&["history", "shop"]).exits(0).says("-50%").says("price 100% to 0%");
}

#[test]
fn a_backfill_is_compared_only_with_the_runs_before_its_time() {
    let shop = Shop::new("checks: {maxDrop: 20%}", "scopeToFlowId: true");
    shop.night(9, 50, json!(1)).exits(0);
    assert!(!shop.night(1, 5, json!(1)).exits(0).stdout.contains("warn"));
    shop.night(2, 3, json!(1)).exits(1).says("the baseline of 5");
}

#[test]
fn with_warn_only_a_failed_check_is_a_warning_and_its_items_are_delivered() {
    let shop = Shop::new("checks: {minItems: 3, warnOnly: true}", "");
    shop.night(1, 2, json!(1)).exits(0).says("warning: it has 2 items, and needs 3");
    assert_eq!(shop.prices(1).len(), 2);
    assert_eq!(
        shop.0.saved("workflows/shop")["status"]["tasks"][0]["warnings"],
        json!(["it has 2 items, and needs 3"])
    );
}

#[test]
fn from_task_delivers_only_the_latest_pass_and_is_refused_once_that_is_published() {
    let shop = Shop::new("", "scopeToFlowId: true");
    shop.0.write("closed", "");
    shop.night(1, 3, json!("wrong")).exits(1);
    std::fs::remove_file(shop.0.path("closed")).unwrap();
    shop.stock(2, json!("right"));
    shop.sluice(&["run", "shop.yaml", "--resume", "--from-task", "crwal"]).exits(2).says("did you mean \"crawl\"");
    shop.sluice(&["run", "shop.yaml", "--resume", "--from-task", "crawl"]).exits(0);
    assert_eq!(shop.prices(1), vec![json!("right"); 2]);
    shop.sluice(&["retry", "shop", "--from-task", "crawl"]).exits(1).says("has published").says("start a fresh run");
    assert_eq!(shop.0.read("started").lines().count(), 2);
}

#[test]
fn stall_timeout_stops_a_silent_command_and_a_hung_issuer_and_spares_a_slow_command() {
    let sandbox = Sandbox::new();
    let spec = r#"tasks:
  - {name: silent, command: sleep 600, stallTimeout: 1s, retries: 0}
  - {name: slow, command: sh slow.sh, stallTimeout: 5s, retries: 0, next: [hung]}
  - name: hung
    stallTimeout: 1s
    retries: 0
    env: [{name: SLUICE_STOP_GRACE, value: 1s}]
    issuer:
      input: {jobs: {target: 'spider:slow'}}
      steps: [{pipelet: {python: hang.py, timeout: 10m}}]
      itemId: sku
      output: {folder: out}"#;
    let hang = "import time\nfrom sluice import PipeletV1\nclass Hang(PipeletV1):\n    def consume(self, item):\n        time.sleep(600)\n";
    sandbox.write("hang.py", hang).write("m.yaml", manifest("Workflow", "w", spec));
    sandbox.write(
        "slow.sh",
        r#"echo '{"sku": 1}' >> "$SLUICE_ITEMS_FILE"; for i in $(seq 30); do echo .; sleep 0.2; done"#,
    );
    sandbox.sluice(&["run", "m.yaml"]).exits(1).says("wrote no item and no output for 1s").says("read nothing for 1s");
    let status = sandbox.saved("workflows/w")["status"].take();
    let outcomes: Vec<_> = status["tasks"].as_array().unwrap().iter().map(|task| &task["outcome"]).collect();
    assert_eq!(outcomes, ["cancelled (stalled)", "finished", "cancelled (stalled)"]);
}

#[test]
fn a_spider_is_checked_by_its_stats_however_many_it_has_and_warned_of_when_it_ends_empty() {
    let Some(_) = python() else { return };
    let project = r#"
import scrapy
SPIDER_MODULES = ["project"]
class Broad(scrapy.Spider):
    name, start_urls = "broad", ["data:,"]
    def parse(self, response):
        for number in range(1500):
            self.crawler.stats.set_value(f"d/{number}", 1)
        self.crawler.stats.set_value("pages/with/a/captcha", 3)
        yield {"sku": 1}
class Empty(scrapy.Spider):
    name, start_urls = "empty", ["data:,"]
    def parse(self, response):
        raise KeyError("price")
"#;
    let spec = "tasks:
  - {name: broad, spider: {name: broad}, retries: 0, checks: {stats: {pages/with/a/captcha: {max: 2}, absent: {max: 0}}}}
  - {name: empty, spider: {name: empty}}";
    let sandbox = Sandbox::new();
    sandbox.write("scrapy.cfg", "[settings]\ndefault = project\n").write("project.py", project);
    let mut command = sandbox.write("m.yaml", manifest("Workflow", "w", spec)).command(&["run", "m.yaml"]);
    let ran = Ran::from(command.env("PATH", search_path()).output().unwrap()).exits(1);
    ran.says("pages/with/a/captcha is 3, and may be at most 2")
        .says("warning: the spider ended with no items, and 1 error");
    assert_eq!(sandbox.saved("workflows/w")["status"]["tasks"][1]["outcome"], "finished");
}

#[test]
fn a_failures_message_has_the_exception_and_no_traceback() {
    let sandbox = Sandbox::new();
    let spec = "tasks:
  - {name: script, command: python3 price.py, retries: 0}
  - name: pipelet
    retries: 0
    issuer: {input: {files: {folder: in}}, steps: [{pipelet: {python: step.py}}], itemId: sku, output: {folder: out}}";
    let raise = r#"raise ValueError("bad price " + "x" * 600 + "\n'n/a'")"#;
    let step = format!(
        "from sluice import PipeletV1\nclass Step(PipeletV1):\n    def consume(self, item):\n        {raise}\n"
    );
    sandbox.write("price.py", raise).write("step.py", step).write("sluice-data/in/a.jl", "{\"sku\": 1}\n");
    sandbox.write("m.yaml", manifest("Workflow", "w", spec)).sluice(&["run", "m.yaml"]).exits(1);
    for task in sandbox.saved("workflows/w")["status"]["tasks"].as_array().unwrap() {
        let message = task["message"].as_str().unwrap();
        assert!(message.contains("ValueError: bad price") && !message.contains("Traceback"), "{message}");
    }
}

#[test]
fn a_local_cron_workflow_knows_its_last_success_and_names_files_by_its_run() {
    let sandbox = Sandbox::new();
    let spec = r#"schedule: '@daily'
workflowSpec:
  tasks:
    - name: crawl
      command: sh crawl.sh {{ run.last_success | default('never') }}
      retries: 0
      next: [deliver]
    - name: deliver
      issuer:
        input: {jobs: {target: 'spider:crawl', scopeToFlowId: true}}
        itemId: sku
        output: {folder: out, format: jl, fileSize: 1, separateBySource: false,
                 fileName: "prices-{{ run.time | strftime('%Y%m%d') }}.jl"}"#;
    let crawl = r#"echo "$1" >> since; test -d "$SLUICE_STORAGE_URL/_sluice" -a ! -e broken || exit 1
printf '{"sku": 1}\n{"sku": 2}\n' >> "$SLUICE_ITEMS_FILE""#;
    sandbox.write("crawl.sh", crawl).write("m.yaml", manifest("CronWorkflow", "shop", spec));
    sandbox.sluice(&["run", "m.yaml", "--at", "2026-01-01"]).exits(0);
    sandbox.write("broken", "").sluice(&["run", "m.yaml", "--at", "2026-01-02"]).exits(1);
    sandbox.sluice(&["run", "m.yaml", "--at", "2026-01-03"]).exits(1);
    sandbox.sluice(&["run", "m.yaml", "--at", "tonight"]).exits(2).says("is not a time");
    assert_eq!(sandbox.read("since"), "never\n2026-01-01T00:00:00Z\n2026-01-01T00:00:00Z\n");
    let names: Vec<_> =
        sandbox.files_in("sluice-data/out").iter().map(|path| path.file_name().unwrap().to_owned()).collect();
    assert_eq!(names, ["prices-20260101-2.jl", "prices-20260101.jl"]);

    let spec = "input: {files: {folder: in}}\noutput: {folder: out, fileName: '{{ source }}{{ run.date }}.jl.gz'}";
    sandbox.sluice_with_input(&["lint", "-"], &manifest("Issuer", "i", spec)).exits(2).says("only an issuer task has");
}
