//! An issuer task's checks over several nights: baselines, `accept`, `--from-task`, `history` and `forget`.

use std::ops::Range;

use serde_json::{Value, json};

use crate::harness::{Ran, Sandbox, manifest};

struct Shop(Sandbox);

impl Shop {
    /// With `slots`, the crawl is first spread over two.
    fn new(crawl_checks: &str, checks: &str, slots: bool) -> Self {
        let jobs = "{jobs: {target: 'spider:crawl', scopeToFlowId: true}}";
        let spread = format!(
            "
  - name: spread
    issuer: {{input: {jobs}, itemId: sku, output: {{folder: 'spread/{{{{ flow_id }}}}', parallelOutputs: 2}}}}
    next: [deliver]"
        );
        let (next, spread, input) =
            if slots { ("spread", &*spread, "{files: {issuer: spread}}") } else { ("deliver", "", jobs) };
        let spec = format!(
            r#"tasks:
  - name: crawl
    command: sh -c 'cat items.jl >> "$SLUICE_ITEMS_FILE"'
    checks: {crawl_checks}
    retries: 0
    next: [{next}]{spread}
  - name: deliver
    checks: {checks}
    retries: 2
    issuer:
      input: {input}
      steps: [{{set: {{price: abs(price)}}}}]
      itemId: sku
      dedupe: {{loadDeliveredIdsDays: 30}}
      output: {{folder: 'out/{{{{ run.date }}}}', format: jl, stamp: []}}"#
        );
        let sandbox = Sandbox::new();
        sandbox.write("sluice.yaml", manifest("Workflow", "shop", &spec));
        Self(sandbox)
    }

    fn stock(&self, shelves: &[(Range<u32>, Value)]) {
        let lines = |(skus, price): &(Range<u32>, Value)| {
            skus.clone().map(|sku| format!("{}\n", json!({"sku": sku, "price": price}))).collect::<String>()
        };
        self.0.write("items.jl", shelves.iter().map(lines).collect::<String>());
    }

    fn night(&self, day: u32, skus: Range<u32>) -> Ran {
        self.stock(&[(skus, json!(day))]);
        self.run(day)
    }

    fn run(&self, day: u32) -> Ran {
        self.0.sluice(&["run", "--at", &format!("2026-01-{day:02}")])
    }

    fn sluice(&self, args: &[&str]) -> Ran {
        self.0.sluice(&[args, &["--storage", "sluice-data"]].concat())
    }

    /// One field of the night's delivered items, in order.
    fn delivered(&self, day: u32, field: &str) -> Vec<u64> {
        let lines = self.0.lines_in(&format!("sluice-data/out/2026-01-{day:02}"));
        let value = |line: &String| serde_json::from_str::<Value>(line).unwrap()[field].as_u64().unwrap();
        let mut values: Vec<_> = lines.iter().map(value).collect();
        values.sort_unstable();
        values
    }

    /// `[outcome, items, baseline, accepted]` of each run's last part of `deliver`.
    fn history(&self) -> Vec<Value> {
        let rows = self.sluice(&["history", "shop", "deliver", "-o", "json"]).exits(0).stdout;
        let rows: Vec<Value> = serde_json::from_str(&rows).unwrap();
        let runs = rows.chunk_by(|a, b| a["runTime"] == b["runTime"]).map(|run| run.last().unwrap());
        runs.map(|row| json!([row["outcome"], row["items"], row["baseline"], row["accepted"]])).collect()
    }
}

#[test]
fn the_baseline_counts_the_distinct_items_of_all_slots_and_starts_anew_when_a_drop_is_accepted() {
    let shop = Shop::new("null", "{maxDrop: 20%}", true);
    shop.night(1, 0..10).exits(0);
    // Two of them are new, and the others count all the same.
    shop.night(2, 2..12).exits(0);
    let ran = shop.night(3, 10..14).exits(1).says("it has 4 items, 60% fewer than the baseline of 10");
    assert!(!ran.stdout.contains("delivered 2"), "{}", ran.stdout);
    assert_eq!((shop.delivered(2, "sku"), shop.delivered(3, "sku")), (vec![10, 11], vec![]));
    assert_eq!(shop.history()[2], json!(["check_failed", 4, 10, false]));

    shop.sluice(&["accept", "shop", "deliver.0"]).exits(1).says("name one of 2");
    shop.sluice(&["accept", "shop", "deliver"]).exits(0).says("delivered 2 new items");
    assert_eq!(shop.delivered(3, "sku"), [12, 13]);
    shop.night(4, 10..14).exits(0);
    let wanted = json!([
        ["finished", 10, null, false],
        ["finished", 10, 10, false],
        ["finished", 4, 10, true],
        ["finished", 4, 4, false]
    ]);
    assert_eq!(json!(shop.history()), wanted);
}

