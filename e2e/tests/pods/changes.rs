//! Two nights of `changes` in two slots, with the catalogue in a bucket.

use serde_json::{Value, json};
use sluice_crds::v1alpha1::WorkflowPhase;
use sluice_e2e::run;

use crate::stage::Stage;

const PRICES: &str = "
apiVersion: sluice.dev/v1alpha1
kind: CronWorkflow
metadata: {name: prices}
spec:
  schedule: '0 0 1 1 *'
  workflowSpec:
    tasks:
      - name: deliver
        issuer:
          input: {files: {folder: 'in/{{ run.date }}', slots: 2}}
          changes: {fields: [price], goneAfterRuns: 1}
          output: {folder: 'out/{{ run.date }}', format: jl, stamp: []}
";

#[test]
fn a_second_night_delivers_what_is_new_changed_and_gone_and_an_earlier_one_is_superseded() {
    let Some(stage) = Stage::new("changes") else { return };
    stage.apply(PRICES);
    let night = |date: &str, slots: [&[(&str, u32)]; 2]| {
        for (slot, prices) in slots.iter().enumerate() {
            let lines: String =
                prices.iter().map(|(id, price)| format!("{}\n", json!({"id": id, "price": price}))).collect();
            stage.s3.put(&stage.key(&format!("in/{date}/{slot}_items.jl")), lines.as_bytes());
        }
        let name = run(&mut stage.sluice_command(&["submit", "--from", "scwf/prices", "--at", date, "-o", "name"]));
        stage.wait_for_end(name.trim().trim_start_matches("swf/"))
    };
    night("2100-01-01", [&[("a", 10), ("b", 1)], &[("c", 1), ("d", 1)]]);
    let second = night("2100-01-03", [&[("a", 12), ("b", 1)], &[("d", 1), ("e", 1)]]);
    assert_eq!(second.phase, WorkflowPhase::Succeeded, "{}", second.message);
    let counts = second.task("deliver").unwrap().counts.unwrap();
    assert_eq!([counts.new, counts.changed, counts.gone, counts.unchanged], [1, 1, 1, 2]);

    let text: Vec<u8> = stage.s3.list(&stage.key("out/2100-01-03/")).iter().flat_map(|key| stage.s3.get(key)).collect();
    let mut feed: Vec<Value> = serde_json::Deserializer::from_slice(&text).into_iter().map(Result::unwrap).collect();
    feed.sort_by_key(|item| item["id"].to_string());
    let changed =
        json!({"id": "a", "price": 12, "change": "changed", "previous": {"price": 10}, "changedFields": ["price"]});
    let [gone, new] = [("c", "gone"), ("e", "new")].map(|(id, change)| json!({"id": id, "price": 1, "change": change}));
    assert_eq!(feed, [changed, gone, new]);

    let late = night("2100-01-02", [&[("a", 11)], &[]]);
    assert_eq!(late.task("deliver").unwrap().outcome.as_ref().unwrap().as_str(), "superseded");
}