#[test]
fn after_too_many_rejects_the_mended_crawl_is_delivered_and_none_of_the_broken_one() {
    let shop = Shop::new("null", "{maxRejects: 10%}", false);
    shop.stock(&[(0..2, json!(0)), (2..10, json!("n/a"))]);
    let ran = shop.run(1).exits(1).says("8 of 10 items were rejected (80%), and maxRejects is 10%");
    ran.says("--from-task crawl").says("sluice accept swf/shop deliver");
    assert_eq!(shop.0.saved("workflows/shop")["status"]["tasks"][1]["attempts"], 1);
    assert_eq!(shop.delivered(1, "sku"), [0; 0]);

    shop.stock(&[(0..10, json!(7))]);
    shop.0.sluice(&["run", "--resume", "--from-task", "crawl"]).exits(0).says("delivered 10 new items");
    assert_eq!(shop.delivered(1, "price"), [7; 10]);
    assert_eq!(shop.history(), [json!(["finished", 10, null, false])]);
    shop.sluice(&["retry", "shop", "--from-task", "deliver"]).exits(1).says("has published");
}

#[test]
fn a_drop_that_was_accepted_for_the_crawl_is_accepted_for_the_delivery_and_no_other_check_is() {
    let shop = Shop::new("{maxDrop: 20%}", "{maxDrop: 20%, minItems: 3}", false);
    shop.night(1, 0..10).exits(0);
    shop.night(2, 10..15).exits(1);
    shop.sluice(&["accept", "shop", "crawl"]).exits(0);
    shop.night(3, 20..22).exits(1).says("the baseline of 5");
    shop.sluice(&["accept", "shop", "crawl"]).exits(1).says("it has 2 items, and needs 3");
    assert_eq!((shop.delivered(2, "sku").len(), shop.delivered(3, "sku").len()), (5, 0));
    assert_eq!(shop.history()[1], json!(["finished", 5, 10, true]));
}

#[test]
fn with_warn_only_the_task_delivers_and_warns() {
    let shop = Shop::new("null", "{coverage: {name: 50%}, warnOnly: true}", false);
    shop.night(1, 0..2).exits(0).says("deliver: warning: name is in 0 of 2 items (0%), and needs 50%");
    assert_eq!(shop.delivered(1, "sku"), [0, 1]);
}

#[test]
fn an_id_stays_forgotten_whether_the_run_that_is_held_back_is_discarded_or_accepted() {
    for accepts in [false, true] {
        let shop = Shop::new("null", "{minItems: 3}", false);
        shop.night(1, 0..3).exits(0);
        shop.night(2, 3..4).exits(1);
        assert!(!shop.sluice(&["trace", "shop", "3"]).exits(0).stdout.contains("remembered"));
        shop.0.write("ids.txt", "1\n");
        shop.sluice(&["forget", "shop", "--ids", "ids.txt"]).exits(0).says("forgot 1 of 1 id");
        if accepts {
            shop.sluice(&["accept", "shop", "deliver"]).exits(0);
        }
        shop.night(3, 0..4).exits(0);
        assert_eq!(shop.delivered(3, "sku"), if accepts { vec![1] } else { vec![1, 3] });
    }
}

#[test]
fn lint_warns_of_a_checked_task_that_would_read_a_failed_runs_jobs_in_the_next() {
    let shop = Shop::new("{minItems: 1}", "{minItems: 1}", false);
    assert_eq!(shop.0.sluice(&["lint"]).exits(0).stderr, "");
    shop.0.write("sluice.yaml", shop.0.read("sluice.yaml").replace(", scopeToFlowId: true", ""));
    shop.0.sluice(&["lint"]).exits(0).says("the next run reads them again");
}
